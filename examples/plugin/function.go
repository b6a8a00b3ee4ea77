package main

import (
	_ "embed"
	"strings"

	"msd/lang"
	"msd/symbolic"
)

var lambertW = lang.Elementwise(newLambertW(), "Lambert's W: the w with w exp(w) = x, for x from 0 up.")

//go:embed lambert.go
var lambertFile string

// newLambertW returns the primitive. Its derivative is a formula, so derivatives of every order follow.
func newLambertW() *symbolic.Primitive {
	w := &symbolic.Primitive{Name: "lambertw", Arity: 1, Eval: symbolic.Unary(lambertw), NonNegative: true}
	w.Derivative = func(args []symbolic.Expr, _ int) symbolic.Expr { // W′ = 1 / (x + exp W)
		return symbolic.Pow(symbolic.Add(args[0], symbolic.Exp(w.Of(args[0]))), -1)
	}
	_, w.GoSource, _ = strings.Cut(lambertFile, `import "math"`) // for msdc compile
	return w
}
