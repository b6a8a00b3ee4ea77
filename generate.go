package msd

import (
	"cmp"
	"context"
	"fmt"

	"msd/internal/generate"
	"msd/lang/syntax"
	"msd/plugin"
	"msd/runtime/objective"
)

// Generated is a model as Go source.
type Generated struct {
	Source   []byte // one file, which needs only the standard library
	Method   string
	Warnings []string
}

// Generate returns a Go package that computes the model's log-density, score and Laplacian, and
// its objective with the gradient. The Data is optional: it gives sizes, consts and default scales.
func (m *Model) Generate(ctx context.Context, packageName string, d Data, options Options) (*Generated, error) {
	p, inputs, err := m.read(ctx, d, options)
	if err != nil {
		return nil, err
	}
	named := inputs
	named.NameScales = true
	printed := *p.Problem
	if printed.Model, err = m.file.Elaborate(named); err != nil {
		return nil, err
	}
	if err := cmp.Or(p.check(ctx, inputs)); err != nil {
		return nil, err
	}
	printed.Layout = p.Layout
	request := generate.Request{Package: packageName, Problem: &printed, Estimator: p.Estimator, Registered: plugin.All[objective.Estimator](m.registry)}
	for _, s := range m.file.Statements {
		if value, ok := options.Set[s.Name.Text]; ok && s.Keyword == syntax.Const {
			request.Statements = append(request.Statements, "const "+s.Name.Text+" = "+value)
		} else {
			request.Statements = append(request.Statements, s.Text)
		}
	}
	generated := &Generated{Method: p.Estimator.Name, Warnings: p.Warnings}
	for _, param := range p.Model.Params {
		if param.StartNeedsData {
			generated.Warnings = append(generated.Warnings, fmt.Sprintf("the start of %s needs the data, so Start returns its type's first guess: give a data file", param.Name))
		}
	}
	generated.Source, err = generate.Source(request)
	return generated, err
}
