package path

import (
	"context"
	"math"
	"slices"

	"msd/internal/diagnose"
	"msd/internal/minimise"
	"msd/internal/penalty"
	"msd/internal/transform"
	"msd/symbolic"
)

// refits returns one for each step that can be scored, and nil for the others. Steps with the same zeros share theirs.
//
// The steps with most entries are the slowest, so a large model skips those that cannot win, and scores them as
// infinite: the price of their further entries exceeds all that the weakest step gains over some earlier one.
func (w *walk) refits(ctx context.Context, steps []Step, spread gradientSpread, price float64) ([]*refit, error) {
	const slack = 2 // since the entries that gain may have less than the mean dispersion
	// The smooth part of the weakest penalty shrinks little, and without it the model may have no single minimum.
	weakest, err := w.penaltyAt(steps[len(steps)-1].Value)
	if err != nil {
		return nil, err
	}
	floor, err := w.floor(ctx, weakest.Smooth, steps)
	if err != nil {
		return nil, err
	}
	refits, mostFree := make([]*refit, len(steps)), math.Inf(1)
	var last *refit
	for k, step := range steps {
		if !step.Converged() || last != nil && saturated(w.Problem, step) {
			continue
		}
		if float64(step.Free) > mostFree {
			steps[k].Score = math.Inf(1)
			continue
		}
		if last != nil && slices.Equal(step.pinned, last.step.pinned) {
			refits[k] = last
			continue
		}
		next, err := w.refit(ctx, weakest.Smooth, step, last)
		switch {
		case err != nil:
			return nil, err
		case next.Cause == diagnose.Constraint:
			continue
		case !next.Converged():
			return refits, nil // Weaker penalties free the same entries and more.
		}
		if next.dispersion, err = spread.dispersion(ctx, next.Theta); err != nil {
			return nil, err
		}
		refits[k], last = next, next
		if next.dispersion > 0 {
			gain := 2 * w.Sample.Total() * (next.Objective - floor) / next.dispersion
			mostFree = min(mostFree, float64(step.Free)+slack*max(0, gain)/price)
		}
	}
	return refits, nil
}

// floor returns the refitted objective of a large model's weakest step, or else -∞.
func (w *walk) floor(ctx context.Context, smooth symbolic.Expr, steps []Step) (float64, error) {
	weakest := steps[len(steps)-1]
	if w.Layout.Size() <= maxDense || !weakest.Converged() || saturated(w.Problem, weakest) {
		return math.Inf(-1), nil
	}
	r, err := w.refit(ctx, smooth, weakest, nil)
	if err != nil || !r.Converged() {
		return math.Inf(-1), err
	}
	return r.Objective, nil
}

// A refit is the minimum with the zeros of a step, and no shrinkage of the other entries.
type refit struct {
	*minimise.Result
	step       Step
	dispersion float64 // the mean over the penalised entries
}

func (w *walk) refit(ctx context.Context, smooth symbolic.Expr, step Step, last *refit) (*refit, error) {
	pen := penalty.Penalty{Smooth: smooth, Kinks: penalty.Fixing(step.Theta, w.held, step.pinned)}
	const precision = 0.05 // in standard errors, of which θ holds about the root of the count of numbers in the data
	tolerance := precision / math.Sqrt(w.Sample.Total()*float64(w.Model.Data.Size()))
	result, err := w.minimiser.Minimise(ctx, pen, w.unshrink(step, last), tolerance)
	return &refit{Result: result, step: step}, err
}

// unshrink guesses a refit, taking the shrinkage to be in proportion to the value of the const.
func (w *walk) unshrink(step Step, last *refit) []float64 {
	if last == nil {
		return step.Theta
	}
	guess := slices.Clone(step.Theta)
	for k := range guess {
		if !step.pinned[k] {
			guess[k] += step.Value / last.step.Value * (last.Theta[k] - last.step.Theta[k])
		}
	}
	if !transform.Inside(w.Model.Params, w.Layout, guess) {
		return step.Theta
	}
	return guess
}
