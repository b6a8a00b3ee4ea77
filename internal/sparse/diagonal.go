package sparse

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"msd/runtime/objective"
)

// Diagonal returns that of the metric of an objective on a sample, for the price of some gradients.
//
// It is exact if the formula gives it cheaply. Otherwise the variances of the gradient stand in,
// since in a model that fits they are nearly in proportion, and products with the Hessian set their scale.
func Diagonal(ctx context.Context, obj objective.Objective, sample objective.Sample, theta []float64) ([]float64, error) {
	if exact := obj.Traits().Curvatures; exact != nil {
		if diagonal, err := exact(ctx, theta); diagonal != nil || err != nil {
			return diagonal, err
		}
	}
	diagonal, err := gradientVariances(ctx, objective.Direct(obj), sample, theta)
	if err != nil {
		return nil, err
	}
	scale, err := obj.Scale(ctx, theta)
	if err != nil {
		return nil, err
	}
	scale = cmp.Or(scale, 1)
	floats.Scale(1/(4*scale), diagonal) // as if the model were right, and its rows had one coordinate
	ratio, err := curvatureRatio(ctx, obj, theta, diagonal, scale)
	if ratio > 0 {
		floats.Scale(ratio, diagonal)
	}
	return diagonal, err
}

// gradientVariances returns those of one row's gradient, from the gradients of batches.
func gradientVariances(ctx context.Context, obj objective.Objective, sample objective.Sample, theta []float64) ([]float64, error) {
	const mostBatches, leastRows = 64, 2 // Each variance is then known to a fifth.
	batches := max(1, min(mostBatches, sample.N/leastRows))
	gradient, means, squares := make([]float64, len(theta)), make([]float64, len(theta)), make([]float64, len(theta))
	for b := range batches {
		batch := objective.Sample{Rows: sample.Slice(b*sample.N/batches, (b+1)*sample.N/batches)}
		if _, err := obj.On(batch).Evaluate(ctx, theta, gradient); err != nil {
			return nil, err
		}
		for k, g := range gradient { // by Welford's method
			gap := g - means[k]
			means[k] += gap / float64(b+1)
			squares[k] += gap * (g - means[k])
		}
	}
	floats.Scale(float64(sample.N)/float64(batches*batches), squares)
	return squares, nil
}

// curvatureRatio returns the mean of H[k, k] / 2 D[k], for the Hessian H and a diagonal D.
// By Hutchinson's method that is the mean of vᵀHv / 2 vᵀDv, for v[k] = ±1 / √D[k].
func curvatureRatio(ctx context.Context, obj objective.Objective, theta, diagonal []float64, scale float64) (ratio float64, err error) {
	const probes = 8
	h := newHessian(ctx, obj, theta, diagonal, scale)
	random, v, image := rand.New(rand.NewPCG(1, 2)), make([]float64, len(theta)), make([]float64, len(theta))
	for range probes {
		for k, d := range diagonal {
			if d > 0 {
				v[k] = float64(2*random.IntN(2)-1) / math.Sqrt(d)
			}
		}
		h.mul(image, v)
		ratio += floats.Dot(v, image) / h.size(v) / probes
	}
	return ratio, h.err
}
