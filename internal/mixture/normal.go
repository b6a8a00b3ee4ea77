package mixture

import (
	"math"

	"gonum.org/v1/gonum/floats"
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
	g.cost = g.count * (g.covariance().LogDet()/2 - math.Log(g.count))
	return g
}

// covariance counts the prior as the fewest rows.
func (g normal) covariance() *mat.Cholesky {
	d := len(g.mean)
	rows, c := g.fewestRows(), mat.NewSymDense(d, nil)
	c.ScaleSym(rows, g.prior)
	c.AddSym(c, g.scatter)
	c.ScaleSym(1/(g.count+rows), c)
	var root mat.Cholesky
	if !root.Factorize(c) { // An outlier has swamped the digits of the other rows.
		root.Factorize(mat.NewDiagDense(d, diagonal(c)))
	}
	return &root
}

func diagonal(a *mat.SymDense) []float64 {
	entries := make([]float64, a.SymmetricDim())
	for j := range entries {
		entries[j] = a.At(j, j)
	}
	return entries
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
