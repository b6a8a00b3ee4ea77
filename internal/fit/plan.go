package fit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"msd/diag"
	"msd/internal/float"
	"msd/internal/penalty"
	"msd/internal/search"
	"msd/runtime/objective"
)

// A Plan is a Method with its objective. It is not safe for concurrent use.
type Plan struct {
	Method
	Objective objective.Objective // without the penalty

	rough     []string // the parameters in which it is a staircase
	restarted bool
	pilot     search.Step // the best of any search that building the objective took
}

// Build makes the objective. Rows on the boundary of the domain give their terms as limits.
// An estimator that declines gives way to the best of the others.
func Build(ctx context.Context, m Method) (Plan, error) {
	m.Options.Stagef("preparing the objective")
	if m.Estimator.MayDecline && m.trains() {
		return m.buildOther(ctx, objective.Declined{Reason: "since training has no estimate to start from", Exact: true})
	}
	limited := m
	var err error
	if m.onBoundary {
		limited, err = m.withLimits(ctx, m.Start())
	}
	singular := err != nil && ctx.Err() == nil
	if err == nil && m.Estimator.MayDecline && m.onBoundary && m.Sample.Stream != nil {
		singular, err = m.checker.LacksLimits(ctx, m.Start())
	}
	switch {
	case m.Estimator.MayDecline && singular:
		return m.buildOther(ctx, objective.Declined{Reason: "since logp is not finite at some rows on the boundary"})
	case err != nil:
		return Plan{}, err
	}
	plan, err := build(ctx, limited)
	return m.unlessDeclined(ctx, plan, err)
}

func (m Method) unlessDeclined(ctx context.Context, plan Plan, err error) (Plan, error) {
	if declined, ok := errors.AsType[objective.Declined](err); ok {
		return m.buildOther(ctx, declined)
	}
	return plan, err
}

func (m Method) buildOther(ctx context.Context, declined objective.Declined) (Plan, error) {
	other, err := m.giveWay(declined)
	if err != nil {
		return Plan{}, err
	}
	return Build(ctx, other)
}

func build(ctx context.Context, m Method) (plan Plan, err error) {
	plan = Plan{Method: m, rough: m.checker.Smoothness(nil).Rough}
	if m.summed.method == m.Estimator.Name {
		plan.Objective = m.summed.objective.On(m.Sample)
		return plan, nil
	}
	problem, pilot := *m.Problem, &monitor{options: m.Options}
	problem.Pilot = pilot.notePilot
	if m.Options.Progress != nil {
		problem.Notify = func(notice *diag.Message) { m.Options.Progress(Event{Notice: m.Options.Spelling.Text(notice)}) }
	}
	plan.Objective, err = m.Estimator.Objective(ctx, &problem)
	if err != nil {
		return plan, pilot.stopped(ctx, Estimate{Plan: Plan{Method: m}}, err)
	}
	plan.Note, plan.pilot = cmp.Or(plan.Note, plan.Objective.Traits().Note), pilot.best
	return plan, nil
}

// withLimits returns the method on rows that are moved where their terms exist at theta only as limits.
func (m Method) withLimits(ctx context.Context, theta []float64) (Method, error) {
	sample, checker, err := m.checker.TakeLimits(ctx, theta, m.placeInMemory)
	m.Input, m.checker = m.Changed(func(p *objective.Problem) { p.Sample = sample }), checker
	return m, err
}

func buildWithLimits(ctx context.Context, m Method, theta []float64) (Plan, error) {
	m, err := m.withLimits(ctx, theta)
	if err != nil {
		return Plan{}, err
	}
	return build(ctx, m)
}

// Evaluate returns the objective plus the penalty, and fills gradient. If that needs limits at some rows, it returns the plan that takes them.
func (p Plan) Evaluate(ctx context.Context, theta, gradient []float64) (float64, Plan, error) {
	value, err := p.once().Evaluate(ctx, theta, gradient)
	if err != nil || float.Finite(value+floats.Sum(gradient)) {
		return value, p, err
	}
	limited, err := buildWithLimits(ctx, p.Method, theta)
	if err != nil {
		return value, p, err
	}
	value, err = limited.once().Evaluate(ctx, theta, gradient)
	if err == nil && !float.Finite(value) {
		err = errors.New("the objective is not finite at these values: give values at which logp exists for every row")
	}
	return value, limited, err
}

// once returns the objective plus the penalty, without the preparation that pays only over many values.
func (p Plan) once() objective.Objective {
	obj := p.Objective
	if p.Sample.Stream == nil { // A stream has been summed already.
		obj = objective.Direct(obj)
	}
	return penalty.Add(obj, p.Layout, p.Model.Penalty)
}

// penalised reports whether the model has a penalty that is not simply 0.
func (p Plan) penalised() bool { return p.Model.Penalty != nil && p.Model.Penalty.Parametric }

// checkSize refuses a sample with fewer numbers than there are parameters.
func checkSize(p Plan) error {
	size, rows := p.Layout.Size(), p.Sample.Total()
	switch {
	case size == 0:
		return errors.New("the model has no parameter to fit: declare one, as in `param mu: real`")
	case p.trains(): // which needs neither a covariance nor a number for each parameter
	case p.Options.StdErr == Yes && size > MaxCovariance && !p.penalised():
		return diag.Errorf("standard errors of %d parameters need matrices of %.1f GB each, and the limit is %d parameters: leave out %v",
			size, 8e-9*float64(size)*float64(size), MaxCovariance, askForStdErr)
	case p.Model.Penalty == nil && (rows < 2 && !p.isField() || rows*float64(p.Model.Data.Size()) < float64(size)):
		return fmt.Errorf("too few rows (%g) to determine the parameters (%d) and their errors: give more rows or fewer parameters", rows, size)
	}
	return nil
}
