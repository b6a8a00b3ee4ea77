package fit

import (
	"context"
	"errors"

	"msd/diag"
	"msd/internal/diagnose"
	inference "msd/internal/infer"
	"msd/internal/minimise"
	"msd/internal/search"
	"msd/runtime/objective"
)

// errTimeLimit is the cause of a context that Options.TimeLimit has ended.
var errTimeLimit = errors.New("the time limit ran out")

// Limit returns a context that ends with the time limit.
func (o Options) Limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if o.TimeLimit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, o.TimeLimit, errTimeLimit)
}

func outOfTime(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errTimeLimit) }

// stopReason words why the context has ended.
func stopReason(ctx context.Context) string {
	if outOfTime(ctx) {
		return errTimeLimit.Error()
	}
	return "the fit was interrupted"
}

// Stopped is the error of a stage whose context ended when it had something to show.
type Stopped struct {
	Fit *Fit
	err error // the context's
}

func (s *Stopped) Error() string { return s.err.Error() }
func (s *Stopped) Unwrap() error { return s.err }

// Salvage returns the Fit, if any, that the error of a stage holds, and the error to report for it.
// A time limit is no error if it leaves an estimate.
func Salvage(ctx context.Context, err error) (*Fit, error) {
	stopped, ok := errors.AsType[*Stopped](err)
	switch {
	case ok && outOfTime(ctx):
		return stopped.Fit, stopped.Fit.Err()
	case ok:
		return stopped.Fit, errors.Join(stopped.Fit.Err(), stopped.err)
	case outOfTime(ctx) && errors.Is(err, ctx.Err()):
		return nil, diag.Errorf("%w: %v before a search had reached any point: give a longer %v", ErrNoEstimate, errTimeLimit, diag.Option("time-limit"))
	}
	return nil, err
}

// stoppedWith returns the error that holds an estimate, without standard errors.
func stoppedWith(ctx context.Context, e Estimate) error {
	return &Stopped{&Fit{Estimate: e, Reports: inference.Reports(e.Problem, e.Search.Theta)}, ctx.Err()}
}

// unfinished is the verdict on a search whose context has ended.
func unfinished(ctx context.Context) diagnose.Verdict {
	return diagnose.Verdict{Cause: diagnose.Unfinished, Failure: diag.Errorf("%s, and these values are the best that the search had reached: "+
		"to go on from them, give the saved fit to %v", stopReason(ctx), diag.Option("start"))}
}

// A monitor tells the user of the steps of a search, and keeps the best. It is not safe for concurrent use.
type monitor struct {
	options Options
	steps   int
	best    search.Step
}

func (m *monitor) note(step search.Step) {
	m.steps++
	if step.Theta != nil && (m.best.Theta == nil || step.Beats(m.best)) {
		m.best = step
	}
	m.options.tell(Event{Stage: step.Describe(m.steps), Reached: true})
}

// notePilot is a Problem's Pilot.
func (m *monitor) notePilot(theta []float64, value float64, rows int) {
	m.note(search.Step{Theta: theta, Value: value, Rows: rows, Kind: search.Trial})
}

// stopped returns err, or if the context has ended, the error that holds the best step. That is in the parameters of e's task.
func (m *monitor) stopped(ctx context.Context, e Estimate, err error) error {
	if ctx.Err() == nil || m.best.Theta == nil {
		return err
	}
	e.found = &minimise.Result{Trace: search.Trace{Solver: "unfinished", Theta: m.best.Theta, Objective: m.best.Value, Evaluations: m.steps}, Verdict: unfinished(ctx)}
	e.Search = e.declared(e.found)
	return stoppedWith(ctx, e)
}

// traits returns those of the objective, which a fit that was stopped early may lack.
func (p Plan) traits() objective.Traits {
	if p.Objective == nil {
		return objective.Traits{}
	}
	return p.Objective.Traits()
}
