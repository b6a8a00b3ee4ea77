package descend

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
	"msd/internal/float"
	"msd/internal/search"
	"msd/internal/transform"
)

// A survey is a point with a chart centred on it, and the slope and curvature of the objective in that chart.
type survey struct {
	evaluation
	chart    *transform.Chart
	centre   *transform.Point
	unitless []bool
	moving   []int     // the coordinates that are not frozen
	slope    []float64 // the gradient by the coordinates

	metric, hessian *mat.SymDense // nil where they cost too much
	wholeHessian    *mat.SymDense // by θ, if it is on all rows
	spread          *mat.SymDense // of the rows' gradients; nil far from a stationary point
	variances       []float64     // its diagonal, which is all that a large model measures
	identified      bool          // whether the metric is regular
	starved         bool          // whether it may be singular only because a row gives it one rank, as for a component with more parameters than rows
	convex          bool          // whether the Hessian is known and positive definite

	root     *factor.Root // of the curvature that a round should assume
	step     []float64    // minus the step that this curvature suggests
	scale    float64      // the size of one row's term
	unit     float64      // of value: the scale, or less if only faint directions remain to be settled
	distance float64      // to a stationary point, in standard errors
	logError float64      // the largest standard error of a unitless coordinate that is still on the move
}

// locate returns a survey without its curvature, or nil if the objective does not exist at theta.
func (d *descent) locate(theta []float64) *survey {
	at := &survey{evaluation: d.evaluate(theta)}
	if !float.Finite(at.value) {
		return nil
	}
	at.chart = transform.New(d.Model.Params, d.Layout, theta)
	at.centre, at.unitless = at.chart.Centre(), at.chart.Unitless()
	at.slope = at.centre.Pull(at.gradient)
	for k := range at.slope {
		if d.Frozen == nil || !d.Frozen[at.chart.Position(k)] {
			at.moving = append(at.moving, k)
		}
	}
	at.scale = max(d.scale(d.part, theta), -at.value) // A value far below 0 is a mean of terms as large.
	at.unit = at.scale
	return at
}

// survey returns nil if the objective or its curvature does not exist at theta.
func (d *descent) survey(theta []float64, damping float64) *survey {
	at := d.locate(theta)
	if at == nil {
		return nil
	}
	var measured bool
	if len(theta) > denseLimit {
		measured = d.measureDiagonal(at)
	} else {
		measured = d.measureDense(at, damping)
	}
	if !measured || !float.Finite(at.distance) {
		return nil
	}
	return at
}

func (at *survey) round() search.Round {
	return search.Round{Theta: at.theta, Value: at.value, Scale: at.scale, Identified: at.identified}
}

