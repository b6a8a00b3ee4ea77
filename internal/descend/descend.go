// Package descend goes downhill from a start to a local minimum. It knows nothing of the model but its parameters' types.
//
// A descent runs in rounds. Each round surveys the current point: it centres a chart there, measures the
// curvature, and scales the coordinates so that the Hessian is near the identity. The Optimizer works in those
// coordinates for as far as the survey holds. Only a survey can end the descent, by the score test: with C the
// covariance of the rows' gradients, √(n gᵀC⁻¹g) is the distance to a stationary point in standard errors.
// That does not depend on any units, and it stays large on a flat tail, where g is tiny but all rows agree on it.
//
// Where a valley turns too fast for one survey to hold, a small model follows it step by step: see valley.go.
package descend

import (
	"cmp"
	"context"
	"math"
	"slices"

	"msd/internal/search"
	"msd/runtime/objective"
	"msd/runtime/solve"
)

// Distances to a stationary point, in standard errors.
const (
	exactly = 1e-6 // where passes are cheap
	closely = 1e-3 // where they are not
	// Nearly is close enough to compare minima, and to accept one where rounding allows no better.
	Nearly = 0.05
	// Roughly is close enough for a start.
	Roughly = 0.5
)

// Numbers of parameters up to which each kind of curvature is worth its cost.
const (
	// HessianLimit is for the Hessian, which costs a gradient for each parameter.
	HessianLimit = 30
	denseLimit   = 1000 // for any p × p matrix
)

// A Task is an objective to descend, with the means of doing so.
type Task struct {
	*objective.Problem
	Objective objective.Objective
	Optimizer solve.Optimizer

	// Batch is the number of rows in a minibatch, and Rate a constant step size. Zero leaves each to the Optimizer.
	Batch int
	Rate  float64

	// Frozen marks the entries of θ that may not move. It may be nil.
	Frozen []bool
	// Nonsmooth is set if the gradient does not tell all about some entries.
	Nonsmooth *Nonsmooth
	// Closed says that a minimum on the edge of an entry's range will do, since no standard errors are wanted.
	Closed bool
	// MaxRounds limits each descent, if it is not 0.
	MaxRounds int
	// Declared, if set, maps θ to the parameters that the user declared, of which messages should speak.
	Declared func(theta []float64) []float64
	// Progress, if set, is told of each step as it is taken.
	Progress func(search.Step)
}

// On returns the task on a Representative subsample.
func (t Task) On(rows int) Task {
	if rows >= t.Sample.N && t.Sample.Stream == nil {
		return t
	}
	return t.With(t.Representative(rows))
}

// With returns the task on other rows.
func (t Task) With(sample objective.Sample) Task {
	problem := *t.Problem
	problem.Sample = sample
	t.Problem, t.Objective = &problem, t.Objective.On(sample)
	return t
}

// Run descends from start, as closely as the cost of a pass allows. It does most of the travelling on minibatches or
// subsamples, and ends no higher than it began. Its error is search.ErrNoValue if the objective does not exist at the start.
func Run(ctx context.Context, task Task, start []float64) (*search.Trace, error) {
	return (&run{ctx: ctx}).descend(task, start)
}

func (r *run) descend(task Task, start []float64) (*search.Trace, error) {
	whole, near, sure := r.newDescent(task), start, true
	if task.Optimizer.Approach != nil {
		near, sure = whole.approach(start), false
	} else if !onePass(task.Objective) {
		near, sure = r.warmUp(task, start)
	}
	r.travelling = r.evaluations
	trace := whole.local(near, task.tolerance())
	doubtful := !slices.Equal(near, start) && (trace == nil || !trace.Minimum() || !sure)
	if doubtful && (trace == nil || whole.evaluate(start).value < trace.Objective) { // The few rows have misled.
		r.path = nil
		trace = whole.local(start, task.tolerance())
	}
	return r.finish(trace)
}

