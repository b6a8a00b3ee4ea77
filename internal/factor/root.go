package factor

import (
	"math"

	"msd/codegen"
	"msd/codegen/vector"
)

// Backend returns the back end for matrix products.
func Backend() vector.Backend {
	backend, _ := vector.Default() // A bad choice was refused when the objective was compiled.
	return backend
}

// InvertRoot overwrites A = L Lᵀ, of which it reads the lower triangle, with the lower triangular
// W = L⁻¹, and reports whether A is positive definite. Scratch must be as large as A.
//
// It goes by halves, so that nearly all the work is in matrix products:
// L₂₁ = A₂₁ W₁₁ᵀ, L₂₂ is the root of A₂₂ - L₂₁ L₂₁ᵀ, and W₂₁ = -W₂₂ L₂₁ W₁₁.
func InvertRoot(backend vector.Backend, a, scratch vector.Matrix) bool {
	if a.Rows <= 8 {
		return invertSmallRoot(a)
	}
	first := (a.Rows + 15) / 16 * 8
	second := a.Rows - first
	a11, a21, a22 := a.Part(0, 0, first, first), a.Part(first, 0, second, first), a.Part(first, first, second, second)
	if !InvertRoot(backend, a11, scratch) {
		return false
	}
	l21 := scratch.Part(first, 0, second, first)
	EachPanel(first, func(from, to int) { // Each product skips the zeros of its triangle.
		upper := scratch.Part(0, from, to, to-from)
		upper.SetTransposed(a11.Part(from, 0, to-from, to))
		backend.Mul(l21.Part(0, from, second, to-from), a21.Part(0, 0, second, to), upper)
	})
	a21.SetScaled(-1, l21)
	LowerAddNT(backend, a22, a21, l21)
	if !InvertRoot(backend, a22, scratch) {
		return false
	}
	EachPanel(first, func(from, to int) {
		backend.Mul(l21.Part(0, from, second, to-from), a21.Part(0, from, second, first-from), a11.Part(from, from, first-from, to-from))
	})
	EachPanel(second, func(from, to int) {
		backend.Mul(a21.Part(from, 0, to-from, first), a22.Part(from, 0, to-from, to), l21.Part(0, 0, to, first))
	})
	a.Part(0, first, first, second).Clear()
	return true
}

// invertSmallRoot finds each row of L, and from it that row of W.
func invertSmallRoot(a vector.Matrix) bool {
	var l [8]float64
	for r := range a.Rows {
		w := a.Row(r)
		pivot := w[r]
		for c := range r {
			l[c] = 0
			for k, x := range a.Row(c)[:c+1] {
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
			for k, x := range a.Row(c)[:c+1] {
				w[k] -= w[r] * l[c] * x
			}
		}
	}
	return true
}

// InverseDiagonal returns the diagonal of A⁻¹ = WᵀW.
func InverseDiagonal(w vector.Matrix) []float64 {
	diagonal := make([]float64, w.Rows)
	for r := range w.Rows {
		for c, x := range w.Row(r)[:r+1] {
			diagonal[c] += x * x
		}
	}
	return diagonal
}

// Square sets inverse to A⁻¹ = WᵀW. It may be w itself. Scratch must be as large.
func Square(backend vector.Backend, inverse, w, scratch vector.Matrix) {
	n := w.Rows
	lower := scratch.Part(0, 0, n, n)
	EachPanel(n, func(from, to int) {
		left := codegen.NewBlock(to-from, n-from)
		left.SetTransposed(w.Part(from, from, n-from, to-from))
		backend.Mul(lower.Part(from, 0, to-from, to), left, w.Part(from, 0, n-from, to))
	})
	for r := range n {
		copy(inverse.Row(r), lower.Row(r)[:r+1])
	}
	inverse.Mirror()
}
