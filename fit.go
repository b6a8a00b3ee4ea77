package msd

import (
	"context"
	"strings"

	"msd/internal/fit"
	"msd/internal/guard"
	"msd/internal/present"
	"msd/internal/value"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// ErrNoEstimate reports a search that ran but found no estimate to trust.
// The Fit that comes with it holds what was reached.
var ErrNoEstimate = fit.ErrNoEstimate

// Fit estimates the model's parameters from the data.
func (m *Model) Fit(ctx context.Context, d Data, options Options) (*Fit, error) {
	p, err := m.Prepare(ctx, d, options)
	if err != nil {
		return nil, err
	}
	return p.Fit(ctx)
}

// Eval returns the objective of the model for the data, at the given values.
func (m *Model) Eval(ctx context.Context, d Data, at Values, options Options) (*Evaluation, error) {
	p, err := m.Prepare(ctx, d, options)
	if err != nil {
		return nil, err
	}
	return p.Eval(ctx, at)
}

// A Problem is a model joined to its data, with a method that is valid for it. It is not safe for concurrent use.
type Problem struct {
	*objective.Problem
	Estimator objective.Estimator
	Objective objective.Objective

	source  *Model
	reading data.Request
	plan    fit.Plan
}

// Prepare reads the data, checks it and the method, and builds the objective.
func (m *Model) Prepare(ctx context.Context, d Data, options Options) (_ *Problem, err error) {
	defer guard.Recover(&err)
	request, err := m.newRequest(d, options)
	if err != nil {
		return nil, err
	}
	input, err := fit.Read(ctx, request)
	if err != nil {
		return nil, err
	}
	plan, err := fit.Prepare(ctx, input)
	if err != nil {
		return nil, err
	}
	return Problem{source: m, reading: d.Request}.with(plan), nil
}

func (p Problem) with(plan fit.Plan) *Problem {
	p.plan, p.Problem, p.Estimator, p.Objective = plan, plan.Problem, plan.Estimator, plan.Objective
	return &p
}

// Fit estimates the parameters. If its error is ErrNoEstimate, the Fit is there too.
func (p *Problem) Fit(ctx context.Context) (_ *Fit, err error) {
	defer guard.Recover(&err)
	found, err := fit.Run(ctx, p.plan)
	if err != nil {
		return nil, err
	}
	f := restore(found.Record())
	f.Version, f.Model = Version, Source{Name: p.source.name, Text: p.source.source}
	f.Data, f.Reading, f.Settings = found.Summary, p.reading, Options(found.Settings())
	f.Diagnostics, f.Problem, f.Search, f.estimate = found.Warnings, p.with(found.Plan), found.Search, found.Estimate
	return f, found.Err()
}

// An Evaluation is the objective and its gradient at given values of the parameters.
type Evaluation struct {
	Method    string `json:"method"`
	N         int    `json:"n"`
	Objective Real   `json:"objective"`
	// Gradient is by the declared parameters. A mirrored pair of entries in a symmetric matrix counts as one.
	Gradient Values       `json:"gradient"`
	Warnings []string     `json:"warnings"`
	Data     data.Summary `json:"data"`

	layout *objective.Layout
}

// Eval returns the objective at the given values.
func (p *Problem) Eval(ctx context.Context, at Values) (_ *Evaluation, err error) {
	defer guard.Recover(&err)
	theta, err := value.Pack(p.Model, at)
	if err != nil {
		return nil, err
	}
	gradient := make([]float64, len(theta))
	total, plan, err := p.plan.Evaluate(ctx, theta, gradient)
	if err != nil {
		return nil, err
	}
	*p = *p.with(plan)
	return &Evaluation{
		Method: plan.Name, N: int(p.Sample.Total()), Objective: Real(total), Gradient: value.UnpackChanges(p.Layout, gradient),
		Warnings: plan.Options.Spelling.Texts(plan.Warnings), Data: plan.Summary, layout: p.Layout,
	}, nil
}

// String returns the evaluation as a table.
func (e *Evaluation) String() string {
	return strings.TrimSpace(e.Data.String()) + "\n" + present.Evaluation(e.Method, e.Objective, e.layout, e.Gradient)
}
