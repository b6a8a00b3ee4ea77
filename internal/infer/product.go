package infer

import (
	"gonum.org/v1/gonum/mat"

	"msd/codegen/vector"
	"msd/internal/factor"
	"msd/runtime/objective"
)

// product returns A B, by the vector back end.
func product(a, b *mat.Dense) *mat.Dense {
	c := mat.NewDense(a.RawMatrix().Rows, b.RawMatrix().Cols, nil)
	factor.Backend().Mul(vector.View(c), vector.View(a), vector.View(b))
	return c
}

// sandwich returns B C Bᵀ.
func sandwich(bread *mat.Dense, filling *mat.SymDense) *mat.SymDense {
	return objective.Symmetrise(product(product(bread, mat.DenseCopyOf(filling)), mat.DenseCopyOf(bread.T())))
}
