package delimited

import (
	"slices"
	"strings"

	"msd/diag"
	"msd/internal/celltext"
	"msd/runtime/data/table"
)

// separatorRows is how many records each separator is tried on.
const separatorRows = 200

func parseSeparator(name string) (byte, error) {
	separator, ok := map[string]byte{"tab": '\t', `\t`: '\t', "space": spaces, "none": oneColumn}[name]
	switch {
	case ok:
		return separator, nil
	case len(name) != 1 || !strings.ContainsAny(name, ",;|:\t ~^&!@/"):
		return 0, diag.Errorf(`%v %s is not known; give a mark such as "," ";" or "|", or tab, space or none`, diag.Option("separator"), table.Quote(name))
	}
	return name[0], nil
}

// A trial measures how well a separator explains the top of a file.
type trial struct {
	separator byte
	records   []record
	covered   int // bytes that end up in numbers
	agreeing  int // records of the usual width
}

func try(text string, line int, separator byte) (trial, error) {
	records, err := sample(text, line, separator, separatorRows)
	t := trial{separator: separator, records: records}
	_, width := usualRows(records)
	for _, r := range records {
		if len(r.cells) != width || width < 2 {
			continue
		}
		t.agreeing++
		for j, cell := range r.cells {
			if r.classes[j].IsValue() {
				t.covered += len(cell) - strings.Count(cell, ",") - strings.Count(cell, " ")
			}
		}
	}
	// Numbers in a title do not make a table of the lines below it.
	if 2*t.agreeing < len(records) && len(records[len(records)-1].cells) == 1 {
		t.covered = 0
	}
	return t, err
}

// beats reports whether t is better than u in one way and no worse in the other.
func (t trial) beats(u trial) bool {
	if t.covered == 0 || u.covered == 0 {
		return t.covered > u.covered
	}
	coversMore, margin := t.covered > u.covered, 0
	if t.separator == spaces {
		// Text may hold numbers, and a title may happen to have the right number of words.
		coversMore, margin = coversMore && u.separator == ',', 1
	}
	return coversMore && t.agreeing >= u.agreeing || t.covered >= u.covered && t.agreeing > u.agreeing+margin
}

// findSeparator chooses the separator that makes the most regular table of numbers.
func (l *layout) findSeparator(text string, line int) (byte, error) {
	if l.opts.Separator != "" {
		return parseSeparator(l.opts.Separator)
	}
	best := trial{separator: oneColumn}
	for _, separator := range []byte{'\t', ';', '|', ',', spaces} {
		if strings.IndexByte(text, separator) < 0 && (separator != spaces || !strings.Contains(text, "\t")) {
			continue
		}
		candidate, err := try(text, line, separator)
		if err != nil {
			return 0, err
		}
		if candidate.beats(best) {
			best = candidate
		}
		if best.covered == 0 && separator != spaces && isTableOfText(candidate.records) {
			best = candidate
		}
	}
	if best.covered > 0 && (best.separator == ',' || best.separator == spaces) {
		return l.checkSplit(best)
	}
	return best.separator, nil
}

func isTableOfText(records []record) bool {
	return len(records) > 0 && !slices.ContainsFunc(records, func(r record) bool { return r.hasValue() || len(r.cells) < 2 })
}

// fraction matches digits that follow a decimal mark but would hardly stand alone.
var fraction = celltext.Pattern(`^-0,|,(0\d|\d{3,}[eE]|\d{14,}$)`)

// checkSplit deals with rows such as 1,5 or 12 000, which are two numbers or one. The line
// above them says which, by holding two names or one.
func (l *layout) checkSplit(best trial) (byte, error) {
	rows, width := usualRows(best.records)
	rows = slices.DeleteFunc(rows, record.hasWord)
	if len(rows) == 0 || 4*count(rows, func(r record) bool { return celltext.IsNumber(r.text) }) < 3*len(rows) {
		return best.separator, nil
	}
	start := slices.IndexFunc(best.records, func(r record) bool { return r.hasValue() && !r.hasWord() })
	top, above := best.records[start], best.records[:start]
	named := slices.ContainsFunc(above, func(r record) bool { return len(r.cells) == width && !r.hasValue() })
	headed := start > 0 && !top.gap
	fractions := slices.ContainsFunc(rows, func(r record) bool { return fraction().MatchString(r.text) })
	ragged := slices.ContainsFunc(best.records[start:], func(r record) bool { return len(r.cells) != width && celltext.IsNumber(r.text) })
	split := diag.Set("separator", ",")
	switch {
	case best.separator == spaces && (named || !headed && !ragged):
		return spaces, nil
	case best.separator == spaces:
		split = diag.Set("separator", "space")
	case l.opts.Decimal == ",":
		return oneColumn, nil
	case (named || headed && len(above[start-1].cells) > 1) && !fractions:
		return ',', nil
	case headed && len(above[start-1].cells) == 1, !named && (fractions || ragged):
		return oneColumn, nil
	case !named:
		l.table.Note("%s was read as two columns; if it is one number with a decimal comma, set the decimal option to a comma", table.Quote(top.text))
		return ',', nil
	}
	return 0, diag.Errorf("%s: %s could be %d columns (%v) or one number (%v); say which",
		l.table.Place(rows[0].line), table.Quote(rows[0].text), width, split, diag.Set("separator", "none"))
}

func count[T any](items []T, test func(T) bool) (n int) {
	for _, item := range items {
		if test(item) {
			n++
		}
	}
	return n
}
