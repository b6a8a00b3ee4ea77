package codegen

import (
	"slices"

	"msd/codegen/vector"
	"msd/symbolic"
)

// sum returns a Sum: as a product with a hoisted matrix, term by term into its entries, or else as a short chain of additions.
func (s *Scalarizer) sum(n *symbolic.Node) tensor {
	if _, ok := s.scattered(n); ok {
		return tensor{value: s.scatter(n.Shape, []symbolic.Expr{n.Entry()}, []float64{1})}
	}
	if s.isMatVec(n) {
		return tensor{value: s.matVec(n)}
	}
	f, loops := s.frame(frameOf(n)), slices.Concat(n.Shape, n.Bound)
	term, inner := s.operand(n.Args[0], frame{loops, f.swept}), make([]int, len(loops))
	return s.remember(f, n.Bound[0], func(at []int) vector.Value {
		sum := s.b.Const(0)
		copy(inner, at)
		for j := range n.Bound[0] {
			inner[len(n.Shape)] = j
			sum = s.b.Add(sum, term(inner))
		}
		return sum
	})
}

// scattered returns the terms of a Sum that is computed term by term: one with only some of its terms, or a long one.
func (s *Scalarizer) scattered(n *symbolic.Node) (*symbolic.Scatter, bool) {
	if n.Op != symbolic.OpSum || !n.Varies && !n.Sparse() && s.uniforms != nil {
		return nil, false
	}
	if terms, ok := n.Scatter(); ok {
		return terms, true
	}
	loops := slices.Concat(n.Shape, n.Bound)
	long := slices.Contains(s.frame(frameAround(loops, n.Args[0])).swept, len(n.Shape))
	return &symbolic.Scatter{Loops: loops, Term: n.Args[0], Target: n.Entry().At}, long && !s.isMatVec(n)
}

// withScattersJoined returns the operands of an Add and their weights, with those that scatter to all its axes as one.
// Their loops then add to the same columns.
func (s *Scalarizer) withScattersJoined(n *symbolic.Node, f frame) (args []entries, weights []float64) {
	var sums []symbolic.Expr
	var ofSums []float64
	for k, arg := range n.Args {
		if _, ok := s.scattered(arg.Node); ok && s.loops && slices.Equal(arg.At, n.Entry().At) && slices.Equal(arg.Shape, n.Shape) {
			sums, ofSums = append(sums, arg), append(ofSums, n.Weights[k])
		}
	}
	for k, arg := range n.Args {
		if len(sums) < 2 || !slices.ContainsFunc(sums, arg.Same) {
			args, weights = append(args, s.operand(arg, f)), append(weights, n.Weights[k])
		}
	}
	if len(sums) < 2 {
		return args, weights
	}
	// Terms often differ only in sign, and then one weight serves them all, outside the loop.
	common := ofSums[0]
	for k := range ofSums {
		ofSums[k] /= common
	}
	joined := tensor{value: s.scatter(n.Shape, sums, ofSums)}
	return append(args, s.read(joined, n.Entry().At, f)), append(weights, common)
}

// scatter returns the weighted total of some scattered Sums of one shape.
func (s *Scalarizer) scatter(shape []int, sums []symbolic.Expr, weights []float64) entries {
	places := map[int]int{} // of the entries that have a term
	var terms []vector.Term
	for k, e := range sums {
		sum, _ := s.scattered(e.Node)
		f := s.frame(frameAround(sum.Loops, sum.Term))
		if !s.spend(symbolic.Elements(sum.Loops) / min(f.turns(), turnsPerStep)) {
			break
		}
		s.work += symbolic.Elements(sum.Loops)
		term, target := s.operand(sum.Term, f), symbolic.Expr{Node: e.Node, At: sum.Target}
		place := func(at []int) int {
			entry := target.Position(at)
			k, ok := places[entry]
			if !ok {
				k = len(places)
				places[entry] = k
			}
			return k
		}
		for at := range symbolic.Positions(f.writtenOut()) {
			terms = append(terms, vector.Term{Value: s.b.Mul(s.b.Const(weights[k]), term(at)), Targets: inEachTurn(f, at, place)})
		}
	}
	totals := s.b.Scatter(len(places), terms)
	return func(at []int) vector.Value {
		if k, ok := places[flat(at, shape)]; ok {
			return totals[k]
		}
		return s.b.Const(0)
	}
}

// sumOverRows adds the terms of a scalar Sum straight to the k-th of the program's sums, so that they stay in registers.
func (s *Scalarizer) sumOverRows(sum *symbolic.Scatter, k int) {
	f := s.frame(frameAround(sum.Loops, sum.Term))
	term, total := s.operand(sum.Term, f), s.b.Const(0)
	for at := range symbolic.Positions(f.writtenOut()) {
		if s.spend(1) {
			total = s.b.Add(total, term(at))
		}
	}
	s.work += symbolic.Elements(sum.Loops)
	s.b.SumTurns(k, total, f.turns())
}
