package symbolic

import "slices"

// Tangent returns the map from a formula to its derivative as each variable named
// in directions moves along the tensor given for it (forward mode).
func Tangent(directions map[string]Tensor) func(Expr) Expr {
	return NewRewriter(tangent(directions)).Rewrite
}

func tangent(directions map[string]Tensor) func(r *Rewriter, e Expr) Expr {
	moves := func(v *Var) bool {
		_, ok := directions[v.Name]
		return ok
	}
	return func(r *Rewriter, e Expr) Expr {
		switch {
		case !slices.ContainsFunc(e.Vars, moves):
			return zero
		case e.Op == OpVar:
			return directions[e.Var.Name].At(e.At...)
		case e.Op == OpCall && e.Primitive.Derivative == nil:
			return zero
		}
		slopes := make([]Expr, len(e.Args))
		for k, arg := range e.Args {
			if e.Op == OpWhere && k == 0 {
				slopes[k] = arg
			} else {
				slopes[k] = r.Rewrite(arg)
			}
		}
		return chain(e, slopes)
	}
}

// chain returns the derivative of the general entry e, given those of its operands.
func chain(e Expr, slopes []Expr) Expr {
	switch e.Op {
	case OpAdd:
		return Linear(0, e.Weights, slopes)
	case OpWhere, OpStack, OpSum, OpTotal:
		return e.With(slopes, e.Binders())
	}
	var terms []Expr
	for k, slope := range slopes {
		if slope.Is(0) {
			continue
		}
		if e.Op == OpInverse { // -A⁻¹ dA A⁻¹, as two products
			r, c := e.Binders()[0], e.Binders()[1]
			return Neg(Sum(r, Mul(e.Replace(e.At[1], r), Sum(c, Mul(slope, e.Replace(e.At[0], c))))))
		}
		terms = append(terms, SumOver(e.Binders(), Mul(partial(e.Node, k), slope)))
	}
	return Add(terms...)
}

// partial returns the derivative of a product, a call or a log-determinant by its k-th operand.
func partial(n *Node, k int) Expr {
	switch n.Op {
	case OpMul:
		factors := zip(n.Args, n.Weights)
		factors[k].weight--
		return Scale(n.Weights[k], product(factors))
	case OpLogDet:
		at := n.Binders()
		return Inverse(Tensor{at, n.Args[0]}).At(at[1], at[0])
	default:
		return n.Primitive.Derivative(n.Args, k)
	}
}

// Partial returns the map from a formula to its derivative by the entry of v at the given indices.
func Partial(v *Var, at ...Index) func(Expr) Expr {
	own := NewIndices(v.Shape) // the caller's indices may already occur in the formula
	derive := Tangent(map[string]Tensor{v.Name: Build(v.Shape, func(entry ...Index) Expr {
		return deltas(entry, own)
	})})
	return func(e Expr) Expr { return derive(e).Rename(own, at) }
}

func deltas(a, b []Index) Expr {
	factors := make([]Expr, len(a))
	for k := range a {
		factors[k] = Delta(a[k], b[k])
	}
	return Mul(factors...)
}

// Jacobian returns the derivatives of t by v, with v's axes last. For a Symmetric v,
// here and in Gradient, only the sum over a mirrored pair of entries has a meaning.
func Jacobian(t Tensor, v *Var) Tensor {
	at := NewIndices(v.Shape)
	return Tensor{slices.Concat(t.Axes, at), Partial(v, at...)(t.Body)}
}

// Divergence returns Σᵢ ∂t[i, ...]/∂x[i] for a vector x. For a scalar x it is the
// derivative of t, whose first axis, if it has one, must have one entry.
func Divergence(t Tensor, x *Var) Tensor {
	t = t.Vector()
	i := t.Axes[0]
	return Tensor{t.Axes[1:], Sum(i, Partial(x, []Index{i}[:len(x.Shape)]...)(t.Body))}
}

// Laplacian returns Σᵢ ∂²e/∂x[i]², for a scalar or vector x.
func Laplacian(e Expr, x *Var) Expr { return Divergence(Gradient(e, x)[0], x).Body }
