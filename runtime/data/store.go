package data

import (
	"math"
	"runtime/debug"
	"slices"
	"sync"

	"msd/diag"
	"msd/internal/hugepage"
	"msd/runtime/data/table"
)

// MaxValues is the most numbers that Load holds in memory. Scan has no limit.
const MaxValues = min(1<<31, math.MaxInt/8+1)

const (
	slabSize      = 1 << 22       // numbers that short columns share: many huge pages
	maxGuessed    = MaxValues / 8 // numbers to make room for on an estimate alone
	growthDivisor = 8             // a new segment adds an eighth, so that little room is wasted
)

// A store gathers columns in segments, so that growing it copies nothing.
// Given a good estimate of the rows there is one segment, which is the result.
type store struct {
	segments [][][]float64 // by segment, then column
	n        int
	places   places
}

// reserve starts a segment. In the first, short columns share an allocation, to
// fill huge pages; in later ones they do not, so that join can free each in turn.
func (s *store) reserve(columns, rows int) [][]float64 {
	slabValues := slabSize
	if len(s.segments) > 0 {
		slabValues = 0
	}
	stride := (rows+7)&^7 | 8 // An odd number of cache lines keeps columns from evicting each other.
	segment := make([][]float64, columns)
	var slabs sync.WaitGroup // Clearing them is worth all the cores.
	for sharing := range slices.Chunk(segment, max(1, slabValues/stride)) {
		slabs.Go(func() {
			slab := hugepage.Make(stride * len(sharing))
			for j := range sharing {
				sharing[j] = slab[j*stride:][:0:rows]
			}
		})
	}
	slabs.Wait()
	s.segments = append(s.segments, segment)
	return segment
}

// expect makes room for a table. Where its size is exact, columns are decoded straight into that room.
func (s *store) expect(p *plan) error {
	t, columns := p.table, len(p.outputs)
	if err := s.checkRoom(t, t.Fewest, columns); err != nil && p.where == nil {
		return err
	}
	if !t.Exact || p.where != nil {
		s.reserve(columns, min(t.Rows, maxGuessed/columns))
		return nil
	}
	for j, room := range s.reserve(columns, t.Rows) {
		out := p.outputs[j]
		if out.formula == nil {
			p.wants[out.want].Into = room[:t.Rows]
		}
	}
	return nil
}

func (s *store) checkRoom(t *table.Table, rows, columns int) error {
	if s.n+rows > MaxValues/columns {
		return diag.Errorf("%s takes the data past the limit of %d numbers in memory; choose fewer rows with %v", t.Name, MaxValues, whereOption)
	}
	return nil
}

// add appends rows from, ..., to-1 of a batch.
func (s *store) add(t *table.Table, b *batch, from, to int) error {
	n := to - from
	if n == 0 {
		return nil
	}
	if err := s.checkRoom(t, n, len(b.columns)); err != nil {
		return err
	}
	last := s.segments[len(s.segments)-1]
	if cap(last[0])-len(last[0]) < n {
		last = s.reserve(len(b.columns), max(n, s.n/growthDivisor))
	}
	for j, column := range b.columns {
		last[j] = last[j][:len(last[j])+n]
		room := last[j][len(last[j])-n:]
		switch {
		case b.n < b.block.N:
			for k, row := range b.kept[from:to] {
				room[k] = column[row]
			}
		case &room[0] != &column[from]:
			copy(room, column[from:to])
		}
	}
	s.places.add(t, s.n, n, func(i int) int { return b.line(from + i) })
	s.n += n
	return nil
}

// join returns whole columns.
func (s *store) join() [][]float64 {
	const releaseAfter = 1 << 22 // numbers copied
	last := s.segments[len(s.segments)-1]
	columns := make([][]float64, len(last))
	copied := 0
	for j := range columns {
		if len(last[j]) == s.n && cap(last[j]) <= 2*s.n {
			columns[j] = last[j][:s.n:s.n]
			continue
		}
		columns[j] = make([]float64, 0, s.n)
		for _, segment := range s.segments {
			columns[j] = append(columns[j], segment[j]...)
			// Left to itself, the collector would let the data be in memory twice.
			copied += len(segment[j])
			segment[j] = nil
			if copied > releaseAfter {
				debug.FreeOSMemory()
				copied = 0
			}
		}
	}
	return columns
}
