package main

import (
	"math"

	"msd/lang"
	"msd/symbolic"
)

var lambertW = lang.Elementwise(newLambertW(), "Lambert's W: the w with w exp(w) = x, for x from 0 up.")

// newLambertW returns the primitive. Its derivative is a formula, so derivatives of every order follow.
func newLambertW() *symbolic.Primitive {
	w := &symbolic.Primitive{Name: "lambertw", Arity: 1, Eval: symbolic.Unary(lambertw), NonNegative: true}
	w.Derivative = func(args []symbolic.Expr, _ int) symbolic.Expr { // W′ = 1 / (x + exp W)
		return symbolic.Pow(symbolic.Add(args[0], symbolic.Exp(w.Of(args[0]))), -1)
	}
	return w
}

// lambertw takes Newton steps on w + log w = log x, from a start that is within 40% of the root.
func lambertw(x float64) float64 {
	if x < 0 {
		return math.NaN()
	}
	w := math.Log1p(x)
	for step := 0; step < 5 && 0 < w && w < math.Inf(1); step++ {
		w *= (1 + math.Log(x/w)) / (1 + w)
	}
	return w
}
