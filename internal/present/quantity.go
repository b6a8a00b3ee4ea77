package present

import (
	"fmt"
	"iter"
	"slices"

	"msd/internal/saved"
)

// A quantity is a parameter or a report.
type quantity struct {
	saved.Quantity
	declared saved.Declaration
}

// quantities returns the parameters, and then the reports.
func (f Fit) quantities() (all []quantity) {
	for _, p := range f.Parameters {
		all = append(all, quantity{f.Parameter(p.Name), p})
	}
	for _, report := range f.Reports {
		all = append(all, quantity{Quantity: report})
	}
	return all
}

func (f Fit) label(q quantity, entry int) string {
	return f.Names.Label(q.Name, q.Estimate.Shape, entry)
}

// namesAlong returns the name or the number of each position on an axis.
func (f Fit) namesAlong(q quantity, axis int) []string {
	names := make([]string, q.Estimate.Shape[axis])
	for position := range names {
		names[position] = f.Names.Along(q.Name, axis, position)
	}
	return names
}

func (q quantity) isReport() bool { return q.declared.Name == "" }

func (q quantity) isMatrix() bool {
	return len(q.Estimate.Shape) == 2 && slices.Min(q.Estimate.Shape) > 1
}

func (q quantity) isSquare() bool { return q.isMatrix() && q.Estimate.Shape[0] == q.Estimate.Shape[1] }

func (q quantity) onDiagonal(entry int) bool {
	return q.isSquare() && entry%(q.Estimate.Shape[0]+1) == 0
}

func (q quantity) omits(entry int) bool { return q.declared.Omits(q.Estimate.Shape, entry) }

// entries yields the place of each entry, row by row, but for those that the type settles.
func (q quantity) entries() iter.Seq[int] {
	return func(yield func(int) bool) {
		for k := range q.Estimate.Data {
			if !q.omits(k) && !yield(k) {
				return
			}
		}
	}
}

// nonZero returns the entries that are not 0. Those on a diagonal, which say the least, come last.
func (q quantity) nonZero() (entries []int) {
	var diagonal []int
	for k := range q.entries() {
		switch {
		case q.Estimate.Data[k] == 0:
		case q.onDiagonal(k):
			diagonal = append(diagonal, k)
		default:
			entries = append(entries, k)
		}
	}
	return append(entries, diagonal...)
}

// A count is the number of a quantity's entries, leaving aside the diagonal of a square matrix.
type count struct {
	entries, nonZero int
	square           bool
}

func (q quantity) count() count {
	c := count{square: q.isSquare()}
	for k := range q.entries() {
		if q.onDiagonal(k) {
			continue
		}
		c.entries++
		if q.Estimate.Data[k] != 0 {
			c.nonZero++
		}
	}
	return c
}

// sparse reports whether at least half of the entries are 0.
func (c count) sparse() bool { return 2*c.nonZero <= c.entries }

func (c count) describe(name string, someZeros bool) string {
	where, zeros := "", "Zeros are not listed."
	if someZeros {
		zeros = "Only the zeros that are in doubt are listed."
	}
	if c.square {
		where = " off the diagonal"
	}
	return fmt.Sprintf("%s is non-zero in %d of its %d entries%s. %s", name, c.nonZero, c.entries, where, zeros)
}
