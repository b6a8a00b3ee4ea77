package optimizers

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"msd/runtime/solve"
)

// The Wolfe conditions. Asking for a twentieth of the promised decrease,
// far more than is usual, refuses a step that lands in another valley.
const (
	decrease   = 0.05
	flattening = 0.9
)

// descend follows one of gonum's methods from the origin. The line search is
// its own because gonum's cannot bound each step, or retreat from an infinite value.
func descend(f *solve.Function, method optimize.NextDirectioner) []float64 {
	at := &optimize.Location{X: make([]float64, f.Dim), Gradient: make([]float64, f.Dim)}
	at.F = f.Evaluate(at.X, at.Gradient)
	direction := make([]float64, f.Dim)
	for fresh := true; ; {
		if fresh {
			method.InitDirection(at, direction)
		} else {
			method.NextDirection(at, direction)
		}
		slope := floats.Dot(at.Gradient, direction)
		next := lineSearch(f, at, direction, slope)
		if next == nil {
			return at.X
		}
		at = next
		if !f.Step(at.X) {
			return at.X
		}
		// A step along which the slope did not flatten would teach the method a negative curvature.
		fresh = floats.Dot(at.Gradient, direction) <= slope*(1-1e-3)
	}
}

// lineSearch returns a point within reach that is lower by enough, or nil.
func lineSearch(f *solve.Function, from *optimize.Location, direction []float64, slope float64) (best *optimize.Location) {
	if !(slope < 0) {
		return nil
	}
	reach := f.Reach(direction)
	step := min(1, reach)
	for range 25 {
		to := &optimize.Location{X: slices.Clone(from.X), Gradient: make([]float64, f.Dim)}
		floats.AddScaled(to.X, step, direction)
		to.F = f.Evaluate(to.X, to.Gradient)
		if !optimize.ArmijoConditionMet(to.F, from.F, slope, step, decrease) || to.F == from.F {
			if best != nil {
				break
			}
			// Retreat to the lowest point of the parabola through what is known, within limits.
			reach = step * min(max(slope*step/(2*(slope*step+from.F-to.F)), 0.1), 0.5)
			step = reach
			continue
		}
		best = to
		if step == reach || floats.Dot(to.Gradient, direction) >= flattening*slope {
			break
		}
		step = min(5*step, reach)
	}
	return best
}
