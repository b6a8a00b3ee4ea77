package path

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/diag"
	"msd/internal/float"
	"msd/internal/minimise"
	"msd/internal/penalty"
	"msd/internal/sparse"
	"msd/internal/transform"
)

// grid returns values in equal ratios, down from the strongest that is of any interest.
func (w *walk) grid(ctx context.Context) ([]float64, error) {
	const (
		steps = 50
		// The weakest value, as a share of the strongest. With more parameters than rows, weak ones have no minimum.
		usualSpan, wideModelSpan, smoothSpan = 1e-3, 1e-2, 1e-6

		maxRefits = 20
		settled   = 0.9  // a top that falls by less is known to be strong enough
		margin    = 1.02 // so that the tops come down to it from above
	)
	top, span := 1.0, usualSpan
	if float64(w.Layout.Size()) > w.Sample.Total() {
		span = wideModelSpan
	}
	// The fit from which the top is found depends on the smooth part of the penalty, so it is made again if that moves.
	for range maxRefits {
		one, errOne := w.penaltyAt(top)
		two, errTwo := w.penaltyAt(2 * top)
		if err := cmp.Or(errOne, errTwo); err != nil {
			return nil, err
		}
		strength := w.threshold
		if one.Empty() {
			strength, span = w.stiffness, smoothSpan
		}
		excess, err := strength(ctx, one, two)
		if err != nil {
			return nil, err
		}
		before := top
		if top, err = w.secant(excess); err != nil {
			return nil, err
		}
		if one.Empty() || one.Smooth.Same(two.Smooth) {
			break
		}
		if top <= before && top > settled*before {
			top = before
			break
		}
		top = margin * math.Sqrt(top*before) // a stronger ridge weakens the pull, so the whole step could overshoot
	}
	top, err := w.climb(ctx, top, math.Pow(span, -1.0/(steps-1)))
	return floats.LogSpan(make([]float64, steps), top, top*span), err
}

// climb raises a value at which all zeros are a minimum to one at which they are the only minimum in sight. Unless the
// objective is convex, a fit from the weak end can outlast the former by far: in a regression, a close fit makes the
// scale small, and that makes the objective steep. It doubles the value until that fit collapses, and then bisects.
// The fit sheds entries fastest just before it collapses, so the second step, a ratio below the top, is put there.
func (w *walk) climb(ctx context.Context, top, ratio float64) (float64, error) {
	const maxFits, near = 60, 1.005
	if w.weakest == nil {
		return top, nil
	}
	low, high, guess := top, math.Inf(1), w.weakest
	for fits, value := 0, top; fits < maxFits && high > near*low; fits++ {
		pen, err := w.penaltyAt(value)
		if err != nil {
			return 0, err
		}
		result, err := w.minimiser.Minimise(ctx, pen, guess, sparse.Closely)
		if err != nil {
			return 0, err
		}
		pinned := pen.Pinned(result.Theta)
		if result.Converged() && slices.ContainsFunc(w.grown, func(k int) bool { return !pinned[k] }) {
			low, guess, w.brink = value, result.Theta, result.Theta
		} else {
			high = value
		}
		value = min(2*low, math.Sqrt(low*high))
	}
	if w.brink == nil {
		return top, nil
	}
	return ratio * low, nil
}

// secant returns the value at which the excess is 1, by secants on logarithmic scales.
func (w *walk) secant(excess func(penalty.Penalty) float64) (float64, error) {
	const maxSteps, tolerance, margin = 30, 1e-9, 1e-5 // the margin keeps rounding from freeing an entry
	var x, y [2]float64
	x[1] = math.Ln2
	for step := range maxSteps {
		if step > 1 {
			slope := (y[1] - y[0]) / (x[1] - x[0])
			if !(slope < 0 && float.Finite(slope)) {
				break
			}
			x[0], y[0], x[1] = x[1], y[1], x[1]-y[1]/slope
		}
		latest := min(step, 1)
		pen, err := w.penaltyAt(math.Exp(x[latest]))
		if err != nil {
			return 0, err
		}
		y[latest] = math.Log(excess(pen))
		if math.Abs(y[latest]) < tolerance {
			return math.Exp(x[latest] + margin), nil
		}
	}
	return 0, diag.Errorf("no automatic grid was found for %[1]s, which needs a penalty that grows with it and a model that has a slope "+
		"where the penalised entries are 0: give the values, as in %v", w.path.Const, diag.Set("path", w.path.Const+"=[1, 0.1, 0.01]"))
}

