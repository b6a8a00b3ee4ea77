package descend

// A likelihood takes its metric and its score test from the rows' gradients. Rows that agree exactly, as in a column that is
// constant within a cluster, give no metric and fail the test however near the minimum is. Only the Hessian can show it then.

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/factor"
	"msd/internal/search"
)

// finishByNewton goes on from where a descent has stalled. It returns the survey of a strict minimum nearby, or nil.
// A descent of a few rounds is not worth a large Hessian.
func (d *descent) finishByNewton(stalled *survey, tolerance float64) *survey {
	const steps, near = 8, 10 // standard errors
	if stalled.metric == nil || d.MaxRounds > 0 && len(stalled.theta) > HessianLimit || !d.Objective.Traits().Likelihood {
		return nil
	}
	at := new(*stalled)
	for step := 0; at != nil && at.value <= stalled.value+search.ValueNoise*at.scale && step < steps; step++ {
		d.measureHessian(at)
		if !at.convex {
			return nil
		}
		distance := math.Sqrt(d.count * at.aim(factor.Damped(at.hessian, 0)))
		if distance > near {
			return nil
		}
		if distance <= max(tolerance, closely) {
			if !d.isValley(at, stalled) {
				return nil
			}
			at.distance = distance
			return at
		}
		at = d.locate(at.chart.At(floats.ScaleTo(make([]float64, len(at.step)), -1, at.step)).Theta)
	}
	return nil
}

// isValley tells such a minimum from a flat direction, and from a flat tail, on which the rows agree too.
func (d *descent) isValley(at, stalled *survey) bool {
	const agreeing = 0.01 // a variance of the rows' gradients, as a share of the curvature, which it equals if the model is right
	directions := factor.Directions(at.amongMoving(at.hessian))
	if directions == nil || directions[0].Value <= clearCurvature {
		return false
	}
	return !slices.ContainsFunc(at.moving, func(k int) bool {
		curvature := at.hessian.At(k, k)
		agrees := 2*stalled.metric.At(k, k) < agreeing*curvature
		return agrees && (at.unitless[k] || !d.enclosed(at, k, 1/math.Sqrt(d.count*curvature)))
	})
}
