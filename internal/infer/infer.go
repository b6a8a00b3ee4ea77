// Package infer says how far to trust an estimate: its sandwich covariance,
// standard errors and intervals, and the influence of each row on it.
package infer

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"

	"gonum.org/v1/gonum/mat"

	"msd/diag"
	"msd/internal/dependence"
	"msd/internal/factor"
	"msd/internal/precondition"
	"msd/internal/transform"
	"msd/runtime/objective"
)

// An Estimate is a minimum of an objective, or else a point with its Debiasing.
type Estimate struct {
	Theta   []float64
	Hessian *mat.SymDense // at Theta, if the search has it already
	Rough   []string      // the parameters in which the objective is a staircase
	Kinked  []string      // those that move kinks, which hold some of its curvature
	Secant  []string      // those along which differences of the gradient must measure it

	// Change, if set, maps the objective's parameters to the declared ones, in which all results are given.
	Change *precondition.Change
	// Level is that of the intervals, or 0 for DefaultLevel.
	Level float64

	Debiasing *Debiasing
}

// Unavailable is the error that says why an estimate has no valid standard
// errors or influence. The estimate itself may still be good.
type Unavailable string

func (u Unavailable) Error() string { return "no standard errors: " + string(u) }

// An Analysis is the linearisation of an estimator about its estimate. It is safe for concurrent use.
type Analysis struct {
	Estimate
	problem *objective.Problem
	obj     objective.Objective
	count   float64
	basis   *mat.Dense // the Jacobian of the Change, or nil

	centre    []float64 // of the intervals
	fitted    int       // the number of entries that were fitted to the rows
	gradients dependence.Values

	// bread is J H⁻¹ Jᵀ, for the Hessian H in a chart with Jacobian J. Unless a
	// parameter lies on a sphere or a simplex, that is the inverse of the objective's Hessian.
	bread *mat.Dense
	root  *factor.Root // of H, if the chart was needed

	// Sandwich sets these in a copy of its own.
	design    dependence.Design
	jackknife *jackknife // nil for independent rows
}

// New linearises the estimator. Its error is Unavailable if that would not be valid.
func New(ctx context.Context, p *objective.Problem, obj objective.Objective, e Estimate) (*Analysis, error) {
	if len(e.Rough) > 0 {
		return nil, Unavailable(fmt.Sprintf("the objective is a staircase in %s, so it has no curvature to measure them by. "+
			"A smooth logp has them: for example, write sqrt(r^2 + h^2) with a small const h for abs(r)", diag.List("and", e.Rough)))
	}
	a := &Analysis{
		Estimate: e, problem: p, obj: obj, basis: e.Change.Jacobian(), count: p.Sample.Total(),
		centre: e.Theta, fitted: len(e.Theta), gradients: dependence.Gradients(obj, p.Sample, e.Theta),
	}
	if e.Debiasing != nil {
		return a, a.debias(ctx)
	}
	hessian := e.Hessian
	var err error
	switch {
	case len(e.Kinked) > 0: // H = 2G, if the model is right.
		if hessian, err = obj.Metric(ctx, e.Theta); err == nil {
			hessian.ScaleSym(2, hessian)
		}
	case hessian == nil:
		hessian, err = obj.Hessian(ctx, e.Theta)
	}
	if err != nil {
		return nil, err
	}
	if err := a.invert(ctx, hessian); err != nil {
		return nil, err
	}
	return a, nil
}

// invert sets the bread. Where J is square it cancels, so the chart is then needed only by a jackknife, or to make H better conditioned.
func (a *Analysis) invert(ctx context.Context, hessian *mat.SymDense) error {
	p, obj, e := a.problem, a.obj, a.Estimate
	chart, gradient := transform.New(p.Model.Params, p.Layout, e.Theta), make([]float64, len(e.Theta))
	switch {
	case chart.Dim() < len(e.Theta): // At a minimum the gradient is 0, except across a sphere or a simplex.
		if _, err := obj.Evaluate(ctx, e.Theta, gradient); err != nil {
			return err
		}
	case len(e.Secant) == 0 && p.Simple():
		if root := factor.Regular(hessian); root != nil {
			a.bread = factor.Dense(root.Inverse())
			return nil
		}
	}
	centre := chart.Centre()
	curvature := centre.Hessian(hessian, gradient)
	if err := takeSecants(ctx, p, obj, e, curvature); err != nil {
		return err
	}
	a.root = factor.Regular(curvature)
	if a.root == nil {
		return Unavailable("the objective does not curve upwards in every direction here, so this point may be no minimum")
	}
	a.bread = factor.Dense(centre.PushForm(a.root.Inverse()))
	return nil
}