// threshold fits the model with the kinks that grow made too strong to leave. It returns the function that tells
// by what factor the objective's pull there exceeds what a penalty can hold. An objective that is not convex may
// have no pull there, so the factor is at least that by which the fit without kinks gains more than it would pay.
func (w *walk) threshold(ctx context.Context, one, two penalty.Penalty) (func(penalty.Penalty) float64, error) {
	grown, grownGroups := w.stiffen(one, two)
	unkinked, err := w.fitWithoutKinks(ctx, one)
	if err != nil {
		return nil, err
	}
	null, err := w.minimiser.Minimise(ctx, one, w.atKinks(one), sparse.Exactly)
	if err != nil {
		return nil, err
	}
	w.strongest = null.Theta
	slope := make([]float64, len(null.Theta))
	value, err := penalty.Add(w.Objective, w.Layout, &one.Smooth).Evaluate(ctx, null.Theta, slope)
	return func(pen penalty.Penalty) (excess float64) {
		if unkinked != nil {
			paid := pen.Change(null.Theta, unkinked.Theta)
			if paid > 0 {
				excess = (value - unkinked.Objective) / paid
			}
		}
		for _, k := range grown {
			if !pen.Grouped[k] || len(grownGroups) == 0 {
				excess = max(excess, math.Abs(slope[k])/penalty.TotalWeight(pen.At[k]))
			}
		}
		for _, n := range grownGroups {
			if n < len(pen.Groups) {
				excess = max(excess, pen.Groups[n].Excess(slope, pen.At))
			}
		}
		return excess
	}, err
}

// stiffen makes rigid the kinks and groups of a penalty that are stronger in the next, and lists them.
func (w *walk) stiffen(pen, next penalty.Penalty) (positions, groups []int) {
	for k, at := range pen.At {
		if penalty.TotalWeight(next.At[k]) > penalty.TotalWeight(at) {
			positions = append(positions, k)
			for j := range at {
				at[j].Weight *= penalty.Rigid
			}
		}
	}
	w.grown = slices.Clone(positions)
	for n, g := range pen.Groups {
		if n < len(next.Groups) && next.Groups[n].Weights[0] > g.Weights[0] {
			groups, w.grown = append(groups, n), append(w.grown, g.Index...)
			floats.Scale(penalty.Rigid*penalty.Rigid, g.Weights)
		}
	}
	return positions, groups
}

// atKinks returns a start whose entries with growing kinks are at them, if the types allow it.
func (w *walk) atKinks(pen penalty.Penalty) []float64 {
	guess := w.Start()
	copy(guess, w.weakest)
	for _, k := range w.grown {
		guess[k] = 0
		if len(pen.At[k]) > 0 {
			guess[k] = pen.At[k][0].Centre
		}
	}
	if !transform.Inside(w.Model.Params, w.Layout, guess) {
		return w.weakest
	}
	return guess
}

// fitWithoutKinks finds the weak end of the path. It returns nil if that has no minimum, or if the objective is a quadratic or its fits grow, so that it needs none.
func (w *walk) fitWithoutKinks(ctx context.Context, pen penalty.Penalty) (*minimise.Result, error) {
	if _, err := w.minimiser.Solver(pen); err != nil || w.linear() || w.Grows() {
		return nil, err
	}
	pen.Kinks = penalty.NoKinks(w.Layout.Size())
	result, err := w.minimiser.Minimise(ctx, pen, nil, sparse.Closely)
	if err != nil || !result.Converged() {
		return nil, err
	}
	w.weakest = result.Theta
	return result, nil
}

// stiffness is threshold for a smooth penalty, which never gives zeros: its excess is 1
// where it curves a hundred times as much as the objective does in the same entries.
func (w *walk) stiffness(ctx context.Context, one, _ penalty.Penalty) (func(penalty.Penalty) float64, error) {
	const stiffer = 100
	pilot, err := w.minimiser.Minimise(ctx, one, nil, sparse.Closely)
	if err != nil {
		return nil, err
	}
	theta := pilot.Theta
	own, err := curvatures(ctx, w.Objective, w.Sample, theta)
	return func(pen penalty.Penalty) float64 {
		direction := penalty.RandomSigns(len(theta))
		slope := penalty.HessianTimes(w.Layout, pen.Smooth, theta, direction)
		data := 0.0
		for k, s := range slope {
			if s != 0 {
				data += own[k]
			}
		}
		return stiffer * 2 * data / floats.Dot(slope, direction)
	}, err
}
