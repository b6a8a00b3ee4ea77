package vector

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func function(b *Builder, name string, x Value) Value {
	y, _ := b.Native(name, x)
	return y
}

// imqPairs is the one-dimensional Stein kernel of (1 + r²/scale²)^(-1/2), with its gradient in b.
// Row i is in the uniforms and rows j are the columns: x, b, m.
func imqPairs(b *Builder) {
	bi, mi, c, bj, mj := b.Uniform(1), b.Uniform(2), b.Uniform(3), b.Column(1), b.Column(2)
	r := b.Sub(b.Uniform(0), b.Column(0))
	cr := b.Mul(c, r)
	k := function(b, "rsqrt", b.Add(b.Const(1), b.Mul(cr, r)))
	k2 := b.Mul(k, k)
	k3 := b.Mul(k2, k)
	slope := b.Mul(cr, k3)
	curvature := b.Mul(k3, b.Sub(b.Mul(b.Mul(b.Const(3), c), k2), b.Mul(b.Const(2), c)))
	b.Sum(0, b.Add(b.Mul(k, bj), b.Mul(slope, mj)))
	b.Sum(1, b.Sub(b.Mul(curvature, mj), b.Mul(slope, bj)))
	b.AddTo(0, b.Sub(b.Mul(k, bi), b.Mul(slope, mi)))
	b.AddTo(1, b.Add(b.Mul(curvature, mi), b.Mul(slope, bi)))
}

// gaussianPairs is the same for a Gaussian kernel in six dimensions and a diagonal m, with both gradients.
func gaussianPairs(b *Builder) {
	const d = 6
	var r [d]Value
	var distance, k0 Value
	for a := range d {
		r[a] = b.Mul(b.Sub(b.Uniform(a), b.Column(a)), b.Uniform(3*d+a))
		distance = b.Add(distance, b.Mul(r[a], r[a]))
	}
	k := function(b, "exp", b.Mul(distance, b.Const(-0.5)))
	for a := range d {
		bi, mi, bj, mj := b.Uniform(d+a), b.Uniform(2*d+a), b.Column(d+a), b.Column(2*d+a)
		left, right := b.Sub(bi, b.Mul(mi, r[a])), b.Add(bj, b.Mul(mj, r[a]))
		k0 = b.Add(b.Add(k0, b.Mul(left, right)), b.Mul(mi, mj))
		b.Sum(a, b.Mul(k, right))
		b.AddTo(a, b.Mul(k, left))
		b.Sum(d+a, b.Mul(k, b.Sub(mj, b.Mul(right, r[a]))))
		b.AddTo(d+a, b.Mul(k, b.Add(mi, b.Mul(left, r[a]))))
	}
	b.Sum(2*d, b.Mul(k, k0))
}

// dual is a value with its derivatives in five parameters.
type dual [6]Value

// linear returns the dual with the given value whose derivatives are p x' + q y'.
func linear(b *Builder, value, p Value, x dual, q Value, y dual) dual {
	z := dual{value}
	for i := 1; i < len(z); i++ {
		z[i] = b.Add(b.Mul(p, x[i]), b.Mul(q, y[i]))
	}
	return z
}

// mixture is the score-matching objective of two Student-t components, and its gradient.
func mixture(b *Builder) {
	one := b.Const(1)
	add := func(x, y dual) dual { return linear(b, b.Add(x[0], y[0]), one, x, one, y) }
	mul := func(x, y dual) dual { return linear(b, b.Mul(x[0], y[0]), y[0], x, x[0], y) }
	chain := func(value, slope Value, x dual) dual { return linear(b, value, slope, x, zero, x) }
	number := func(c float64) dual { return dual{b.Const(c)} }
	inverse := func(x dual) dual {
		y := b.Div(one, x[0])
		return chain(y, b.Neg(b.Mul(y, y)), x)
	}
	parameter := func(k int) dual {
		x := dual{b.Uniform(k)}
		x[1+k] = one
		return x
	}
	var density, slope, curvature dual
	for c := range 2 {
		precision := parameter(2*c + 1)
		z := mul(add(dual{b.Column(0)}, parameter(2*c)), precision)
		base := add(number(1), mul(z, z))
		u := inverse(base)
		exponent := mul(number(-3), add(chain(function(b, "log", base[0]), u[0], base), mul(number(float64(c)), parameter(4))))
		e := function(b, "exp", exponent[0])
		weight, ratio := chain(e, e, exponent), mul(z, u)
		density = add(density, weight)
		slope = add(slope, mul(mul(weight, ratio), mul(number(-6), precision)))
		bend := add(mul(number(48), mul(ratio, ratio)), mul(number(-6), u))
		curvature = add(curvature, mul(mul(weight, bend), mul(precision, precision)))
	}
	share := inverse(density)
	score := mul(slope, share)
	for k, v := range add(mul(number(2), mul(curvature, share)), mul(number(-1), mul(score, score))) {
		b.Sum(k, v)
	}
}

