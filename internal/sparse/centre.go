package sparse

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"msd/lang"
	"msd/runtime/objective"
	"msd/runtime/solve"
	"msd/symbolic"
)

// A centring moves the intercept of a linear score to the middle of the data. In η - K x, with x near
// 1e9, the sums of squares keep no digit of the spread; in η′ - K (x - x̄) they keep all. Other parameters
// stay as they are, so that a penalty on them means the same and the blocks stay small.
type centring struct {
	layout    *objective.Layout
	intercept int             // which variable
	declared  symbolic.Tensor // its value, from the centred parameters
}

// newFitter returns the fitter for a problem, in centred parameters if it needs them and its penalty leaves the intercept alone.
func newFitter(ctx context.Context, p *objective.Problem, obj objective.Objective, opts solve.Options, penalty *symbolic.Expr) (f *fitter, err error) {
	f = &fitter{Problem: p, Options: opts, plain: obj}
	_, linear := obj.(objective.Linear)
	if !linear || !opts.Estimator.Stein || penalty == nil && p.Layout.Size() <= maxDense || farColumn(p, 100) < 0 {
		return f, nil
	}
	for k, param := range p.Model.Params {
		if param.Type.Kind != lang.Real || !slices.Equal(param.Shape, p.Model.Data.Shape) || penalty != nil && penalty.Uses(param.Var) {
			continue
		}
		if declared, ok := centred(p, param.Var); ok {
			model := *p.Model
			model.LogP = symbolic.Substitution(map[string]symbolic.Tensor{param.Name: declared})(model.LogP)
			f.Problem, f.centring = new(*p), &centring{p.Layout, k, declared}
			f.Model = &model
			f.plain, err = opts.Estimator.Objective(ctx, f.Problem)
			break
		}
	}
	return f, err
}

// centred returns η′ - s(x̄) / c, if the score is s(x) + c η.
func centred(p *objective.Problem, eta *symbolic.Var) (symbolic.Tensor, bool) {
	score, middle := symbolic.Gradient(p.Model.LogP, p.Model.Data.Var)[0], map[string]symbolic.Tensor{}
	terms, _ := symbolic.SeparateLinear(score.Body)
	terms = slices.DeleteFunc(terms, func(t symbolic.Term) bool { return !t.Natural.Uses(eta) })
	if len(terms) != 1 || len(terms[0].Over) > 0 || !terms[0].Natural.Same(eta.At(score.Axes...)) {
		return score, false
	}
	c, ok := terms[0].Statistic.Number()
	if !ok {
		return score, false
	}
	rest := score.Map(symbolic.Substitution(map[string]symbolic.Tensor{eta.Name: zeroTensor(eta)}))
	rows := p.Sample.Subsample(31, 0)
	for _, v := range append([]lang.Variable{p.Model.Data}, p.Model.Given...) {
		var medians []float64
		for _, column := range rows.Columns[v.Name] {
			medians = append(medians, slices.Sorted(slices.Values(column))[rows.N/2])
		}
		middle[v.Name] = symbolic.Constant(v.Shape, medians)
	}
	rest.Body = symbolic.Sub(eta.At(score.Axes...), symbolic.Scale(1/c, symbolic.Substitution(middle)(rest.Body)))
	return rest, true
}

// farColumn returns a column of the data that lies more than so many standard deviations from 0, or -1.
func farColumn(p *objective.Problem, distance float64) int {
	return slices.IndexFunc(p.Sample.Subsample(31, 0).Columns[p.Model.Data.Name], func(column []float64) bool {
		mean, sd := stat.MeanStdDev(column, nil)
		return sd > 0 && math.Abs(mean) > distance*sd
	})
}

// restore puts a result into the declared parameters. A nil centring leaves it as it is.
func (c *centring) restore(result *solve.Result) {
	if c == nil {
		return
	}
	declared := func(theta []float64) []float64 {
		values := c.layout.Values(theta)
		values[c.layout.Vars[c.intercept].Name] = symbolic.Evaluate(c.declared, values)
		return c.layout.Pack(values)
	}
	result.Theta, result.Hessian = declared(result.Theta), nil
	for k, step := range result.Path {
		if step.Theta != nil {
			result.Path[k].Theta = declared(step.Theta)
		}
	}
}
