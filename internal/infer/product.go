package infer

import (
	"gonum.org/v1/gonum/mat"

	"msd/codegen/vector"
	"msd/runtime/objective"
)

// product returns A B, by the vector back end.
func product(a, b *mat.Dense) (*mat.Dense, error) {
	backend, err := vector.Default()
	if err != nil {
		return nil, err
	}
	c := mat.NewDense(a.RawMatrix().Rows, b.RawMatrix().Cols, nil)
	backend.Mul(vector.View(c), vector.View(a), vector.View(b))
	return c, nil
}

// sandwich returns B C Bᵀ.
func sandwich(bread *mat.Dense, filling *mat.SymDense) (*mat.SymDense, error) {
	half, err := product(bread, mat.DenseCopyOf(filling))
	if err != nil {
		return nil, err
	}
	whole, err := product(half, mat.DenseCopyOf(bread.T()))
	if err != nil {
		return nil, err
	}
	return objective.Symmetrise(whole), nil
}
