package codegen

import (
	"slices"

	"msd/codegen/vector"
	"msd/symbolic"
)

// sum returns a Sum: as a product with a hoisted matrix, as a short chain of additions, or else term by term into its entries.
func (s *Scalarizer) sum(n *symbolic.Node) tensor {
	if terms, ok := n.Scatter(); ok {
		return tensor{value: s.scatter(n, terms)}
	}
	if product, ok := s.matVec(n); ok {
		return tensor{value: product}
	}
	rank, loops := len(n.Shape), slices.Concat(n.Shape, n.Bound)
	if around := s.frame(frameAround(loops, n.Args[0])); slices.Contains(around.swept, rank) {
		return tensor{value: s.scatter(n, &symbolic.Scatter{Loops: loops, Term: n.Args[0], Target: n.Entry().At})}
	}
	f := s.frame(frameOf(n))
	term, inner := s.operand(n.Args[0], frame{loops, f.swept}), make([]int, len(loops))
	return s.remember(f, n.Bound[0], func(at []int) vector.Value {
		sum := s.b.Const(0)
		copy(inner, at)
		for j := range n.Bound[0] {
			inner[rank] = j
			sum = s.b.Add(sum, term(inner))
		}
		return sum
	})
}

func (s *Scalarizer) scatter(n *symbolic.Node, sum *symbolic.Scatter) entries {
	f := s.frame(frameAround(sum.Loops, sum.Term))
	if !s.spend(symbolic.Elements(sum.Loops) / min(f.turns(), turnsPerStep)) {
		return func([]int) vector.Value { return s.b.Const(0) }
	}
	s.work += symbolic.Elements(sum.Loops)
	term, target := s.operand(sum.Term, f), symbolic.Expr{Node: n, At: sum.Target}
	places := map[int]int{} // of the entries that have a term
	place := func(at []int) int {
		entry := target.Position(at)
		k, ok := places[entry]
		if !ok {
			k = len(places)
			places[entry] = k
		}
		return k
	}
	var terms []vector.Term
	for at := range symbolic.Positions(f.writtenOut()) {
		terms = append(terms, vector.Term{Value: term(at), Targets: inEachTurn(f, at, place)})
	}
	sums := s.b.Scatter(len(places), terms)
	return func(at []int) vector.Value {
		if k, ok := places[flat(at, n.Shape)]; ok {
			return sums[k]
		}
		return s.b.Const(0)
	}
}
