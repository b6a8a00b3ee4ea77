// Package minimise finds the minimum of an objective plus a penalty, in three stages: start, solve and diagnose.
package minimise

import (
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/descend"
	"msd/internal/diagnose"
	"msd/internal/float"
	"msd/internal/penalty"
	"msd/internal/search"
	"msd/internal/sparse"
	"msd/internal/start"
	"msd/internal/transform"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A Task is an objective, without the model's penalty, and the means of minimising it.
type Task struct {
	descend.Task
	// Named says that the user chose the Optimizer, which then replaces a closed form too.
	Named bool
	// Rough names the parameters in which the objective is a staircase, and Switches all those that move a kink.
	Rough, Switches []string
}

// A Result is the point that a search reached, with the verdict on it. Failing to find an estimate is no error.
type Result struct {
	search.Trace
	diagnose.Verdict
}

// Run minimises the objective plus the model's penalty, from starts of its own.
func Run(ctx context.Context, task Task) (*Result, error) { return From(ctx, task, nil) }

// From is Run from one start, unless that is nil.
func From(ctx context.Context, task Task, guess []float64) (*Result, error) {
	pen, err := penalty.NewSplitter(task.Problem).Split(task.Model)
	if err != nil {
		return nil, err
	}
	return New(task).Minimise(ctx, pen, guess, sparse.Exactly)
}

// A Minimiser minimises one objective under one penalty after another, and keeps what they share.
type Minimiser struct {
	Task
	formula   symbolic.Expr       // the smooth part of the latest penalty
	smooth    objective.Objective // the objective plus that
	quadratic *sparse.Quadratic   // of smooth, or nil
	secants   sparse.Secants      // of smooth
}

// New returns a Minimiser for the task. It is not safe for concurrent use.
func New(task Task) *Minimiser {
	if task.isWideLasso() {
		task.Objective = objective.Direct(task.Objective)
	}
	return &Minimiser{Task: task, formula: symbolic.Num(0), smooth: task.Objective}
}

// isWideLasso reports whether the task is a regression with kinks whose quadratic would be large, and larger than its data.
func (t Task) isWideLasso() bool {
	const wide = 2 * sparse.MaxDense
	width := t.Layout.Size() / t.Model.Data.Size()
	if width <= max(wide, t.Sample.N) || len(t.Model.Given) == 0 || t.Sample.Stream != nil || t.Objective.Traits().Pairs {
		return false
	}
	pen, err := penalty.NewSplitter(t.Problem).Split(t.Model)
	return err == nil && !pen.Empty() // The search reports the error.
}

// Minimise starts from guess, unless that is nil. The tolerance is one of package sparse, for a penalty with kinks.
func (m *Minimiser) Minimise(ctx context.Context, pen penalty.Penalty, guess []float64, tolerance float64) (*Result, error) {
	solver, err := m.Solver(pen)
	if err != nil {
		return nil, err
	}
	var result *Result
	switch solver {
	case ClosedForm, CoordinateDescent:
		result, err = m.solveQuadratic(ctx, pen.Kinks, guess, tolerance)
	case ProximalNewton:
		result, err = m.solveProximally(ctx, pen.Kinks, guess, tolerance)
	default:
		result, err = m.descend(ctx, guess)
	}
	if err == nil && solver == ClosedForm && m.Closed && result.Cause == diagnose.Constraint { // The minimum on the edge has no closed form.
		solver = m.Optimizer.Name
		result, err = m.descend(ctx, guess)
	}
	if err != nil {
		return nil, err
	}
	if pen.Empty() {
		result.Objective += pen.Constant
	}
	result.Solver = solver
	transform.Wrap(m.Model.Params, m.Layout, result.Theta)
	return result, nil
}

func (m *Minimiser) judge(ctx context.Context, trace *search.Trace) (*Result, error) {
	task := m.Task.Task
	task.Objective = m.smooth
	verdict, err := diagnose.Judge(ctx, task, trace)
	return &Result{*trace, verdict}, err
}

func (m *Minimiser) solveQuadratic(ctx context.Context, kinks *penalty.Kinks, guess []float64, tolerance float64) (_ *Result, err error) {
	if m.quadratic == nil || !m.quadratic.Serves(kinks) {
		if m.quadratic, err = sparse.NewQuadratic(ctx, m.Problem, m.smooth.(objective.Linear), kinks); err != nil {
			return nil, err
		}
	}
	var trace *search.Trace
	if kinks.Empty() {
		trace, err = m.quadratic.ClosedForm(ctx)
	} else {
		trace, err = m.quadratic.CoordinateDescent(ctx, kinks, guess, tolerance)
	}
	if err != nil && trace != nil && m.Progress != nil { // It was stopped on the way.
		m.Progress(search.Step{Theta: trace.Theta, Value: trace.Objective, Rows: m.Sample.N})
	}
	if err != nil {
		return nil, err
	}
	return m.judge(ctx, trace)
}

// Grows reports whether a fit with kinks should grow from its start, and not shrink from the minimum without them.
// That minimum is slow to find in a large model, and may not exist. But a parameter that enters logp as a product has no
// slope at 0, and one that is not linear in it may have many minima, so a model of middling size grows only if it is linear.
func (t Task) Grows() bool {
	size := t.Layout.Size()
	if size <= sparse.MaxHessian || size > sparse.MaxDense {
		return size > sparse.MaxDense
	}
	_, linear := symbolic.SeparateLinear(t.Model.LogP)
	return linear
}

// sloped returns the first start at which the objective has a slope in every parameter that has kinks, or nil.
func (m *Minimiser) sloped(ctx context.Context, kinks *penalty.Kinks) ([]float64, error) {
	const rows = 200 // since what is asked is whether the slope is 0 for any data
	few := m.On(rows).Objective
	hasSlope := func(theta []float64) (bool, error) {
		gradient := make([]float64, len(theta))
		value, err := few.Evaluate(ctx, theta, gradient)
		held := kinks.Held()
		for k := range m.Layout.Vars {
			from, to := m.Layout.Range(k)
			if slices.Contains(held[from:to], true) && floats.Norm(gradient[from:to], 1) == 0 {
				return false, err
			}
		}
		return float.Finite(value + floats.Sum(gradient)), err
	}
	if ok, err := hasSlope(m.Start()); ok || err != nil {
		return m.Start(), err
	}
	for theta, err := range start.Guesses(ctx, m.Task.Task) {
		if err != nil {
			return nil, err
		}
		if ok, err := hasSlope(theta); ok || err != nil {
			return theta, err
		}
	}
	return nil, nil
}

// solveProximally starts from guess, or else as Grows says.
func (m *Minimiser) solveProximally(ctx context.Context, kinks *penalty.Kinks, guess []float64, tolerance float64) (_ *Result, err error) {
	if guess == nil && m.Grows() {
		if guess, err = m.sloped(ctx, kinks); err != nil {
			return nil, err
		}
	}
	if guess == nil {
		seeker := *m
		seeker.Progress = search.As(search.Trial, m.Progress) // whose values lack the kinks
		smooth, err := seeker.descend(ctx, nil)
		if err != nil {
			return nil, err
		}
		guess = smooth.Theta
		if !smooth.Converged() {
			guess = smooth.Rounds[0].Theta
		}
	}
	trace, err := sparse.ProximalNewton(ctx, m.Problem, m.smooth, kinks, guess, tolerance, &m.secants, m.Progress)
	if err != nil {
		return nil, err
	}
	return m.judge(ctx, trace)
}

// descend tries one start after another. It returns the first estimate that one leads to, or else the first failure.
func (m *Minimiser) descend(ctx context.Context, guess []float64) (failure *Result, err error) {
	task := m.descent(ctx)
	starts := start.Candidates(ctx, task)
	if guess != nil {
		starts = func(yield func([]float64, error) bool) { yield(guess, nil) }
	}
	for theta, err := range starts {
		var result *Result
		if err == nil {
			result, err = m.descendFrom(ctx, task, theta)
		}
		if errors.Is(err, search.ErrNoValue) {
			continue
		}
		if err != nil || result.Converged() && improves(ctx, task, result, failure) {
			return result, err
		}
		if failure == nil {
			failure = result
		}
	}
	if failure == nil {
		return nil, search.ErrNoValue
	}
	return failure, nil
}

// descendFrom descends from one start, and if that leads nowhere, does so again with more caution.
func (m *Minimiser) descendFrom(ctx context.Context, task descend.Task, theta []float64) (*Result, error) {
	trace, err := descend.Run(ctx, task, theta)
	if err != nil {
		return nil, err
	}
	first, err := m.judge(ctx, trace)
	if err != nil || first.Converged() || !first.Comparable() {
		return first, err
	}
	trace, err = descend.Cautiously(ctx, task, theta)
	if err != nil && !errors.Is(err, search.ErrNoValue) {
		return nil, err
	}
	if trace == nil || !trace.Minimum() {
		return first, nil
	}
	second, err := m.judge(ctx, trace)
	if err != nil || second.Converged() && improves(ctx, task, second, first) {
		return second, err
	}
	return first, nil
}

// improves reports whether a minimum fits better than a failed search did, at its end or, if that means nothing, at its start.
// One that does not would only hide the failure.
func improves(ctx context.Context, task descend.Task, minimum, failure *Result) bool {
	if failure == nil {
		return true
	}
	rival := failure.Rounds[0].Theta
	if failure.Comparable() {
		rival = failure.Theta
	}
	own, errOwn := start.Misfit(ctx, task, minimum.Theta)
	other, errOther := start.Misfit(ctx, task, rival)
	return errOwn == nil && errOther == nil && own <= other
}

// descent returns the task for the Optimizer.
func (m *Minimiser) descent(ctx context.Context) descend.Task {
	task := m.Task.Task
	task.Objective = m.smooth
	switch {
	case len(m.Rough) > 0:
		task.Nonsmooth = start.Nonsmooth(ctx, task, m.Rough, true)
	case len(m.Switches) > 0:
		task.Nonsmooth = start.Nonsmooth(ctx, task, m.Switches, false)
	}
	return task
}
