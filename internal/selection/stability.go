// Package selection says how far to trust a penalised fit: how often each entry is
// selected on other rows, and what each would be without the penalty's bias.
package selection

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/stat/distuv"

	"msd/internal/dependence"
	"msd/internal/minimise"
	"msd/internal/parallel"
	"msd/internal/penalty"
	"msd/internal/search"
	"msd/internal/sparse"
	"msd/runtime/objective"
)

const (
	// Halves is the number of subsamples, in the 50 complementary pairs of Shah and Samworth (2013).
	Halves = 100
	// FewestUnits is the least number of rows or groups, which can be halved in over Halves ways.
	FewestUnits = 10
)

// ErrFewUnits reports that there are under FewestUnits.
var ErrFewUnits = errors.New("too few rows or groups to halve")

// A Stability says how often the penalty selects each entry, on random halves of the rows (Meinshausen and Bühlmann 2010).
type Stability struct {
	Fitted int       // the halves that have an estimate
	Shares []float64 // of those, in which each entry of θ is off its kink; NaN for an entry that has none
}

// Stabilise fits each half of a sample that is in memory, from theta, the estimate on all of it.
func Stabilise(ctx context.Context, task minimise.Task, pen penalty.Penalty, theta []float64) (*Stability, error) {
	halver, err := newHalver(ctx, task, theta)
	if err != nil {
		return nil, err
	}
	s := &Stability{Shares: make([]float64, len(theta))}
	var mutex sync.Mutex // guards s, whose counts are the same in any order
	err = parallel.For(ctx, Halves, func(number int) error {
		pinned, err := pinnedOn(ctx, task, halver.half(number), pen, theta)
		if pinned == nil {
			return err
		}
		mutex.Lock()
		defer mutex.Unlock()
		s.Fitted++
		for k := range pinned {
			if !pinned[k] {
				s.Shares[k]++
			}
		}
		return nil
	})
	for k, held := range pen.Held() {
		s.Shares[k] /= float64(s.Fitted)
		if !held {
			s.Shares[k] = math.NaN()
		}
	}
	return s, err
}

// pinnedOn marks the entries that a fit to other rows leaves at a kink. It returns nil if they have no estimate.
func pinnedOn(ctx context.Context, task minimise.Task, rows objective.Sample, pen penalty.Penalty, theta []float64) ([]bool, error) {
	if rows.N == 0 {
		return nil, nil
	}
	task.Task = task.With(rows)
	task.Progress = nil
	found, err := minimise.New(task).Minimise(ctx, pen, slices.Clone(theta), sparse.Closely)
	switch {
	case errors.Is(err, search.ErrNoValue), err == nil && !found.Converged():
		return nil, nil
	case err != nil:
		return nil, err
	}
	return pen.Pinned(found.Theta), nil
}

// A halver splits a sample in two. Rows that depend on one another stay together, and the repeats of an independent row do not.
type halver struct {
	dependence.Design
	units []int // the number of each row's cluster or block, or its own
	seed  uint64
}

func newHalver(ctx context.Context, task minimise.Task, theta []float64) (halver, error) {
	gradients, err := dependence.CentredGradients(ctx, task.Objective, task.Sample, theta)
	if err != nil {
		return halver{}, err
	}
	design, err := dependence.New(ctx, task.Problem, gradients)
	if err != nil {
		return halver{}, err
	}
	h := halver{design, design.Numbers(), task.Seed}
	if task.Sample.Total() < FewestUnits || task.Sample.Clusters() != nil && slices.Max(h.units)+1 < FewestUnits {
		return h, ErrFewUnits
	}
	return h, nil
}

// half returns one of them. Those numbered 2k and 2k + 1 share no observation.
func (h halver) half(number int) objective.Sample {
	random, side := rand.New(rand.NewPCG(h.seed, uint64(number/2))), number%2
	if h.Sample.Frequencies() != nil && !h.Grouped() {
		return h.halfOfRepeats(random, side)
	}
	order := random.Perm(slices.Max(h.units) + 1)
	var rows []int
	for row, unit := range h.units {
		if order[unit]%2 == side {
			rows = append(rows, row)
		}
	}
	return objective.Sample{Rows: h.Sample.Pick(rows)}
}

// halfOfRepeats tosses a coin for each repeat of each row.
func (h halver) halfOfRepeats(random *rand.Rand, side int) objective.Sample {
	var rows []int
	var counts []float64
	for row, repeats := range h.Sample.Frequencies() {
		count := distuv.Binomial{N: repeats, P: 0.5, Src: random}.Rand()
		if side == 1 {
			count = repeats - count
		}
		if count > 0 {
			rows, counts = append(rows, row), append(counts, count)
		}
	}
	half := h.Sample.Pick(rows)
	half.Columns[objective.Weight.Name] = [][]float64{counts}
	return objective.Sample{Rows: half}
}
