package functions

import (
	"math"

	"msd/lang"
	"msd/symbolic"
)

func elementary() []lang.Function {
	return []lang.Function{
		unary("exp", "The exponential.", guarded(symbolic.Exp)),
		logarithm("log", "The natural logarithm. That of a sum or product of exp, cosh, erfc, sigmoid, besseli or besselk does not overflow.", logWithBessels),
		logarithm("log1p", "log(1 + x), accurate for small x.", symbolic.Log1p),
		lang.Elementwise(expm1, "exp(x) - 1, accurate for small x."),
		unary("sqrt", "The square root.", symbolic.Sqrt),
		unary("abs", "The absolute value.", symbolic.Abs),
		unary("sign", "-1, 0 or 1.", symbolic.Sign),
		lang.Elementwise(Sin, "The sine of an angle in radians."),
		lang.Elementwise(Cos, "The cosine of an angle in radians."),
		lang.Elementwise(tan, "The tangent of an angle in radians."),
		lang.Elementwise(asin, "The inverse sine."),
		lang.Elementwise(acos, "The inverse cosine."),
		lang.Elementwise(atan, "The inverse tangent."),
		lang.Elementwise(sinh, "The hyperbolic sine."),
		unary("cosh", "The hyperbolic cosine.", guarded(func(x expr) expr { return cosh.Of(x) })),
		lang.Elementwise(tanh, "The hyperbolic tangent."),
		lang.Elementwise(asinh, "The inverse hyperbolic sine."),
		unary("sigmoid", "1 / (1 + exp(-x)).", guarded(symbolic.Sigmoid)),
		unary("softplus", "log(1 + exp(x)).", symbolic.Softplus),
		{
			Name: "where", Args: []string{"test", "a", "b"},
			Doc: "a where the test holds and b elsewhere. The branch not taken reaches neither the value nor a derivative.",
			Apply: func(c *lang.Call) (tensor, error) {
				return c.Zip(func(x ...expr) expr { return symbolic.Branch(x[0], x[1], x[2]) })
			},
			Skips: func(earlier []tensor) bool {
				if len(earlier) == 0 {
					return false
				}
				test, known := earlier[0].Body.Number()
				return known && (test == 0) == (len(earlier) == 1)
			},
		},
	}
}

// logarithm returns a function that takes logs. The log of a sum of exponentials
// compares all its terms, to take out the largest, and that counts as expansion.
func logarithm(name, doc string, f func(expr) expr) lang.Function {
	return lang.Function{Name: name, Doc: doc, Args: []string{"x"}, Apply: func(c *lang.Call) (tensor, error) {
		terms, exponential := 0, false
		for _, n := range symbolic.Nodes(func(n *symbolic.Node) bool {
			exponential = exponential || n.Op == symbolic.OpCall && n.Primitive.Log != nil
			return n.Op != symbolic.OpCall
		}, c.Args[0].Body) {
			terms += symbolic.Elements(n.Bound)
		}
		if exponential {
			if err := c.Spend(comparisonCost * terms); err != nil {
				return none, err
			}
		}
		return c.Args[0].Map(f), nil
	}}
}

// Sin and Cos are exported for plugins, such as domains of angles, that build formulas.
var (
	Sin = new(symbolic.Primitive)
	Cos = new(symbolic.Primitive)
)

var tan, sinh, cosh, tanh = new(symbolic.Primitive), new(symbolic.Primitive), new(symbolic.Primitive), new(symbolic.Primitive)

