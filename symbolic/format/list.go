package format

import (
	"slices"

	"msd/symbolic"
)

const (
	few       = 4  // entries that show how a constant goes on
	maxListed = 12 // entries or terms, when abridging
)

// rollFactors rolls up the leading numbers of one weight. If they form no run, it returns the first, and a length of 1.
func rollFactors(factors []factor, axes []index) (run expr, i index, length int) {
	var entries []expr
	for _, f := range factors {
		if f.ID != factors[0].ID || f.power != factors[0].power || slices.ContainsFunc(axes, f.Has) {
			break
		}
		entries = append(entries, f.expr)
	}
	if length = symbolic.RunLength(entries); length == 1 {
		return factors[0].expr, i, 1
	}
	run, i = symbolic.Roll(entries[:length])
	return run, i, length
}

func (p *Printer) stack(e expr, axes []index) phrase {
	i := e.At[0]
	all := e.Operands()
	var entries []expr
	for _, position := range i.Turns() {
		entries = append(entries, all[position])
	}
	switch along := slices.Index(axes, i.Base()); {
	case along < 0 && len(axes) == 2:
		return p.comprehension(e, axes, p.operation)
	case along < 0:
		return subscript(p.list(entries, axes), []phrase{p.position(i.Base())}, len(axes))
	case along == 1:
		return transpose(p.list(entries, axes[:1]))
	}
	return p.list(entries, axes[1:])
}

// list returns the vector or matrix of the entries, each of which has the given axes.
func (p *Printer) list(entries []expr, axes []index) phrase {
	var items []phrase
	rolled := false
	for count := len(entries); len(entries) > 0; {
		if p.scope.Abridge && len(items) == maxListed && len(entries) > 1 {
			items, entries = append(items, ellipsis), entries[len(entries)-1:]
		}
		length := symbolic.RunLength(entries)
		if length == 1 || len(axes) > 0 && length < count {
			items, entries = append(items, p.whole(entries[0], axes)), entries[1:]
			continue
		}
		run, i := symbolic.Roll(entries[:length])
		items, entries, rolled = append(items, p.whole(run, append([]index{i}, axes...))), entries[length:], true
	}
	if rolled {
		return concatenation(items)
	}
	return bracketed(items)
}

// table returns a constant vector or matrix.
func (p *Printer) table(data []float64, shape []int) phrase {
	if len(shape) == 0 {
		return p.scaled(data[0], nil)
	}
	var items []phrase
	for row := range slices.Chunk(data, len(data)/shape[0]) {
		if p.scope.Abridge && shape[0] > maxListed && len(items) == few {
			return bracketed(append(items, ellipsis))
		}
		items = append(items, p.table(row, shape[1:]))
	}
	return bracketed(items)
}
