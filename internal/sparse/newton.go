package sparse

import (
	"cmp"
	"context"

	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/factor"
	"msd/internal/float"
	"msd/runtime/objective"
	"msd/runtime/solve"
)

const (
	// maxNewton is the most parameters for which a dense curvature is formed at each step.
	maxNewton = 6000
	// Beyond maxHessian parameters the metric stands in for the Hessian, which costs a pass for each.
	maxHessian = 100
	maxSteps   = 300
	// damping is the share of its diagonal that is added to a curvature, so that each step exists.
	damping = 1e-7
)

// A point is the smooth objective at theta.
type point struct {
	theta, gradient []float64
	value           float64
}

// A search is one run of the proximal Newton method: each step minimises the kinks plus a quadratic model of the rest.
type search struct {
	*fitter
	*kinks
	path        []solve.Step
	evaluations int
}

// newton starts from guess, or else from the minimum without the kinks. A start at 0 would often
// stay there, since a parameter that enters logp as a product has no slope at 0.
func (f *fitter) newton(ctx context.Context, ks *kinks, guess []float64) (*solve.Result, error) {
	s := &search{fitter: f, kinks: ks}
	if guess == nil {
		smooth, err := solve.Minimise(ctx, f.Problem, f.smooth, f.Options)
		if err != nil {
			return nil, err
		}
		if guess, s.evaluations = smooth.Theta, smooth.Evaluations; !smooth.Converged && len(smooth.Path) > 0 && smooth.Path[0].Theta != nil {
			guess = smooth.Path[0].Theta
		}
	}
	at, err := s.evaluate(ctx, slices.Clone(guess))
	if err != nil || !float.Finite(at.value) {
		return nil, cmp.Or(err, solve.ErrNoValue)
	}
	at, end, err := s.run(ctx, at)
	if err != nil {
		return nil, err
	}
	result := f.result(ProximalNewton, at.theta, at.value+ks.value(at.theta), end)
	result.Path, result.Evaluations, result.Passes = s.path, s.evaluations, s.evaluations
	return result, nil
}

// evaluate gives the value NaN outside the types, and where the gradient is not finite.
func (s *search) evaluate(ctx context.Context, theta []float64) (at point, err error) {
	at = point{theta, make([]float64, len(theta)), math.NaN()}
	if s.inside(theta) {
		s.evaluations++
		at.value, err = s.smooth.Evaluate(ctx, theta, at.gradient)
		at.value += 0 * floats.Sum(at.gradient)
	}
	return at, err
}

func (s *search) run(ctx context.Context, at point) (point, verdict, error) {
	var target []float64
	for range maxSteps {
		s.record(at)
		model, err := s.model(ctx, at.theta)
		if err != nil {
			return at, verdict{}, err
		}
		var trouble snag
		if target, trouble, err = model.minimise(ctx, s.kinks, at.theta, at.gradient, at.theta, exactly); err != nil || trouble.cause != "" {
			return at, s.explain(trouble, model.unit), err
		}
		scale, err := s.smooth.Scale(ctx, at.theta)
		if err != nil {
			return at, verdict{}, err
		}
		// A gain of scale / n is a step of about one standard error.
		step := floats.SubTo(make([]float64, len(target)), target, at.theta)
		gain := -floats.Dot(step, at.gradient) - s.change(at.theta, target)
		if gain <= 1e-14*scale/s.count() && s.inside(target) {
			return s.finish(ctx, target)
		}
		next, err := s.advance(ctx, at, target, gain, scale)
		if err != nil || next.theta == nil {
			if err == nil && gain <= 1e-6*scale/s.count() && s.inside(target) { // as near as rounding allows
				return s.finish(ctx, target)
			}
			return at, s.stalled(target), err
		}
		at = next
	}
	return at, s.stalled(target), nil
}

func (s *search) record(at point) {
	step := solve.Step{Theta: at.theta, Value: at.value + s.value(at.theta), Rows: s.Sample.N}
	if s.path = append(s.path, step); s.Progress != nil {
		s.Progress(step)
	}
}

func (s *search) stalled(target []float64) verdict {
	if !s.inside(target) {
		return s.outside(target)
	}
	return verdict{solve.Stalled, "the search found no minimum of the penalised objective: " +
		"a parameter may be running away, so try other starting values or a stronger penalty"}
}

// model returns the descent on the Hessian if that is positive definite, and otherwise on the metric.
func (s *search) model(ctx context.Context, theta []float64) (*descent, error) {
	curvature, err := s.smooth.Metric(ctx, theta)
	if err != nil {
		return nil, err
	}
	if len(theta) <= maxHessian {
		hessian, err := s.smooth.Hessian(ctx, theta)
		if err != nil {
			return nil, err
		}
		if factor.Regular(hessian) != nil {
			curvature.ScaleSym(0.5, hessian)
		}
	}
	for k := range theta {
		curvature.SetSym(k, k, (1+damping)*curvature.At(k, k))
	}
	m, err := newMatrix(&objective.Quadratic{Blocks: []objective.Block{wholeBlock(curvature)}, Linear: theta})
	if err != nil {
		return nil, err
	}
	r, err := reduce(ctx, m, s.holds)
	if err != nil {
		return nil, err
	}
	return newDescent(r), nil
}

// advance returns a lower point on the way to the target, or the zero point.
func (s *search) advance(ctx context.Context, at point, target []float64, gain, scale float64) (point, error) {
	share := 1.0
	if smooth := math.Abs(gain + s.change(at.theta, target)); smooth > scale {
		share = math.Sqrt(scale / smooth) // a longer step might leave the valley
	}
	for ; share > 1e-9; share /= 2 {
		next, err := s.evaluate(ctx, between(at.theta, target, share))
		if err != nil {
			return point{}, err
		}
		// A change that rounding hides in the values still shows in the slopes, by the trapezoid rule.
		rise := next.value - at.value
		if math.Abs(rise) < 1e-10*scale {
			step := floats.SubTo(make([]float64, len(target)), next.theta, at.theta)
			rise = (floats.Dot(step, at.gradient) + floats.Dot(step, next.gradient)) / 2
		}
		if rise+s.change(at.theta, next.theta) < -0.1*share*gain {
			return next, nil
		}
	}
	return point{}, nil
}

// finish checks that the objective curves upwards among the positions that no kink holds.
func (s *search) finish(ctx context.Context, theta []float64) (point, verdict, error) {
	at, err := s.evaluate(ctx, theta)
	if err != nil {
		return at, verdict{}, err
	}
	curvature := s.smooth.Hessian
	if len(theta) > maxHessian {
		curvature = s.smooth.Metric
	}
	a, err := curvature(ctx, theta)
	if err != nil {
		return at, verdict{}, err
	}
	m, err := newMatrix(&objective.Quadratic{Blocks: []objective.Block{wholeBlock(a)}, Linear: theta})
	if err != nil {
		return at, verdict{}, err
	}
	face := system{matrix: m, free: s.pinned(theta)}
	for k, pinned := range face.free {
		face.free[k] = !pinned && !s.within[k]
	}
	return at, s.explain(face.probe(ctx, 1000), m.unit), ctx.Err()
}
