package delimited

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"msd/internal/celltext"
	"msd/runtime/data/table"
)

// Two separators have a special meaning.
const (
	spaces    = ' '  // any run of spaces and tabs
	oneColumn = 0x1f // a control character that text does not hold
)

var (
	errQuote   = errors.New(`a quotation mark is not closed, or text follows it; inside quotes, write " as ""`)
	errTooWide = fmt.Errorf("more than %d columns, which is the limit; each observation must be a row", table.MaxColumns)
)

// A splitter cuts text into records. Nearly all records are one line with
// nothing to unescape, and their cells are slices of the text; encoding/csv,
// which allocates for every row, reads the rest.
type splitter struct {
	separator byte
	cells     []string
	buffer    *bufio.Reader
}

// next splits the first record of text into trimmed cells, which are valid
// until the next call, and reports how many lines it took.
func (s *splitter) next(text string) (cells []string, rest string, lines int, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	simple := s.splitLine(line)
	if len(s.cells) > table.MaxColumns {
		return nil, rest, 1, errTooWide
	}
	if simple {
		return s.cells, rest, 1, nil
	}
	if s.buffer == nil {
		s.buffer = bufio.NewReader(nil)
	}
	s.buffer.Reset(strings.NewReader(text))
	r := csv.NewReader(s.buffer)
	r.Comma, r.TrimLeadingSpace = rune(s.separator), s.separator != '\t'
	if cells, err = r.Read(); err != nil {
		return nil, rest, 1, errQuote
	}
	for j, cell := range cells {
		cells[j] = trim(cell)
	}
	end := int(r.InputOffset())
	return cells, text[end:], 1 + strings.Count(text[:end-1], "\n"), nil
}

// splitLine fills s.cells, or reports that the quoting is too intricate for it.
func (s *splitter) splitLine(line string) bool {
	s.cells = s.cells[:0]
	if s.separator == spaces {
		line = trim(line)
	}
	for more := true; more && len(s.cells) <= table.MaxColumns; {
		cell, rest, found := s.cut(line)
		cell = trim(cell)
		if cell != "" && cell[0] == '"' {
			_, line, _ = strings.Cut(line, `"`)
			inside, after, closed := strings.Cut(line, `"`)
			after, rest, found = s.cut(after)
			if !closed || trim(after) != "" {
				return false
			}
			cell = trim(inside)
		}
		s.cells = append(s.cells, cell)
		line, more = rest, found
	}
	return true
}

func (s *splitter) cut(line string) (cell, rest string, found bool) {
	if s.separator != spaces {
		if i := strings.IndexByte(line, s.separator); i >= 0 {
			return line[:i], line[i+1:], true
		}
		return line, "", false
	}
	for i := range len(line) {
		if line[i] == ' ' || line[i] == '\t' {
			return line[:i], trim(line[i+1:]), true
		}
	}
	return line, "", false
}

// trim is strings.TrimSpace, with a quicker test for the usual case.
func trim(s string) string {
	const printable = '~' - '!'
	if s != "" && s[0]-'!' <= printable && s[len(s)-1]-'!' <= printable {
		return s
	}
	return strings.TrimSpace(s)
}

// wholeRecords returns the length of the complete records at the start of some whole lines.
func (s *splitter) wholeRecords(text string) int {
	if strings.Count(text, `"`)%2 == 0 {
		return len(text)
	}
	for rest := text; rest != ""; {
		_, after, _, err := s.next(rest)
		if err != nil && !isMarked(rest) {
			return len(text) - len(rest)
		}
		rest = after
	}
	return len(text)
}

var commentMarks = []string{"#", "% ", "%\n", "%\r", "//", "```"}

// isMarked reports whether text starts as a comment does. So may a label, such as #ff0000.
func isMarked(text string) bool {
	if text == "" || '+' <= text[0] && text[0] <= '9' && text[0] != '/' { // a number, as is usual
		return false
	}
	text = strings.TrimLeft(text, " ")
	return slices.ContainsFunc(commentMarks, func(mark string) bool { return strings.HasPrefix(text, mark) }) && !celltext.StartsWithError(text)
}

// isBlank reports whether a record is an empty line or bare separators. A lone ""
// is not: that is how pandas writes a missing value in a file of one column.
func isBlank(text string, cells []string) bool {
	return filled(cells) == 0 && (len(cells) > 1 || !strings.HasPrefix(text, `""`))
}

// filled returns the number of cells up to the last that is not empty.
func filled(cells []string) int {
	n := len(cells)
	for n > 0 && cells[n-1] == "" {
		n--
	}
	return n
}
