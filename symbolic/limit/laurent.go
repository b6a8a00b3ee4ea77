package limit

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/integrate/quad"

	"msd/symbolic"
)

// A laurent is t^order · rest, where rest is smooth at t = 0.
type laurent struct {
	order float64
	rest  expr
}

func (l laurent) value(t *symbolic.Var) expr {
	return symbolic.Mul(symbolic.Pow(t.At(), l.order), l.rest)
}

// expand writes e as a laurent whose rest is not 0 at t = 0. It fails at a logarithm, a root or a switch.
func expand(e expr, t *symbolic.Var) (laurent, bool) {
	switch {
	case !e.Uses(t):
		return laurent{0, e}, true
	case e.Op == symbolic.OpMul:
		return expandProduct(e, t)
	case analytic(e, t):
		return factor(e, t)
	case e.Op != symbolic.OpAdd && e.Op != symbolic.OpSum:
		return laurent{}, false
	}
	// Multiply the terms by the power of t that clears their poles.
	terms, bound := e.Open()
	series, lowest := make([]laurent, len(terms)), 0.0
	for k, term := range terms {
		series[k].rest = term
		if !analytic(term, t) {
			var ok bool
			if series[k], ok = expand(term, t); !ok {
				return laurent{}, false
			}
		}
		lowest = min(lowest, series[k].order)
	}
	for k, s := range series {
		terms[k] = laurent{s.order - lowest, s.rest}.value(t)
	}
	var cleared expr
	if e.Op == symbolic.OpSum {
		cleared = symbolic.Sum(bound[0], terms[0])
	} else {
		cleared = symbolic.Add(symbolic.Linear(0, e.Weights, terms), laurent{-lowest, symbolic.Num(e.Offset)}.value(t))
	}
	sum, ok := factor(cleared, t)
	return laurent{sum.order + lowest, sum.rest}, ok
}

func expandProduct(e expr, t *symbolic.Var) (laurent, bool) {
	factors, total := e.Operands(), 0.0
	for k, base := range factors {
		series, ok := expand(base, t)
		power := e.Weights[k]
		order := series.order * power
		if !ok || order != math.Trunc(order) || order != 0 && power != math.Trunc(power) && !t.NonNegative {
			return laurent{}, false
		}
		factors[k], total = series.rest, total+order
	}
	return laurent{total, e.With(factors, nil)}, true
}

func atZero(e expr, t *symbolic.Var) expr { return replace(e, t.At(), zero) }

// analytic reports whether e has no switch in t, and no singular point at t = 0.
func analytic(e expr, t *symbolic.Var) bool {
	return everywhere(e, func(n *symbolic.Node) bool { return n.Uses(t) }, func(n *symbolic.Node) bool {
		if isSwitch(n) {
			return false
		}
		if n.Op == symbolic.OpCall && n.Primitive.Break != nil {
			return !atZero(n.Primitive.Break(n.Args), t).Is(0)
		}
		for k, power := range n.Weights {
			if n.Op == symbolic.OpMul && (power < 0 || power != math.Trunc(power)) && atZero(n.Args[k], t).Is(0) {
				return false
			}
		}
		return true
	})
}

// smooth reports whether e has no switch, so that it is not constant on a whole region.
func smooth(e expr) bool {
	return everywhere(e, func(n *symbolic.Node) bool { return len(n.Vars) > 0 }, func(n *symbolic.Node) bool { return !isSwitch(n) })
}

func isSwitch(n *symbolic.Node) bool {
	return n.Op == symbolic.OpCall && n.Primitive.Derivative == nil || n.Calls("abs")
}

// everywhere reports whether the test holds of all the Nodes that matter, apart from those that are smooth by construction.
func everywhere(e expr, matters, holds func(*symbolic.Node) bool) bool {
	nodes := symbolic.Nodes(func(n *symbolic.Node) bool {
		return matters(n) && !smoothed(n)
	}, e)
	return !slices.ContainsFunc(nodes, func(n *symbolic.Node) bool { return !holds(n) })
}

// smoothed reports whether n switches between forms that agree.
func smoothed(n *symbolic.Node) bool {
	return n.IsShift() || n.Op == symbolic.OpWhere && n.Args[0].Primitive == resolved
}

// maxOrder is the highest order of a zero that is found.
const maxOrder = 6

