package selection

// The rows' gradients are taken at one point for all entries, while each value comes from a fit of its own, with its neighbours.
// In a regression that fit has smaller residuals, so the shared ones are on the safe side. In a graph it has a larger
// precision, and so larger gradients. So each standard error is the larger of the two.

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd/internal/factor"
	"msd/internal/minimise"
	"msd/internal/parallel"
)

const (
	// The ratio of the two takes a pass for each entry, but varies so little from row to row that comparedRows are enough.
	comparedRows = 40
	// A ratio beyond mostRatio comes of a rare covariate that those rows lack.
	mostRatio = 4
)

// inflate sets the Inflation.
func (v *inversion) inflate(ctx context.Context, task minimise.Task) error {
	size, part := len(v.point), task.Sample.Subsample(comparedRows, task.Seed)
	onPart := task.Objective.On(part)
	shared, err := onPart.RowGradients(ctx, v.point, nil)
	if err != nil {
		return err
	}
	v.Inflation = slices.Repeat([]float64{1}, size)
	return parallel.For(ctx, size, func(k int) error {
		if v.neighbours[k] == nil {
			return nil
		}
		own, err := onPart.RowGradients(ctx, v.refitWith(v.neighbours[k]), nil)
		if err != nil {
			return err
		}
		variance := func(gradients *mat.Dense) float64 {
			influence := make([]float64, part.N)
			for row := range influence {
				influence[row] = floats.Dot(gradients.RawRowView(row), v.Inverse.RawRowView(k))
			}
			return stat.PopVariance(influence, part.Weights())
		}
		ratio := variance(own) / variance(shared)
		if ratio > 1 {
			v.Inflation[k] = math.Sqrt(min(ratio, mostRatio))
		}
		return nil
	})
}

// refitWith returns the point after Newton's step in the kept entries and in some of the dropped ones.
func (v *inversion) refitWith(places []int) []float64 {
	curvature, slope, theta := mat.NewSymDense(len(places), nil), make([]float64, len(places)), slices.Clone(v.point)
	for r, j := range places {
		slope[r] = v.gradient[v.dropped[j]]
		for c, other := range places[:r+1] {
			curvature.SetSym(r, c, v.rest.At(j, other))
		}
	}
	for r, step := range factor.Damped(curvature, 0).Solve(slope) {
		theta[v.dropped[places[r]]] -= step
		for c, k := range v.kept {
			theta[k] += step * v.slopes.At(places[r], c)
		}
	}
	return theta
}
