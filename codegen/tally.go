package codegen

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen/vector"
)

// A Tally is what a pass keeps of the rows. A Source whose rows are in several places needs to know it: each place
// yields its own rows and takes the tally, and the pass returns with all of those merged, in a fixed order.
// So a pass must keep nothing else, and what it does with a batch must not depend on those before.
type Tally interface {
	// Take returns it as numbers, and begins again from no rows.
	Take() []float64
	// Merge adds what Take returned for other rows.
	Merge(taken []float64)
}

// A Noisy Tally holds finite differences, in which two processors may agree to only a few digits.
type Noisy struct{ Tally }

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

// Lower is a Tally of the lower triangle of a square matrix. What a product leaves above it depends on the processor.
type Lower vector.Matrix

// Take implements Tally.
func (l Lower) Take() (taken []float64) {
	for r := range l.Rows {
		row := vector.Matrix(l).Row(r)[:r+1]
		taken = append(taken, row...)
		clear(row)
	}
	return taken
}

// Merge implements Tally.
func (l Lower) Merge(taken []float64) {
	for r := range l.Rows {
		floats.Add(vector.Matrix(l).Row(r)[:r+1], taken[r*(r+1)/2:][:r+1])
	}
}

// Take implements Tally.
func (g *Grams) Take() (taken []float64) {
	for m, parts := range g.partial {
		sum := g.first(m)
		for _, part := range parts[1:] {
			if part.Data != nil {
				sum.Merge(Lower(part).Take())
			}
		}
		taken = append(taken, sum.Take()...)
	}
	return taken
}

// Merge implements Tally.
func (g *Grams) Merge(taken []float64) {
	for m := range g.partial {
		sum := g.first(m)
		sum.Merge(taken)
		taken = taken[sum.Rows*(sum.Rows+1)/2:]
	}
}

// first returns the first partial sum of a Gram.
func (g *Grams) first(gram int) Lower {
	sum, k := &g.partial[gram][0], len(g.grams[gram][0].Columns)
	if sum.Data == nil {
		*sum = NewBlock(k, k)
	}
	return Lower(*sum)
}
