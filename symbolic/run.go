package symbolic

import "slices"

// Fold and Stack take a formula apart, position by position. Printers put it together again.

const minRun = 3 // fewer entries of one formula are better listed one by one

// advances reports whether b is a again, or a with some fixed positions one further on.
func advances(a, b Expr) bool {
	return a.ID == b.ID && slices.EqualFunc(a.At, b.At, func(i, j Index) bool { return i == j || i.Fixed() && i.Shift(1) == j })
}

// RunLength returns how many entries, from the first, are one formula at consecutive positions; 1 if too few are.
func RunLength(entries []Expr) int {
	if len(entries) < minRun || !advances(entries[0], entries[1]) {
		return 1
	}
	length := 2
	for ; length < len(entries); length++ {
		e := entries[length]
		for k := 0; e.ID == entries[0].ID && k < len(e.At); k++ {
			if first := entries[0].At[k]; e.At[k] != first.Shift(length*(entries[1].At[k].Offset-first.Offset)) {
				e = zero
			}
		}
		if e.ID != entries[0].ID {
			break
		}
	}
	if length < minRun {
		return 1
	}
	return length
}

// Roll returns the formula whose entries along a new index are the run.
func Roll(run []Expr) (Expr, Index) {
	i, at := NewIndex(len(run)), slices.Clone(run[0].At)
	for k := range at {
		if at[k] != run[1].At[k] {
			at[k] = i.Shift(at[k].Offset)
		}
	}
	return Expr{Node: run[0].Node, At: at}, i
}

// Extremes returns "max" or "min" and the operands, if e is one. It sees through the
// pairwise comparisons with which the entries of one formula are reduced.
func Extremes(e Expr) (name string, operands []Expr) {
	name, a, b := extreme(e)
	if name == "" {
		return "", nil
	}
	var leaves []Expr
	var visit func(e Expr) bool
	visit = func(e Expr) bool {
		if inner, a, b := extreme(e); inner == name {
			return visit(a) && visit(b)
		}
		leaves = append(leaves, e)
		return len(leaves) == 1 || advances(leaves[len(leaves)-2], e)
	}
	if visit(e) {
		return name, leaves
	}
	return name, []Expr{a, b}
}

func extreme(e Expr) (name string, a, b Expr) {
	if e.Op != OpWhere || e.Args[0].Op != OpCall {
		return "", a, b
	}
	args := e.Operands()
	if args[0].Op != OpCall || args[0].Primitive.Name != less.Name {
		return "", a, b
	}
	switch sides := args[0].Operands(); {
	case sides[0].Same(args[2]) && sides[1].Same(args[1]):
		name = "max"
	case sides[0].Same(args[1]) && sides[1].Same(args[2]):
		name = "min"
	}
	return name, args[2], args[1]
}
