package infer

import (
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/factor"
)

// sandwich returns B C Bᵀ.
func sandwich(bread *mat.Dense, filling *mat.SymDense) *mat.SymDense {
	rows, _ := bread.Dims()
	half, whole := factor.Product(bread, full(filling)), codegen.NewDense(rows, rows)
	factor.LowerAddNT(factor.Backend(), vector.View(whole), vector.View(half), vector.View(bread))
	vector.View(whole).Mirror()
	return mat.NewSymDense(rows, whole.RawMatrix().Data)
}

// full returns a copy of a symmetric matrix that has both triangles.
func full(a *mat.SymDense) *mat.Dense {
	m := factor.Full(a)
	var dense mat.Dense
	dense.SetRawMatrix(blas64.General{Rows: m.Rows, Cols: m.Cols, Stride: m.Stride, Data: m.Data})
	return &dense
}
