package objective

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"msd/symbolic"
)

// ByFactors returns the Hessian of a mean, or with a residual its metric, by that plan whatever it costs.
func ByFactors(ctx context.Context, p *Problem, theta []float64, loss symbolic.Expr, residual ...symbolic.Tensor) (*mat.SymDense, error) {
	form := bilinear{rows: symbolic.Gradient(loss, p.Layout.Vars...)}
	if residual != nil {
		form = gaussNewton(p.Layout, residual, symbolic.Scalar)
	}
	compute, err := byFactors(p.Layout, Weight.At(), func() bilinear { return form }).compile()
	if err != nil {
		return nil, err
	}
	return compute(ctx, p.Layout.Values(theta), p.Sample)
}

// ByEntries returns the metric of a mean by that plan, whatever it costs.
func ByEntries(ctx context.Context, p *Problem, theta []float64, residual ...symbolic.Tensor) (*mat.SymDense, error) {
	compute, err := byEntries(p.Layout, Weight.At(), residual).compile()
	if err != nil {
		return nil, err
	}
	return compute(ctx, p.Layout.Values(theta), p.Sample)
}
