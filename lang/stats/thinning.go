package stats

import "msd/internal/float"

// A Thinning is a number of halvings, each of which keeps one row of every pair, as if at random. So it keeps one of every
// stretch of 2ᵗ rows, which represents a sorted file, and to thin rows twice is to thin them once by the sum.
type Thinning int

// ThinningTo returns the least that leaves at most so many of the rows.
func ThinningTo(most, rows int) (t Thinning) {
	for t.Count(rows) > most {
		t++
	}
	return t
}

// keptOf returns the row that a halving keeps of a pair. The choice is the top bit of SplitMix64.
func keptOf(pair int) int {
	hash := uint64(pair+1) * float.Golden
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

// Kept returns the places of those that are kept of some rows, whose numbers run on from first.
func (t Thinning) Kept(first, rows int) []int {
	before := t.Count(first)
	kept := make([]int, t.Count(first+rows)-before)
	for k := range kept {
		kept[k] = t.Row(before+k) - first
	}
	return kept
}
