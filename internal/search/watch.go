package search

// A density can gain without limit by narrowing onto single rows. A small model gets there in a few steps, and is
// diagnosed at the end. A large one crawls there for thousands, so its search is watched on the way.

import (
	"context"
	"math"

	"msd/lang/stats"
	"msd/runtime/objective"
)

const (
	watchedSize = 100 // parameters, beyond which a search is watched
	firstMark   = 8   // the steps after which the start no longer shows
	// marksPerDoubling is the number of points that are kept while the count of steps doubles.
	marksPerDoubling = 2
	// undiminished is the share of one doubling's fall that the next must repeat. Near a minimum it repeats next to none.
	undiminished = 0.25
	// deepening is the factor by which a row's term must have sunk during a doubling.
	deepening = 2
	// owedShare is the part of the fall that such rows must give. The rest comes from those that are about to follow them.
	owedShare = 1.0 / 3
)

// A Watch follows the steps of one descent, on the rows of one problem. The zero Watch sees nothing.
type Watch struct {
	problem *objective.Problem
	terms   func(ctx context.Context, theta []float64) ([]float64, error) // nil if there is nothing to watch for

	steps, due int
	marks      []Step // over the last two doublings
	// Defect is none until the descent is seen to collapse.
	Defect Defect
}

// NewWatch returns one for a descent of the objective, with or without a penalty.
func NewWatch(p *objective.Problem, obj objective.Objective) Watch {
	w := Watch{problem: p, due: firstMark}
	if p.Layout.Size() > watchedSize && p.Sample.Stream == nil {
		w.terms = obj.Traits().Terms
	}
	return w
}

// Collapsed reports whether the descent should stop.
func (w *Watch) Collapsed() bool { return w.Defect.Kind != None }

// Note takes the next step.
func (w *Watch) Note(ctx context.Context, step Step) error {
	const kept = 2*marksPerDoubling + 1
	w.steps++
	if w.terms == nil || w.steps < w.due {
		return nil
	}
	w.due = int(float64(w.steps) * math.Exp2(1.0/marksPerDoubling))
	w.marks = append(w.marks[max(0, len(w.marks)+1-kept):], step)
	if len(w.marks) < kept {
		return nil
	}
	quarter, half := w.marks[0], w.marks[marksPerDoubling]
	fall := half.Value - step.Value
	if fall <= undiminished*(quarter.Value-half.Value) {
		return nil
	}
	before, err := w.terms(ctx, half.Theta)
	if err != nil {
		return err
	}
	after, err := w.terms(ctx, step.Theta)
	if err != nil {
		return err
	}
	rows, owed := w.sinking(before, after)
	if owed >= owedShare*fall && float64(rows) <= w.few() {
		w.Defect = Defect{Kind: Narrowing, Rows: rows}
	}
	return nil
}

// sinking counts the rows whose terms have sunk far below the rest, and returns how much the mean has fallen by them.
// Far is √n spreads, at which one row moves the mean by its standard error.
func (w *Watch) sinking(before, after []float64) (rows int, fall float64) {
	weights, n := w.problem.Sample.Weights(), w.problem.Sample.Count()
	usual, far := stats.Median(after, weights), math.Sqrt(n)*stats.MAD(after, weights)
	for row, term := range after {
		depth, weight := usual-term, 1.0
		if weights != nil {
			weight = weights[row]
		}
		if depth > far && depth > deepening*(usual-before[row]) {
			rows++
			fall += weight * (before[row] - term) / n
		}
	}
	return rows, fall
}

// few returns the most rows that are no cluster of their own: the parameters could fit each of their numbers, and they are under √n.
func (w *Watch) few() float64 {
	fitted := float64(w.problem.Layout.Size()) / float64(w.problem.Model.Data.Size())
	return min(fitted, math.Sqrt(float64(w.problem.Sample.N)))
}
