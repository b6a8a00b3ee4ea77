package precondition

import (
	"slices"

	"msd/lang"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/symbolic"
)

// centredIntercept is the change for a model that is too large for a dense one. If the score is s(x) + c η for a free
// vector η, it returns η = η′ - s(x̄) / c. That keeps small the blocks of a graphical model, whose score is η - K x.
func centredIntercept(p *objective.Problem) *Change {
	score := symbolic.Gradient(p.Model.LogP, p.Model.Data.Var)[0]
	terms, _ := symbolic.SeparateLinear(score.Body)
	for _, eta := range p.Model.Params {
		if !isFree(p.Model, eta) || !slices.Equal(eta.Shape, p.Model.Data.Shape) {
			continue
		}
		entry := eta.At(score.Axes...)
		own := slices.DeleteFunc(slices.Clone(terms), func(t symbolic.Term) bool { return !t.Natural.Uses(eta.Var) })
		if len(own) != 1 || len(own[0].Over) > 0 || !own[0].Natural.Same(entry) {
			continue
		}
		if c, ok := own[0].Statistic.Number(); ok {
			at := medians(p)
			at[eta.Name] = symbolic.Tensor{Axes: symbolic.NewIndices(eta.Shape), Body: symbolic.Num(0)}
			centred := symbolic.Sub(entry, symbolic.Scale(1/c, symbolic.Substitution(at)(score.Body)))
			return &Change{layout: p.Layout, declared: map[string]symbolic.Tensor{eta.Name: {Axes: score.Axes, Body: centred}}}
		}
	}
	return nil
}

// medians returns a central value of the data and of each covariate.
func medians(p *objective.Problem) map[string]symbolic.Tensor {
	rows, middle := p.Sample.Subsample(fewRows, 0), map[string]symbolic.Tensor{}
	for _, v := range append([]lang.Variable{p.Model.Data}, p.Model.Given...) {
		var values []float64
		for _, column := range rows.Columns[v.Name] {
			values = append(values, stats.Median(column, nil))
		}
		middle[v.Name] = symbolic.Constant(v.Shape, values)
	}
	return middle
}
