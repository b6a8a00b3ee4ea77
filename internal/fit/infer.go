package fit

import (
	"context"
	"errors"

	"msd/diag"
	inference "msd/internal/infer"
)

const (
	// MaxStdErr is the most parameters for which standard errors are given unasked.
	MaxStdErr = 2000
	// MaxCovariance is the most for which they can be asked.
	MaxCovariance = 6000
)

var askForStdErr = diag.Option("stderr")

// A Fit is an Estimate with its uncertainty.
type Fit struct {
	Estimate
	Uncertainty *inference.Uncertainty // nil if it was not wanted, or would not be valid
	Reports     []inference.Report
}

func infer(ctx context.Context, e Estimate) (*Fit, error) {
	wanted := e.Options.StdErr == Yes || e.Options.StdErr != No && e.Layout.Size() <= MaxStdErr
	if wanted && e.Search.Converged() {
		e.Options.Stagef("standard errors")
		fit, err := withUncertainty(ctx, e)
		reason, unavailable := errors.AsType[inference.Unavailable](err)
		if !unavailable {
			return fit, err
		}
		e.Method = e.warned(diag.Errorf("%s", string(reason)))
	}
	return &Fit{Estimate: e, Reports: inference.Reports(e.Problem, e.Search.Theta)}, nil
}

func withUncertainty(ctx context.Context, e Estimate) (*Fit, error) {
	analysis, err := e.Analyse(ctx)
	if err != nil {
		return nil, err
	}
	uncertainty, err := analysis.Sandwich(ctx)
	if err != nil {
		return nil, err
	}
	warnings, err := analysis.Warnings(ctx, uncertainty, e.Place)
	e.Method = e.warned(warnings...)
	return &Fit{e, uncertainty, uncertainty.Reports}, err
}

// Analyse linearises the estimator about the estimate. Its error is an infer.Unavailable if that would not be valid.
func (e Estimate) Analyse(ctx context.Context) (*inference.Analysis, error) {
	switch {
	case !e.Search.Converged():
		return nil, inference.Unavailable("only a converged fit can be analysed")
	case e.penalised():
		return nil, inference.Unavailable("a penalised fit has no standard errors: the penalty biases the estimate, so intervals around it would not cover the truth")
	}
	estimate := inference.Estimate{Theta: e.found.Theta, Hessian: e.found.Hessian, Change: e.change, Rough: e.smoothness.Rough, Kinked: e.smoothness.Kinked}
	if e.task.Objective.Traits().Secant {
		estimate.Secant = e.task.Switches
	}
	return inference.New(ctx, e.task.Problem, e.task.Objective, estimate)
}
