package objective

// Whatever is drawn at random for a row is a function of the seed and of the row's number among all.
// So it is the same whether the sample is in memory, streamed or in parts.

import (
	"context"
	"math/rand/v2"

	"msd/codegen"
	"msd/internal/float"
	"msd/symbolic"
)

// Randomness returns the source of random numbers that belongs to one number, such as a row's.
func Randomness(seed uint64, number int) rand.PCG {
	return *rand.NewPCG(seed, uint64(number)*float.Golden)
}

// A Position is how many rows of the whole sample come before some row, and how many observations, with repeats.
type Position struct{ Row, Observation int }

// position has each row's, in two columns. A stream that does not yield all its rows in order must give it.
var position = &symbolic.Var{Name: "row position", Role: symbolic.Row}

// Number returns the rows that are at the position, with their Numbers, and moves past them. Rows that have numbers keep them.
func (p *Position) Number(rows codegen.Rows) codegen.Rows {
	s := Sample{Rows: rows}
	if s.Numbers() != nil {
		return rows
	}
	columns, repeats := codegen.NewColumns(2, rows.N), s.Frequencies()
	for row := range rows.N {
		columns[0][row], columns[1][row] = float64(p.Row), float64(p.Observation)
		p.Row++
		if repeats == nil {
			p.Observation++
		} else {
			p.Observation += int(repeats[row])
		}
	}
	return with(rows, position, columns)
}

// with returns the rows with one more variable.
func with(rows codegen.Rows, v *symbolic.Var, columns [][]float64) codegen.Rows {
	rows = rows.Slice(0, rows.N)
	rows.Columns[v.Name] = columns
	return rows
}

// Numbers returns each row's among all, if a Position has numbered them, and otherwise nil.
func (s Sample) Numbers() []float64 { return s.column(position) }

// First returns the number of the first row of a batch, which a pass met after so many others.
func (s Sample) First(before int) int {
	if s.Numbers() == nil {
		return before
	}
	return int(s.Numbers()[0])
}

// FirstObservation returns the number of the first observation in Rows, which is 0 unless they have Numbers.
func (s Sample) FirstObservation() int {
	if s.Numbers() == nil {
		return 0
	}
	return int(s.Columns[position.Name][1][0])
}

// Extended returns the sample with one more variable, in its Rows and in each batch of its Stream.
// The rows that are passed to columns have Numbers.
func (s Sample) Extended(v *symbolic.Var, columns func(rows Sample) [][]float64) Sample {
	e := &extension{s.Stream, v, columns}
	s.Rows = e.addTo(s.Rows, &Position{})
	if s.Stream != nil {
		s.Stream = e
	}
	return s
}

// An extension adds a variable to each batch of a source.
type extension struct {
	source   codegen.Source
	variable *symbolic.Var
	columns  func(rows Sample) [][]float64
}

func (e *extension) addTo(rows codegen.Rows, next *Position) codegen.Rows {
	return with(rows, e.variable, e.columns(Sample{Rows: next.Number(rows)}))
}

func (e *extension) Batches(ctx context.Context, yield func(codegen.Rows) error) error {
	var next Position
	return e.source.Batches(ctx, func(rows codegen.Rows) error { return yield(e.addTo(rows, &next)) })
}
