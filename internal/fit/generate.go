package fit

import (
	"context"

	"msd/diag"
	"msd/internal/generate"
	"msd/lang/syntax"
	"msd/plugin"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// Generate runs the stages up to the checks, and returns the model and its objective as a Go package. The request may have no data.
func Generate(ctx context.Context, r Request, packageName string) (source []byte, method Method, err error) {
	input, err := r.readOrElaborate(ctx, r.Options.Inputs(objective.Sample{}, data.Summary{}))
	if err != nil {
		return nil, method, err
	}
	if method, err = choose(input, func(e objective.Estimator) bool { return !e.MayDecline }); err != nil {
		return nil, method, err
	}
	if method, err = Check(method); err != nil {
		return nil, method, err
	}
	inputs, printed := input.Inputs(), *input.Problem
	inputs.NameScales = true
	if printed.Model, err = r.File.Elaborate(inputs); err != nil {
		return nil, method, err
	}
	for _, param := range input.Model.Params {
		if param.StartNeedsData {
			method = method.warned(diag.Errorf("the start of %s needs the data, so Start returns its type's first guess: give a data file", param.Name))
		}
	}
	source, err = generate.Source(generate.Request{
		Package: packageName, Statements: r.statements(), Problem: &printed,
		Estimator: method.Estimator, Registered: plugin.All[objective.Estimator](r.Registry),
	})
	return source, method, err
}

// statements returns the model's text, with the consts as they were set.
func (r Request) statements() (texts []string) {
	for _, s := range r.File.Statements {
		text := s.Text
		if value, ok := r.Options.Set[s.Name.Text]; ok && s.Keyword == syntax.Const {
			text = "const " + s.Name.Text + " = " + value
		}
		texts = append(texts, text)
	}
	return texts
}
