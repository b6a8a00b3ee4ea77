// Package diagnose reads the trace of a search, and says whether it ended at an estimate, or else why not.
//
// A point is an estimate if it is a strict local minimum that the objective did not reach by degenerating.
// Any other ending is put down to the first cause that the trace bears out.
package diagnose

import (
	"context"

	"msd/diag"
	"msd/internal/search"
	"msd/runtime/objective"
)

// A Cause is a reason why a point is no estimate.
type Cause string

// The causes.
const (
	Saddle       Cause = "saddle"       // the objective curves downwards
	Runaway      Cause = "runaway"      // a parameter grows without limit
	Constraint   Cause = "constraint"   // a parameter is at the edge of its type
	Collapse     Cause = "collapse"     // the density or the diffusion shrinks to nothing
	Unidentified Cause = "unidentified" // parameters cannot be told apart
	Singular     Cause = "singular"     // the curvature does not exist
	Stalled      Cause = "stalled"      // none of those, yet no minimum was reached
	Invalid      Cause = "invalid at the estimate"
)

// A Verdict is a Cause, with its explanation and remedy. The zero Verdict accepts.
type Verdict struct {
	Cause   Cause
	Failure *diag.Message
}

// Converged reports whether the verdict accepts.
func (v Verdict) Converged() bool { return v.Cause == "" }

func fail(cause Cause, format string, args ...any) Verdict {
	return Verdict{cause, diag.Errorf(format, args...)}
}

// A diagnosis is one call of Judge.
type diagnosis struct {
	*objective.Problem
	objective.Traits
	*search.Trace
	objective objective.Objective
}

// Judge returns the verdict on a search of an objective.
func Judge(ctx context.Context, p *objective.Problem, obj objective.Objective, trace *search.Trace) (Verdict, error) {
	d := diagnosis{p, obj.Traits(), trace, obj}
	for _, degenerate := range []func(context.Context) (Verdict, error){d.collapse, d.fadedDamping} {
		verdict, err := degenerate(ctx)
		if err != nil || !verdict.Converged() {
			return verdict, err
		}
	}
	for _, check := range []func() Verdict{d.drift, d.flatTail, d.defect, d.stall} {
		verdict := check()
		if !verdict.Converged() {
			return d.withUnitsHint(verdict), nil
		}
	}
	return Verdict{}, nil
}

// stall is the verdict on a search that only ran out of headway.
func (d diagnosis) stall() Verdict {
	if d.Stationary {
		return Verdict{}
	}
	return fail(Stalled, "%s stopped about %.2g standard errors short of a minimum: try other starting values, or none, or another %v, "+
		"and check that logp exists for all values of the parameters' types", d.Solver, d.Distance, diag.Option("optimizer"))
}

// vStatistic is the remedy for the noise of a U-statistic.
var vStatistic = diag.Set("statistic", string(objective.V))
