package delimited

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"msd/diag"
	"msd/internal/celltext"
	"msd/runtime/data/table"
)

// A layout is what the top of a text file shows about its table.
type layout struct {
	table     *table.Table
	opts      table.Options
	separator byte
	notation  celltext.Notation
	numeric   []bool   // by column: whether most cells are values
	header    record   // zero if there is none
	repeated  []string // the header, to pass over if it comes again, as in files joined by cat
}

func (l *layout) splitter() *splitter { return &splitter{separator: l.separator} }

// find describes the table in some text that starts at the given line. It returns the line below the titles and header.
func (l *layout) find(text string, line int) (start int, err error) {
	if l.separator, err = l.findSeparator(text, line); err != nil {
		return 0, err
	}
	records, err := sample(text, line, l.separator, celltext.SampleRows)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s: %w", l.table.Name, err)
	case text == "":
		return 0, fmt.Errorf("%s is empty", l.table.Name)
	case len(records) == 0:
		return 0, fmt.Errorf("%s is empty, apart from blank lines and comments", l.table.Name)
	}
	first, err := l.findRows(records)
	if err != nil {
		return 0, err
	}
	if l.header.hasWord() && (len(l.header.cells) > 1 || l.isWanted(l.header)) {
		l.repeated = l.header.cells
	}
	l.describe(slices.DeleteFunc(records[first:], func(r record) bool { return slices.Equal(r.cells, l.repeated) }))
	if first > 0 {
		line = records[first-1].end
	}
	return line, nil
}

// findRows sets the header, and returns the index of the first row. It looks for the first record
// that reads like a row, and then for the header above it. Whatever lies between them and is not
// plainly a line of units stays a row, so that a fault in it is reported.
func (l *layout) findRows(records []record) (first int, err error) {
	rows, width := usualRows(records)
	if width == 0 { // There is not one number.
		l.numeric = make([]bool, len(records[0].cells))
		if l.opts.Header == "no" || !records[0].hasWord() {
			return 0, nil
		}
		l.header = records[0]
		return 1, nil
	}
	lower := rows[len(rows)/2:]
	for j := range width {
		words := count(lower, func(r record) bool { return r.classes[j] == celltext.Word })
		l.numeric = append(l.numeric, count(lower, func(r record) bool { return r.classes[j].IsValue() }) >= max(1, words))
	}
	first = max(0, slices.IndexFunc(records, func(r record) bool {
		return r.hasValue() && (!r.hasWord() || len(r.cells) == width && l.overNumbers(r, celltext.Word) == 0)
	}))
	header := l.bestHeader(records, first)
	if header < 0 {
		// Faulty rows at the top are rows, not titles.
		for first > 0 && !records[first].gap && len(records[first-1].cells) == width && filled(records[first-1].cells) >= min(2, width) {
			first--
		}
		return l.checkFirstRow(records, first)
	}
	l.header = records[header]
	if l.opts.Header == "" && l.overNumbers(l.header, celltext.Number) >= max(1, l.overNumbers(l.header, celltext.Word)) &&
		!l.isWanted(l.header) && (width < 3 || !celltext.Counts(l.header.cells[1:])) {
		return 0, l.ambiguous(l.header, "mixes names and numbers")
	}
	for first = header + 1; first < len(records)-1 && l.isUnits(records[first]); first++ {
		l.table.Note("%s %d (%s) was skipped as part of the header", l.table.Unit, records[first].line, table.Quote(records[first].text))
	}
	return first, nil
}

// overNumbers counts the cells of a class that r has in the numeric columns.
func (l *layout) overNumbers(r record, c celltext.Class) (n int) {
	for j := range min(len(r.cells), len(l.numeric)) {
		if l.numeric[j] && r.classes[j] == c {
			n++
		}
	}
	return n
}

func (l *layout) isWanted(r record) bool {
	return l.opts.Wanted != nil && slices.ContainsFunc(celltext.Words(r.cells), l.opts.Wanted)
}

