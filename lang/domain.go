package lang

import (
	"math"
	"math/rand/v2"

	"msd/plugin"
	"msd/symbolic"
)

// A Domain is a family of sample spaces, such as interval(a, b). It is a plugin.
type Domain struct {
	Name, Doc string
	Args      []string // the names of the constants in round brackets

	// Entrywise says that its spaces are continuous and need only bounds and a Diffusion.
	// A constant may then be a vector, which gives each coordinate a space of its own.
	Entrywise bool

	// New returns the space for those constants, and for observations of the
	// given shape: none for a scalar, or one size.
	New func(args []float64, shape []int) (Space, error)
}

// About implements plugin.Plugin.
func (d Domain) About() plugin.Info { return plugin.Info{Kind: "domain", Name: d.Name, Doc: d.Doc} }

// A Space is the set in which observations lie. A box needs only Name, Low and High:
// what is left out behaves as on the real line.
type Space struct {
	Name      string  // as a model writes it, such as "interval(2, 5)"
	Low, High float64 // where each coordinate meets a face of the space; infinite where it meets none
	Discrete  bool    // whether a coordinate moves in whole steps from Low, which must be finite, to High
	Step      float64 // of a discrete space; if 0, Low and High are its only values
	Period    float64 // if not 0, a coordinate names the same point after each step of this length

	// Admit enforces what the bounds cannot: it says why a row lies outside the
	// space, or else may normalise it in place. It must be safe for concurrent use.
	Admit func(row []float64) error
	// Diffusion returns the space's own diffusion, of rank 0, 1 or 2.
	Diffusion func(x symbolic.Tensor) symbolic.Tensor
	// Adapt turns a model's diffusion m into one that is tangent to the space.
	Adapt func(x, m symbolic.Tensor) symbolic.Tensor
	// Restate returns the map that uses the space's constraint to write a formula in x so that it
	// keeps its digits on the boundary, as x[3] does on a simplex where 1 - x[1] - x[2] does not.
	Restate func(x *symbolic.Var) func(symbolic.Expr) symbolic.Expr
	// Embed returns the point that the kernel sees.
	Embed func(x symbolic.Tensor) symbolic.Tensor
	// Chart is needed by a space that is not the whole box from Low to High.
	Chart *Chart

	sides []Space // of a box whose coordinates differ; Low and High then enclose them all. See Along.
}

// A Chart covers the inside of a space by unconstrained coordinates u, which have the
// shape of an observation. The boundary, if there is one, lies where a coordinate is infinite.
// The sampler moves in u, and the validity checks search along its axes.
type Chart struct {
	// Point returns the observation x(u).
	Point func(u symbolic.Tensor) symbolic.Tensor
	// LogJacobian returns the term that turns log p(x(u)) into a log-density of u, up to a constant.
	// If many u give one x, it includes a proper density for the spare coordinates.
	LogJacobian func(u symbolic.Tensor) symbolic.Expr
	// Free sets u to coordinates of x. On the boundary they may be infinite.
	Free func(u, x []float64)
	// DrawSpare, if many u give one x, moves u to a random one of those, by the density in LogJacobian.
	DrawSpare func(u []float64, random *rand.Rand)
}

// Interior reports whether every coordinate of x lies strictly within its bounds.
func (s Space) Interior(x []float64) bool {
	for k, entry := range x {
		low, high := s.Bounds(k)
		if !(low < entry && entry < high) {
			return false
		}
	}
	return true
}

// Coordinates returns the space's Chart, or else that of the box from Low to High.
func (s Space) Coordinates() Chart {
	hasLow, hasHigh := !math.IsInf(s.Low, -1), !math.IsInf(s.High, 1)
	switch {
	case s.Chart != nil:
		return *s.Chart
	case s.sides != nil:
		return boxChart(s.sides)
	case hasLow && hasHigh:
		return intervalChart(s.Low, s.High)
	case hasLow:
		return halfLineChart(s.Low, 1)
	case hasHigh:
		return halfLineChart(s.High, -1)
	}
	same := func(u symbolic.Expr) symbolic.Expr { return u }
	flat := func(symbolic.Expr) symbolic.Expr { return symbolic.Num(0) }
	return entryChart(same, flat, func(x float64) float64 { return x })
}

// halfLineChart is x = end + direction · exp(u).
func halfLineChart(end, direction float64) Chart {
	return entryChart(
		func(u symbolic.Expr) symbolic.Expr {
			return symbolic.Add(symbolic.Num(end), symbolic.Scale(direction, symbolic.Exp(u)))
		},
		func(u symbolic.Expr) symbolic.Expr { return u },
		func(x float64) float64 { return math.Log(direction * (x - end)) },
	)
}

// intervalChart is x = low + (high - low) · sigmoid(u).
func intervalChart(low, high float64) Chart {
	return entryChart(
		func(u symbolic.Expr) symbolic.Expr {
			return symbolic.Add(symbolic.Num(low), symbolic.Scale(high-low, symbolic.Sigmoid(u)))
		},
		func(u symbolic.Expr) symbolic.Expr {
			return symbolic.Neg(symbolic.Add(symbolic.Softplus(u), symbolic.Softplus(symbolic.Neg(u))))
		},
		func(x float64) float64 { return math.Log((x - low) / (high - x)) },
	)
}

// entryChart treats each coordinate alike.
func entryChart(point, logSlope func(u symbolic.Expr) symbolic.Expr, free func(x float64) float64) Chart {
	return Chart{
		Point:       func(u symbolic.Tensor) symbolic.Tensor { return u.Map(point) },
		LogJacobian: func(u symbolic.Tensor) symbolic.Expr { return u.Map(logSlope).Sum() },
		Free: func(u, x []float64) {
			for k := range u {
				u[k] = free(x[k])
			}
		},
	}
}