// These are their own or each other's derivatives, so they are filled in here.
func init() {
	*Sin = symbolic.Primitive{
		Name: "sin", Arity: 1, Eval: symbolic.Unary(math.Sin), Instruction: "sin",
		Derivative: slope(func(x expr) expr { return Cos.Of(x) }),
		Addition: func(a, b expr) expr {
			return symbolic.Add(symbolic.Mul(Sin.Of(a), Cos.Of(b)), symbolic.Mul(Cos.Of(a), Sin.Of(b)))
		},
		LaTeX: `\sin\left(%s\right)`, Go: "math.Sin(%s)",
	}
	*Cos = symbolic.Primitive{
		Name: "cos", Arity: 1, Eval: symbolic.Unary(math.Cos), Instruction: "cos",
		Derivative: slope(func(x expr) expr { return symbolic.Neg(Sin.Of(x)) }),
		Addition: func(a, b expr) expr {
			return symbolic.Sub(symbolic.Mul(Cos.Of(a), Cos.Of(b)), symbolic.Mul(Sin.Of(a), Sin.Of(b)))
		},
		LaTeX: `\cos\left(%s\right)`, Go: "math.Cos(%s)",
	}
	*tan = symbolic.Primitive{
		Name: "tan", Arity: 1, Eval: symbolic.Unary(math.Tan),
		Expand:     formula(func(x expr) expr { return symbolic.Div(Sin.Of(x), Cos.Of(x)) }),
		Derivative: slope(func(x expr) expr { return plus(1, square(tan.Of(x))) }),
		Break:      formula(func(x expr) expr { return Cos.Of(x) }),
		LaTeX:      `\tan\left(%s\right)`, Go: "math.Tan(%s)",
	}
	*sinh = symbolic.Primitive{
		Name: "sinh", Arity: 1, Eval: symbolic.Unary(math.Sinh),
		Expand:     formula(func(x expr) expr { return symbolic.Scale(0.5, symbolic.Sub(expm1.Of(x), expm1.Of(symbolic.Neg(x)))) }),
		Derivative: slope(func(x expr) expr { return cosh.Of(x) }),
		LaTeX:      `\sinh\left(%s\right)`, Go: "math.Sinh(%s)",
	}
	*cosh = symbolic.Primitive{
		Name: "cosh", Arity: 1, Eval: symbolic.Unary(math.Cosh), NonNegative: true,
		Expand: formula(func(x expr) expr {
			large := symbolic.Exp(symbolic.Abs(x))
			return symbolic.Scale(0.5, symbolic.Add(large, symbolic.Pow(large, -1)))
		}),
		Derivative: slope(func(x expr) expr { return sinh.Of(x) }),
		Log:        formula(func(x expr) expr { return logCosh.Of(x) }),
		LaTeX:      `\cosh\left(%s\right)`, Go: "math.Cosh(%s)",
	}
	*tanh = symbolic.Primitive{
		Name: "tanh", Arity: 1, Eval: symbolic.Unary(math.Tanh), Instruction: "tanh",
		Derivative: slope(func(x expr) expr { return symbolic.Sub(one, square(tanh.Of(x))) }),
		OnePlus: func(sign float64, x expr) (expr, bool) {
			return symbolic.Scale(2, symbolic.Sigmoid(symbolic.Scale(2*sign, x))), true
		},
		LaTeX: `\tanh\left(%s\right)`, Go: "math.Tanh(%s)",
	}
}

var logCosh = &symbolic.Primitive{
	Name: "logcosh", Arity: 1, NonNegative: true,
	// |x| + log((1 + exp(-2|x|)) / 2)
	Expand: formula(func(x expr) expr {
		size := symbolic.Abs(x)
		return symbolic.Add(size, symbolic.Log1p(symbolic.Scale(0.5, expm1.Of(symbolic.Scale(-2, size)))))
	}),
	Derivative: slope(func(x expr) expr { return tanh.Of(x) }),
	Text:       "log(cosh(%s))",
	LaTeX:      `\log\cosh\left(%s\right)`,
}

var expm1 = &symbolic.Primitive{
	Name: "expm1", Arity: 1, Eval: symbolic.Unary(math.Expm1), Instruction: "expm1",
	Derivative: slope(symbolic.Exp),
	LaTeX:      `\left(e^{%s} - 1\right)`, Go: "math.Expm1(%s)",
}

func oneMinusSquare(x expr) expr { return symbolic.Mul(symbolic.Sub(one, x), plus(1, x)) }

var asin = &symbolic.Primitive{
	Name: "asin", Arity: 1, Eval: symbolic.Unary(math.Asin), Break: formula(oneMinusSquare),
	Derivative: slope(func(x expr) expr { return symbolic.Pow(oneMinusSquare(x), -0.5) }),
	LaTeX:      `\arcsin\left(%s\right)`, Go: "math.Asin(%s)",
}

var acos = &symbolic.Primitive{
	Name: "acos", Arity: 1, Eval: symbolic.Unary(math.Acos), Break: formula(oneMinusSquare), NonNegative: true,
	Derivative: slope(func(x expr) expr { return symbolic.Neg(symbolic.Pow(oneMinusSquare(x), -0.5)) }),
	LaTeX:      `\arccos\left(%s\right)`, Go: "math.Acos(%s)",
}

var atan = &symbolic.Primitive{
	Name: "atan", Arity: 1, Eval: symbolic.Unary(math.Atan),
	Derivative: slope(func(x expr) expr { return symbolic.Pow(plus(1, square(x)), -1) }),
	LaTeX:      `\arctan\left(%s\right)`, Go: "math.Atan(%s)",
}

var asinh = &symbolic.Primitive{
	Name: "asinh", Arity: 1, Eval: symbolic.Unary(math.Asinh),
	// log1p(a + a² / (1 + √(1 + a²))) for a = |x|, arranged so that a² is never formed.
	Expand: formula(func(x expr) expr {
		a := symbolic.Abs(x)
		inverse := symbolic.Pow(a, -1)
		rest := symbolic.Div(a, symbolic.Add(inverse, symbolic.Sqrt(plus(1, square(inverse)))))
		return symbolic.Mul(symbolic.Sign(x), symbolic.Log1p(symbolic.Add(a, rest)))
	}),
	Derivative: slope(func(x expr) expr { return symbolic.Pow(plus(1, square(x)), -0.5) }),
	LaTeX:      `\operatorname{arsinh}\left(%s\right)`, Go: "math.Asinh(%s)",
}
