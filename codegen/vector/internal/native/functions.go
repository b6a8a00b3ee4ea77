package native

import (
	"math"

	"msd/codegen/vector/internal/ir"
)

// expansions builds each function from primitive operations.
var expansions = [...]func(*lowering, value) value{
	ir.Abs: (*lowering).abs, ir.Rsqrt: (*lowering).rsqrt,
	ir.Exp: (*lowering).exp, ir.Expm1: (*lowering).expm1, ir.Tanh: (*lowering).tanh,
	ir.Log: (*lowering).log, ir.Log1p: (*lowering).log1p,
	ir.Sin: (*lowering).sin, ir.Cos: (*lowering).cos,
}

const (
	signBit      = 1 << 63
	mantissaBits = 52
	bias         = 1023
	// rounder added to a small number rounds it to an integer, which then sits in the low bits of the sum.
	rounder = 0x1.8p52
	ln2Low  = 2.3190468138462996e-17 // ln 2 - float64(ln 2)
)

// Weighted minimax coefficients, lowest power first. Each adds under 0.2 ulp to the error of its function.
var (
	// (exp(r) - 1 - r) / r² for |r| <= ln 2 / 32
	expNarrow = []float64{
		0.5000000000000006, 0.16666666664417096, 0.04166666665966626, 0.008333471941667149, 0.0013889128808538898,
	}
	// the same for |r| <= ln 2 / 2
	expWide = []float64{
		0.5000000000000011, 0.16666666666666413, 0.04166666666653009, 0.00833333333349419, 0.0013888888943639687,
		0.0001984126950723084, 2.48014930959843e-05, 2.7557585776721057e-06, 2.7630247272783146e-07,
		2.5000246905111744e-08,
	}
	// (tanh(r)/r - 1) / r², in r², for |r| <= 0.4 ln 2
	tanhSeries = []float64{
		-0.3333333333333114, 0.13333333332602, -0.0539682531433622, 0.021869444370122806, -0.00886196790628163,
		0.003572037169570872, -0.0012887858677782607,
	}
	// (2 atanh(s)/s - 2) / s², in s², for |s| <= 1/5
	logSeries = []float64{
		0.6666666666667271, 0.3999999999616047, 0.2857142939545342, 0.22222138490909013, 0.18186356430399567,
		0.1525018243280157, 0.15368232566330428,
	}
	// (sin(r)/r - 1) / r² and (cos(r) - 1) / r², in r², for |r| <= π/4
	sinSeries = []float64{
		-0.16666666666666632, 0.00833333333332241, -0.00019841269829805273, 2.755731369116402e-06,
		-2.5050758011134565e-08, 1.5896790222879827e-10,
	}
	cosSeries = []float64{
		-0.5, 0.04166666666666649, -0.0013888888888863881, 2.480158728499497e-05,
		-2.7557313335373695e-07, 2.0875608135395384e-09, -1.1354494881112177e-11,
	}
)

// powersOfTwo holds 2^(j/16).
var powersOfTwo = [2][maxLanes]float64{{
	1, 1.0442737824274138, 1.0905077326652577, 1.1387886347566916,
	1.189207115002721, 1.241857812073484, 1.2968395546510096, 1.3542555469368927,
}, {
	1.4142135623730951, 1.4768261459394993, 1.5422108254079407, 1.6104903319492543,
	1.681792830507429, 1.7562521603732995, 1.8340080864093424, 1.9152065613971474,
}}

func (l *lowering) add(x, y value) value    { return l.op(ir.Add, x, y) }
func (l *lowering) sub(x, y value) value    { return l.op(ir.Sub, x, y) }
func (l *lowering) mul(x, y value) value    { return l.op(ir.Mul, x, y) }
func (l *lowering) fma(x, y, z value) value { return l.op(ir.MulAdd, x, y, z) }
func (l *lowering) abs(x value) value       { return l.op(ir.And, x, l.bits(signBit-1)) }

func (l *lowering) polynomial(x value, coefficients ...float64) value {
	last := len(coefficients) - 1
	p := l.number(coefficients[last])
	for i := last - 1; i >= 0; i-- {
		p = l.fma(p, x, l.number(coefficients[i]))
	}
	return p
}

