package validity

import (
	"context"

	"msd/diag"
	"msd/runtime/objective"
)

// Old serves the callers that name the estimator in each call and let TakeLimits change their problem.
type Old struct {
	checker *Checker
	spell   diag.Spelling
}

// New returns an Old for the problem.
func New(p *objective.Problem, all []objective.Estimator, spell diag.Spelling) *Old {
	return &Old{Check(p, objective.Estimator{}, all), spell}
}

// Findings are what the checks learn of an estimator that they do not refuse.
type Findings struct{ Warnings, Rough []string }

// DefaultMethod names the method for a model that names none.
func (o *Old) DefaultMethod() (name, reason string) {
	switch model := o.checker.model; {
	case model.Data.Space.Discrete:
		return "mpf", "the data are discrete"
	case model.HasKernel:
		return "dksd", "the model has a kernel"
	}
	if doubt := o.checker.For(objective.Estimator{Name: "dsm", Stein: true, UsesDiffusion: true}).Doubt(); doubt != "" {
		return "dksd", doubt
	}
	return "dsm", ""
}

// Before is Checker.Before.
func (o *Old) Before(est objective.Estimator) (Findings, error) {
	warnings, err := o.checker.For(est).Before()
	if err != nil {
		return Findings{}, err
	}
	return Findings{append([]string(nil), o.spell.Texts(warnings)...), o.Rough(est)}, nil
}

// After is Checker.After.
func (o *Old) After(est objective.Estimator, theta []float64) ([]string, error) {
	warnings, failure := o.checker.For(est).After(theta)
	if failure != nil {
		failure = diag.Errorf("%s", o.spell.Text(failure))
	}
	return o.spell.Texts(warnings), failure
}

// Rough is part of Checker.Smoothness.
func (o *Old) Rough(est objective.Estimator) []string { return o.SmoothnessAt(est, nil).Rough }

// HasMovingPole is part of Checker.Smoothness.
func (o *Old) HasMovingPole(est objective.Estimator, theta []float64) bool {
	return o.SmoothnessAt(est, theta).Pole
}

// SmoothnessAt is Checker.Smoothness.
func (o *Old) SmoothnessAt(est objective.Estimator, theta []float64) Smoothness {
	return o.checker.For(est).Smoothness(theta)
}

// TakeLimits is Checker.TakeLimits, but changes the problem.
func (o *Old) TakeLimits(ctx context.Context, est objective.Estimator, theta []float64, place func(row int) string) (err error) {
	o.checker.problem.Sample, o.checker, err = o.checker.For(est).TakeLimits(ctx, theta, place)
	return err
}
