package path

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"msd/diag"
	"msd/internal/float"
	"msd/runtime/objective"
)

// inform scores the steps by an information criterion, counted from the first.
//
// The objective is no log-likelihood, and has units: freeing an entry that is truly 0 lowers 2n times it by
// c χ²₁, where the dispersion c is the variance of that entry's gradient over its curvature. Since c changes
// with θ, the deviance is the integral along the path of 2n d(objective) / c.
// That does not hold for a saturated step, which gets no score.
func (w *walk) inform(ctx context.Context, trace *Trace) error {
	var penalised []int
	for k, held := range w.held {
		if held {
			penalised = append(penalised, k)
		}
	}
	price := math.Log(w.Sample.Total())
	if trace.Criterion == EBIC {
		price += math.Log(float64(len(penalised)))
	}
	spread := w.newGradientSpread()
	var last *Step
	deviance, before := 0.0, 0.0
	for k := range trace.Steps {
		step := &trace.Steps[k]
		if !step.Converged() || last != nil && saturated(w.Problem, *step) {
			continue
		}
		c, err := spread.dispersion(ctx, step.Theta, penalised)
		if err != nil {
			return err
		}
		if !(c > 0 && float.Finite(c)) {
			return diag.Errorf("the rows' gradients do not vary, so an information criterion has no scale: use %v", byCrossValidation)
		}
		if last != nil {
			deviance += 2 * w.Sample.Total() * (step.loss - last.loss) / ((c + before) / 2)
		}
		step.Score, last, before = deviance+price*float64(step.Free), step, c
	}
	trace.chooseLowest()
	return nil
}

// A gradientSpread measures the variance of the rows' gradients, on a subsample. With many parameters it needs no
// matrix: it takes each from the gap between the gradients on the subsample and on half of it, which is
// rough for one entry but good for their mean.
type gradientSpread struct {
	some, half objective.Objective
	noise      float64 // the variance of that gap, for terms of variance 1
}

func (w *walk) newGradientSpread() gradientSpread {
	const rows, maxDense = 2000, 500
	g, sample := gradientSpread{some: w.Objective}, w.Sample
	if sample.N > rows || sample.Stream != nil {
		sample = sample.Subsample(rows, w.Seed)
		g.some = w.Objective.On(sample)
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

// dispersion returns the mean over the listed entries of C[k, k] / H[k, k].
func (g gradientSpread) dispersion(ctx context.Context, theta []float64, entries []int) (float64, error) {
	variance, err := g.variances(ctx, theta)
	if err != nil {
		return 0, err
	}
	curvature, err := curvatures(ctx, g.some, theta)
	sum, count := 0.0, 0.0
	for _, k := range entries {
		if curvature[k] > 0 {
			sum, count = sum+variance[k]/(2*curvature[k]), count+1
		}
	}
	return sum / count, err
}

func (g gradientSpread) variances(ctx context.Context, theta []float64) ([]float64, error) {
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
func curvatures(ctx context.Context, obj objective.Objective, theta []float64) ([]float64, error) {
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
	metric, err := obj.Metric(ctx, theta)
	for k := 0; k < len(theta) && err == nil; k++ {
		diagonal[k] = metric.At(k, k)
	}
	return diagonal, err
}
