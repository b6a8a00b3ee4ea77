package infer

import (
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/factor"
)

// sandwich returns B C Bᵀ.
func sandwich(bread *mat.Dense, filling *mat.SymDense) *mat.SymDense {
	rows, _ := bread.Dims()
	half, whole := factor.Product(bread, factor.Dense(filling)), codegen.NewDense(rows, rows)
	factor.LowerAddNT(factor.Backend(), vector.View(whole), vector.View(half), vector.View(bread))
	vector.View(whole).Mirror()
	return mat.NewSymDense(rows, whole.RawMatrix().Data)
}
