package start

import (
	"errors"
	"iter"
	"math"
	"slices"

	"msd/internal/descend"
	"msd/internal/diagnose"
	"msd/internal/search"
)

// lastTrial numbers the last guess, counted from 0.
const lastTrial = 12

// A trial is a short descent, on few rows, from a guess.
type trial struct {
	diagnose.Verdict
	start     []float64 // for the search on all rows
	cost      float64   // by which trials of one outcome rank
	mixedCost float64   // by which a minimum ranks against a failure
	noise     float64   // a difference in cost that means nothing
}

// trialTask returns the task on as many rows, and for as many rounds, as will tell one minimum from another.
func trialTask(task descend.Task) descend.Task {
	const leastRows, rowsPerParameter, mostRows, rounds = 1000, 20, 5000, 26
	few := task.On(min(task.Rows(max(leastRows, rowsPerParameter*task.Layout.Size())), mostRows))
	few.MaxRounds, few.Progress = rounds, search.As(search.Trial, task.Progress)
	return few
}

// trials runs trials until the best is beyond doubt, and returns them best first.
// With resume, the search on all rows goes on from where a trial ended, and otherwise it repeats the trial.
func (g *guesser) trials(task descend.Task, resume bool) (trials []trial, err error) {
	const multimodalTrials = 8
	least, last := 2, lastTrial
	switch {
	case task.Layout.Size() > descend.HessianLimit: // Each costs much, and many minima are alike.
		least, last = 1, 2
	case g.multimodal():
		least = multimodalTrials
	}
	for theta, err := range g.guesses(task, last) {
		if err != nil {
			return nil, err
		}
		t, err := g.try(task, theta, resume)
		if errors.Is(err, search.ErrNoValue) {
			continue
		}
		if err != nil {
			return nil, err
		}
		place := slices.IndexFunc(trials, t.beats) // among equals, the earlier stays ahead
		if place < 0 {
			place = len(trials)
		}
		trials = slices.Insert(trials, place, t)
		if decided(trials, least) {
			break
		}
	}
	return trials, nil
}

// guesses yields those up to the last. A small mixture's start from clusters comes first; a large one has tried that already.
func (g *guesser) guesses(task descend.Task, last int) iter.Seq2[[]float64, error] {
	return func(yield func([]float64, error) bool) {
		if len(g.given) <= descend.HessianLimit {
			theta, err := fromClusters(g.ctx, task, g.given)
			if (theta != nil || err != nil) && !yield(theta, err) {
				return
			}
		}
		for k := range last + 1 {
			if !yield(g.guess(k)) {
				return
			}
		}
	}
}

// try descends from a guess, and gives the trial its cost. The value alone would favour a peak on a few rows,
// so it is charged for its optimism, times log(n) / 2 as in Schwarz's criterion.
func (g *guesser) try(task descend.Task, guess []float64, resume bool) (trial, error) {
	trace, err := descend.Within(g.ctx, task, guess, descend.Nearly)
	if err != nil {
		return trial{}, err
	}
	verdict, err := diagnose.Judge(g.ctx, task, trace)
	if err != nil {
		return trial{}, err
	}
	t := trial{Verdict: verdict, start: guess}
	if verdict.Converged() && resume {
		t.start = trace.Theta
	}
	if !verdict.Comparable() {
		// Where it ended means nothing, but another trial should at least beat its start.
		if trace, err = descend.Survey(g.ctx, task, guess); err != nil {
			return trial{}, err
		}
	}
	n := task.Sample.Count()
	t.cost = trace.Objective + trace.Optimism*max(1, math.Log(n)/2)
	t.mixedCost = trace.Objective + trace.Optimism/2
	t.noise = trace.Optimism / 4
	if !verdict.Converged() { // A limit has to beat a minimum by a standard error.
		t.mixedCost = t.cost + trace.Rounds[len(trace.Rounds)-1].Scale/n
	}
	return t, nil
}

func (t trial) ties(other trial) bool {
	return t.Cause == other.Cause && math.Abs(t.cost-other.cost) <= min(t.noise, other.noise)
}

func (t trial) beats(other trial) bool {
	if t.Converged() != other.Converged() {
		return t.mixedCost < other.mixedCost
	}
	return t.cost < other.cost && !t.ties(other)
}

// decided reports whether there are enough trials, and the best two agree. A failure needs over twice as many.
func decided(trials []trial, least int) bool {
	switch {
	case len(trials) < least:
		return false
	case trials[0].Converged():
		return least == 1 || trials[0].ties(trials[1])
	}
	return len(trials) > 2*least && (least == 1 || trials[0].Cause == trials[1].Cause)
}
