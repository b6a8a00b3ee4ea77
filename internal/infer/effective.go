package infer

// This file finds how many rows an estimate rests on.
//
// A sandwich is a mean over rows, and says nothing sound of a quantity that only a handful of them bear on. For a quantity
// aᵀθ, the objective's profile runs along v = H⁻¹a, and row i holds the share cᵢ = vᵀHᵢv of its curvature there.
// The effective number of rows is (Σ|cᵢ|)² / Σcᵢ². It is 1 for the coefficient of a lone row, and for the weight
// of a far component it counts the rows in the valley.
//
// Hᵢv is a difference of the row's gradients, which costs a pass. So most quantities are cleared together, by one
// step in all their directions, and on a part of the rows: if those hold most of the curvature, no handful does.

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/symbolic"
)

const (
	// Rows are few if they are under manyRows, at which intervals for a weight cover 90%, and under fewShare of the sample.
	manyRows, fewShare = 25, 0.25
	// Under loneRows is few in any sample. Under fewestRows, they leave too little over to measure their own noise.
	loneRows, fewestRows = 1.5, 2.5
	// An objective is blind if it rests on few rows, while the likelihood would rest on blindRatio
	// times as many, and its standard error is blindLoss times the likelihood's.
	blindRatio, blindLoss = 2, 5

	// The first part of the sample has firstRows, or growth for each quantity, and each later one has growth times as many.
	firstRows, growth = 500, 8
	// jointMargin allows for the rows that a step in other directions adds to a count.
	jointMargin = 3
	// Up to fewAlone quantities are worth a step each on a part of the sample, and about affordable steps cost no more than a fit.
	fewAlone, affordable = 4, 32
	// Beyond manyQuantities a pass costs less than its product with their directions, so up to largestPool rows share one.
	manyQuantities, largestPool = 256, 8
	// stepSize is in standard errors. It is short enough to be linear where those are absurd, and seldom to cross a kink.
	stepSize = 1e-8
)

// stretches are the multiples of stepSize to try.
var stretches = [...]float64{1, 30, 1000}

// An effectiveSize describes the few rows that a quantity rests on. The zero value stands for many.
type effectiveSize struct {
	rows  float64
	blind bool // whether many more rows bear on it, which the objective cannot use

	freedom  float64 // the degrees of freedom of its variance: see freedom.go
	leverage float64 // the share of that variance which fitting has taken out of the rows

	jackknife pivot // if the rows depend on one another
}

// withheld reports whether the quantity has no valid standard error.
func (s effectiveSize) withheld() bool { return s.blind || s.rows > 0 && s.rows < fewestRows }

// pivot is the widest of Student's laws for the quantity: for its degrees of freedom, for the mean of its few rows, and the jackknife's.
func (s effectiveSize) pivot(stderr, bound float64) pivot {
	p := pivot{scale: stderr / math.Sqrt(1-s.leverage), freedom: s.freedom}
	if s.jackknife.freedom > 0 {
		p.scale, p.freedom = max(stderr, s.jackknife.scale), s.jackknife.freedom
	}
	few := pivot{scale: stderr * math.Sqrt(s.rows/(s.rows-1)), freedom: s.rows - 1}
	if s.rows >= fewestRows && few.halfWidth() > p.halfWidth() {
		p = few
	}
	p.correction, p.skewness, p.bound = s.jackknife.correction, s.jackknife.skewness, bound
	return p
}

// A probe measures the rows' shares of curvature, for quantities that are linear in the objective's parameters.
type probe struct {
	*Analysis
	terms      objective.Objective // a mean over rows, whose terms are measured
	spread     *mat.SymDense       // of the rows' gradients
	likelihood objective.Objective // the mean of logp
	quantities *mat.Dense          // a row a for each, or nil for the entries of θ
	directions *mat.Dense          // a row v for each
	lengths    []float64           // of a step along each
	few        float64
	pairShares func(ctx context.Context, theta, direction []float64) (shares, weights []float64, err error)
	random     *rand.Rand
}

// effectiveSizes returns that of each row of quantities, or for nil of each of the objective's parameters.
func (a *Analysis) effectiveSizes(ctx context.Context, spread *mat.SymDense, quantities *mat.Dense) ([]effectiveSize, error) {
	p, err := a.newProbe(ctx, quantities)
	if err != nil {
		return nil, err
	}
	suspects, err := p.screen(ctx)
	if err != nil {
		return nil, err
	}
	sizes, logp := make([]effectiveSize, len(p.lengths)), a.problem.Model.LogP
	p.spread, p.likelihood = spread, objective.Mean(a.problem, logp, symbolic.Scalar(logp))
	for _, k := range suspects {
		if sizes[k], err = p.measure(ctx, k); err != nil {
			return nil, err
		}
	}
	return sizes, a.setFreedoms(ctx, sizes, quantities, p.directions)
}

func (a *Analysis) newProbe(ctx context.Context, quantities *mat.Dense) (*probe, error) {
	p := &probe{
		Analysis: a, terms: a.rowTerms(), quantities: quantities, directions: a.bread, pairShares: a.obj.Traits().Shares,
		few: max(loneRows, min(manyRows, fewShare*a.count)), random: rand.New(rand.NewPCG(a.problem.Seed, 3)),
	}
	scale, err := a.obj.On(a.problem.Sample.Subsample(firstRows, a.problem.Seed)).Scale(ctx, a.Theta)
	if err != nil {
		return nil, err
	}
	if quantities != nil {
		p.directions = factor.Product(quantities, a.bread)
	}
	for k := range p.directions.RawMatrix().Rows {
		p.lengths = append(p.lengths, stepSize*math.Sqrt(scale/a.count/p.change(k, p.directions.RawRowView(k))))
	}
	return p, nil
}

