package descend

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/factor"
	"msd/internal/float"
	"msd/internal/search"
)

// Dampings at which to begin, in a valley and at a start that may be far from any.
const slightDamping, heavyDamping = 1e-3, 1

// follow goes down a curved valley by Levenberg and Marquardt's method, and returns the lowest point that it reached.
//
// A round trusts one survey for many steps, and crawls where the valley turns. This measures the metric at every point.
// Each step minimises the objective plus λ/2 Σ D[k] u[k]², where D is the largest diagonal that the metric has had
// (Moré, 1978). The damping λ falls after a step that succeeds, and rises after one that fails.
func (d *descent) follow(theta []float64, damping float64, steps int) []float64 {
	const (
		tighter, looser = 4, 5
		maxFailures     = 25 // in a row, by when the step has shrunk into the rounding of θ
	)
	at := d.withMetric(theta)
	if at == nil {
		return theta
	}
	largest := make([]float64, len(at.slope))
	for failures := 0; steps > 0 && failures < maxFailures; {
		for k := range largest {
			largest[k] = max(largest[k], at.sensitivity(k))
		}
		next := d.dampedStep(at, floats.ScaleTo(make([]float64, len(largest)), 2*damping*at.scale, largest))
		if next == nil {
			damping *= tighter
			failures++
			continue
		}
		d.record(next.evaluation)
		if at.value-next.value < search.ValueNoise*at.scale {
			return next.theta
		}
		at, damping, failures = next, damping/looser, 0
		steps--
	}
	return at.theta
}

// dampedStep returns a lower point, or nil. A straight step up the valley's side is not refused at once, but is
// corrected with the metric there, so the bend of the valley does not limit its length.
func (d *descent) dampedStep(from *survey, damping []float64) *survey {
	const corrections = 3
	u, slope, metric := make([]float64, len(damping)), from.slope, from.metric
	for range 1 + corrections {
		curvature, pull := from.scoring(metric, slope), slices.Clone(slope)
		for k, weight := range damping {
			curvature.SetSym(k, k, curvature.At(k, k)+weight)
			pull[k] += weight * u[k]
		}
		root := factor.Damped(curvature, 0)
		if root == nil {
			return nil
		}
		floats.Sub(u, root.Solve(pull))
		if doublings(u, from.unitless) > radius {
			return nil
		}
		point := from.chart.At(u)
		to := d.evaluate(point.Theta)
		if !float.Finite(to.value) {
			return nil
		}
		if to.value < from.value {
			return from.unlessFaded(d.withMetric(to.theta))
		}
		obj, _ := d.curvature()
		there := d.matrix(obj.Metric, to.theta)
		if there == nil {
			return nil
		}
		slope, metric = point.Pull(to.gradient), from.withoutFrozen(point.PullForm(there))
	}
	return nil
}

// unlessFaded returns the next point, or nil if some parameter matters far less there.
// Such a step has leapt towards a plateau, from which no slope would lead back.
func (at *survey) unlessFaded(next *survey) *survey {
	const fade = 10
	if next == nil || slices.ContainsFunc(at.moving, func(k int) bool { return fade*next.sensitivity(k) < at.sensitivity(k) }) {
		return nil
	}
	return next
}

// sensitivity returns the square of the relative change in the score along a coordinate.
func (at *survey) sensitivity(coordinate int) float64 {
	return math.Abs(at.metric.At(coordinate, coordinate)) / at.scale
}

// withMetric returns a survey that has only the metric for its curvature, or nil.
func (d *descent) withMetric(theta []float64) *survey {
	at := d.locate(theta)
	if at == nil || !d.measureMetric(at) {
		return nil
	}
	return at
}