// withoutFrozen clears the rows and columns of frozen coordinates.
func (at *survey) withoutFrozen(a *mat.SymDense) *mat.SymDense {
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

// amongMoving returns the rows and columns of the coordinates that move.
func (at *survey) amongMoving(a *mat.SymDense) *mat.SymDense {
	if len(at.moving) == len(at.slope) {
		return a
	}
	var part mat.SymDense
	part.SubsetSym(a, at.moving)
	return &part
}

// aim sets the step from the root of a curvature B, and returns Newton's decrement gᵀB⁻¹g.
func (at *survey) aim(root *factor.Root) float64 {
	at.root, at.step = root, root.Solve(at.slope)
	return math.Abs(floats.Dot(at.slope, at.step))
}

// measureDense takes the curvature from the metric, or near a minimum from the Hessian.
func (d *descent) measureDense(at *survey, damping float64) bool {
	const (
		quadraticReach = 0.1 // a decrement, as a share of the scale, within which the Hessian is the better guide
		onTheMove      = 0.1 // a step in a unitless coordinate
	)
	if !d.measureMetric(at) {
		return false
	}
	at.starved = !at.identified && d.Objective.Traits().Likelihood
	root := at.scoringRoot(damping)
	if root == nil {
		return false
	}
	decrement := at.aim(root)
	if decrement < quadraticReach*at.scale && len(at.theta) <= HessianLimit && len(at.moving) > 0 {
		d.measureHessian(at)
	}
	if at.convex {
		decrement = at.aim(factor.Damped(at.hessian, 0))
	}
	// If the model is right, C = 2 · scale · B. That is good enough to tell that the end is still far.
	distance := func() float64 { return math.Sqrt(d.count * decrement / (2 * at.scale)) }
	if distance() <= Nearly && !at.convex && at.identified { // Damping must not hide the slope along a valley.
		decrement = at.aim(cmp.Or(at.scoringRoot(0), root))
	}
	at.distance = distance()
	if at.distance > 1 && d.Optimizer.Minimise != nil {
		return true
	}
	test := d.scoreTest
	if len(at.theta) > HessianLimit || at.starved {
		test = d.diagonalScoreTest
	} else if d.count <= float64(len(at.moving)) && d.Model.Penalty == nil {
		test = d.assumeSpread
	}
	if !test(at, decrement) {
		return false
	}
	for k, step := range at.step {
		if at.unitless[k] && math.Abs(step) > onTheMove {
			at.logError = max(at.logError, math.Sqrt(at.variances[k]/d.count)/(2*at.metric.At(k, k)))
		}
	}
	return true
}

// scoring returns twice a metric, which is the curvature of Fisher's scoring. |g| on the diagonal keeps the step of a unitless
// coordinate near 1 as it nears a bound, where its metric vanishes faster than its gradient (Coleman and Li's scaling).
func (at *survey) scoring(metric *mat.SymDense, slope []float64) *mat.SymDense {
	curvature := mat.NewSymDense(len(slope), nil)
	curvature.ScaleSym(2, metric)
	for k, g := range slope {
		if at.unitless[k] {
			curvature.SetSym(k, k, curvature.At(k, k)+math.Abs(g))
		}
	}
	return curvature
}

// scoringRoot factorises the curvature of scoring. The metric understates that of its weakest directions
// while the gradient is large, so damping keeps the first rounds close to the path of steepest descent.
func (at *survey) scoringRoot(damping float64) *factor.Root {
	const starvedRidge = 0.1 // a share of the diagonal, which stands in for the missing ranks
	curvature, steepest := at.scoring(at.metric, at.slope), 0.0
	for k, g := range at.slope {
		if curvature.At(k, k) > 0 {
			steepest = max(steepest, math.Abs(g)/math.Sqrt(curvature.At(k, k)*at.scale))
		}
	}
	ridge := damping * min(1, steepest)
	if at.starved {
		ridge = max(ridge, starvedRidge)
	}
	return factor.Damped(curvature, ridge)
}

// A keptMetric is a regular metric by θ, kept because a large model's costs many passes.
type keptMetric struct {
	theta  []float64
	metric *mat.SymDense
	uses   int
}

// serves reports whether the metric was measured close to a point, and not long ago.
func (m keptMetric) serves(at *survey) bool {
	const (
		maxUses      = 4
		maxDoublings = 0.3  // of a constrained parameter
		maxMove      = 0.05 // squared and in the metric, as a share of the scale
	)
	if m.metric == nil || m.uses >= maxUses || doublings(at.chart.Locate(m.theta), at.unitless) > maxDoublings {
		return false
	}
	move := mat.NewVecDense(len(at.theta), floats.SubTo(make([]float64, len(at.theta)), at.theta, m.theta))
	return mat.Inner(move, m.metric, move) < maxMove*at.scale
}

// measureMetric grows the part while its metric is singular, since it may only lack the rows that matter.
func (d *descent) measureMetric(at *survey) bool {
	if len(at.theta) > HessianLimit && !d.Objective.Traits().Pairs && d.metric.serves(at) {
		d.metric.uses++
		at.metric, at.identified = at.withoutFrozen(at.centre.PullForm(d.metric.metric)), true
		return true
	}
	for {
		obj, _ := d.curvature()
		metric := d.matrix(obj.Metric, at.theta)
		if metric == nil {
			return false
		}
		at.metric = at.withoutFrozen(at.centre.PullForm(metric))
		at.identified = len(at.moving) == 0 || factor.Regular(at.amongMoving(at.metric)) != nil
		if at.identified {
			d.metric = keptMetric{theta: at.theta, metric: metric}
		}
		if at.identified || !d.growPart() {
			return true
		}
	}
}

func (d *descent) measureHessian(at *survey) {
	obj, whole := d.curvature()
	hessian := d.matrix(obj.Hessian, at.theta)
	if hessian == nil {
		return
	}
	if whole {
		at.wholeHessian = hessian
	}
	at.hessian = at.withoutFrozen(at.centre.Hessian(hessian, at.gradient))
	at.convex = factor.Regular(at.amongMoving(at.hessian)) != nil
}

// measureDiagonal needs no p × p matrix: it scales each coordinate by the spread of the rows' gradients.
func (d *descent) measureDiagonal(at *survey) bool {
	if !d.diagonalScoreTest(at, 0) {
		return false
	}
	curvature := make([]float64, len(at.slope))
	for k, g := range at.slope {
		curvature[k] = at.variances[k] / (2 * at.scale)
		if at.unitless[k] {
			curvature[k] += math.Abs(g)
		}
	}
	at.identified = true
	at.aim(factor.Diagonal(curvature))
	return true
}
