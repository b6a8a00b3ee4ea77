package main

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"msd/runtime/solve"
)

var spectral = solve.Optimizer{
	Name: "spectral", Minimise: barzilaiBorwein,
	Doc: "Gradient descent with the step sizes of Barzilai and Borwein.",
}

// barzilaiBorwein sizes each step by the curvature along the one before. It only goes downhill:
// msd supplies the start, the constraints and the scaling, and judges convergence.
func barzilaiBorwein(ctx context.Context, f *solve.Function) ([]float64, error) {
	x, gradient := make([]float64, f.Dim), make([]float64, f.Dim)
	next, nextGradient := make([]float64, f.Dim), make([]float64, f.Dim)
	value, rate := f.Evaluate(x, gradient), 1.0
	for range 200 {
		slope := floats.Dot(gradient, gradient)
		rate = min(rate, f.Reach(gradient))
		nextValue := f.Evaluate(floats.AddScaledTo(next, x, -rate, gradient), nextGradient)
		if !(nextValue < value) {
			if rate /= 4; rate*slope < 1e-15 {
				break
			}
			continue
		}
		if fall := slope - floats.Dot(gradient, nextGradient); fall > 0 {
			rate *= slope / fall
		} else {
			rate *= 2
		}
		x, next, gradient, nextGradient, value = next, x, nextGradient, gradient, nextValue
		if !f.Step(x) {
			break
		}
	}
	return x, ctx.Err()
}
