package infer

import (
	"context"
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"
)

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

// margins returns how far a 95% interval extends below and above an estimate whose error is normal, with a mean anywhere between 0
// and -shift. It is Imbens and Manski's interval, the shortest that covers at both ends of that range: it reaches c standard errors
// beyond the estimate and beyond the shifted estimate, where Φ(c + |shift| / stderr) - Φ(-c) = 0.95.
func margins(stderr, shift float64) (below, above float64) {
	const iterations = 40 // each of which at least halves the error, since it is averaged with the last
	c := z95
	for k := 0; k < iterations && math.Abs(shift)/stderr > 0; k++ {
		c = (c - distuv.UnitNormal.Quantile(distuv.UnitNormal.CDF(c+math.Abs(shift)/stderr)-0.95)) / 2
	}
	return c*stderr + max(0, -shift), c*stderr + max(0, shift)
}
