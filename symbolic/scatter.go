package symbolic

import "slices"

// A Scatter is a Sum with only the terms that its Deltas and sparse constants leave: for each position in
// Loops, Term is added to the Sum's entry at Target. Both are indexed by axis numbers, as a Node's Args are.
// The last loop counts the terms. It takes the place of each axis that it settles, whose own loop has one turn.
type Scatter struct {
	Loops  []int
	Term   Expr
	Target []Index
	Bound  Index // where the Sum's own index is, in each term
}

// Scatter returns the terms of a Sum, unless it has all of them.
func (n *Node) Scatter() (*Scatter, bool) {
	n.scatterOnce.Do(func() { n.scatter = n.findScatter() })
	return n.scatter, n.scatter != nil
}

func (n *Node) findScatter() *Scatter {
	var filters []Expr
	var kept []weighted
	for _, f := range n.Args[0].factors() {
		if f.weight > 0 && (f.Op == OpDelta || f.MostlyZero() && f.Op == OpConst) {
			filters = append(filters, f.Expr)
		}
		if f.weight <= 0 || f.Op != OpDelta {
			kept = append(kept, f)
		}
	}
	if filters == nil {
		return nil
	}
	settled := n.Binders()
	for _, f := range filters {
		settled = Union(settled, f.At)
	}
	turns := make([][]int, len(settled))
	solutions(filters, settled, func(at []int) bool {
		for k, turn := range at {
			turns[k] = append(turns[k], turn)
		}
		return true
	})
	if turns[0] == nil {
		kept, turns = []weighted{{zero, 1}}, slices.Repeat([][]int{{0}}, len(settled))
	}
	s := &Scatter{Loops: append(slices.Clone(n.Shape), len(turns[0]))}
	term, at := axes(s.Loops)[len(n.Shape)], make([]Index, len(settled))
	for k, i := range settled {
		at[k] = term.Through(turns[k])
		if k > 0 {
			s.Loops[i.Axis()] = 1
		}
	}
	for k, f := range kept {
		kept[k].Expr = f.Rename(settled, at)
	}
	s.Term, s.Target, s.Bound = product(kept), rename(axes(n.Shape), settled, at), at[0]
	return s
}

// OneEach reports whether each entry of the Sum n, whose terms these are, has exactly one.
func (s *Scatter) OneEach(n *Node) bool {
	taken := make([]bool, Elements(n.Shape))
	if Elements(s.Loops) != len(taken) {
		return false
	}
	for at := range Positions(s.Loops) {
		taken[Expr{n, s.Target}.Position(at)] = true
	}
	return !slices.Contains(taken, false)
}

// reshapes reports whether n is a Sum that only puts the entries of a value in another shape.
func (n *Node) reshapes() bool {
	return n.Op == OpSum && len(n.Shape) > 1 && n.Args[0].Sparse() && n.Bound[0] == Elements(n.Shape)
}

// scatters reports whether e is the adjoint of a gather, perhaps times other factors.
func (e Expr) scatters() bool {
	if e.Op == OpMul {
		return slices.ContainsFunc(e.Args, Expr.scatters)
	}
	return e.Op == OpSum && e.Args[0].Sparse() && !e.reshapes()
}

// Ones yields, in order and in one reused slice, the positions at which a product of Deltas is 1. The work is in proportion to their number.
func (t Tensor) Ones(yield func(at []int) bool) {
	var filters []Expr
	for _, f := range t.Body.factors() {
		if f.Op == OpDelta {
			filters = append(filters, f.Expr)
		}
	}
	solutions(filters, t.Axes, yield)
}

// solutions yields, in one reused slice, each choice of turns for the indices at which no filter is 0.
// A filter is a Delta or a constant. A Delta leads from one index to the next, so the work is in proportion to the solutions.
func solutions(filters []Expr, indices []Index, yield func(turns []int) bool) {
	turns := make([]int, len(indices))
	position := func(i Index) int {
		if i.Fixed() {
			return i.Offset
		}
		return i.Turn(turns[find(indices, i)])
	}
	vanishes := func(f Expr) bool {
		if f.Op == OpDelta {
			return position(f.At[0]) != position(f.At[1])
		}
		flat := 0
		for k, i := range f.At {
			flat = flat*f.Shape[k] + position(i)
		}
		return f.Data[flat] == 0
	}
	next := func() bool { return slices.ContainsFunc(filters, vanishes) || yield(turns) }
	for depth, i := range slices.Backward(indices) {
		deeper := next
		try := func(turn int) bool {
			turns[depth] = turn
			return deeper()
		}
		if own, known, ok := link(filters, i, indices[:depth]); ok {
			next = func() bool { return own.turnsAt(position(known), try) }
			continue
		}
		next = func() bool {
			for turn := range i.Size {
				if !try(turn) {
					return false
				}
			}
			return true
		}
	}
	next()
}

// link returns the two sides of a Delta between i and a position or one of the earlier indices.
func link(filters []Expr, i Index, earlier []Index) (own, known Index, ok bool) {
	for _, f := range filters {
		if f.Op != OpDelta || !f.Has(i) {
			continue
		}
		k := find(f.At, i)
		own, known = f.At[k], f.At[1-k]
		if known.Fixed() || find(earlier, known) >= 0 {
			return own, known, true
		}
	}
	return own, known, false
}

// MostlyZero reports whether most of n's entries are 0, whatever the values of the variables.
func (n *Node) MostlyZero() bool { return n.mostlyZero }

// findMostlyZero is for a Node whose operands and tied axes are known.
func (n *Node) findMostlyZero() bool {
	switch n.Op {
	case OpDelta:
		return true
	case OpConst:
		const denseShare = 8 // with more than one entry in so many, it is quicker to multiply by the zeros
		nonZero := 0
		for _, x := range n.Data {
			if x != 0 {
				nonZero++
			}
		}
		return denseShare*nonZero <= len(n.Data)
	case OpAdd:
		return n.Offset == 0 && !slices.ContainsFunc(n.Args, func(e Expr) bool { return !e.mostlyZero })
	case OpMul:
		for k, arg := range n.Args {
			if arg.mostlyZero && n.Weights[k] > 0 {
				return true
			}
		}
	}
	return n.Op == OpSum && n.Sparse()
}
