package limit

import (
	"math"
	"slices"

	"msd/symbolic"
)

// maxBases is the most logarithms whose zeros are taken together. Each subset of them needs its own formula.
const maxBases = 3

// AtZeros returns the map that gives a formula its limit where the argument of a logarithm is 0, as that of
// 1 / (1 + (c / z)^h) is at a dose of 0. The limit is a formula in the parameters, so it has their derivatives.
// It has none by the argument, and leaves alone the formulas in the excepted variables.
func AtZeros(except ...*symbolic.Var) func(expr) expr {
	sizes := sizes{}
	return symbolic.NewRewriter(func(r *symbolic.Rewriter, e expr) expr {
		switch {
		case !e.Varies:
			return e
		case e.Op != symbolic.OpMul && e.Op != symbolic.OpCall || e.IsShift():
			return r.Descend(e)
		}
		own, others := e.Partition(func(factor expr) bool { return factor.Varies && !slices.ContainsFunc(except, factor.Uses) })
		if !sizes.small(own) {
			return r.Descend(e)
		}
		guarded := withOwnIndices(own, guardBases)
		if guarded.Same(own) {
			return r.Descend(e)
		}
		return symbolic.Mul(guarded, r.Rewrite(others))
	}).Rewrite
}

// guardBases puts the limit of e in its place, where a factor beneath a logarithm is 0.
func guardBases(e expr) expr {
	bases := logBases(e, map[symbolic.ID]bool{})
	if len(bases) > maxBases {
		return e
	}
	guarded, t := e, &symbolic.Var{Name: "distance", NonNegative: true}
	for _, base := range bases {
		near := replace(e, base, t.At())
		if near.Uses(t) && !growsWithLog(near, t) {
			guarded = symbolic.Where(symbolic.Not(base), guardBases(limitOf(near, t)), guarded)
		}
	}
	return guarded
}

// logBases returns the factors of the arguments of logarithms that change from row to row, and may be 0.
func logBases(e expr, seen map[symbolic.ID]bool) (bases []expr) {
	if !e.Varies || len(e.Bound) > 0 || e.IsShift() || seen[e.Key()] {
		return nil
	}
	seen[e.Key()] = true
	add := func(base expr) {
		if !slices.ContainsFunc(bases, base.Same) {
			bases = append(bases, base)
		}
	}
	for _, operand := range e.Operands() {
		for _, base := range logBases(operand, seen) {
			add(base)
		}
		if e.Calls("log") {
			operand.Partition(func(factor expr) bool {
				if factor.Varies && !factor.Positive {
					add(withoutAbs(factor))
				}
				return true
			})
		}
	}
	return bases
}

// growsWithLog reports whether e is a polynomial in logarithms, which has no limit to find.
func growsWithLog(e expr, t *symbolic.Var) bool {
	if !e.Uses(t) || e.Calls("log") && e.Args[0].Op != symbolic.OpAdd {
		return true
	}
	polynomial := e.Op == symbolic.OpAdd || e.Op == symbolic.OpMul
	for k, arg := range e.Args {
		polynomial = polynomial && growsWithLog(arg, t) && (e.Op == symbolic.OpAdd || e.Weights[k] > 0 || !arg.Uses(t))
	}
	return polynomial
}

// A term is coef · t^power · (-log t)^logs. The exponents may depend on parameters.
type term struct{ coef, power, logs expr }

func constant(e expr) term { return term{e, zero, zero} }

// bySign chooses a formula by the sign of x.
func bySign(x, ifNegative, ifZero, ifPositive expr) expr {
	if x.Parametric && x.Positive {
		return ifPositive
	}
	return symbolic.Where(symbolic.Less(zero, x), ifPositive, symbolic.Where(symbolic.Less(x, zero), ifNegative, ifZero))
}

// byGrowth chooses a formula by whether t^power (-log t)^logs tends to 0, is 1, or grows.
func byGrowth(power, logs, vanishes, stays, grows expr) expr {
	return bySign(power, grows, bySign(logs, vanishes, stays, grows), vanishes)
}

// limitOf returns the limit of e as t falls to 0. It is NaN where the leading terms cancel and so cannot tell.
func limitOf(e expr, t *symbolic.Var) expr {
	lead := leading(e, t)
	vanishes := symbolic.Where(finite.Of(lead.coef), zero, symbolic.Num(math.NaN()))
	return byGrowth(lead.power, lead.logs, vanishes, lead.coef, infinityOf.Of(lead.coef))
}

