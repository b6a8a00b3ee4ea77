package path

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/dependence"
	"msd/internal/sparse"
	"msd/lang/stats"
	"msd/runtime/objective"
)

// maxDense is the most parameters for which a matrix of them costs little.
const maxDense = 500

// A gradientSpread measures the variance of the rows' gradients, on a subsample. With many parameters it needs no
// matrix: it takes each from the gap between the gradients on the subsample and on half of it, which is
// rough for one entry but good for their mean.
type gradientSpread struct {
	entries    []int // the penalised positions
	sample     objective.Sample
	some, half objective.Objective
	noise      float64 // the variance of that gap, for terms of variance 1

	problem *objective.Problem
	whole   objective.Objective
}

func (w *walk) newGradientSpread() gradientSpread {
	const rows = 2000
	g, sample := gradientSpread{some: w.Objective, problem: w.Problem, whole: w.Objective}, w.Sample
	if sample.N > rows || sample.Stream != nil {
		sample = sample.Subsample(rows, w.Seed)
		g.some = w.Objective.On(sample)
	}
	g.sample = sample
	for k, held := range w.held {
		if held {
			g.entries = append(g.entries, k)
		}
	}
	if w.Layout.Size() > maxDense {
		g.half, g.noise = w.Objective.On(sample.Subsample(sample.N/2, w.Seed)), 1/float64(sample.N/2)-1/float64(sample.N)
		weights := sample.Weights()
		if weights != nil {
			g.noise *= float64(sample.N) * floats.Dot(weights, weights) / math.Pow(floats.Sum(weights), 2)
		}
	}
	return g
}

// dispersion returns the mean over the entries of C[k, k] / H[k, k].
func (g gradientSpread) dispersion(ctx context.Context, theta []float64) (float64, error) {
	variance, err := g.variances(ctx, theta)
	if err != nil {
		return 0, err
	}
	curvature, err := curvatures(ctx, g.some, g.sample, theta)
	if err != nil {
		return 0, err
	}
	sum, count := 0.0, 0.0
	for _, k := range g.entries {
		if curvature[k] > 0 {
			sum, count = sum+variance[k]/(2*curvature[k]), count+1
		}
	}
	return sum / count, nil
}

// A profile tells the penalised entries apart, as they are at one point.
type profile struct {
	curvature []float64
	relative  []float64 // each one's dispersion, over the mean
}

// profile returns nil if there are too many parameters. No entry gets less than the median dispersion,
// since the variance of a gradient that is large in rare rows is mostly underestimated.
func (g gradientSpread) profile(ctx context.Context, at *refit) (*profile, error) {
	const maxNumbers = 50_000_000 // in the rows' gradients, which then take about a second
	if g.sample.N*len(at.Theta) > maxNumbers {
		return nil, nil
	}
	variance, err := g.rowVariances(ctx, at.Theta)
	if err != nil {
		return nil, err
	}
	p := &profile{relative: make([]float64, len(variance))}
	if p.curvature, err = curvatures(ctx, g.some, g.sample, at.Theta); err != nil {
		return nil, err
	}
	var known []float64
	for _, k := range g.entries {
		if p.curvature[k] > 0 {
			p.relative[k] = variance[k] / (2 * p.curvature[k] * at.dispersion)
			known = append(known, p.relative[k])
		}
	}
	if known == nil {
		return nil, nil
	}
	median := stats.Median(known, nil)
	for _, k := range g.entries {
		p.relative[k] = max(p.relative[k], median)
	}
	return p, nil
}

// between returns the relative dispersion of the entries that only one of two refits frees, weighted by what each gains.
func (p *profile) between(a, b *refit) float64 {
	gain, scaled := 0.0, 0.0
	for k := 0; p != nil && k < len(p.relative); k++ {
		if a.step.pinned[k] != b.step.pinned[k] && p.relative[k] > 0 {
			own := p.curvature[k] * (a.Theta[k] - b.Theta[k]) * (a.Theta[k] - b.Theta[k])
			gain, scaled = gain+own, scaled+own/p.relative[k]
		}
	}
	if scaled == 0 {
		return 1
	}
	return gain / scaled
}

