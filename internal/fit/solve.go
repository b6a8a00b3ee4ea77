package fit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"msd/diag"
	"msd/internal/descend"
	"msd/internal/diagnose"
	"msd/internal/minimise"
	"msd/internal/path"
	"msd/internal/precondition"
	"msd/internal/search"
	"msd/internal/selection"
	"msd/internal/train"
	"msd/internal/validity"
	"msd/plugin"
	"msd/runtime/objective"
	optimizer "msd/runtime/solve"
)

// An Estimate is the point that the search of a Plan reached, in the declared parameters.
type Estimate struct {
	Plan
	Search  *minimise.Result
	Path    *path.Trace   // if one was asked for
	Trained *train.Result // if the optimiser trains

	Stability *selection.Stability // if it was asked for

	// The search itself ran in the parameters that suit it.
	change     *precondition.Change
	task       minimise.Task
	monitor    *monitor
	found      *minimise.Result
	smoothness validity.Smoothness // at the estimate
}

// Err returns nil for an estimate to trust, and otherwise ErrNoEstimate with the reason.
func (e Estimate) Err() error {
	if e.Search.Converged() {
		return nil
	}
	return diag.Errorf("%w: %w", ErrNoEstimate, e.Search.Failure)
}

func solve(ctx context.Context, plan Plan) (Estimate, error) {
	plan.Options.Stagef("fitting")
	if plan.trains() {
		return solveByTraining(ctx, plan)
	}
	if plan.Options.Path != "" {
		return solvePath(ctx, plan)
	}
	balanced := precondition.Balance(plan.Problem, plan.Objective)
	if balanced != nil {
		e, same, err := solveBalanced(ctx, plan, balanced)
		if same || err != nil {
			return e, err
		}
	}
	return solveAs(ctx, plan, plan.Problem)
}

// solveAs searches a problem that stands for the plan's own.
func solveAs(ctx context.Context, plan Plan, problem *objective.Problem) (Estimate, error) {
	e, err := preconditioned(ctx, plan, problem)
	if err != nil {
		return Estimate{}, err
	}
	found, err := minimise.Run(ctx, e.task)
	if err != nil {
		return Estimate{}, e.monitor.stopped(ctx, e, err)
	}
	return e.at(found), nil
}

// solveBalanced reports whether the estimate with the columns weighed alike is the same as the plan's own.
func solveBalanced(ctx context.Context, plan Plan, balanced *objective.Problem) (e Estimate, same bool, err error) {
	if e, err = solveAs(ctx, plan, balanced); err != nil || !e.Search.Converged() {
		return e, false, err
	}
	e.Search = new(*e.Search)
	e.Search.Objective, same, err = precondition.IsStationary(ctx, plan.Problem, plan.Objective, e.Search.Theta)
	return e, same, err
}

// preconditioned returns an Estimate that has its task, and no result yet.
func preconditioned(ctx context.Context, plan Plan, problem *objective.Problem) (Estimate, error) {
	e := Estimate{Plan: plan, change: precondition.Find(problem), monitor: &monitor{options: plan.Options}}
	var err error
	e.task, err = plan.task(e.monitor)
	e.task.Problem, e.task.Declared = e.change.Rewrite(problem), e.change.Declared
	if err == nil && e.task.Problem != plan.Problem {
		e.task.Objective, err = plan.Estimator.Objective(ctx, e.task.Problem)
	}
	return e, err
}

// task returns the minimisation in the declared parameters. The first optimiser that was registered is the default.
func (p Plan) task(m *monitor) (minimise.Task, error) {
	o := p.Options
	chosen, err := Find[optimizer.Optimizer](p.Registry, cmp.Or(o.Optimizer, plugin.Names[optimizer.Optimizer](p.Registry)[0]))
	return minimise.Task{
		Task:  descend.Task{Problem: p.Problem, Objective: p.Objective, Optimizer: chosen, Batch: o.Batch, Rate: o.Step, Closed: o.StdErr == No, Progress: m.note},
		Named: o.Optimizer != "", Rough: p.rough, Switches: p.checker.Switches(),
	}, err
}

// at returns the estimate with the result of its task.
func (e Estimate) at(found *minimise.Result) Estimate {
	e.found, e.Search = found, e.declared(found)
	e.smoothness = e.checker.Smoothness(e.Search.Theta)
	return e
}

func (e Estimate) declared(found *minimise.Result) *minimise.Result {
	if e.change == nil {
		return found
	}
	result := *found
	result.Theta, result.Path = e.change.Declared(found.Theta), slices.Clone(found.Path)
	result.Hessian, result.Rounds = nil, nil
	for k, step := range result.Path {
		result.Path[k].Theta = e.change.Declared(step.Theta)
	}
	return &result
}

// Repeat searches again on other rows, from the estimate and by the plan that led to it.
// It returns nil if that finds no estimate. It is safe for concurrent use.
func (e Estimate) Repeat(ctx context.Context, sample objective.Sample) ([]float64, error) {
	task := e.task
	task.Task = task.With(sample)
	task.Progress = nil
	if e.Trained != nil {
		return retrain(ctx, task.Task)
	}
	found, err := minimise.From(ctx, task, e.found.Theta)
	switch {
	case errors.Is(err, search.ErrNoValue), err == nil && !found.Converged():
		return nil, nil
	case err != nil:
		return nil, err
	}
	return e.change.Declared(found.Theta), nil
}

// verify checks that the method is valid where the search ended. If it is not, that may be why a parameter escaped.
func verify(e Estimate) Estimate {
	verdict := e.Search.Verdict
	if !verdict.Converged() && verdict.Cause != diagnose.Runaway && verdict.Cause != diagnose.Constraint && !e.Model.SupportMoves() {
		return e
	}
	warnings, invalid := e.CheckAt(e.Search.Theta)
	switch {
	case verdict.Converged() && invalid != nil:
		verdict = diagnose.Verdict{Cause: diagnose.Invalid, Failure: diag.Errorf("%w", invalid)}
	case invalid != nil:
		verdict.Failure = diag.Errorf("%w\n%w", verdict.Failure, invalid)
	}
	if e.Search.Converged() {
		e.Method = e.warned(warnings...)
	}
	if verdict.Edge != nil {
		e.Method = e.warned(verdict.Edge)
	}
	e.Search = &minimise.Result{Trace: e.Search.Trace, Verdict: verdict}
	return e
}
