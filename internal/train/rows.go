package train

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"msd/internal/descend"
	"msd/runtime/objective"
)

// The streams of random numbers that one seed gives.
const (
	startStream = 11 + iota
	rowStream
)

const (
	// leastRows leave four to hold out.
	leastRows = 20
	// A fifth of the rows is held out, up to enoughHeld; then a twentieth, up to mostHeld.
	enoughHeld, mostHeld = 4000, 10_000
	// mostHeldPairs replaces mostHeld where every pair of those rows is visited.
	mostHeldPairs = 2000
	// mostRepeated is the number of observations to which frequency weights are scaled down.
	mostRepeated = 1 << 22
)

// split returns the rows to hold out, and a dealer of the others. A row with a frequency weight counts as that many rows.
// Rows that depend on those of training would flatter it, so it holds out whole clusters, or the end of a series.
func split(task descend.Task) (held objective.Sample, rest *descend.Dealer, err error) {
	random := rand.New(rand.NewPCG(task.Seed, rowStream))
	order := observations(task.Sample, random)
	n := len(order)
	if n < leastRows {
		return held, nil, fmt.Errorf("too few rows (%d) to hold some out and train on the others: give at least %d", n, leastRows)
	}
	size := min(max(min(n/5, enoughHeld), n/20), mostHeld)
	if task.Objective.Traits().Pairs {
		size = min(size, mostHeldPairs)
	}
	switch {
	case task.Sample.Clusters() != nil:
		size = shuffleClusters(order, task.Sample.Clusters(), size, random)
	case task.Lags != 0:
		slices.Reverse(order)
	default:
		random.Shuffle(n, func(i, j int) { order[i], order[j] = order[j], order[i] })
	}
	sample := objective.Sample{Rows: task.Sample.Slice(0, task.Sample.N)}
	if sample.Frequencies() != nil {
		delete(sample.Columns, objective.Weight.Name)
	}
	return objective.Sample{Rows: sample.Pick(order[:size])}, descend.NewDealer(sample, order[size:], random), nil
}

// shuffleClusters orders the rows by cluster, at random. It returns the first boundary between two from size on, or else the last.
func shuffleClusters(order []int, clusters []float64, size int, random *rand.Rand) (boundary int) {
	places := random.Perm(int(slices.Max(clusters)) + 1)
	place := func(row int) int { return places[int(clusters[row])] }
	slices.SortStableFunc(order, func(a, b int) int { return place(a) - place(b) })
	for k := 1; k < len(order) && boundary < size; k++ {
		if place(order[k]) != place(order[k-1]) {
			boundary = k
		}
	}
	return boundary
}

// observations lists each row as often as it occurred, or in proportion to that if the counts are too large.
func observations(sample objective.Sample, random *rand.Rand) []int {
	counts, total := sample.Frequencies(), sample.Observed()
	scale := min(1, float64(max(mostRepeated, sample.N))/total)
	rows, due := make([]int, 0, int(math.Ceil(scale*total))), random.Float64()
	for row := range sample.N {
		if counts == nil {
			rows = append(rows, row)
			continue
		}
		for due += scale * counts[row]; due >= 1; due-- {
			rows = append(rows, row)
		}
	}
	return rows
}
