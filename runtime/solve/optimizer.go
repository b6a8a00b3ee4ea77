// Package solve is the contract of an optimiser plugin.
package solve

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"msd/plugin"
)

// An Optimizer is a way of going downhill. It is a plugin. Starting values, constraints,
// units, convergence and diagnosis are not its concern.
type Optimizer struct {
	Name, Doc string

	// Minimise returns the lowest point of f that it finds from the origin. It is called
	// again, on a freshly scaled Function, until the search has converged or failed.
	Minimise func(ctx context.Context, f *Function) ([]float64, error)

	// Approach, if set, runs first, on minibatches, and returns a point near the minimum.
	// Without a Minimise, that point is the estimate if it lies within a standard error.
	Approach func(ctx context.Context, b *Batches) ([]float64, error)

	// Train, if set, replaces both. No minimum is then sought: steps on minibatches go on while they gain on rows held out.
	// It returns a rule, with no memory yet, that overwrites each gradient in turn by a direction uphill whose entries are about 1 at most.
	Train func(dim int) func(gradient []float64)
}

// About implements plugin.Plugin.
func (o Optimizer) About() plugin.Info {
	return plugin.Info{Kind: "optimizer", Name: o.Name, Doc: o.Doc}
}

// A Function is an objective in unconstrained coordinates. At the origin its value is 0 and
// its Hessian is near the identity, and a step of length 1 is a large one. It is not safe
// for concurrent use.
type Function struct {
	Dim int

	// Evaluate returns the value, and fills gradient unless that is nil.
	// The value is +Inf where the objective does not exist, or once the search is cancelled.
	Evaluate func(x, gradient []float64) float64
	// Hessian returns the second derivatives, or nil if it cannot. It costs about Dim gradients.
	Hessian func(x []float64) *mat.SymDense
	// Reach returns the largest multiple of direction that one step should take, to stay in its valley.
	Reach func(direction []float64) float64
	// Step reports a move to x. When it returns false, Minimise should return x.
	// Calling it is optional, but it spares evaluations and draws the path.
	Step func(x []float64) (more bool)
}

// Batches is an objective seen a few rows at a time. Its coordinates are unconstrained,
// with the start at the origin, but neither they nor the values are scaled.
type Batches struct {
	Dim      int
	PerEpoch int     // the number of batches in which every row is drawn once
	Rate     float64 // the constant step size that the user asked for, or 0

	// Next draws a batch and evaluates it at x. It returns nil once the search is cancelled.
	Next func(x []float64) *Batch
	// Reach returns the largest multiple of direction that changes no constrained parameter more than twofold.
	Reach func(direction []float64) float64
}

// A Batch is the objective on a few rows, at one point.
type Batch struct {
	Value    float64 // +Inf if it or the gradient is not finite
	Gradient []float64

	// Metric returns the information metric G, which is about half the Hessian, and the
	// size of one row's term: a step δ with δᵀGδ = scale is a large one. G is nil if it cannot be had.
	Metric func() (g *mat.SymDense, scale float64)
}
