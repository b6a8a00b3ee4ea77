package lang

import (
	"errors"
	"fmt"
	"slices"

	"msd/diag"
	"msd/lang/stats"
	"msd/lang/syntax"
	"msd/symbolic"
)

// ErrNoData is wrapped by the errors that a data file would have prevented.
var ErrNoData = errors.New("needs the data")

// A mode says how far the data variable stands for the whole sample.
type mode int

const (
	oneRow      mode = iota // as in logp: statistics of the sample are refused
	statistics              // as in a kernel: statistics are allowed
	eachRow                 // inside a statistic: also, the reduction of a single number runs over the rows
	wholeSample             // as in a const: every reduction runs over the rows
)

// ReducesSample reports whether a reduction such as max is to run over all rows of its first argument.
func (c *Call) ReducesSample() bool {
	return c.OfData() && (c.env.mode == wholeSample || c.env.mode == eachRow && c.Args[0].Rank() == 0)
}

// OfData reports whether the first argument depends on the data or the covariates, and on no other variable.
func (c *Call) OfData() bool {
	body := c.Args[0].Body
	return body.Varies && !slices.ContainsFunc(body.Vars, func(v *symbolic.Var) bool { return !c.e.isObserved(v) })
}

func (e *elaborator) isObserved(v *symbolic.Var) bool {
	d := e.main.values[v.Name]
	return d != nil && (d.Keyword == syntax.Data || d.Keyword == syntax.Given)
}

// Sample returns the first argument in every row of the data, with a column for each
// of its entries, and the rows' weights, which may be nil. Neither may be changed.
func (c *Call) Sample() (columns [][]float64, weights []float64, err error) {
	if c.env.mode == oneRow {
		advice := ""
		if c.Name == "mean" && c.Args[0].Rank() > 0 {
			advice = "; for the mean of one row's entries, write sum(x) / size(x)"
		}
		return nil, nil, c.span.Errorf("here the data is one row, not the sample: compute %s in a const, as in const c = %[1]s(...)%s", c.Name, advice)
	}
	points, err := c.points(c.Args[0])
	if err != nil {
		return nil, nil, err
	}
	columns = points(nil)
	return columns, c.e.inputs.Weights, c.checkRows(columns, 0)
}

// Stream returns the first argument as Sample does, if a const takes it from rows that are not all in memory. Otherwise it returns nil.
func (c *Call) Stream() *stats.Stream {
	e, t := c.e, c.Args[0]
	if e.inputs.SumAll == nil || c.env.mode == oneRow || !c.OfData() || e.reading == e.startReads || e.reading == e.kernelReads {
		return nil
	}
	e.reading.summed = true
	return &stats.Stream{Width: t.Size(), Sums: func(name string, size int, add func([]float64, [][]float64, []float64)) ([]float64, error) {
		return e.inputs.SumAll(fmt.Sprint(name, t.Shape(), t.Entry().Key()), size, func(sums []float64, batch Batch) error {
			columns := tabulate(t, batch.Columns, nil)
			add(sums, columns, batch.Weights)
			return c.checkRows(columns, batch.First)
		})
	}}
}

func (c *Call) checkRows(columns [][]float64, first int) error {
	for _, column := range columns {
		row := slices.IndexFunc(column, notFinite)
		if row >= 0 {
			return c.Errorf(0, "this is %v in row %d of the data, so it has no %s: check that the formula exists in every row", column[row], first+row+1, c.Name)
		}
	}
	return nil
}

// points prepares to evaluate a formula of the data and the covariates on chosen rows.
func (c *Call) points(t symbolic.Tensor) (stats.Points, error) {
	e := c.e
	if err := requireUnrolled(t); err != nil {
		return nil, err
	}
	for _, v := range t.Body.Vars {
		if !e.isObserved(v) {
			return nil, c.Errorf(0, "%s is taken from the data before the fit, so it cannot depend on %s", c.Name, describeVar(v))
		}
		if e.inputs.Columns[v.Name] == nil {
			return nil, c.span.Errorf("%s of %s %w: give a data file, or put a number in its place (for a const, with %v)", c.Name, v.Name, ErrNoData, diag.Option("set"))
		}
	}
	width := 0
	for _, columns := range e.inputs.Columns {
		width += len(columns)
	}
	switch rows := e.rows(t); {
	case rows == 0:
		return nil, c.span.Errorf("the data has no rows, so it has no %s", c.Name)
	case t.Size() > 4*width && t.Size()*rows > 4*MaxEntries:
		return nil, c.Errorf(0, "this has %d entries in each of %d rows, too many for a statistic (for second moments, use cov)", t.Size(), rows)
	}
	if !e.reading.takesStatistic() {
		e.reading.statistic = c.span
	}
	return func(rows []int) [][]float64 { return tabulate(t, e.inputs.Columns, rows) }, nil
}

func (e *elaborator) rows(t symbolic.Tensor) int {
	return len(e.inputs.Columns[t.Body.Vars[0].Name][0])
}

// tabulate evaluates t on the given rows of the variables, or on all of them for nil.
func tabulate(t symbolic.Tensor, variables map[string][][]float64, rows []int) [][]float64 {
	inputs, values, n := make([][][]float64, len(t.Body.Vars)), symbolic.Values{}, 0
	for k, v := range t.Body.Vars {
		inputs[k] = variables[v.Name]
		if rows != nil {
			inputs[k] = stats.Rows(inputs[k], rows)
		}
		values[v.Name], n = make([]float64, v.Size()), len(inputs[k][0])
	}
	columns := ownColumns(t, inputs)
	if columns != nil {
		return columns
	}
	columns = make([][]float64, t.Size())
	for k := range columns {
		columns[k] = make([]float64, n)
	}
	evaluator := symbolic.NewEvaluator(t)
	for row := range n {
		for k, v := range t.Body.Vars {
			point := values[v.Name]
			for j, column := range inputs[k] {
				point[j] = column[row]
			}
		}
		for k, value := range evaluator.Run(values)[0] {
			columns[k][row] = value
		}
	}
	return columns
}

// ownColumns returns the columns of t if its entries are just those of its variables, and otherwise nil.
func ownColumns(t symbolic.Tensor, inputs [][][]float64) (columns [][]float64) {
	at := make([]symbolic.Index, t.Rank())
	for positions := range symbolic.Positions(t.Shape()) {
		for axis, position := range positions {
			at[axis] = symbolic.Position(position)
		}
		entry, column := t.At(at...), 0
		if entry.Op != symbolic.OpVar {
			return nil
		}
		if len(entry.At) > 0 {
			column = entry.At[0].Offset
		}
		variable := slices.IndexFunc(t.Body.Vars, func(v *symbolic.Var) bool { return v.Name == entry.Var.Name })
		columns = append(columns, inputs[variable][column])
	}
	return columns
}
