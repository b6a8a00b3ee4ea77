package solve

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/factor"
)

const (
	maxRounds = 80
	// A descent gives up after this many full rounds that do not halve its distance.
	patience = 20
	// A column in wide units may still be settling when the value no longer changes, but not for longer than this.
	maxLevelRounds = 16
	// A round ends this far from its centre, in scaled or in unitless coordinates.
	radius = 2.5
	// With a standard error this large in its logarithm, a parameter has reached its limit.
	limitless = 1e4
	// Values are good to about this share of a row's term.
	valueNoise = 1e-10
)

// descend goes downhill from theta until it is within tolerance standard errors
// of a minimum. It returns nil if the objective does not exist at theta.
func (f *surface) descend(theta []float64, tolerance float64) *outcome {
	f.caution = 3
	at := f.survey(theta)
	if at == nil {
		return nil
	}
	f.record(theta, at.value)
	if f.Optimizer.Minimise == nil {
		return f.accept(at)
	}
	trail, closest, idle := []mark{at.mark()}, math.Inf(1), 0
	for range f.rounds {
		if idle++; at.distance < closest/2 {
			closest, idle, f.steps = at.distance, 0, 0
		}
		if f.steps > patience*at.roundSteps() {
			break
		}
		theta = at.theta
		settled := at.distance <= tolerance || at.atRest() || at.distance <= nearly && idle >= 3
		if !settled {
			theta = f.round(at, tolerance)
		}
		if slices.Equal(theta, at.theta) {
			if !settled && at.distance > nearly {
				break
			}
			// Far out on a flat tail, rounding can pass for the last digits of a minimum.
			if at.distance > tolerance && at.level(trail, len(trail)/2) && f.drift(at, trail).cause != "" {
				break
			}
			var end verdict
			if theta, end = f.examine(at, trail); theta == nil {
				return at.outcome(end)
			}
			closest = math.Inf(1)
		}
		f.caution *= 0.4
		next := f.survey(theta)
		if next == nil {
			break
		}
		fading := next.vagueness > limitless && next.vagueness > at.vagueness && at.vagueness > 0
		if at, trail = next, append(trail, next.mark()); fading || at.distance > 1 && at.level(trail, maxLevelRounds) {
			break
		}
	}
	return at.outcome(f.diagnose(at, trail))
}

func (at *site) outcome(v verdict) *outcome { return &outcome{at.theta, at.value, at.declared, at, v} }

// examine judges a stationary point. From a saddle it returns a lower point to go on from.
func (f *surface) examine(at *site, trail []mark) (lower []float64, end verdict) {
	// A kernel method is not lured by one row, so its regular minimum stands unless it is far sharper still.
	growth := sharper
	if f.Estimator.UsesKernel && at.identified {
		growth *= sharper
	}
	if end = f.collapse(at, trail, growth); end.cause != "" {
		return nil, end
	}
	if end = f.faded(at); end.cause != "" {
		return nil, end
	}
	// Descent stops at a saddle only by symmetry, which makes the metric singular or the start stationary.
	// A large model is therefore spared its Hessian unless one of those is so.
	if at.metric == nil || len(at.moving) == 0 || at.identified && len(at.theta) > hessianLimit && len(trail) > 1 {
		return nil, verdict{}
	}
	if at.hessian == nil {
		f.curve(at)
	}
	for !at.convex && f.widen() {
		f.curve(at)
	}
	if at.hessian == nil {
		return nil, verdict{}
	}
	if at.convex && at.identified {
		return nil, f.adrift(at, trail[0].theta)
	}
	directions := factor.Directions(at.among(at.hessian))
	if directions == nil {
		return nil, fail(Singular, "the objective's curvature is not finite here, as when a row lies on a cusp of logp: "+
			"smooth the cusp, or leave such rows out with --where")
	}
	if directions[0].Value < -1e-4 {
		if lower = f.escape(at, directions[0]); lower != nil {
			return lower, verdict{}
		}
	}
	if end = f.drift(at, trail); end.cause != "" && at.saturated(trail) {
		return nil, end
	}
	if !at.identified {
		directions = factor.Directions(at.among(at.metric))
	} else if !directions[0].Flat() {
		return nil, f.saddle(f.involved(directions[:1], at.position))
	}
	return nil, f.unidentified(directions, at.position)
}

// position returns the entry of θ that the k-th moving coordinate stands for.
func (at *site) position(k int) int { return at.chart.Position(at.moving[k]) }

// escape returns a lower point along a direction of negative curvature, or nil.
func (f *surface) escape(at *site, down factor.Direction) []float64 {
	u := make([]float64, len(at.slope))
	for j, k := range at.moving {
		u[k] = down.Step[j] * math.Sqrt(0.1*at.size/-down.Value)
	}
	floats.Scale(math.Copysign(1/max(1, stride(u, at.unitless)), -floats.Dot(u, at.slope)), u)
	for range 20 {
		if e := f.evaluate(at.chart.At(u).Theta); e.value < at.value-valueNoise*at.size {
			f.record(e.theta, e.value)
			return e.theta
		}
		floats.Scale(0.5, u)
	}
	return nil
}
