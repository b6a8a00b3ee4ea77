package objective

// A sample that is streamed, or in parts, has only a pilot in memory. Which rows those are depends on their numbers alone.
// So an objective that takes its shape from the Pilot, and its random numbers from each row's own number, is the same
// however the rows are held.

import "msd/codegen"

// A Thinning is a number of halvings, each of which keeps one row of every pair, as if at random. So it keeps one of every
// stretch of 2ᵗ rows, which represents a sorted file, and to thin rows twice is to thin them once by the sum.
type Thinning int

// ToPilot returns the least thinning that leaves a pilot of so many rows, which have the columns of those given.
func ToPilot(count int, like codegen.Rows) (t Thinning) {
	const fewestRows, mostRows, mostNumbers = 1000, 1 << 17, 1 << 22 // of a full pilot, which every machine can hold
	room := min(mostRows, max(fewestRows, mostNumbers/max(1, Width(like))))
	for t.Count(count) > room {
		t++
	}
	return t
}

// Width returns the numbers in each row.
func Width(rows codegen.Rows) (columns int) {
	for _, variable := range rows.Columns {
		columns += len(variable)
	}
	return columns
}

// keptOf returns the row that a halving keeps of a pair. The choice is the top bit of SplitMix64.
func keptOf(pair int) int {
	hash := uint64(pair+1) * golden
	hash = (hash ^ hash>>30) * 0xbf58476d1ce4e5b9
	hash = (hash ^ hash>>27) * 0x94d049bb133111eb
	return 2*pair + int(hash>>63)
}

// Row returns the number, among all, of the k-th row that is kept.
func (t Thinning) Row(k int) int {
	for range t {
		k = keptOf(k)
	}
	return k
}

// Count returns how many are kept of the first so many rows.
func (t Thinning) Count(rows int) int {
	stretches := rows >> t
	if t.Row(stretches) < rows {
		return stretches + 1
	}
	return stretches
}

// Pick returns those that are kept of some rows, whose numbers run on from first.
func (t Thinning) Pick(rows codegen.Rows, first int) codegen.Rows {
	if t == 0 {
		return rows
	}
	before := t.Count(first)
	kept := make([]int, t.Count(first+rows.N)-before)
	for k := range kept {
		kept[k] = t.Row(before+k) - first
	}
	return rows.Pick(kept)
}

// Pilot returns the rows that a stream of the whole sample has in memory.
func (s Sample) Pilot() Sample {
	more := ToPilot(s.N, s.Rows)
	return Sample{Rows: more.Pick(s.Rows, 0), Thinning: s.Thinning + more}
}
