package msd

import (
	"cmp"
	"context"
	"slices"

	"msd/codegen"
	"msd/internal/explain"
	"msd/internal/sparse"
	"msd/internal/validity"
	"msd/lang"
	"msd/runtime/objective"
	"msd/runtime/solve"
)

// Explain returns the formulas that a fit would compute, and the method and solver that it
// would choose. The Data may be empty. A method that a fit would refuse is explained too.
func (m *Model) Explain(ctx context.Context, d Data, options Options) (*explain.Derivation, error) {
	p, inputs, err := m.read(ctx, d, options)
	if err != nil {
		return nil, err
	}
	example := inputs
	if inputs.Columns == nil {
		if example, err = explain.Example(m.file, inputs); err != nil {
			return nil, err
		}
	}
	refusal, err := p.check(ctx, example)
	if err != nil {
		return nil, err
	}
	derivation, err := explain.Derive(explain.Request{File: m.file, Inputs: inputs, Estimator: p.Estimator, Statistic: p.Statistic})
	if err != nil {
		return nil, err
	}
	derivation.Method = explain.Choice{Name: p.Estimator.Name, Reason: p.methodReason()}
	derivation.Warnings = append(derivation.Warnings, p.Warnings...)
	if refusal != nil {
		derivation.Refusal = refusal.Error()
		return derivation, nil
	}
	if p.Sample.N == 0 { // the form of the objective does not depend on the rows
		columns := explain.Columns(m.file, example.Set, 0)
		p.Sample.Rows = codegen.Rows{N: len(columns[p.Model.Data.Name][0]), Columns: columns}
	}
	if derivation.Solver, err = p.plan(ctx); err != nil {
		derivation.Refusal = err.Error()
	}
	return derivation, ctx.Err()
}

// read begins a problem whose data is optional, and returns what to elaborate its model with.
func (m *Model) read(ctx context.Context, d Data, options Options) (*Problem, lang.Inputs, error) {
	inputs := lang.Inputs{Set: options.Set, Start: options.Start, KernelScales: options.KernelScales}
	p := &Problem{
		Problem: &objective.Problem{Statistic: cmp.Or(options.Statistic, objective.U), Seed: options.Seed},
		source:  m, data: d, options: options,
	}
	if err := options.check(); err != nil || d.Matrix == nil && len(d.Files) == 0 {
		return p, inputs, err
	}
	set, err := m.load(ctx, d, options.Set)
	if err != nil {
		return nil, inputs, err
	}
	inputs.Columns, inputs.Weights = set.Values, set.Weights
	p.Sample, p.Summary, p.place = sampleOf(set), set.Summary, set.Place
	return p, inputs, nil
}

// check elaborates the model, admits the rows and settles the method. It returns apart the refusal of a method that exists.
func (p *Problem) check(ctx context.Context, inputs lang.Inputs) (refusal, err error) {
	if p.Model, err = p.source.file.Elaborate(inputs); err != nil {
		return nil, err
	}
	p.Layout = objective.ModelLayout(p.Model)
	if p.Sample.N > 0 {
		if _, err := validity.Admit(ctx, p.Model, p.Sample.Rows, p.place); err != nil {
			return nil, err
		}
	}
	if err = p.chooseMethod(); p.Estimator.Name == "" {
		return nil, err
	}
	return err, nil
}

func (p *Problem) methodReason() string {
	why := "No method is named, and this one is valid for the model."
	switch {
	case p.options.Method != "":
		why = "It was asked for."
	case p.Model.Method != "":
		why = "The model names it."
	case p.Reason != "":
		why = "No method is named: " + p.Reason + "."
	}
	return p.Estimator.Doc + "\n" + why
}

// plan says which solver a fit would start with, and why.
func (p *Problem) plan(ctx context.Context) (explain.Choice, error) {
	if p.Layout.Size() == 0 {
		return explain.Choice{Name: "none", Reason: "The model has no parameters."}, nil
	}
	options, err := p.searchOptions()
	if err == nil {
		err = p.build(ctx)
	}
	if err != nil {
		return explain.Choice{}, err
	}
	name, err := sparse.Plan(p.Problem, p.Objective, options)
	solver := explain.Choice{Name: name, Reason: options.Optimizer.Doc + "\n"}
	_, onePass := p.Objective.(objective.OnePass)
	switch {
	case err != nil:
		return explain.Choice{}, err
	case name == sparse.CoordinateDescent:
		solver.Reason = "The objective is a quadratic plus a penalty with kinks, at which coordinate descent gives exact zeros."
	case name == sparse.ProximalNewton:
		solver.Reason = "The penalty has kinks, so each step minimises a quadratic model of the rest plus the penalty, which gives exact zeros."
	case name == solve.ClosedForm:
		solver.Reason = "The score is linear in the parameters and the diffusion is free of them, so the objective is a quadratic, " +
			"and one linear system gives its minimum."
		if slices.ContainsFunc(p.Model.Params, func(param lang.Param) bool { return param.Type.Kind != lang.Real && param.Type.Kind != lang.Symmetric }) {
			solver.Reason += " If that lies outside a parameter's type, " + options.Optimizer.Name + " searches inside it."
		}
	case onePass:
		solver.Reason += "One pass over the data gives a quadratic in the natural parameters, and the search needs no other."
	case p.Estimator.UsesDiffusion && p.Model.Diffusion != nil && p.Model.Diffusion.Body.Parametric:
		solver.Reason += "The diffusion depends on the parameters, so each step passes over the data."
	default:
		solver.Reason += "The objective is not reduced to a quadratic, so each step passes over the data."
	}
	return solver, nil
}
