package sparse

import (
	"context"
	"math"
	"slices"

	"msd/lang"
	"msd/runtime/objective"
	"msd/runtime/solve"
)

// A Path is a series of penalties that differ in the value of one const.
type Path struct {
	Const  string
	Values []float64 // nil for a grid of Steps values, down from the one that puts every entry at its kink
	Steps  int

	// Model returns the model at a value. Only its penalty is read.
	Model func(value float64) (*lang.Model, error)
	// Criterion chooses among the steps. It is EBIC by default, or CrossValidation if the penalty is smooth.
	Criterion Criterion
	// Progress, if set, is told before each fit how many are done, out of how many.
	Progress func(done, total int)
}

// A Step is the fit at one value of a Path.
type Step struct {
	Value float64
	*solve.Result
	Free  int     // the penalised entries that are not at a kink
	Score float64 // of the criterion, lower being better; NaN if the step has none

	loss float64 // the objective without the penalty
}

// A Trace is the outcome of a Path.
type Trace struct {
	Criterion Criterion
	Steps     []Step // from the largest value down, as far as was worth going
	Chosen    int    // the best step, or the first if all failed
}

// Follow fits each step of a path from its neighbour, and chooses one.
func Follow(ctx context.Context, p *objective.Problem, obj objective.Objective, opts solve.Options, path Path) (*Trace, error) {
	opts.Progress = nil
	strong, err := path.Model(slices.Max(append([]float64{1}, path.Values...)))
	if err != nil {
		return nil, err
	}
	f, err := newFitter(ctx, p, obj, opts, strong.Penalty)
	if err != nil {
		return nil, err
	}
	trace, err := (&walk{fitter: f, path: path, splitter: newSplitter(p)}).trace(ctx)
	for k := 0; err == nil && k < len(trace.Steps); k++ {
		f.centring.restore(trace.Steps[k].Result)
	}
	return trace, err
}

func (w *walk) trace(ctx context.Context) (*Trace, error) {
	if w.automatic = w.path.Values == nil; w.automatic {
		var err error
		if w.path.Values, err = w.grid(ctx); err != nil {
			return nil, err
		}
	}
	w.path.Values = slices.Compact(slices.Sorted(slices.Values(w.path.Values)))
	slices.Reverse(w.path.Values)
	strongest, err := w.penaltyAt(w.path.Values[0])
	if err != nil {
		return nil, err
	}
	trace := &Trace{}
	if trace.Criterion, err = w.path.Criterion.forPenalty(strongest); err != nil {
		return nil, err
	}
	if w.held, w.total = strongest.held(), len(w.path.Values); trace.Criterion == CrossValidation {
		w.total *= 1 + folds
	}
	if trace.Steps, err = w.steps(ctx, w.fitter, w.path.Values); err != nil {
		return nil, err
	}
	if err := w.choose(ctx, trace); err != nil {
		return nil, err
	}
	chosen := &trace.Steps[trace.Chosen]
	if !chosen.Converged {
		return trace, nil
	}
	pen, err := w.penaltyAt(chosen.Value)
	if err != nil {
		return nil, err
	}
	if chosen.Result, err = w.fit(ctx, pen, chosen.Theta, exactly); err != nil {
		return nil, err
	}
	chosen.Free = w.free(pen, chosen.Theta)
	return trace, nil
}

// A walk is one call of Follow.
type walk struct {
	*fitter
	path        Path
	splitter    *splitter
	held        []bool // the positions that the strongest penalty holds
	automatic   bool   // whether the values are the automatic grid
	done, total int
}

func (w *walk) penaltyAt(value float64) (penalty, error) {
	model, err := w.path.Model(value)
	if err != nil {
		return penalty{}, err
	}
	return w.splitter.split(model)
}

func (w *walk) free(pen penalty, theta []float64) (count int) {
	for k, pinned := range pen.pinned(theta) {
		if w.held[k] && !pinned {
			count++
		}
	}
	return count
}

// steps fits the values. A linear family goes from the strongest penalty down, where zeros make each
// step cheap. Any other goes up from the weakest, since all zeros may be a local minimum that it could never leave.
func (w *walk) steps(ctx context.Context, f *fitter, values []float64) ([]Step, error) {
	_, down := f.plain.(objective.Linear)
	order := slices.All(values)
	if !down {
		order = slices.Backward(values)
	}
	var steps, fitted []Step
	for _, value := range order {
		if w.path.Progress != nil {
			w.path.Progress(w.done, w.total)
		}
		w.done++
		pen, err := w.penaltyAt(value)
		if err != nil {
			return nil, err
		}
		result, err := f.fit(ctx, pen, f.predict(pen, fitted, value), closely)
		if err != nil {
			return nil, err
		}
		step := Step{value, result, w.free(pen, result.Theta), math.NaN(), result.Objective - pen.total(f.Layout, result.Theta)}
		if steps = append(steps, step); result.Converged {
			fitted = append(fitted, step)
		}
		failed := !result.Converged && (len(fitted) > 0 || result.Cause != solve.Constraint)
		if down && (failed || w.automatic && f.saturated(step)) {
			break
		}
	}
	if !down {
		slices.Reverse(steps)
	}
	return steps, nil
}

// saturated reports whether a step frees more than one entry for every four numbers in the data. The model
// is then near to fitting every row exactly, where the objective falls without bound and each fit is slow.
func (f *fitter) saturated(step Step) bool {
	return float64(4*step.Free) > f.count()*float64(f.Model.Data.Size())
}

// predict guesses the next step from the last two. Between changes of its zeros, the path of a quadratic with abs terms is a line.
func (f *fitter) predict(pen penalty, fitted []Step, value float64) []float64 {
	if len(fitted) == 0 {
		return nil
	}
	last := fitted[len(fitted)-1]
	if len(fitted) == 1 || last.Solver != CoordinateDescent || pen.empty() {
		return last.Theta
	}
	before := fitted[len(fitted)-2]
	guess := between(before.Theta, last.Theta, (value-before.Value)/(last.Value-before.Value))
	pen.stopAtKinks(last.Theta, guess)
	if _, linear := f.smooth.(objective.Linear); !linear || !f.inside(guess) {
		return last.Theta
	}
	return guess
}
