package fit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"msd/diag"
	"msd/internal/float"
	inference "msd/internal/infer"
)

const (
	// MaxStdErr is the most parameters for which standard errors are given unasked.
	MaxStdErr = 2000
	// MaxCovariance is the most for which they can be asked.
	MaxCovariance = 6000
)

var askForStdErr = diag.Option("stderr")

// A Fit is an Estimate with its uncertainty.
type Fit struct {
	Estimate
	Uncertainty *inference.Uncertainty // nil if it was not wanted, or would not be valid
	Reports     []inference.Report
}

func infer(ctx context.Context, e Estimate) (*Fit, error) {
	e, err := withStability(ctx, e)
	if err != nil {
		return nil, err
	}
	fit, err := withErrorsIfWanted(ctx, e)
	if err == nil && e.Search.Converged() {
		fit.Method = fit.warned(warnOfReports(fit.Reports)...)
		fit.Method = fit.warned(fit.warnOfHypotheses()...)
	}
	return fit, err
}

// warnOfReports names those that lack a value or an error.
func warnOfReports(reports []inference.Report) (warnings []*diag.Message) {
	missing := func(x float64) bool { return !float.Finite(x) }
	for _, r := range reports {
		switch {
		case slices.ContainsFunc(r.Value, missing):
			warnings = append(warnings, diag.Errorf("the report %s is not finite at the estimate: check its formula for a logarithm, a root or a division that does not exist there", r.Name))
		case slices.ContainsFunc(r.StdErr, missing):
			warnings = append(warnings, diag.Errorf("no standard error for the report %s: its formula has no derivative at the estimate, or it rests on too few rows", r.Name))
		}
	}
	return warnings
}

// warnOfHypotheses names those that have no p-value.
func (f *Fit) warnOfHypotheses() (warnings []*diag.Message) {
	if f.Uncertainty == nil {
		if f.Model.Hypotheses != nil && f.Options.StdErr != No {
			warnings = append(warnings, diag.Errorf("no hypothesis is tested, since this fit has no standard errors"))
		}
		return warnings
	}
	byFault := map[string][]string{}
	for _, h := range f.Uncertainty.Hypotheses {
		byFault[h.Fault] = append(byFault[h.Fault], h.Name)
	}
	delete(byFault, "")
	for _, fault := range slices.Sorted(maps.Keys(byFault)) {
		warnings = append(warnings, diag.Errorf("no p-value for the hypothesis %s: %s", diag.List("or", byFault[fault]), fault))
	}
	return warnings
}

func withErrorsIfWanted(ctx context.Context, e Estimate) (*Fit, error) {
	wanted := e.Options.StdErr == Yes || e.Options.StdErr != No && (e.Options.Debias || e.Trained == nil && e.Layout.Size() <= MaxStdErr)
	if wanted && e.Search.Converged() {
		e.Options.tell(Event{Stage: "standard errors", Reached: true})
		fit, err := withUncertainty(ctx, e)
		if err != nil && ctx.Err() != nil {
			e.Method = e.warned(diag.Errorf("no standard errors: the search had ended, but %s before they were ready", stopReason(ctx)))
			return nil, stoppedWith(ctx, e)
		}
		reason, unavailable := errors.AsType[inference.Unavailable](err)
		if !unavailable {
			return fit, err
		}
		e.Method = e.warned(diag.Errorf("%s", string(reason)))
	}
	return &Fit{Estimate: e, Reports: inference.Reports(e.Problem, e.Search.Theta)}, nil
}

