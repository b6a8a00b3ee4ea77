// Package infer says how far to trust an estimate: its sandwich covariance,
// standard errors and intervals, and the influence of each row on it.
package infer

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/diag"
	"msd/internal/factor"
	"msd/internal/precondition"
	"msd/internal/transform"
	"msd/runtime/objective"
)

// z95 is the 97.5% point of the standard normal.
const z95 = 1.959963984540054

// An Estimate is a minimum of an objective.
type Estimate struct {
	Theta   []float64
	Hessian *mat.SymDense // at Theta, if the search has it already
	Rough   []string      // the parameters in which the objective is a staircase
	Kinked  []string      // those that move kinks, which hold some of its curvature
	Secant  []string      // those along which differences of the gradient must measure it

	// Change, if set, maps the objective's parameters to the declared ones, in which all results are given.
	Change *precondition.Change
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

	// bread is J H⁻¹ Jᵀ, for the Hessian H in a chart with Jacobian J. Unless a
	// parameter lies on a sphere or a simplex, that is the inverse of the objective's Hessian.
	bread *mat.Dense
}

// New linearises the estimator. Its error is Unavailable if that would not be valid.
func New(ctx context.Context, p *objective.Problem, obj objective.Objective, e Estimate) (*Analysis, error) {
	if len(e.Rough) > 0 {
		return nil, Unavailable(fmt.Sprintf("the objective is a staircase in %s, so it has no curvature to measure them by. "+
			"A smooth logp has them: for example, write sqrt(r^2 + h^2) with a small const h for abs(r)", diag.List("and", e.Rough)))
	}
	hessian, gradient := e.Hessian, make([]float64, len(e.Theta))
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
	chart := transform.New(p.Model.Params, p.Layout, e.Theta)
	// At a minimum the gradient is 0, except across a sphere or a simplex.
	if chart.Dim() < len(e.Theta) {
		if _, err = obj.Evaluate(ctx, e.Theta, gradient); err != nil {
			return nil, err
		}
	}
	centre := chart.Centre()
	curvature := centre.Hessian(hessian, gradient)
	if err := takeSecants(ctx, p, obj, e, curvature); err != nil {
		return nil, err
	}
	root := factor.Regular(curvature)
	if root == nil {
		return nil, Unavailable("the objective does not curve upwards in every direction here, so this point may be no minimum")
	}
	a := &Analysis{Estimate: e, problem: p, obj: obj, basis: e.Change.Jacobian(), count: p.Sample.Total()}
	a.bread = mat.DenseCopyOf(centre.PushForm(root.Inverse()))
	return a, nil
}

// Errors holds a standard error and a 95% interval for each entry of a value.
type Errors struct {
	StdErr, Low, High []float64
}

// An Uncertainty is that of the declared parameters, packed as θ is.
type Uncertainty struct {
	Errors
	Covariance *mat.SymDense
	Reports    []Report

	// These entries have NaN for their errors. The objective cannot see those in Blind, and only a row or two bear on those in Lone.
	Blind, Lone []int

	biased []string // the parameters whose bias may exceed their standard error
}

// Sandwich returns the covariance H⁻¹ C H⁻¹ / n, with intervals that respect the parameters' types.
func (a *Analysis) Sandwich(ctx context.Context) (*Uncertainty, error) {
	// The cancellations at which each way of computing it keeps six digits and three.
	const byProducts, byInfluence = 1e10, 1e26
	spread, err := a.obj.Spread(ctx, a.Theta)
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
		if covariance, err = a.byRows(ctx); err != nil {
			return nil, err
		}
		if a.cancellation(spread, covariance, sizes) > byInfluence {
			return nil, Unavailable("they would be lost in rounding. Put the columns in similar units, and centre those that are far from 0")
		}
	}
	covariance.ScaleSym(1/a.count, covariance)
	bias, err := a.bias(ctx)
	if err != nil {
		return nil, err
	}
	reportSizes, err := a.reportSizes(ctx, spread, sizes)
	if err != nil {
		return nil, err
	}
	theta, reports := a.Theta, reportsWith(a.problem, a.Theta, covariance, bias, reportSizes)
	if a.basis != nil {
		theta, bias = a.Change.Declared(theta), times(a.basis, bias)
		covariance = sandwich(a.basis, covariance)
	}
	return newUncertainty(a.problem, theta, covariance, bias, sizes, reports), nil
}

// newUncertainty builds the intervals, and strikes from the covariance each entry that has no valid error.
func newUncertainty(p *objective.Problem, theta []float64, covariance *mat.SymDense, bias []float64, sizes []effectiveSize, reports []Report) *Uncertainty {
	u := &Uncertainty{Errors: Errors{make([]float64, len(theta)), make([]float64, len(theta)), make([]float64, len(theta))}, Covariance: covariance, Reports: reports}
	for j, param := range p.Model.Params {
		for entry, k := range p.Layout.Entries(j) {
			if sizes[k].withheld() {
				u.withhold(k)
				continue
			}
			u.StdErr[k] = math.Sqrt(max(0, covariance.At(k, k)))
			below, above := margins(u.StdErr[k]*sizes[k].widening(), bias[k])
			u.Low[k], _ = transform.Interval(param, entry, theta[k], below)
			_, u.High[k] = transform.Interval(param, entry, theta[k], above)
			if math.Abs(bias[k]) > u.StdErr[k] && !slices.Contains(u.biased, param.Name) {
				u.biased = append(u.biased, param.Name)
			}
		}
	}
	for k, size := range sizes {
		switch {
		case size.blind:
			u.Blind = append(u.Blind, k)
		case size.withheld():
			u.Lone = append(u.Lone, k)
		}
	}
	return u
}

func (u *Uncertainty) withhold(k int) {
	u.StdErr[k], u.Low[k], u.High[k] = math.NaN(), math.NaN(), math.NaN()
	for other := range u.StdErr {
		u.Covariance.SetSym(k, other, math.NaN())
	}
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

// byRows returns H⁻¹ C H⁻¹ as the mean square of the rows' influence.
func (a *Analysis) byRows(ctx context.Context) (*mat.SymDense, error) {
	sum, own := mat.NewDense(len(a.Theta), len(a.Theta), nil), *a
	own.basis = nil
	err := own.EachInfluence(ctx, func(_ int, rows objective.Sample, influence *mat.Dense) error {
		for row, weight := range rows.Weights() {
			floats.Scale(math.Sqrt(weight), influence.RawRowView(row))
		}
		sum.Add(sum, product(mat.DenseCopyOf(influence.T()), influence))
		return nil
	})
	sum.Scale(1/a.count, sum)
	return objective.Symmetrise(sum), err
}
