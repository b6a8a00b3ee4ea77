package posterior

// Near the estimate, n D has the curvature n H, and the estimate has the covariance V = H⁻¹ C H⁻¹ / n. Intervals cover if the
// loss has the curvature V⁻¹. One β does that only if C is a multiple of H, which already fails for a normal's mean and scale.
//
// So β is made right on average, and the loss is then stretched about the estimate along each direction in which it is still
// too sharp or too flat (Chandler and Bate, 2007; Ribatet, Cooley and Davison, 2012). That keeps its shape. But if the directions
// differ widely, as they do when columns are in unlike units, the shape would be read far from where it matters. The loss is then
// the quadratic with curvature V⁻¹, in the chart, which has no units.

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/diag"
	"msd/internal/fit"
	"msd/internal/float"
	"msd/internal/mcmc"
	"msd/runtime/objective"
)

// maxStretch is the ratio of the longest stretch to the shortest, beyond which the loss is replaced.
const maxStretch = 4

// covarianceRoot returns Cholesky's factor of the estimate's covariance in the chart, or nil if there is none.
// Each entry is widened as its own interval is, for few rows or clusters.
func (t *target) covarianceRoot(found *fit.Fit) *mat.Dense {
	if found.Uncertainty == nil || !float.AllFinite(found.Uncertainty.StdErr) {
		return nil
	}
	u, widened := found.Uncertainty, mat.NewSymDense(len(found.Uncertainty.StdErr), nil)
	for r, ofRow := range u.Widening {
		for c, ofColumn := range u.Widening[:r+1] {
			widened.SetSym(r, c, ofRow*ofColumn*u.Covariance.At(r, c))
		}
	}
	var cholesky mat.Cholesky
	if !cholesky.Factorize(t.chart.Centre().PullCovariance(widened)) {
		return nil
	}
	return mat.DenseCopyOf(cholesky.RawU().T())
}

// calibrate sets β and the stretch.
func (t *target) calibrate(ctx context.Context, found *fit.Fit) error {
	if err := found.Err(); err != nil {
		return diag.Errorf("%w\nThe default calibrates a posterior at the estimate: with a prior, %v needs none", err, betaOption)
	}
	if !t.whitened {
		reasons := diag.Errorf("%w: the posterior cannot be calibrated, since the estimate has no full covariance: give %v", fit.ErrNoEstimate, betaOption)
		for _, warning := range found.Warnings {
			reasons = diag.Errorf("%w\n%w", reasons, warning)
		}
		return reasons
	}
	curvature, _, err := secants(t.dataLoss(ctx, 1), t.secantSteps())
	if err != nil {
		return err
	}
	t.Beta, t.Calibration = float64(t.chart.Dim())/mat.Trace(curvature), Normal
	var eigen mat.EigenSym
	if !float.Finite(mat.Sum(curvature)) || !eigen.Factorize(curvature, true) {
		return nil
	}
	values := eigen.Values(nil)
	if !(values[0] > 0 && slices.Max(values) < maxStretch*maxStretch*values[0]) {
		return nil
	}
	for k, value := range values {
		values[k] = 1 / math.Sqrt(t.Beta*value)
	}
	var axes mat.Dense
	eigen.VectorsTo(&axes)
	t.stretch, t.Calibration = &mat.Dense{}, Curvature
	t.stretch.Product(t.root, &axes, mat.NewDiagDense(len(values), values), axes.T())
	return nil
}

// secantSteps are a standard error along each axis of v, so that a kink does no harm. They are shorter where that would change a scale
// or an angle by much, for over such a step no loss is quadratic.
func (t *target) secantSteps() []float64 {
	const most = 0.25 // of a logarithm or in radians, over which the secant of an exponential is within 1% of its slope
	steps := slices.Repeat([]float64{1}, t.chart.Dim())
	for k := range steps {
		for axis, move := range t.root.RawRowView(k) {
			if t.typeOf(k).Unitless {
				steps[axis] = min(steps[axis], most/math.Abs(move))
			}
		}
	}
	return steps
}

// secants returns the Hessian and the gradient at 0 of a quadratic, from its gradients a step away along each axis.
func secants(f mcmc.Function, steps []float64) (hessian *mat.SymDense, gradient []float64, err error) {
	dim := len(steps)
	differences, v := mat.NewDense(dim, dim, nil), make([]float64, dim)
	gradient = make([]float64, dim)
	for k := range v {
		for _, step := range []float64{steps[k], -steps[k]} {
			v[k] = step
			if _, err := f(v, gradient); err != nil {
				return nil, nil, err
			}
			floats.AddScaled(differences.RawRowView(k), 1/(2*step), gradient)
		}
		v[k] = 0
	}
	_, err = f(v, gradient)
	return objective.Symmetrise(differences), gradient, err
}