// layers has three d×d matrix-vector products and two sums of outer products, with element-wise work between.
func layers(d int) func(*Builder) {
	return func(b *Builder) {
		x, hidden, delta := make([]Value, d), make([]Value, d), make([]Value, d)
		for i := range x {
			x[i] = b.Column(i)
		}
		for i, y := range b.MatVec(0, d, x) {
			hidden[i] = b.Div(y, b.Add(b.Const(1), b.Mul(y, y)))
		}
		score := b.MatVec(d*d, d, hidden)
		for i, y := range b.MatVec(0, d, score) {
			delta[i] = b.Mul(y, b.Sub(b.Const(1), b.Mul(hidden[i], hidden[i])))
			b.Sum(2*d*d, b.Mul(score[i], score[i]))
		}
		b.SumOuter(0, hidden, score)
		b.SumOuter(d*d, delta, x)
	}
}

func alignedNumbers(rng *rand.Rand, n int) []float64 {
	numbers := Aligned(n)
	copy(numbers, randomNumbers(rng, n))
	return numbers
}

func benchmarkRows(b *testing.B, build func(*Builder), rows, columns int) {
	b.Helper()
	rng := rand.New(rand.NewPCG(4, 4))
	var inputs, outputs [][]float64
	for range columns {
		inputs = append(inputs, alignedNumbers(rng, rows))
	}
	for range 12 {
		outputs = append(outputs, Aligned(min(rows, 2000)))
	}
	uniforms, sums := alignedNumbers(rng, 2*columns*columns+30), Aligned(2*columns*columns+30)
	uniforms[3] = 0.5
	builder := NewBuilder()
	build(builder)
	for _, backend := range Backends() {
		b.Run(fmt.Sprintf("rows=%d/%v", rows, backend), func(b *testing.B) {
			runner := newRunner(b, builder, backend)
			for b.Loop() {
				runner.Run(0, rows, inputs, uniforms, outputs, sums)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}

func BenchmarkIMQPairs(b *testing.B) {
	for _, rows := range []int{1, 255, 256, 1024} {
		benchmarkRows(b, imqPairs, rows, 3)
	}
}

func BenchmarkGaussianPairs(b *testing.B) {
	for _, rows := range []int{128, 1000} {
		benchmarkRows(b, gaussianPairs, rows, 18)
	}
}

func BenchmarkMixture(b *testing.B)   { benchmarkRows(b, mixture, 1e6, 1) }
func BenchmarkLayers16(b *testing.B)  { benchmarkRows(b, layers(16), 1e5, 16) }
func BenchmarkLayers300(b *testing.B) { benchmarkRows(b, layers(300), 2000, 300) }

func BenchmarkFunctions(b *testing.B) {
	for _, name := range []string{"rsqrt", "exp", "log", "tanh", "sin"} {
		b.Run(name, func(b *testing.B) {
			benchmarkRows(b, func(p *Builder) { p.Store(0, function(p, name, function(p, "abs", p.Column(0)))) }, 1024, 1)
		})
	}
}

func BenchmarkProducts(b *testing.B) {
	rng := rand.New(rand.NewPCG(5, 5))
	matrix := func(rows, cols int) Matrix { return Matrix{alignedNumbers(rng, rows*cols), rows, cols, cols} }
	run := func(name string, m, n, depth, flops int, product func(backend Backend)) {
		for _, backend := range Backends() {
			b.Run(fmt.Sprintf("%s/%dx%dx%d/%v", name, m, n, depth, backend), func(b *testing.B) {
				for b.Loop() {
					product(backend)
				}
				b.ReportMetric(float64(flops*b.N)/float64(b.Elapsed()), "Gflop/s")
			})
		}
	}
	for _, s := range [][2]int{{16, 256}, {101, 2000}, {301, 256}, {301, 10000}} {
		m, depth := s[0], s[1]
		c, x, y := matrix(m, m), matrix(m, depth), matrix(m, depth)
		run("MulAddNT", m, m, depth, 2*m*m*depth, func(backend Backend) { backend.MulAddNT(c, x, y) })
		run("GramAdd", m, m, depth, m*(m+1)*depth, func(backend Backend) { backend.GramAdd(c, x) })
	}
	for _, s := range [][3]int{{16, 256, 16}, {20, 256, 256}, {301, 301, 301}} {
		m, n, depth := s[0], s[1], s[2]
		c, x, y := matrix(m, n), matrix(m, depth), matrix(depth, n)
		run("MulAdd", m, n, depth, 2*m*n*depth, func(backend Backend) { backend.MulAdd(c, x, y) })
	}
}

func BenchmarkBuildAndCompile(b *testing.B) {
	for _, size := range []int{500, 500_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				newRunner(b, manyLive(size/4), Backends()[0])
			}
		})
	}
}
