// Package path fits a model under a series of penalties, each from the estimate of its neighbour, and chooses one.
package path

import (
	"context"
	"math"
	"slices"

	"msd/internal/diagnose"
	"msd/internal/minimise"
	"msd/internal/penalty"
	"msd/internal/search"
	"msd/internal/sparse"
	"msd/internal/transform"
	"msd/lang"
	"msd/runtime/objective"
)

// A Path is a series of penalties that differ in the value of one const.
type Path struct {
	Const  string
	Values []float64 // nil for an automatic grid, down from the value that puts every entry at its kink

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
	*minimise.Result
	Free  int     // the penalised entries that are not at a kink
	Score float64 // of the criterion, lower being better; NaN if the step has none, and infinite if it was too high to be worth finding

	pinned []bool // the positions that are at a kink
}

// A Trace is the outcome of a Path.
type Trace struct {
	Const     string
	Criterion Criterion
	Steps     []Step // from the largest value down, as far as was worth going
	Chosen    int    // the best step, or the first if all failed

	// Jumps says that the entries leave their kinks all at once after the first step, so that no value gives the fits in between.
	Jumps bool
}

// A walk is one call of Follow.
type walk struct {
	minimise.Task
	path        Path
	progress    func(search.Step) // is told of each fit on all rows; it may be nil
	minimiser   *minimise.Minimiser
	splitter    *penalty.Splitter
	held        []bool // the positions that the strongest penalty holds
	done, total int    // fits

	// An automatic grid leaves these.
	grown              []int     // the positions whose kinks grow with the const
	weakest, strongest []float64 // the minima without kinks, if that was needed, and with rigid ones
	brink              []float64 // the last minimum before the fit collapses, if it does
}

// Follow fits each step of a path, chooses one, and fits that again to full accuracy.
func Follow(ctx context.Context, task minimise.Task, path Path) (_ *Trace, err error) {
	progress := task.Progress
	task.Progress = nil
	minimiser := minimise.New(task)
	w := &walk{Task: minimiser.Task, path: path, progress: progress, minimiser: minimiser, splitter: penalty.NewSplitter(task.Problem)}
	minimiser.Progress = search.As(search.Trial, progress) // until the first fit gives a better point to stop at
	values := path.Values
	if values == nil {
		if values, err = w.grid(ctx); err != nil {
			return nil, err
		}
	}
	values = slices.Compact(slices.Sorted(slices.Values(values)))
	slices.Reverse(values)
	strongest, err := w.penaltyAt(values[0])
	if err != nil {
		return nil, err
	}
	trace := &Trace{Const: path.Const, Jumps: w.brink != nil}
	if trace.Criterion, err = path.Criterion.forPenalty(strongest); err != nil {
		return nil, err
	}
	w.held, w.total = strongest.Held(), len(values)
	if trace.Criterion == CrossValidation {
		w.total *= 1 + folds
	}
	if trace.Steps, err = w.steps(ctx, w.minimiser, values); err != nil {
		return nil, err
	}
	if err := w.choose(ctx, trace); err != nil {
		return nil, err
	}
	last := len(trace.Steps) - 1
	if !w.linear() && path.Values == nil && trace.Chosen == 0 && !trace.Steps[last].Converged() {
		trace.Chosen = last // All zeros may be only a local minimum, and the fits that could have beaten it were not found.
		return trace, nil
	}
	return trace, w.settle(ctx, trace)
}

// settle polishes the chosen step. If that shows it to be no minimum, the next best takes its place.
func (w *walk) settle(ctx context.Context, trace *Trace) error {
	for {
		step := &trace.Steps[trace.Chosen]
		if err := w.polish(ctx, step); err != nil || step.Converged() {
			return err
		}
		step.Score = math.NaN()
		if !trace.chooseLowest() {
			return nil
		}
	}
}

func (w *walk) polish(ctx context.Context, step *Step) error {
	if !step.Converged() {
		return nil
	}
	pen, err := w.penaltyAt(step.Value)
	if err != nil {
		return err
	}
	if step.Result, err = w.minimiser.Minimise(ctx, pen, step.Theta, sparse.Exactly); err != nil {
		return err
	}
	step.Free = w.free(pen.Pinned(step.Theta))
	return nil
}

