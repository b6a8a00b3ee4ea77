package symbolic

import "math"

// The primitives that the simplifier knows. All others are plugins.
var (
	exp, log, log1p, abs, sign = new(Primitive), new(Primitive), new(Primitive), new(Primitive), new(Primitive)
	softplus, sigmoid, shift   = new(Primitive), new(Primitive), new(Primitive)
	less, lessEq, equal        = new(Primitive), new(Primitive), new(Primitive)
)

// Exp returns e to the x.
func Exp(x Expr) Expr { return exp.Of(x) }

// Log returns the natural logarithm of x. That of a sum or product of exponentials cannot overflow.
func Log(x Expr) Expr { return log.Of(x) }

// Log1p returns log(1 + x).
func Log1p(x Expr) Expr { return log1p.Of(x) }

// Abs returns |x|.
func Abs(x Expr) Expr { return abs.Of(x) }

// Sign returns -1, 0 or 1.
func Sign(x Expr) Expr { return sign.Of(x) }

// Softplus returns log(1 + exp(x)).
func Softplus(x Expr) Expr { return softplus.Of(x) }

// Sigmoid returns 1 / (1 + exp(-x)).
func Sigmoid(x Expr) Expr { return sigmoid.Of(x) }

// Less returns 1 where a < b, and otherwise 0.
func Less(a, b Expr) Expr { return less.Of(a, b) }

// LessEq returns 1 where a ≤ b, and otherwise 0.
func LessEq(a, b Expr) Expr { return lessEq.Of(a, b) }

// Equal returns 1 where a = b, and otherwise 0.
func Equal(a, b Expr) Expr { return equal.Of(a, b) }

// Not returns 1 where test is 0, and otherwise 0.
func Not(test Expr) Expr { return Equal(test, zero) }

// IsShift reports whether n is the offset that Log takes out of a sum of exponentials.
// The whole formula has the same value for any offset, so a shift counts as a constant.
func (n *Node) IsShift() bool { return n.Primitive == shift }

func first(args []Expr) Expr { return args[0] }

// The definitions refer to one another, so they are filled in here.
func init() {
	*exp = Primitive{
		Name: "exp", Arity: 1, Eval: Unary(math.Exp), Instruction: "exp", NonNegative: true,
		Derivative: func(x []Expr, _ int) Expr { return Exp(x[0]) },
		Log:        first,
		Addition:   func(a, b Expr) Expr { return Mul(Exp(a), Exp(b)) },
		Simplify: func(x []Expr) (Expr, bool) {
			if c, e := x[0].unscale(); e.Primitive == log {
				return Pow(e.Operands()[0], c), true
			}
			return zero, false
		},
		LaTeX: `\exp\left(%s\right)`, Go: "math.Exp(%s)",
	}
	*log = Primitive{
		Name: "log", Arity: 1, Eval: Unary(logarithm), Instruction: "log",
		Derivative: func(x []Expr, _ int) Expr { return Pow(x[0], -1) },
		Simplify:   func(x []Expr) (Expr, bool) { return stableLog(x[0]) },
		Break:      first,
		LaTeX:      `\log\left(%s\right)`, Go: "math.Log(%s)",
	}
	*log1p = Primitive{
		Name: "log1p", Arity: 1, Eval: Unary(math.Log1p), Instruction: "log1p",
		Derivative: func(x []Expr, _ int) Expr { return Pow(Add(one, x[0]), -1) },
		Simplify: func(x []Expr) (Expr, bool) {
			if _, ok := onePlus(Add(one, x[0])); !ok && !x[0].NonNegative {
				return zero, false
			}
			return stableLog(Add(one, x[0]))
		},
		Break: func(x []Expr) Expr { return Add(one, x[0]) },
		LaTeX: `\log\left(1 + %s\right)`, Go: "math.Log1p(%s)",
	}
	*abs = Primitive{
		Name: "abs", Arity: 1, Eval: Unary(math.Abs), Instruction: "abs", NonNegative: true,
		Derivative: func(x []Expr, _ int) Expr { return Sign(x[0]) },
		Simplify:   simplifyAbs,
		Break:      first,
		LaTeX:      `\left|%s\right|`, Go: "math.Abs(%s)",
	}
	*sign = Primitive{
		Name: "sign", Arity: 1, Instruction: "sign",
		Eval: Unary(func(x float64) float64 {
			if x == 0 || math.IsNaN(x) {
				return x
			}
			return math.Copysign(1, x)
		}),
		Break:    first,
		GoSource: "func sign(x float64) float64 {\nif x == 0 || math.IsNaN(x) {\nreturn x\n}\nreturn math.Copysign(1, x)\n}",
	}
	*softplus = Primitive{
		Name: "softplus", Arity: 1, NonNegative: true,
		Expand:     func(x []Expr) Expr { return Add(Max(x[0], zero), plain(log1p, Exp(Neg(Abs(x[0]))))) },
		Derivative: func(x []Expr, _ int) Expr { return Sigmoid(x[0]) },
	}
	*sigmoid = Primitive{
		Name: "sigmoid", Arity: 1, NonNegative: true,
		Expand: func(x []Expr) Expr {
			small := Exp(Neg(Abs(x[0])))
			return Mul(Where(Less(x[0], zero), small, one), Pow(Add(one, small), -1))
		},
		Derivative: func(x []Expr, _ int) Expr { return Mul(Sigmoid(x[0]), Sigmoid(Neg(x[0]))) },
		Log:        func(x []Expr) Expr { return Neg(Softplus(Neg(x[0]))) },
		OnePlus:    func(sign float64, x Expr) (Expr, bool) { return Sigmoid(Neg(x)), sign < 0 },
	}
	*shift = Primitive{Name: "shift", Arity: 1, Expand: first}
	*less = comparison("less", func(a, b float64) bool { return a < b })
	*lessEq = comparison("lessEq", func(a, b float64) bool { return a <= b })
	*equal = comparison("equal", func(a, b float64) bool { return a == b })
}

// logarithm is math.Log, which on amd64 is wrong for subnormal numbers.
func logarithm(x float64) float64 {
	if x < 0x1p-1022 {
		return math.Log(x*0x1p54) - 54*math.Ln2
	}
	return math.Log(x)
}

// plain returns the call of p on x, unsimplified.
func plain(p *Primitive, x Expr) Expr {
	if value, ok := x.Number(); ok {
		return Num(p.Eval([]float64{value}))
	}
	return (&Node{Op: OpCall, Primitive: p, NonNegative: p.NonNegative}).build([]Expr{x}, nil, nil)
}

func comparison(name string, holds func(a, b float64) bool) Primitive {
	return Primitive{
		Name: name, Arity: 2, Instruction: name, NonNegative: true,
		Eval: func(x []float64) float64 {
			if holds(x[0], x[1]) {
				return 1
			}
			return 0
		},
		Break: func(x []Expr) Expr { return Sub(x[0], x[1]) },
	}
}

// simplifyAbs takes the factors of known sign outside.
func simplifyAbs(x []Expr) (Expr, bool) {
	if x[0].NonNegative {
		return x[0], true
	}
	if c, e := x[0].unscale(); c != 1 {
		return Scale(math.Abs(c), Abs(e)), true
	}
	known, others := x[0].Partition(func(factor Expr) bool { return factor.NonNegative })
	if known.Is(1) {
		return zero, false
	}
	return Mul(known, Abs(others)), true
}
