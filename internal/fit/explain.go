package fit

import (
	"context"

	"msd/codegen"
	"msd/internal/explain"
	"msd/internal/minimise"
	"msd/lang"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// Explain runs the stages up to the search, and returns their formulas and choices. The request may have no data.
// A method that a fit would refuse is explained too.
func Explain(ctx context.Context, r Request) (*explain.Derivation, error) {
	var example lang.Inputs
	var err error
	if r.Data.Load == nil {
		example, err = explain.Example(r.File, r.Options.Inputs(objective.Sample{}, data.Summary{}))
	}
	if err != nil {
		return nil, err
	}
	input, err := r.readOrElaborate(ctx, example)
	if err != nil {
		return nil, err
	}
	method, err := Choose(input)
	if err != nil {
		return nil, err
	}
	method, refusal := Check(method)
	if input.Sample.N == 0 { // The form of the objective does not depend on the rows.
		columns := explain.Columns(r.File, example.Set, 0)
		rows := codegen.Rows{N: len(columns[input.Model.Data.Name][0]), Columns: columns}
		method.Input = method.Changed(func(p *objective.Problem) { p.Sample.Rows, p.FormOnly = rows, true })
	}
	var solver explain.Choice
	if refusal == nil {
		method, solver, refusal = explainSolver(ctx, method)
	}
	derivation, err := explain.Derive(explain.Request{
		File: r.File, Inputs: input.Inputs(),
		Estimator: method.Estimator, Statistic: input.Statistic, Spelling: r.Options.Spelling,
	})
	if err != nil {
		return nil, err
	}
	derivation.Method, derivation.Solver = explain.Choice{Name: method.Name, Reason: method.what() + "\n" + method.why()}, solver
	derivation.Warnings = append(derivation.Warnings, r.Options.Spelling.Texts(method.Warnings)...)
	if refusal != nil {
		derivation.Refusal = r.Options.Spelling.Text(refusal)
	}
	return derivation, ctx.Err()
}

func (m Method) what() string {
	if m.Note != "" {
		return m.Name + ": " + m.Note + "."
	}
	return m.Estimator.Doc
}

func (m Method) why() string {
	switch {
	case m.Options.Method != "":
		return "It was asked for."
	case m.Model.Method != "":
		return "The model names it."
	case m.Reason != "":
		return "No method is named: " + m.Reason + "."
	}
	return "No method is named, and this one is valid for the model."
}

// explainSolver also returns the method as it stands once it has built its objective.
func explainSolver(ctx context.Context, m Method) (Method, explain.Choice, error) {
	if m.Layout.Size() == 0 {
		return m, explain.Choice{Name: "none", Reason: "The model has no parameters."}, nil
	}
	plan, err := build(ctx, m)
	if plan, err = m.unlessDeclined(ctx, plan, err); err != nil {
		return m, explain.Choice{}, err
	}
	task, err := plan.task(&monitor{})
	if err != nil {
		return m, explain.Choice{}, err
	}
	name, reason, err := minimise.Explain(task)
	return plan.Method, explain.Choice{Name: name, Reason: reason}, err
}
