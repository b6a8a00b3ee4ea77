package fit

import (
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"msd/diag"
	"msd/internal/float"
	"msd/internal/penalty"
	"msd/runtime/objective"
)

// A Plan is a Method with its objective. It is not safe for concurrent use.
type Plan struct {
	Method
	Objective objective.Objective // without the penalty

	rough     []string // the parameters in which it is a staircase
	restarted bool
}

// Build makes the objective. Rows on the boundary of the domain give their terms as limits.
func Build(ctx context.Context, m Method) (Plan, error) {
	if m.onBoundary {
		return withLimits(ctx, m, m.Start())
	}
	return build(ctx, m)
}

func build(ctx context.Context, m Method) (plan Plan, err error) {
	plan = Plan{Method: m, rough: m.checker.Smoothness(nil).Rough}
	if m.summed.method == m.Estimator.Name {
		plan.Objective = m.summed.objective.On(m.Sample)
		return plan, nil
	}
	problem := *m.Problem
	if m.Options.Progress != nil {
		problem.Notify = func(notice *diag.Message) { m.Options.Progress(Event{Notice: m.Options.Spelling.Text(notice)}) }
	}
	plan.Objective, err = m.Estimator.Objective(ctx, &problem)
	return plan, err
}

// withLimits builds the objective on rows that are moved where their terms exist at theta only as limits.
func withLimits(ctx context.Context, m Method, theta []float64) (Plan, error) {
	sample, checker, err := m.checker.TakeLimits(ctx, theta, m.placeInMemory)
	if err != nil {
		return Plan{}, err
	}
	m.Input, m.checker = m.Changed(func(p *objective.Problem) { p.Sample = sample }), checker
	return build(ctx, m)
}

// Evaluate returns the objective plus the penalty, and fills gradient. If that needs limits at some rows, it returns the plan that takes them.
func (p Plan) Evaluate(ctx context.Context, theta, gradient []float64) (float64, Plan, error) {
	value, err := p.once().Evaluate(ctx, theta, gradient)
	if err != nil || float.Finite(value+floats.Sum(gradient)) {
		return value, p, err
	}
	limited, err := withLimits(ctx, p.Method, theta)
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
	case p.Options.StdErr == Yes && size > MaxCovariance && !p.penalised():
		return diag.Errorf("standard errors of %d parameters need matrices of %.1f GB each, and the limit is %d parameters: leave out %v",
			size, 8e-9*float64(size)*float64(size), MaxCovariance, askForStdErr)
	case p.Model.Penalty == nil && (rows < 2 || rows*float64(p.Model.Data.Size()) < float64(size)):
		return fmt.Errorf("too few rows (%g) to determine the parameters (%d) and their errors: give more rows or fewer parameters", rows, size)
	}
	return nil
}