// Cautiously is Run after short steps from the start. From afar, the long steps of the first rounds can cross into
// a valley that leads nowhere. It returns nil for a task with too many parameters, or an Optimizer that only approaches.
func Cautiously(ctx context.Context, task Task, start []float64) (*search.Trace, error) {
	const steps = 200
	if len(start) > HessianLimit || task.Optimizer.Minimise == nil {
		return nil, nil
	}
	r := &run{ctx: ctx}
	few := r.newDescent(task.On(task.cheapRows()))
	first := few.locate(start)
	if first == nil {
		return r.finish(nil)
	}
	trace, err := r.descend(task, few.follow(start, heavyDamping, steps))
	if err == nil {
		trace.Rounds = slices.Insert(trace.Rounds, 0, first.round())
	}
	return trace, err
}

// Within descends from start, on all the task's rows, to within so many standard errors of a stationary point.
func Within(ctx context.Context, task Task, start []float64, tolerance float64) (*search.Trace, error) {
	r := &run{ctx: ctx}
	return r.finish(r.newDescent(task).local(start, tolerance))
}

// Survey returns the trace of a descent that stays at theta.
func Survey(ctx context.Context, task Task, theta []float64) (*search.Trace, error) {
	r := &run{ctx: ctx}
	d := r.newDescent(task)
	at := d.survey(theta, firstDamping)
	if at == nil {
		return r.finish(nil)
	}
	return r.finish(d.trace(at, []search.Round{at.round()}))
}

// A run is what the descents of one call share. It keeps its first error, after which every value is
// infinite and every matrix nil, so that each loop ends as it would at a point where the objective does not exist.
type run struct {
	ctx         context.Context
	err         error
	path        []search.Step
	evaluations int
	travelling  int // the evaluations before the descent on all rows
	metric      keptMetric
}

// ok keeps err, and reports whether the run may go on.
func (r *run) ok(err error) bool {
	r.err = cmp.Or(r.err, err, r.ctx.Err())
	return r.err == nil
}

func (r *run) finish(trace *search.Trace) (*search.Trace, error) {
	switch {
	case !r.ok(nil):
		return nil, r.err
	case trace == nil:
		return nil, search.ErrNoValue
	}
	trace.Path, trace.Evaluations, trace.Passes = r.path, r.evaluations, r.evaluations-r.travelling
	return trace, nil
}

// warmUp descends on ever larger subsamples, each of which leaves the next a few standard errors to go.
// It is not sure of its result if the model gave the start, and chance might explain what the subsamples gained on that.
func (r *run) warmUp(task Task, theta []float64) (_ []float64, sure bool) {
	const (
		rowsPerParameter = 20 // for the first subsample to have a minimum
		growth           = 16 // so that the next minimum is about 4 of its standard errors away
	)
	sure = !slices.Equal(theta, task.Start())
	most := task.Sample.N * 2 / growth // a larger subsample would save little
	if task.Sample.Stream != nil {     // any subsample in memory is cheaper than a pass
		most = growth*task.Sample.N - 1
	}
	for rows := max(task.cheapRows(), task.Rows(rowsPerParameter*task.Layout.Size())); rows <= most; rows *= growth {
		before := r.path
		trace := r.newDescent(task.On(rows)).local(theta, Roughly)
		if trace != nil && trace.Minimum() {
			theta = trace.Theta
			first := trace.Rounds[0]
			sure = sure || first.Value-trace.Objective > first.Scale/math.Sqrt(float64(rows))
		} else {
			r.path = before
		}
	}
	return theta, sure
}

// cheapRows returns the size of a subsample on which a pass costs next to nothing.
func (t Task) cheapRows() int {
	const paired, single = 1000, 2000
	if t.Objective.Traits().Pairs {
		return paired
	}
	return t.Rows(single)
}

// tolerance returns the distance at which to stop.
func (t Task) tolerance() float64 {
	const (
		fewRows, fewParameters = 10_000, 100 // up to which more digits cost no time that a user would notice
		plainParameters        = 10          // beyond which the distance grows with the root of their number
	)
	p := t.Layout.Size()
	if onePass(t.Objective) || t.Sample.N <= t.Rows(fewRows) && t.Sample.Stream == nil && p <= fewParameters {
		return exactly
	}
	return closely * math.Sqrt(max(1, float64(p)/plainParameters))
}

func onePass(obj objective.Objective) bool {
	_, is := obj.(objective.OnePass)
	return is
}
