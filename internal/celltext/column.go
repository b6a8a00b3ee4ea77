package celltext

import (
	"slices"
	"strings"

	"msd/runtime/data/table"
)

// How many rows it takes to judge a column.
const (
	SampleRows  = 1000 // decide the layout of a file and the kinds of its columns
	CounterRows = 4    // fewer may count upwards by chance
)

// KindOf leans towards Number: a word in a column of numbers is then reported,
// whereas a column taken for text would be left out without complaint.
func KindOf(count [Classes]int) table.Kind {
	const wordsPerNumber = 3 // at most
	numbers := count[Number] + count[Decorated]
	switch {
	case numbers > 0 && wordsPerNumber*numbers >= count[Word]:
		return table.Number
	case count[Word] > 0:
		return table.Text
	case count[Boolean] > 0:
		return table.Boolean
	}
	return table.Empty
}

var (
	// What pandas, readr and others call a column of row names that they read or write.
	rowNamesName = Pattern(`(?i)^(unnamed: \d+(\.\d+|_level_\d+)?|\.\.\.1|__index_level_\d+__|row[._ ]?names?)$`)
	// What R's read.csv calls it.
	rName  = Pattern(`^X(\.\d+)?$`)
	idName = Pattern(`^(?i:id|index|idx|key|level_0|row|obs|no\.?|nr\.?|#|.*[._ ]id)$|[a-z](Id|ID)$`)
	// Dates may be written as 20240131 or as a spreadsheet's serial numbers.
	dateName = Pattern(`^(?i:(.*[._ ])?(date|datetime|timestamp))$`)
)

// RoleOf tells the role of column j in a table of several. Its name may be empty.
func RoleOf(t *table.Table, j int, name string, firstCells func() []string) table.Role {
	const mostLabels = 64 // columns of labels or margins to the left of the data
	leading := j < mostLabels && !slices.ContainsFunc(t.Columns[:j], func(c table.Column) bool { return c.Role == table.Data && c.Kind != table.Empty })
	switch {
	case t.Named && name == "" && leading, rowNamesName().MatchString(name):
		return table.RowNames
	case t.Named && name == "", dateName().MatchString(name):
		return table.Spare
	case t.Columns[j].Kind != table.Number || !leading && !idName().MatchString(name):
		return table.Data
	}
	cells := firstCells()
	for i, cell := range cells {
		cells[i] = strings.TrimSuffix(cell, ".0")
	}
	switch {
	case idName().MatchString(name) && CountIntegers(cells) == len(cells) && (CouldBeKeys(cells) || strings.HasSuffix(strings.ToLower(name), "id")):
		return table.Spare
	case rName().MatchString(name) && CountsRows(cells):
		return table.RowNames
	case rName().MatchString(name) && CouldBeKeys(cells):
		return table.Doubtful
	case len(cells) >= CounterRows && CountsRows(cells):
		return table.Spare
	}
	return table.Data
}

// CountsFrom returns n if the cells are n, n+1, n+2 and so on.
func CountsFrom(cells []string) (n int, ok bool) {
	for i, cell := range cells {
		v, ok := Integer(cell)
		if i == 0 {
			n = v
		}
		if !ok || v != n+i {
			return 0, false
		}
	}
	return n, len(cells) > 0
}

// CountsRows reports whether the cells number the rows from 0 or 1.
func CountsRows(cells []string) bool {
	n, ok := CountsFrom(cells)
	return ok && (n == 0 || n == 1)
}

// CountIntegers counts the bare whole numbers.
func CountIntegers(cells []string) (n int) {
	for _, cell := range cells {
		if _, ok := Integer(cell); ok {
			n++
		}
	}
	return n
}

// CountDistinct counts the cells that differ.
func CountDistinct(cells []string) int {
	return len(slices.Compact(slices.Sorted(slices.Values(cells))))
}

// CouldBeKeys reports whether the cells are distinct whole numbers.
func CouldBeKeys(cells []string) bool {
	return CountIntegers(cells) == len(cells) && CountDistinct(cells) == len(cells)
}
