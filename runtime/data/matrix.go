package data

import (
	"cmp"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"msd/runtime/data/table"
)

// matrixTable presents m as a table. Its columns have the given names, if any.
func matrixTable(m mat.Matrix, names []string) (*table.Table, error) {
	rows, cols := m.Dims()
	if len(names) > 0 && len(names) != cols {
		return nil, fmt.Errorf("the matrix has %s, but there are %s", table.Count(cols, "column"), table.Count(len(names), "name"))
	}
	t := &table.Table{Unit: "row", Columns: table.UnnamedColumns(cols), Named: len(names) > 0}
	for j, name := range names {
		t.Columns[j].Name = cmp.Or(table.CleanName(name), t.Columns[j].Name)
	}
	t.SetRows(rows, 8*cols, func(b *table.Block, wants []table.Want) error {
		for k, w := range wants {
			for i := range b.N {
				b.Numbers[k][i] = m.At(b.First-1+i, w.Column)
			}
		}
		return nil
	})
	return t, nil
}
