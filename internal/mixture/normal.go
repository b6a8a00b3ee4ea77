package mixture

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"
)

// A normal is the moments of a group of rows.
type normal struct {
	count   float64
	mean    []float64
	scatter *mat.SymDense // the sum of squares and products about the mean
	prior   *mat.SymDense // a covariance towards which that of a small group is shrunk
	cost    float64       // minus the classification log-likelihood: count · (log det covariance / 2 - log count)
}

// moments returns those of the points under other weights.
func (p points) moments(weights []float64) normal {
	d := len(p.x[0])
	g := normal{count: floats.Sum(weights), mean: make([]float64, d), scatter: mat.NewSymDense(d, nil)}
	for row, w := range weights {
		if w > 0 {
			floats.AddScaled(g.mean, w/g.count, p.x[row])
		}
	}
	offset, upper := make([]float64, d), g.scatter.RawSymmetric().Data
	for row, w := range weights {
		if w > 0 {
			for j, x := range floats.SubTo(offset, p.x[row], g.mean) {
				floats.AddScaled(upper[j*d+j:(j+1)*d], w*x, offset[j:])
			}
		}
	}
	return g
}

// momentsOf returns those of some of the points.
func (p points) momentsOf(rows []int) normal {
	if len(rows) == 0 {
		return p.moments(nil)
	}
	some := p.pick(rows)
	return some.moments(some.weights)
}

// pooled returns the covariance within the groups.
func pooled(groups []normal) *mat.SymDense {
	const ridge = 1e-6 // as a share of the diagonal and of a column's spread, for rows that lie in a plane or are tied
	d, count := len(groups[0].mean), 0.0
	sum := mat.NewSymDense(d, nil)
	for _, g := range groups {
		sum.AddSym(sum, g.scatter)
		count += g.count
	}
	sum.ScaleSym(1/count, sum)
	for j := range d {
		sum.SetSym(j, j, sum.At(j, j)*(1+ridge)+ridge*ridge)
	}
	return sum
}

// fewestRows is just enough to give a covariance.
func (g normal) fewestRows() float64 { return float64(len(g.mean) + 2) }

// under returns the group with a prior, and so with its cost.
func (g normal) under(prior *mat.SymDense) normal {
	g.prior = prior
	root, halfLogDet := cholesky(g.covariance()), 0.0
	for j := range root.N {
		halfLogDet += math.Log(root.Data[j*root.Stride+j])
	}
	g.cost = g.count * (halfLogDet - math.Log(g.count))
	return g
}

// covariance counts the prior as the fewest rows.
func (g normal) covariance() *mat.SymDense {
	rows, c := g.fewestRows(), mat.NewSymDense(len(g.mean), nil)
	share := 1 / (g.count + rows)
	floats.ScaleTo(c.RawSymmetric().Data, share*rows, g.prior.RawSymmetric().Data)
	floats.AddScaled(c.RawSymmetric().Data, share, g.scatter.RawSymmetric().Data)
	return c
}

// cholesky returns U, for a covariance UᵀU. A mat.Cholesky would spend most of its time on a condition number.
func cholesky(covariance *mat.SymDense) blas64.Triangular {
	c := covariance.RawSymmetric()
	c.Data = slices.Clone(c.Data)
	root, ok := lapack64.Potrf(c)
	if ok {
		return root
	}
	clear(root.Data) // An outlier has swamped the digits of the other rows.
	for j := range root.N {
		root.Data[j*root.Stride+j] = math.Sqrt(covariance.At(j, j))
	}
	return root
}

// whitener returns L⁻¹, for a covariance L Lᵀ.
func whitener(covariance *mat.SymDense) *mat.Dense {
	root := cholesky(covariance)
	lapack64.Trtri(root)
	var inverse mat.TriDense
	inverse.SetRawTriangular(root)
	return mat.DenseCopyOf(inverse.T())
}

// join returns the union of two groups.
func (g normal) join(other normal) normal {
	d := len(g.mean)
	gap := floats.SubTo(make([]float64, d), other.mean, g.mean)
	both := normal{count: g.count + other.count, scatter: mat.NewSymDense(d, nil)}
	both.mean = floats.AddScaledTo(make([]float64, d), g.mean, other.count/both.count, gap)
	both.scatter.AddSym(g.scatter, other.scatter)
	both.scatter.SymRankOne(both.scatter, g.count*other.count/both.count, mat.NewVecDense(d, gap))
	return both.under(g.prior)
}
