package symbolic

import (
	"cmp"
	"slices"
)

// A weighted operand is a term with its coefficient, or a factor with its exponent.
type weighted struct {
	Expr
	weight float64
}

func zip(args []Expr, weights []float64) []weighted {
	list := make([]weighted, len(args))
	for k, arg := range args {
		list[k] = weighted{arg, weights[k]}
	}
	return list
}

func unzip(list []weighted) (args []Expr, weights []float64) {
	for _, w := range list {
		args, weights = append(args, w.Expr), append(weights, w.weight)
	}
	return args, weights
}

// collect adds the weights of equal operands, drops those of weight 0, and sorts
// the rest in an order that does not depend on the names of indices.
func collect(list []weighted) []weighted {
	place := make(map[ID]int, len(list))
	var merged []weighted
	for _, w := range list {
		key := w.Key()
		if k, ok := place[key]; ok {
			merged[k].weight += w.weight
		} else {
			place[key], merged = len(merged), append(merged, w)
		}
	}
	merged = slices.DeleteFunc(merged, func(w weighted) bool { return w.weight == 0 })
	slices.SortStableFunc(merged, func(a, b weighted) int {
		return cmp.Or(cmp.Compare(len(b.At), len(a.At)), a.ID.compare(b.ID), cmp.Compare(a.weight, b.weight))
	})
	return merged
}

// Add returns the sum of the terms.
func Add(terms ...Expr) Expr { return Linear(0, slices.Repeat([]float64{1}, len(terms)), terms) }

// Sub returns a - b.
func Sub(a, b Expr) Expr { return Linear(0, []float64{1, -1}, []Expr{a, b}) }

// Neg returns -e.
func Neg(e Expr) Expr { return Scale(-1, e) }

// Scale returns c · e.
func Scale(c float64, e Expr) Expr {
	if c == 1 {
		return e
	}
	return Linear(0, []float64{c}, []Expr{e})
}

// flattens reports whether the operands of a sum or a product join those of one that reads it, so that like ones merge.
// Long ones stay nested, which keeps them shared. So do those of a long recurrence: the chain rule adds a factor
// for each step, and each derivative of a flat product is as many products again.
func (n *Node) flattens() bool {
	const mostOperands, mostDepth = 8, 64
	return len(n.Args) <= mostOperands && n.depth <= mostDepth
}

// Linear returns offset + Σ coefs[k] · terms[k].
func Linear(offset float64, coefs []float64, terms []Expr) Expr {
	var list []weighted
	var add func(c float64, e Expr, flatten bool)
	add = func(c float64, e Expr, flatten bool) {
		x, isNumber := e.Number()
		switch {
		case c == 0:
		case isNumber:
			offset += c * x
		case e.scaled() || flatten && e.Op == OpAdd && !e.residual() && e.flattens():
			offset += c * e.Offset
			for k, arg := range e.Operands() {
				add(c*e.Weights[k], arg, flatten && e.scaled())
			}
		default:
			list = append(list, weighted{e, c})
		}
	}
	parts := 0
	for _, e := range terms {
		if !e.Is(0) {
			parts++
		}
	}
	alone := parts == 1 && offset == 0
	for k, e := range terms {
		add(coefs[k], e, !alone)
	}
	list = collect(shareDeltas(collect(list)))
	switch {
	case len(list) == 0:
		return Num(offset)
	case len(list) == 1 && offset == 0 && list[0].weight == 1:
		return list[0].Expr
	}
	args, weights := unzip(list)
	negative := slices.ContainsFunc(list, func(w weighted) bool { return w.weight < 0 || !w.NonNegative })
	return (&Node{Op: OpAdd, Offset: offset, Weights: weights, NonNegative: offset >= 0 && !negative}).build(args, nil, nil)
}

// scaled reports whether n is a number times one operand.
func (n *Node) scaled() bool { return n.Op == OpAdd && len(n.Args) == 1 && n.Offset == 0 }

// unscale splits e into its numerical coefficient and the rest.
func (e Expr) unscale() (float64, Expr) {
	if e.scaled() {
		return e.Weights[0], e.Operands()[0]
	}
	return 1, e
}

// residual reports whether n is a sum like x - mu or a / b - b·x: one with a bare variable as a
// term, or with a term that is the same in all rows beside one that is not. Its terms may
// be huge and its value small, so it is never reordered or multiplied out.
func (n *Node) residual() bool {
	return n.Op == OpAdd && !n.scaled() && slices.ContainsFunc(n.Args, func(e Expr) bool {
		return e.Op == OpVar || e.reshapes() || e.Varies != n.Varies
	})
}

// shareDeltas rewrites δa + δb as δ(a + b), so that the Jacobian of an
// element-wise formula stays one Delta times a vector.
func shareDeltas(list []weighted) []weighted {
	if len(list) < 2 {
		return list
	}
	type group struct {
		first  weighted
		deltas Expr
		rest   []Expr
	}
	var kept []weighted
	var groups []*group
	byKey := map[ID]*group{}
	for _, w := range list {
		deltas, rest := w.splitDeltas()
		if deltas.Is(1) {
			kept = append(kept, w)
			continue
		}
		g := byKey[deltas.Key()]
		if g == nil {
			g = &group{first: w, deltas: deltas}
			byKey[deltas.Key()], groups = g, append(groups, g)
		}
		g.rest = append(g.rest, Scale(w.weight, rest))
	}
	for _, g := range groups {
		if len(g.rest) == 1 {
			kept = append(kept, g.first)
		} else if c, e := Mul(g.deltas, Add(g.rest...)).unscale(); !e.Is(0) {
			kept = append(kept, weighted{e, c})
		}
	}
	return kept
}

// splitDeltas returns the product of e's Delta factors, and of the others.
func (e Expr) splitDeltas() (deltas, rest Expr) {
	if !e.Sparse() {
		return one, e
	}
	return e.Partition(func(factor Expr) bool { return factor.Op == OpDelta })
}
