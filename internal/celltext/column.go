package celltext

import (
	"slices"
	"strconv"
	"strings"

	"msd/runtime/data/table"
)

// SampleRows is how many rows decide the layout of a file and the kinds of its columns.
const SampleRows = 1000

const (
	counterRows         = 4          // fewer may count upwards by chance
	markers             = 3          // the different words, such as ND and BDL, that may go with each number of a column
	firstYear, lastYear = 1800, 2100 // of the years that label rows or columns
)

// wrappedNumber matches a fraction with a bracket or a unit, such as "[1.5" or "2,5 kg".
var wrappedNumber = Pattern(`^[^\d\pL]{0,3}\d+[.,]\d+\D{0,6}$`)

// SetKind judges a column by its first cells. It leans towards Number: a word in a column of
// numbers is then reported, whereas a column taken for text would be left out without complaint.
func SetKind(c *table.Column, cells []string) {
	var words []string
	numbers, booleans := 0, 0
	for i := 0; i < len(cells) && markers*numbers < len(cells); i++ { // until the numbers cannot be outdone
		class := Classify(cells[i])
		switch {
		case class == Word && !wrappedNumber().MatchString(cells[i]):
			words = append(words, cells[i])
		case class == Boolean:
			booleans++
		case class != Missing:
			numbers++
		}
	}
	distinct := CountDistinct(words)
	switch {
	case numbers > 0 && markers*numbers >= distinct:
		c.Kind = table.Number
	case distinct > 0:
		c.Kind, c.Example, c.Sparse = table.Text, strings.Clone(words[0]), distinct <= markers
	case booleans > 0:
		c.Kind = table.Boolean
	default:
		c.Kind, c.Sparse = table.Empty, true
	}
}

var (
	// What pandas, readr and others call a column of row names that they read or write.
	rowNamesName = Pattern(`(?i)^(unnamed: \d+(\.\d+|_level_\d+)?|\.\.\.1|__index_level_\d+__|row[._ ]?names?)$`)
	// What R's read.csv calls it.
	rName  = Pattern(`^X(\.\d+)?$`)
	idName = Pattern(`^(?i:id|index|idx|level_0|#|.*[._ ]id)$|[a-z](Id|ID)$`)
	// These label the rows in some tables, and are measured in others.
	vagueName = Pattern(`^(?i:key|row|obs|no\.?|nr\.?|year|month|day)$`)
	// Dates may be written as 20240131 or as a spreadsheet's serial numbers.
	dateName = Pattern(`^(?i:(.*[._ ])?(date|datetime|timestamp))$`)
)

// RoleOf tells the role of column j from its name, which may be empty, and its first cells.
// Only whole numbers can label rows; where they may as well be data, the role is Doubtful.
func RoleOf(t *table.Table, j int, name string, cells []string) table.Role {
	const mostLabels = 64 // columns of labels or margins to the left of the data
	leading := j < mostLabels && !slices.ContainsFunc(t.Columns[:j], func(c table.Column) bool { return c.Role == table.Data && c.Kind != table.Empty })
	switch {
	case t.Named && name == "" && leading, rowNamesName().MatchString(name):
		return table.RowNames
	case t.Named && name == "", dateName().MatchString(name):
		return table.Spare
	case t.Columns[j].Kind != table.Number, slices.ContainsFunc(cells, func(cell string) bool { return IsFraction(strings.TrimSuffix(cell, ".0")) }):
		return table.Data
	}
	cells = slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return !IsNumber(cell) })
	for i, cell := range cells {
		cells[i] = strings.TrimSuffix(cell, ".0")
	}
	several, distinct := len(cells) >= counterRows, CountDistinct(cells) == len(cells)
	switch {
	case !AllWhole(cells):
		return table.Data
	case leading && rName().MatchString(name) && CountsRows(cells):
		return table.RowNames
	case idName().MatchString(name), (leading && several || vagueName().MatchString(name)) && CountsRows(cells):
		return table.Spare
	case vagueName().MatchString(name), several && AreYears(cells), leading && distinct && rName().MatchString(name),
		leading && several && (Counts(cells) || !t.Named && j == 0 && distinct && slices.IsSorted(wholes(cells))):
		return table.Doubtful
	}
	return table.Data
}

// IsWhole reports whether a cell is a bare whole number.
func IsWhole(cell string) bool {
	digits := strings.TrimPrefix(cell, "-")
	return digits != "" && strings.Trim(digits, "0123456789") == ""
}

// IsFraction reports whether a cell is any other number.
func IsFraction(cell string) bool { return !IsWhole(cell) && IsNumber(cell) }

// AllWhole reports whether there are cells, and all are bare whole numbers.
func AllWhole(cells []string) bool {
	return len(cells) > 0 && !slices.ContainsFunc(cells, func(cell string) bool { return !IsWhole(cell) })
}

func wholes(cells []string) []int {
	numbers := make([]int, len(cells))
	for i, cell := range cells {
		numbers[i], _ = strconv.Atoi(cell) // Past the range of int it gives the nearest.
	}
	return numbers
}

// Counts reports whether the cells are n, n+1, n+2 and so on.
func Counts(cells []string) bool {
	numbers := wholes(cells)
	return AllWhole(cells) && slices.IsSorted(numbers) && CountDistinct(cells) == len(cells) && numbers[len(cells)-1]-numbers[0] == len(cells)-1
}

// CountsRows reports whether the cells number the rows from 0 or 1.
func CountsRows(cells []string) bool { return Counts(cells) && (cells[0] == "0" || cells[0] == "1") }

// AreYears reports whether some whole numbers could all be years.
func AreYears(cells []string) bool {
	return !slices.ContainsFunc(wholes(cells), func(n int) bool { return n < firstYear || n > lastYear })
}

// CountDistinct counts the cells that differ.
func CountDistinct(cells []string) int {
	return len(slices.Compact(slices.Sorted(slices.Values(cells))))
}
