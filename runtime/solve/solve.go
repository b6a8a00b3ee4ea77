// Package solve minimises an objective, and says whether the result is an estimate to trust.
//
// A quadratic objective is solved in closed form. Any other is searched in rounds. A round
// surveys the current point: it centres a chart there, measures the curvature, and scales the
// coordinates so that the Hessian is near the identity. The Optimizer then works in those
// coordinates until it has gone as far as the survey holds. Only a survey can declare
// convergence, by the score test: n gᵀC⁻¹g is the squared distance to a stationary point in
// standard errors, whatever the units, and it stays large on a flat tail.
package solve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/internal/transform"
	"msd/lang"
	"msd/runtime/objective"
)

// ClosedForm is the Solver of a result that needed no search.
const ClosedForm = "closed-form"

// Options steer a search. Only Optimizer is required.
type Options struct {
	Optimizer Optimizer
	// Named says that the user chose the Optimizer, which then replaces a closed form too.
	Named bool
	// Estimator is the method that built the objective.
	Estimator objective.Estimator
	// Count is the number of observations in a streamed sample.
	Count float64

	// Batch is the number of rows in a minibatch, and Rate a constant step size
	// for an Optimizer that takes one. Zero leaves the choice to the search.
	Batch int
	Rate  float64

	// Rough names the parameters in which the objective is a staircase.
	Rough []string
	// Progress, if set, is told of each step of the Path as it is taken.
	Progress func(Step)
}

// A Step is a point on the way to the result.
type Step struct {
	Theta []float64 // nil past 2,000 parameters
	Value float64   // of the objective on Rows rows
	Rows  int       // fewer than the sample's in a minibatch or a warm start
}

// A Result is the point that a search reached, whether or not it is an estimate.
type Result struct {
	Theta     []float64 // the declared parameters, packed
	Objective float64
	Solver    string // ClosedForm, or the name of the Optimizer

	Converged bool
	Cause     Cause  // why not
	Failure   string // the same in plain words, with the remedy

	Path        []Step // from the start; empty for a closed form
	Evaluations int    // of the objective, on any rows
	Passes      int    // of those, the ones on all rows

	// Equivalent, if set, is a better-conditioned objective with the same estimate, to be used for inference.
	Equivalent objective.Objective
	// Hessian is that of the objective, or of the Equivalent, at Theta, if the search computed it.
	Hessian *mat.SymDense
}

// ErrNoValue reports that the search had nowhere to start.
var ErrNoValue = errors.New("the objective or its gradient is not finite at the starting values: " +
	"give starts at which logp exists for every row, as in `param a: real = 1` or --start a=1")

// Plan returns the Solver that Minimise will try. A closed form
// still gives way to the Optimizer if it falls outside a parameter's type.
func Plan(p *objective.Problem, obj objective.Objective, opts Options) string {
	_, linear := obj.(objective.Linear)
	curved := slices.ContainsFunc(p.Model.Params, func(param lang.Param) bool {
		return param.Type.Kind == lang.Sphere || param.Type.Kind == lang.Simplex || param.Type.Kind == lang.Angle
	})
	if linear && !curved && !opts.Named {
		return ClosedForm
	}
	return opts.Optimizer.Name
}

// Minimise finds the estimate. Failing to find one is no error: see Result.Converged.
func Minimise(ctx context.Context, p *objective.Problem, obj objective.Objective, opts Options) (*Result, error) {
	if err := opts.check(p); err != nil {
		return nil, err
	}
	s := &search{ctx: ctx, Problem: p, Options: opts, objective: obj, result: &Result{Solver: Plan(p, obj, opts)}}
	var end *outcome
	if s.result.Solver == ClosedForm {
		end = s.closedForm(obj.(objective.Linear))
	}
	if end == nil && s.err == nil {
		s.result.Solver = opts.Optimizer.Name
		if end = s.balance(); end == nil {
			end = s.run()
		}
	}
	if s.err != nil {
		return nil, s.err
	}
	if end == nil {
		return nil, ErrNoValue
	}
	r := s.result
	r.Theta, r.Objective, r.Hessian = slices.Clone(end.theta), end.value, end.hessian
	r.Converged, r.Cause, r.Failure = end.cause == "", end.cause, end.words
	if !r.Converged {
		r.Failure += s.unitsHint()
	}
	transform.Wrap(p.Model.Params, p.Layout, r.Theta)
	return r, nil
}