// round returns k, the multiple of the last place of offset that is nearest to scale*x, and k + offset.
func (l *lowering) round(x value, scale, offset float64) (k, shifted value) {
	shifted = l.fma(x, l.number(scale), l.number(offset))
	return l.sub(shifted, l.number(offset)), shifted
}

// reduce returns x - k*period, with the period given as a sum of ever smaller parts.
func (l *lowering) reduce(x, k value, period ...float64) value {
	for _, part := range period {
		x = l.fma(k, l.number(-part), x)
	}
	return x
}

// power returns 2^k, given a number whose low bits are k + bias.
func (l *lowering) power(biased value) value { return l.shift(ir.ShiftLeft, biased, mantissaBits) }

// rsqrt refines an estimate y by the series of y (1 - e)^(-1/2), with e = 1 - x y².
func (l *lowering) rsqrt(x value) value {
	one := l.number(1)
	if !l.target.AVX512 {
		return l.op(ir.Div, one, l.op(ir.Sqrt, x))
	}
	y := l.op(ir.RsqrtEstimate, x)
	e := l.op(ir.NegMulAdd, l.mul(x, y), y, one)
	e = l.op(ir.Lesser, e, one) // e is NaN at 0 and infinity, where y is already right
	return l.fma(l.mul(y, e), l.polynomial(e, 1./2, 3./8, 5./16), y)
}

// exp is 2^k exp(r), with r = x - k ln 2. Results that round to zero come from multiplying by
// an exact zero, because an underflow takes some processors a hundred times as long.
func (l *lowering) exp(x value) value {
	one, lowest := l.number(1), l.number(-746)
	x = l.op(ir.Lesser, l.number(710), x)
	if l.target.AVX512 { // k is in sixteenths
		k, shifted := l.round(x, math.Log2E, rounder/16)
		r := l.reduce(x, k, math.Ln2, ln2Low)
		t := l.op(ir.Lookup, shifted, l.vector(powersOfTwo[0]), l.vector(powersOfTwo[1]))
		p := l.fma(l.mul(t, r), l.fma(l.polynomial(r, expNarrow...), r, one), t)
		return l.op(ir.Scale, l.op(ir.IfLess, x, lowest, l.number(0), p), k)
	}
	// 2^k is applied in two halves, each of which is a normal number or, at k = -2 bias, zero.
	x = l.op(ir.IfLess, x, lowest, l.number(-2*bias*math.Ln2), x)
	k, shifted := l.round(x, math.Log2E, rounder+2*bias)
	r := l.reduce(x, k, math.Ln2, ln2Low)
	half := l.shift(ir.ShiftRight, shifted, 1)
	p := l.fma(l.fma(l.polynomial(r, expWide...), r, one), r, one)
	return l.mul(l.mul(p, l.power(half)), l.power(l.op(ir.IntSub, shifted, half)))
}

// expm1 is 2 (s expm1(r) + s - 1/2), with s = 2^(k-1), which cannot overflow.
func (l *lowering) expm1(x value) value {
	clamped := l.op(ir.Greater, l.number(-40), l.op(ir.Lesser, l.number(710), x))
	k, shifted := l.round(clamped, math.Log2E, rounder+bias-1)
	high, low := l.reduce(clamped, k, math.Ln2), l.mul(k, l.number(-ln2Low))
	r, s := l.add(high, low), l.power(shifted)
	rest := l.fma(l.mul(r, r), l.polynomial(r, expWide...), low)
	half := l.fma(s, rest, l.fma(s, high, l.sub(s, l.number(0.5))))
	return l.op(ir.IfLess, l.abs(x), l.number(0x1p-54), x, l.add(half, half))
}

