package data

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"msd/diag"
	"msd/internal/celltext"
	"msd/internal/expression"
	"msd/internal/float"
	"msd/runtime/data/table"
)

const (
	maxWeight         = 1e12  // keeps the number of observations countable
	maxSamplingWeight = 1e100 // keeps the sum of their squares finite
)

// A batch is a block after filtering, with one column for each output.
type batch struct {
	plan    *plan
	block   table.Block
	done    chan error
	machine machine

	n       int
	columns [][]float64
	kept    []int32 // the block's row for each row; empty if all were kept
	skipped Skipped
	runs    int // of formulas
	weights weightSums
	labels  []string // of the row in hand, by output
}

func (b *batch) line(row int) int {
	if len(b.kept) > 0 {
		row = int(b.kept[row])
	}
	return b.block.Line(row)
}

func (b *batch) keeps(row int) bool {
	_, listed := slices.BinarySearch(b.kept, int32(row))
	return listed || b.n == b.block.N
}

// refine computes the outputs of a decoded block and lists the rows to keep.
func (b *batch) refine() error {
	p, n := b.plan, b.block.N
	if b.columns == nil {
		b.columns, b.labels = make([][]float64, len(p.outputs)), make([]string, len(p.outputs))
	}
	b.n, b.kept, b.runs, b.weights = n, b.kept[:0], 0, weightSums{}
	b.skipped = Skipped{Blank: b.block.Skipped.Blank, Comment: b.block.Skipped.Comment}
	clean := p.where == nil && !p.weighted
	for j, out := range p.outputs {
		if out.formula != nil {
			b.columns[j] = slices.Grow(b.columns[j][:0], n)[:n]
			clean = false
		} else {
			b.columns[j] = b.block.Numbers[out.want]
			clean = clean && float.Finite(floats.Sum(b.columns[j])) // An overflow only costs a look at each row.
		}
	}
	if err := b.checkWatched(); err != nil || clean {
		return err
	}
	for row := range n {
		keep, err := b.evaluate(row)
		switch {
		case errors.Is(err, errDropped):
			b.skipped.Missing++
		case err != nil:
			return err
		case keep:
			b.kept = append(b.kept, int32(row))
		}
	}
	b.n = len(b.kept)
	return nil
}

// evaluate fills in a row's outputs. A row that the filter or a zero weight removes
// may hold anything in its other columns.
func (b *batch) evaluate(row int) (keep bool, err error) {
	p := b.plan
	if keep, err = b.selects(row); !keep {
		return false, err
	}
	outputs := len(p.outputs)
	if p.weighted {
		outputs--
		if keep, err = b.weigh(outputs, row); !keep {
			return false, err
		}
	}
	for j := range outputs {
		if j < p.optional && b.isMissing(p.outputs[j], row) {
			b.columns[j][row] = math.NaN()
		} else if err := b.fill(j, row); err != nil {
			return false, err
		}
	}
	if p.sampled {
		b.weights.add(b.columns[outputs][row])
	}
	return true, b.numberLabels(row)
}

// selects reports whether a row passes the filter, and has the earlier rows that its lags need.
func (b *batch) selects(row int) (bool, error) {
	pass, err := b.passes(row)
	if b.plan.lagged == nil || err != nil && !errors.Is(err, errDropped) {
		return pass, err
	}
	cluster := ""
	if b.plan.cluster != nil {
		var unlabelled error
		if cluster, unlabelled = b.label(b.plan.cluster, row); unlabelled != nil && pass {
			return false, unlabelled
		}
	}
	complete, fault := b.shift(cluster, row, pass)
	if pass && !complete {
		b.skipped.NoLag++
	}
	return pass && complete, cmp.Or(fault, err)
}

func (b *batch) passes(row int) (bool, error) {
	if b.plan.where == nil {
		return true, nil
	}
	pass, err := b.run(b.plan.where, row)
	if err == nil && pass == 0 {
		b.skipped.Filtered++
	}
	return err == nil && pass != 0, err
}

// weigh fills in the j-th output, which is the weight, and reports whether that is positive.
func (b *batch) weigh(j, row int) (bool, error) {
	if err := b.fill(j, row); err != nil {
		return false, err
	}
	w := b.columns[j][row]
	switch {
	case w == 0:
		b.skipped.ZeroWeight++
		return false, nil
	case b.plan.sampled && (w < 1/maxSamplingWeight || w > maxSamplingWeight):
		return false, diag.Errorf("%s: the weight is %v, but %v must be 0, or from %g to %g", b.place(row), w, samplingOption, 1/maxSamplingWeight, maxSamplingWeight)
	case b.plan.sampled:
	case w > maxWeight:
		return false, diag.Errorf("%s: the weight %v is past the limit of %g: check that %v names counts", b.place(row), w, maxWeight, weightsOption)
	case w < 0 || w != math.Trunc(w):
		return false, diag.Errorf("%s: the weight is %v, but %v says how many times a row occurred, so it must be 0, 1, 2 and so on; for a survey's weights, use %v",
			b.place(row), w, weightsOption, samplingOption)
	}
	return true, nil
}

