package transform

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// simplex moves the logarithms of the entries' ratios to the centre's largest entry.
type simplex struct {
	theta []float64 // the centre of a patch, or the point of a tangent
	base  int
}

func newSimplex(centre []float64) simplex { return simplex{centre, floats.MaxIdx(centre)} }

func (s simplex) entry(k int) int { return skip(k, s.base) }

func (s simplex) at(theta, u []float64) tangent {
	largest := max(0, floats.Max(u))
	theta[s.base] = s.theta[s.base] * math.Exp(-largest)
	for k, x := range u {
		theta[s.entry(k)] = s.theta[s.entry(k)] * math.Exp(x-largest)
	}
	floats.Scale(1/floats.Sum(theta), theta)
	return simplex{slices.Clone(theta), s.base}
}

func (s simplex) locate(u, theta []float64) {
	for k := range u {
		u[k] = math.Log(theta[s.entry(k)] / s.theta[s.entry(k)] * s.theta[s.base] / theta[s.base])
	}
}

func (s simplex) push(out, du []float64) {
	full := slices.Insert(slices.Clone(du), s.base, 0)
	floats.AddConst(-floats.Dot(full, s.theta), full)
	floats.MulTo(out, s.theta, full)
}

func (s simplex) pull(out, gradient []float64) {
	mean := floats.Dot(gradient, s.theta)
	for k := range out {
		out[k] = s.theta[s.entry(k)] * (gradient[s.entry(k)] - mean)
	}
}

func (s simplex) curve(gradient []float64, add func(r, c int, x float64)) {
	pulled := make([]float64, len(gradient)-1)
	s.pull(pulled, gradient)
	for r := range pulled {
		add(r, r, pulled[r])
		for c := range r + 1 {
			add(r, c, -s.theta[s.entry(r)]*pulled[c]-s.theta[s.entry(c)]*pulled[r])
		}
	}
}
