package data

import (
	"context"
	"errors"
	"fmt"

	"msd/diag"
	"msd/runtime/data/table"
)

// Whole returns every column of a file but its row names. It refuses more than maxEntries numbers.
func Whole(ctx context.Context, path string, formats []Format, maxEntries int) (columns [][]float64, err error) {
	if !Rereadable([]string{path}) {
		return nil, fmt.Errorf("%s is not a file: give the path of one", path)
	}
	const name = "the table"
	request := Request{Variables: []Variable{{Name: name, wholeTable: true}}, Formats: formats}
	_, err = Scan(ctx, []string{path}, request, func(chunk *Set) error {
		if columns == nil {
			columns = make([][]float64, len(chunk.Values[name]))
		}
		for j, column := range chunk.Values[name] {
			columns[j] = append(columns[j], column...)
		}
		if len(columns)*len(columns[0]) > maxEntries {
			return fmt.Errorf("%s has more than %d numbers, the limit for a constant: check that it is not the data", path, maxEntries)
		}
		return nil
	})
	if message, ok := errors.AsType[*diag.Message](err); ok && len(message.Settings()) > 0 {
		return nil, diag.Errorf("%w (but that applies only to the data, so correct this file)", err)
	}
	return columns, err
}

func (m *matcher) takeAll() ([]source, error) {
	columns := m.free(func(c table.Column) bool { return c.Role != table.RowNames })
	if len(columns) == 0 {
		return nil, fmt.Errorf("%s holds only row names: give a table of numbers", nameOf(m.table))
	}
	for _, j := range columns {
		c := m.table.Columns[j]
		if c.Kind == table.Text {
			return nil, fmt.Errorf("%s: column %s holds text such as %s, and a constant holds only numbers: correct the column, or remove it",
				nameOf(m.table), spell(c.Name), table.Quote(c.Example))
		}
	}
	return m.take(columns...)
}
