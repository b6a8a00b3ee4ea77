package msd

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"msd/internal/fit"
	"msd/internal/float"
	"msd/internal/guard"
	"msd/internal/present"
	"msd/internal/transform"
	"msd/internal/value"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// ErrNoEstimate reports a search that ran but found no estimate to trust.
// The Fit that comes with it holds what was reached.
var ErrNoEstimate = fit.ErrNoEstimate

// Fit estimates the model's parameters from the data.
// If the context ends, it returns the best point so far, if there is one, with the context's error.
func (m *Model) Fit(ctx context.Context, d Data, options Options) (_ *Fit, err error) {
	defer guard.Recover(&err)
	ctx, cancel := fit.Options(options).Limit(ctx)
	defer cancel()
	p, err := m.prepare(ctx, d, options, fit.CheckNetwork)
	if err != nil {
		return Problem{source: m, reading: d.Request}.result(fit.Salvage(ctx, err))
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
	return m.prepare(ctx, d, options, func(fit.Input) error { return nil })
}

// prepare is Prepare with one more check, which comes before any long work.
func (m *Model) prepare(ctx context.Context, d Data, options Options, check func(fit.Input) error) (*Problem, error) {
	request, err := m.newRequest(d, options)
	if err != nil {
		return nil, err
	}
	input, err := fit.Read(ctx, request)
	if err != nil {
		return nil, err
	}
	if err := check(input); err != nil {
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

// Fit estimates the parameters. If its error is ErrNoEstimate, the Fit is there too, unless a time limit came before any search.
func (p *Problem) Fit(ctx context.Context) (_ *Fit, err error) {
	defer guard.Recover(&err)
	ctx, cancel := p.plan.Options.Limit(ctx)
	defer cancel()
	found, err := fit.Run(ctx, p.plan)
	if err != nil {
		return p.result(fit.Salvage(ctx, err))
	}
	return p.result(found, found.Err())
}

// result returns what the pipeline found, which may be nil, with its error.
func (p Problem) result(found *fit.Fit, err error) (*Fit, error) {
	if found == nil {
		return nil, err
	}
	f := restore(found.Record())
	f.Version, f.Model = Version, Source{Name: p.source.name, Text: p.source.source}
	f.Data, f.Reading, f.Settings = found.Summary, p.reading, Options(found.Settings())
	f.Diagnostics, f.Problem, f.Search, f.estimate = found.Warnings, p.with(found.Plan), found.Search, found.Estimate
	return f, err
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

// A Point is the parameters At some unconstrained coordinates, with the Objective and its Gradient by those coordinates.
type Point struct {
	At        Values
	Objective float64
	Gradient  []float64
}

// Dim returns the number of coordinates that EvalFree takes: one for each degree of freedom.
func (p *Problem) Dim() int { return p.chart().Dim() }

func (p *Problem) chart() *transform.Chart { return transform.New(p.Model.Params, p.Layout, p.Start()) }

// EvalFree is Eval for an optimiser that knows no constraints. The coordinates are 0 at the start, and any values respect the types.
// Where there is no objective it is +Inf, so that a line search steps back.
func (p *Problem) EvalFree(ctx context.Context, coordinates []float64) (_ *Point, err error) {
	defer guard.Recover(&err)
	chart := p.chart()
	if len(coordinates) != chart.Dim() {
		return nil, fmt.Errorf("the model has %d coordinates, not %d", chart.Dim(), len(coordinates))
	}
	place := chart.At(coordinates)
	point := &Point{value.Unpack(p.Layout, place.Theta), math.Inf(1), slices.Repeat([]float64{math.NaN()}, chart.Dim())}
	if !transform.Inside(p.Model.Params, p.Layout, place.Theta) { // by overflow
		return point, nil
	}
	gradient := make([]float64, len(place.Theta))
	total, plan, err := p.plan.Evaluate(ctx, place.Theta, gradient)
	switch {
	case err == nil:
		*p = *p.with(plan)
		point.Objective, point.Gradient = total, place.Pull(gradient)
	case float.Finite(total + floats.Sum(gradient)), ctx.Err() != nil:
		return nil, err
	}
	return point, nil
}

// String returns the evaluation as a table.
func (e *Evaluation) String() string {
	return strings.TrimSpace(e.Data.String()) + "\n" + present.Evaluation(e.Method, e.Objective, e.layout, e.Gradient)
}

// Table returns a row for each entry of the gradient.
func (e *Evaluation) Table() Table { return present.GradientTable(e.Objective, e.layout, e.Gradient) }
