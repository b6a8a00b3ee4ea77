package stream

import (
	"math"
	"math/rand/v2"

	"msd/codegen"
)

// A whole reservoir holds up to maxRows rows and about maxValues numbers, and usually over half of that.
const (
	maxRows   = 1 << 17
	maxValues = 1 << 22
)

// A Reservoir takes each row with the same chance. Whenever it is full, it halves the chance and drops half of its rows.
type Reservoir struct {
	Rows    codegen.Rows
	Numbers []int // of its rows among those seen
	Seen    int
	Chance  float64

	share  float64
	random *rand.Rand
}

// NewReservoir returns one with a share of the usual room. Those with different numbers draw independently.
func NewReservoir(seed uint64, number int, share float64) *Reservoir {
	return &Reservoir{Rows: codegen.Rows{Columns: map[string][][]float64{}}, Chance: 1, share: share, random: rand.New(rand.NewPCG(seed, uint64(number)+1))}
}

func width(rows codegen.Rows) (columns int) {
	for _, variable := range rows.Columns {
		columns += len(variable)
	}
	return columns
}

func (r *Reservoir) room() int { return min(maxRows, max(1000, maxValues/max(1, width(r.Rows)))) }

// Thin reports whether it has left out rows although it is far from full, as merging can cause.
func (r *Reservoir) Thin() bool { return r.Chance < 1 && r.Rows.N < r.room()/4 }

// draw lists which of n rows are taken, from the gaps between them, which are geometric.
func (r *Reservoir) draw(n int, chance float64) (taken []int) {
	rate := -math.Log1p(-chance)
	for row := 0; ; row++ {
		if row += int(r.random.ExpFloat64() / rate); row >= n {
			return taken
		}
		taken = append(taken, row)
	}
}

// Add sees the next rows.
func (r *Reservoir) Add(rows codegen.Rows) {
	r.take(rows, r.Chance, rows.N, func(row int) int { return row })
}

// Merge sees the rows that another reservoir saw. Every row then has the lower of their chances.
func (r *Reservoir) Merge(other *Reservoir) {
	for r.Chance > other.Chance {
		r.halve()
	}
	r.take(other.Rows, r.Chance/other.Chance, other.Seen, func(row int) int { return other.Numbers[row] })
}

// take draws from rows that have the given numbers among so many seen.
func (r *Reservoir) take(rows codegen.Rows, chance float64, seen int, number func(row int) int) {
	const leastRoom = 32 // so that chance alone does not thin a small share
	taken := r.draw(rows.N, chance)
	for name, columns := range rows.Pick(taken).Columns {
		if r.Rows.Columns[name] == nil {
			r.Rows.Columns[name] = make([][]float64, len(columns))
		}
		for k, column := range columns {
			r.Rows.Columns[name][k] = append(r.Rows.Columns[name][k], column...)
		}
	}
	for _, row := range taken {
		r.Numbers = append(r.Numbers, r.Seen+number(row))
	}
	r.Rows.N, r.Seen = len(r.Numbers), r.Seen+seen
	for r.Rows.N > max(leastRoom, int(r.share*float64(r.room()))) {
		r.halve()
	}
}

func (r *Reservoir) halve() {
	kept := r.draw(r.Rows.N, 0.5)
	for k, row := range kept {
		r.Numbers[k] = r.Numbers[row]
	}
	r.Rows, r.Numbers, r.Chance = r.Rows.Pick(kept), r.Numbers[:len(kept)], r.Chance/2
}
