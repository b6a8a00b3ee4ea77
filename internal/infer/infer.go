// Package infer says how far to trust an estimate: its sandwich covariance,
// standard errors and intervals, and the influence of each row on it.
package infer

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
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
	Kinked  bool          // whether kinks hold some of its curvature, which is then taken from the metric
	Count   float64       // the number of observations in a streamed sample

	// Basis, if set, maps the objective's parameters to the declared ones, in which all results are then given.
	Basis *mat.Dense
	// Estimator is the method that built the objective.
	Estimator objective.Estimator
}

// Unavailable is the error that says why an estimate has no valid standard
// errors or influence. The estimate itself may still be good.
type Unavailable string

func (u Unavailable) Error() string { return "no standard errors: " + string(u) }

// An Analysis is the linearisation of an estimator about its estimate. It is safe for concurrent use.
type Analysis struct {
	problem   *objective.Problem
	obj       objective.Objective
	theta     []float64
	count     float64
	basis     *mat.Dense
	estimator objective.Estimator

	// bread is J H⁻¹ Jᵀ, for the Hessian H in a chart with Jacobian J. Unless a
	// parameter lies on a sphere or a simplex, that is the inverse of the objective's Hessian.
	bread *mat.Dense
}

// New linearises the estimator. Its error is Unavailable if that would not be valid.
func New(ctx context.Context, p *objective.Problem, obj objective.Objective, e Estimate) (*Analysis, error) {
	if len(e.Rough) > 0 {
		return nil, Unavailable(fmt.Sprintf("the objective is a staircase in %s, so it has no curvature to measure them by. "+
			"A smooth logp has them: for example, write sqrt(r^2 + h^2) with a small const h for abs(r)", strings.Join(e.Rough, ", ")))
	}
	hessian, gradient := e.Hessian, make([]float64, len(e.Theta))
	var err error
	switch {
	case e.Kinked: // H = 2G, if the model is right.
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
	root := factor.Regular(centre.Hessian(hessian, gradient))
	if root == nil {
		return nil, Unavailable("the objective does not curve upwards in every direction here, so this point may be no minimum")
	}
	a := &Analysis{problem: p, obj: obj, theta: e.Theta, basis: e.Basis, estimator: e.Estimator, count: max(e.Count, p.Sample.Count())}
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
	// Biased names the parameters whose bias may exceed their standard error. Their intervals allow for it.
	Biased []string
}

// Sandwich returns the covariance H⁻¹ C H⁻¹ / n, with intervals that respect the parameters' types.
func (a *Analysis) Sandwich(ctx context.Context) (*Uncertainty, error) {
	spread, err := a.obj.Spread(ctx, a.theta)
	if err != nil {
		return nil, err
	}
	covariance, err := sandwich(a.bread, spread)
	if err != nil {
		return nil, err
	}
	if !(mat.Trace(covariance) < math.Inf(1)) {
		return nil, Unavailable("the gradient of some row is not finite at the estimate")
	}
	if a.cancellation(spread, covariance) > 1e10 {
		if covariance, err = a.byRows(ctx); err != nil {
			return nil, err
		}
		if a.cancellation(spread, covariance) > 1e26 {
			return nil, Unavailable("they would be lost in rounding. Put the columns in similar units, and centre those that are far from 0")
		}
	}
	covariance.ScaleSym(1/a.count, covariance)
	bias, err := a.bias(ctx)
	if err != nil {
		return nil, err
	}
	p, theta, reports := len(a.theta), a.theta, reportsWith(a.problem, a.theta, covariance, bias)
	if a.basis != nil {
		theta, bias = times(a.basis, theta), times(a.basis, bias)
		if covariance, err = sandwich(a.basis, covariance); err != nil {
			return nil, err
		}
	}
	u := &Uncertainty{Errors{make([]float64, p), make([]float64, p), make([]float64, p)}, covariance, reports, nil}
	for j, param := range a.problem.Model.Params {
		for entry, k := range a.problem.Layout.Entries(j) {
			u.StdErr[k] = math.Sqrt(max(0, covariance.At(k, k)))
			below, above := reach(u.StdErr[k], bias[k])
			u.Low[k], _ = transform.Interval(param, entry, theta[k], below)
			_, u.High[k] = transform.Interval(param, entry, theta[k], above)
			if math.Abs(bias[k]) > u.StdErr[k] && !slices.Contains(u.Biased, param.Name) {
				u.Biased = append(u.Biased, param.Name)
			}
		}
	}
	return u, nil
}

// cancellation returns the largest factor by which the terms of a variance exceed their sum.
// Rounding grows by that factor in H⁻¹ C H⁻¹, and by its square root in each row's influence.
func (a *Analysis) cancellation(spread, covariance *mat.SymDense) (worst float64) {
	sizes := make([]float64, len(a.theta))
	for k := range sizes {
		sizes[k] = math.Sqrt(spread.At(k, k))
	}
	for r := range sizes {
		terms := 0.0
		for c, x := range a.bread.RawRowView(r) {
			terms += math.Abs(x) * sizes[c]
		}
		if terms > 0 {
			worst = max(worst, terms*terms/max(0, covariance.At(r, r)))
		}
	}
	return worst
}

// byRows returns H⁻¹ C H⁻¹ as the mean square of the rows' influence.
func (a *Analysis) byRows(ctx context.Context) (*mat.SymDense, error) {
	sum, own := mat.NewDense(len(a.theta), len(a.theta), nil), *a
	own.basis = nil
	err := own.EachInfluence(ctx, func(_ int, rows objective.Sample, influence *mat.Dense) error {
		for row, weight := range rows.Weights() {
			floats.Scale(math.Sqrt(weight), influence.RawRowView(row))
		}
		square, err := product(mat.DenseCopyOf(influence.T()), influence)
		if err == nil {
			sum.Add(sum, square)
		}
		return err
	})
	sum.Scale(1/a.count, sum)
	return objective.Symmetrise(sum), err
}
