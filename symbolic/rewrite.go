package symbolic

// A Rewriter applies a rule to formulas, visiting each shared Node once.
type Rewriter struct {
	rule func(r *Rewriter, e Expr) Expr
	done map[ID]Expr
}

// NewRewriter returns a Rewriter for the rule, which receives the general entry of
// each Node. To rewrite the operands instead, a rule returns r.Descend(e).
func NewRewriter(rule func(r *Rewriter, e Expr) Expr) *Rewriter {
	return &Rewriter{rule, map[ID]Expr{}}
}

// Rewrite returns the rule's result for e.
func (r *Rewriter) Rewrite(e Expr) Expr {
	result, ok := r.done[e.ID]
	if !ok {
		result = r.rule(r, e.Entry())
		r.done[e.ID] = result
	}
	return result.in(e)
}

// Descend returns the general entry e with its operands rewritten.
func (r *Rewriter) Descend(e Expr) Expr {
	args, changed := make([]Expr, len(e.Args)), false
	for k, arg := range e.Args {
		args[k] = r.Rewrite(arg)
		changed = changed || !args[k].Same(arg)
	}
	if !changed {
		return e
	}
	return e.With(args, e.Binders())
}

// Substitution returns the map that replaces variables, by name, with values of their shape.
func Substitution(values map[string]Tensor) func(Expr) Expr {
	return NewRewriter(func(r *Rewriter, e Expr) Expr {
		if e.Op == OpVar {
			if value, ok := values[e.Var.Name]; ok {
				return value.At(e.At...)
			}
		}
		return r.Descend(e)
	}).Rewrite
}

// Expansion returns the value of a call whose Primitive is defined by Expand, as a general entry.
func (n *Node) Expansion() (Expr, bool) {
	if n.Op != OpCall || n.Primitive.Expand == nil {
		return zero, false
	}
	return n.Primitive.Expand(n.Args), true
}

// Nodes returns the Nodes at and beneath the roots, each once, operands first.
// It leaves out any Node that fails the test, and does not look beneath it.
func Nodes(test func(*Node) bool, roots ...Expr) []*Node {
	var order []*Node
	seen := map[ID]bool{}
	var visit func(n *Node)
	visit = func(n *Node) {
		if seen[n.ID] {
			return
		}
		if seen[n.ID] = true; !test(n) {
			return
		}
		for _, arg := range n.Args {
			visit(arg.Node)
		}
		order = append(order, n)
	}
	for _, root := range roots {
		visit(root.Node)
	}
	return order
}
