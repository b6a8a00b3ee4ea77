package delimited

import (
	"slices"
	"strings"

	"msd/diag"
	"msd/internal/celltext"
	"msd/runtime/data/table"
)

// A layout divides the top of a text file into titles, a header and rows.
type layout struct {
	table     *table.Table
	opts      table.Options
	separator byte
	records   []record
	width     int    // the usual number of cells in a row
	filled    int    // the same, without separators at the end
	numeric   []bool // by column: whether most cells are values
	header    int    // index of the header in records, or -1
	first     int    // index of the first row
}

// findLayout looks for the first record that reads like a row, and then for the
// header among the records above it. Whatever is below the header and is not
// plainly a line of units stays a row, so that a fault in it is reported.
func findLayout(t *table.Table, records []record, separator byte, opts table.Options) (*layout, error) {
	l := &layout{table: t, opts: opts, separator: separator, records: records, width: usualWidth(records), header: -1}
	if l.width == 0 { // There is not one number.
		l.width = len(records[len(records)-1].cells)
		if l.opts.Header != "no" && records[0].hasWord() {
			l.header, l.first = 0, 1
		}
		return l, nil
	}
	lower := slices.DeleteFunc(slices.Clone(records), func(r record) bool { return !r.hasValue() || len(r.cells) != l.width })
	lower = lower[len(lower)/2:]
	for _, r := range lower {
		l.filled = max(l.filled, filled(r.cells))
	}
	l.numeric = make([]bool, l.width)
	for j := range l.numeric {
		count := tally(lower, j)
		l.numeric[j] = count[celltext.Number]+count[celltext.Decorated]+count[celltext.Boolean] >= max(1, count[celltext.Word])
	}
	l.first = max(0, slices.IndexFunc(records, l.readsLikeRow))
	if opts.Header == "no" {
		l.keepRowsAbove()
		return l, nil
	}
	if l.header = l.bestHeader(); l.header >= 0 {
		return l, l.checkHeader()
	}
	l.keepRowsAbove()
	return l, l.checkFirstRow()
}

func (l *layout) readsLikeRow(r record) bool {
	return r.hasValue() && (!r.hasWord() || len(r.cells) == l.width && l.overNumbers(r, celltext.Word) == 0)
}

// overNumbers counts the cells of a class that r has in the numeric columns.
func (l *layout) overNumbers(r record, c celltext.Class) (n int) {
	for j := range min(len(r.cells), l.width) {
		if l.numeric[j] && r.classes[j] == c {
			n++
		}
	}
	return n
}

// keepRowsAbove takes faulty rows at the top of a file without a header for rows, not titles.
func (l *layout) keepRowsAbove() {
	for l.first > 0 && !l.records[l.first].gap {
		r := l.records[l.first-1]
		if len(r.cells) != l.width || l.width > 1 && filled(r.cells) == 1 {
			return
		}
		l.first--
	}
}

// bestHeader returns the record above the rows with the most distinct names,
// preferring one that has a wanted name, or -1.
func (l *layout) bestHeader() int {
	best, bestScore := -1, 0
	// A title of the right width is likely if any space separates; if not, units are.
	preferLower := l.width == 1 || l.separator == spaces
	for i := l.first - 1; i >= 0; i-- {
		r := l.records[i]
		if short := l.omitsRowNames(r, l.records[i+1:]); short || l.couldBeHeader(r, l.records[i+1].gap) {
			score := celltext.CountDistinct(wordsIn(r.cells))
			if short {
				score++
			}
			if l.hasWantedName(r) {
				score += l.width
			}
			if score > bestScore || score == bestScore && !preferLower && !r.hasValue() {
				best, bestScore = i, score
			}
		}
		if r.gap && best >= 0 {
			break
		}
	}
	if best < 0 && l.first > 0 && l.separator != spaces && !l.records[l.first].gap {
		// A header of the wrong width, which makes the rows ragged.
		if r := l.records[l.first-1]; filled(r.cells) > 1 && len(r.cells) != l.width && !r.hasValue() {
			return l.first - 1
		}
	}
	return best
}

