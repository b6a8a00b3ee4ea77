package sparse

import (
	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/factor"
)

// flat is the curvature, as a share of the diagonal's, that rounding cannot tell from none.
const flat = 1e-12

// pick returns a copy of the listed rows and columns.
func pick(a vector.Matrix, rows, cols []int) vector.Matrix {
	picked := codegen.NewBlock(len(rows), len(cols))
	for r, from := range rows {
		source, target := a.Row(from), picked.Row(r)
		for c, column := range cols {
			target[c] = source[column]
		}
	}
	return picked
}

// whiten is factor.InvertRoot. It reports whether A is positive definite by more
// than rounding, given the diagonal that A had before any cancellation.
func whiten(backend vector.Backend, a, scratch vector.Matrix, diagonal []float64) bool {
	if !factor.InvertRoot(backend, a, scratch) {
		return false
	}
	inverse := factor.InverseDiagonal(a)
	floats.Mul(inverse, diagonal)
	return floats.Max(inverse) < 1/flat
}

// invert overwrites A with its inverse, under the terms of whiten.
func invert(backend vector.Backend, a, scratch vector.Matrix, diagonal []float64) bool {
	if !whiten(backend, a, scratch, diagonal) {
		return false
	}
	factor.Square(backend, a, a, scratch)
	return true
}
