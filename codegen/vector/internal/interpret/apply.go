package interpret

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"msd/codegen/vector/internal/ir"
)

var functions = [...]func(float64) float64{
	ir.Exp: exp, ir.Expm1: math.Expm1, ir.Log: log, ir.Log1p: math.Log1p,
	ir.Tanh: math.Tanh, ir.Sin: math.Sin, ir.Cos: math.Cos,
}

// Apply sets out[i] = op(a[i], b[i], c[i], d[i]). All five slices have one length, and out may be one of the others.
func Apply(op ir.Op, out, a, b, c, d []float64) {
	switch op.Arity() {
	case 1:
		unary(op, out, a)
	case 2:
		binary(op, out, a, b)
	default:
		choose(op, out, a, b, c, d)
	}
}

func unary(op ir.Op, out, a []float64) {
	out = out[:len(a)]
	switch op {
	case ir.Neg:
		floats.ScaleTo(out, -1, a)
	case ir.Abs:
		for i, x := range a {
			out[i] = math.Abs(x)
		}
	case ir.Sqrt:
		for i, x := range a {
			out[i] = math.Sqrt(x)
		}
	case ir.Rsqrt:
		for i, x := range a {
			out[i] = 1 / math.Sqrt(x)
		}
	default:
		f := functions[op]
		for i, x := range a {
			out[i] = f(x)
		}
	}
}

func binary(op ir.Op, out, a, b []float64) {
	out, b = out[:len(a)], b[:len(a)]
	switch op {
	case ir.Add:
		floats.AddTo(out, a, b)
	case ir.Sub:
		floats.SubTo(out, a, b)
	case ir.Mul:
		floats.MulTo(out, a, b)
	case ir.Div:
		floats.DivTo(out, a, b)
	case ir.Min:
		for i, x := range a {
			out[i] = min(x, b[i])
		}
	case ir.Max:
		for i, x := range a {
			out[i] = max(x, b[i])
		}
	}
}

func choose(op ir.Op, out, a, b, c, d []float64) {
	for i, x := range a {
		if x < b[i] && op != ir.IfEqual || x == b[i] && op != ir.IfLess {
			out[i] = c[i]
		} else {
			out[i] = d[i]
		}
	}
}

// exp mends math.Exp, which on amd64 overflows from 709.44 on instead of 709.78.
func exp(x float64) float64 {
	if x > 709 {
		const ln2High = 0x1.62e42fefa0p-1 // short enough to subtract exactly
		y := math.Exp(x - ln2High)
		return 2 * (y - min(y, math.MaxFloat64)*(math.Ln2-ln2High))
	}
	return math.Exp(x)
}

// log mends math.Log, which on amd64 is wrong for subnormal numbers.
func log(x float64) float64 {
	if x < 0x1p-1022 {
		return math.Log(x*0x1p54) - 54*math.Ln2
	}
	return math.Log(x)
}