func (l *layout) hasWantedName(r record) bool {
	return l.opts.Wanted != nil && slices.ContainsFunc(r.cells, func(cell string) bool {
		return celltext.Classify(cell) == celltext.Word && l.opts.Wanted(cell)
	})
}

// soiledNumber matches cells such as "1.5kg" and "about 1.5".
var soiledNumber = celltext.Pattern(`(^|\s)[-+]?\d+[.,]\d`)

func (l *layout) couldBeHeader(r record, gapBelow bool) bool {
	switch {
	case len(r.cells) < l.filled, filled(r.cells) > l.width, l.overNumbers(r, celltext.Word) == 0,
		gapBelow && r.hasValue() && !l.hasWantedName(r),
		allBracketed(r) && r.line > l.records[0].line,
		l.width == 1 && l.opts.Header == "" && soiledNumber().MatchString(r.cells[0]):
		return false
	}
	named, needed := 0, 0
	for j := 1; j < l.width; j++ {
		if l.numeric[j] {
			needed++
			if r.cells[j] != "" {
				named++
			}
		}
	}
	return 2*named >= needed
}

// omitsRowNames reports whether r is the header of R's write.table, which has no
// cell above the row names. pandas does likewise if spaces separate the columns.
func (l *layout) omitsRowNames(r record, rows []record) bool {
	switch {
	case len(r.cells) != l.width-1, l.filled < l.width, len(rows) == 0 || rows[0].gap || len(rows[0].cells) != l.width,
		r.hasValue() && (l.separator != spaces || r.cells[0] != "0" || !celltext.CountsRows(r.cells)):
		return false
	}
	names := cellsOf(withoutTotals(rows), 0)
	if l.width == 2 && r.text[0] != '"' && strings.Contains(r.cells[0], " ") { // More likely a title.
		return celltext.CountsRows(names)
	}
	return celltext.CouldBeKeys(names) || !l.numeric[0] && celltext.CountDistinct(names) == len(names)
}

func allBracketed(r record) bool {
	return !slices.ContainsFunc(r.cells, func(cell string) bool { return cell != "" && cell != "-" && !strings.ContainsAny(cell[:1], "([") })
}

// checkHeader makes sure that the header is not a faulty row, and passes over units.
func (l *layout) checkHeader() error {
	header := l.records[l.header]
	if l.opts.Header == "" && l.overNumbers(header, celltext.Number) >= max(1, l.overNumbers(header, celltext.Word)) && !l.hasWantedName(header) {
		if _, consecutive := celltext.CountsFrom(header.cells[1:]); !consecutive || l.width < 3 {
			return l.ambiguous(header, "mixes names and numbers")
		}
	}
	if l.width == 1 && l.header > 0 && !header.gap && !l.hasWantedName(header) {
		l.table.Note("%s %d (%s) was taken for the header, and what is above it for a title", l.table.Unit, header.line, table.Quote(header.firstLine()))
	}
	l.first = l.header + 1
	for ; l.first < len(l.records)-1 && l.isUnits(l.records[l.first]); l.first++ {
		r := l.records[l.first]
		l.table.Note("%s %d (%s) was skipped as part of the header", l.table.Unit, r.line, table.Quote(r.firstLine()))
	}
	return nil
}

var rule = celltext.Pattern(`^[-=+|:\s]*---[-=+|:\s]*$`)

func (l *layout) isUnits(r record) bool {
	if r.hasValue() {
		return false
	}
	if allBracketed(r) && filled(r.cells) > 0 && (l.width > 1 || r.hasWord()) || rule().MatchString(r.firstLine()) {
		return true
	}
	words := l.overNumbers(r, celltext.Word)
	return words >= 2 || words == 1 && l.width > 1 && r.cells[0] == ""
}

