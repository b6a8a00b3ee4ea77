package data

import (
	"math/bits"
	"sort"

	"msd/runtime/data/table"
)

// places maps the rows of a set to the lines of its files, in at most a bit a line.
type places []stretch

// A stretch is a run of rows from one block of a file.
type stretch struct {
	file, unit string
	row, line  int      // of its first row
	kept       []uint64 // a bit for each line from there on; nil if all are rows
}

// add records n rows from row on, given the line of each.
func (p *places) add(t *table.Table, row, n int, line func(i int) int) {
	s := stretch{file: t.Name, unit: t.Unit, row: row, line: line(0)}
	span := line(n-1) - s.line + 1
	if span > n {
		s.kept = make([]uint64, (span+63)/64)
		for i := range n {
			bit := line(i) - s.line
			s.kept[bit/64] |= 1 << (bit % 64)
		}
	}
	*p = append(*p, s)
}

func (p places) find(row int) string {
	i := sort.Search(len(p), func(i int) bool { return p[i].row > row }) - 1
	if i < 0 {
		return table.Place("", "row", row+1)
	}
	s := p[i]
	offset := row - s.row
	for w, word := range s.kept {
		n := bits.OnesCount64(word)
		if offset >= n {
			offset -= n
			continue
		}
		for range offset {
			word &= word - 1
		}
		offset = 64*w + bits.TrailingZeros64(word)
		break
	}
	return table.Place(s.file, s.unit, s.line+offset)
}
