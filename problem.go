package msd

import (
	"cmp"
	"context"
	"errors"

	"msd/codegen"
	"msd/diag"
	"msd/internal/stream"
	"msd/internal/validity"
	"msd/lang"
	"msd/plugin"
	"msd/runtime/data"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A Problem is a model joined to its data, with a method that is valid for it.
// It is not safe for concurrent use.
type Problem struct {
	*objective.Problem
	Estimator objective.Estimator
	Objective objective.Objective

	Summary  data.Summary
	Reason   string // why the method was chosen, if that is not obvious
	Warnings []string

	source  *Model
	data    Data
	options Options
	place   func(row int) string
	checker *validity.Old
	rough   []string       // the parameters in which the objective is a staircase
	survey  *stream.Survey // nil unless the data is streamed
	path    *Path          // the latest that was followed
}

// Prepare reads the data, checks it and the method, and builds the objective.
func (m *Model) Prepare(ctx context.Context, d Data, options Options) (*Problem, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	options.report(Event{Stage: "reading the data"})
	if m.streams(d, options.Stream) {
		if p, err := m.prepareStream(ctx, d, options); options.Stream == Yes || !errors.Is(err, errNeedsMemory) {
			return p, err
		}
	}
	set, err := m.load(ctx, d, options.Set)
	if err != nil {
		return nil, err
	}
	p, err := m.newProblem(d, options, sampleOf(set))
	if err != nil {
		return nil, err
	}
	p.Summary, p.place = set.Summary, set.Place
	onBoundary, err := p.admit(ctx, p.Sample.Rows, set.Place)
	if err != nil {
		return nil, err
	}
	if err := p.chooseMethod(); err != nil {
		return nil, err
	}
	if onBoundary {
		return p, p.takeLimits(ctx, p.Start())
	}
	return p, p.build(ctx)
}

func sampleOf(set *data.Set) objective.Sample { return objective.Sample{Rows: stream.Rows(set)} }

// newProblem joins the model to a sample.
func (m *Model) newProblem(d Data, options Options, sample objective.Sample) (*Problem, error) {
	model, err := m.file.Elaborate(inputsOf(sample, options))
	if err != nil {
		return nil, err
	}
	return &Problem{
		Problem: &objective.Problem{
			Model: model, Layout: objective.ModelLayout(model), Sample: sample,
			Statistic: cmp.Or(options.Statistic, objective.U), Seed: options.Seed,
		},
		source: m, data: d, options: options,
	}, nil
}

func inputsOf(sample objective.Sample, options Options) lang.Inputs {
	return lang.Inputs{Columns: sample.Columns, Weights: sample.Weights(), Set: options.Set, Start: options.Start, KernelScales: options.KernelScales}
}

// chooseMethod settles the estimator, and refuses one that is invalid for the model.
func (p *Problem) chooseMethod() (err error) {
	const derivatives = 4 // a gradient of the Stein operator costs at least this many logps
	if err := codegen.Check(derivatives, symbolic.Scalar(p.Model.LogP)); err != nil {
		return p.Model.Spans["logp"].Errorf("%w", err)
	}
	p.checker = validity.New(p.Problem, plugin.All[objective.Estimator](p.source.registry), p.options.Spelling)
	name := cmp.Or(p.options.Method, p.Model.Method)
	if name == "" {
		name, p.Reason = p.checker.DefaultMethod()
	}
	if p.Estimator, err = find[objective.Estimator](p.source.registry, name); err != nil {
		if p.options.Method == "" {
			return p.Model.Spans["method"].Errorf("%v", err)
		}
		return err
	}
	if p.options.NoChecks {
		p.rough = p.checker.Rough(p.Estimator)
		return nil
	}
	findings, err := p.checker.Before(p.Estimator)
	p.Warnings, p.rough = findings.Warnings, findings.Rough
	return err
}

// build makes the objective, with a word first if it will be slow.
func (p *Problem) build(ctx context.Context) (err error) {
	if p.options.Progress != nil {
		p.Notify = func(notice *diag.Message) { p.options.report(Event{Notice: p.options.Spelling.Text(notice)}) }
	}
	p.Objective, err = p.Estimator.Objective(ctx, p.Problem)
	p.Notify = nil
	return err
}

// takeLimits moves rows whose terms exist at theta only as limits, and builds the objective on them.
func (p *Problem) takeLimits(ctx context.Context, theta []float64) error {
	if err := p.checker.TakeLimits(ctx, p.Estimator, theta, p.placeInMemory); err != nil {
		return err
	}
	return p.build(ctx)
}

// Place says where a row, counted from 0, came from.
func (p *Problem) Place(row int) string { return p.place(row) }

// restart prepares another search after one that could not start, because a row sat on a singular point.
func (p *Problem) restart(ctx context.Context) error {
	err := p.takeLimits(ctx, p.Start())
	if unlucky, ok := errors.AsType[*validity.StartError](err); ok {
		values := p.Layout.Values(unlucky.Nearby)
		for k, param := range p.Model.Params {
			p.Model.Params[k].Start = values[param.Name]
		}
		return p.build(ctx)
	}
	return err
}

// Unpack returns a vector packed by the Layout as values by name.
func (p *Problem) Unpack(packed []float64) Values {
	entries, values := p.Layout.Values(packed), Values{}
	for _, v := range p.Layout.Vars {
		values[v.Name] = Value{Shape: v.Shape, Data: entries[v.Name]}
	}
	return values
}
