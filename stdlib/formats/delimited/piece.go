package delimited

import (
	"fmt"
	"slices"
	"strings"

	"msd/diag"
	"msd/internal/celltext"
	"msd/runtime/data/table"
)

// decode fills a block from a run of whole records.
func (l *layout) decode(piece string, b *table.Block, wants []table.Want) error {
	s, width := l.splitter(), len(l.table.Columns)
	starts := make([]int32, 0, b.N) // of each row in the piece
	b.Cell = func(row, column int) string {
		cells, _, _, _ := s.next(piece[starts[row]:])
		return cells[column]
	}
	for text, line := piece, b.First; text != ""; {
		cells, rest, lines, err := s.next(text)
		comment := false
		if isMarked(text) {
			comment, err = l.isComment(text, cells, wants)
		}
		switch {
		case err != nil:
		case comment:
			_, rest, _ = strings.Cut(text, "\n")
			lines = 1
			b.Skipped.Comment++
		case isBlank(text, cells):
			b.Skipped.Blank++
		case slices.Equal(cells, l.repeated):
			b.Skipped.Comment++
		case lines > 1 && l.joinsRows(text[:len(text)-len(rest)]):
			err = fmt.Errorf("the quotation marks here and on line %d could enclose one cell, but the lines read as rows; "+
				"remove the marks, or the line breaks if it is one cell", line+lines-1)
		case len(cells) < width || filled(cells) > width:
			return l.ragged(line, text, len(cells))
		default:
			row := len(b.Offsets)
			for k, w := range wants {
				if w.AsText {
					b.Texts[k][row] = cells[w.Column]
				} else {
					b.Numbers[k][row] = l.notation.Read(cells[w.Column])
				}
			}
			b.Offsets, starts = append(b.Offsets, int32(line-b.First)), append(starts, int32(len(piece)-len(text)))
		}
		if err != nil {
			return diag.Errorf("%s: %w", l.table.Place(line), err)
		}
		text, line = rest, line+lines
	}
	b.Resize(wants, len(b.Offsets))
	return nil
}

// holdsData reports whether cells fill a row, and have a value in a numeric column from the given one on.
func (l *layout) holdsData(cells []string, from int) bool {
	columns := l.table.Columns
	if len(cells) < len(columns) || filled(cells) > len(columns) {
		return false
	}
	for j := from; j < len(columns); j++ {
		if columns[j].Kind != table.Text && (celltext.Classify(cells[j]).IsValue() || cells[j] == "NA") {
			return true
		}
	}
	return false
}

// isComment judges a line that is marked as one. If it holds data, the mark may be part of a label.
func (l *layout) isComment(text string, cells []string, wants []table.Want) (bool, error) {
	needsNumber := slices.ContainsFunc(wants, func(w table.Want) bool { return w.Column == 0 && !w.AsText })
	labelled := l.table.Columns[0].Kind == table.Text
	switch {
	case l.opts.Comments == "yes" || !l.holdsData(cells, 1):
		return true, nil
	case l.opts.Comments == "no" || labelled && !strings.HasPrefix(text, "# "):
		return false, nil
	case needsNumber && !labelled:
		return true, nil
	}
	return false, diag.Errorf("%s could be a comment (%v) or a row (%v); say which",
		quoteLine(text), diag.Set("comments", "yes"), diag.Set("comments", "no"))
}

// joinsRows reports whether several lines of a record would be rows, were it not for its quotation marks.
func (l *layout) joinsRows(record string) bool {
	s := l.splitter()
	return count(strings.Split(strings.ReplaceAll(record, `"`, ""), "\n"), func(line string) bool {
		cells, _, _, _ := s.next(line)
		return l.holdsData(cells, 0)
	}) > 1
}

func (l *layout) ragged(line int, text string, cells int) error {
	t := l.table
	remedy := "complete it (write NA for a missing value), or start it with # if it is a remark"
	if cells > len(t.Columns) {
		remedy = "put quotes around any value that holds the separator"
	}
	return fmt.Errorf("%s has %s, but the table has %s: %s; %s",
		t.Place(line), table.Count(cells, "field"), table.Count(len(t.Columns), "column"), quoteLine(text), remedy)
}

func quoteLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return table.Quote(trim(line))
}
