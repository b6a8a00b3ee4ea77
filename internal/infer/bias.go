package infer

import (
	"context"
	"math"

	"gonum.org/v1/gonum/mat"
)

// absorbed is the part of the bound on the bias, in standard errors, that an interval ignores.
// The bias is commonly two thirds of its bound, and half a standard error costs three points of coverage.
const absorbed = 0.75

// bias bounds the bias of order 1/n in the estimate, by the step that the objective's own bound calls for.
func (a *Analysis) bias(ctx context.Context) ([]float64, error) {
	bound := a.obj.Traits().Bias
	if bound == nil {
		return make([]float64, len(a.Theta)), nil
	}
	slope, err := bound(ctx, a.Theta)
	if err != nil {
		return nil, err
	}
	step := times(a.bread, slope)
	for k := range step {
		step[k] = -step[k]
	}
	return step, nil
}

func times(a mat.Matrix, x []float64) []float64 {
	var product mat.VecDense
	product.MulVec(a, mat.NewVecDense(len(x), x))
	return product.RawVector().Data
}

// margins returns how far a 95% interval extends below and above an estimate. The margin
// for chance absorbs a small bias; the rest of it is added on its side.
func margins(stderr, bias float64) (below, above float64) {
	below, above = z95*stderr, z95*stderr
	excess := math.Abs(bias) - absorbed*stderr
	switch {
	case excess > 0 && bias < 0:
		below += excess
	case excess > 0:
		above += excess
	}
	return below, above
}