// leading returns the term to which e is asymptotic as t falls to 0.
func leading(e expr, t *symbolic.Var) term {
	switch {
	case !e.Uses(t):
		return constant(e)
	case e.IsShift(): // any value serves
		return constant(zero)
	case e.Op == symbolic.OpVar:
		return term{symbolic.Num(1), symbolic.Num(1), zero}
	case e.Calls("log", "softplus"):
		level, slope := inLog(e, t)
		return term{symbolic.Where(slope, symbolic.Neg(slope), level), zero, symbolic.Where(slope, symbolic.Num(1), zero)}
	case e.Op == symbolic.OpCall && e.Primitive.Log != nil:
		level, slope := inLog(e.Primitive.Log(e.Operands()), t)
		return term{symbolic.Exp(level), slope, zero}
	}
	args, bound := e.Open()
	switch e.Op {
	case symbolic.OpMul:
		powers, logs := make([]expr, len(args)), make([]expr, len(args))
		for k, arg := range args {
			lead := leading(arg, t)
			args[k], powers[k], logs[k] = lead.coef, lead.power, lead.logs
		}
		return term{e.With(args, nil), symbolic.Linear(0, e.Weights, powers), symbolic.Linear(0, e.Weights, logs)}
	case symbolic.OpAdd:
		sum := constant(symbolic.Num(e.Offset))
		for k, arg := range args {
			lead := leading(arg, t)
			lead.coef = symbolic.Scale(e.Weights[k], lead.coef)
			if k > 0 || e.Offset != 0 {
				lead = dominant(sum, lead)
			}
			sum = lead
		}
		return sum
	default:
		for k, arg := range args {
			args[k] = limitOf(arg, t)
		}
		return constant(e.With(args, bound))
	}
}

// dominant returns the leading term of a + b.
func dominant(a, b term) term {
	choose := func(ofA, ofBoth, ofB expr) expr {
		return byGrowth(symbolic.Sub(b.power, a.power), symbolic.Sub(b.logs, a.logs), ofA, ofBoth, ofB)
	}
	return term{choose(a.coef, symbolic.Add(a.coef, b.coef), b.coef), choose(a.power, a.power, b.power), choose(a.logs, a.logs, b.logs)}
}

// inLog returns the level and slope for which e - (level + slope · log t) tends to 0. If there are none, the level is not finite.
func inLog(e expr, t *symbolic.Var) (level, slope expr) {
	if !e.Uses(t) {
		return e, zero
	}
	moving, scale := e.Partition(func(factor expr) bool { return factor.Uses(t) })
	switch {
	case e.IsShift():
		return zero, zero
	case !scale.Is(1):
		level, slope = inLog(moving, t)
		return symbolic.Mul(scale, level), symbolic.Mul(scale, slope)
	case e.Op == symbolic.OpAdd:
		levels, slopes := e.Operands(), make([]expr, len(e.Args))
		for k, operand := range levels {
			levels[k], slopes[k] = inLog(operand, t)
		}
		return e.With(levels, nil), symbolic.Linear(0, e.Weights, slopes)
	case e.Calls("log"):
		lead := leading(e.Operands()[0], t)
		return symbolic.Where(lead.logs, infinityOf.Of(lead.logs), symbolic.Log(lead.coef)), lead.power
	case e.Calls("softplus"):
		level, slope = inLog(e.Operands()[0], t)
		return bySign(slope, level, symbolic.Softplus(level), zero), bySign(slope, slope, zero, zero)
	}
	return limitOf(e, t), zero
}

// These have no derivative, and mark no switch.
var (
	finite = &symbolic.Primitive{
		Name: "finite", Arity: 1, NonNegative: true,
		Expand: func(x []expr) expr { return symbolic.LessEq(symbolic.Abs(x[0]), symbolic.Num(math.MaxFloat64)) },
	}
	// infinityOf is the infinity with the sign of its argument, or NaN for 0.
	infinityOf = &symbolic.Primitive{
		Name: "infinity", Arity: 1,
		Expand: func(x []expr) expr {
			return bySign(x[0], symbolic.Num(math.Inf(-1)), symbolic.Num(math.NaN()), symbolic.Num(math.Inf(1)))
		},
	}
)
