package pairs

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"msd/internal/parallel"
)

// A Plan says which pairs of rows are summed, and in what order. It is safe for concurrent use.
type Plan struct {
	rows     int
	points   [][]float64 // by column; under a tree, sorted and followed by the nodes
	segments []span      // they do not overlap
	jobs     int
	job      func(k int) (job, bool) // false for a number that stands for no job
	pairs    float64                 // how many one pass visits
	tree     *tree                   // nil if the sums are exact
	caches   sync.Map                // of *tileCache, by *Form
}

// A span is the rows from, ..., to-1.
type span struct{ from, to int }

func (s span) size() int { return s.to - s.from }

// A job visits the pairs between two segments, or within one. It is the turn[k]-th to write to
// segment[k], which fixes the order of every sum whatever the number of threads.
type job struct{ segment, turn [2]int32 }

// maxSegment keeps a segment's columns in the cache, and is long enough to hide the cost of a call.
const maxSegment = 512

// cut divides s into segments of the given size, and a shorter last one.
func cut(s span, size int) (segments []span) {
	for from := s.from; from < s.to; from += size {
		segments = append(segments, span{from, min(from+size, s.to)})
	}
	return segments
}

// Complete returns the plan that visits all pairs of the points, which are given by column.
func Complete(points [][]float64) *Plan {
	n := len(points[0])
	p := &Plan{rows: n, points: points, pairs: float64(n) * float64(n-1) / 2}
	// About eight segments give the cores work to share. Each is a whole number of vectors, and long enough to repay a call.
	const segments, alignment, minSegment = 8, 32, 160
	p.segments = cut(span{0, n}, min(max(n/segments/alignment*alignment, minSegment), maxSegment))
	// In round r, segment a meets segment r - a, so the jobs of one round can run together.
	count := len(p.segments)
	p.jobs, p.job = count*count, func(k int) (job, bool) {
		round, a := int32(k/count), int32(k%count)
		b := (round - a + int32(count)) % int32(count)
		return job{[2]int32{a, b}, [2]int32{round, round}}, a <= b
	}
	return p
}

// Blocks returns the plan that visits the pairs within each run of rows bounds[k], ..., bounds[k+1]-1.
func Blocks(points [][]float64, bounds []int) *Plan {
	p := &Plan{rows: len(points[0]), points: points}
	var meetings [][2]int32
	for k, from := range bounds[:len(bounds)-1] {
		first := len(p.segments)
		p.segments = append(p.segments, cut(span{from, bounds[k+1]}, maxSegment)...)
		for a := first; a < len(p.segments); a++ {
			for b := a; b < len(p.segments); b++ {
				meetings = append(meetings, [2]int32{int32(a), int32(b)})
			}
		}
	}
	return p.schedule(meetings)
}

// Between returns the plan that pairs each of the first n points with each of the others.
func Between(points [][]float64, n int) *Plan {
	p := &Plan{rows: len(points[0]), points: points}
	first, second := cut(span{0, n}, maxSegment), cut(span{n, p.rows}, maxSegment/8)
	p.segments = slices.Concat(first, second)
	var meetings [][2]int32
	for a := range first {
		for b := range second {
			meetings = append(meetings, [2]int32{int32(a), int32(len(first) + b)})
		}
	}
	return p.schedule(meetings)
}

// schedule makes a job of each meeting of two segments, and sorts them into rounds in which no segment is used twice.
func (p *Plan) schedule(meetings [][2]int32) *Plan {
	type scheduled struct {
		job
		round int32
	}
	jobs := make([]scheduled, len(meetings))
	turns, free := make([]int32, len(p.segments)), make([]int32, len(p.segments))
	for k, m := range meetings {
		a, b := m[0], m[1]
		jobs[k] = scheduled{job{m, [2]int32{turns[a], turns[b]}}, max(free[a], free[b])}
		turns[a], turns[b] = turns[a]+1, turns[b]+1
		free[a], free[b] = jobs[k].round+1, jobs[k].round+1
		if rows := float64(p.segments[a].size()); a == b {
			p.pairs += rows * (rows - 1) / 2
		} else {
			p.pairs += rows * float64(p.segments[b].size())
		}
	}
	slices.SortStableFunc(jobs, func(a, b scheduled) int { return cmp.Compare(a.round, b.round) })
	p.jobs, p.job = len(jobs), func(k int) (job, bool) { return jobs[k].job, true }
	return p
}

// Interpolates reports whether the plan sums through a tree, and so serves only forms on its own points.
func (p *Plan) Interpolates() bool { return p.tree != nil }

// run calls visit for every job, on all cores, with the shorter segment first. Jobs
// start in order, so those for which one waits are already running.
func (p *Plan) run(ctx context.Context, visit func(k int, a, b span)) error {
	var mutex sync.Mutex
	advanced, turns := sync.NewCond(&mutex), make([]int32, len(p.segments))
	// A job that has been handed out must take its turn, so it looks at ctx itself.
	return parallel.For(context.WithoutCancel(ctx), p.jobs, func(k int) error {
		j, ok := p.job(k)
		if !ok {
			return nil
		}
		mutex.Lock()
		for turns[j.segment[0]] != j.turn[0] || turns[j.segment[1]] != j.turn[1] {
			advanced.Wait()
		}
		mutex.Unlock()
		a, b := p.segments[j.segment[0]], p.segments[j.segment[1]]
		if a.size() > b.size() {
			a, b = b, a
		}
		err := ctx.Err()
		if err == nil {
			visit(k, a, b)
		}
		mutex.Lock()
		turns[j.segment[0]], turns[j.segment[1]] = j.turn[0]+1, j.turn[1]+1
		mutex.Unlock()
		advanced.Broadcast()
		return err
	})
}
