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

// Numbers of parameters up to which each kind of curvature is worth its cost.
const (
	// MaxHessian is for the Hessian at each step, which costs a pass for each parameter. Beyond it, secants stand in.
	MaxHessian = 100
	// MaxDense is for any p × p matrix. The metric then checks the minimum, and takes over if the secants are slow to find it.
	MaxDense = 1000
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
	few       objective.Objective // the same, on few rows if there are many parameters
	tolerance float64
	trace     *search.Trace
	watch     search.Watch
	secants   *Secants // nil while the curvature is a dense matrix
	reach     float64  // the longest step, as a multiple of one that changes the value by a row's term
}

// ProximalNewton minimises a smooth objective plus kinks. Each step minimises the kinks
// plus a quadratic model of the rest, and goes as far towards that target as lowers the sum.
func ProximalNewton(ctx context.Context, p *objective.Problem, smooth objective.Objective, kinks *penalty.Kinks, start []float64, tolerance float64, secants *Secants, progress func(search.Step)) (*search.Trace, error) {
	const denseSteps, secantSteps, secantTrial = 300, 5000, 200
	// A gain, in squared standard errors, that may be lost in rounding.
	const roundedGain = 1e-6
	// A share of the value, in its last few bits.
	const rounding = 1e-14
	n := &newton{Problem: p, Kinks: kinks, smooth: smooth, few: smooth, tolerance: tolerance, trace: &search.Trace{}, watch: search.NewWatch(p, smooth), reach: 1}
	at, err := n.evaluate(ctx, slices.Clone(start))
	if err != nil || !float.Finite(at.value) {
		return nil, cmp.Or(err, error(search.ErrNoValue))
	}
	maxSteps := denseSteps
	if len(start) > MaxHessian {
		const fewRows = 200 // enough for the size of a row's term, which only steers
		secants.uses, secants.due, secants.settled = 0, 0, 0
		n.secants, n.few = secants, smooth.On(p.Sample.Subsample(fewRows, p.Seed))
		maxSteps += secantTrial
	}
	if len(start) > MaxDense {
		maxSteps = secantSteps
	}
	var target []float64
	for step := range maxSteps {
		if step == secantTrial && len(start) <= MaxDense {
			n.secants = nil
		}
		n.moveTo(at)
		if err := n.record(ctx, progress); err != nil || n.watch.Collapsed() {
			n.trace.Defect = n.watch.Defect
			return n.trace, err
		}
		if target, err = n.target(ctx, at); err != nil || n.trace.Defect.Kind != search.None {
			return n.trace, err
		}
		scale, err := n.few.Scale(ctx, at.theta)
		if err != nil {
			return nil, err
		}
		gain := -floats.Dot(floats.SubTo(make([]float64, len(target)), target, at.theta), at.gradient) - n.Change(at.theta, target)
		scale = cmp.Or(scale, gain) // The rows' terms may all be equal, as in a discrete model at 0.
		within := func(limit float64) bool { return gain <= limit*scale/p.Sample.Total() && inside(p, target) }
		unseen := gain < rounding*math.Abs(at.value) && within(roundedGain) // A search along the step would follow only rounding.
		if within(tolerance/100) || unseen || n.secants != nil && n.secants.settles(within(n.smallGain(target))) {
			return n.finish(ctx, target)
		}
		next, err := n.advance(ctx, at, target, gain, scale)
		switch {
		case err != nil:
			return nil, err
		case next.theta != nil:
			n.secants.add(at, next)
			at = next
		case within(roundedGain), n.secants != nil && within(n.smallGain(target)):
			return n.finish(ctx, target)
		case !n.secants.forget():
			return n.giveUp(start, target), nil
		}
	}
	return n.giveUp(start, target), nil
}

// smallGain returns the gain, in squared standard errors, of moving each free entry by a small share of its own.
// A row's term is shared among its coordinates.
func (n *newton) smallGain(theta []float64) float64 {
	const exactShare, closeShare = 0.005, 0.03
	share, free := closeShare, 1.0
	if n.tolerance == Exactly {
		share = exactShare
	}
	for _, pinned := range n.Pinned(theta) {
		if !pinned {
			free++
		}
	}
	return share * share * free / float64(n.Model.Data.Size())
}

func (n *newton) record(ctx context.Context, progress func(search.Step)) error {
	step := search.Step{Theta: n.trace.Theta, Value: n.trace.Objective, Rows: n.Sample.N}
	if progress != nil {
		progress(step)
	}
	err := n.watch.Note(ctx, step)
	if len(step.Theta) > MaxDense {
		step.Theta = nil
	}
	n.trace.Path = append(n.trace.Path, step)
	return err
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

// target minimises the quadratic model, whose dense curvature is the Hessian if that is positive definite, and otherwise the metric.
func (n *newton) target(ctx context.Context, at point) ([]float64, error) {
	const damping = 1e-7 // a share of the diagonal, so that each step exists
	if n.secants != nil {
		return n.secantTarget(ctx, at)
	}
	curvature, err := n.smooth.Metric(ctx, at.theta)
	if err != nil {
		return nil, err
	}
	if len(at.theta) <= MaxHessian {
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
	const straight = 0.8 // the share of its slope's promise that a step gains where the valley is far wider
	// A step that changes the smooth part by more than a row's term might leave the valley.
	share := min(1, n.reach*math.Sqrt(scale/math.Abs(gain+n.Change(at.theta, target))))
	for share > shortest {
		next, err := n.evaluate(ctx, Between(at.theta, target, share))
		if err != nil {
			return point{}, err
		}
		rise := next.value - at.value + n.Change(at.theta, next.theta)
		if n.secants != nil && share < 1 && rise < -straight*share*gain {
			n.reach *= 2
		}
		if rise < -armijo*share*gain {
			return next, nil
		}
		lowest := share * gain / (2 * (rise + share*gain)) // of the parabola through what is known, as a share of this step
		if !(lowest < 0.5) {
			lowest = 0.5
		}
		share *= max(lowest, 0.1)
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
	if len(theta) > MaxDense {
		n.trace.Defect, err = n.redundancy(ctx, theta)
		return n.trace, err
	}
	curvature := n.smooth.Hessian
	if len(theta) > MaxHessian {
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
