package descend

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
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
			theta = d.round(at, tolerance)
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
		if fading || at.distance > 1 && level(rounds) {
			break
		}
	}
	trace := d.trace(at, rounds)
	if !at.identified {
		trace.Defect = at.flatDefect(at.metric)
	}
	return trace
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

// inspect looks at the curvature of a stationary point. From a saddle it returns a lower point to go on from.
func (d *descent) inspect(at *survey, moved bool) (lower []float64, defect search.Defect) {
	if at.metric == nil || len(at.moving) == 0 {
		return nil, search.Defect{}
	}
	tails := d.tails(at)
	if tails != nil {
		return nil, search.Defect{Kind: search.Flat, Entries: tails, Directions: len(tails)}
	}
	// A descent stops at a saddle only by symmetry, which makes the metric singular or the start stationary.
	// A large model is therefore spared its Hessian unless one of those is so.
	if at.identified && moved && len(at.theta) > HessianLimit {
		return nil, search.Defect{}
	}
	if at.hessian == nil {
		d.measureHessian(at)
	}
	for !at.convex && d.growPart() {
		d.measureHessian(at)
	}
	if at.hessian == nil || at.convex && at.identified {
		return nil, search.Defect{}
	}
	directions := factor.Directions(at.amongMoving(at.hessian))
	if directions == nil {
		return nil, search.NewDefect(search.NotFinite)
	}
	lowest := directions[0]
	lower = d.leaveSaddle(at, lowest)
	switch {
	case lower != nil:
		return lower, search.Defect{}
	case !at.identified:
		return nil, at.flatDefect(at.metric)
	case lowest.Flat():
		return nil, at.flatDefect(at.hessian)
	}
	return nil, search.NewDefect(search.Downward, at.entries(lowest))
}

// tails returns the entries of θ that are so far out on a tail that rounding has ended their slope,
// as the coefficient of a group with no failures is. No row pulls on them, and there is no valley around them.
func (d *descent) tails(at *survey) (entries []int) {
	const silent = 1e-6 // a variance of the rows' gradients, as a share of what the metric leads one to expect
	if !at.identified || at.variances == nil {
		return nil
	}
	for _, k := range at.moving {
		metric := at.metric.At(k, k)
		if at.unitless[k] || at.variances[k] >= silent*at.scale*metric {
			continue
		}
		// The width of a valley is a standard error: by the metric if one row holds it, and by the spread in a wide column.
		if !d.enclosed(at, k, math.Sqrt(at.scale/metric/d.count)) && !d.enclosed(at, k, math.Sqrt(at.variances[k]/d.count)/metric) {
			entries = append(entries, at.chart.Position(k))
		}
	}
	return entries
}

// enclosed reports whether the objective slopes back towards a point from a distance on either side, along one coordinate.
func (d *descent) enclosed(at *survey, coordinate int, distance float64) bool {
	slopesBack := func(move float64) bool {
		u := make([]float64, len(at.slope))
		u[coordinate] = move
		point := at.chart.At(u)
		e := d.evaluate(point.Theta)
		return move*point.Pull(e.gradient)[coordinate] > 0 || e.value > at.value+search.ValueNoise*at.scale
	}
	return slopesBack(distance) && slopesBack(-distance)
}

// leaveSaddle returns a lower point along a direction of negative curvature, or nil.
func (d *descent) leaveSaddle(at *survey, down factor.Direction) []float64 {
	const (
		leastCurvature = 1e-4 // as a share of the diagonal; less may be the error of a subsample
		fall           = 0.1  // that the first step aims at, as a share of a row's term
		halvings       = 20
	)
	if down.Value >= -leastCurvature {
		return nil
	}
	u := make([]float64, len(at.slope))
	for j, k := range at.moving {
		u[k] = down.Step[j] * math.Sqrt(fall*at.scale/-down.Value)
	}
	downhill := -floats.Dot(u, at.slope)
	floats.Scale(math.Copysign(1/max(1, doublings(u, at.unitless)), downhill), u)
	for range halvings {
		e := d.evaluate(at.chart.At(u).Theta)
		if e.value < at.value-search.ValueNoise*at.scale {
			d.record(e)
			return e.theta
		}
		floats.Scale(0.5, u)
	}
	return nil
}

// flatDefect returns the flat directions of a curvature, or else its flattest.
func (at *survey) flatDefect(curvature *mat.SymDense) search.Defect {
	directions := factor.Directions(at.amongMoving(curvature))
	var flat [][]float64
	for _, direction := range directions {
		if direction.Flat() {
			flat = append(flat, at.entries(direction))
		}
	}
	if flat == nil && directions != nil {
		flat = append(flat, at.entries(directions[0]))
	}
	return search.NewDefect(search.Flat, flat...)
}

// entries spreads a direction among the moving coordinates over the entries of θ that they stand for.
func (at *survey) entries(direction factor.Direction) []float64 {
	shares := make([]float64, len(at.theta))
	for j, k := range at.moving {
		shares[at.chart.Position(k)] = direction.Shares[j]
	}
	return shares
}

// lostInRounding reports whether the next step would not change θ.
func (at *survey) lostInRounding() bool {
	const resolution = 1e-14 // some tens of units in the last place
	return slices.EqualFunc(at.centre.Push(at.step), at.theta, func(change, x float64) bool { return !(math.Abs(change) > resolution*math.Abs(x)) })
}