// rowTerms returns the objective, or for one over pairs a mean over rows that stands in for it. There a row's gradient has
// a part of every pair, which hides where it comes from. What a kernel sees of a row is its score.
func (a *Analysis) rowTerms() objective.Objective {
	if a.obj.Traits().Shares == nil {
		return a.obj
	}
	score := stein.NewOperator(a.problem.Model, false).Residual()
	return objective.Mean(a.problem, symbolic.Dot(score, score), score)
}

// change returns what a step in θ does to the k-th quantity.
func (p *probe) change(k int, step []float64) float64 {
	if p.quantities == nil {
		return step[k]
	}
	return floats.Dot(p.quantities.RawRowView(k), step)
}

// screen returns the quantities that may rest on few rows.
func (p *probe) screen(ctx context.Context) (suspects []int, err error) {
	for k, length := range p.lengths {
		if length > 0 && length < math.Inf(1) && !p.unfitted(k) { // A constant has no length.
			suspects = append(suspects, k)
		}
	}
	sample := p.problem.Sample
	if p.pairShares != nil { // The score weighs the directions otherwise than the kernel does, so that one may hide behind others.
		return p.sift(ctx, objective.Sample{Rows: sample.Rows}, suspects, 1+len(suspects)/affordable, true, 1)
	}
	for rows := max(firstRows, growth*len(suspects)); 2*rows < sample.N && suspects != nil; rows *= growth {
		part := sample.Subsample(rows, p.problem.Seed)
		suspects, err = p.sift(ctx, part, suspects, len(suspects), false, 1)
		if err == nil && len(suspects) <= fewAlone {
			suspects, err = p.sift(ctx, part, suspects, 1, false, 1)
		}
		if err != nil {
			return nil, err
		}
	}
	// If a handful of rows hold the curvature, so do a handful of pools of rows, which cost less to look at.
	pooled := min(largestPool, sample.N/firstRows)
	if len(suspects) > manyQuantities && pooled > 1 && sample.Weights() == nil && sample.SamplingWeights() == nil {
		if suspects, err = p.sift(ctx, sample, suspects, len(suspects), true, pooled); err != nil {
			return nil, err
		}
	}
	if len(suspects) <= 1 {
		return suspects, nil
	}
	return p.sift(ctx, sample, suspects, len(suspects), true, 1)
}

// sift steps in so many of the quantities together, and returns those that the rows do not clear.
func (p *probe) sift(ctx context.Context, sample objective.Sample, quantities []int, together int, whole bool, pooled int) (suspects []int, err error) {
	enough := jointMargin * p.few
	if len(quantities) > affordable { // In a small sample the margin would clear none of them.
		enough = max(p.few, min(enough, fewShare*p.count))
	}
	for group := range slices.Chunk(quantities, together) {
		shares, err := p.shares(ctx, sample, group, 1, pooled)
		if err != nil {
			return nil, err
		}
		for c, s := range shares {
			holdsMost := s.leastMean() > 0.5 || whole && (s.exact() || s.leastMean() > 0)
			if !(holdsMost && s.rows() > enough) {
				suspects = append(suspects, group[c])
			}
		}
	}
	return suspects, nil
}

func (p *probe) measure(ctx context.Context, k int) (effectiveSize, error) {
	rows, err := p.rows(ctx, k)
	// A blind estimate can push the valley between two modes into the edge of one, where more rows feel it.
	// With covariates the likelihood's information is known too roughly to go by that.
	limit := jointMargin * p.few
	if len(p.problem.Model.Given) > 0 {
		limit = p.few
	}
	if err != nil || !(rows < limit) {
		return effectiveSize{}, err
	}
	blind, err := p.blind(ctx, k, rows)
	if !blind && rows >= p.few {
		return effectiveSize{}, err
	}
	return effectiveSize{rows: rows, blind: blind}, err
}

// rows returns the effective number of rows in the curvature along the k-th direction.
// That is infinite if the rows do not show the curvature.
func (p *probe) rows(ctx context.Context, k int) (float64, error) {
	if p.pairShares != nil {
		shares, weights, err := p.pairShares(ctx, p.Theta, p.directions.RawRowView(k))
		var t tally
		sampled := p.problem.Sample.SamplingWeights() != nil
		for row, share := range shares {
			t.add(share, weightOf(weights, row), sampled)
		}
		return t.rows(), err
	}
	// Rounding spreads over all rows, and so does a step that is too long. Shares whose mean is not 1 may have met either.
	fewest := math.Inf(1)
	for _, stretch := range stretches {
		shares, err := p.shares(ctx, p.problem.Sample, []int{k}, stretch, 1)
		if err != nil {
			return 0, err
		}
		s := shares[0]
		switch {
		case math.IsNaN(s.sum): // The standard error is so large that even this step leaves the model.
			return 1, nil
		case s.exact():
			return s.rows(), nil
		case len(p.Kinked)+len(p.Secant) > 0 && math.Abs(s.sum/s.count-1) > 0.5: // The shares miss the curvature that lies in kinks.
		case s.rows() < fewest:
			fewest = s.rows()
		}
	}
	return fewest, nil
}
