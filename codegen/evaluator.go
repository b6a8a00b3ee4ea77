package codegen

import (
	"gonum.org/v1/gonum/mat"

	"msd/codegen/vector"
	"msd/symbolic"
)

// NewEvaluator is symbolic.NewEvaluator with the back end's products of matrices.
func NewEvaluator(tensors ...symbolic.Tensor) *symbolic.Evaluator {
	backend, _ := vector.Default() // A bad choice is refused when a program is compiled.
	return symbolic.NewEvaluatorWith(func(c, a, b *mat.Dense) {
		c.Zero()
		backend.MulAddNT(vector.View(c), vector.View(a), vector.View(b))
	}, tensors...)
}