// rowVariances is variances without the roughness, from a few rows' gradients at a time.
func (g gradientSpread) rowVariances(ctx context.Context, theta []float64) ([]float64, error) {
	const maxNumbers = 1 << 19 // at a time
	if g.half == nil || !g.problem.Simple() {
		return g.variances(ctx, theta)
	}
	mean, variance := make([]float64, len(theta)), make([]float64, len(theta))
	if _, err := g.some.Evaluate(ctx, theta, mean); err != nil {
		return nil, err
	}
	all := make([]int, g.sample.N)
	for row := range all {
		all[row] = row
	}
	for rows := range slices.Chunk(all, 1+maxNumbers/len(theta)) {
		part := objective.Sample{Rows: g.sample.Pick(rows)}
		gradients, err := g.some.RowGradients(ctx, theta, &part)
		if err != nil {
			return nil, err
		}
		weights := part.Weights()
		for row := range rows {
			weight := 1.0
			if weights != nil {
				weight = weights[row]
			}
			for k, x := range gradients.RawRowView(row) {
				variance[k] += weight * (x - mean[k]) * (x - mean[k])
			}
		}
	}
	floats.Scale(1/g.sample.Count(), variance)
	return variance, nil
}

// designVariances returns n times the variance of the mean gradient, for rows that are no simple random sample.
// It takes them all, since a subsample would break up their groups.
func (g gradientSpread) designVariances(ctx context.Context, theta []float64) ([]float64, error) {
	gradients, err := dependence.CentredGradients(ctx, g.whole, g.problem.Sample, theta)
	if err != nil {
		return nil, err
	}
	design, err := dependence.New(ctx, g.problem, gradients)
	if err != nil {
		return nil, err
	}
	variances, err := design.Variances(ctx, gradients)
	floats.Scale(g.problem.Sample.Total(), variances)
	return variances, err
}

func (g gradientSpread) variances(ctx context.Context, theta []float64) ([]float64, error) {
	if !g.problem.Simple() {
		return g.designVariances(ctx, theta)
	}
	variance, mean := make([]float64, len(theta)), make([]float64, len(theta))
	if _, err := g.some.Evaluate(ctx, theta, mean); err != nil {
		return nil, err
	}
	if g.half == nil {
		spread, err := g.some.Spread(ctx, theta)
		for k := 0; k < len(theta) && err == nil; k++ {
			variance[k] = spread.At(k, k) - mean[k]*mean[k]
		}
		return variance, err
	}
	_, err := g.half.Evaluate(ctx, theta, variance)
	for k, x := range variance {
		variance[k] = (x - mean[k]) * (x - mean[k]) / g.noise
	}
	return variance, err
}

// curvatures returns the diagonal of an objective's metric.
func curvatures(ctx context.Context, obj objective.Objective, sample objective.Sample, theta []float64) ([]float64, error) {
	diagonal := make([]float64, len(theta))
	if linear, ok := obj.(objective.Linear); ok {
		q, err := linear.Quadratic(ctx)
		if err != nil {
			return diagonal, err
		}
		for _, block := range q.Blocks {
			for r, k := range block.Index {
				diagonal[k] += block.A.At(r, r)
			}
		}
		return diagonal, nil
	}
	if len(theta) > sparse.MaxDense || len(theta) > sparse.MaxHessian && obj.Traits().Curvatures != nil {
		return sparse.Diagonal(ctx, obj, sample, theta)
	}
	metric, err := obj.Metric(ctx, theta)
	for k := 0; k < len(theta) && err == nil; k++ {
		diagonal[k] = metric.At(k, k)
	}
	return diagonal, err
}
