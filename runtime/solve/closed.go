package solve

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/factor"
	"msd/internal/float"
	"msd/internal/transform"
	"msd/lang"
	"msd/runtime/objective"
)

// closedForm solves 2Aθ + v = 0. It returns nil if the parameters' types call for a search.
func (s *search) closedForm(obj objective.Linear) *outcome {
	q, err := obj.Quadratic(s.ctx)
	if !s.ok(err) {
		return nil
	}
	hessian, end := q.Dense(), &outcome{}
	hessian.ScaleSym(2, hessian)
	var solve func([]float64) []float64
	if root := factor.Regular(hessian); root != nil {
		solve, end.hessian = root.Solve, hessian
	} else {
		directions := factor.Directions(hessian)
		if directions == nil {
			return nil
		}
		solve, end.verdict = pseudoInverse(directions), s.unidentified(directions, same)
		if lowest := directions[0]; lowest.Value < 0 && !lowest.Flat() {
			if end.verdict = s.saddle(s.involved(directions[:1], same)); s.constrained() {
				return nil
			}
		}
	}
	// The objective's own gradient has digits that A and v have lost, so Newton steps on it refine the solution.
	f := &surface{search: s, obj: obj, whole: true}
	at, gain := evaluation{theta: make([]float64, len(q.Linear)), gradient: q.Linear}, math.Inf(1)
	for range 4 {
		step := solve(at.gradient)
		next := math.Abs(floats.Dot(step, at.gradient))
		if !(next < gain/100) || next < 1e-26*math.Abs(at.value-q.Constant) && end.theta != nil {
			break
		}
		at, gain = f.evaluate(floats.SubTo(step, at.theta, step)), next
		end.theta, end.value = at.theta, at.value
	}
	if end.theta == nil || !float.Finite(end.value) || !transform.Inside(s.Model.Params, s.Layout, end.theta) {
		return nil
	}
	return end
}

func same(k int) int { return k }

func (s *search) constrained() bool {
	return slices.ContainsFunc(s.Model.Params, func(p lang.Param) bool {
		return p.Type.Kind != lang.Real && p.Type.Kind != lang.Symmetric
	})
}

// pseudoInverse solves within the directions that are not flat.
func pseudoInverse(directions []factor.Direction) func([]float64) []float64 {
	return func(g []float64) []float64 {
		x := make([]float64, len(g))
		for _, d := range directions {
			if !d.Flat() {
				floats.AddScaled(x, floats.Dot(d.Step, g)/d.Value, d.Step)
			}
		}
		return x
	}
}
