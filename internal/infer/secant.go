package infer

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
	"msd/internal/float"
	"msd/internal/transform"
	"msd/runtime/objective"
)

// takeSecants replaces the curvature among the Secant coordinates by central differences of the gradient.
//
// Each row puts a kink in those, and the curvature that matters is the mean of the kinks that lie near the estimate.
// The differences run along directions that the information metric makes orthonormal, over the width at which a density's
// estimate is best for an interval, which shrinks as n^(-1/3) (Hall and Sheather).
func takeSecants(ctx context.Context, p *objective.Problem, obj objective.Objective, e Estimate, curvature *mat.SymDense) error {
	const width = 1.5 // times n^(-1/3), in standard deviations of one row's information
	chart := transform.New(p.Model.Params, p.Layout, e.Theta)
	var kinked []int
	for k := range chart.Dim() {
		if slices.Contains(e.Secant, p.Layout.Vars[p.Layout.Owner(chart.Position(k))].Name) {
			kinked = append(kinked, k)
		}
	}
	if kinked == nil {
		return nil
	}
	metric, err := obj.Metric(ctx, e.Theta)
	if err != nil {
		return err
	}
	var block mat.SymDense
	block.SubsetSym(chart.Centre().PullForm(metric), kinked)
	root := factor.Regular(&block)
	if root == nil {
		return nil // The Hessian is singular too, and says so.
	}
	size, step := len(kinked), width*math.Cbrt(1/p.Sample.Total())/math.Sqrt2
	steps, changes := mat.NewDense(size, size, nil), mat.NewDense(size, size, nil)
	for j := range kinked {
		x := make([]float64, size)
		x[j] = step
		direction := root.Colour(x)
		steps.SetRow(j, direction)
		for _, side := range []float64{-1, 1} {
			slope, err := slopeAlong(ctx, obj, chart, kinked, side, direction)
			if err != nil {
				return err
			}
			floats.AddScaled(changes.RawRowView(j), side/2, slope)
		}
	}
	var secants mat.Dense
	if !float.Finite(mat.Sum(changes)) || secants.Solve(steps, changes) != nil {
		return Unavailable("the objective does not exist all round the estimate, as when that lies on the edge of the support")
	}
	for r, row := range kinked {
		for c, column := range kinked[:r+1] {
			curvature.SetSym(row, column, (secants.At(r, c)+secants.At(c, r))/2)
		}
	}
	return nil
}

// slopeAlong returns the gradient by some coordinates, at a multiple of a direction among them.
func slopeAlong(ctx context.Context, obj objective.Objective, chart *transform.Chart, coordinates []int, multiple float64, direction []float64) ([]float64, error) {
	u := make([]float64, chart.Dim())
	for j, k := range coordinates {
		u[k] = multiple * direction[j]
	}
	point := chart.At(u)
	gradient := make([]float64, len(point.Theta))
	value, err := obj.Evaluate(ctx, point.Theta, gradient)
	all, slope := point.Pull(gradient), make([]float64, len(coordinates))
	for j, k := range coordinates {
		slope[j] = all[k] + 0*value // NaN where there is no value
	}
	return slope, err
}
