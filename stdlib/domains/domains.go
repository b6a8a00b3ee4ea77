// Package domains provides the standard sample spaces.
package domains

import (
	"fmt"
	"math"
	"strings"

	"msd/lang"
	"msd/plugin"
	"msd/stdlib/functions"
	"msd/symbolic"
)

// Plugins returns the standard domains.
func Plugins() []plugin.Plugin {
	return []plugin.Plugin{
		lang.Domain{
			Name: "real", Doc: "Any number. Its own diffusion is 1.",
			New: fixed(lang.Space{Name: "real", Low: math.Inf(-1), High: math.Inf(1)}),
		},
		lang.Domain{
			Name: "positive", Doc: "Numbers from 0 up. Its own diffusion is x.",
			New: fixed(lang.Space{
				Name: "positive", High: math.Inf(1),
				Diffusion: func(x symbolic.Tensor) symbolic.Tensor { return x },
			}),
		},
		lang.Domain{
			Name: "interval", Doc: "Numbers from a to b, which may be infinite, or vectors. Its own diffusion is (x - a)(b - x) / (b - a).",
			Args: []string{"a", "b"}, Entrywise: true, New: newInterval,
		},
		lang.Domain{
			Name: "angle", Doc: "Angles in radians. The kernel sees all the cosines, then all the sines.",
			New: fixed(lang.Space{Name: "angle", Low: math.Inf(-1), High: math.Inf(1), Period: 2 * math.Pi, Embed: onCircle}),
		},
		lang.Domain{
			Name: "sphere", Doc: "Vectors of length 1. Its own diffusion is the projection P = I - x xᵀ, and a model's m becomes P m.",
			New: newSphere,
		},
		lang.Domain{
			Name: "simplex", Doc: "Proportions that sum to 1. Its own diffusion is diag(x) - x xᵀ, and a model's m becomes (I - 11ᵀ/d) m.",
			New: newSimplex,
		},
		lang.Domain{
			Name: "binary", Doc: "0 or 1. Neighbours differ by one flip.",
			New: fixed(lang.Space{Name: "binary", High: 1, Discrete: true}),
		},
		lang.Domain{
			Name: "count", Doc: "Whole numbers from 0 up. Neighbours differ by 1.",
			New: fixed(lang.Space{Name: "count", High: math.Inf(1), Discrete: true, Step: 1}),
		},
		lang.Domain{
			Name: "integer", Doc: "Whole numbers from a to b. Neighbours differ by 1, and b is next to a.",
			Args: []string{"a", "b"}, New: newInteger,
		},
	}
}

// fixed serves a space that takes no constants and any shape.
func fixed(space lang.Space) func([]float64, []int) (lang.Space, error) {
	return func([]float64, []int) (lang.Space, error) { return space, nil }
}

// end writes a bound as a model does.
func end(x float64) string {
	return strings.NewReplacer("+Inf", "inf", "Inf", "inf").Replace(fmt.Sprint(x))
}

func newInterval(args []float64, _ []int) (lang.Space, error) {
	a, b := args[0], args[1]
	name := fmt.Sprintf("interval(%s, %s)", end(a), end(b))
	hasLow, hasHigh := !math.IsInf(a, -1), !math.IsInf(b, 1)
	switch {
	case !(a < b):
		return lang.Space{}, fmt.Errorf("%s is empty: give two ends, the lower one first", name)
	case hasLow && hasHigh && math.IsInf(b-a, 1):
		return lang.Space{}, fmt.Errorf("the width of %s overflows: write inf for an end that is not there", name)
	}
	// With an infinite end, this is the limit of (x - a)(b - x) / (b - a).
	vanishing := func(x symbolic.Expr) symbolic.Expr {
		above, below := symbolic.Sub(x, symbolic.Num(a)), symbolic.Sub(symbolic.Num(b), x)
		switch {
		case hasLow && hasHigh:
			return symbolic.Scale(1/(b-a), symbolic.Mul(above, below))
		case hasLow:
			return above
		case hasHigh:
			return below
		}
		return symbolic.Num(1)
	}
	return lang.Space{
		Name: name, Low: a, High: b,
		Diffusion: func(x symbolic.Tensor) symbolic.Tensor { return x.Map(vanishing) },
	}, nil
}

func newInteger(args []float64, _ []int) (lang.Space, error) {
	a, b := args[0], args[1]
	name := fmt.Sprintf("integer(%s, %s)", end(a), end(b))
	if a != math.Round(a) || b != math.Round(b) || !(a < b) || math.IsInf(a, 0) {
		return lang.Space{}, fmt.Errorf("%s needs two whole numbers, the lower one first; the upper may be inf", name)
	}
	return lang.Space{Name: name, Low: a, High: b, Discrete: true, Step: 1}, nil
}

// onCircle returns the cosines of the angles, followed by their sines.
func onCircle(angles symbolic.Tensor) symbolic.Tensor {
	x, d := angles.Vector(), angles.Size()
	entries := make([]symbolic.Expr, 2*d)
	cos, sin := symbolic.Zip(functions.Cos.Of, x), symbolic.Zip(functions.Sin.Of, x)
	for k := range d {
		entries[k], entries[d+k] = cos.At(symbolic.Position(k)), sin.At(symbolic.Position(k))
	}
	return symbolic.Build([]int{2 * d}, func(at ...symbolic.Index) symbolic.Expr { return symbolic.Stack(at[0], entries...) })
}
