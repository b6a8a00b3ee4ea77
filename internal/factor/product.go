package factor

import (
	"context"
	"sync"

	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/parallel"
)

// panelRows is the height of the part of a product that one core takes at a time.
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
	EachPanel(c.Rows, func(from, to int) {
		backend.Mul(c.Part(from, 0, to-from, c.Cols), a.Part(from, 0, to-from, a.Cols), b)
	})
}

var slabs = sync.Pool{New: func() any { return new(vector.Matrix) }}

// LowerAddNT adds A Bᵀ to the lower triangle of C, on all cores. Entries above the diagonal may change too.
// For a large C it is quicker to turn B round, a slab at a time, than to take dot products.
func LowerAddNT(backend vector.Backend, c, a, b vector.Matrix) {
	const slabRows = 384
	if c.Rows <= panelRows {
		backend.MulAddNT(c, a, b)
		return
	}
	slab := slabs.Get().(*vector.Matrix)
	defer slabs.Put(slab)
	if slab.Cols < b.Rows {
		*slab = codegen.NewBlock(slabRows, b.Rows)
	}
	for first := 0; first < b.Cols; first += slabRows {
		depth := min(slabRows, b.Cols-first)
		EachPanel(c.Rows, func(from, to int) {
			slab.Part(0, from, depth, to-from).SetTransposed(b.Part(from, first, to-from, depth))
		})
		EachPanel(c.Rows, func(from, to int) {
			backend.MulAdd(c.Part(from, 0, to-from, to), a.Part(from, first, to-from, depth), slab.Part(0, 0, depth, to))
		})
	}
}

// Full returns a copy of a symmetric matrix that has both triangles.
func Full(a *mat.SymDense) vector.Matrix {
	upper := a.RawSymmetric()
	full := codegen.NewBlock(upper.N, upper.N)
	full.SetTransposed(vector.Matrix{Data: upper.Data, Rows: upper.N, Cols: upper.N, Stride: upper.Stride})
	full.Mirror()
	return full
}