// Sandwich returns the covariance H⁻¹ C H⁻¹ / n, with intervals that respect the parameters' types.
func (a *Analysis) Sandwich(ctx context.Context) (*Uncertainty, error) {
	// The cancellations at which each way of computing it keeps six digits and three.
	const byProducts, byInfluence = 1e10, 1e26
	a, err := a.withDesign(ctx)
	if err != nil {
		return nil, err
	}
	spread, err := a.spread(ctx)
	if err != nil {
		return nil, err
	}
	covariance := sandwich(a.bread, spread)
	if !(mat.Trace(covariance) < math.Inf(1)) {
		return nil, Unavailable("the gradient of some row is not finite at the estimate")
	}
	sizes, err := a.effectiveSizes(ctx, spread, a.basis)
	if err != nil {
		return nil, err
	}
	if a.cancellation(spread, covariance, sizes) > byProducts {
		if covariance, err = a.spreadOf(ctx, a.influences(nil)); err != nil {
			return nil, err
		}
		if a.cancellation(spread, covariance, sizes) > byInfluence {
			return nil, Unavailable("they would be lost in rounding. Put the columns in similar units, and centre those that are far from 0")
		}
	}
	covariance.ScaleSym(1/a.count, covariance)
	a.Debiasing.inflate(covariance)
	bias, err := a.bias(ctx)
	if err != nil {
		return nil, err
	}
	s := &summary{a.problem, a.Debiasing.known(a.centre), bias, covariance, cmp.Or(a.Level, DefaultLevel), a.jackknife, a.sizer(spread, sizes)}
	u, err := s.ofFunctions(ctx, sync.OnceValue(a.form))
	if err != nil {
		return nil, err
	}
	if a.basis != nil {
		s.theta, s.bias, s.covariance = a.Debiasing.known(a.Change.Declared(a.centre)), factor.Times(a.basis, bias), sandwich(a.basis, covariance)
	}
	s.addParameters(u, sizes)
	u.Lags = a.design.Lags
	return u, nil
}

// Warnings returns what a reader of the uncertainty should know. Place names a row.
func (a *Analysis) Warnings(ctx context.Context, u *Uncertainty, place func(row int) string) (warnings []*diag.Message, err error) {
	if len(a.Kinked) > 0 {
		warnings = append(warnings, diag.Errorf("the objective has a kink in %s at every row, so these standard errors assume that the model is right", diag.List("and", a.Kinked)))
	}
	if len(u.biased) > 0 {
		warnings = append(warnings, diag.Errorf("with so few rows for so wide a kernel, the U-statistic may bias %s by more than a standard error, "+
			"and the intervals are wider to allow for that; a narrower kernel or %v may do better", diag.List("and", u.biased), diag.Set("statistic", string(objective.V))))
	}
	dominance, err := a.Dominance(ctx, u)
	if dominance != nil {
		warnings = append(warnings, a.warnOf(dominance, place))
	}
	return warnings, err
}

// cancellation returns the largest factor by which the terms of a variance exceed their sum.
// Rounding grows by that factor in H⁻¹ C H⁻¹, and by its square root in each row's influence.
func (a *Analysis) cancellation(spread, covariance *mat.SymDense, effective []effectiveSize) (worst float64) {
	sizes := make([]float64, len(a.Theta))
	for k := range sizes {
		sizes[k] = math.Sqrt(spread.At(k, k))
	}
	for r := range sizes {
		terms := 0.0
		for c, x := range a.bread.RawRowView(r) {
			terms += math.Abs(x) * sizes[c]
		}
		if terms > 0 && !effective[r].withheld() {
			worst = max(worst, terms*terms/max(0, covariance.At(r, r)))
		}
	}
	return worst
}

// spread returns C, which is n times the covariance of the mean of the rows' gradients.
func (a *Analysis) spread(ctx context.Context) (*mat.SymDense, error) {
	if a.problem.Simple() && a.Debiasing == nil {
		return a.obj.Spread(ctx, a.Theta)
	}
	return a.spreadOf(ctx, a.gradients)
}

func (a *Analysis) spreadOf(ctx context.Context, values dependence.Values) (*mat.SymDense, error) {
	covariance, err := a.design.Covariance(ctx, values)
	if err == nil {
		covariance.ScaleSym(a.count, covariance)
	}
	return covariance, err
}

// withDesign returns the analysis with what the dependence of its rows calls for.
func (a Analysis) withDesign(ctx context.Context) (_ *Analysis, err error) {
	a.design, err = dependence.New(ctx, a.problem, a.influences(a.basis))
	if err == nil && a.design.Grouped() {
		a.jackknife, err = a.newJackknife(ctx)
	}
	return &a, err
}
