package contrastive

import (
	"math"

	"msd/symbolic"
)

// difference returns e(x + offset) - e(x). It takes the difference term by term, exactly for a multiple of x and for
// lgamma(a + 1) - lgamma(a) = log(a). At a count of a million, logp is 1e10 times as large as its change from one
// count to the next, so subtracting whole values would leave few digits.
func difference(e symbolic.Expr, x *symbolic.Var, offset symbolic.Tensor) symbolic.Expr {
	shifted := symbolic.Substitution(map[string]symbolic.Tensor{x.Name: symbolic.Zip(symbolic.Add, x.Tensor(), offset)})
	return symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		switch {
		case !e.Uses(x):
			return symbolic.Num(0)
		case e.Op == symbolic.OpVar:
			return offset.At(e.At...)
		case e.Op == symbolic.OpAdd:
			terms := e.Operands()
			for k, term := range terms {
				terms[k] = r.Rewrite(term)
			}
			return symbolic.Linear(0, e.Weights, terms)
		case e.Op == symbolic.OpSum:
			return r.Descend(e)
		case e.Op == symbolic.OpMul:
			varying, factor := e.Partition(func(base symbolic.Expr) bool { return base.Uses(x) })
			if !factor.Is(1) {
				return symbolic.Mul(factor, r.Rewrite(varying))
			}
		case e.Op == symbolic.OpCall && e.Primitive.Name == "lgamma":
			a := e.Operands()[0]
			where, size := r.Rewrite(a).Partition(func(base symbolic.Expr) bool { return base.Op == symbolic.OpDelta })
			if step, ok := size.Number(); ok && math.Abs(step) == 1 {
				lower := symbolic.Add(a, symbolic.Num(min(step, 0)))
				return symbolic.Mul(where, symbolic.Scale(step, symbolic.Log(symbolic.Abs(lower))))
			}
		}
		return symbolic.Sub(shifted(e), e)
	}).Rewrite(e)
}
