package lang

import (
	"encoding/csv"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"msd/lang/syntax"
	"msd/symbolic"
)

// A TableReader returns the columns of a data file. It refuses one of more than maxEntries numbers.
type TableReader func(path string, maxEntries int) (columns [][]float64, err error)

// TablesIn returns each read("...") in a statement.
func TablesIn(s *syntax.Statement) (tables []*syntax.Table) {
	_ = walkStatement(s, func(x syntax.Expr, _ *binding) error {
		if table, ok := x.(*syntax.Table); ok {
			tables = append(tables, table)
		}
		return nil
	})
	return tables
}

func pathOf(x *syntax.Table) string {
	path, _ := ImportPath(x.Path.Text)
	return beside(x.Source, path)
}

// loadTable reads a table once, as a matrix, or as a vector if it has one column.
func (l *loader) loadTable(x *syntax.Table) error {
	path := pathOf(x)
	if _, done := l.file.tables[path]; done {
		return nil
	}
	if len(l.file.Imports) >= MaxImports {
		return x.Errorf("a model may read at most %d files: join the tables into one", MaxImports)
	}
	columns, err := l.readTable(path)
	if err != nil {
		return x.Errorf("%w", err)
	}
	var entries []float64
	var text []byte
	for row := range columns[0] {
		for _, column := range columns {
			entries = append(entries, column[row])
			text = append(strconv.AppendFloat(text, column[row], 'g', -1, 64), ',')
		}
		text[len(text)-1] = '\n'
	}
	shape := []int{len(columns[0])}
	if len(columns) > 1 {
		shape = append(shape, len(columns))
	}
	l.file.tables[path] = symbolic.Constant(shape, entries)
	l.file.Imports = append(l.file.Imports, Import{path, string(text)})
	return nil
}

// readTable returns the columns of a file, or of the text that loadTable once made of it.
func (l *loader) readTable(path string) ([][]float64, error) {
	text, given := l.givenText(path)
	switch {
	case !given && l.read == nil:
		return nil, errors.New("this program reads no tables: write the numbers in the model")
	case !given:
		return l.read(path, MaxEntries)
	}
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || len(rows) == 0 {
		return nil, fmt.Errorf("the saved copy of %s is not a table", path)
	}
	columns := make([][]float64, len(rows[0]))
	for _, row := range rows {
		for k, cell := range row {
			x, err := strconv.ParseFloat(cell, 64)
			if err != nil {
				return nil, fmt.Errorf("the saved copy of %s: %w", path, err)
			}
			columns[k] = append(columns[k], x)
		}
	}
	return columns, nil
}

func (f *File) table(x *syntax.Table) (symbolic.Tensor, error) {
	t, ok := f.tables[pathOf(x)]
	if !ok {
		return none, x.Errorf("a table is read along with the model, so name it there, as in const table = read(%q)", x.Path.Text)
	}
	return t, nil
}
