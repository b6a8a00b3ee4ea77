package stream

import (
	"math"
	"math/rand/v2"

	"msd/codegen"
)

// A reservoir holds up to maxRows rows and about maxValues numbers, and usually over half of that.
const (
	maxRows   = 1 << 17
	maxValues = 1 << 22
)

// A reservoir takes each row with the same chance. Whenever it is full, it halves the chance and drops half of its rows.
type reservoir struct {
	rows    codegen.Rows
	numbers []int // of its rows among those seen
	seen    int

	chance float64
	random *rand.Rand
}

func newReservoir(seed uint64) *reservoir {
	return &reservoir{rows: codegen.Rows{Columns: map[string][][]float64{}}, chance: 1, random: rand.New(rand.NewPCG(seed, 1))}
}

func width(rows codegen.Rows) (columns int) {
	for _, variable := range rows.Columns {
		columns += len(variable)
	}
	return columns
}

// draw lists which of n rows are taken, from the gaps between them, which are geometric.
func (r *reservoir) draw(n int, chance float64) (taken []int) {
	rate := -math.Log1p(-chance)
	for row := 0; ; row++ {
		if row += int(r.random.ExpFloat64() / rate); row >= n {
			return taken
		}
		taken = append(taken, row)
	}
}

func (r *reservoir) add(rows codegen.Rows) {
	taken := r.draw(rows.N, r.chance)
	for name, columns := range rows.Pick(taken).Columns {
		if r.rows.Columns[name] == nil {
			r.rows.Columns[name] = make([][]float64, len(columns))
		}
		for k, column := range columns {
			r.rows.Columns[name][k] = append(r.rows.Columns[name][k], column...)
		}
	}
	for _, row := range taken {
		r.numbers = append(r.numbers, r.seen+row)
	}
	r.rows.N, r.seen = len(r.numbers), r.seen+rows.N
	for r.rows.N > min(maxRows, max(1000, maxValues/width(rows))) {
		kept := r.draw(r.rows.N, 0.5)
		for k, row := range kept {
			r.numbers[k] = r.numbers[row]
		}
		r.rows, r.numbers, r.chance = r.rows.Pick(kept), r.numbers[:len(kept)], r.chance/2
	}
}
