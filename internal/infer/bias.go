package infer

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/runtime/objective"
)

// absorbed is the part of the bound on the bias, in standard errors, that an interval ignores.
// The bias is commonly two thirds of its bound, and half a standard error costs three points of coverage.
const absorbed = 0.75

// bias bounds the bias of order 1/n in the minimum of a U-statistic. It is 0 for any other objective.
//
// Fitting some parameters takes a U-statistic below 0, by up to the term D / n that the V-statistic adds for
// each row's pair with itself. That pulls the other parameters, such as a scale, towards a large D. Under a
// wide kernel it can exceed the standard error. The bound is the step to the V-statistic's minimum, -H⁻¹∇D / n.
func (a *Analysis) bias(ctx context.Context) ([]float64, error) {
	slope := make([]float64, len(a.theta))
	if !a.estimator.UsesKernel || a.problem.Statistic != objective.U {
		return slope, nil
	}
	// On m rows, D = m V - (m - 1) U.
	few := *a.problem
	few.Sample = few.Sample.Subsample(256, 0)
	m, gradient := few.Sample.Count(), make([]float64, len(a.theta))
	for k, statistic := range []objective.Statistic{objective.V, objective.U} {
		few.Statistic = statistic
		obj, err := a.estimator.Objective(ctx, new(few))
		if err != nil {
			return nil, err
		}
		if _, err := objective.Direct(obj).Evaluate(ctx, a.theta, gradient); err != nil {
			return nil, err
		}
		floats.AddScaled(slope, []float64{-m, m - 1}[k]/a.count, gradient)
	}
	return times(a.bread, slope), nil
}

func times(a mat.Matrix, x []float64) []float64 {
	var product mat.VecDense
	product.MulVec(a, mat.NewVecDense(len(x), x))
	return product.RawVector().Data
}

// reach returns how far a 95% interval extends below and above an estimate. The margin
// for chance absorbs a small bias; the rest of it is added on its side.
func reach(stderr, bias float64) (below, above float64) {
	below, above = z95*stderr, z95*stderr
	switch excess := math.Abs(bias) - absorbed*stderr; {
	case excess > 0 && bias < 0:
		below += excess
	case excess > 0:
		above += excess
	}
	return below, above
}