func (o Options) check(p *objective.Problem) error {
	switch {
	case p.Layout.Size() == 0:
		return errors.New("the model has nothing to estimate: declare a param")
	case o.Optimizer.Minimise == nil && o.Optimizer.Approach == nil:
		return fmt.Errorf("the optimiser %q can do nothing: set its Minimise or its Approach", o.Optimizer.Name)
	case o.Optimizer.Approach == nil && (o.Batch != 0 || o.Rate != 0):
		return fmt.Errorf("the optimiser %s uses all rows and chooses its own steps: for minibatches use --optimizer natural or sgd", o.Optimizer.Name)
	case o.Batch < 0 || o.Batch == 1 && o.Estimator.UsesKernel:
		return fmt.Errorf("a batch of %d rows is too small: try --batch 50", o.Batch)
	case !(o.Rate >= 0):
		return fmt.Errorf("the step size must be positive, not %v", o.Rate)
	}
	return nil
}

// A search is one call of Minimise. It keeps its first error, after which every
// value is NaN and every matrix nil, so that each loop ends as it would at a bad point.
type search struct {
	ctx context.Context
	*objective.Problem
	Options
	objective objective.Objective
	result    *Result
	recall    recall
	err       error
}

// ok keeps err, and reports whether the search may go on.
func (s *search) ok(err error) bool {
	s.err = cmp.Or(s.err, err, s.ctx.Err())
	return s.err == nil
}

// An outcome is where a search ended.
type outcome struct {
	theta   []float64
	value   float64
	hessian *mat.SymDense // on all rows, or nil
	site    *site         // nil for a closed form
	verdict
}

// run returns the first estimate that a start leads to, or else the
// first failure. It returns nil if the objective exists at no start.
func (s *search) run() (first *outcome) {
	whole := s.surface(s.Sample.N, true)
	var firstStart []float64
	var firstPath []Step
	for start := range s.candidates {
		s.result.Path = nil
		theta := s.warm(start)
		end := whole.local(theta, whole.tolerance())
		// A minimum that fits worse than the start of a failed search would only hide the failure.
		if end != nil && (first == nil || end.cause == "" && whole.misfit(end.theta) <= whole.misfit(firstStart)) {
			first, firstStart, firstPath = end, theta, s.result.Path
		}
		if s.err != nil || first != nil && first.cause == "" {
			break
		}
	}
	s.result.Path = firstPath
	return first
}

// candidates yields the starts, each only if those before it have failed.
func (s *search) candidates(yield func([]float64) bool) {
	given := s.entries(func(p lang.Param) bool { return p.HasStart })
	for _, start := range s.starts(given) {
		if !yield(start) {
			return
		}
	}
	// A start beside the data leads nowhere on a staircase, which has no slope there at all.
	// Nor does a far start tell a contrastive method much, since it is flat or steep beyond the reach of its neighbours.
	if (len(s.Rough) > 0 || !s.Estimator.Stein) && slices.Contains(given, true) {
		if own := s.starts(make([]bool, len(given))); len(own) > 0 {
			yield(own[0])
		}
	}
}

// warm does most of the travelling on minibatches, or on subsamples that each leave the next a few standard errors to go.
func (s *search) warm(theta []float64) []float64 {
	if s.Optimizer.Approach != nil {
		return s.approach(theta)
	}
	if s.onePass() {
		return theta
	}
	rows := max(s.enoughRows(), 20*s.Layout.Size())
	for ; 8*rows <= s.Sample.N || s.Sample.Stream != nil && rows < 16*s.Sample.N; rows *= 16 {
		before := s.result.Path
		if end := s.surface(rows, false).local(theta, roughly); end != nil && end.cause == "" {
			theta = end.theta
		} else {
			s.result.Path = before
		}
	}
	return theta
}

func (s *search) onePass() bool {
	_, is := s.objective.(objective.OnePass)
	return is
}

// record adds a step to the Path.
func (s *search) record(theta []float64, value float64, rows int) {
	step := Step{Value: value, Rows: rows}
	if len(theta) <= 2000 {
		step.Theta = theta
	}
	s.result.Path = append(s.result.Path, step)
	if s.Progress != nil {
		s.Progress(step)
	}
}
