package solve

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
	"msd/internal/float"
	"msd/internal/transform"
)

// A site is a point with a chart centred on it, and the lie of the land in that chart.
type site struct {
	evaluation
	chart    *transform.Chart
	centre   *transform.Point
	unitless []bool
	moving   []int     // the coordinates that are not frozen
	slope    []float64 // the gradient by the coordinates

	metric, hessian *mat.SymDense // on the guide; nil where they cost too much
	spread          *mat.SymDense // on the guide; nil far from a stationary point
	spreads         []float64     // its diagonal, which is all that a large model measures
	declared        *mat.SymDense // the Hessian by θ, if it is on all rows
	identified      bool          // whether the metric is regular
	convex          bool          // whether the Hessian is known and positive definite

	root     *factor.Root // of the curvature that a round should assume
	step     []float64    // minus the step that this curvature suggests
	size     float64      // of one row's term
	unit     float64      // of value: the size, or less if only faint directions remain to be settled
	distance float64      // to a stationary point, in standard errors

	// vagueness is the largest standard error of a unitless coordinate that is still on the move.
	vagueness float64
}

// survey returns nil if the objective or its curvature does not exist at theta.
func (f *surface) survey(theta []float64) *site {
	at := &site{evaluation: f.evaluate(theta), chart: transform.New(f.Model.Params, f.Layout, theta)}
	if !float.Finite(at.value) {
		return nil
	}
	at.centre, at.unitless = at.chart.Centre(), at.chart.Unitless()
	at.slope = at.centre.Pull(at.gradient)
	for k := range at.slope {
		if f.frozen == nil || !f.frozen[at.chart.Position(k)] {
			at.moving = append(at.moving, k)
		}
	}
	if at.size = f.scale(f.guide, theta); f.Estimator.Stein {
		at.size = max(at.size, math.Abs(at.value)) // The value is itself a mean of terms.
	}
	at.unit = at.size
	measure := f.measureDense
	if len(theta) > denseLimit {
		measure = f.measureDiagonal
	}
	if !measure(at) || !float.Finite(at.distance) {
		return nil
	}
	return at
}

// free clears the rows and columns of frozen coordinates.
func (at *site) free(a *mat.SymDense) *mat.SymDense {
	if len(at.moving) == len(at.slope) {
		return a
	}
	kept := mat.NewSymDense(len(at.slope), nil)
	for _, r := range at.moving {
		for _, c := range at.moving {
			kept.SetSym(r, c, a.At(r, c))
		}
	}
	return kept
}

// among returns the rows and columns of the coordinates that move.
func (at *site) among(a *mat.SymDense) *mat.SymDense {
	if len(at.moving) == len(at.slope) {
		return a
	}
	var part mat.SymDense
	part.SubsetSym(a, at.moving)
	return &part
}

// aim sets the step from the root, and returns gᵀB⁻¹g for the curvature B.
func (at *site) aim() float64 {
	at.step = at.root.Solve(at.slope)
	return math.Abs(floats.Dot(at.slope, at.step))
}

// measureDense takes the curvature from the metric, or near a minimum from the Hessian.
func (f *surface) measureDense(at *site) bool {
	if !f.measureMetric(at) {
		return false
	}
	// |g| on the diagonal keeps the step of a unitless coordinate near 1 as it nears a bound,
	// where its metric vanishes faster than its gradient (Coleman and Li's scaling).
	curvature, steepest := mat.NewSymDense(len(at.slope), nil), 0.0
	curvature.ScaleSym(2, at.metric)
	for k, g := range at.slope {
		if at.unitless[k] {
			curvature.SetSym(k, k, curvature.At(k, k)+math.Abs(g))
		}
		if curvature.At(k, k) > 0 {
			steepest = max(steepest, math.Abs(g)/math.Sqrt(curvature.At(k, k)*at.size))
		}
	}
	// The metric understates the curvature of its weakest directions while the gradient is large.
	// Damping those keeps the first rounds close to the path of steepest descent.
	if at.root = factor.Damped(curvature, f.caution*min(1, steepest)); at.root == nil {
		return false
	}
	gain := at.aim()
	if gain < 0.1*at.size && len(at.theta) <= hessianLimit && len(at.moving) > 0 {
		if f.curve(at); at.convex {
			at.root = factor.Damped(at.hessian, 0)
			gain = at.aim()
		}
	}
	at.distance = math.Sqrt(f.count * gain / (2 * at.size))
	if at.distance > 2*roughly && f.Optimizer.Minimise != nil {
		return true
	}
	measured := f.testFully
	if len(at.theta) > hessianLimit {
		measured = f.testEach
	}
	if !measured(at, gain) {
		return false
	}
	for k, step := range at.step {
		if at.unitless[k] && math.Abs(step) > 0.1 {
			at.vagueness = max(at.vagueness, math.Sqrt(at.spreads[k]/f.count)/(2*at.metric.At(k, k)))
		}
	}
	return true
}

