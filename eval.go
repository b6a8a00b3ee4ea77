package msd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"gonum.org/v1/gonum/floats"

	"msd/internal/float"
	"msd/internal/sparse"
	"msd/internal/table"
	"msd/internal/value"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// An Evaluation is the objective and its gradient at given values of the parameters.
type Evaluation struct {
	Method    string `json:"method"`
	N         int    `json:"n"`
	Objective Real   `json:"objective"`
	// Gradient is by the declared parameters. A mirrored pair of entries in a symmetric matrix counts as one.
	Gradient Values       `json:"gradient"`
	Warnings []string     `json:"warnings"`
	Data     data.Summary `json:"data"`

	order []string
}

// Eval returns the objective of the model for the data, at the given values.
func (m *Model) Eval(ctx context.Context, d Data, at Values, options Options) (*Evaluation, error) {
	p, err := m.Prepare(ctx, d, options)
	if err != nil {
		return nil, err
	}
	return p.Eval(ctx, at)
}

// Eval returns the objective at the given values.
func (p *Problem) Eval(ctx context.Context, at Values) (*Evaluation, error) {
	theta, err := value.Pack(p.Model, at)
	if err != nil {
		return nil, err
	}
	gradient := make([]float64, len(theta))
	value, err := p.direct().Evaluate(ctx, theta, gradient)
	if err == nil && !float.Finite(value+floats.Sum(gradient)) {
		if err = p.takeLimits(ctx, theta); err == nil {
			value, err = p.direct().Evaluate(ctx, theta, gradient)
		}
	}
	if err != nil {
		return nil, err
	}
	if !float.Finite(value) {
		return nil, errors.New("the objective is not finite at these values: give values at which logp exists for every row")
	}
	return &Evaluation{
		Method: p.Estimator.Name, N: int(p.Count()), Objective: Real(value), Gradient: p.Unpack(gradient),
		Warnings: append([]string{}, p.Warnings...), Data: p.Summary, order: p.names(),
	}, nil
}

// direct returns the objective plus the penalty, without the preparation that pays only over many values.
func (p *Problem) direct() objective.Objective {
	obj := p.Objective
	if p.survey == nil {
		obj = objective.Direct(obj)
	}
	return sparse.Penalised(p.Problem, obj)
}

// names returns the parameters in the order declared.
func (p *Problem) names() (names []string) {
	for _, param := range p.Model.Params {
		names = append(names, param.Name)
	}
	return names
}

// String returns the evaluation as a table.
func (e *Evaluation) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n%s objective %.10g\n\n", strings.TrimSpace(e.Data.String()), e.Method, e.Objective)
	rows := [][]string{{"parameter", "gradient"}}
	for _, name := range e.order {
		for label, k := range e.Gradient[name].Labels(name) {
			rows = append(rows, []string{label, fmt.Sprintf("%.7g", e.Gradient[name].Data[k])})
		}
	}
	return text.String() + table.Format(rows)
}
