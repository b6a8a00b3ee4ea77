package data

import (
	"math"
	"slices"

	"msd/runtime/data/table"
)

// Rows at which a model is evaluated are read a little differently from those that it is fitted to. See Request.ForPrediction.

// earlierColumns returns the columns that a variable took in an earlier reading, or nil unless the table has them all.
func (m *matcher) earlierColumns(v Variable) (columns []int) {
	for _, name := range m.earlier[v.Name] {
		j, _ := m.index.find(name)
		if j < 0 || !m.table.Named {
			return nil
		}
		columns = append(columns, j)
	}
	return columns
}

// observationIsOptional reports whether the covariates are enough.
func (r Request) observationIsOptional() bool { return r.ForPrediction && len(r.Variables) > 1 }

// isMissing reports whether an output lacks a cell that it reads.
func (b *batch) isMissing(out output, row int) bool {
	if out.formula == nil {
		return b.lacks(input{want: out.want}, row)
	}
	return slices.ContainsFunc(out.formula.inputs, func(in input) bool { return b.lacks(in, row) })
}

func (b *batch) lacks(in input, row int) bool {
	if in.kind == table.Text {
		return slices.Contains([]string{"", "NA"}, b.block.Texts[in.want][row])
	}
	v := b.block.Numbers[in.want][row]
	return math.IsNaN(v) && !table.IsUnreadable(v)
}

// listLeftOut adds the rows of a batch that were not kept, counted among all that have been read.
func (r *reader) listLeftOut(b *batch) {
	before := r.summary.Rows + len(r.leftOut)
	for row := 0; row < b.block.N && b.n < b.block.N; row++ {
		if !b.keeps(row) {
			r.leftOut = append(r.leftOut, before+row)
		}
	}
}
