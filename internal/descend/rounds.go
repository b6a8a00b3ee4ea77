package descend

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/internal/search"
)

const (
	maxRounds = 80
	// patience is the number of full rounds that may pass without halving the distance.
	patience = 20
	// restingRounds is the same for a descent that is Nearly there, and may have met the rounding of its gradient.
	restingRounds = 3
	// levelRounds is how long a column in wide units may go on settling after the value has stopped changing.
	levelRounds = 16
	// limitless is a standard error in a logarithm at which a parameter has reached its limit.
	limitless = 1e4

	// The damping of the curvature starts high and fades, as in Levenberg and Marquardt's method.
	firstDamping, dampingDecay = 3, 0.4
)

// smooth descends from theta until it is within tolerance of a stationary point that is no saddle,
// or makes no more headway. It returns nil if the objective does not exist at theta.
func (d *descent) smooth(theta []float64, tolerance float64) *search.Trace {
	damping := float64(firstDamping)
	at := d.survey(theta, damping)
	if at == nil {
		return nil
	}
	d.record(at.evaluation)
	rounds := []search.Round{at.round()}
	if d.Optimizer.Minimise == nil {
		return d.accept(at, rounds)
	}
	progress := headway{distance: math.Inf(1)}
	for range cmp.Or(d.MaxRounds, maxRounds) {
		idleRounds, idleSteps := progress.note(at.distance, d.steps)
		if idleSteps > patience*at.roundSteps() {
			break
		}
		theta = nil
		resting := at.distance <= tolerance || at.lostInRounding() || at.distance <= Nearly && idleRounds >= restingRounds
		if !resting {
			before := d.steps
			theta = d.round(at, tolerance)
			crawling := theta != nil && d.crawls(at, d.steps-before, idleRounds)
			switch {
			case crawling && len(theta) <= HessianLimit:
				theta = d.follow(theta, slightDamping, at.roundSteps())
			case crawling && idleRounds >= restingRounds && at.metric != nil && d.growPart(): // It may have too few of the rows that matter.
				d.metric = keptMetric{}
			}
		}
		if theta == nil && (resting || at.distance <= Nearly) {
			var defect search.Defect
			theta, defect = d.inspect(at, len(rounds) > 1)
			if theta == nil {
				trace := d.trace(at, rounds)
				trace.Stationary, trace.Defect = true, defect
				return trace
			}
			progress = headway{distance: math.Inf(1)}
		}
		if theta == nil {
			break
		}
		damping *= dampingDecay
		next := d.survey(theta, damping)
		if next == nil {
			break
		}
		fading := at.logError > 0 && next.logError > max(at.logError, limitless)
		at, rounds = next, append(rounds, next.round())
		if d.watch.Collapsed() {
			trace := d.trace(at, rounds)
			trace.Defect = d.watch.Defect
			return trace
		}
		if fading || at.distance > 1 && level(rounds) {
			break
		}
	}
	minimum := d.finishByNewton(at, tolerance)
	if minimum != nil {
		trace := d.trace(minimum, append(rounds, minimum.round()))
		trace.Stationary = true
		return trace
	}
	trace := d.trace(at, rounds)
	trace.Defect = d.tail(at)
	if !at.identified {
		trace.Defect = at.flatDefect(at.metric)
	}
	return trace
}

// crawls reports whether surveys are a poor guide here: a round has needed all its steps,
// or round after round has been allowed only a small part of the step that the curvature suggests.
func (d *descent) crawls(at *survey, steps, idleRounds int) bool {
	const manyRounds = 8
	suggested := at.distance / math.Sqrt(d.count)
	return steps >= at.roundSteps() || idleRounds >= manyRounds && suggested > manyRounds*radius
}

// headway remembers when a descent last halved its distance.
type headway struct {
	distance      float64
	rounds, steps int
}

// note takes the distance and the count of steps at a new round, and returns the rounds and the steps since then.
func (h *headway) note(distance float64, steps int) (idleRounds, idleSteps int) {
	h.rounds++
	if distance < h.distance/2 {
		*h = headway{distance: distance, steps: steps}
	}
	return h.rounds, steps - h.steps
}

// level reports whether the value has long stopped changing.
func level(rounds []search.Round) bool {
	last := len(rounds) - 1
	return last >= levelRounds && math.Abs(rounds[last].Value-rounds[last-levelRounds].Value) <= search.ValueNoise*rounds[last].Scale
}

// trace returns the record of a descent that ends at a point.
func (d *descent) trace(at *survey, rounds []search.Round) *search.Trace {
	trace := &search.Trace{
		Solver: d.Optimizer.Name, Theta: at.theta, Objective: at.value, Hessian: at.wholeHessian,
		Distance: at.distance, Rounds: rounds,
	}
	if at.spread != nil {
		for k := range at.slope {
			trace.Optimism += at.root.Solve(mat.Col(nil, k, at.spread))[k] / d.count
		}
	}
	trace.Optimism = cmp.Or(math.Abs(trace.Optimism), float64(len(at.theta))*at.scale/d.count)
	if at.variances != nil && at.convex {
		trace.StdErr = make([]float64, len(at.slope))
		for _, k := range at.moving {
			trace.StdErr[k] = math.Sqrt(at.variances[k]/d.count) / at.hessian.At(k, k)
		}
	}
	return trace
}

// lostInRounding reports whether the next step would not change θ.
func (at *survey) lostInRounding() bool {
	const resolution = 1e-14 // some tens of units in the last place
	return slices.EqualFunc(at.centre.Push(at.step), at.theta, func(change, x float64) bool { return !(math.Abs(change) > resolution*math.Abs(x)) })
}