// checkFirstRow decides whether a first row of numbers is really a header, such
// as the 0,1,2 of pandas or a run of years.
func (l *layout) checkFirstRow() error {
	top, rows := l.records[l.first], l.records[l.first+1:]
	if l.opts.Header == "yes" || l.omitsRowNames(top, rows) {
		l.header, l.first = l.first, l.first+1
		return nil
	}
	var labels, below []string
	indexed := len(top.cells) > 1 && top.cells[0] == "" && couldBeIndex(rows)
	for j, cell := range top.cells {
		if j < l.width && l.numeric[j] && (j > 0 || !indexed) {
			labels, below = append(labels, cell), append(below, cellsOf(rows, j)...)
		}
	}
	if len(rows) < 2 || len(labels) == 0 || celltext.CountIntegers(labels) < len(labels) {
		return nil
	}
	start, consecutive := celltext.CountsFrom(labels)
	pandas := consecutive && start == 0
	years := consecutive && len(labels) > 1 && 1800 <= start && start <= 2200
	integers := celltext.CountIntegers(below)
	fractional := 2*integers < len(below) && (len(labels) > 1 || 4*integers < len(below) && !slices.Contains(below, "0"))
	switch {
	case pandas && (indexed || fractional), years && integers == 0:
		l.header, l.first = l.first, l.first+1
		l.table.Note("%s %d (%s) was taken for a header; if it is data, set the header option to no", l.table.Unit, top.line, table.Quote(top.firstLine()))
	case pandas && len(labels) > 2:
		return l.ambiguous(top, "counts from 0 like the header that pandas writes")
	case years, integers == 0 && len(labels) > 2 && len(rows) >= 10 && celltext.CountDistinct(labels) == len(labels):
		return l.ambiguous(top, "is unlike the rows below it")
	case pandas:
		l.table.Note("%s %d (%s) was taken for data; if pandas wrote it as a header, set the header option to yes", l.table.Unit, top.line, table.Quote(top.firstLine()))
	}
	return nil
}

func couldBeIndex(rows []record) bool {
	cells := cellsOf(rows, 0)
	return celltext.CouldBeKeys(cells) || tally(rows, 0)[celltext.Word] == len(cells)
}

func (l *layout) ambiguous(r record, why string) error {
	return diag.Errorf("%s: %s %s, so it could be a header or a row; say which with %v or %v",
		l.table.Place(r.line), table.Quote(r.firstLine()), why, diag.Set("header", "yes"), diag.Set("header", "no"))
}

// names returns the cells of the header, or nil. numpy.savetxt writes them as a comment.
func (l *layout) names() []string {
	if l.header >= 0 {
		return l.records[l.header].cells
	}
	top := l.records[l.first]
	if l.opts.Header == "no" || top.gap {
		return nil
	}
	comment, _ := sample(strings.TrimLeft(top.comment, "#% "), 1, l.separator, 1)
	if len(comment) == 0 || len(comment[0].cells) != l.width || comment[0].hasValue() || strings.Contains(top.comment, ":") ||
		strings.HasPrefix(top.comment, "`") {
		return nil
	}
	return comment[0].cells
}

// totalLabel returns the label of a row that sums up the others, or "".
func totalLabel(cells []string) string {
	for _, cell := range cells {
		if cell == "" {
			continue
		}
		if cell[0] >= 'A' && len(cell) <= len("standard deviation:") {
			switch label := strings.ToLower(strings.TrimSuffix(cell, ":")); label {
			case "total", "totals", "grand total", "sum", "mean", "average", "median", "sd", "std", "stdev", "standard deviation":
				return label
			}
		}
		break
	}
	return ""
}

func withoutTotals(rows []record) []record {
	for len(rows) > 1 && totalLabel(rows[len(rows)-1].cells) != "" {
		rows = rows[:len(rows)-1]
	}
	return rows
}
