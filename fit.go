package msd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"msd/runtime/infer"
	"msd/runtime/solve"
	"msd/runtime/sparse"
	"msd/stdlib/optimizers"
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
	result, err := p.minimise(ctx)
	if errors.Is(err, solve.ErrNoValue) {
		if err = p.restart(ctx); err == nil {
			result, err = p.minimise(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	fit, err := p.describe(result)
	if err != nil {
		return nil, err
	}
	if fit.Converged && !p.options.NoChecks {
		warnings, failure := p.checker.After(p.Estimator, result.Theta)
		if fit.Warnings = append(fit.Warnings, warnings...); failure != nil {
			fit.Converged, fit.Failure = false, failure.Error()
		}
	}
	if err := p.addUncertainty(ctx, fit); err != nil {
		return nil, err
	}
	if !fit.Converged {
		return fit, fmt.Errorf("%w: %s", ErrNoEstimate, fit.Failure)
	}
	return fit, nil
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
		return fmt.Errorf("too few rows: %g cannot determine %d parameters and their errors; give more rows or fewer parameters", rows, size)
	}
	return nil
}

func (p *Problem) searchOptions() (solve.Options, error) {
	optimizer, err := find[solve.Optimizer](p.source.registry, cmp.Or(p.options.Optimizer, optimizers.Default))
	steps := 0
	return solve.Options{
		Optimizer: optimizer, Named: p.options.Optimizer != "", Estimator: p.Estimator,
		Batch: p.options.Batch, Rate: p.options.Step, Rough: p.rough, Count: p.Count(),
		Progress: func(step solve.Step) {
			steps++
			p.options.report(Event{Stage: fmt.Sprintf("step %d, objective %.7g", steps, step.Value)})
		},
	}, err
}

func (p *Problem) minimise(ctx context.Context) (*solve.Result, error) {
	options, err := p.searchOptions()
	if err != nil {
		return nil, err
	}
	p.options.report(Event{Stage: "fitting"})
	if p.options.Path != "" {
		return p.follow(ctx, options)
	}
	return sparse.Minimise(ctx, p.Problem, p.Objective, options)
}

// describe returns the Fit for a search's result, without its uncertainty.
func (p *Problem) describe(result *solve.Result) (*Fit, error) {
	fit := &Fit{
		Format: FormatVersion, Version: Version,
		Method: p.Estimator.Name, Reason: p.Reason, Solver: result.Solver, N: int(p.Count()),
		Converged: result.Converged, Failure: result.Failure, Objective: Real(result.Objective),
		Estimate: p.Unpack(result.Theta), Warnings: append([]string{}, p.Warnings...), Evaluations: result.Evaluations,
		Model: Source{p.source.name, p.source.source}, Consts: Values{},
		Data: p.Summary, Reading: p.data.Request, Settings: p.options,
		Problem: p, Search: result,
	}
	if fit.Path = p.path; p.path != nil {
		fit.Warnings = append(fit.Warnings, p.path.warnings()...)
	}
	for _, param := range p.Model.Params {
		fit.Parameters = append(fit.Parameters, Declaration{param.Name, string(param.Type.Kind)})
	}
	for _, file := range p.source.file.Imports {
		fit.Imports = append(fit.Imports, Source{file.Path, file.Text})
	}
	for _, c := range p.Model.Consts {
		if c.FromData {
			fit.Consts[c.Name] = Value{c.Value.Shape(), symbolic.Evaluate(c.Value, nil)}
		}
	}
	if !p.Estimator.UsesKernel {
		return fit, nil
	}
	kernel, err := p.Model.Kernel()
	fit.Settings.Statistic, fit.Settings.KernelScales = p.Statistic, kernel.Scales
	return fit, err
}

// Analyse linearises the estimator about the estimate, which gives each row's influence.
// Its error is an infer.Unavailable if that would not be valid.
func (f *Fit) Analyse(ctx context.Context) (*infer.Analysis, error) {
	if f.Problem == nil || !f.Converged {
		return nil, infer.Unavailable("only a converged fit with its data can be analysed")
	}
	p := f.Problem
	if p.penalised() {
		return nil, infer.Unavailable("the penalty biases the estimate, so intervals around it would not cover the truth. For valid ones, fit without it")
	}
	return infer.New(ctx, p.Problem, p.Objective, infer.Estimate{Theta: f.Search.Theta, Hessian: f.Search.Hessian, Rough: p.rough, Count: p.Count()})
}

// addUncertainty adds standard errors where they are wanted and valid, and the model's reports.
func (p *Problem) addUncertainty(ctx context.Context, fit *Fit) error {
	uncertainty := &infer.Uncertainty{}
	if fit.Converged && (p.options.StdErr == Yes || p.options.StdErr != No && p.Layout.Size() <= MaxStdErr) {
		p.options.report(Event{Stage: "standard errors"})
		found, err := fit.sandwich(ctx)
		if reason, ok := errors.AsType[infer.Unavailable](err); ok {
			fit.Warnings = append(fit.Warnings, string(reason))
		} else if err != nil {
			return err
		} else {
			uncertainty = found
		}
	}
	for _, r := range infer.Reports(p.Problem, fit.Search.Theta, uncertainty.Covariance) {
		reported := Reported{Name: r.Name, Estimate: Value{r.Shape, r.Value}}
		if r.StdErr != nil {
			reported.StdErr, reported.Interval = &Value{r.Shape, r.StdErr}, new(pairs(Value{r.Shape, r.Low}, Value{r.Shape, r.High}))
		}
		fit.Reports = append(fit.Reports, reported)
	}
	return nil
}

func (f *Fit) sandwich(ctx context.Context) (*infer.Uncertainty, error) {
	analysis, err := f.Analyse(ctx)
	if err != nil {
		return nil, err
	}
	u, err := analysis.Sandwich(ctx)
	if err != nil {
		return nil, err
	}
	p := f.Problem
	f.StdErr, f.Interval, f.Covariance = p.Unpack(u.StdErr), p.Unpack(u.Low), new(Matrix(u.Covariance))
	for name, high := range p.Unpack(u.High) {
		f.Interval[name] = pairs(f.Interval[name], high)
	}
	for k := range p.Layout.Size() {
		f.Labels = append(f.Labels, p.Layout.Label(k))
	}
	dominance, err := analysis.Dominance(ctx, u)
	if dominance != nil {
		f.Warnings = append(f.Warnings, dominance.Warning(p.Estimator, p.place))
	}
	return u, err
}

// pairs returns the value with [low, high] in place of each entry.
func pairs(low, high Value) Value {
	both := Value{Shape: slices.Concat(low.Shape, []int{2})}
	for k := range low.Data {
		both.Data = append(both.Data, low.Data[k], high.Data[k])
	}
	return both
}
