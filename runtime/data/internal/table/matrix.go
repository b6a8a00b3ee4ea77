package table

import (
	"fmt"
	"io"

	"gonum.org/v1/gonum/mat"
)

// FromMatrix presents m as a table. Its columns have the given names, if any.
func FromMatrix(m mat.Matrix, names []string) (*Table, error) {
	rows, cols := m.Dims()
	if len(names) > 0 && len(names) != cols {
		return nil, fmt.Errorf("the matrix has %s, but there are %s", Count(cols, "column"), Count(len(names), "name"))
	}
	t := &Table{Unit: "row", Columns: unnamedColumns(cols), Named: len(names) > 0}
	for j, name := range names {
		if name = CleanName(name); name != "" {
			t.Columns[j].Name = name
		}
	}
	t.setGrid(rows, 8*cols, func(b *Block, wants []Want) error {
		for k, w := range wants {
			for i := range b.N {
				b.Numbers[k][i] = m.At(b.First-1+i, w.Column)
			}
		}
		return nil
	})
	return t, nil
}

// setGrid makes t a table of numbers in which any row can be reached directly.
func (t *Table) setGrid(rows, rowBytes int, decode func(*Block, []Want) error) {
	t.Rows, t.Fewest, t.Exact, t.NoRows = rows, rows, true, rows == 0
	step := max(16, blockBytes/max(1, rowBytes)) &^ 7 // Whole cache lines of each column.
	t.Read = func(wants []Want) Next {
		done := 0
		return func(b *Block) (func() error, error) {
			if done == rows {
				return nil, io.EOF
			}
			b.reset(wants, done+1, min(step, rows-done))
			done += b.N
			return func() error { return decode(b, wants) }, nil
		}
	}
}
