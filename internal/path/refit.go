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
func (w *walk) refits(ctx context.Context, steps []Step) ([]*refit, error) {
	// The smooth part of the weakest penalty shrinks little, and without it the model may have no single minimum.
	weakest, err := w.penaltyAt(steps[len(steps)-1].Value)
	if err != nil {
		return nil, err
	}
	refits := make([]*refit, len(steps))
	var last *refit
	for k, step := range steps {
		if !step.Converged() || last != nil && saturated(w.Problem, step) {
			continue
		}
		next, err := w.refit(ctx, weakest.Smooth, step, last)
		if err != nil {
			return nil, err
		}
		if next.Converged() {
			refits[k], last = next, next
		} else if next.Cause != diagnose.Constraint {
			break // Weaker penalties free the same entries and more.
		}
	}
	return refits, nil
}

// A refit is the minimum with the zeros of a step, and no shrinkage of the other entries.
type refit struct {
	*minimise.Result
	step       Step
	dispersion float64 // the mean over the penalised entries
}

// refit returns the last refit again if the step has the same zeros.
func (w *walk) refit(ctx context.Context, smooth symbolic.Expr, step Step, last *refit) (*refit, error) {
	if last != nil && slices.Equal(step.pinned, last.step.pinned) {
		return last, nil
	}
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
