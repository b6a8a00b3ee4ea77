package present

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"msd/internal/table"
)

// How much of one value is shown at a glance.
const (
	maxPrinted = 120 // entries in a list: two screens
	maxListed  = 4   // entries that read best as a list, whatever their shape and their zeros
	maxSide    = 20  // rows or columns of a matrix that is shown as one
	lineWidth  = 100 // beyond which a matrix goes on in a further block of columns
)

// An estimates is a list of entries under a header, and the matrices that are shown apart from it.
type estimates struct {
	rows     [][]string
	matrices [][][]string
	notes    []string
	omitted  int // for want of room
}

// everyEntry lists them all.
func (f Fit) everyEntry() estimates {
	return estimates{rows: f.list(func(q quantity) []int { return slices.Collect(q.entries()) }), notes: f.selectionNotes()}
}

// atAGlance lists a sparse value by its entries that are not 0, sets out a small matrix as one, and cuts any long list short.
func (f Fit) atAGlance() (e estimates) {
	e.rows = f.list(func(q quantity) []int {
		entries, count := slices.Collect(q.entries()), q.count()
		switch {
		case len(entries) <= maxListed, f.afterSelection() && len(entries) <= maxSide:
		case !count.sparse() && !f.afterSelection() && q.isMatrix() && slices.Max(q.Estimate.Shape) <= maxSide:
			e.matrices = append(e.matrices, f.matrix(q))
			return nil
		case count.sparse(), len(entries) > maxPrinted && count.nonZero < count.entries:
			doubtful := f.doubtfulZeros(q)
			entries = slices.Concat(doubtful, q.nonZero())
			e.notes = append(e.notes, count.describe(q.Name, len(doubtful) > 0))
		}
		e.omitted += max(len(entries)-maxPrinted, 0)
		return entries[:min(len(entries), maxPrinted)]
	})
	if e.matrices != nil && f.StdErr != nil {
		e.notes = append(e.notes, fmt.Sprintf("Standard errors are in brackets, and * marks p < %.6g.", 1-f.IntervalLevel()))
	}
	e.notes = append(e.notes, f.selectionNotes()...)
	return e
}

// list returns a row for each chosen entry, under a header. It is empty if none is chosen.
func (f Fit) list(choose func(quantity) []int) [][]string {
	header := append([]string{"parameter", "estimate"}, f.selectionHeader()...)
	if f.StdErr != nil {
		header = append(header, "std. error", percent((1-f.IntervalLevel())/2), percent((1+f.IntervalLevel())/2))
	}
	rows, inReports := [][]string{header}, false
	for _, q := range f.quantities() {
		for _, k := range choose(q) {
			if q.isReport() && !inReports {
				rows, inReports = append(rows, nil, []string{"report"}), true
			}
			rows = append(rows, f.row(q, k))
		}
	}
	if slices.ContainsFunc(rows, func(row []string) bool { return len(row) > len(header) }) {
		rows[0] = append(header, "z", "p")
	}
	if len(rows) == 1 {
		return nil
	}
	if rows[1] == nil { // There are only reports.
		rows[0][0] = "report"
		return slices.Delete(rows, 1, 3)
	}
	return rows
}

func (f Fit) row(q quantity, k int) []string {
	e := q.Entry(k)
	row := append([]string{f.label(q, k), formatBeside(e.Estimate, e.StdErr)}, f.selectionCells(e)...)
	if q.StdErr.Data == nil {
		return row
	}
	for _, x := range []float64{e.StdErr, e.Low, e.High} {
		row = append(row, formatBeside(x, e.StdErr))
	}
	if !math.IsNaN(e.PValue) {
		row = append(row, fmt.Sprintf("%.2f", e.Z), formatPValue(e.PValue))
	}
	return row
}

// matrix sets out a matrix under the names of its columns, with any standard errors on a line below each row.
func (f Fit) matrix(q quantity) [][]string {
	const fewerDigits = 10 // A standard error that is so much larger leaves three digits of the true one.
	shape := q.Estimate.Shape
	rows := [][]string{append([]string{q.Name}, f.namesAlong(q, 1)...)}
	for r, name := range f.namesAlong(q, 0) {
		values, errors := make([]string, 1+shape[1]), make([]string, 1+shape[1])
		values[0] = name
		for c := range shape[1] {
			e := q.Entry(r*shape[1] + c)
			switch {
			case q.omits(r*shape[1] + c):
			case q.StdErr.Data == nil:
				values[1+c] = strconv.FormatFloat(e.Estimate, 'g', 5, 64)
			default:
				mark := " "
				if e.PValue < 1-f.IntervalLevel() {
					mark = "*"
				}
				values[1+c] = formatBeside(e.Estimate, fewerDigits*e.StdErr) + mark
				errors[1+c] = "(" + formatBeside(e.StdErr, fewerDigits*e.StdErr) + ")"
			}
		}
		rows = append(rows, values)
		if q.StdErr.Data != nil {
			rows = append(rows, errors)
		}
	}
	return rows
}

// text returns the list, the matrices and the notes, each after an empty line.
func (e estimates) text() (text string) {
	if e.rows != nil {
		text += "\n" + table.Format(e.rows)
	}
	for _, matrix := range e.matrices {
		for _, block := range table.Blocks(matrix, lineWidth) {
			text += "\n" + table.Format(block)
		}
	}
	if e.notes != nil {
		text += "\n"
	}
	for _, note := range e.notes {
		text += note + "\n"
	}
	return text
}
