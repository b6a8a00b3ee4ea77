package factor

import "gonum.org/v1/gonum/mat"

// Times returns A x.
func Times(a mat.Matrix, x []float64) []float64 {
	var product mat.VecDense
	product.MulVec(a, mat.NewVecDense(len(x), x))
	return product.RawVector().Data
}
