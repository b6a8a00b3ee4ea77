package data

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"msd/internal/celltext"
	"msd/runtime/data/table"
)

// An Array is a column of a data frame, or a block of columns. NaN is a missing value.
type Array struct {
	Name    string    // may be empty. The columns of a block are NAME1, NAME2 and so on.
	Shape   []int     // of one row: nothing for a number, the length of a vector, or the rows and columns of a matrix
	Numbers []float64 // row by row

	Boolean bool     // whether the Numbers, 0 and 1, stand for false and true
	Levels  []string // if not nil, the cells are text, and each of the Numbers is a place in this list, from 0
	Ordered bool     // whether a factor keeps the order of the Levels, and does not sort them

	Withheld error // if not nil, the cells only stand in for text that is costly to supply, and reading them fails with it
}

// FromArrays takes observations from arrays that stand side by side, by the rules for a file.
func FromArrays(ctx context.Context, arrays []Array, req Request) (*Set, error) {
	t, err := arrayTable(arrays)
	if err != nil {
		return nil, err
	}
	return fromTable(ctx, t, req)
}

// width is the number of columns.
func (a Array) width() int {
	width := 1
	for _, n := range a.Shape {
		width *= n
	}
	return width
}

func (a Array) title() string { return cmp.Or(table.CleanName(a.Name), "the array") }

func (a Array) check() error {
	isCode := func(x float64) bool {
		return math.IsNaN(x) || x >= 0 && x < float64(len(a.Levels)) && x == math.Trunc(x)
	}
	switch {
	case len(a.Shape) > 2:
		return fmt.Errorf("%s has %d axes, but a row can be at most a matrix: reshape it", a.title(), len(a.Shape)+1)
	case slices.ContainsFunc(a.Shape, func(n int) bool { return n < 1 || n > table.MaxColumns }):
		return fmt.Errorf("a row of %s has the shape %v, but needs from 1 to %d columns: each observation must be a row", a.title(), a.Shape, table.MaxColumns)
	case len(a.Numbers)%a.width() != 0:
		return fmt.Errorf("%s has %d numbers, which do not fill rows of %d", a.title(), len(a.Numbers), a.width())
	case a.Levels != nil && slices.ContainsFunc(a.Numbers, func(x float64) bool { return !isCode(x) }):
		return fmt.Errorf("%s has a code that is not the place of one of its %d levels, counted from 0", a.title(), len(a.Levels))
	}
	return nil
}

// An arrayColumn is one column of an Array.
type arrayColumn struct {
	*Array
	offset, stride int
}

// text returns a cell as a file would hold it.
func (c arrayColumn) text(row int) string {
	x := c.Numbers[row*c.stride+c.offset]
	switch {
	case math.IsNaN(x):
		return ""
	case c.Levels != nil:
		return c.Levels[int(x)]
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

// describe adds the column to a table.
func (c arrayColumn) describe(t *table.Table, rows int) {
	const judgedRows = 100 // enough to tell a counter or a year from a measurement
	j, name := len(t.Columns), table.CleanName(c.Name)
	if name != "" && len(c.Shape) > 0 {
		name += strconv.Itoa(c.offset + 1)
	}
	t.Columns = append(t.Columns, table.Column{Name: cmp.Or(name, table.PositionalName(j))})
	column := &t.Columns[j]
	if c.Ordered {
		column.Levels = c.Levels
	}
	switch {
	case c.Levels != nil:
		column.Kind, column.Example = table.Text, cmp.Or(c.Levels...)
	case c.Boolean:
		column.Kind = table.Boolean
	case name != "" && len(c.Shape) == 0:
		cells := make([]string, min(rows, judgedRows))
		for row := range cells {
			cells[row] = c.text(row)
		}
		column.Role = celltext.RoleOf(t, j, name, cells)
	}
}

// decode fills the k-th want of a block.
func (c arrayColumn) decode(b *table.Block, k int, asText bool) {
	first := b.First - 1
	switch {
	case asText:
		for i := range b.N {
			b.Texts[k][i] = c.text(first + i)
		}
	case c.Levels != nil:
		for i := range b.N {
			b.Numbers[k][i] = table.Unreadable()
		}
	default:
		from, to := c.Numbers[first*c.stride+c.offset:], b.Numbers[k]
		for i := range to {
			to[i] = from[i*c.stride]
		}
	}
}

func arrayTable(arrays []Array) (*table.Table, error) {
	t := &table.Table{Unit: "row", Named: slices.ContainsFunc(arrays, func(a Array) bool { return a.Name != "" })}
	var columns []arrayColumn
	rows := 0
	for k, a := range arrays {
		if err := a.check(); err != nil {
			return nil, err
		}
		width := a.width()
		switch {
		case k > 0 && len(a.Numbers) != rows*width:
			return nil, fmt.Errorf("%s has %s, but %s has %d: give each a row for every observation", arrays[0].title(), table.Count(rows, "row"), a.title(), len(a.Numbers)/width)
		case len(columns)+width > table.MaxColumns:
			return nil, fmt.Errorf("the data passes the limit of %d columns: each observation must be a row", table.MaxColumns)
		}
		rows = len(a.Numbers) / width
		for offset := range width {
			column := arrayColumn{&arrays[k], offset, width}
			column.describe(t, rows)
			columns = append(columns, column)
		}
	}
	if len(arrays) == 1 && len(arrays[0].Shape) == 2 {
		t.Shape = arrays[0].Shape
	}
	t.SetRows(rows, 8*len(columns), func(b *table.Block, wants []table.Want) error {
		for k, w := range wants {
			if err := columns[w.Column].Withheld; err != nil {
				return err
			}
			columns[w.Column].decode(b, k, w.AsText)
		}
		return nil
	})
	return t, nil
}
