// Package optimizers holds the standard optimisers.
package optimizers

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"msd/plugin"
	"msd/runtime/solve"
)

// Default names the optimiser that is used when none is chosen.
const Default = "lbfgs"

// LBFGS is the default, since it is registered first.
var LBFGS = solve.Optimizer{
	Name: Default, Minimise: lbfgs,
	Doc: "Limited-memory BFGS, scaled by the information metric or the Hessian. The default.",
}

// Plugins returns the optimisers.
func Plugins() []plugin.Plugin {
	return []plugin.Plugin{
		LBFGS,
		solve.Optimizer{
			Name: "bfgs", Minimise: bfgs,
			Doc: "BFGS with a full matrix, for up to a few hundred parameters.",
		},
		solve.Optimizer{
			Name: "newton", Minimise: newton,
			Doc: "Newton's method, with the exact Hessian at every step. Few steps, each costly.",
		},
		solve.Optimizer{
			Name: "nelder-mead", Minimise: nelderMead,
			Doc: "The Nelder-Mead simplex, which steers by values alone. Slow past ten parameters.",
		},
		solve.Optimizer{
			Name: "natural", Approach: natural, Minimise: lbfgs,
			Doc: "Natural gradient on minibatches, which needs no tuning; a few steps on all rows finish it.",
		},
		solve.Optimizer{
			Name: "sgd", Approach: sgd,
			Doc: "Plain stochastic gradient descent on minibatches with a constant step, for comparison.",
		},
		solve.Optimizer{
			Name: "adam", Train: adam,
			Doc: "Adam on minibatches, stopped by rows held out. For networks and other models that are not identified; it gives no standard errors.",
		},
	}
}

func lbfgs(_ context.Context, f *solve.Function) ([]float64, error) {
	return descend(f, &optimize.LBFGS{Store: min(max(10, 2*f.Dim), 100, 1<<22/f.Dim+5)}), nil
}

func bfgs(_ context.Context, f *solve.Function) ([]float64, error) {
	return descend(f, &optimize.BFGS{}), nil
}

func newton(_ context.Context, f *solve.Function) ([]float64, error) {
	return descend(f, withHessian{f, &optimize.Newton{Increase: 5}}), nil
}

// withHessian gives a method the Hessian at each point.
type withHessian struct {
	f      *solve.Function
	method optimize.NextDirectioner
}

func (w withHessian) InitDirection(at *optimize.Location, direction []float64) float64 {
	return w.NextDirection(at, direction)
}

func (w withHessian) NextDirection(at *optimize.Location, direction []float64) float64 {
	at.Hessian = w.f.Hessian(at.X)
	if at.Hessian == nil {
		clear(direction)
		return 0
	}
	return w.method.InitDirection(at, direction)
}

func nelderMead(_ context.Context, f *solve.Function) ([]float64, error) {
	origin, gradient := make([]float64, f.Dim), make([]float64, f.Dim)
	f.Evaluate(origin, gradient)
	problem := optimize.Problem{Func: func(x []float64) float64 { return f.Evaluate(x, nil) }}
	settings := &optimize.Settings{Converger: stepper{f, new(float64)}, FuncEvaluations: 500 * f.Dim}
	// The minimum is about as far away as the gradient is long.
	length := floats.Norm(gradient, 2)
	size := min(0.3, length/math.Sqrt(float64(f.Dim)), f.Reach(gradient)*length)
	result, err := optimize.Minimize(problem, origin, settings, &optimize.NelderMead{SimplexSize: size})
	if err != nil {
		return nil, err
	}
	return result.X, nil
}

// stepper reports each new best point, and stops gonum's driver when told to.
type stepper struct {
	f    *solve.Function
	best *float64
}

func (stepper) Init(int) {}

func (s stepper) Converged(at *optimize.Location) optimize.Status {
	if at.F < *s.best {
		*s.best = at.F
		if !s.f.Step(at.X) {
			return optimize.Success
		}
	}
	return optimize.NotTerminated
}
