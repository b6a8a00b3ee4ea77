package descend

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/float"
	"msd/internal/search"
	"msd/runtime/objective"
)

// A descent is a run on one task.
type descent struct {
	*run
	Task
	count float64    // of observations
	last  evaluation // since a round starts where the one before ended
	steps int        // that the Optimizer has taken
	watch search.Watch

	// Curvature only steers, so it is measured on a part of the rows.
	part       objective.Objective
	partRows   int
	spreadRows int // on which a large model measures the spread of its gradients
}

// An evaluation is the objective at one point. The value is +Inf unless it and the gradient are finite.
type evaluation struct {
	theta, gradient []float64
	value           float64
}

// partGrowth is the factor by which a part grows when it lacks the rows that matter.
const partGrowth = 8

func (r *run) newDescent(task Task) *descent {
	const (
		leastRows    = 500
		numbersEach  = 8 // in the data, for each parameter: enough for a regular metric
		passFraction = 8 // the Hessian on the part costs this fraction of a gradient on all rows
	)
	d := &descent{run: r, Task: task, count: task.Sample.Total(), watch: search.NewWatch(task.Problem, task.Objective)}
	p := task.Layout.Size()
	switch {
	case p > HessianLimit && task.Objective.Traits().Likelihood: // whose metric gains only one rank from a row
		d.takePart(max(task.Rows(leastRows), numbersEach*min(p, denseLimit)))
	case p > HessianLimit:
		d.takePart(max(task.Rows(leastRows), numbersEach*min(p/task.Model.Data.Size(), denseLimit)))
	case task.Sample.Stream != nil:
		d.takePart(task.Sample.N)
	case task.Objective.Traits().Pairs:
		d.takePart(task.cheapRows())
	default:
		d.takePart(max(task.cheapRows(), task.Sample.N/(passFraction*p)))
	}
	return d
}

// takePart chooses the part, which is the whole if it would be over half of it.
func (d *descent) takePart(rows int) {
	d.part, d.partRows = d.Objective, d.Sample.N
	if 2*rows < d.Sample.N || d.Sample.Stream != nil {
		sample := d.Sample.Subsample(rows, d.Seed+1)
		d.part, d.partRows = d.Objective.On(sample), sample.N
	}
}

// growPart gives the part more rows, and reports whether there were any.
func (d *descent) growPart() bool {
	if d.partRows == d.Sample.N || onePass(d.Objective) {
		return false
	}
	d.takePart(partGrowth * d.partRows)
	return true
}

// curvature returns the objective whose Hessian and Metric a survey uses, and whether it has all the rows.
func (d *descent) curvature() (obj objective.Objective, whole bool) {
	if onePass(d.Objective) {
		return d.Objective, true
	}
	return d.part, d.partRows == d.Sample.N && d.Sample.Stream == nil
}

// evaluate returns the value and the gradient, which is 0 in the frozen entries.
func (d *descent) evaluate(theta []float64) evaluation {
	if slices.Equal(theta, d.last.theta) {
		return d.last
	}
	e := evaluation{theta: theta, gradient: make([]float64, len(theta))}
	e.value = d.value(theta, e.gradient)
	for k, frozen := range d.Frozen {
		if frozen {
			e.gradient[k] = 0
		}
	}
	if !float.Finite(floats.Sum(e.gradient)) {
		e.value = math.Inf(1)
	}
	d.last = e
	return e
}

// value returns +Inf where the objective does not exist.
func (d *descent) value(theta, gradient []float64) float64 {
	if !d.ok(nil) || !float.Finite(floats.Sum(theta)) {
		return math.Inf(1)
	}
	d.evaluations++
	value, err := d.Objective.Evaluate(d.ctx, theta, gradient)
	if !d.ok(err) || !float.Finite(value) {
		return math.Inf(1)
	}
	return value
}

// matrix calls an objective's Hessian, Metric or Spread. It returns nil on an error.
func (r *run) matrix(of func(context.Context, []float64) (*mat.SymDense, error), theta []float64) *mat.SymDense {
	if !r.ok(nil) {
		return nil
	}
	m, err := of(r.ctx, theta)
	if !r.ok(err) {
		return nil
	}
	return m
}

// scale returns an objective's Scale, or 1 where the model is so flat that it has none.
func (r *run) scale(obj objective.Objective, theta []float64) float64 {
	scale, err := obj.Scale(r.ctx, theta)
	if !r.ok(err) || !(scale > 0) || !float.Finite(scale) {
		return 1
	}
	return scale
}

// record adds a step to the path.
func (d *descent) record(e evaluation) {
	step := search.Step{Theta: e.theta, Value: e.value, Rows: d.Sample.N}
	if d.Progress != nil {
		d.Progress(step)
	}
	d.ok(d.watch.Note(d.ctx, step))
	if len(e.theta) > denseLimit {
		step.Theta = nil
	}
	d.path = append(d.path, step)
}
