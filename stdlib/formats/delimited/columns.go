package delimited

import (
	"cmp"
	"slices"
	"strings"

	"msd/internal/celltext"
	"msd/runtime/data/table"
)

// describeColumns sets t.Columns from a header, which may be nil, and the first rows.
func describeColumns(t *table.Table, l *layout, names []string, rows []record) {
	shortHeader := l.header >= 0 && l.omitsRowNames(l.records[l.header], rows)
	width := l.width
	if shortHeader {
		names = append([]string{""}, names...)
	}
	t.Named = names != nil
	if t.Named {
		width = len(names)
	}
	t.Columns = table.UnnamedColumns(width)
	for j := range t.Columns {
		c, name := &t.Columns[j], ""
		if t.Named {
			name = table.CleanName(names[j])
		}
		c.Name = cmp.Or(name, c.Name)
		count := tally(rows, j)
		c.Kind = celltext.KindOf(count)
		if c.Kind == table.Text {
			words := wordsIn(cellsOf(rows, j))
			c.Example = strings.Clone(words[0])
			if count[celltext.Number] > 1 && celltext.CountDistinct(words) == 1 {
				c.Kind = table.Number // Mostly a marker, such as "ND" below a detection limit.
			}
		}
		if width > 1 {
			c.Role = celltext.RoleOf(t, j, name, func() []string { return cellsOf(rows, j) })
		}
	}
	first := &t.Columns[0]
	if !t.Named && width > 1 && first.Role == table.Data && len(rows) >= celltext.CounterRows && ascends(cellsOf(rows, 0)) {
		first.Role = table.Doubtful // Perhaps the index of a filtered data frame.
	}
	// Separators at the ends of the lines make no columns.
	for j := width - 1; j > 0 && t.Columns[j].Kind == table.Empty && t.Named && names[j] == ""; j-- {
		t.Columns = t.Columns[:j]
	}
	if len(t.Columns) == 1 {
		t.Columns[0].Role = table.Data
	}
}

// votes counts the cells of a column that show how it writes numbers.
type votes struct {
	point, comma           int // cells that only this decimal mark explains
	threeDots, threeCommas int // cells like 1.234 and 1,234
	integers               int
}

func vote(cells []string) (v votes) {
	const enoughVotes = 20 // unopposed, to settle the usual case early
	for _, cell := range cells {
		if v.point >= enoughVotes && v.comma == 0 {
			break
		}
		point, pointOK := celltext.ParseLocal(cell, '.')
		comma, commaOK := celltext.ParseLocal(cell, ',')
		switch {
		case celltext.IsMissing(cell) || !pointOK && !commaOK:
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
func findNotations(t *table.Table, rows []record, separator byte, decimal string) []celltext.Notation {
	all := make([]votes, len(t.Columns))
	var point, comma bool
	for j, c := range t.Columns {
		if c.Kind == table.Number && decimal == "" {
			all[j] = vote(cellsOf(rows, j))
			point, comma = point || all[j].point > 0, comma || all[j].comma > 0
		}
	}
	european := separator == ';' && !point
	notations := make([]celltext.Notation, len(t.Columns))
	for j, v := range all {
		n := &notations[j]
		switch {
		case t.Columns[j].Kind == table.Boolean:
			*n = celltext.TrueFalse
		case decimal == cellsAreTyped:
		case decimal == ".", v.point > v.comma:
			*n = celltext.DecimalPoint
		case decimal == ",", v.comma > 0, european && (comma || v.threeCommas > 0 && v.threeDots == 0):
			*n = celltext.DecimalComma
		case point && !comma:
			*n = celltext.DecimalPoint
		case comma && !point, european && v.threeDots > 0 && v.integers > 0:
			*n = celltext.Disputed
		}
	}
	if slices.Contains(notations, celltext.DecimalComma) && separator == oneColumn && decimal == "" {
		t.Note("the commas were read as decimal marks")
	}
	return notations
}
