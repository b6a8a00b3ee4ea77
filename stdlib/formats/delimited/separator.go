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
	switch name {
	case "tab", `\t`:
		return '\t', nil
	case "space":
		return spaces, nil
	}
	if len(name) != 1 || !strings.ContainsAny(name, ",;|:\t ~^&!@/") {
		return 0, diag.Errorf(`%v %s is not known; give a mark such as "," ";" or "|", or tab or space`, diag.Option("separator"), table.Quote(name))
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

func try(text string, separator byte) (trial, error) {
	records, err := sample(text, 1, separator, separatorRows)
	t := trial{separator: separator, records: records}
	width := usualWidth(records)
	if width < 2 {
		return t, err
	}
	for _, r := range records {
		if len(r.cells) != width {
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
func findSeparator(t *table.Table, text, decimal string) (byte, error) {
	best := trial{separator: oneColumn}
	for _, separator := range []byte{'\t', ';', '|', ',', spaces} {
		if strings.IndexByte(text, separator) < 0 && (separator != spaces || !strings.Contains(text, "\t")) {
			continue
		}
		candidate, err := try(text, separator)
		if err != nil {
			return 0, err
		}
		if candidate.beats(best) {
			best = candidate
		}
	}
	switch {
	case best.covered == 0:
		return headerSeparator(text), nil
	case (best.separator == ',' || best.separator == spaces) && splitsNumbers(t, best, decimal):
		return oneColumn, nil
	}
	return best.separator, nil
}

// headerSeparator serves a file with no table of numbers: either one column, or
// text alone, whose columns a message should still name correctly.
func headerSeparator(text string) byte {
	whole, _ := sample(text, 1, oneColumn, separatorRows)
	if len(whole) > 0 && !slices.ContainsFunc(whole, record.hasValue) {
		line := whole[len(whole)-1].firstLine()
		if i := strings.IndexAny(line, "\t;,"); i >= 0 {
			return line[i]
		}
	}
	return oneColumn
}

// fraction matches digits that follow a decimal mark but would hardly stand alone.
var fraction = celltext.Pattern(`^(0\d|\d{3,}[eE]|\d{14,}$)`)

// splitsNumbers reports whether a separator has cut up one column of numbers such
// as 1,5 or 12 000, rather than found two columns.
func splitsNumbers(t *table.Table, best trial, decimal string) bool {
	start := slices.IndexFunc(best.records, func(r record) bool { return r.hasValue() && !r.hasWord() })
	if start < 0 {
		return false
	}
	rows := slices.DeleteFunc(slices.Clone(best.records[start:]), func(r record) bool { return !r.hasValue() })
	whole, telling := 0, false
	for _, r := range rows {
		if celltext.IsNumber(r.firstLine()) {
			whole++
			telling = telling || len(r.cells) != len(rows[0].cells) || r.cells[0] == "-0" || fraction().MatchString(r.cells[len(r.cells)-1])
		}
	}
	if 4*whole < 3*len(rows) {
		return false
	}
	if start > 0 {
		above := best.records[start-1]
		width := usualWidth(rows)
		namesColumns := func(r record) bool { return len(r.cells) == width && !r.hasValue() }
		if slices.ContainsFunc(best.records[:start], namesColumns) && !telling || len(above.cells) > 1 && best.separator == ',' {
			return false
		}
		if !best.records[start].gap && (len(rows) < 3 || !celltext.CountsRows(cellsOf(rows, 0))) {
			return true
		}
	}
	if telling || decimal == "," && best.separator == ',' {
		return true
	}
	if best.separator == ',' {
		t.Note("%s was read as two columns; if it is one number with a decimal comma, set the decimal option to a comma", table.Quote(rows[0].firstLine()))
	}
	return false
}