// A recall is a regular metric by θ, kept because a large model's costs many passes.
type recall struct {
	theta  []float64
	metric *mat.SymDense
	uses   int
}

// holdsAt reports whether the metric was measured close to a site, and not long ago.
func (r recall) holdsAt(at *site) bool {
	if r.metric == nil || r.uses >= 4 || len(at.theta) <= hessianLimit || stride(at.chart.Locate(r.theta), at.unitless) > 0.3 {
		return false
	}
	move := mat.NewVecDense(len(at.theta), floats.SubTo(make([]float64, len(at.theta)), at.theta, r.theta))
	return mat.Inner(move, r.metric, move) < 0.05*at.size
}

// measureMetric widens the guide while its metric is singular, since it may only lack the rows that matter.
func (f *surface) measureMetric(at *site) bool {
	if !f.Estimator.UsesKernel && f.recall.holdsAt(at) {
		f.recall.uses++
		at.metric, at.identified = at.free(at.centre.PullForm(f.recall.metric)), true
		return true
	}
	for {
		obj, _ := f.curvature()
		metric := f.matrix(obj.Metric, at.theta)
		if metric == nil {
			return false
		}
		at.metric = at.free(at.centre.PullForm(metric))
		if at.identified = len(at.moving) == 0 || f.regular(at.among(at.metric)); at.identified {
			f.recall = recall{theta: at.theta, metric: metric}
		}
		if at.identified || !f.widen() {
			return true
		}
	}
}

// regular reports whether a metric has no flat direction. Under a U-statistic it may have negative ones.
func (f *surface) regular(metric *mat.SymDense) bool {
	return factor.Regular(metric) != nil || f.unbiased() && f.onePass() && !slices.ContainsFunc(factor.Directions(metric), factor.Direction.Flat)
}

// curve measures the Hessian on the guide.
func (f *surface) curve(at *site) {
	obj, exact := f.curvature()
	hessian := f.matrix(obj.Hessian, at.theta)
	if hessian == nil {
		return
	}
	if f.whole && exact {
		at.declared = hessian
	}
	at.hessian = at.free(at.centre.Hessian(hessian, at.gradient))
	at.convex = factor.Regular(at.among(at.hessian)) != nil
}

// measureDiagonal needs no p × p matrix: it scales each coordinate by the spread of the rows' gradients.
func (f *surface) measureDiagonal(at *site) bool {
	if !f.testEach(at, 0) {
		return false
	}
	curvature := make([]float64, len(at.slope))
	for k, g := range at.slope {
		if curvature[k] = at.spreads[k] / (2 * at.size); at.unitless[k] {
			curvature[k] += math.Abs(g)
		}
	}
	at.root, at.identified = factor.Diagonal(curvature), true
	at.aim()
	return true
}

// atRest reports whether the step is lost in the rounding of θ.
func (at *site) atRest() bool {
	for k, change := range at.centre.Push(at.step) {
		if math.Abs(change) > 1e-14*math.Abs(at.theta[k]) {
			return false
		}
	}
	return true
}
