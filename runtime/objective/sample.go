package objective

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"msd/codegen"
	"msd/lang/stats"
	"msd/symbolic"
)

// Weight is each row's frequency or sampling weight. A Sample has its column only if it is weighted.
var Weight = &symbolic.Var{Name: "row weight", Role: symbolic.Row, NonNegative: true}

// ByWeight returns a function that gives each sample the result of build for its kind of
// weight: Weight, or the number 1. Each is built once, on first use.
func ByWeight[T any](build func(weight symbolic.Expr) (T, error)) func(Sample) (T, error) {
	plain := sync.OnceValues(func() (T, error) { return build(symbolic.Num(1)) })
	weighted := sync.OnceValues(func() (T, error) { return build(Weight.At()) })
	return func(s Sample) (T, error) {
		if s.Weights() != nil {
			return weighted()
		}
		return plain()
	}
}

// A Sample is the rows that an objective averages over.
type Sample struct {
	codegen.Rows

	// Stream, if set, yields the whole of a sample too large for memory.
	// Rows is then its Pilot, for starting values and checks.
	Stream codegen.Source
	// Thinning is that by which Rows were drawn from the whole sample.
	Thinning stats.Thinning
	// Streamed is the number of observations that Stream yields, with repeats.
	Streamed float64
	// Mixed, if set, makes sure that each batch of Stream is like a random draw from all its rows, or says why it is not.
	Mixed func(context.Context) error
}

// Total returns the number of observations in the whole sample, with repeats.
func (s Sample) Total() float64 { return max(s.Streamed, s.Observed()) }

// Batches yields the whole sample.
func (s Sample) Batches(ctx context.Context, yield func(codegen.Rows) error) error {
	if s.Stream != nil {
		return s.Stream.Batches(ctx, yield)
	}
	return yield(s.Rows)
}

// SameStream reports whether two samples are known to stream the same rows.
func (s Sample) SameStream(other Sample) bool {
	return s.Stream != nil && reflect.ValueOf(s.Stream).Comparable() && s.Stream == other.Stream
}

// Subsample returns at most n rows, drawn without replacement by the seed and kept in order.
func (s Sample) Subsample(n int, seed uint64) Sample {
	if n >= s.N {
		return Sample{Rows: s.Rows}
	}
	return Sample{Rows: s.Pick(choose(n, s.N, seed))}
}

// Rows returns how many of the problem's rows tell, and cost, as much as so many ordinary ones. They are fewer if each is a lattice or an image.
func (p *Problem) Rows(ordinary int) int {
	const ordinaryWidth, fewest = 32, 32 // numbers in a row; rows whose spread can be measured
	return min(ordinary, max(fewest, ordinary*ordinaryWidth/p.Model.Data.Size()))
}

// Representative returns a subsample, joined by a few rows for each covariate that hardly varies in it, such as a rare
// indicator. A model is conditional on its covariates, so choosing rows by them biases no estimate.
// All come from the Pilot if it has enough.
func (p *Problem) Representative(rows int) Sample {
	const shown = 10 // values other than the usual one
	if rows >= p.Sample.N || rows < shown {
		return p.Sample.Subsample(rows, p.Seed)
	}
	pilot := ToPilot(p.Sample.N, p.Sample.Rows)
	if pilot.Count(p.Sample.N) < rows {
		pilot = 0
	}
	drawn := choose(rows, pilot.Count(p.Sample.N), p.Seed)
	for k, row := range drawn {
		drawn[k] = pilot.Row(row)
	}
	chosen := slices.Clone(drawn)
	for _, z := range p.Model.Given {
		for _, column := range p.Sample.Columns[z.Name] {
			usual := column[drawn[0]]
			if usual != column[drawn[1]] {
				usual = column[drawn[2]]
			}
			seen := 0
			for k := 0; k < len(drawn) && seen < shown; k++ {
				if column[drawn[k]] != usual {
					seen++
				}
			}
			if seen == shown {
				continue
			}
			others := unusual(column, usual, pilot, shown)
			if len(others) < shown {
				others = unusual(column, usual, 0, shown)
			}
			chosen = append(chosen, others...)
		}
	}
	slices.Sort(chosen)
	return Sample{Rows: p.Sample.Pick(slices.Compact(chosen))}
}

// unusual returns the first few rows that a thinning keeps and that have another value than the usual one.
func unusual(column []float64, usual float64, t stats.Thinning, most int) (rows []int) {
	for k, count := 0, t.Count(len(column)); k < count && len(rows) < most; k++ {
		if column[t.Row(k)] != usual {
			rows = append(rows, t.Row(k))
		}
	}
	return rows
}