func (w *walk) penaltyAt(value float64) (penalty.Penalty, error) {
	model, err := w.path.Model(value)
	if err != nil {
		return penalty.Penalty{}, err
	}
	return w.splitter.Split(model)
}

func (w *walk) free(pinned []bool) (count int) {
	for k, held := range w.held {
		if held && !pinned[k] {
			count++
		}
	}
	return count
}

// linear reports whether the objective is a quadratic, which has one minimum at most.
func (w *walk) linear() bool {
	_, linear := w.Objective.(objective.Linear)
	return linear
}

// steps fits the values. A linear family, or a model whose fits grow, goes from the strongest penalty down, where zeros make each step cheap, until
// it has no minimum. Any other goes up from the weakest, since all zeros may be a local minimum
// that it could never leave, unless the grid has shown that the weak end has no minimum.
func (w *walk) steps(ctx context.Context, m *minimise.Minimiser, values []float64) ([]Step, error) {
	down := w.linear() || w.Grows() || w.strongest != nil && w.weakest == nil
	order := slices.All(values)
	if !down {
		order = slices.Backward(values)
	}
	known := [][]float64{w.strongest, w.brink} // the first steps
	var steps, fitted []Step
	for k, value := range order {
		if w.path.Progress != nil {
			w.path.Progress(w.done, w.total)
		}
		w.done++
		pen, err := w.penaltyAt(value)
		if err != nil {
			return nil, err
		}
		guess := w.predict(pen, fitted, value)
		if k < len(known) && known[k] != nil {
			guess = known[k]
		}
		result, err := m.Minimise(ctx, pen, guess, sparse.Closely)
		if err != nil {
			return nil, err
		}
		if w.linear() && result.Converged() && len(fitted) > 0 {
			if result.Verdict, err = judgePlunge(ctx, m.Task, fitted[len(fitted)-1].Result, result); err != nil {
				return nil, err
			}
		}
		pinned := pen.Pinned(result.Theta)
		step := Step{value, result, w.free(pinned), math.NaN(), pinned}
		steps = append(steps, step)
		if result.Converged() {
			fitted = append(fitted, step)
		}
		if result.Converged() && m == w.minimiser && w.progress != nil {
			w.progress(search.Step{Theta: result.Theta, Value: result.Objective, Rows: w.Sample.N})
			m.Progress = nil
		}
		// The strongest penalties may hold a parameter outside its type, where weaker ones do not.
		failed := !result.Converged() && (len(fitted) > 0 || result.Cause != diagnose.Constraint)
		if down && (failed || w.path.Values == nil && saturated(m.Problem, step)) {
			break
		}
	}
	if !down {
		slices.Reverse(steps)
	}
	return steps, nil
}

// saturated reports whether a step frees so many entries that the model is near to
// fitting every row exactly, where the objective falls without bound and each fit is slow.
func saturated(p *objective.Problem, step Step) bool {
	const numbersEach = 4 // in the data, for each free entry
	return float64(numbersEach*step.Free) > p.Sample.Total()*float64(p.Model.Data.Size())
}

// predict guesses the next step from the last two. Between changes of its zeros, the path of a quadratic with abs terms is a line,
// and that of a large model is near enough to one.
func (w *walk) predict(pen penalty.Penalty, fitted []Step, value float64) []float64 {
	if len(fitted) == 0 {
		return w.weakest
	}
	last := fitted[len(fitted)-1]
	if len(fitted) == 1 || last.Solver != minimise.CoordinateDescent && !w.Grows() || pen.Empty() {
		return last.Theta
	}
	before := fitted[len(fitted)-2]
	guess := sparse.Between(before.Theta, last.Theta, (value-before.Value)/(last.Value-before.Value))
	pen.StopAtKinks(last.Theta, guess)
	if !transform.Inside(w.Model.Params, w.Layout, guess) {
		return last.Theta
	}
	return guess
}
