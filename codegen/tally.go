package codegen

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A Tally is what a pass keeps of the rows. A Source whose rows are in several places needs to know it: each place
// yields its own rows and takes the tally, and the pass returns with all of those merged, in a fixed order.
// So a pass must keep nothing else, and what it does with a batch must not depend on those before.
type Tally interface {
	// Take returns it as numbers, always as many, and begins again from no rows.
	Take() []float64
	// Merge adds what Take returned for other rows.
	Merge(taken []float64)
}

type talliesKey struct{}

// Tallying returns the context for one call of Batches that fills the tallies. In the context they pass through any Source that wraps another.
func Tallying(ctx context.Context, tallies ...Tally) context.Context {
	return context.WithValue(ctx, talliesKey{}, slices.Concat(Tallies(ctx), tallies))
}

// Tallies returns those that a call of Batches fills.
func Tallies(ctx context.Context) []Tally {
	tallies, _ := ctx.Value(talliesKey{}).([]Tally)
	return tallies
}

// Sums is a Tally of numbers that add.
type Sums []float64

// Take implements Tally.
func (s *Sums) Take() []float64 {
	taken := slices.Clone(*s)
	clear(*s)
	return taken
}

// Merge implements Tally.
func (s *Sums) Merge(taken []float64) { floats.Add(*s, taken) }

// Take implements Tally, with the lower triangles.
func (g *Grams) Take() (taken []float64) {
	for m, parts := range g.partial {
		for r := range g.grams[m][0].Columns {
			row := make([]float64, r+1)
			for _, part := range parts {
				if part.Data != nil {
					floats.Add(row, part.Row(r)[:r+1])
				}
			}
			taken = append(taken, row...)
		}
		clear(parts)
	}
	return taken
}

// Merge implements Tally.
func (g *Grams) Merge(taken []float64) {
	for m, parts := range g.partial {
		k := len(g.grams[m][0].Columns)
		if parts[0].Data == nil {
			parts[0] = NewBlock(k, k)
		}
		for r := range k {
			floats.Add(parts[0].Row(r)[:r+1], taken[:r+1])
			taken = taken[r+1:]
		}
	}
}