// bestHeader returns the record above the first row with the most distinct names, preferring one
// that has a wanted name, or -1.
func (l *layout) bestHeader(records []record, first int) int {
	best, bestScore, width := -1, 0, len(l.numeric)
	for i := first - 1; i >= 0 && l.opts.Header != "no" && (best < 0 || !records[i+1].gap); i-- {
		r, below := records[i], records[i+1:]
		score := celltext.CountDistinct(celltext.Words(r.cells))
		switch {
		case l.omitsRowNames(r, below):
			score++
		case l.couldBeHeader(r, below[0]):
		case i == first-1 && l.separator != spaces && !below[0].gap && filled(r.cells) > 1 && !r.hasValue() && len(r.cells) != width:
			best = i // of the wrong width, which is then reported
			continue
		default:
			continue
		}
		if l.isWanted(r) {
			score += width
		}
		// Of two equal lines the lower is units or a faulty row, unless the upper could be a sentence.
		isSentence := r.hasValue() || (width == 1 || l.separator == spaces) && strings.Contains(r.text, " ")
		if score > bestScore || score == bestScore && !isSentence {
			best, bestScore = i, score
		}
	}
	return best
}

// soiledNumber matches cells such as "1.5kg", "2.S" and "about 1.5".
var soiledNumber = celltext.Pattern(`^[-+]?\d+[.,]|\s[-+]?\d+[.,]\d`)

// couldBeHeader reports whether r names at least half the numeric columns after the first.
func (l *layout) couldBeHeader(r, below record) bool {
	width := len(l.numeric)
	if len(r.cells) < min(width, filled(below.cells)) || filled(r.cells) > width || l.overNumbers(r, celltext.Word) == 0 ||
		below.gap && r.hasValue() && !l.isWanted(r) || isBracketed(r) && r.line > 1 ||
		width == 1 && l.opts.Header == "" && soiledNumber().MatchString(r.cells[0]) {
		return false
	}
	named := 0
	for j := 1; j < min(width, len(r.cells)); j++ {
		if l.numeric[j] && r.cells[j] != "" {
			named++
		}
	}
	return 2*named >= count(l.numeric[1:], func(is bool) bool { return is })
}

// omitsRowNames reports whether r is the header of R's write.table, which has no
// cell above the row names. pandas does likewise if spaces separate the columns.
func (l *layout) omitsRowNames(r record, rows []record) bool {
	width := len(l.numeric)
	if len(r.cells) != width-1 || len(rows) == 0 || rows[0].gap || len(rows[0].cells) != width ||
		r.hasValue() && (l.separator != spaces || r.cells[0] != "0" || !celltext.Counts(r.cells)) ||
		!slices.ContainsFunc(cellsOf(rows, width-1), func(cell string) bool { return cell != "" }) {
		return false
	}
	names := cellsOf(rows, 0)
	if width == 2 && r.text[0] != '"' && !l.isWanted(r) && (l.numeric[0] || strings.Contains(r.text, " ")) { // It may as well be a title.
		return celltext.CountsRows(names)
	}
	return celltext.CountDistinct(names) == len(names) && !slices.ContainsFunc(names, celltext.IsFraction)
}

func isBracketed(r record) bool {
	return r.hasWord() && !slices.ContainsFunc(celltext.Words(r.cells), func(cell string) bool { return !strings.ContainsAny(cell[:1], "([") })
}

var rule = celltext.Pattern(`^[-=+|:\s]*---[-=+|:\s]*$`)

func (l *layout) isUnits(r record) bool {
	words := l.overNumbers(r, celltext.Word)
	return !r.hasValue() && (isBracketed(r) || rule().MatchString(r.text) || words >= 2 || words == 1 && len(r.cells) > 1 && r.cells[0] == "")
}

