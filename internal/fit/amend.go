package fit

import (
	"context"
	"errors"

	"msd/diag"
	"msd/internal/diagnose"
	"msd/internal/search"
	"msd/internal/validity"
	"msd/runtime/objective"
)

// amend returns a better plan, if the outcome of a search shows that there is one.
func amend(ctx context.Context, plan Plan, e Estimate, failure error) (_ Plan, amended bool, err error) {
	singular := errors.Is(failure, search.ErrNoValue) || failure == nil && e.Search.Cause == diagnose.Singular
	switch {
	case singular && !plan.restarted:
		plan, err = restart(ctx, plan)
		plan.restarted = true
		return plan, true, err
	case failure != nil:
		return plan, false, nil
	case e.Search.Cause == diagnose.Stalled && len(plan.rough) == 0 && len(e.smoothness.Rough) > 0 && !e.smoothness.Pole:
		plan.rough = e.smoothness.Rough // It is a staircase only for some values, and the search came upon those.
		return plan, true, nil
	case plan.Options.Statistic == "":
		return avoidPoles(ctx, plan, e.Search.Theta)
	}
	return plan, false, nil
}

// restart serves a search that a row on a singular point has stopped. It takes the row's terms as limits,
// or moves the start aside if the point is singular only because a parameter sits on it.
func restart(ctx context.Context, plan Plan) (Plan, error) {
	limited, err := buildWithLimits(ctx, plan.Method, plan.Start())
	unlucky, ok := errors.AsType[*validity.StartError](err)
	if !ok {
		return limited, err
	}
	starts := plan.Layout.Values(unlucky.Nearby)
	plan.Input = plan.Changed(func(p *objective.Problem) { p.Model = p.Model.StartingAt(starts) })
	return plan, nil
}

// avoidPoles turns to the V-statistic if the U-statistic has a pole beside every row: at theta, or for a nil theta always.
func avoidPoles(ctx context.Context, plan Plan, theta []float64) (_ Plan, amended bool, err error) {
	const cause = "the score blows up at a point that moves with the parameters, so the U-statistic falls without bound beside every row"
	if plan.Options.NoChecks || !plan.Objective.Traits().Unbiased || !plan.checker.Smoothness(theta).Pole {
		return plan, false, nil
	}
	remedy := diag.Set("statistic", string(objective.V))
	if plan.Options.Statistic != "" {
		return plan, false, plan.Model.Spans["logp"].Errorf("%s: use %v, or fix the point with a const", cause, remedy)
	}
	method := plan.warned(diag.Errorf("%s: this fit uses %v", cause, remedy))
	method.Input = method.Changed(func(p *objective.Problem) { p.Statistic = objective.V })
	better, err := build(ctx, method)
	better.restarted = plan.restarted
	return better, true, err
}
