package table

import (
	"io"
	"math"
	"slices"
)

// A Table is plain columns of one length, for other programs to read.
type Table []Column

// A Column holds either Text or Numbers, which are NaN where there is none.
type Column struct {
	Name    string
	Text    []string
	Numbers []float64
}

// New returns a table without rows. Each column is of text or of numbers by what Add is given.
func New(names ...string) Table {
	t := make(Table, len(names))
	for k, name := range names {
		t[k].Name = name
	}
	return t
}

// Of returns a table that shares the columns of numbers.
func Of(names []string, columns [][]float64) Table {
	t := New(names...)
	for k := range t {
		t[k].Numbers = columns[k]
	}
	return t
}

// Add appends a row to a table whose columns of text come first. Any columns that are left get NaN.
func (t Table) Add(text []string, numbers ...float64) {
	for k := range t {
		switch {
		case k < len(text):
			t[k].Text = append(t[k].Text, text[k])
		case k < len(text)+len(numbers):
			t[k].Numbers = append(t[k].Numbers, numbers[k-len(text)])
		default:
			t[k].Numbers = append(t[k].Numbers, math.NaN())
		}
	}
}

// Len returns the number of rows.
func (t Table) Len() int {
	if len(t) == 0 {
		return 0
	}
	return len(t[0].Text) + len(t[0].Numbers)
}

// Column returns the named column, which is empty if there is none.
func (t Table) Column(name string) Column {
	k := slices.IndexFunc(t, func(c Column) bool { return c.Name == name })
	if k < 0 {
		return Column{}
	}
	return t[k]
}

// WriteCSV writes the table with every digit. Text that a spreadsheet would take for a formula gets an apostrophe first.
func (t Table) WriteCSV(w io.Writer) error {
	out := NewCSV(w)
	for _, c := range t {
		out.Text(c.Name)
	}
	out.End()
	for row := range t.Len() {
		for _, c := range t {
			if c.Text != nil {
				out.Text(c.Text[row])
			} else {
				out.Numbers(c.Numbers[row])
			}
		}
		out.End()
	}
	return out.Flush()
}
