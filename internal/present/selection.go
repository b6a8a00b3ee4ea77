package present

import (
	"fmt"
	"math"
	"slices"

	"msd/internal/saved"
)

// afterSelection reports whether the fit has selection shares or debiased values, which only a list has room for.
func (f Fit) afterSelection() bool { return f.Selected != nil || f.Debiased != nil }

// selectionHeader names the columns that follow the estimate.
func (f Fit) selectionHeader() (names []string) {
	if f.Selected != nil {
		names = append(names, "selected")
	}
	if f.Debiased != nil {
		names = append(names, "debiased")
	}
	return names
}

// selectionNumbers returns an entry's numbers in those columns.
func (f Fit) selectionNumbers(e saved.Entry) (numbers []float64) {
	if f.Selected != nil {
		numbers = append(numbers, e.Selected)
	}
	if f.Debiased != nil {
		numbers = append(numbers, e.Debiased)
	}
	return numbers
}

// selectionCells is selectionNumbers for the screen.
func (f Fit) selectionCells(e saved.Entry) (cells []string) {
	switch {
	case f.Selected == nil:
	case math.IsNaN(e.Selected):
		cells = append(cells, "")
	default:
		cells = append(cells, fmt.Sprintf("%.0f%%", 100*e.Selected))
	}
	if f.Debiased != nil {
		cells = append(cells, formatBeside(e.Debiased, e.StdErr))
	}
	return cells
}

// doubtfulZeros returns the zeros that most halves of the rows select, or whose test rejects even with Bonferroni's allowance for so many.
func (f Fit) doubtfulZeros(q quantity) []int {
	level := (1 - f.IntervalLevel()) / float64(q.count().entries)
	return slices.DeleteFunc(slices.Collect(q.entries()), func(k int) bool {
		e := q.Entry(k)
		return e.Estimate != 0 || !(e.Selected > 0.5 || e.PValue < level)
	})
}

// selectionNotes explains the columns.
func (f Fit) selectionNotes() (notes []string) {
	if f.Selected != nil {
		notes = append(notes, "selected: how often the penalty keeps the entry, on random halves of the rows.")
	}
	if f.Debiased != nil {
		notes = append(notes, "debiased: the value without the penalty's bias. Errors, intervals and tests are of it, not of the estimate.")
	}
	return notes
}
