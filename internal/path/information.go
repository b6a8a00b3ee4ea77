package path

import (
	"context"
	"math"

	"msd/diag"
	"msd/internal/float"
)

// inform scores the steps by an information criterion, counted from the first.
//
// Each step is fitted again with its zeros fixed and its other entries set free. Its own estimate would not do: a
// weaker penalty shrinks the true entries less, and the false ones that it lets in would get the credit for that.
//
// The objective is no log-likelihood, and has units: freeing an entry that is truly 0 lowers 2n times it by
// c χ²₁, where the dispersion c is the variance of that entry's gradient over its curvature. Since c changes
// with θ, the deviance is the integral along the path of 2n d(objective) / c. It differs between entries too: first scores take the
// mean, and show where to measure each entry's own.
// That does not hold for a saturated step, which gets no score.
func (w *walk) inform(ctx context.Context, trace *Trace) error {
	spread := w.newGradientSpread()
	price := trace.Criterion.price(w.Sample.Total(), float64(len(spread.entries)))
	refits, err := w.refits(ctx, trace.Steps, spread, price)
	if err != nil {
		return err
	}
	if err := w.score(trace, refits, price, nil); err != nil || !trace.chooseLowest() {
		return err
	}
	entries, err := spread.profile(ctx, refits[trace.Chosen])
	if err == nil {
		err = w.score(trace, refits, price, entries)
	}
	trace.chooseLowest()
	return err
}

// score takes all entries to be alike if it is given no profile of them.
func (w *walk) score(trace *Trace, refits []*refit, price float64, entries *profile) error {
	var last *refit
	deviance := 0.0
	for k, next := range refits {
		if next == nil {
			continue
		}
		if last != nil && next != last {
			c := logarithmicMean(last.dispersion, next.dispersion) * entries.between(last, next)
			if !(c > 0 && float.Finite(c)) {
				return diag.Errorf("the rows' gradients do not vary, so an information criterion has no scale: use %v", byCrossValidation)
			}
			deviance += 2 * w.freedom(next.step) * (next.Objective - last.Objective) / c
		}
		trace.Steps[k].Score, last = deviance+price*float64(next.step.Free), next
	}
	return nil
}

// freedom returns the rows less the entries that a step estimates for each coordinate, since a fit understates c by as much.
func (w *walk) freedom(step Step) float64 {
	estimated := 0.0
	for _, pinned := range step.pinned {
		if !pinned {
			estimated++
		}
	}
	return max(1, w.Sample.Total()-estimated/float64(w.Model.Data.Size()))
}

// logarithmicMean returns the c for which 1 / c is the mean of 1 / x from a to b. It is b
// if there is no a, as where the penalised entries enter logp as products and are all 0.
func logarithmicMean(a, b float64) float64 {
	if a == b || !(a > 0) {
		return b
	}
	return (b - a) / math.Log1p((b-a)/a)
}
