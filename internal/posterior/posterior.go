// Package posterior is generalised Bayesian inference, with an estimator's objective D in the place of a log-likelihood
// (Matsubara, Knoblauch, Briol and Oates, 2022 and 2024). For a given β the posterior is exp(prior - β n D).
//
// By default the loss β n D is calibrated, so that its curvature is the inverse of the estimate's covariance (calibrate.go).
// A quadratic loss and a normal prior give a normal posterior (exact.go). Any other is sampled in the parameters' chart
// (density.go), and its draws are checked (sample.go, diagnostics.go).
package posterior

import (
	"cmp"
	"context"
	"fmt"

	"msd/diag"
	"msd/internal/fit"
	"msd/internal/float"
	"msd/internal/mcmc"
	"msd/runtime/objective"
)

const (
	// defaultDraws give a mean to within about 2% of a standard deviation. Fewer than leastDraws cannot show whether chains agree.
	defaultDraws, leastDraws = 4000, 1000
)

var betaOption = diag.Option("beta")

// Settings are those of package msd, which documents them.
type Settings struct {
	Beta  float64
	Draws int
}

// A Calibration says how the loss was weighted.
type Calibration string

// The calibrations.
const (
	None      Calibration = "none"      // β was given
	Curvature Calibration = "curvature" // the loss was stretched, direction by direction
	Normal    Calibration = "normal"    // the loss was replaced by the quadratic that has the estimate's covariance
)

// A Posterior holds draws of the parameters and the reports.
type Posterior struct {
	fit.Plan
	Beta        float64
	Calibration Calibration
	Exact       bool // whether the draws are independent ones from a known distribution

	Chains     int
	Quantities []Quantity
	// Failure says why the draws are not to be trusted, and is nil if they are.
	Failure error
}

// Run returns the posterior of the model's parameters. Its error is fit.ErrNoEstimate if there is none to draw from.
func Run(ctx context.Context, request fit.Request, s Settings) (*Posterior, error) {
	s.Draws = cmp.Or(s.Draws, defaultDraws)
	plan, err := prepare(ctx, request, s)
	if err != nil {
		return nil, err
	}
	found, err := fit.Run(ctx, plan)
	if err != nil {
		return nil, err
	}
	t := newTarget(found, s.Beta)
	if s.Beta == 0 {
		if err := t.calibrate(ctx, found); err != nil {
			return nil, err
		}
	} else {
		t.Warnings = plan.Warnings // The others are about the estimate and its errors.
	}
	t.Options.Stagef("drawing from the posterior")
	result, err := t.exact(ctx, s.Draws)
	if result == nil && err == nil {
		result, err = t.sample(ctx, s.Draws)
	}
	return result, err
}

func prepare(ctx context.Context, request fit.Request, s Settings) (fit.Plan, error) {
	switch {
	case s.Beta < 0 || !float.Finite(s.Beta):
		return fit.Plan{}, diag.Errorf("%v must be a positive number, not %v", betaOption, s.Beta)
	case request.Options.Statistic != "" && request.Options.Statistic != objective.V:
		return fit.Plan{}, diag.Errorf("a posterior takes the V-statistic, since the others can fall without bound: leave out %v", diag.Option("statistic"))
	case request.Options.Path != "":
		return fit.Plan{}, diag.Errorf("a posterior has no path: leave out %v", diag.Option("path"))
	}
	request.Options.Statistic, request.Options.StdErr = objective.V, ""
	input, err := fit.Read(ctx, request)
	if err != nil {
		return fit.Plan{}, err
	}
	width := 1
	for _, param := range input.Model.Params {
		width += param.Size()
	}
	for _, report := range input.Model.Reports {
		width += report.Value.Size()
	}
	switch {
	case input.Layout.Size() > fit.MaxStdErr:
		return fit.Plan{}, fmt.Errorf("a posterior takes at most %d parameters, and the model has %d", fit.MaxStdErr, input.Layout.Size())
	case s.Draws < leastDraws || s.Draws > mcmc.MaxValues/width:
		return fit.Plan{}, diag.Errorf("the number of draws (%v) must be from %d to %d, not %d", diag.Option("draws"), leastDraws, mcmc.MaxValues/width, s.Draws)
	case s.Beta == 0 && input.Model.Penalty != nil && input.Model.Penalty.Parametric:
		return fit.Plan{}, input.Model.Spans["penalty"].Errorf("a loss with a penalty cannot be calibrated: write the penalty as a prior, or give %v", betaOption)
	}
	return fit.Prepare(ctx, input)
}

// errImproper is wrapped by the reasons why a posterior has no finite mass.
var errImproper = fmt.Errorf("%w: the posterior is improper", fit.ErrNoEstimate)

func improper(why string) error {
	return fmt.Errorf("%w, since %s: give the model a prior that falls off, as in `prior = -mu^2 / 200 - sigma / 10`", errImproper, why)
}
