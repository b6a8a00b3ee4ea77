// Package functions defines the built-in functions that are written in Go.
package functions

import (
	"slices"

	"msd/lang"
	"msd/plugin"
	"msd/symbolic"
)

// Plugins returns the functions.
func Plugins() []plugin.Plugin {
	var plugins []plugin.Plugin
	for _, f := range slices.Concat(elementary(), specials(), reductions(), matrices(), structure(), derivatives(), statistics(), kernels()) {
		plugins = append(plugins, f)
	}
	return plugins
}

type (
	expr   = symbolic.Expr
	tensor = symbolic.Tensor
)

var (
	none      tensor // goes with an error
	zero, one = symbolic.Num(0), symbolic.Num(1)
)

// unary returns the function that applies f entry by entry.
func unary(name, doc string, f func(x expr) expr) lang.Function {
	return lang.Function{Name: name, Doc: doc, Args: []string{"x"}, Apply: func(c *lang.Call) (tensor, error) {
		return c.Args[0].Map(f), nil
	}}
}

// formula adapts f to Primitive.Expand, Log or Break.
func formula(f func(x expr) expr) func([]expr) expr {
	return func(args []expr) expr { return f(args[0]) }
}

// slope adapts f to Primitive.Derivative.
func slope(f func(x expr) expr) func([]expr, int) expr {
	return func(args []expr, _ int) expr { return f(args[0]) }
}

func identity(x expr) expr { return x }

func square(x expr) expr { return symbolic.Pow(x, 2) }

func plus(c float64, x expr) expr { return symbolic.Add(symbolic.Num(c), x) }

func scalar(x expr) (tensor, error) { return symbolic.Scalar(x), nil }

// guarded is f, but leaves a number at which f would overflow or underflow as a
// formula, so that a log around it, as in log(cosh(1000)), still finds its value.
func guarded(f func(expr) expr) func(expr) expr {
	return func(x expr) expr {
		y := f(x)
		number, isNumber := x.Number()
		if value, ok := y.Number(); !isNumber || !ok || 1e-150 < value && value < 1e150 {
			return y
		}
		return f(symbolic.Constant([]int{2}, []float64{number, 0}).Sum())
	}
}
