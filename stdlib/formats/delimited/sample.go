package delimited

import (
	"errors"
	"slices"
	"strings"

	"msd/internal/celltext"
	"msd/runtime/data/table"
)

// A record is a line near the top of a text file that is neither blank nor a comment.
type record struct {
	cells   []string
	classes []celltext.Class
	text    string // from the start of the record to the end of the sample
	line    int
	before  table.Skipped // blank lines and comments above it
	comment string        // the comment on the line above, if there is one
	gap     bool          // whether a blank line lies between it and the last record
}

// sample splits up to limit records of text, whose first line has the given number.
func sample(text string, line int, separator byte, limit int) ([]record, error) {
	s := splitter{separator: separator}
	var records []record
	var next record
	for text != "" && len(records) < limit {
		first, afterFirst, _ := strings.Cut(text, "\n")
		if s.isComment(text, false) {
			next.before.Comment++
			next.comment = first
			text, line = afterFirst, line+1
			continue
		}
		cells, rest, lines, err := s.next(text)
		if errors.Is(err, errTooWide) {
			return nil, err
		}
		if err != nil { // Harmless in a title, and reported later in a row.
			cells = []string{first}
		}
		if isBlank(text, cells) {
			next.before.Blank++
			next.gap = true
		} else {
			next.cells, next.text, next.line = slices.Clone(cells), text, line
			next.classes = make([]celltext.Class, len(cells))
			for j, cell := range cells {
				next.classes[j] = celltext.Classify(cell)
			}
			records = append(records, next)
			next = record{before: next.before}
		}
		text, line = rest, line+lines
	}
	return records, nil
}

func (r record) hasValue() bool { return slices.ContainsFunc(r.classes, celltext.Class.IsValue) }
func (r record) hasWord() bool  { return slices.Contains(r.classes, celltext.Word) }

func (r record) firstLine() string {
	line, _, _ := strings.Cut(r.text, "\n")
	return trim(line)
}

// usualWidth returns the commonest number of cells in the records that hold values.
func usualWidth(records []record) int {
	count := map[int]int{}
	width := 0
	for _, r := range records {
		if r.hasValue() {
			if count[len(r.cells)]++; count[len(r.cells)] >= count[width] {
				width = len(r.cells)
			}
		}
	}
	return width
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

// tally counts the cells of each class in column j.
func tally(records []record, j int) (count [celltext.Classes]int) {
	for _, r := range records {
		if j < len(r.classes) {
			count[r.classes[j]]++
		}
	}
	return count
}

// ascends reports whether the cells are whole numbers, each above the last.
func ascends(cells []string) bool {
	last := -1
	for _, cell := range cells {
		n, ok := celltext.Integer(cell)
		if !ok || n <= last {
			return false
		}
		last = n
	}
	return true
}

func wordsIn(cells []string) []string {
	return slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return celltext.Classify(cell) != celltext.Word })
}