// checkFirstRow looks for a header where no line of names was found: in a comment, as
// numpy.savetxt writes it, or in a row of whole numbers, such as pandas' 0,1,2 or a run of years.
func (l *layout) checkFirstRow(records []record, first int) (int, error) {
	top, rows := records[first], records[first+1:]
	if l.opts.Header == "no" {
		return first, nil
	}
	comment, _ := sample(strings.TrimLeft(top.comment, "#% "), 0, l.separator, 1)
	if len(comment) == 1 && len(comment[0].cells) == len(l.numeric) && !comment[0].hasValue() && !top.gap && !strings.ContainsAny(top.comment, ":`") {
		l.header = comment[0]
		return first, nil
	}
	if l.opts.Header == "yes" || l.omitsRowNames(top, rows) {
		l.header = top
		return first + 1, nil
	}
	indexed := len(top.cells) > 1 && top.cells[0] == "" && !slices.ContainsFunc(cellsOf(rows, 0), celltext.IsFraction)
	var labels, below []string
	for j, cell := range top.cells {
		if j < len(l.numeric) && l.numeric[j] && (j > 0 || !indexed) {
			labels, below = append(labels, cell), append(below, cellsOf(rows, j)...)
		}
	}
	if len(rows) < 2 || !celltext.AllWhole(labels) {
		return first, nil
	}
	pandas := labels[0] == "0" && celltext.Counts(labels)
	years := len(labels) > 1 && celltext.AreYears(labels) && celltext.Counts(labels)
	whole := count(below, celltext.IsWhole)
	switch {
	case pandas && indexed, (pandas || years) && len(labels) > 1 && whole == 0:
		l.header = top
		l.table.Note("%s %d (%s) was taken for a header; if it is data, set the header option to no", l.table.Unit, top.line, table.Quote(top.text))
		return first + 1, nil
	case pandas && (len(labels) > 2 || 2*whole < len(below) && !slices.Contains(below, "0")):
		return 0, l.ambiguous(top, "counts from 0 like the header that pandas writes")
	case years, whole == 0 && len(labels) > 2 && len(rows) >= headLines/2 && celltext.CountDistinct(labels) == len(labels):
		return 0, l.ambiguous(top, "is unlike the rows below it")
	case pandas:
		l.table.Note("%s %d (%s) was taken for data; if pandas wrote it as a header, set the header option to yes", l.table.Unit, top.line, table.Quote(top.text))
	}
	return first, nil
}

func (l *layout) ambiguous(r record, why string) error {
	return diag.Errorf("%s: %s %s, so it could be a header or a row; say which with %v or %v",
		l.table.Place(r.line), table.Quote(r.text), why, diag.Set("header", "yes"), diag.Set("header", "no"))
}

// describe sets the table's columns and the decimal mark from the first rows.
func (l *layout) describe(rows []record) {
	t, names := l.table, l.header.cells
	if names != nil && l.omitsRowNames(l.header, rows) {
		names = append([]string{""}, names...)
	}
	t.Named = names != nil
	t.Columns = table.UnnamedColumns(cmp.Or(len(names), len(l.numeric)))
	var numbers []string
	for j := range t.Columns {
		c, name, cells := &t.Columns[j], "", cellsOf(rows, j)
		if t.Named {
			name = table.CleanName(names[j])
		}
		c.Name = cmp.Or(name, c.Name)
		celltext.SetKind(c, cells)
		c.Role = celltext.RoleOf(t, j, name, cells)
		if c.Kind == table.Number {
			numbers = append(numbers, cells...)
		}
	}
	// Separators at the ends of the lines make no columns.
	for j := len(names) - 1; j > 0 && t.Columns[j].Kind == table.Empty && names[j] == ""; j-- {
		t.Columns = t.Columns[:j]
	}
	if len(t.Columns) == 1 {
		t.Columns[0].Role = table.Data
	}
	l.notation = celltext.NotationOf(numbers, l.opts.Decimal, l.separator == ';')
}
