package table

import (
	"errors"
	"slices"
	"strings"
)

// sampleRows is how many rows decide the layout of a file and the kinds of its columns.
const sampleRows = 1000

// A record is a line near the top of a text file that is neither blank nor a comment.
type record struct {
	cells   []string
	classes []class
	text    string // from the start of the record to the end of the sample
	line    int
	before  Skipped // blank lines and comments above it
	comment string  // the comment on the line above, if there is one
	gap     bool    // whether a blank line lies between it and the last record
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
			next.classes = make([]class, len(cells))
			for j, cell := range cells {
				next.classes[j] = classify(cell)
			}
			records = append(records, next)
			next = record{before: next.before}
		}
		text, line = rest, line+lines
	}
	return records, nil
}

func (r record) hasValue() bool { return slices.ContainsFunc(r.classes, class.isValue) }
func (r record) hasWord() bool  { return slices.Contains(r.classes, word) }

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
func tally(records []record, j int) (count [classes]int) {
	for _, r := range records {
		if j < len(r.classes) {
			count[r.classes[j]]++
		}
	}
	return count
}

// countsFrom returns n if the cells are n, n+1, n+2 and so on.
func countsFrom(cells []string) (n int, ok bool) {
	for i, cell := range cells {
		v, ok := integer(cell)
		if i == 0 {
			n = v
		}
		if !ok || v != n+i {
			return 0, false
		}
	}
	return n, len(cells) > 0
}

// countsRows reports whether the cells number the rows from 0 or 1.
func countsRows(cells []string) bool {
	n, ok := countsFrom(cells)
	return ok && (n == 0 || n == 1)
}

// ascends reports whether the cells are whole numbers, each above the last.
func ascends(cells []string) bool {
	last := -1
	for _, cell := range cells {
		n, ok := integer(cell)
		if !ok || n <= last {
			return false
		}
		last = n
	}
	return true
}

func countIntegers(cells []string) (n int) {
	for _, cell := range cells {
		if _, ok := integer(cell); ok {
			n++
		}
	}
	return n
}

func wordsIn(cells []string) []string {
	return slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return classify(cell) != word })
}

func countDistinct(cells []string) int {
	return len(slices.Compact(slices.Sorted(slices.Values(cells))))
}

// couldBeKeys reports whether the cells are distinct whole numbers.
func couldBeKeys(cells []string) bool {
	return countIntegers(cells) == len(cells) && countDistinct(cells) == len(cells)
}
