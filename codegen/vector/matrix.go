package vector

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
)

// Matrix is a row-major matrix: entry (i, j) is Data[i*Stride+j].
type Matrix struct {
	Data               []float64
	Rows, Cols, Stride int
}

func (m Matrix) general() blas64.General {
	return blas64.General{Rows: m.Rows, Cols: m.Cols, Stride: max(m.Stride, 1), Data: m.Data}
}

// Mul sets C = A B.
func (backend Backend) Mul(c, a, b Matrix) {
	blas64.Gemm(blas.NoTrans, blas.NoTrans, 1, a.general(), b.general(), 0, c.general())
}

// MulAdd adds A B to C.
func (backend Backend) MulAdd(c, a, b Matrix) {
	blas64.Gemm(blas.NoTrans, blas.NoTrans, 1, a.general(), b.general(), 1, c.general())
}

// MulAddNT adds A Bᵀ to C.
func (backend Backend) MulAddNT(c, a, b Matrix) {
	blas64.Gemm(blas.NoTrans, blas.Trans, 1, a.general(), b.general(), 1, c.general())
}

// GramAdd adds A Aᵀ to the lower triangle of C. Entries above the diagonal may change too.
func (backend Backend) GramAdd(c, a Matrix) { backend.MulAddNT(c, a, a) }
