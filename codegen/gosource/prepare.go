package gosource

import (
	"slices"

	"msd/symbolic"
)

type expr = symbolic.Expr

// These primitives exist only to be printed. The simplifier does not look inside them.
var (
	// apart keeps its argument out of the products and sums around it.
	apart = &symbolic.Primitive{Name: "kept apart", Arity: 1, Expand: func(x []expr) expr { return x[0] }}

	pairwise = map[string]*symbolic.Primitive{
		"max": {Name: "max of two", Arity: 2, Go: "max(%s, %s)", Eval: slices.Max[[]float64]},
		"min": {Name: "min of two", Arity: 2, Go: "min(%s, %s)", Eval: slices.Min[[]float64]},
	}
	// A Sum of one of these keeps the largest or the smallest term instead of adding them.
	folding = map[string]*symbolic.Primitive{
		"max": {Name: "max of all", Arity: 1, Go: "%s"},
		"min": {Name: "min of all", Arity: 1, Go: "%s"},
	}
)

// prepare is the rule that leaves only primitives that Go can call, turns comparisons of
// all entries back into loops, and sets apart the factors that are the same in every row.
func prepare(r *symbolic.Rewriter, e expr) expr {
	if name, operands := symbolic.Extremes(e); name != "" {
		for k, operand := range operands {
			operands[k] = r.Rewrite(operand)
		}
		return extreme(name, operands)
	}
	switch e.Op {
	case symbolic.OpCall:
		p := *e.Primitive
		if p.Go == "" && p.Expand != nil {
			return r.Rewrite(p.Expand(e.Args))
		}
		args := make([]expr, len(e.Args))
		for k, arg := range e.Args {
			args[k] = r.Rewrite(arg)
		}
		p.Simplify = nil // which could bring back what was expanded
		return p.Of(args...)
	case symbolic.OpMul:
		return hoist(r.Descend(e))
	}
	return r.Descend(e)
}

func extreme(name string, operands []expr) expr {
	if symbolic.RunLength(operands) == len(operands) {
		if run, i := symbolic.Roll(operands); run.Has(i) {
			return apart.Of(symbolic.Sum(i, folding[name].Of(run)))
		}
	}
	result := operands[0]
	for _, operand := range operands[1:] {
		result = pairwise[name].Of(result, operand)
	}
	return result
}

// hoist sets apart the factors of a row's product that do not change from row to row.
func hoist(product expr) expr {
	if !product.Varies {
		return product
	}
	rank := 0
	fixed, rest := product.Partition(func(base expr) bool {
		fixed := !base.Varies && !base.Sparse() && len(base.Vars) > 0
		if fixed {
			rank = max(rank, len(base.Indices()))
		}
		return fixed
	})
	if fixed.Op != symbolic.OpMul || len(fixed.Indices()) > rank {
		return product
	}
	return symbolic.Mul(apart.Of(fixed), rest)
}