// tanh uses the addition formula: with |x| = k ln 2 / 2 + r and t = tanh(r),
// tanh |x| = (m + p t) / (p + m t), where m = 2^k - 1 and p = 2^k + 1.
func (l *lowering) tanh(x value) value {
	one := l.number(1)
	a := l.op(ir.Lesser, l.number(20), l.abs(x))
	// Rounding k mostly down keeps t from being so negative that the numerator cancels.
	k, shifted := l.round(l.sub(a, l.number(0.15*math.Ln2)), 2*math.Log2E, rounder+bias)
	r := l.reduce(a, k, math.Ln2/2, ln2Low/2)
	z := l.mul(r, r)
	t := l.fma(l.mul(r, z), l.polynomial(z, tanhSeries...), r)
	s := l.power(shifted)
	m, p := l.sub(s, one), l.add(s, one)
	inverse := l.op(ir.Div, one, l.fma(m, t, p))
	q := l.mul(l.fma(p, t, m), inverse)
	residual := l.fma(t, l.op(ir.NegMulAdd, q, m, p), l.op(ir.NegMulAdd, q, p, m))
	return l.op(ir.Xor, l.fma(residual, inverse, q), l.op(ir.And, x, l.bits(signBit)))
}

// log is k ln 2 + log(1 + f), where log(1 + f) = 2 atanh(s) = f - s (f - s² P(s²)) and s = f / (2 + f).
func (l *lowering) log(x value) value {
	k, m := l.split(x)
	f := l.sub(m, l.number(1))
	s := l.op(ir.Div, f, l.add(m, l.number(1)))
	z := l.mul(s, s)
	rest := l.op(ir.NegMulAdd, z, l.polynomial(z, logSeries...), f)
	return l.fma(k, l.number(math.Ln2), l.fma(k, l.number(ln2Low), l.op(ir.NegMulAdd, s, rest, f)))
}

// split returns k and m in [3/4, 3/2) with x = 2^k m. Where log x is not finite, k is log x or m is NaN.
func (l *lowering) split(x value) (k, m value) {
	if l.target.AVX512 {
		m = l.op(ir.Mantissa, x)
		return l.sub(l.op(ir.Exponent, x), l.op(ir.Exponent, m)), m
	}
	const offset = 1024 // keeps the exponent field of u positive
	zero, smallest, start := l.number(0), l.number(0x1p-1022), math.Float64bits(0.75)
	normal := l.op(ir.IfLess, x, smallest, l.mul(x, l.number(0x1p54)), x)
	u := l.op(ir.IntAdd, normal, l.bits(offset<<mantissaBits-start))
	m = l.op(ir.IntAdd, l.op(ir.And, u, l.bits(1<<mantissaBits-1)), l.bits(start))
	k = l.op(ir.Xor, l.shift(ir.ShiftRight, u, mantissaBits), l.number(rounder))
	k = l.sub(k, l.op(ir.IfLess, x, smallest, l.number(rounder+offset+54), l.number(rounder+offset)))
	k = l.op(ir.IfLess, x, l.number(math.Inf(1)), k, x)
	return l.op(ir.IfLess, zero, x, k, l.op(ir.IfEqual, x, zero, l.number(math.Inf(-1)), l.number(math.NaN()))), m
}

// log1p is log(u) + (1 + x - u) / u, where u is 1 + x rounded.
func (l *lowering) log1p(x value) value {
	one := l.number(1)
	u := l.add(x, one)
	correction := l.op(ir.Div, l.sub(x, l.sub(u, one)), u)
	correction = l.op(ir.IfEqual, correction, correction, correction, one) // NaN where log(u) is infinite
	return l.op(ir.IfEqual, u, one, x, l.add(l.log(u), correction))
}

func (l *lowering) sin(x value) value { return l.op(ir.IfEqual, x, l.number(0), x, l.sine(x, 0)) }
func (l *lowering) cos(x value) value { return l.sine(x, 1) }

// sine returns sin(x + quarters π/2): ±sin r or ±cos r, by the two low bits of the quadrant.
func (l *lowering) sine(x value, quarters float64) value {
	one := l.number(1)
	k, quadrant := l.round(x, 2/math.Pi, rounder+quarters)
	r := l.reduce(x, k, math.Pi/2, 1.2246467991473532e-16/2, -2.9947698097183397e-33/2)
	z := l.mul(r, r)
	sin, cos := l.fma(l.mul(r, z), l.polynomial(z, sinSeries...), r), l.fma(z, l.polynomial(z, cosSeries...), one)
	parity := l.op(ir.Xor, l.shift(ir.ShiftLeft, quadrant, 63), one)
	sign := l.op(ir.And, l.shift(ir.ShiftLeft, quadrant, 62), l.bits(signBit))
	return l.op(ir.Xor, l.op(ir.IfEqual, parity, one, sin, cos), sign)
}
