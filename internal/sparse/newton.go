package sparse

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
	"msd/internal/float"
	"msd/internal/penalty"
	"msd/internal/search"
	"msd/runtime/objective"
)

const (
	// MaxNewton is the most parameters for which a dense curvature is formed at each step.
	MaxNewton = 6000
	// Beyond maxHessian parameters the metric stands in for the Hessian, which costs a pass for each.
	maxHessian = 100
)

// A point is the smooth objective at theta.
type point struct {
	theta, gradient []float64
	value           float64
}

// A newton is one run of the proximal Newton method.
type newton struct {
	*objective.Problem
	*penalty.Kinks
	smooth    objective.Objective
	tolerance float64
	trace     *search.Trace
}

// ProximalNewton minimises a smooth objective plus kinks. Each step minimises the kinks
// plus a quadratic model of the rest, and goes as far towards that target as lowers the sum.
func ProximalNewton(ctx context.Context, p *objective.Problem, smooth objective.Objective, kinks *penalty.Kinks, start []float64, tolerance float64, progress func(search.Step)) (*search.Trace, error) {
	const maxSteps = 300
	// Gains, in squared standard errors: one that is as good as none, and one that may be lost in rounding.
	noGain, roundedGain := tolerance/100, 1e-6
	n := &newton{Problem: p, Kinks: kinks, smooth: smooth, tolerance: tolerance, trace: &search.Trace{}}
	at, err := n.evaluate(ctx, slices.Clone(start))
	if err != nil || !float.Finite(at.value) {
		return nil, cmp.Or(err, error(search.ErrNoValue))
	}
	var target []float64
	for range maxSteps {
		n.moveTo(at)
		step := search.Step{Theta: at.theta, Value: n.trace.Objective, Rows: p.Sample.N}
		n.trace.Path = append(n.trace.Path, step)
		if progress != nil {
			progress(step)
		}
		if target, err = n.target(ctx, at); err != nil || n.trace.Defect.Kind != search.None {
			return n.trace, err
		}
		scale, err := smooth.Scale(ctx, at.theta)
		if err != nil {
			return nil, err
		}
		gain := -floats.Dot(floats.SubTo(make([]float64, len(target)), target, at.theta), at.gradient) - n.Change(at.theta, target)
		scale = cmp.Or(scale, gain) // The rows' terms may all be equal, as in a discrete model at 0.
		within := func(limit float64) bool { return gain <= limit*scale/p.Sample.Total() && inside(p, target) }
		if within(noGain) {
			return n.finish(ctx, target)
		}
		next, err := n.advance(ctx, at, target, gain, scale)
		switch {
		case err != nil:
			return nil, err
		case next.theta == nil && within(roundedGain):
			return n.finish(ctx, target)
		case next.theta == nil:
			return n.giveUp(start, target), nil
		}
		at = next
	}
	return n.giveUp(start, target), nil
}

// evaluate gives the value NaN outside the types, and where the gradient is not finite.
func (n *newton) evaluate(ctx context.Context, theta []float64) (at point, err error) {
	at = point{theta, make([]float64, len(theta)), math.NaN()}
	if inside(n.Problem, theta) {
		n.trace.Evaluations++
		n.trace.Passes++
		at.value, err = n.smooth.Evaluate(ctx, theta, at.gradient)
		at.value += 0 * floats.Sum(at.gradient)
	}
	return at, err
}

func (n *newton) moveTo(at point) {
	n.trace.Theta, n.trace.Objective = at.theta, at.value+n.Value(at.theta)
}

func (n *newton) giveUp(start, target []float64) *search.Trace {
	n.trace.Defect = search.NewDefect(search.Unfinished)
	if !inside(n.Problem, target) {
		stopAtEdge(n.trace, start, edge(n.Problem, n.trace.Theta, target))
	}
	return n.trace
}

// target minimises the quadratic model, whose curvature is the Hessian if that is positive definite, and otherwise the metric.
func (n *newton) target(ctx context.Context, at point) ([]float64, error) {
	const damping = 1e-7 // a share of the diagonal, so that each step exists
	curvature, err := n.smooth.Metric(ctx, at.theta)
	if err != nil {
		return nil, err
	}
	if len(at.theta) <= maxHessian {
		hessian, err := n.smooth.Hessian(ctx, at.theta)
		if err != nil {
			return nil, err
		}
		if factor.Regular(hessian) != nil {
			curvature.ScaleSym(0.5, hessian)
		}
	}
	for k := range at.theta {
		curvature.SetSym(k, k, (1+damping)*curvature.At(k, k))
	}
	m := denseMatrix(curvature)
	reduced, err := reduce(ctx, m, n.Holds)
	if err != nil {
		return nil, err
	}
	target, stop, err := newDescent(reduced).minimise(ctx, n.Kinks, at.theta, at.gradient, at.theta, n.tolerance)
	n.trace.Defect = m.defect(stop)
	return target, err
}

func denseMatrix(a *mat.SymDense) *matrix {
	return newMatrix(&objective.Quadratic{Blocks: []objective.Block{wholeBlock(a)}, Linear: make([]float64, a.SymmetricDim())})
}

// advance returns a lower point on the way to the target, or the zero point.
func (n *newton) advance(ctx context.Context, at point, target []float64, gain, scale float64) (point, error) {
	const shortest, armijo = 1e-9, 0.1
	// A step that changes the smooth part by more than a row's term might leave the valley.
	share := min(1, math.Sqrt(scale/math.Abs(gain+n.Change(at.theta, target))))
	for ; share > shortest; share /= 2 {
		next, err := n.evaluate(ctx, Between(at.theta, target, share))
		if err != nil {
			return point{}, err
		}
		if next.value-at.value+n.Change(at.theta, next.theta) < -armijo*share*gain {
			return next, nil
		}
	}
	return point{}, nil
}

// finish ends at theta, and checks that the objective curves upwards among the positions that no kink holds.
func (n *newton) finish(ctx context.Context, theta []float64) (*search.Trace, error) {
	at, err := n.evaluate(ctx, theta)
	if err != nil {
		return nil, err
	}
	n.moveTo(at)
	n.trace.Stationary = true
	if n.tolerance != Exactly {
		return n.trace, nil
	}
	curvature := n.smooth.Hessian
	if len(theta) > maxHessian {
		curvature = n.smooth.Metric
	}
	a, err := curvature(ctx, theta)
	if err != nil {
		return nil, err
	}
	m := denseMatrix(a)
	n.trace.Defect = m.defect(m.probeFace(ctx, n.Kinks, theta, slices.Repeat([]bool{true}, len(theta))))
	return n.trace, ctx.Err()
}
