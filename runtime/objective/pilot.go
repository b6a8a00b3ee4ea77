package objective

// A sample that is streamed, or in parts, has only a pilot in memory. Which rows those are depends on their numbers alone.
// So an objective that takes its shape from the Pilot, and its random numbers from each row's own number, is the same
// however the rows are held.

import (
	"msd/codegen"
	"msd/lang/stats"
)

// ToPilot returns the least thinning that leaves a pilot of so many rows, which have the columns of those given.
func ToPilot(count int, like codegen.Rows) stats.Thinning {
	const fewestRows, mostRows, mostNumbers = 1000, 1 << 17, 1 << 22 // of a full pilot, which every machine can hold
	return stats.ThinningTo(min(mostRows, max(fewestRows, mostNumbers/max(1, Width(like)))), count)
}

// Width returns the numbers in each row.
func Width(rows codegen.Rows) (columns int) {
	for _, variable := range rows.Columns {
		columns += len(variable)
	}
	return columns
}

// Thin returns those that are kept of some rows, whose numbers run on from first.
func Thin(rows codegen.Rows, first int, t stats.Thinning) codegen.Rows {
	if t == 0 {
		return rows
	}
	return rows.Pick(t.Kept(first, rows.N))
}

// Pilot returns the rows that a stream of the whole sample has in memory.
func (s Sample) Pilot() Sample {
	more := ToPilot(s.N, s.Rows)
	return Sample{Rows: Thin(s.Rows, 0, more), Thinning: s.Thinning + more}
}
