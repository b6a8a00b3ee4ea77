// Package params provides the standard types of parameters.
package params

import (
	"fmt"
	"math"

	"msd/lang"
	"msd/plugin"
)

var (
	line     = Box{Low: math.Inf(-1), High: math.Inf(1)}
	halfLine = Box{Low: 0, High: math.Inf(1)}
)

// Plugins returns the standard types.
func Plugins() []plugin.Plugin {
	angles := line.Type()
	angles.Geometry, angles.Period = angle{line}, 2*math.Pi
	angles.Unitless, angles.Compact, angles.Convex = true, true, false
	return []plugin.Plugin{
		lang.ParamType{Name: "real", Doc: "Any number.", New: anyShape(line.Type())},
		lang.ParamType{Name: "positive", Doc: "Numbers above 0.", New: anyShape(halfLine.Type())},
		lang.ParamType{Name: "interval", Doc: "Numbers strictly between the two ends of interval(a, b).", Args: []string{"a", "b"}, New: newInterval},
		lang.ParamType{Name: "angle", Doc: "Angles in radians, reported from -π to π.", New: anyShape(angles)},
		lang.ParamType{Name: "symmetric", Doc: "Symmetric matrices: symmetric[d] is d×d.", New: newSymmetric},
		lang.ParamType{Name: "spd", Doc: "Symmetric positive definite matrices: spd[d] is d×d.", New: newSPD},
		lowerTriangle.plugin("Lower triangular matrices: lower[d] is d×d."),
		upperTriangle.plugin("Upper triangular matrices: upper[d] is d×d."),
		skewTriangle.plugin("Matrices that are minus their transposes: skew[d] is d×d."),
		lang.ParamType{Name: "cholesky", Doc: "Lower triangular matrices with a positive diagonal: cholesky[d] is d×d.", New: newCholesky},
		lang.ParamType{Name: "sphere", Doc: "Vectors of length 1.", New: newSphere},
		lang.ParamType{Name: "simplex", Doc: "Positive proportions that sum to 1.", New: newSimplex},
	}
}

// anyShape serves a type that takes no constants, and whose sizes are its shape.
func anyShape(t lang.Type) func([]float64, []int) (lang.Type, []int, error) {
	return func(_ []float64, sizes []int) (lang.Type, []int, error) { return t, sizes, nil }
}

func newInterval(args []float64, sizes []int) (lang.Type, []int, error) {
	if args[0] >= args[1] {
		return lang.Type{}, nil, fmt.Errorf("interval(%v, %v) is empty: the lower end comes first", args[0], args[1])
	}
	return Box{Low: args[0], High: args[1]}.Type(), sizes, nil
}

type angle struct{ Box }

// Interval covers the circle once at most.
func (a angle) Interval(entry int, value, margin float64) (low, high float64) {
	return a.Box.Interval(entry, value, min(margin, math.Pi))
}

func requireOneSize(name string, sizes []int) error {
	if len(sizes) != 1 {
		return fmt.Errorf("%s takes one size, as in %[1]s[3], or %[1]s[3][k] for k of them", name)
	}
	return nil
}

// requireSeveral checks the sizes of a vector that loses a degree of freedom to its constraint.
func requireSeveral(name string, sizes []int) error {
	if len(sizes) == 1 && sizes[0] < 2 {
		return fmt.Errorf("%s[1] leaves nothing to estimate: give it at least 2 entries, or use a const", name)
	}
	return requireOneSize(name, sizes)
}
