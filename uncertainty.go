package msd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"msd/internal/infer"
)

// Analyse linearises the estimator about the estimate, which gives each row's influence.
// Its error is an infer.Unavailable if that would not be valid.
func (f *Fit) Analyse(ctx context.Context) (*infer.Analysis, error) {
	if f.Problem == nil || !f.Converged {
		return nil, infer.Unavailable("only a converged fit with its data can be analysed")
	}
	p := f.Problem
	if p.penalised() {
		return nil, infer.Unavailable("a penalised fit has no standard errors: the penalty biases the estimate, so intervals around it would not cover the truth")
	}
	s := f.found
	estimate := infer.Estimate{Estimator: p.Estimator, Theta: s.result.Theta, Hessian: s.result.Hessian, Rough: s.smoothness.Rough, Kinked: len(s.smoothness.Kinked) > 0, Count: p.Count()}
	if s.change != nil {
		estimate.Basis = s.change.Matrix
	}
	return infer.New(ctx, s.problem, cmp.Or(s.result.Equivalent, s.objective), estimate)
}

// addUncertainty adds standard errors where they are wanted and valid, and the model's reports.
func (p *Problem) addUncertainty(ctx context.Context, fit *Fit) error {
	reports := infer.Reports(p.Problem, fit.Search.Theta, nil)
	if fit.Converged && (p.options.StdErr == Yes || p.options.StdErr != No && p.Layout.Size() <= MaxStdErr) {
		p.options.report(Event{Stage: "standard errors"})
		found, err := fit.sandwich(ctx)
		if reason, ok := errors.AsType[infer.Unavailable](err); ok {
			fit.Warnings = append(fit.Warnings, string(reason))
		} else if err != nil {
			return err
		} else {
			reports = found.Reports
		}
	}
	for _, r := range reports {
		reported := Reported{Name: r.Name, Estimate: Value{Shape: r.Shape, Data: r.Value}}
		if r.StdErr != nil {
			reported.StdErr, reported.Interval = Value{Shape: r.Shape, Data: r.StdErr}, pairs(Value{Shape: r.Shape, Data: r.Low}, Value{Shape: r.Shape, Data: r.High})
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
	f.StdErr, f.Interval, f.Covariance = p.Unpack(u.StdErr), p.Unpack(u.Low), Matrix(u.Covariance)
	for name, high := range p.Unpack(u.High) {
		f.Interval[name] = pairs(f.Interval[name], high)
	}
	for k := range p.Layout.Size() {
		f.Labels = append(f.Labels, p.Layout.Label(k))
	}
	if kinked := f.found.smoothness.Kinked; len(kinked) > 0 {
		f.Warnings = append(f.Warnings, fmt.Sprintf("the objective has a kink in %s at every row, so "+
			"these standard errors assume that the model is right", strings.Join(kinked, ", ")))
	}
	if len(u.Biased) > 0 {
		f.Warnings = append(f.Warnings, fmt.Sprintf("with so few rows for so wide a kernel, the U-statistic may bias %s by more than a standard error, "+
			"and the intervals are wider to allow for that; a narrower kernel or --statistic v may do better", strings.Join(u.Biased, ", ")))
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
