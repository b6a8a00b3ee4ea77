package table

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// CleanName puts a name into one Unicode form and makes it safe to print.
func CleanName(name string) string {
	name = strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.In(r, unicode.Cc, unicode.Cf):
			return -1
		}
		return r
	}, name)
	return strings.Clone(norm.NFC.String(strings.TrimSpace(name)))
}

// describeColumns sets t.Columns from a header, which may be nil, and the first rows.
func (t *Table) describeColumns(l *layout, names []string, rows []record) {
	shortHeader := l.header >= 0 && l.omitsRowNames(l.records[l.header], rows)
	width := l.width
	if shortHeader {
		names = append([]string{""}, names...)
	}
	if t.Named = names != nil; t.Named {
		width = len(names)
	}
	t.Columns = unnamedColumns(width)
	for j := range t.Columns {
		c, name := &t.Columns[j], ""
		if t.Named {
			name = CleanName(names[j])
		}
		if name != "" {
			c.Name = name
		}
		count := tally(rows, j)
		if c.Kind = kindOf(count); c.Kind == Text {
			words := wordsIn(cellsOf(rows, j))
			c.Example = strings.Clone(words[0])
			if count[number] > 1 && countDistinct(words) == 1 {
				c.Kind = Number // Mostly a marker, such as "ND" below a detection limit.
			}
		}
		if width > 1 {
			c.Role = t.roleOf(j, name, func() []string { return cellsOf(rows, j) })
		}
	}
	if first := &t.Columns[0]; !t.Named && width > 1 && first.Role == Data && len(rows) >= 4 && ascends(cellsOf(rows, 0)) {
		first.Role = Doubtful // Perhaps the index of a filtered data frame.
	}
	// Separators at the ends of the lines make no columns.
	for j := width - 1; j > 0 && t.Columns[j].Kind == Empty && t.Named && names[j] == ""; j-- {
		t.Columns = t.Columns[:j]
	}
	if len(t.Columns) == 1 {
		t.Columns[0].Role = Data
	}
}

// kindOf leans towards Number: a word in a column of numbers is then reported,
// whereas a column taken for text would be left out without complaint.
func kindOf(count [classes]int) Kind {
	numbers := count[number] + count[decorated]
	switch {
	case numbers > 0 && 3*numbers >= count[word]:
		return Number
	case count[word] > 0:
		return Text
	case count[boolean] > 0:
		return Boolean
	}
	return Empty
}

var (
	// What pandas, readr and others call a column of row names that they read or write.
	rowNamesName = pattern(`(?i)^(unnamed: \d+(\.\d+|_level_\d+)?|\.\.\.1|__index_level_\d+__|row[._ ]?names?)$`)
	// What R's read.csv calls it.
	rName  = pattern(`^X(\.\d+)?$`)
	idName = pattern(`^(?i:id|index|idx|key|level_0|row|obs|no\.?|nr\.?|#|.*[._ ]id)$|[a-z](Id|ID)$`)
	// Dates may be written as 20240131 or as a spreadsheet's serial numbers.
	dateName = pattern(`^(?i:(.*[._ ])?(date|datetime|timestamp))$`)
)

// roleOf tells the role of column j in a table of several. Its name may be empty.
func (t *Table) roleOf(j int, name string, firstCells func() []string) Role {
	const mostLabels = 64 // columns of labels or margins to the left of the data
	leading := j < mostLabels && !slices.ContainsFunc(t.Columns[:j], func(c Column) bool { return c.Role == Data && c.Kind != Empty })
	switch {
	case t.Named && name == "" && leading, rowNamesName().MatchString(name):
		return RowNames
	case t.Named && name == "", dateName().MatchString(name):
		return Spare
	case t.Columns[j].Kind != Number || !leading && !idName().MatchString(name):
		return Data
	}
	cells := firstCells()
	for i, cell := range cells {
		cells[i] = strings.TrimSuffix(cell, ".0")
	}
	switch {
	case idName().MatchString(name) && countIntegers(cells) == len(cells) && (couldBeKeys(cells) || strings.HasSuffix(strings.ToLower(name), "id")):
		return Spare
	case rName().MatchString(name) && countsRows(cells):
		return RowNames
	case rName().MatchString(name) && couldBeKeys(cells):
		return Doubtful
	case len(cells) >= 4 && countsRows(cells):
		return Spare
	}
	return Data
}

// votes counts the cells of a column that show how it writes numbers.
type votes struct {
	point, comma           int // cells that only this decimal mark explains
	threeDots, threeCommas int // cells like 1.234 and 1,234
	integers               int
}

func vote(cells []string) (v votes) {
	for _, cell := range cells {
		if v.point >= 20 && v.comma == 0 {
			break // The usual case is settled early.
		}
		point, pointOK := parseLocal(cell, '.')
		comma, commaOK := parseLocal(cell, ',')
		switch {
		case IsMissing(cell) || !pointOK && !commaOK:
		case !commaOK:
			v.point++
		case !pointOK:
			v.comma++
		case point == comma:
			v.integers++
		case strings.Contains(cell, ","):
			v.threeCommas++
		default:
			v.threeDots++
		}
	}
	return v
}

// findNotations decides each column's decimal mark from its own cells, or else
// from the other columns and the separator.
func (t *Table) findNotations(rows []record, separator byte, decimal string) []notation {
	all := make([]votes, len(t.Columns))
	var point, comma bool
	for j, c := range t.Columns {
		if c.Kind == Number && decimal == "" {
			all[j] = vote(cellsOf(rows, j))
			point, comma = point || all[j].point > 0, comma || all[j].comma > 0
		}
	}
	european := separator == ';' && !point
	notations := make([]notation, len(t.Columns))
	for j, v := range all {
		n := &notations[j]
		switch {
		case t.Columns[j].Kind == Boolean:
			*n = trueFalse
		case decimal == cellsAreTyped:
		case decimal == ".", v.point > v.comma:
			*n = decimalPoint
		case decimal == ",", v.comma > 0, european && (comma || v.threeCommas > 0 && v.threeDots == 0):
			*n = decimalComma
		case point && !comma:
			*n = decimalPoint
		case comma && !point, european && v.threeDots > 0 && v.integers > 0:
			*n = disputed
		}
	}
	if slices.Contains(notations, decimalComma) && separator == oneColumn && decimal == "" {
		t.note("the commas were read as decimal marks")
	}
	return notations
}
