package dksd

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/pairs"
	"msd/runtime/objective"
)

const (
	fewBlocks   = 200         // the variance comes from the totals of the blocks, so there must be many
	maxBlock    = 1024        // so that the time stays linear
	maxWhole    = 2048        // up to this many observations, blocks would be tiny and all pairs are cheap
	maxExpanded = 100_000_000 // the most observations that weighted rows may stand for
)

// blocks deals the observations at random into blocks of equal size. The incomplete statistic is the mean
// over the pairs within blocks. It is unbiased, costs O(n), and is a sum of independent totals.
type blocks struct {
	rows   []int // the row of each observation, as dealt
	bounds []int
}

func newBlocks(sample objective.Sample, share float64, seed uint64) *blocks {
	b, weights := &blocks{rows: make([]int, 0, int(sample.Observed()))}, sample.Frequencies()
	for row := range sample.N {
		copies := 1
		if weights != nil {
			copies = int(weights[row])
		}
		for range copies {
			b.rows = append(b.rows, row)
		}
	}
	n := len(b.rows)
	rand.New(rand.NewPCG(seed, 1)).Shuffle(n, func(i, j int) { b.rows[i], b.rows[j] = b.rows[j], b.rows[i] })
	count := max(min(n/2, int(math.Ceil(share*fewBlocks))), (n-1)/maxBlock+1)
	for k := range count + 1 {
		b.bounds = append(b.bounds, k*n/count)
	}
	return b
}

func (b *blocks) pairing(kernel *steinKernel, sample objective.Sample) *pairing {
	rows := codegen.Rows{N: sample.N, Columns: maps.Clone(sample.Columns)}
	if sample.Frequencies() != nil {
		delete(rows.Columns, objective.Weight.Name)
	}
	p := allPairs(kernel, objective.Sample{Rows: rows.Pick(b.rows)}, false)
	p.ordered = 0
	for k, to := range b.bounds[1:] {
		p.ordered += allPairs(kernel, objective.Sample{Rows: p.sample.Slice(b.bounds[k], to)}, false).ordered
	}
	p.newPlan = func(context.Context) (*pairs.Plan, error) {
		return pairs.Blocks(kernel.place(p.sample.Rows), b.bounds), nil
	}
	return p
}

// totals sums each feature over each block.
func (b *blocks) totals(m vector.Matrix) vector.Matrix {
	totals := codegen.NewBlock(m.Rows, len(b.bounds)-1)
	columns := codegen.RowsOf(m)
	for c, out := range codegen.RowsOf(totals) {
		for k := range out {
			out[k] = floats.Sum(columns[c][b.bounds[k]:b.bounds[k+1]])
		}
	}
	return totals
}

// byRow averages columns of observations over the copies of each of the sample's rows.
func (b *blocks) byRow(columns [][]float64, sample objective.Sample) [][]float64 {
	means, weights := codegen.NewColumns(len(columns), sample.N), sample.Frequencies()
	for c, column := range columns {
		for k, row := range b.rows {
			if weights == nil {
				means[c][row] = column[k]
			} else {
				means[c][row] += column[k] / weights[row]
			}
		}
	}
	return means
}
