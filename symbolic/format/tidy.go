package format

import (
	"math"
	"slices"

	"msd/symbolic"
)

type (
	expr  = symbolic.Expr
	index = symbolic.Index
)

var zero, one = symbolic.Num(0), symbolic.Num(1)

// raised is a^b, which the graph holds as exp(b log a).
var raised = &symbolic.Primitive{Name: "^", Arity: 2, Eval: func(x []float64) float64 { return math.Pow(x[0], x[1]) }}

func isLog(e expr) bool { return e.Calls("log") || e.Calls("log1p") }

// tidy is the rule that removes what serves only the computation: shifts, masks and internal primitives.
func tidy(r *symbolic.Rewriter, e expr) expr {
	switch {
	case e.IsShift():
		return zero
	case e.Op == symbolic.OpCall && e.Primitive.Display != nil:
		return r.Rewrite(e.Primitive.Display(e.Args))
	case isLog(e):
		plain := *e.Primitive
		plain.Simplify = nil // which would shift again
		return plain.Of(r.Rewrite(e.Args[0]))
	case e.Calls("exp"):
		return exponential(r.Rewrite(e.Args[0]))
	}
	switch e = r.Descend(e); e.Op {
	case symbolic.OpWhere:
		args := e.Operands()
		return choose(args[0], args[1], args[2])
	case symbolic.OpAdd:
		return joinBranches(e)
	}
	return e
}

// exponential returns exp(e), with the logarithms among e's terms taken out as powers.
func exponential(e expr) expr {
	var powers, rest []expr
	var visit func(c float64, e expr)
	visit = func(c float64, e expr) {
		log, exponent := e.Partition(isLog)
		switch {
		case e.Op == symbolic.OpAdd && slices.ContainsFunc(e.Args, hasLogarithm):
			rest = append(rest, symbolic.Num(c*e.Offset))
			for k, term := range e.Operands() {
				visit(c*e.Weights[k], term)
			}
		case log.Op == symbolic.OpCall:
			base := log.Operands()[0]
			if log.Calls("log1p") {
				base = symbolic.Add(one, base)
			}
			if exponent.Is(1) {
				powers = append(powers, symbolic.Pow(base, c))
			} else {
				powers = append(powers, raised.Of(base, symbolic.Scale(c, exponent)))
			}
		default:
			rest = append(rest, symbolic.Scale(c, e))
		}
	}
	visit(1, e)
	return symbolic.Mul(append(powers, symbolic.Exp(symbolic.Add(rest...)))...)
}

// hasLogarithm looks two levels down, which is where a term or a factor of a term lies.
func hasLogarithm(e expr) bool {
	return isLog(e) || (e.Op == symbolic.OpAdd || e.Op == symbolic.OpMul) && slices.ContainsFunc(e.Args, isLog)
}

// choose is Where, without the tests that an enclosing one has settled.
func choose(test, a, b expr) expr {
	if test.Op == symbolic.OpWhere {
		inner := test.Operands()
		_, firstKnown := inner[1].Number()
		_, secondKnown := inner[2].Number()
		if firstKnown && secondKnown || b.Is(0) && (inner[1].Is(0) || inner[2].Is(0)) {
			return choose(inner[0], choose(inner[1], a, b), choose(inner[2], a, b))
		}
	}
	return symbolic.Where(test, assume(a, test, 1, maskDepth), assume(b, test, 2, maskDepth))
}

// maskDepth is how far beneath a test its repetitions are looked for.
const maskDepth = 4

// assume replaces each choice on the test by its operand number branch.
func assume(e, test expr, branch, depth int) expr {
	if depth == 0 || e.Op != symbolic.OpWhere && e.Op != symbolic.OpAdd && e.Op != symbolic.OpMul {
		return e
	}
	args, changed := e.Operands(), false
	if e.Op == symbolic.OpWhere && args[0].Same(test) {
		return assume(args[branch], test, branch, depth)
	}
	for k, arg := range args {
		args[k] = assume(arg, test, branch, depth-1)
		changed = changed || !args[k].Same(arg)
	}
	if !changed {
		return e
	}
	return e.With(args, nil)
}

// joinBranches writes where(c, a, 0) + where(c, 0, b) as where(c, a, b).
func joinBranches(sum expr) expr {
	terms, weights := sum.Operands(), slices.Clone(sum.Weights)
	first, joined := map[symbolic.ID]int{}, false
	for k, term := range terms {
		if term.Op != symbolic.OpWhere {
			continue
		}
		b := term.Operands()
		at, seen := first[b[0].Key()]
		if !seen {
			first[b[0].Key()] = k
			continue
		}
		both := func(branch int) expr {
			return symbolic.Linear(0, []float64{weights[at], weights[k]}, []expr{assume(terms[at], b[0], branch, 1), b[branch]})
		}
		terms[at] = symbolic.Where(b[0], both(1), both(2))
		weights[at], weights[k], joined = 1, 0, true
	}
	if !joined {
		return sum
	}
	return symbolic.Linear(sum.Offset, weights, terms)
}
