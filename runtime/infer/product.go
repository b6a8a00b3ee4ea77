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
	backend.Mul(view(c), view(a), view(b))
	return c, nil
}

func view(a *mat.Dense) vector.Matrix {
	raw := a.RawMatrix()
	return vector.Matrix{Data: raw.Data, Rows: raw.Rows, Cols: raw.Cols, Stride: raw.Stride}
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
