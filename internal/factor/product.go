package factor

import (
	"context"
	"sync"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/parallel"
)

// panelRows is the height of the part of a product that one core takes at a time. It is a multiple of every TileWidth.
const panelRows = 96

// EachPanel calls job on consecutive ranges of so many rows, on all cores, from the last to the first since those of a triangle are longest.
func EachPanel(rows int, job func(from, to int)) {
	if rows <= panelRows {
		job(0, rows)
		return
	}
	panels := (rows + panelRows - 1) / panelRows
	err := parallel.For(context.Background(), panels, func(k int) error {
		from := (panels - 1 - k) * panelRows
		job(from, min(rows, from+panelRows))
		return nil
	})
	if err != nil { // A job panicked.
		panic(err)
	}
}

// Mul sets C = A B, on all cores.
func Mul(backend vector.Backend, c, a, b vector.Matrix) {
	if min(c.Rows, c.Cols) <= panelRows {
		EachPanel(c.Rows, func(from, to int) {
			backend.Mul(c.Part(from, 0, to-from, c.Cols), a.Part(from, 0, to-from, a.Cols), b)
		})
		return
	}
	c.Clear()
	addByStrips(backend, c, a, false, func(strip vector.Matrix, row, column int) {
		for r := range strip.Rows {
			copy(strip.Row(r), b.Row(row + r)[column:])
		}
	})
}

// LowerAddNT adds A Bᵀ to the lower triangle of C, on all cores. Entries above the diagonal may change too.
func LowerAddNT(backend vector.Backend, c, a, b vector.Matrix) {
	if c.Rows <= panelRows {
		backend.MulAddNT(c, a, b)
		return
	}
	addByStrips(backend, c, a, true, func(strip vector.Matrix, row, column int) {
		strip.SetTransposed(b.Part(column, row, strip.Cols, strip.Rows))
	})
}

// A strip of a matrix is as wide as the kernels' tiles, and so short that a panel of the other factor stays in the cache.
const stripRows = 384

var slabs = sync.Pool{New: func() any { return new([]float64) }}

// addByStrips adds A B to C, or to its lower triangle. It takes B a slab of rows at a time, and has fill copy
// each narrow strip of that into one run of memory, from its first row and column. Walking down B itself would miss the caches.
func addByStrips(backend vector.Backend, c, a vector.Matrix, lower bool, fill func(strip vector.Matrix, row, column int)) {
	width, slab := backend.TileWidth(), slabs.Get().(*[]float64)
	defer slabs.Put(slab)
	if size := stripRows * (c.Cols + width); len(*slab) < size {
		*slab = vector.Aligned(size)
	}
	for first := 0; first < a.Cols; first += stripRows {
		depth := min(stripRows, a.Cols-first)
		strip := func(column int) vector.Matrix {
			return vector.Matrix{Data: (*slab)[column*depth:], Rows: depth, Cols: min(width, c.Cols-column), Stride: width}
		}
		EachPanel(c.Cols, func(from, to int) {
			for column := from; column < to; column += width {
				fill(strip(column), first, column)
			}
		})
		EachPanel(c.Rows, func(from, to int) {
			for column := 0; column < c.Cols && (!lower || column < to); column += width {
				b, top := strip(column), from
				if lower {
					top = max(from, column)
				}
				backend.MulAdd(c.Part(top, column, to-top, b.Cols), a.Part(top, first, to-top, depth), b)
			}
		})
	}
}

// Full returns a copy of a symmetric matrix that has both triangles.
func Full(a *mat.SymDense) vector.Matrix {
	raw := a.RawSymmetric()
	n := raw.N
	upper, full := vector.Matrix{Data: raw.Data, Rows: n, Cols: n, Stride: raw.Stride}, codegen.NewBlock(n, n)
	EachPanel(n, func(from, to int) {
		full.Part(from, 0, to-from, to).SetTransposed(upper.Part(0, from, to, to-from))
		for r := from; r < to; r++ {
			copy(full.Row(r)[r:], upper.Row(r)[r:])
		}
	})
	return full
}

// Dense is Full as gonum's matrix.
func Dense(a *mat.SymDense) *mat.Dense {
	m := Full(a)
	var dense mat.Dense
	dense.SetRawMatrix(blas64.General{Rows: m.Rows, Cols: m.Cols, Stride: m.Stride, Data: m.Data})
	return &dense
}

// Product returns A B, by the vector back end.
func Product(a, b *mat.Dense) *mat.Dense {
	c := codegen.NewDense(a.RawMatrix().Rows, b.RawMatrix().Cols)
	Mul(Backend(), vector.View(c), vector.View(a), vector.View(b))
	return c
}
