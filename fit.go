package msd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"msd/runtime/objective"
	"msd/runtime/solve"
	"msd/symbolic"
)

// ErrNoEstimate reports a search that ran but found no estimate to trust.
// The Fit that comes with it holds what was reached.
var ErrNoEstimate = errors.New("no estimate to trust")

// Fit estimates the model's parameters from the data.
func (m *Model) Fit(ctx context.Context, d Data, options Options) (*Fit, error) {
	p, err := m.Prepare(ctx, d, options)
	if err != nil {
		return nil, err
	}
	return p.Fit(ctx)
}

// Fit estimates the parameters. If its error is ErrNoEstimate, the Fit is there too.
func (p *Problem) Fit(ctx context.Context) (*Fit, error) {
	if err := p.checkSize(); err != nil {
		return nil, err
	}
	found, err := p.find(ctx)
	if err != nil {
		return nil, err
	}
	fit, err := p.describe(found)
	if err != nil {
		return nil, err
	}
	if !p.options.NoChecks {
		p.checkEstimate(fit)
	}
	if err := p.addUncertainty(ctx, fit); err != nil {
		return nil, err
	}
	if !fit.Converged {
		return fit, fmt.Errorf("%w: %s", ErrNoEstimate, fit.Failure)
	}
	return fit, nil
}

// find searches, and searches again where a row on a singular point, a pole of the U-statistic or a staircase was in the way.
func (p *Problem) find(ctx context.Context) (*search, error) {
	if p.hasPoles(nil) {
		return p.findByV(ctx)
	}
	found, err := p.minimise(ctx)
	if errors.Is(err, solve.ErrNoValue) || err == nil && found.result.Cause == solve.Singular {
		if err = p.restart(ctx); err == nil {
			found, err = p.minimise(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	theta := found.declared().Theta
	if p.options.Statistic == "" && p.hasPoles(theta) {
		return p.findByV(ctx)
	}
	found.smoothness = p.checker.SmoothnessAt(p.Estimator, theta)
	if found.result.Cause == solve.Stalled && len(p.rough) == 0 && len(found.smoothness.Rough) > 0 {
		p.rough = found.smoothness.Rough
		return p.find(ctx)
	}
	return found, nil
}

func (p *Problem) hasPoles(theta []float64) bool {
	return !p.options.NoChecks && p.Statistic != objective.V && p.checker.HasMovingPole(p.Estimator, theta)
}

// findByV turns to the V-statistic, unless another was asked for by name.
func (p *Problem) findByV(ctx context.Context) (*search, error) {
	const cause = "the score blows up at a point that moves with the parameters, so the U-statistic falls without bound beside every row"
	if p.options.Statistic != "" {
		return nil, p.Model.Spans["logp"].Errorf("%s: use --statistic v, or fix the point with a const", cause)
	}
	p.Statistic, p.Warnings = objective.V, append(p.Warnings, cause+": this fit uses --statistic v")
	if err := p.build(ctx); err != nil {
		return nil, err
	}
	return p.find(ctx)
}

// checkEstimate checks that the method is valid where the search ended. If it is not, that may be why the search failed.
func (p *Problem) checkEstimate(fit *Fit) {
	escaped := fit.Search.Cause == solve.Runaway || fit.Search.Cause == solve.Constraint
	if !fit.Converged && !escaped {
		return
	}
	warnings, failure := p.checker.After(p.Estimator, fit.Search.Theta)
	if fit.Converged {
		fit.Warnings = append(fit.Warnings, warnings...)
	}
	if failure != nil {
		fit.Converged, fit.Failure = false, strings.TrimSpace(fit.Failure+"\n"+failure.Error())
	}
}

// checkSize refuses a sample with fewer numbers than there are parameters.
func (p *Problem) checkSize() error {
	size, rows := p.Layout.Size(), p.Count()
	switch {
	case size == 0:
		return errors.New("the model has no parameter to fit: declare one, as in `param mu: real`")
	case p.options.StdErr == Yes && size > MaxCovariance && !p.penalised():
		return fmt.Errorf("standard errors of %d parameters need matrices of %.1f GB each, and the limit is %d parameters: leave out --stderr",
			size, 8e-9*float64(size)*float64(size), MaxCovariance)
	case p.Model.Penalty == nil && (rows < 2 || rows*float64(p.Model.Data.Size()) < float64(size)):
		return fmt.Errorf("too few rows (%g) to determine the parameters (%d) and their errors: give more rows or fewer parameters", rows, size)
	}
	return nil
}

// describe returns the Fit for a search's result, without its uncertainty.
func (p *Problem) describe(found *search) (*Fit, error) {
	result := found.declared()
	fit := &Fit{
		Format: FormatVersion, Version: Version,
		Method: p.Estimator.Name, Reason: p.Reason, Solver: result.Solver, N: int(p.Count()),
		Converged: result.Converged, Failure: result.Failure, Objective: Real(result.Objective),
		Estimate: p.Unpack(result.Theta), Warnings: append([]string{}, p.Warnings...), Evaluations: result.Evaluations,
		Model: Source{Name: p.source.name, Text: p.source.source}, Consts: Values{},
		Data: p.Summary, Reading: p.data.Request, Settings: p.options,
		Problem: p, Search: result, found: found,
	}
	if fit.Path = p.path; p.path != nil {
		fit.Warnings = append(fit.Warnings, p.path.warnings()...)
	}
	for _, param := range p.Model.Params {
		fit.Parameters = append(fit.Parameters, Declaration{Name: param.Name, Type: string(param.Type.Kind)})
	}
	for _, file := range p.source.file.Imports {
		fit.Imports = append(fit.Imports, Source{Name: file.Path, Text: file.Text})
	}
	for _, c := range p.Model.Consts {
		if c.FromData {
			fit.Consts[c.Name] = Value{Shape: c.Value.Shape(), Data: symbolic.Evaluate(c.Value, nil)}
		}
	}
	if !p.Estimator.UsesKernel {
		return fit, nil
	}
	kernel, err := p.Model.Kernel()
	fit.Settings.Statistic, fit.Settings.KernelScales = p.Statistic, kernel.Scales
	return fit, err
}
