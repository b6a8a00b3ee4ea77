// Package train fits a model whose parameters the data do not identify, such as a network.
//
// No minimum is sought. Some rows are held out, and steps on minibatches of the others run in rounds of growing
// length. The mean of a round's points, which has little of their noise, is scored on the rows held out.
// After a round that gains nothing on the best so far the step shrinks, and one that loses much is undone.
// Training ends when a few rounds in a row gain nothing, and the best mean is the result.
package train

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/descend"
	"msd/internal/float"
	"msd/internal/penalty"
	"msd/internal/search"
	"msd/internal/transform"
	"msd/runtime/objective"
	"msd/symbolic"
)

const (
	// defaultBatch has enough rows to repay the work that they share, and its halves just fit in three vectors of 32 rows.
	defaultBatch = 190
	// firstRate is about the largest step that a network bears, in coordinates whose unit is a large change.
	firstRate = 0.1
	// shrinkage divides the step after a round that gains nothing, and patience such rounds in a row end training.
	shrinkage, patience = 2.5, 3
	// A round has at least shortestRound steps, for their noise to cancel. Later, growth times the steps so far, since gains slow down.
	shortestRound, growth = 40, 0.2
	// burnIn is the share of a round that its mean leaves out.
	burnIn = 0.2
	// A gain under the negligible share of the objective is none. Past plentyOfRows the share falls, as the error of an estimate does.
	negligible, plentyOfRows = 0.01, 20_000
	// A round that loses over this share of the objective is a setback.
	setback = 0.05
	// A coordinate that covers the straight share of the distance that a round allows is far from its goal, and its step doubles.
	straight = 0.7
	// maxSteps ends a training whose objective falls for ever.
	maxSteps = 1_000_000
)

// A Result is the best point that training reached. Its Objective is on the rows held out, and its Path lists each gain on those.
type Result struct {
	search.Trace
	HeldOut      float64 // the Objective without the penalty
	HeldRows     int
	Steps, Batch int
	Finished     bool // false if training was cut short
}

// Gained reports whether the result is better than the start.
func (r *Result) Gained() bool { return len(r.Path) > 1 }

// A trainer is one call of Run.
type trainer struct {
	task descend.Task
	*coordinates
	result    Result
	penalised objective.Objective
	heldOut   objective.Objective
	dealer    *descend.Dealer

	toDirection func(gradient []float64)
	rate        float64
	boosts      []float64 // of each coordinate's step
	first, best score
}

// Run trains the model under its penalty. If the context ends, it returns the best point so far, if any, with the error.
func Run(ctx context.Context, task descend.Task) (*Result, error) {
	if task.Batch == 1 && task.Objective.Traits().Pairs {
		return nil, descend.ErrNoPairs
	}
	task.Objective = objective.Direct(task.Objective)
	held, dealer, err := split(task)
	if err != nil {
		return nil, err
	}
	d, err := newDraft(ctx, task)
	if err != nil {
		return nil, err
	}
	c, start := newCoordinates(d)
	t := &trainer{
		task: task, coordinates: c, dealer: dealer, heldOut: task.Objective.On(held), penalised: penalty.Add(task.Objective, task.Layout, task.Model.Penalty),
		rate: cmp.Or(task.Rate, firstRate), boosts: slices.Repeat([]float64{1}, len(start)),
		result: Result{HeldRows: held.N, Batch: min(cmp.Or(task.Batch, defaultBatch), dealer.Len())},
	}
	if t.first, err = t.score(ctx, start); err != nil {
		return nil, err
	}
	if !float.Finite(t.first.merit) {
		return nil, search.ErrNoValue
	}
	t.keep(t.first)
	err = t.train(ctx, start)
	t.result.Solver, t.result.Theta, t.result.Objective, t.result.HeldOut = task.Optimizer.Name, t.best.theta, t.best.value, t.best.heldOut
	transform.Wrap(task.Model.Params, task.Layout, t.result.Theta)
	return &t.result, err
}

