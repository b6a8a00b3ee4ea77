package vector

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// View returns a Matrix that shares a's storage.
func View(a *mat.Dense) Matrix {
	raw := a.RawMatrix()
	return Matrix{Data: raw.Data, Rows: raw.Rows, Cols: raw.Cols, Stride: raw.Stride}
}

// Row returns a row, in m's storage.
func (m Matrix) Row(r int) []float64 { return m.Data[r*m.Stride:][:m.Cols] }

// Part returns the rows × cols matrix whose first entry is m[r, c], in m's storage.
func (m Matrix) Part(r, c, rows, cols int) Matrix {
	return Matrix{Data: m.Data[r*m.Stride+c:], Rows: rows, Cols: cols, Stride: m.Stride}
}

// Clear sets every entry to 0.
func (m Matrix) Clear() {
	for r := range m.Rows {
		clear(m.Row(r))
	}
}

// SetScaled sets m = factor · a.
func (m Matrix) SetScaled(factor float64, a Matrix) {
	for r := range m.Rows {
		floats.ScaleTo(m.Row(r), factor, a.Row(r))
	}
}

// transposeRows is how many rows are turned round at a time, so that they stay in the first-level cache.
const transposeRows = 32

// SetTransposed sets m = aᵀ.
func (m Matrix) SetTransposed(a Matrix) {
	for first := 0; first < a.Rows; first += transposeRows {
		last := min(first+transposeRows, a.Rows)
		for c := range a.Cols {
			source, target := a.Data[first*a.Stride+c:], m.Row(c)[first:last]
			for r := range target {
				target[r] = source[r*a.Stride]
			}
		}
	}
}

// Mirror copies the lower triangle to the upper.
func (m Matrix) Mirror() {
	for first := 0; first < m.Rows; first += transposeRows {
		size := min(transposeRows, m.Rows-first)
		m.Part(0, first, first, size).SetTransposed(m.Part(first, 0, size, first))
		for r := first; r < first+size; r++ {
			for c := first; c < r; c++ {
				m.Row(c)[r] = m.Row(r)[c]
			}
		}
	}
}

// TileWidth returns how many columns of a product the back end computes at once.
func (backend Backend) TileWidth() int {
	const withoutTiles = 96
	if t := tiles[backend](); t != nil {
		return t.ProductCols
	}
	return withoutTiles
}
