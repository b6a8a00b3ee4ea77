package precondition

import (
	"context"
	"math"
	"slices"

	"msd/internal/transform"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/symbolic"
)

// Balance returns the problem with a diffusion that weighs its columns alike, or nil if it needs none.
//
// Score matching weighs a column by the inverse square of its spread, so rounding can hide what the wide columns
// say. But in an exponential family with a parameter for every moment, such as a Gaussian with a mean and a
// precision, the estimate is the same for any weights. Whether this is such a family shows afterwards: see IsStationary.
func Balance(p *objective.Problem, obj objective.Objective) *objective.Problem {
	const rows, uneven = 200, 30 // a ratio of spreads at which one column's terms are a thousand times another's
	_, onePass := obj.(objective.OnePass)
	_, linear := obj.(objective.Linear) // which is solved with no search to mislead
	x := p.Model.Data
	if !onePass || linear || obj.Traits().Pairs || x.Space.Diffusion != nil || p.Model.Penalty != nil {
		return nil
	}
	var spreads []float64
	for _, column := range p.Sample.Subsample(rows, p.Seed).Columns[x.Name] {
		spreads = append(spreads, stats.SD(column, nil))
	}
	if !(slices.Max(spreads) > uneven*slices.Min(spreads)) || slices.Min(spreads) == 0 {
		return nil
	}
	weights, model := symbolic.Constant(x.Shape, spreads), *p.Model
	model.Data.Space.Diffusion = func(symbolic.Tensor) symbolic.Tensor { return weights }
	if model.Diffusion != nil && model.Diffusion.Rank() == 0 {
		model.Diffusion = new(symbolic.Zip(symbolic.Mul, *model.Diffusion, weights))
	}
	balanced := *p
	balanced.Model = &model
	return &balanced
}

// IsStationary returns an objective's value at theta, and whether its slope there is next to nothing in every coordinate.
func IsStationary(ctx context.Context, p *objective.Problem, obj objective.Objective, theta []float64) (value float64, is bool, err error) {
	const rows, negligible = 200, 1e-3 // in standard errors
	gradient := make([]float64, len(theta))
	if value, err = obj.Evaluate(ctx, theta, gradient); err != nil {
		return value, false, err
	}
	few := p.Sample.Subsample(rows, p.Seed)
	gradients, err := obj.RowGradients(ctx, theta, &few)
	if err != nil {
		return value, false, err
	}
	centre := transform.New(p.Model.Params, p.Layout, theta).Centre()
	slope := centre.Pull(gradient)
	variances := make([]float64, len(slope))
	for row := range few.N {
		for k, g := range centre.Pull(gradients.RawRowView(row)) {
			variances[k] += g * g / float64(few.N)
		}
	}
	small := func(g, variance float64) bool { return math.Abs(g) <= negligible*math.Sqrt(variance/p.Sample.Total()) }
	return value, slices.EqualFunc(slope, variances, small), nil
}
