// Package start proposes starting values for the parameters that the model gives none.
//
// A guess comes from the form of logp and a few rows: locations go onto clusters of the data, other centres
// are fitted by least squares, and every other parameter gets the size that its units call for. Each guess
// is followed downhill on a subsample, in a trial, and the best trials say where the real search should start.
// A mixture also has a guess in which each component is fitted to a cluster; see components.go.
package start

import (
	"context"
	"iter"
	"math"
	"slices"

	"msd/internal/descend"
	"msd/internal/float"
	"msd/lang"
	"msd/runtime/objective"
	"msd/runtime/stein"
)

// Candidates yields starts for the task, the most promising first, and works each out only when it is wanted.
// They keep the starts that the model gives, but for a last one, in case those lead nowhere.
func Candidates(ctx context.Context, task descend.Task) iter.Seq2[[]float64, error] {
	return func(yield func([]float64, error) bool) {
		own := task.Objective.Traits().Start
		if own != nil && !yield(own, nil) {
			return
		}
		given := Entries(task.Problem, hasStart)
		for theta, err := range LargeMixture(ctx, task) {
			if !yield(theta, err) {
				return
			}
		}
		starts, err := propose(ctx, task, given)
		for _, theta := range starts {
			if !yield(theta, nil) {
				return
			}
		}
		if err == nil && slices.Contains(given, true) && task.Optimizer.Approach == nil {
			starts, err = propose(ctx, task, make([]bool, len(given)))
			if len(starts) > 0 && !yield(starts[0], nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// LargeMixture yields the start from clusters, if the model is a mixture so large that a trial would cost nearly as much as the search.
func LargeMixture(ctx context.Context, task descend.Task) iter.Seq2[[]float64, error] {
	return func(yield func([]float64, error) bool) {
		if task.Layout.Size() <= descend.HessianLimit {
			return
		}
		theta, err := fromClusters(ctx, task, Entries(task.Problem, hasStart))
		if theta != nil || err != nil {
			yield(theta, err)
		}
	}
}

func hasStart(p lang.Param) bool { return p.HasStart }

// Guesses yields the first few guesses, untried, for an objective that could not tell them apart.
func Guesses(ctx context.Context, task descend.Task) iter.Seq2[[]float64, error] {
	const few = 3
	return func(yield func([]float64, error) bool) {
		g, err := newGuesser(ctx, task, Entries(task.Problem, hasStart))
		if err != nil {
			yield(nil, err)
			return
		}
		for k := range few {
			if !yield(g.guess(k)) {
				return
			}
		}
	}
}

// Entries marks the entries of θ whose parameter passes a test.
func Entries(p *objective.Problem, test func(lang.Param) bool) (marks []bool) {
	for k, param := range p.Model.Params {
		from, to := p.Layout.Range(k)
		marks = append(marks, slices.Repeat([]bool{test(param)}, to-from)...)
	}
	return marks
}

// propose returns a few starts, in which the given entries keep their values.
func propose(ctx context.Context, task descend.Task, given []bool) ([][]float64, error) {
	if !slices.Contains(given, false) {
		return [][]float64{task.Start()}, nil
	}
	g, err := newGuesser(ctx, task, given)
	if err != nil {
		return nil, err
	}
	few := trialTask(task)
	switch {
	case task.Optimizer.Approach != nil: // Minibatches would show nothing if they began at the minimum.
		return g.finiteGuesses(few)
	case task.Objective.Traits().Pairs:
		return g.withPilot(few)
	}
	costly := task.Layout.Size() > descend.HessianLimit // to repeat
	trials, err := g.trials(few, costly || few.Sample.Total() < task.Sample.Total())
	if len(trials) == 0 {
		return nil, err
	}
	return [][]float64{trials[0].start}, nil
}

// finiteGuesses returns the first two guesses at which the objective exists.
func (g *guesser) finiteGuesses(task descend.Task) (starts [][]float64, err error) {
	for k := 0; k <= lastTrial && len(starts) < 2; k++ {
		theta, err := g.guess(k)
		if err != nil {
			return nil, err
		}
		misfit, err := Misfit(g.ctx, task, theta)
		if err != nil {
			return nil, err
		}
		if float.Finite(misfit) {
			starts = append(starts, theta)
		}
	}
	return starts, nil
}

// withPilot serves an objective over pairs. It makes the trials by plain score matching,
// which is cheaper, and far better at telling a good minimum from a poor one.
func (g *guesser) withPilot(task descend.Task) ([][]float64, error) {
	starts, err := g.finiteGuesses(task)
	if err != nil || len(starts) == 0 || task.Nonsmooth != nil && task.Nonsmooth.Jumps {
		return starts, err
	}
	op := stein.NewOperator(task.Model, false)
	pilot := task
	pilot.Objective = objective.Mean(task.Problem, op.Loss(), op.Residual())
	trials, err := g.trials(pilot, true)
	if err != nil || len(trials) == 0 || !trials[0].Converged() {
		return starts, err
	}
	return [][]float64{trials[0].start, starts[0]}, nil
}

// Misfit compares points. It is the objective, made relative if a diffusion could shrink to flatter a point, or else +Inf.
func Misfit(ctx context.Context, task descend.Task, theta []float64) (float64, error) {
	value, err := task.Objective.Evaluate(ctx, theta, make([]float64, len(theta))) // A search compiles the gradient anyway.
	if err == nil && task.Objective.Traits().Damping != nil {
		var scale float64
		scale, err = task.Objective.Scale(ctx, theta)
		value /= scale
	}
	if !float.Finite(value) {
		value = math.Inf(1)
	}
	return value, err
}
