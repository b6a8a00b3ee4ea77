package view

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/transform"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// The most rows on which a loss curve is computed.
const (
	maxLossRows     = 50_000
	maxLossPairRows = 2000
)

// Rises of the loss, in units of one row's term.
const (
	probeRise = 0.02 // small, but above rounding and the steps of a staircase
	wallRise  = 4.5  // a little more than a parabola rises over the range that is shown
)

// A Loss is an objective, with the model's penalty, about a point.
type Loss struct {
	// Rows is the number of rows that its curves use. If the sample has more, they are shifted
	// and tilted to have the whole sample's value and slope at the point.
	Rows int

	problem   *objective.Problem
	objective objective.Objective
	theta     []float64
	scale     float64
	shift     float64
	tilt      []float64
}

// NewLoss returns the estimator's objective about theta.
func NewLoss(ctx context.Context, p *objective.Problem, e objective.Estimator, obj objective.Objective, theta []float64) (l *Loss, err error) {
	l = &Loss{Rows: p.Sample.N, problem: p, objective: obj, theta: theta, tilt: make([]float64, len(theta))}
	limit := maxLossRows
	if obj.Traits().Pairs {
		limit = maxLossPairRows
	}
	part := obj
	if p.Sample.N > limit {
		part = obj.On(p.Sample.Subsample(limit, p.Seed))
	}
	if l.scale, err = part.Scale(ctx, theta); err != nil {
		return nil, err
	}
	if _, free := obj.(objective.OnePass); free || p.Sample.N <= limit {
		return l, nil
	}
	whole, err := obj.Evaluate(ctx, theta, l.tilt)
	if err != nil {
		return nil, err
	}
	gradient := make([]float64, len(theta))
	value, err := part.Evaluate(ctx, theta, gradient)
	floats.Sub(l.tilt, gradient)
	l.Rows, l.objective, l.shift = limit, part, whole-value
	return l, err
}

// Along returns the loss at n values of θ[position] from low to high, with the other parameters
// fixed. The parameter's type may rescale its other entries, as a simplex does.
func (l *Loss) Along(ctx context.Context, position int, low, high float64, n int) (c Curve, err error) {
	c = Curve{floats.Span(make([]float64, n), low, high), make([]float64, n)}
	for k := 0; k < n && err == nil; k++ {
		c.Y[k], err = l.at(ctx, position, c.X[k])
	}
	return c, err
}

// Around is Along over the range that shows the loss's valley: on each side it goes twice
// as far as a parabola would need to rise by the size of one row's term, but not up a wall.
func (l *Loss) Around(ctx context.Context, position, n int) (Curve, error) {
	centre := l.theta[position]
	base, err := l.at(ctx, position, centre)
	rise := func(side int, margin float64) (value float64) {
		if err == nil {
			value, err = l.at(ctx, position, l.ends(position, margin)[side])
		}
		return math.Abs(value-base) / l.scale
	}
	margin := 1e-3 * math.Abs(centre)
	if margin == 0 {
		margin = 1e-3
	}
	// Find a margin whose rise is about probeRise.
	for range 20 {
		ratio := math.Sqrt(probeRise / ((rise(0, margin) + rise(1, margin)) / 2))
		if math.IsNaN(ratio) {
			ratio = 0.1
		}
		margin *= min(max(ratio, 0.1), 10)
		if 0.7 < ratio && ratio < 1.5 {
			break
		}
	}
	var ends [2]float64
	for side := range ends {
		reach := 2 * margin / math.Sqrt(probeRise)
		t := l.param(position).Type
		if !math.IsInf(t.Low, -1) && math.IsInf(t.High, 1) {
			reach = min(reach, 1.5*(centre-t.Low)) // a factor of 4.5
		}
		for tries := 0; tries < 30 && !(rise(side, reach) <= wallRise); tries++ {
			reach *= 0.8
		}
		ends[side] = l.ends(position, reach)[side]
	}
	if err != nil {
		return Curve{}, err
	}
	return l.Along(ctx, position, ends[0], ends[1], n)
}

func (l *Loss) param(position int) lang.Param {
	return l.problem.Model.Params[l.problem.Layout.Owner(position)]
}

// ends returns θ[position] ± margin, within the parameter's type.
func (l *Loss) ends(position int, margin float64) [2]float64 {
	param, centre := l.param(position), l.theta[position]
	if param.Symmetric || param.Type.Omitted != nil { // whose packed positions are not its entries
		return [2]float64{centre - margin, centre + margin}
	}
	from, _ := l.problem.Layout.Range(l.problem.Layout.Owner(position))
	low, high := param.Type.Interval(position-from, centre, margin)
	return [2]float64{low, high}
}

// at returns the loss with θ[position] set to value.
func (l *Loss) at(ctx context.Context, position int, value float64) (float64, error) {
	p, theta := l.problem, slices.Clone(l.theta)
	from, to := p.Layout.Range(p.Layout.Owner(position))
	l.param(position).Type.Set(theta[from:to], position-from, value)
	if !transform.Inside(p.Model.Params, p.Layout, theta) {
		return math.NaN(), nil
	}
	loss, err := l.objective.Evaluate(ctx, theta, nil)
	if p.Model.Penalty != nil {
		loss += symbolic.Evaluate(symbolic.Scalar(*p.Model.Penalty), p.Layout.Values(theta))[0]
	}
	floats.Sub(theta, l.theta)
	loss += l.shift + floats.Dot(l.tilt, theta)
	if math.IsInf(loss, 0) {
		loss = math.NaN()
	}
	return loss, err
}
