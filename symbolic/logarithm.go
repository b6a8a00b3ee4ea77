package symbolic

import "math"

// An exponential is mantissa · exp(exponent), kept apart so that neither overflows.
type exponential struct{ mantissa, exponent Expr }

// stableLog returns log(x) without forming the exponentials in x, if it has any.
func stableLog(x Expr) (Expr, bool) {
	if x.Op == OpAdd && x.Offset == 1 && len(x.Args) == 1 && x.Weights[0] > 0 {
		if s := (splitter{}).split(x.Operands()[0]); s.mantissa.Is(1) && s.overflows(x) {
			return Softplus(Add(Log(Num(x.Weights[0])), s.exponent)), true
		}
	}
	s := splitter{}.split(x)
	if s.exponent.Is(0) {
		return zero, false
	}
	return Add(s.exponent, plain(log, s.mantissa)), true
}

// overflows reports whether a term of the sum needs shifting. One such as
// x² / exp(2 s), whose exponent is the same in every row, is only a change of units.
func (s exponential) overflows(sum Expr) bool {
	return !s.exponent.Is(0) && s.exponent.Varies == sum.Varies
}

// A splitter remembers the split of each Node.
type splitter map[ID]exponential

func (memo splitter) split(e Expr) exponential {
	s, ok := memo[e.ID]
	if !ok {
		s = memo.splitNode(e.Node)
		memo[e.ID] = s
	}
	return exponential{s.mantissa.in(e), s.exponent.in(e)}
}

func (memo splitter) splitNode(n *Node) exponential {
	whole := exponential{n.Entry(), zero}
	if e, ok := onePlus(n.Entry()); ok {
		return memo.split(e)
	}
	switch n.Op {
	case OpCall:
		if n.Primitive.Log != nil {
			return exponential{one, n.Primitive.Log(n.Args)}
		}
	case OpMul, OpAdd, OpSum, OpStack, OpWhere:
		mantissas, exponents := make([]Expr, len(n.Args)), make([]Expr, len(n.Args))
		needed := false
		for k, arg := range n.Args {
			s := exponential{arg, zero}
			if n.Op != OpWhere || k > 0 {
				s = memo.split(arg)
			}
			mantissas[k], exponents[k] = s.mantissa, s.exponent
			needed = needed || s.overflows(n.Entry()) || (n.Op == OpMul || n.scaled()) && !s.exponent.Is(0)
		}
		if needed {
			return combine(n, mantissas, exponents)
		}
	}
	return whole
}

// onePlus rewrites c (1 ± f), such as 1 + erf(x), if f has a better form for it.
func onePlus(e Expr) (Expr, bool) {
	if e.Op != OpAdd || len(e.Args) != 1 || math.Abs(e.Weights[0]) != e.Offset || e.Args[0].Op != OpCall || e.Args[0].Primitive.OnePlus == nil {
		return zero, false
	}
	call := e.Operands()[0]
	better, ok := call.Primitive.OnePlus(e.Weights[0]/e.Offset, call.Operands()[0])
	return Scale(e.Offset, better), ok
}

// logistic rewrites 1 / (c + w exp(x)), for positive c and w, as a sigmoid, whose derivatives cannot overflow.
func logistic(e Expr) (Expr, bool) {
	if e.Op != OpAdd || len(e.Args) != 1 || e.Args[0].Primitive != exp || e.Offset <= 0 || e.Weights[0] <= 0 {
		return zero, false
	}
	x := e.Operands()[0].Operands()[0]
	return Scale(1/e.Offset, Sigmoid(Linear(math.Log(e.Offset/e.Weights[0]), []float64{-1}, []Expr{x}))), true
}

// combine splits n, given the splits of its operands.
func combine(n *Node, mantissas, exponents []Expr) exponential {
	self := n.Entry()
	switch {
	case n.Op == OpMul:
		return exponential{self.With(mantissas, nil), Linear(0, n.Weights, exponents)}
	case n.scaled():
		return exponential{self.With(mantissas, nil), exponents[0]}
	case n.Op == OpStack:
		return exponential{self.With(mantissas, nil), self.With(exponents, nil)}
	case n.Op == OpWhere:
		return exponential{self.With(mantissas, nil), Where(n.Args[0], exponents[1], exponents[2])}
	case n.Op == OpSum:
		i := n.Binders()[0]
		top := shift.Of(Fold(i, exponents[0], Max))
		return exponential{Sum(i, Mul(mantissas[0], Exp(Sub(exponents[0], top)))), top}
	}
	if n.Offset != 0 {
		mantissas, exponents = append(mantissas, Num(n.Offset)), append(exponents, zero)
	}
	i := NewIndex(len(exponents))
	top := shift.Of(Fold(i, Stack(i, exponents...), Max))
	for k := range mantissas {
		mantissas[k] = Mul(mantissas[k], Exp(Sub(exponents[k], top)))
		if k < len(n.Weights) {
			mantissas[k] = Scale(n.Weights[k], mantissas[k])
		}
	}
	return exponential{Add(mantissas...), top}
}
