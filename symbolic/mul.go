package symbolic

import (
	"math"
	"slices"
)

// Mul returns the product of the factors.
func Mul(factors ...Expr) Expr {
	return product(zip(factors, slices.Repeat([]float64{1}, len(factors))))
}

// Div returns a / b.
func Div(a, b Expr) Expr {
	if s, ok := logistic(b); ok {
		return Mul(a, s)
	}
	return product([]weighted{{a, 1}, {b, -1}})
}

// Pow returns e to a fixed power.
func Pow(e Expr, p float64) Expr { return product([]weighted{{e, p}}) }

// Sqrt returns the square root of e.
func Sqrt(e Expr) Expr { return Pow(e, 0.5) }

// Power returns base ^ exponent. Unless the exponent is constant, the base must be positive.
func Power(base, exponent Expr) Expr {
	if p, ok := exponent.Number(); ok {
		return Pow(base, p)
	}
	if len(exponent.Vars) > 0 {
		return Exp(Mul(exponent, Log(base)))
	}
	if len(exponent.Indices()) == 0 {
		return Pow(base, Evaluate(Scalar(exponent), nil)[0])
	}
	i := exponent.Indices()[0]
	powers := make([]Expr, i.Size)
	for k := range powers {
		powers[k] = Power(base.Replace(i, Position(k)), exponent.Replace(i, Position(k)))
	}
	return Stack(i, powers...)
}

func whole(p float64) bool { return p == math.Trunc(p) }

func even(p float64) bool { return whole(p / 2) }

// factoring gathers the factors of a product in their simplest form.
type factoring struct {
	coef    float64
	zero    bool
	factors []weighted
}

// add multiplies by e^p.
func (f *factoring) add(e Expr, p float64) {
	x, isNumber := e.Number()
	switch {
	case p == 0:
	case isNumber:
		f.coef *= math.Pow(x, p)
		f.zero = f.zero || x == 0 && p > 0
	case e.scaled() && (whole(p) || e.Weights[0] > 0):
		c, rest := e.unscale()
		f.coef *= math.Pow(c, p)
		f.add(rest, p)
	case e.Op == OpMul && whole(p) && (e.flattens() || len(e.Args) == 1 || e.Sparse()):
		for k, arg := range e.Operands() {
			f.add(arg, e.Weights[k]*p)
		}
	case e.Op == OpMul && !whole(p) && e.rootSplits():
		for k, arg := range e.Operands() {
			if even(e.Weights[k]) {
				arg = Abs(arg)
			}
			f.add(arg, e.Weights[k]*p)
		}
	case e.Primitive == abs && even(p):
		f.add(e.Operands()[0], p)
	case e.Primitive == sign && even(p): // true at 0 too, as a limit
	case e.Op == OpDelta && p > 0 && p != 1:
		f.add(e, 1)
	default:
		f.factors = append(f.factors, weighted{e, p})
	}
}

// matchMultiples writes a factor c·a + c·b as c (a + b) beside a power of a + b, so that the two merge.
// Every function of a distance has such a product in its Laplacian, since ‖∇r²‖² = 4 r².
func (f *factoring) matchMultiples() {
	for k, factor := range f.factors {
		if factor.Op != OpAdd || factor.weight != 1 || factor.Offset != 0 {
			continue
		}
		c := factor.Weights[0]
		if c == 1 || slices.ContainsFunc(factor.Weights, func(w float64) bool { return w != c }) {
			continue
		}
		sum := Add(factor.Operands()...)
		if slices.ContainsFunc(f.factors, func(other weighted) bool { return other.Same(sum) }) {
			f.coef *= c
			f.factors[k].Expr = sum
		}
	}
}

// rootSplits reports whether (ab)^p = a^p b^p for the product n and any p:
// it does if at most one factor can be negative.
func (n *Node) rootSplits() bool {
	signed := 0
	for k, arg := range n.Args {
		if !n.nonNegativeFactor(k, arg) {
			signed++
		}
	}
	return signed <= 1
}

func (n *Node) nonNegativeFactor(k int, arg Expr) bool {
	return arg.NonNegative || even(n.Weights[k]) || !whole(n.Weights[k])
}

func product(list []weighted) Expr {
	f := factoring{coef: 1}
	for again := true; again; {
		f.factors = nil
		for _, w := range list {
			f.add(w.Expr, w.weight)
		}
		f.matchMultiples()
		list = collect(f.factors)
		again = len(list) < len(f.factors) // merged exponents may simplify further
	}
	switch {
	case f.zero, contradictory(list):
		return zero
	case len(list) == 0:
		return Num(f.coef)
	case len(list) == 1 && list[0].weight == 1:
		return Scale(f.coef, list[0].Expr)
	}
	args, weights := unzip(list)
	orientSymmetric(args)
	n := &Node{Op: OpMul, Weights: weights, NonNegative: true}
	for k, arg := range args {
		n.NonNegative = n.NonNegative && n.nonNegativeFactor(k, arg)
	}
	return Scale(f.coef, n.build(args, nil, nil))
}

// contradictory reports whether the Deltas between two indices cannot all be 1, as δ(i, k) and δ(i, k + 1) cannot.
func contradictory(factors []weighted) bool {
	for k, f := range factors {
		if f.Op != OpDelta || f.weight <= 0 {
			continue
		}
		group := deltasBetween(factors[k:], f.At[0], f.At[1])
		if len(group) < 2 {
			continue
		}
		solved := false
		solutions(group, f.Indices(), func([]int) bool {
			solved = true
			return false
		})
		if !solved {
			return true
		}
	}
	return false
}

// deltasBetween returns the factors that are Deltas between the two indices, either of which may be fixed.
func deltasBetween(factors []weighted, i, j Index) (group []Expr) {
	for _, f := range factors {
		if f.Op == OpDelta && f.weight > 0 && (f.At[0].id == i.id && f.At[1].id == j.id || f.At[0].id == j.id && f.At[1].id == i.id) {
			group = append(group, f.Expr)
		}
	}
	return group
}

// orientSymmetric writes K[j, i] x[j] as K[i, j] x[j] for a symmetric K, so that xᵀK and K x are one Node.
func orientSymmetric(factors []Expr) {
	for k, f := range factors {
		if !f.Symmetric() {
			continue
		}
		others := slices.Concat(factors[:k], factors[k+1:])
		shared := func(i Index) bool { return slices.ContainsFunc(others, func(e Expr) bool { return e.Has(i) }) }
		if shared(f.At[0]) && !shared(f.At[1]) && !f.At[1].Fixed() {
			factors[k].At = []Index{f.At[1], f.At[0]}
		}
	}
}

// factors returns e as a list of powers, its numerical coefficient among them.
func (e Expr) factors() []weighted {
	switch {
	case e.scaled():
		c, rest := e.unscale()
		return append(rest.factors(), weighted{Num(c), 1})
	case e.Op == OpMul:
		return zip(e.Operands(), e.Weights)
	}
	return []weighted{{e, 1}}
}

// Partition splits e into the product of the factors whose base passes the test, and that of the others.
func (e Expr) Partition(test func(base Expr) bool) (passed, others Expr) {
	var yes, no []weighted
	for _, f := range e.factors() {
		if test(f.Expr) {
			yes = append(yes, f)
		} else {
			no = append(no, f)
		}
	}
	switch {
	case len(yes) == 0:
		return one, e
	case len(no) == 0:
		return e, one
	}
	return product(yes), product(no)
}

// omit returns the product of all the factors but the k-th.
func omit(factors []weighted, k int) Expr { return product(slices.Concat(factors[:k], factors[k+1:])) }
