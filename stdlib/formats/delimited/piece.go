package delimited

import (
	"fmt"
	"slices"
	"strings"

	"msd/runtime/data/table"
)

// A piece is a run of whole records from a text file.
type piece struct {
	file         *textFile
	text         string
	first, lines int
	last         bool // whether the file ends with it
}

func (p piece) decode(b *table.Block, wants []table.Want) error {
	t, header := p.file.table, p.file.header
	width := len(t.Columns)
	b.Reset(wants, p.first, min(p.lines, len(p.text)/width)+1)
	b.Cell = func(row, column int) string { return p.cell(b.Line(row), column) }
	s := splitter{separator: p.file.splitter.separator}
	var labels []string // of each row in the last piece, for finding totals
	n := 0
	for text, offset := p.text, 0; text != ""; {
		if s.isComment(text, true) {
			b.Skipped.Comment++
			_, text, _ = strings.Cut(text, "\n")
			offset++
			continue
		}
		cells, rest, lines, err := s.next(text)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", t.Place(p.first+offset), err)
		case isBlank(text, cells):
			b.Skipped.Blank++
		case slices.Equal(cells, header):
			b.Skipped.Comment++
		case len(cells) < width || filled(cells) > width:
			return p.ragged(p.first+offset, text, len(cells))
		default:
			for k, w := range wants {
				if w.AsText {
					b.Texts[k][n] = cells[w.Column]
				} else {
					b.Numbers[k][n] = p.file.notations[w.Column].Read(cells[w.Column])
				}
			}
			if p.last {
				labels = append(labels, totalLabel(cells))
			}
			b.Offsets = append(b.Offsets, int32(offset))
			n++
		}
		text, offset = rest, offset+lines
	}
	for range countTotals(labels) {
		n--
		b.Skipped.Comment++
		b.Notes = slices.Insert(b.Notes, 0, fmt.Sprintf("%s %d (%s) was skipped as a summary of the rows above", t.Unit, b.Line(n), labels[n]))
	}
	b.Resize(wants, n)
	return nil
}

// countTotals counts the rows at the end whose labels occur nowhere else; a label
// that does is a category, such as a rating of "average".
func countTotals(labels []string) int {
	n := len(labels)
	for n > 1 && labels[n-1] != "" && !slices.Contains(labels[:n-1], labels[n-1]) {
		n--
	}
	return len(labels) - n
}

func (p piece) cell(line, column int) string {
	text := p.text
	for range line - p.first {
		_, text, _ = strings.Cut(text, "\n")
	}
	s := splitter{separator: p.file.splitter.separator}
	cells, _, _, _ := s.next(text)
	return cells[column]
}

func (p piece) ragged(line int, text string, cells int) error {
	t := p.file.table
	remedy := "complete it (write NA for a missing value), or start it with # if it is a remark"
	if cells > len(t.Columns) {
		remedy = "put quotes around any value that holds the separator"
	}
	text, _, _ = strings.Cut(text, "\n")
	return fmt.Errorf("%s has %s, but the table has %s: %s; %s",
		t.Place(line), table.Count(cells, "field"), table.Count(len(t.Columns), "column"), table.Quote(trim(text)), remedy)
}
