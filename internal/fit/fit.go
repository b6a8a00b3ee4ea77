// Package fit is the pipeline from a model and its data to an estimate, which every command uses.
//
// Each stage takes the value that the one before returned, and returns a new one that contains it:
//
//	Request → Input → Method → Plan → Estimate → Fit
//
// No stage changes what it was given. Where a search shows that the plan was wrong, amend returns another plan.
package fit

import (
	"context"
	"errors"
)

// ErrNoEstimate reports a search that ran but found no estimate to trust.
var ErrNoEstimate = errors.New("no estimate to trust")

// Prepare runs the stages that need no search, after Read.
func Prepare(ctx context.Context, input Input) (Plan, error) {
	method, err := Choose(input) // the estimator
	if err != nil {
		return Plan{}, err
	}
	method, err = Check(method) // that it is valid for the model
	if err != nil {
		return Plan{}, err
	}
	return Build(ctx, method) // its objective
}

// Run runs the rest. Finding no estimate to trust is no error: see the Fit's Verdict.
// If the context ends, the error of either function may hold a Fit: see Salvage.
func Run(ctx context.Context, plan Plan) (*Fit, error) {
	if err := checkSize(plan); err != nil {
		return nil, err
	}
	if err := checkSelection(plan); err != nil {
		return nil, err
	}
	if err := CheckNetwork(plan.Input); err != nil {
		return nil, err
	}
	plan, err := checkUnits(plan)
	if err != nil {
		return nil, err
	}
	estimate, err := solveAndAmend(ctx, plan)
	if _, holdsFit := errors.AsType[*Stopped](err); err != nil && !holdsFit {
		err = (&monitor{best: plan.pilot}).stopped(ctx, Estimate{Plan: plan}, err)
	}
	if err != nil {
		return nil, err
	}
	estimate = suggestTraining(verify(estimate)) // that the method is valid there
	return infer(ctx, estimate)                  // standard errors and reports
}

// solveAndAmend ends, since each kind of amendment is made at most once.
func solveAndAmend(ctx context.Context, plan Plan) (Estimate, error) {
	plan, _, err := avoidPoles(ctx, plan, nil)
	for err == nil {
		estimate, failure := solve(ctx, plan) // precondition, start, descend and diagnose
		var amended bool
		plan, amended, err = amend(ctx, plan, estimate, failure)
		if err == nil && !amended {
			return estimate, failure
		}
	}
	return Estimate{}, err
}
