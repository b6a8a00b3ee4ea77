package symbolic

// WeightedLaplacian returns Σᵢ weights[i] ∂²e/∂x[i]², for a scalar e and a vector x. It is false if e has an inverse or a determinant of x.
//
// Only products and calls have curvature. Each adds its adjoint times its own second derivatives times the slopes of its
// operands. So the slopes are carried forward and never back, as they are in the Divergence of a Gradient.
func WeightedLaplacian(e Expr, x *Var, weights Tensor) (Expr, bool) {
	unit, reshaped := unitSteps(e, x)
	forward := tangent(map[string]Tensor{x.Name: unit.Tensor})
	along := NewRewriter(func(r *Rewriter, e Expr) Expr {
		switch {
		case reshaped != nil && e.ID == reshaped.ID:
			return deltas(e.At, unit.along)
		case e.Op == OpSum && len(e.Shape) == 0 && e.Uses(x): // One sweep back gives all the slopes of a number.
			return Dot(Gradient(e, x)[0], unit.Tensor)
		}
		return forward(r, e)
	}).Rewrite
	weight := weights.Body
	if len(weight.Indices()) > 0 {
		weight = Dot(weights, unit.Tensor)
	}
	s := backward(e, x)
	var terms []Expr
	for _, n := range Nodes(s.active, e) {
		if n.Op == OpInverse || n.Op == OpLogDet {
			return zero, false
		}
		if n.Op != OpMul && n.Op != OpCall {
			continue
		}
		var own []Expr
		for k, arg := range n.Args {
			if s.active(arg.Node) {
				own = append(own, SumOver(unit.along, Mul(weight, along(partial(n, k)), along(arg))))
			}
		}
		if curvature := Add(own...); !curvature.Is(0) {
			adjoint, live := s.at(n)
			terms = append(terms, SumOver(n.Entry().At, Where(live, Mul(adjoint, curvature), zero)))
		}
	}
	return Add(terms...), true
}

// A step is the vector that is 1 in one entry, which the indices along name.
type step struct {
	Tensor
	along []Index
}

// unitSteps names the entries of x as e does: if it has x in another shape, which is returned too, by the axes of that.
func unitSteps(e Expr, x *Var) (step, *Node) {
	for _, n := range Nodes(func(n *Node) bool { return n.Uses(x) }, e) {
		if !n.reshapes() || n.Bound[0] != x.Size() {
			continue
		}
		s, _ := n.Scatter()
		if s != nil && s.Term.Var == x && s.Term.At[0] == s.Bound && s.Bound == n.Binders()[0] && Elements(s.Loops) == x.Size() {
			along := NewIndices(n.Shape)
			return step{Build(x.Shape, func(at ...Index) Expr { return deltas(rename(s.Target, n.Binders(), at), along) }), along}, n
		}
	}
	along := NewIndices(x.Shape)
	return step{Build(x.Shape, func(at ...Index) Expr { return deltas(at, along) }), along}, nil
}
