package vector

import (
	"fmt"
	"sync"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"msd/codegen/vector/internal/native"
)

// Matrix is a row-major matrix: entry (i, j) is Data[i*Stride+j].
//
// Products are fastest when rows start on 64-byte cache lines (see Aligned). They may be called
// from several goroutines, C must not overlap A or B, and they panic if the shapes do not fit.
// Machine code runs them on the calling goroutine; on Portable, gonum may share a large one out.
type Matrix struct {
	Data               []float64
	Rows, Cols, Stride int
}

// Products go through the inner dimension, and the rows of a transposed B, in pieces that stay in the caches.
const (
	productDepth = 384
	dotDepth     = 512
	dotPanel     = 128
)

// tiles compiles a back end's matrix tiles when they are first needed. Without tiles, products go to gonum.
var tiles = [...]func() *native.Tiles{
	Portable: func() *native.Tiles { return nil },
	AVX2:     lazyTiles(AVX2), AVX512: lazyTiles(AVX512), NEON: lazyTiles(NEON),
}

func lazyTiles(backend Backend) func() *native.Tiles {
	return sync.OnceValue(func() *native.Tiles {
		if t, err := native.CompileTiles(targets[backend]); err == nil && backend.usable() {
			return t
		}
		return nil
	})
}

// Mul sets C = A B.
func (backend Backend) Mul(c, a, b Matrix) {
	if a.Cols == 0 {
		for i := 0; i < c.Rows && c.Cols > 0; i++ {
			clear(c.Data[i*c.Stride:][:c.Cols])
		}
	}
	backend.product(c, a, b, false)
}

// MulAdd adds A B to C.
func (backend Backend) MulAdd(c, a, b Matrix) { backend.product(c, a, b, true) }

// MulAddNT adds A Bᵀ to C.
func (backend Backend) MulAddNT(c, a, b Matrix) { backend.dots(c, a, b, false) }

// GramAdd adds A Aᵀ to the lower triangle of C. Entries above the diagonal may change too.
func (backend Backend) GramAdd(c, a Matrix) { backend.dots(c, a, a, true) }

func (backend Backend) product(c, a, b Matrix, add bool) {
	if !checkProduct(c, a, b, b.Rows, b.Cols) {
		return
	}
	t := tiles[backend]()
	if t == nil {
		beta := 0.0
		if add {
			beta = 1
		}
		blas64.Gemm(blas.NoTrans, blas.NoTrans, 1, a.general(), b.general(), beta, c.general())
		return
	}
	tile := newTile(c, a, b)
	for k := 0; k < a.Cols; k += productDepth {
		depth := min(productDepth, a.Cols-k)
		for j := 0; j < c.Cols; j += t.ProductCols {
			tile.B = b.at(k, j)
			for i, rows := 0, 0; i < c.Rows; i += rows {
				rows = nextRows(c.Rows-i, t.ProductRows)
				tile.A, tile.C = a.at(i, k), c.at(i, j)
				t.Product(&tile, rows, min(t.ProductCols, c.Cols-j), depth, add || k > 0)
			}
		}
	}
}

func (backend Backend) dots(c, a, b Matrix, lower bool) {
	if !checkProduct(c, a, b, b.Cols, b.Rows) {
		return
	}
	t := tiles[backend]()
	switch {
	case t == nil && lower:
		blas64.Syrk(blas.NoTrans, 1, a.general(), 1, blas64.Symmetric{Uplo: blas.Lower, N: c.Rows, Stride: c.Stride, Data: c.Data})
		return
	case t == nil:
		blas64.Gemm(blas.NoTrans, blas.Trans, 1, a.general(), b.general(), 1, c.general())
		return
	}
	tile := newTile(c, a, b)
	for k := 0; k < a.Cols; k += dotDepth {
		depth := min(dotDepth, a.Cols-k)
		for panel := 0; panel < c.Cols; panel += dotPanel {
			for i, rows := 0, 0; i < c.Rows; i += rows {
				rows = nextRows(c.Rows-i, t.DotRows)
				end := min(panel+dotPanel, c.Cols)
				if lower {
					end = min(end, i+rows)
				}
				tile.A = a.at(i, k)
				for j := panel; j < end; j += t.DotCols {
					tile.B, tile.C = b.at(j, k), c.at(i, j)
					t.Dots(&tile, rows, min(t.DotCols, end-j), depth)
				}
			}
		}
	}
}

// nextRows shares the last rows between two tiles, since a very thin one would wait on its own results.
func nextRows(left, most int) int {
	if left > most && left < 2*most {
		return (left + 1) / 2
	}
	return min(left, most)
}

// checkProduct panics unless C can be A times a matrix B of the given shape, and reports whether there is work to do.
func checkProduct(c, a, b Matrix, rowsOfB, colsOfB int) bool {
	if a.Cols != rowsOfB || c.Rows != a.Rows || c.Cols != colsOfB {
		panic(fmt.Sprintf("vector: %d×%d times %d×%d is not %d×%d", a.Rows, a.Cols, rowsOfB, colsOfB, c.Rows, c.Cols))
	}
	if c.Rows <= 0 || c.Cols <= 0 || a.Cols <= 0 {
		return false
	}
	for _, m := range [...]*Matrix{&c, &a, &b} {
		if m.Stride < m.Cols || len(m.Data) < (m.Rows-1)*m.Stride+m.Cols {
			panic(fmt.Sprintf("vector: %d numbers do not hold a %d×%d matrix of stride %d", len(m.Data), m.Rows, m.Cols, m.Stride))
		}
	}
	return true
}

func newTile(c, a, b Matrix) native.Tile {
	return native.Tile{StrideA: 8 * a.Stride, StrideB: 8 * b.Stride, StrideC: 8 * c.Stride}
}

func (m *Matrix) at(i, j int) *float64 { return &m.Data[i*m.Stride+j] }

func (m *Matrix) general() blas64.General {
	return blas64.General{Rows: m.Rows, Cols: m.Cols, Stride: m.Stride, Data: m.Data}
}