// factor takes the zero at t = 0 out of an analytic formula.
func factor(e expr, t *symbolic.Var) (laurent, bool) {
	derive := symbolic.Partial(t)
	derivative := e
	for order := range maxOrder + 1 {
		if !atZero(derivative, t).Is(0) {
			return laurent{float64(order), quotient(e, derivative, order, t)}, true
		}
		derivative = derive(derivative)
	}
	return laurent{}, false
}

const (
	// nodeCount is the number of nodes in the Gauss rule.
	nodeCount = 5
	// resolution is the relative error with which the nodes must predict the integrand's ends. That of the rule is
	// about its square. It is reached a tenth of the way to a singularity, where dividing by t costs few digits.
	resolution = 1e-8
)

// quotient returns f(t) / tᵏ, for an f with a zero of order k and the given k-th derivative. By Taylor's theorem it is
//
//	∫₀¹ (1 - s)ᵏ⁻¹ / (k - 1)! · f⁽ᵏ⁾(s t) ds,
//
// in which nothing cancels and nothing is divided by t. A Gauss rule gives that for small t, and division elsewhere.
func quotient(f, derivative expr, k int, t *symbolic.Var) expr {
	if k == 0 {
		return f
	}
	start := atZero(derivative, t)
	leading := symbolic.Scale(1/math.Gamma(float64(k+1)), start)
	if !derivative.Uses(t) {
		return leading
	}
	nodes, weights := make([]float64, nodeCount), make([]float64, nodeCount)
	quad.Legendre{}.FixedLocations(nodes, weights, 0, 1)
	for j, s := range nodes {
		weights[j] *= math.Pow(1-s, float64(k-1)) / math.Gamma(float64(k))
	}
	j := symbolic.NewIndex(nodeCount)
	entry := func(values []float64) expr { return symbolic.Constant([]int{nodeCount}, values).At(j) }
	change := symbolic.Sub(replace(derivative, t.At(), symbolic.Mul(entry(nodes), t.At())), start)
	rule := func(weights []float64) expr { return symbolic.Sum(j, symbolic.Mul(entry(weights), change)) }
	integral := symbolic.Add(leading, rule(weights))
	return symbolic.Where(
		resolved.Of(t.At(), small.Of(t.At()), start, derivative, rule(lagrange(nodes, 0)), rule(lagrange(nodes, 1)), leading, integral),
		integral,
		symbolic.Mul(f, symbolic.Pow(t.At(), -float64(k))),
	)
}

// lagrange returns the weights that take a polynomial's values at the nodes to its value at x.
func lagrange(nodes []float64, x float64) []float64 {
	weights := make([]float64, len(nodes))
	for j, own := range nodes {
		weights[j] = 1
		for _, other := range nodes {
			if other != own {
				weights[j] *= (x - other) / (own - other)
			}
		}
	}
	return weights
}

// smallParameter is the distance past which a parameter is simply divided by. A second derivative then loses six digits.
const smallParameter = 0.01

// small tests whether the Gauss rule is wanted. It always is for a distance that changes from row to row, which has units.
var small = &symbolic.Primitive{
	Name: "small", Arity: 1, NonNegative: true, Seldom: true,
	Simplify: func(t []expr) (expr, bool) { return symbolic.Num(1), t[0].Varies },
	Expand:   func(t []expr) expr { return symbolic.Less(symbolic.Abs(t[0]), symbolic.Num(smallParameter)) },
}

// resolved tests whether the Gauss rule is wanted and accurate: the nodes predict the integrand's ends, and the integral is not
// what is left after its leading term has cancelled. Both branches agree where it switches, so it declares no Break.
var resolved = &symbolic.Primitive{
	Name: "resolved", Arity: 8, NonNegative: true,
	Simplify: func(args []expr) (expr, bool) { return args[1], args[0].Is(0) || args[1].Is(0) },
	Expand: func(args []expr) expr {
		start, end, changeToStart, changeToEnd, leading, integral := args[2], args[3], args[4], args[5], args[6], args[7]
		miss := symbolic.Add(symbolic.Abs(changeToStart), symbolic.Abs(symbolic.Sub(changeToEnd, symbolic.Sub(end, start))))
		size := symbolic.Add(symbolic.Abs(start), symbolic.Abs(end))
		return symbolic.Mul(
			args[1],
			symbolic.LessEq(symbolic.Sub(miss, symbolic.Scale(resolution, size)), zero),
			symbolic.LessEq(symbolic.Abs(leading), symbolic.Scale(2, symbolic.Abs(integral))),
		)
	},
}
