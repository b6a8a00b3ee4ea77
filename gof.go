package msd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"msd/internal/float"
	"msd/internal/gof"
	"msd/internal/mcmc"
	"msd/internal/value"
	"msd/runtime/data"
	"msd/runtime/objective"
	"msd/runtime/stein"
)

// discrepancy is the method whose objective is the statistic.
const discrepancy = "dksd"

// A Test is the outcome of a kernel Stein test of goodness of fit.
type Test struct {
	// Statistic is the objective of dksd. Its mean is 0 if the model is right.
	Statistic  Real `json:"statistic"`
	PValue     Real `json:"p_value"`
	N          int  `json:"n"`
	Replicates int  `json:"replicates"`

	// Method is the one that estimated the parameters, or empty if they were given.
	Method   string       `json:"method,omitempty"`
	At       Values       `json:"at"`
	Warnings []string     `json:"warnings"`
	Data     data.Summary `json:"data"`
}

// Test asks whether the data could have come from the model at the given values, which must not have been fitted
// to the same data. With nil values it asks whether they could at any values, which it estimates as Fit would.
func (m *Model) Test(ctx context.Context, d Data, at Values, options Options) (*Test, error) {
	options.StdErr, options.Stream = No, No
	if at != nil {
		options.Method, options.Statistic = discrepancy, objective.U
	}
	p, err := m.Prepare(ctx, d, options)
	switch {
	case err != nil:
		return nil, err
	case p.Model.Data.Space.Discrete:
		return nil, p.Model.Data.Span.Errorf("the test takes derivatives in %s, which %s data do not have", p.Model.Data.Name, p.Model.Data.Space.Name)
	case at != nil:
		return p.test(ctx, at, nil)
	case p.Layout.Size() == 0:
		return m.Test(ctx, d, Values{}, options)
	}
	fit, err := p.Fit(ctx)
	if err != nil {
		return nil, err
	}
	search, err := p.searchOptions()
	if err != nil {
		return nil, err
	}
	kernel, err := p.asDiscrepancy(ctx)
	if err != nil {
		return nil, err
	}
	return kernel.test(ctx, fit.Estimate, &gof.Fitting{Objective: p.Objective, Options: search})
}

// asDiscrepancy returns the same problem with the statistic for its objective.
func (p *Problem) asDiscrepancy(ctx context.Context) (*Problem, error) {
	if p.Estimator.Name == discrepancy && p.Statistic == objective.U {
		return p, nil
	}
	other, inner := *p, *p.Problem
	other.Problem, other.options.Method, inner.Statistic = &inner, discrepancy, objective.U
	if err := other.chooseMethod(); err != nil {
		return nil, err
	}
	return &other, other.build(ctx)
}

// test runs the test on a problem whose method is the discrepancy. The fitting is nil if the values are fixed.
func (p *Problem) test(ctx context.Context, at Values, fitting *gof.Fitting) (*Test, error) {
	theta, err := value.Pack(p.Model, at)
	if err != nil {
		return nil, err
	}
	statistic, err := p.Objective.Evaluate(ctx, theta, nil)
	if err == nil && !float.Finite(statistic) {
		if _, err = p.Eval(ctx, at); err == nil { // which takes limits at the rows to blame, or names them
			statistic, err = p.Objective.Evaluate(ctx, theta, nil)
		}
	}
	var warnings []string
	if err == nil && !p.options.NoChecks {
		warnings, err = p.checker.After(p.Estimator, theta)
	}
	if err != nil {
		return nil, err
	}
	p.options.report(Event{Stage: "bootstrap"})
	test := gof.Test{
		Problem: p.Problem, Theta: theta, Statistic: statistic,
		Operator: stein.NewOperator(p.Model, true), Discrepancy: p.Objective,
	}
	result, err := test.Run(ctx, fitting)
	if errors.Is(err, mcmc.ErrImproper) {
		return nil, fmt.Errorf("%w: the fitted density cannot be normalised, so it is not the data's, and no replicates can be drawn from it for a p-value", ErrNoEstimate)
	}
	if err != nil {
		return nil, err
	}
	t := &Test{
		Statistic: Real(statistic), PValue: Real(result.PValue), N: int(p.Count()), Replicates: result.Replicates,
		At: p.Unpack(theta), Warnings: append([]string{}, slices.Concat(p.Warnings, warnings, result.Warnings)...), Data: p.Summary,
	}
	if fitting != nil {
		t.Method = fitting.Options.Estimator.Name
	}
	return t, nil
}

// String returns the outcome in words.
func (t *Test) String() string {
	parameters, bootstrap := "fixed", "wild"
	if t.Method != "" {
		parameters, bootstrap = "estimated by "+t.Method, "parametric"
	}
	verdict := "At the 5% level, the test does not reject the model."
	if t.PValue <= 0.05 {
		verdict = "At the 5% level, the test rejects the model."
	}
	return fmt.Sprintf("%s\nkernel Stein test, with the parameters %s\n\nstatistic  %.6g\np-value    %.3g (%d replicates of the %s bootstrap)\n\n%s\n",
		strings.TrimSpace(t.Data.String()), parameters, t.Statistic, t.PValue, t.Replicates, bootstrap, verdict)
}
