// Package predict evaluates a model at each row of some data: logp and the score of the observation,
// and the mean and an interval of the density that the covariates give.
package predict

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/diag"
	"msd/internal/fit"
	"msd/internal/infer"
	"msd/internal/stream"
	"msd/internal/validity"
	"msd/internal/value"
	"msd/lang"
	"msd/runtime/data"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A Table has a row for each row of the data, even one that was skipped. A number that does not exist is NaN.
type Table struct {
	Names    []string
	Columns  [][]float64
	Level    float64
	Mixed    bool // false if some rows' draws may not follow the model
	Warnings []*diag.Message
	Data     data.Summary
}

// A predictor fills in a table, which until the end has only the rows that were kept.
type predictor struct {
	Table
	fit.Options
	model  *lang.Model
	values symbolic.Values
	rows   codegen.Rows
	place  func(row int) string

	observed []int        // the rows that have an observation
	complete codegen.Rows // and their values
	logp     []float64    // nil if the data has no observations
}

// Run returns the predictions of the model at the given values.
func Run(ctx context.Context, r fit.Request, at value.Values) (*Table, error) {
	if r.Data.Load == nil {
		return nil, fit.ErrNoData
	}
	r.Options.Stagef("reading the data")
	r.Data.Request.ForPrediction = true
	set, err := r.Data.Load(ctx, r.Data.Request)
	if err != nil {
		return nil, err
	}
	p := &predictor{Options: r.Options, rows: stream.Rows(set), place: set.Place}
	p.Table = Table{Level: cmp.Or(r.Options.Level, infer.DefaultLevel), Mixed: true, Data: set.Summary}
	if err := p.elaborate(ctx, r, set, at); err != nil {
		return nil, err
	}
	r.Options.Stagef("predicting")
	if set.Absence == nil {
		if err := p.addScores(ctx); err != nil {
			return nil, err
		}
	} else if _, bound := r.Data.Request.Bind[p.model.Data.Name]; bound {
		reason, _, _ := strings.Cut(p.Spelling.Text(set.Absence), "\n")
		p.Data.Notes = append(p.Data.Notes, "no logp or score: "+reason)
	}
	switch {
	case p.model.Data.Size() == 1:
		err = p.integrate(ctx)
	case len(p.model.Given) > 0:
		err = p.simulate(ctx)
	}
	for k, column := range p.Columns {
		p.Columns[k] = withGaps(column, set.LeftOut)
	}
	return &p.Table, err
}

func (p *predictor) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, diag.Errorf(format, args...))
}

// elaborate sets the model and its values. Any statistic of the sample is that of the rows that have an observation.
func (p *predictor) elaborate(ctx context.Context, r fit.Request, set *data.Set, at value.Values) (err error) {
	x := set.Values[r.Data.Request.Variables[0].Name]
	for row := 0; x != nil && row < set.N; row++ {
		if !slices.ContainsFunc(x, func(column []float64) bool { return math.IsNaN(column[row]) }) {
			p.observed = append(p.observed, row)
		}
	}
	sample := objective.Sample{Rows: p.rows}
	if len(p.observed) == 0 {
		delete(sample.Columns, r.Data.Request.Variables[0].Name)
	} else if len(p.observed) < set.N {
		sample.Rows = p.rows.Pick(p.observed)
	}
	inputs := r.Options.Inputs(sample, set.Summary)
	inputs.Sizes = r.File.SizesFrom(at.Shapes(), r.Options.Set)
	if p.model, err = r.File.Draft(inputs); err == nil && p.model.LogP.Node == nil {
		_, err = r.File.Elaborate(inputs) // to say what logp lacks
	}
	if err != nil {
		return err
	}
	theta, err := value.Pack(p.model, at)
	if err != nil {
		return err
	}
	p.values, p.complete = objective.ModelLayout(p.model).Values(theta), sample.Rows
	for _, c := range p.model.Consts {
		if c.FromData && slices.Contains(p.model.UsersOf(c.Name), "logp") {
			p.warn("the const %s is computed from these rows: to have its value in a fit, give that saved fit as the values", c.Name)
		}
	}
	if err := validity.AdmitCovariates(ctx, p.model, p.rows, p.place); err != nil || len(p.observed) == 0 {
		return err
	}
	_, err = validity.Admit(ctx, p.model, p.complete, func(k int) string { return p.place(p.observed[k]) })
	return err
}

// add makes a column of NaN, or a numbered one for each coordinate of a vector.
func (p *predictor) add(name string, shape []int) [][]float64 {
	columns := make([][]float64, symbolic.Elements(shape))
	for k := range columns {
		columns[k] = slices.Repeat([]float64{math.NaN()}, p.rows.N)
		if len(shape) == 0 {
			p.Names = append(p.Names, name)
		} else {
			p.Names = append(p.Names, name+strconv.Itoa(k+1))
		}
	}
	p.Columns = append(p.Columns, columns...)
	return columns
}

func (p *predictor) addScores(ctx context.Context) error {
	x, outputs := p.model.Data, []symbolic.Tensor{symbolic.Scalar(p.model.LogP)}
	columns := slices.Concat(p.add("logp", nil), p.add("score", x.Shape))
	p.logp = columns[0]
	if len(p.observed) == 0 {
		return nil
	}
	if !x.Space.Discrete {
		outputs = append(outputs, symbolic.Gradient(p.model.LogP, x.Var)[0])
	}
	program, err := codegen.CompileMap(outputs...)
	if err != nil {
		return err
	}
	results, err := program.Run(ctx, p.values, p.complete)
	if err == nil && x.Space.Discrete {
		results, err = p.withDiscreteScores(ctx, results[0])
	}
	for k, result := range results {
		for at, row := range p.observed {
			columns[k][row] = result[at]
		}
	}
	return err
}

// withDiscreteScores returns logp, and then 1 - p(x - eⱼ) / p(x) for each coordinate j, which is the score that dfd matches.
func (p *predictor) withDiscreteScores(ctx context.Context, logp []float64) ([][]float64, error) {
	program, err := codegen.CompileMap(symbolic.Scalar(p.model.LogDensity()))
	if err != nil {
		return nil, err
	}
	results, moved := [][]float64{logp}, p.complete.Slice(0, p.complete.N)
	x := moved.Columns[p.model.Data.Name]
	for j, column := range p.complete.Columns[p.model.Data.Name] {
		x[j] = make([]float64, len(column))
		for row, value := range column {
			x[j][row] = p.model.Data.Space.Next(value, -1)
		}
		below, err := program.Run(ctx, p.values, moved)
		if err != nil {
			return nil, err
		}
		score := floats.SubTo(below[0], below[0], logp)
		for row, logRatio := range score {
			score[row] = -math.Expm1(logRatio)
			if x[j][row] == column[row] { // Nothing lies below.
				score[row] = 1
			}
		}
		results, x[j] = append(results, score), column
	}
	return results, nil
}

// withGaps returns the column with NaN at each of the listed places, which rise.
func withGaps(column []float64, gaps []int) []float64 {
	if len(gaps) == 0 {
		return column
	}
	whole := make([]float64, 0, len(column)+len(gaps))
	for _, gap := range gaps {
		kept := gap - len(whole)
		whole, column = append(append(whole, column[:kept]...), math.NaN()), column[kept:]
	}
	return append(whole, column...)
}