func (b *batch) fill(j, row int) (err error) {
	out := b.plan.outputs[j]
	switch {
	case out.formula == nil:
		return b.checkCell(out.want, row)
	case out.labels != nil:
		b.labels[j], err = b.label(out.formula, row)
	default:
		b.columns[j][row], err = b.run(out.formula, row)
	}
	return err
}

func (b *batch) run(f *formula, row int) (float64, error) {
	result, err := b.result(f, row)
	if err != nil {
		return 0, err
	}
	return b.finite(f, row, result)
}

// result returns the value of a formula, as expr gives it.
func (b *batch) result(f *formula, row int) (any, error) {
	for _, in := range f.inputs {
		if err := b.checkInput(f, in, row); err != nil {
			return nil, err
		}
	}
	b.runs++
	result, err := b.machine.run(f, &b.block, row)
	if err != nil {
		return nil, diag.Errorf("%s: %v: %w", b.place(row), f.setting, err)
	}
	return result, nil
}

// finite returns the result of a formula as a number.
func (b *batch) finite(f *formula, row int, result any) (float64, error) {
	v, err := expression.Number(result)
	switch {
	case err != nil:
		return 0, diag.Errorf("%s: %v: %w", b.place(row), f.setting, err)
	case float.Finite(v):
		return v, nil
	case b.plan.dropMissing:
		return 0, errDropped
	}
	return 0, diag.Errorf("%s: %v gives %v for %s%s; leave such rows out with %v or %v",
		b.place(row), f.setting, v, f.text, b.describeInputs(f, row), whereOption, dropOption)
}

// checkInput keeps an empty or NA cell of text from becoming a number, unless the formula names it.
func (b *batch) checkInput(f *formula, in input, row int) error {
	if in.kind != table.Text {
		return b.checkCell(in.want, row)
	}
	cell := b.block.Texts[in.want][row]
	missing := cell == "" || cell == "NA" || f.numeric && celltext.IsMissing(cell)
	switch {
	case !missing, f == b.plan.where, slices.Contains(f.literals, cell):
		return nil
	case b.plan.dropMissing:
		return errDropped
	default:
		return b.cellError(in.want, row, diag.Errorf("%q is a missing value; correct it, use %v to leave out such rows, or test for %q in %v", cell, dropOption, cell, f.setting))
	}
}

func (b *batch) describeInputs(f *formula, row int) (text string) {
	joint := " with"
	for _, in := range f.inputs {
		name, cell := spell(b.plan.table.Columns[in.column].Name), b.cell(in.want, row)
		if in.lag > 0 {
			name, cell = fmt.Sprintf("lag(%s, %d)", name, in.lag), fmt.Sprint(b.machine.env[in.key])
		}
		text += fmt.Sprintf("%s %s = %s", joint, name, cell)
		joint = ","
	}
	return text
}

func (b *batch) checkCell(want, row int) error {
	v := b.block.Numbers[want][row]
	switch {
	case float.Finite(v):
		return nil
	case table.IsUnreadable(v) && b.block.Cell == nil:
		return b.cellError(want, row, errors.New("the cell holds text, not a number; correct it"))
	case table.IsUnreadable(v):
		cell := b.cell(want, row)
		return b.cellError(want, row, diag.Errorf("%s %w", table.Quote(cell), celltext.WhyUnreadable(cell)))
	case b.plan.dropMissing:
		return errDropped
	}
	problem := "the cell is empty"
	cell := b.cell(want, row)
	if math.IsInf(v, 0) {
		problem = table.Quote(cell) + " is not finite"
	} else if cell != "" {
		problem = table.Quote(cell) + " is a missing value"
	}
	return b.cellError(want, row, diag.Errorf("%s; correct it, or use %v to leave out such rows", problem, dropOption))
}

func (b *batch) checkWatched() error {
	for _, want := range b.plan.watched {
		row := slices.IndexFunc(b.block.Numbers[want], float.Finite)
		if row >= 0 {
			return b.cellError(want, row, diag.Errorf("the column starts without numbers but holds numbers from here on, "+
				"so it may or may not be data; name the columns to use with %v", bindOption))
		}
	}
	return nil
}

func (b *batch) cell(want, row int) string {
	w := b.plan.wants[want]
	if b.block.Cell != nil {
		return b.block.Cell(row, w.Column)
	}
	if w.AsText {
		return b.block.Texts[want][row]
	}
	return strconv.FormatFloat(b.block.Numbers[want][row], 'g', -1, 64)
}

func (b *batch) place(row int) string { return b.plan.table.Place(b.block.Line(row)) }

func (b *batch) cellError(want, row int, problem error) error {
	column := b.plan.table.Columns[b.plan.wants[want].Column]
	return fmt.Errorf("%s, column %s: %w", b.place(row), spell(column.Name), problem)
}