func (t *trainer) train(ctx context.Context, y []float64) error {
	idle := 0
	t.toDirection = t.task.Optimizer.Train(len(y))
	for idle < patience && t.result.Steps < maxSteps {
		mean, stopped := t.round(ctx, y)
		next, err := t.score(context.WithoutCancel(ctx), mean) // so that a round which is cut short still counts
		if err != nil {
			return err
		}
		gain := t.best.merit - next.merit
		if gain > 0 {
			t.keep(next)
		}
		if stopped != nil {
			return stopped
		}
		switch {
		case gain > t.tolerance():
			idle = 0
		case gain < -setback*math.Abs(t.best.merit): // which shows only that the step is too long
			t.rate, t.toDirection = t.rate/shrinkage, t.task.Optimizer.Train(len(y))
			copy(y, t.best.y)
		default:
			idle++
			t.rate /= shrinkage
			copy(y, mean)
		}
	}
	t.result.Finished = idle == patience
	return nil
}

// tolerance returns the gain that is too small to train on for. All the gain so far would overstate it after a poor start.
func (t *trainer) tolerance() float64 {
	share := negligible * min(1, plentyOfRows/t.task.Sample.Total())
	return share * min(t.first.merit-t.best.merit, math.Abs(t.best.merit))
}

// round moves y by steps on minibatches, and returns the mean of its path, even with an error.
func (t *trainer) round(ctx context.Context, y []float64) (mean []float64, err error) {
	steps := max(shortestRound, int(growth*float64(t.result.Steps)))
	from, gradient := slices.Clone(y), make([]float64, t.task.Layout.Size())
	mean = slices.Clone(y)
	for k := range steps {
		point := t.at(y)
		value, err := t.penalised.On(t.dealer.Deal(t.result.Batch)).Evaluate(ctx, point.Theta, gradient)
		if err != nil {
			return mean, err
		}
		t.count()
		if !float.Finite(value + floats.Sum(gradient)) {
			break
		}
		step := t.pull(point, gradient)
		t.toDirection(step)
		share := 1 / float64(max(1, k+1-int(burnIn*float64(steps))))
		for j := range y {
			y[j] -= t.rate * t.boosts[j] * step[j]
			mean[j] += share * (y[j] - mean[j])
		}
	}
	for j := range y {
		if math.Abs(y[j]-from[j]) > straight*float64(steps)*t.rate*t.boosts[j] {
			t.boosts[j] *= 2
		}
	}
	return mean, nil
}

// count notes a step.
func (t *trainer) count() {
	t.result.Steps++
	t.result.Evaluations++
	if t.task.Progress != nil {
		t.task.Progress(t.result.Path[len(t.result.Path)-1])
	}
}

// A score is the objective on the rows held out, at a point.
type score struct {
	y, theta []float64
	heldOut  float64
	value    float64 // with the penalty
	merit    float64 // by which points rank: the value, made relative if a diffusion could shrink to flatter it, or +Inf
}

func (t *trainer) score(ctx context.Context, y []float64) (s score, err error) {
	s = score{y: slices.Clone(y), theta: t.at(y).Theta}
	t.result.Evaluations++
	if s.heldOut, err = t.heldOut.Evaluate(ctx, s.theta, nil); err != nil {
		return s, err
	}
	s.value = s.heldOut
	if formula := t.task.Model.Penalty; formula != nil {
		s.value += symbolic.Evaluate(symbolic.Scalar(*formula), t.task.Layout.Values(s.theta))[0]
	}
	scale := 1.0
	if t.heldOut.Traits().Damping != nil {
		scale, err = t.heldOut.Scale(ctx, s.theta)
	}
	s.merit = s.value / scale
	if !float.Finite(s.merit) {
		s.merit = math.Inf(1)
	}
	return s, err
}

func (t *trainer) keep(s score) {
	t.best = s
	t.result.Path = append(t.result.Path, search.Step{Theta: s.theta, Value: s.value, Rows: t.result.HeldRows, Kind: search.HeldOut})
}
