package vector

import (
	"math"

	"msd/codegen/vector/internal/ir"
)

// Negations move outwards through products and quotients, until a sum or a constant absorbs them.

// Neg returns -x.
func (b *Builder) Neg(x Value) Value {
	if y, ok := b.negated(x); ok {
		return y
	}
	if x == zero {
		return zero
	}
	return b.apply(ir.Neg, x)
}

// Add returns x + y.
func (b *Builder) Add(x, y Value) Value {
	switch {
	case b.is(x, 0):
		return y
	case b.is(y, 0):
		return x
	}
	x, negX := b.negated(x)
	y, negY := b.negated(y)
	switch {
	case negX == negY:
		return b.negateIf(negX, b.apply(ir.Add, min(x, y), max(x, y)))
	case negX:
		return b.apply(ir.Sub, y, x)
	}
	return b.apply(ir.Sub, x, y)
}

// Sub returns x - y.
func (b *Builder) Sub(x, y Value) Value { return b.Add(x, b.Neg(y)) }

// Mul returns x * y.
func (b *Builder) Mul(x, y Value) Value {
	if _, ok := b.IsConst(x); ok {
		x, y = y, x
	}
	x, negX := b.negated(x)
	y, negY := b.negated(y)
	negative := negX != negY
	if c, ok := b.IsConst(y); ok {
		switch {
		case c == 0 || b.is(x, 0):
			return zero
		case math.Abs(c) == 1:
			return b.negateIf(negative != (c < 0), x)
		}
		y, negative = b.negateIf(negative, y), false
	}
	return b.negateIf(negative, b.apply(ir.Mul, min(x, y), max(x, y)))
}

// Div returns x / y.
func (b *Builder) Div(x, y Value) Value {
	if b.is(x, 0) && !b.is(y, 0) {
		return zero
	}
	c, _ := b.IsConst(y)
	if fraction, _ := math.Frexp(c); math.Abs(fraction) == 0.5 && !math.IsInf(1/c, 0) {
		return b.Mul(x, b.Const(1/c)) // exact for a power of 2
	}
	x, negX := b.negated(x)
	y, negY := b.negated(y)
	return b.negateIf(negX != negY, b.apply(ir.Div, x, y))
}

// Min returns the smaller of x and y, or NaN if either is.
func (b *Builder) Min(x, y Value) Value { return b.apply(ir.Min, min(x, y), max(x, y)) }

// Max returns the larger of x and y, or NaN if either is.
func (b *Builder) Max(x, y Value) Value { return b.apply(ir.Max, min(x, y), max(x, y)) }

// Less returns 1 where x < y and 0 elsewhere.
func (b *Builder) Less(x, y Value) Value { return b.apply(ir.IfLess, x, y, b.Const(1), zero) }

// LessEq returns 1 where x <= y and 0 elsewhere.
func (b *Builder) LessEq(x, y Value) Value { return b.apply(ir.IfLessEq, x, y, b.Const(1), zero) }

// Equal returns 1 where x == y and 0 elsewhere.
func (b *Builder) Equal(x, y Value) Value {
	return b.apply(ir.IfEqual, min(x, y), max(x, y), b.Const(1), zero)
}

// Select returns x where test != 0 and y elsewhere. The side not taken has no effect, even if it is NaN.
func (b *Builder) Select(test, x, y Value) Value {
	if c, ok := b.IsConst(test); ok || x == y {
		if c != 0 {
			return x
		}
		return y
	}
	if t := b.nodes[test]; t.Op.Arity() == 4 && b.is(t.Args[2], 1) && b.is(t.Args[3], 0) {
		return b.apply(t.Op, t.Args[0], t.Args[1], x, y)
	}
	return b.apply(ir.IfEqual, test, zero, y, x)
}

// Native returns the named function of x, if it is one of
// abs, sign, sqrt, rsqrt, exp, expm1, log, log1p, tanh, sin and cos.
func (b *Builder) Native(name string, x Value) (Value, bool) {
	var op ir.Op
	switch name {
	case "sign":
		return b.Select(b.Less(zero, x), b.Const(1), b.Select(b.Less(x, zero), b.Const(-1), x)), true
	case "abs":
		op = ir.Abs
	case "sqrt":
		op = ir.Sqrt
	case "rsqrt":
		op = ir.Rsqrt
	case "exp":
		op = ir.Exp
	case "expm1":
		op = ir.Expm1
	case "log":
		op = ir.Log
	case "log1p":
		op = ir.Log1p
	case "tanh":
		op = ir.Tanh
	case "sin":
		op, x = ir.Sin, b.Call(boundAngle, x)
	case "cos":
		op, x = ir.Cos, b.Call(boundAngle, x)
	default:
		return zero, false
	}
	return b.apply(op, x), true
}

// StaysInLoop reports whether the named instruction needs no call of a function in Go.
func StaysInLoop(name string) bool { return name != "" && name != "sin" && name != "cos" }

// boundAngle replaces an angle too large for the vector sine and cosine by its equal in [-π, π].
var boundAngle = &Func{
	Eval:          func(args []float64) float64 { return math.Atan2(math.Sincos(args[0])) },
	identityBelow: ir.MaxAngle,
}

func (b *Builder) is(v Value, c float64) bool {
	x, ok := b.IsConst(v)
	return ok && x == c
}

// negated returns y and true if v is -y, or else v and false.
func (b *Builder) negated(v Value) (Value, bool) {
	if b.nodes[v].Op == ir.Neg {
		return b.nodes[v].Args[0], true
	}
	return v, false
}

func (b *Builder) negateIf(negative bool, v Value) Value {
	if negative {
		return b.Neg(v)
	}
	return v
}
