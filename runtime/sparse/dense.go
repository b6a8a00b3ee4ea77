package sparse

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
)

// flat is the curvature, as a share of the diagonal's, that rounding cannot tell from none.
const flat = 1e-11

func view(a *mat.Dense) vector.Matrix {
	raw := a.RawMatrix()
	return vector.Matrix{Data: raw.Data, Rows: raw.Rows, Cols: raw.Cols, Stride: raw.Stride}
}

func row(a vector.Matrix, r int) []float64 { return a.Data[r*a.Stride:][:a.Cols] }

// part returns the rows × cols matrix whose first entry is a[r, c], in a's storage.
func part(a vector.Matrix, r, c, rows, cols int) vector.Matrix {
	return vector.Matrix{Data: a.Data[r*a.Stride+c:], Rows: rows, Cols: cols, Stride: a.Stride}
}

// pick returns a copy of the listed rows and columns.
func pick(a vector.Matrix, rows, cols []int) vector.Matrix {
	picked := codegen.NewBlock(len(rows), len(cols))
	for r, from := range rows {
		source, target := row(a, from), row(picked, r)
		for c, column := range cols {
			target[c] = source[column]
		}
	}
	return picked
}

// assign sets a = factor · b.
func assign(a vector.Matrix, factor float64, b vector.Matrix) {
	for r := range a.Rows {
		floats.ScaleTo(row(a, r), factor, row(b, r))
	}
}

func erase(a vector.Matrix) {
	for r := range a.Rows {
		clear(row(a, r))
	}
}

// whiten overwrites A = L Lᵀ, of which it reads the lower triangle, with the lower triangular W = L⁻¹.
// It reports whether A is positive definite by more than rounding, given the diagonal that A had
// before any cancellation. Scratch must be as large as A.
func whiten(backend vector.Backend, a, scratch vector.Matrix, diagonal []float64) bool {
	if !invertRoot(backend, a, scratch) {
		return false
	}
	inverse := make([]float64, a.Rows) // the diagonal of A⁻¹ = WᵀW
	for r := range a.Rows {
		for c, w := range row(a, r)[:r+1] {
			inverse[c] += w * w
		}
	}
	floats.Mul(inverse, diagonal)
	return floats.Max(inverse) < 1/flat
}

// invertRoot is whiten by halves, so that nearly all the work is in matrix products:
// L₂₁ = A₂₁ W₁₁ᵀ, L₂₂ is the root of A₂₂ - L₂₁ L₂₁ᵀ, and W₂₁ = -W₂₂ L₂₁ W₁₁.
func invertRoot(backend vector.Backend, a, scratch vector.Matrix) bool {
	if a.Rows <= 8 {
		return invertSmallRoot(a)
	}
	first := (a.Rows + 15) / 16 * 8
	second := a.Rows - first
	a11, a21, a22 := part(a, 0, 0, first, first), part(a, first, 0, second, first), part(a, first, first, second, second)
	if !invertRoot(backend, a11, scratch) {
		return false
	}
	l21 := part(scratch, first, 0, second, first)
	erase(l21)
	backend.MulAddNT(l21, a21, a11)
	assign(a21, -1, l21)
	backend.MulAddNT(a22, a21, l21)
	if !invertRoot(backend, a22, scratch) {
		return false
	}
	backend.Mul(l21, a21, a11)
	backend.Mul(a21, a22, l21)
	erase(part(a, 0, first, first, second))
	return true
}

// invertSmallRoot finds each row of L, and from it that row of W.
func invertSmallRoot(a vector.Matrix) bool {
	var l [8]float64
	for r := range a.Rows {
		w := row(a, r)
		pivot := w[r]
		for c := range r {
			l[c] = 0
			for k, x := range row(a, c)[:c+1] {
				l[c] += x * w[k]
			}
			pivot -= l[c] * l[c]
		}
		if !(pivot > 0) {
			return false
		}
		clear(w)
		w[r] = 1 / math.Sqrt(pivot)
		for c := range r {
			for k, x := range row(a, c)[:c+1] {
				w[k] -= w[r] * l[c] * x
			}
		}
	}
	return true
}

// invert overwrites A with its inverse, under the terms of whiten.
func invert(backend vector.Backend, a, scratch vector.Matrix, diagonal []float64) bool {
	if !whiten(backend, a, scratch, diagonal) {
		return false
	}
	transposed := part(scratch, 0, 0, a.Rows, a.Rows)
	for r := range a.Rows {
		for c, w := range row(a, r) {
			transposed.Data[c*transposed.Stride+r] = w
		}
	}
	erase(a)
	backend.MulAddNT(a, transposed, transposed)
	return true
}
