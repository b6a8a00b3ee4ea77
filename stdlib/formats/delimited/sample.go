package delimited

import (
	"errors"
	"slices"
	"strings"

	"msd/internal/celltext"
)

// A record is a line near the top of a text file that is not blank.
type record struct {
	cells     []string
	classes   []celltext.Class
	text      string // its first line
	line, end int    // its first line's number, and the next record's
	comment   string // the comment on the line above, if there is one
	gap       bool   // whether a blank line lies between it and the last record
}

// sample splits up to limit records of text, whose first line has the given number. It leaves
// out those that are marked as comments, unless the values are all in those.
func sample(text string, line int, separator byte, limit int) ([]record, error) {
	s := splitter{separator: separator}
	var plain, all []record
	var r record
	for text != "" && len(plain) < limit {
		first, afterFirst, _ := strings.Cut(text, "\n")
		cells, rest, lines, err := s.next(text)
		if errors.Is(err, errTooWide) {
			return nil, err
		}
		if err != nil { // Harmless in a title, and reported later in a row.
			cells = []string{first}
		}
		r.cells, r.classes, r.text, r.line, r.end = slices.Clone(cells), celltext.Classes(cells), trim(first), line, line+lines
		switch {
		case isBlank(text, cells):
			r.gap = true
		case !isMarked(text):
			plain, all = append(plain, r), append(all, r)
			r = record{}
		default:
			if r.hasValue() && !strings.HasPrefix(first, "# ") {
				all = append(all, r)
			}
			r.comment, r.gap = first, false
			rest, lines = afterFirst, 1
		}
		text, line = rest, line+lines
	}
	if slices.ContainsFunc(plain, record.hasValue) {
		return plain, nil
	}
	return all, nil
}

func (r record) hasValue() bool { return slices.ContainsFunc(r.classes, celltext.Class.IsValue) }
func (r record) hasWord() bool  { return slices.Contains(r.classes, celltext.Word) }

// usualRows returns the records with values that have the commonest number of cells, and that number.
func usualRows(records []record) (rows []record, width int) {
	byWidth := map[int][]record{}
	for _, r := range records {
		n := len(r.cells)
		if r.hasValue() {
			byWidth[n] = append(byWidth[n], r)
			if len(byWidth[n]) >= len(rows) {
				rows, width = byWidth[n], n
			}
		}
	}
	return rows, width
}

// cellsOf returns column j of the records that reach it.
func cellsOf(records []record, j int) []string {
	cells := make([]string, 0, len(records))
	for _, r := range records {
		if j < len(r.cells) {
			cells = append(cells, r.cells[j])
		}
	}
	return cells
}
