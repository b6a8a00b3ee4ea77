// Package diagnose reads the trace of a search, and says whether it ended at an estimate, or else why not.
//
// A point is an estimate if it is a strict local minimum that the objective did not reach by degenerating.
// Any other ending is put down to the first cause that the trace suggests and the objective bears out.
package diagnose

import (
	"cmp"
	"context"

	"msd/diag"
	"msd/internal/descend"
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
	Unfinished   Cause = "unfinished"   // the search was stopped from outside
	Invalid      Cause = "invalid at the estimate"
)

// A Verdict is a Cause, with its explanation and remedy. The zero Verdict accepts.
type Verdict struct {
	Cause   Cause
	Failure *diag.Message
	Edge    *diag.Message // the warning for an estimate that is accepted on the edge of its type
}

// Converged reports whether the verdict accepts.
func (v Verdict) Converged() bool { return v.Cause == "" }

// Comparable reports whether the value that the search reached tells how well the model can fit.
func (v Verdict) Comparable() bool { return v.Cause != Collapse && v.Cause != Saddle }

func fail(cause Cause, format string, args ...any) Verdict {
	return Verdict{Cause: cause, Failure: diag.Errorf(format, args...)}
}

// A diagnosis is one call of Judge.
type diagnosis struct {
	*objective.Problem
	objective.Traits
	*search.Trace
	task descend.Task
}

// Judge returns the verdict on a search of a task. It may descend further, to test a cause.
func Judge(ctx context.Context, task descend.Task, trace *search.Trace) (Verdict, error) {
	d := diagnosis{task.Problem, task.Objective.Traits(), trace, task}
	for _, degenerate := range []func(context.Context) (Verdict, error){d.narrowing, d.collapse, d.spike, d.narrowComponent, d.fadedDamping} {
		verdict, err := degenerate(ctx)
		if err != nil || !verdict.Converged() {
			return verdict, err
		}
	}
	drift, err := d.drift(ctx)
	verdict := cmp.Or(drift, d.flatTail(), d.defect(), d.stall())
	if err != nil || verdict.Converged() {
		return verdict, err
	}
	return d.withUnitsHint(verdict), nil
}

// stall is the verdict on a search that only ran out of headway.
func (d diagnosis) stall() Verdict {
	if d.Stationary {
		return Verdict{}
	}
	return fail(Stalled, "%s stopped about %.2g standard errors short of a minimum: try other starting values, or none, or another %v, "+
		"and check that logp exists for all values of the parameters' types", d.Solver, d.Distance, diag.Option("optimizer"))
}

// ifPenalised returns one phrase for a model with a penalty, and another for one without.
func (d diagnosis) ifPenalised(with, without string) string {
	if d.Model.Penalty != nil && d.Model.Penalty.Parametric {
		return with
	}
	return without
}

// vStatistic is the remedy for the noise of a U-statistic.
var vStatistic = diag.Set("statistic", string(objective.V))