func withUncertainty(ctx context.Context, e Estimate) (*Fit, error) {
	if e.penalised() && !e.Options.Debias && e.Trained == nil {
		e.Method = e.warned(diag.Errorf("a penalised fit has no standard errors, since the penalty biases the estimate: %v gives values without that bias, with intervals", askToDebias))
		return &Fit{Estimate: e, Reports: inference.Reports(e.Problem, e.Search.Theta)}, nil
	}
	if e.isField() && e.Simple() && !e.penalised() && e.Trained == nil {
		return withBootstrap(ctx, e)
	}
	analysis, err := e.analyse(ctx, e.Options.Debias)
	if err != nil {
		return nil, err
	}
	uncertainty, err := analysis.Sandwich(ctx)
	if err != nil {
		return nil, err
	}
	warnings, err := analysis.Warnings(ctx, uncertainty, e.Place)
	if err != nil {
		return nil, err
	}
	serial, err := e.checkOrder(ctx)
	e.Method = e.warned(slices.Concat(e.warnOfWithheld(uncertainty), warnings, serial)...)
	if e.Options.Debias {
		for k, penalised := range inference.Reports(e.Problem, e.Search.Theta) {
			r := &uncertainty.Reports[k]
			r.Value, r.Debiased = penalised.Value, r.Value
		}
	}
	return &Fit{e, uncertainty, uncertainty.Reports}, err
}

// warnOfWithheld says which entries have no standard error, and why.
func (e Estimate) warnOfWithheld(u *inference.Uncertainty) (warnings []*diag.Message) {
	if len(u.Blind) > 0 {
		remedy := diag.Errorf("Use the default method, %v", diag.Set("method", e.chooser()))
		if e.Name == e.chooser() {
			remedy = diag.Errorf("Give more rows, or fix it with a const")
		}
		warnings = append(warnings, diag.Errorf("no standard error for %s, whose estimate may be far off: of the many rows that bear on it, "+
			"this method learns from only a handful, as happens with the weights of separate modes. %w", e.labels(u.Blind), remedy))
	}
	if len(u.Confounded) > 0 {
		warnings = append(warnings, diag.Errorf("no debiased value for %s, which only the penalty tells from other entries: drop a column that is constant or repeats others", e.labels(u.Confounded)))
	}
	if len(u.Lone) > 0 {
		unit := "rows"
		if e.Sample.Clusters() != nil {
			unit = "clusters"
		}
		warnings = append(warnings, diag.Errorf("no standard error for %s, whose estimate rests on only one or two %s: "+
			"give more %[2]s like those, or drop the term", e.labels(u.Lone), unit))
	}
	return warnings
}

// labels names the first few of some entries of θ.
func (e Estimate) labels(entries []int) string {
	const most = 5
	var labels []string
	for _, k := range entries[:min(most, len(entries))] {
		labels = append(labels, e.Layout.Label(k))
	}
	if len(entries) > most {
		labels = append(labels, fmt.Sprintf("%d more", len(entries)-most))
	}
	return diag.List("and", labels)
}

// Analyse linearises the estimator about the estimate. Its error is an infer.Unavailable if that would not be valid.
func (e Estimate) Analyse(ctx context.Context) (*inference.Analysis, error) {
	return e.analyse(ctx, false)
}

func (e Estimate) analyse(ctx context.Context, debias bool) (_ *inference.Analysis, err error) {
	switch {
	case !e.Search.Converged():
		return nil, inference.Unavailable("only a converged fit can be analysed")
	case e.Trained != nil:
		return nil, inference.Unavailable("a trained model has no standard errors: training stops short of a minimum, and its parameters need not be identified")
	case e.penalised() && !debias:
		return nil, inference.Unavailable("a penalised fit has no standard errors: the penalty biases the estimate, so intervals around it would not cover the truth")
	}
	estimate := inference.Estimate{Theta: e.found.Theta, Hessian: e.found.Hessian, Change: e.change, Rough: e.smoothness.Rough, Kinked: e.smoothness.Kinked, Level: e.Options.Level}
	if e.task.Objective.Traits().Secant {
		estimate.Secant = e.checker.Crossed(e.Search.Theta)
	}
	if debias {
		if estimate, err = e.debiased(ctx, estimate); err != nil {
			return nil, err
		}
	}
	return inference.New(ctx, e.task.Problem, e.task.Objective, estimate)
}
