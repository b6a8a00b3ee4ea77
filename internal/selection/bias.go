package selection

// A fit of q entries to n rows has a bias of its own, of order q / n: an inverse Hessian is too large on average, so precisions
// and log-odds lie too far from 0. With the neighbours, q is not small. The jackknife measures that bias (Quenouille 1956),
// from the values that the same entries and neighbours give without each fold of the rows.

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/dependence"
	"msd/internal/minimise"
	"msd/internal/penalty"
	"msd/runtime/objective"
)

// folds leave nine tenths of the rows, on which the bias is still about in proportion to 1 / n.
const folds = 10

// measureBias sets the Bias, unless the fit fails without some fold. The kinks hold the dropped entries in place.
func (v *inversion) measureBias(ctx context.Context, task minimise.Task, fixing *penalty.Kinks) error {
	problem := *task.Problem
	problem.Sample = objective.Sample{Rows: task.Sample.Rows}
	if task.Sample.Frequencies() != nil {
		problem.Sample.Rows = task.Sample.Observations(mostRows, task.Seed)
	}
	numbers, bias := dependence.Folds(&problem, folds), make([]float64, len(v.point))
	for fold := range slices.Max(numbers) + 1 {
		rest := task
		rest.Task = task.With(dependence.Without(problem.Sample, numbers, fold))
		values, err := v.valuesOn(ctx, rest, fixing)
		if values == nil {
			return err
		}
		floats.Sub(values, v.values)
		floats.AddScaled(bias, rest.Sample.Count()/problem.Sample.Count(), values)
	}
	for k, size := range bias {
		stderr := v.Inflation[k] * math.Sqrt(v.variances[k]) // A bias beyond it comes of a few rows, and is mostly noise.
		bias[k] = max(-stderr, min(size, stderr))
		if math.IsNaN(size) {
			bias[k] = 0
		}
	}
	v.Bias = bias
	return nil
}

// valuesOn returns the values that other rows give, with NaN where they cannot tell an entry from others. It returns nil if they have no fit.
func (v *inversion) valuesOn(ctx context.Context, task minimise.Task, fixing *penalty.Kinks) ([]float64, error) {
	point, err := refit(ctx, task, fixing, v.point)
	if point == nil {
		return nil, err
	}
	other, err := invert(ctx, task, point, v.kept, v.dropped, v.neighbours)
	if errors.Is(err, errCrowded) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return other.values, nil
}
