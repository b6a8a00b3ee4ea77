package params

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/lang"
)

// cone charts positive definite matrices as θ = (R M)(R M)ᵀ. R is the centre's Cholesky factor,
// and M is the lower triangle that u fills, row by row, with exp(u / 2) on the diagonal.
type cone struct {
	d    int
	root *mat.Dense
}

// cholesky returns the lower factor of a. Rounding can make a pivot
// of a nearly singular matrix negative, so pivots have a floor.
func cholesky(a *mat.Dense) *mat.Dense {
	d, _ := a.Dims()
	root := mat.NewDense(d, d, nil)
	eachLower(d, func(_, r, c int) {
		rest, other := a.At(r, c), root.RawRowView(c)
		for k, x := range root.RawRowView(r)[:c] {
			rest -= x * other[k]
		}
		if r == c {
			root.Set(r, c, math.Sqrt(max(rest, 0x1p-52*a.At(r, r))))
		} else {
			root.Set(r, c, rest/other[c])
		}
	})
	return root
}

// eachLower visits the lower triangle in packed order.
func eachLower(d int, visit func(k, r, c int)) {
	k := 0
	for r := range d {
		for c := range r + 1 {
			visit(k, r, c)
			k++
		}
	}
}

// unpack returns the symmetric matrix with the given lower triangle, times share off the diagonal.
func unpack(packed []float64, d int, share float64) *mat.Dense {
	a := mat.NewDense(d, d, nil)
	eachLower(d, func(k, r, c int) {
		a.Set(r, c, share*packed[k])
		a.Set(c, r, share*packed[k])
		if r == c {
			a.Set(r, r, packed[k])
		}
	})
	return a
}

// lower returns the lower triangular matrix with the given entries.
func lower(packed []float64, d int) *mat.Dense {
	a := mat.NewDense(d, d, nil)
	eachLower(d, func(k, r, c int) { a.Set(r, c, packed[k]) })
	return a
}

// packLower copies the lower triangle of a.
func packLower(packed []float64, a *mat.Dense) {
	eachLower(a.RawMatrix().Rows, func(k, r, c int) { packed[k] = a.At(r, c) })
}

func product(a, b mat.Matrix) *mat.Dense {
	var c mat.Dense
	c.Mul(a, b)
	return &c
}

func (p cone) Dim() int        { return p.d * (p.d + 1) / 2 }
func (p cone) Entry(k int) int { return k }

// step returns M, and the slope of each of its entries by its coordinate.
func (p cone) step(u []float64) (m *mat.Dense, slope []float64) {
	m, slope = mat.NewDense(p.d, p.d, nil), slices.Repeat([]float64{1}, len(u))
	eachLower(p.d, func(k, r, c int) {
		m.Set(r, c, u[k])
		if r == c {
			m.Set(r, r, math.Exp(u[k]/2))
			slope[k] = m.At(r, r) / 2
		}
	})
	return m, slope
}

func (p cone) At(theta, u []float64) lang.Tangent {
	m, slope := p.step(u)
	factor := product(p.root, m)
	packLower(theta, product(factor, factor.T()))
	return coneTangent{p, factor, slope}
}

func (p cone) Locate(u, theta []float64) { p.locateFactor(u, cholesky(unpack(theta, p.d, 1))) }

// locateFactor sets u to the coordinates at which R M is m, which it overwrites.
func (p cone) locateFactor(u []float64, m *mat.Dense) {
	eachLower(p.d, func(k, r, c int) { // forward substitution: M = R⁻¹ (R M)
		rest := m.At(r, c)
		for j := c; j < r; j++ {
			rest -= p.root.At(r, j) * m.At(j, c)
		}
		u[k] = rest / p.root.At(r, r)
		m.Set(r, c, u[k])
		if r == c {
			u[k] = 2 * math.Log(u[k])
		}
	})
}

type coneTangent struct {
	cone
	factor *mat.Dense // R M
	slope  []float64  // of each entry of M by its coordinate
}

func (t coneTangent) Push(out, du []float64) {
	dm := mat.NewDense(t.d, t.d, nil)
	eachLower(t.d, func(k, r, c int) { dm.Set(r, c, t.slope[k]*du[k]) })
	half := product(product(t.root, dm), t.factor.T())
	eachLower(t.d, func(k, r, c int) { out[k] = half.At(r, c) + half.At(c, r) })
}

// Pull uses gradient · θ = tr(Mᵀ Rᵀ Γ R M), with Γ the gradient shared between mirrored entries. It is the lower triangle
// of 2 Rᵀ Γ (R M), which needs only that of Γ (R M). A matrix is pulled row by row, so this is written out, to allocate nothing.
func (t coneTangent) Pull(out, gradient []float64) {
	clear(out)
	for r := range t.d {
		row := packedRow(out, r)
		for j := range t.d {
			twice := packedRow(gradient, max(r, j))[min(r, j)]
			if j == r {
				twice *= 2
			}
			for c, x := range t.factor.RawRowView(j)[:min(r, j)+1] {
				row[c] += twice * x
			}
		}
	}
	for r := range t.d { // Row r of the product needs only the rows from r on.
		row := packedRow(out, r)
		floats.Scale(t.root.At(r, r), row)
		for j := r + 1; j < t.d; j++ {
			floats.AddScaled(row, t.root.At(j, r), packedRow(out, j)[:r+1])
		}
	}
	floats.Mul(out, t.slope)
}

// LogVolume multiplies the Jacobians of u to M, of M to F = R M, which is Π Rᵢᵢ^i, and of F to F Fᵀ, which is Π 2 Fᵢᵢ^(d - i + 1), for i from 1.
func (t coneTangent) LogVolume(gradient []float64) (value float64) {
	clear(gradient)
	for r := range t.d {
		k, power := r*(r+3)/2, float64(t.d-r)
		value += math.Log(2*t.slope[k]) + float64(r+1)*math.Log(t.root.At(r, r)) + power*math.Log(t.factor.At(r, r))
		gradient[k] = (1 + power) / 2
	}
	return value
}

// packedRow returns a row of a packed lower triangle.
func packedRow(packed []float64, r int) []float64 { return packed[r*(r+1)/2:][:r+1] }

func (t coneTangent) Curve(gradient []float64, add func(r, c int, x float64)) {
	form := product(t.root.T(), product(unpack(gradient, t.d, 0.5), t.root))
	pulled := make([]float64, len(gradient))
	t.Pull(pulled, gradient)
	eachLower(t.d, func(k, r, c int) {
		if r == c {
			add(k, k, pulled[k]/2)
		}
		for other := c; other <= r; other++ { // Only entries in one column of M meet.
			j := other*(other+1)/2 + c
			add(k, j, 2*t.slope[k]*t.slope[j]*form.At(r, other))
		}
	})
}
