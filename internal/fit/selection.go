package fit

import (
	"context"
	"errors"

	"msd/diag"
	inference "msd/internal/infer"
	"msd/internal/penalty"
	"msd/internal/selection"
)

var (
	askToDebias     = diag.Option("debias")
	askForStability = diag.Option("stability")
)

// checkSelection refuses to debias or to count selections where the model rules that out.
func checkSelection(p Plan) error {
	asked := askToDebias
	switch {
	case p.Options.Stability:
		asked = askForStability
	case !p.Options.Debias:
		return nil
	}
	switch {
	case !p.penalised():
		return diag.Errorf("%v is for a fit under a penalty, and the model has none: leave it out, or add one such as `penalty = lambda * lasso(w, spread)`", asked)
	case p.trains():
		return diag.Errorf("%v needs a minimum, and training stops short of one: leave out one of it and %v", asked, diag.Option("optimizer"))
	case p.Options.Debias && p.Layout.Size() > MaxCovariance:
		return diag.Errorf("%v takes at most %d parameters, since it needs matrices with a row and a column for each, and there are %d: use %v, which has no limit",
			askToDebias, MaxCovariance, p.Layout.Size(), askForStability)
	}
	return nil
}

// withStability adds how often each entry is selected, if that was asked for. The estimate stands even if it cannot be found.
func withStability(ctx context.Context, e Estimate) (Estimate, error) {
	const leastFitted = selection.Halves / 2 // Fewer would be a chosen few.
	if !e.Options.Stability || !e.Search.Converged() {
		return e, nil
	}
	without := func(reason *diag.Message) (Estimate, error) {
		e.Method = e.warned(diag.Errorf("no selections are counted: %w", reason))
		return e, nil
	}
	pen, err := penalty.NewSplitter(e.task.Problem).Split(e.task.Model)
	if err != nil {
		return e, err
	}
	if pen.Empty() {
		return without(diag.Errorf("this penalty sets no entry to 0, as one with abs or norm would"))
	}
	e.Options.tell(Event{Stage: "fitting halves of the rows", Reached: true})
	stability, err := selection.Stabilise(ctx, e.task, pen, e.found.Theta)
	switch {
	case errors.Is(err, selection.ErrFewUnits):
		return without(diag.Errorf("that takes at least %d rows, and as many clusters if there are any", selection.FewestUnits))
	case err != nil && ctx.Err() != nil:
		e, _ = without(diag.Errorf("the search had ended, but %s before they were ready", stopReason(ctx)))
		return e, stoppedWith(ctx, e)
	case err != nil:
		return e, err
	case stability.Fitted < leastFitted:
		return without(diag.Errorf("only %d of %d halves of the rows have an estimate. Use a stronger penalty, or add a ridge term to it", stability.Fitted, selection.Halves))
	case stability.Fitted < selection.Halves:
		e.Method = e.warned(diag.Errorf("selections are counted in the %d of %d halves of the rows that have an estimate", stability.Fitted, selection.Halves))
	}
	e.Stability = stability
	return e, nil
}

// debiased replaces a penalised estimate by the point from which it is debiased.
func (e Estimate) debiased(ctx context.Context, estimate inference.Estimate) (inference.Estimate, error) {
	pen, err := penalty.NewSplitter(e.task.Problem).Split(e.task.Model)
	if err != nil {
		return estimate, err
	}
	estimate.Hessian = nil
	estimate.Theta, estimate.Debiasing, err = selection.Debias(ctx, e.task, pen.Kinks, estimate.Theta)
	return estimate, err
}
