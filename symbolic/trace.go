package symbolic

// HessianTrace returns tr(mᵀ H m), for the Hessian H of the scalar e in x and a matrix m with a row for each entry of x.
// It is false if e has an inverse or a determinant that depends on x.
//
// Only products and calls have curvature. Each adds its adjoint times its own second derivatives times the slopes of its
// operands along the columns of m. So the slopes are carried forward and never back, as they are in the Divergence of a Gradient.
func HessianTrace(e Expr, x *Var, m Tensor) (Expr, bool) {
	column := NewIndex(m.Axes[1].Size)
	direction := Build(x.Shape, func(at ...Index) Expr { return m.At(append(at, Position(0))[0], column) })
	forward := tangent(map[string]Tensor{x.Name: direction})
	along := NewRewriter(func(r *Rewriter, e Expr) Expr {
		if e.Op == OpSum && len(e.Shape) == 0 && e.Uses(x) { // One sweep back gives all the slopes of a number.
			return Dot(Gradient(e, x)[0], direction)
		}
		return forward(r, e)
	}).Rewrite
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
				own = append(own, Sum(column, Mul(along(partial(n, k)), along(arg))))
			}
		}
		if curvature := Add(own...); !curvature.Is(0) {
			adjoint, live := s.at(n)
			terms = append(terms, SumOver(n.Entry().At, Where(live, Mul(adjoint, curvature), zero)))
		}
	}
	return Add(terms...), true
}
