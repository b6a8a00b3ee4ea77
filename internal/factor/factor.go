// Package factor factorises symmetric matrices whose rows are in very different units.
// Each is first scaled to a unit diagonal, so that no result depends on those units.
package factor

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/float"
)

// maxCondition is where a matrix of sums over rows cannot be told from a singular one.
const maxCondition = 5e13

// A Root is a Cholesky factorisation A = RᵀR. Rows of A that are
// zero are left out: they are 0 in every solution.
type Root struct {
	scale []float64
	w     vector.Matrix // R⁻ᵀ for the scaled A; empty if A is diagonal
	norm  float64       // of the scaled A
}

// Diagonal returns the root of a diagonal matrix.
func Diagonal(diagonal []float64) *Root {
	root := &Root{scale: make([]float64, len(diagonal))}
	for k, x := range diagonal {
		if x > 0 {
			root.scale[k] = 1 / math.Sqrt(x)
		}
	}
	return root
}

// equilibrate returns S A S and the diagonal of S, which holds blank where that of A is 0. Norm is the largest sum of the sizes in a row.
func equilibrate(a *mat.SymDense, blank float64) (scaled vector.Matrix, scale []float64, norm float64) {
	scaled = Full(a)
	scale, norms := make([]float64, scaled.Rows), make([]float64, scaled.Rows)
	for k := range scale {
		scale[k] = blank
		if x := math.Abs(a.At(k, k)); x != 0 {
			scale[k] = 1 / math.Sqrt(x)
		}
	}
	EachPanel(scaled.Rows, func(from, to int) {
		for r := from; r < to; r++ {
			floats.Scale(scale[r], scaled.Row(r))
			floats.Mul(scaled.Row(r), scale)
			norms[r] = floats.Norm(scaled.Row(r), 1)
		}
	})
	return scaled, scale, slices.Max(norms)
}

// New factorises A + ridge · diag(A). It returns nil unless that is positive definite.
func New(a *mat.SymDense, ridge float64) *Root {
	scaled, scale, norm := equilibrate(a, 0)
	for k, s := range scale {
		scaled.Row(k)[k] += ridge
		if s == 0 {
			scaled.Row(k)[k] = 1
		}
	}
	if !float.Finite(norm) || !InvertRoot(Backend(), scaled, codegen.NewBlock(len(scale), len(scale))) {
		return nil
	}
	return &Root{scale, scaled, norm + ridge}
}

// Damped is New with the ridge raised until it succeeds. It returns nil if A is not finite.
func Damped(a *mat.SymDense, ridge float64) *Root {
	for ridge = max(ridge, 1/maxCondition); ridge < 1e100; ridge *= 30 + ridge {
		if root := New(a, ridge); root != nil {
			return root
		}
	}
	return nil
}

// Regular factorises A. It returns nil unless A is positive definite by more than rounding.
func Regular(a *mat.SymDense) *Root {
	root := New(a, 0)
	// ‖A‖ trace(A⁻¹) is at least the condition number.
	if root == nil || slices.Contains(root.scale, 0) || !(root.norm*floats.Sum(InverseDiagonal(root.w)) < maxCondition) {
		return nil
	}
	return root
}

func (r *Root) multiply(transpose blas.Transpose, v []float64) []float64 {
	if w := r.w; w.Rows > 0 {
		lower := blas64.Triangular{Uplo: blas.Lower, Diag: blas.NonUnit, N: w.Rows, Stride: w.Stride, Data: w.Data}
		blas64.Trmv(transpose, lower, blas64.Vector{N: len(v), Data: v, Inc: 1})
	}
	return v
}

// Whiten returns R⁻ᵀ g: a gradient in the coordinates x = R u, in which A is the identity.
func (r *Root) Whiten(g []float64) []float64 {
	return r.multiply(blas.NoTrans, floats.MulTo(make([]float64, len(g)), g, r.scale))
}

// Colour returns u = R⁻¹ x.
func (r *Root) Colour(x []float64) []float64 {
	u := r.multiply(blas.Trans, slices.Clone(x))
	floats.Mul(u, r.scale)
	return u
}

// Solve returns A⁻¹ g.
func (r *Root) Solve(g []float64) []float64 { return r.Colour(r.Whiten(g)) }

// Inverse returns A⁻¹, for a Root that came from Regular.
func (r *Root) Inverse() *mat.SymDense {
	n := len(r.scale)
	inverse := codegen.NewDense(n, n)
	Square(Backend(), vector.View(inverse), r.w, codegen.NewBlock(n, n))
	for i, left := range r.scale {
		floats.Mul(inverse.RawRowView(i), r.scale)
		floats.Scale(left, inverse.RawRowView(i))
	}
	return mat.NewSymDense(n, inverse.RawMatrix().Data)
}

// A Direction is an eigenvector of a matrix scaled to a unit diagonal.
type Direction struct {
	Value  float64   // the eigenvalue
	Shares []float64 // the unit eigenvector
	Step   []float64 // the same in the matrix's own units: Stepᵀ A Step = Value
}

// Flat reports whether the eigenvalue is 0 but for rounding.
func (d Direction) Flat() bool { return math.Abs(d.Value) <= 20*float64(len(d.Step))/maxCondition }

// Directions returns the eigenvectors, lowest eigenvalue first, or nil if A is not finite.
func Directions(a *mat.SymDense) []Direction {
	scaled, scale, norm := equilibrate(a, 1)
	var symmetric mat.SymDense
	symmetric.SetRawSymmetric(blas64.Symmetric{Uplo: blas.Upper, N: scaled.Rows, Stride: scaled.Stride, Data: scaled.Data})
	var eigen mat.EigenSym
	if !float.Finite(norm) || !eigen.Factorize(&symmetric, true) {
		return nil
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	directions := make([]Direction, len(scale))
	for k, value := range eigen.Values(nil) {
		shares := mat.Col(nil, k, &vectors)
		directions[k] = Direction{value, shares, floats.MulTo(make([]float64, len(scale)), shares, scale)}
	}
	return directions
}
