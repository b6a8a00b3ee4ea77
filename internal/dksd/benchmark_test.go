package dksd_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"msd/codegen"
	"msd/internal/dksd"
	"msd/internal/modeltest"
	"msd/runtime/objective"
	"msd/runtime/stein"
)

// heavyTailed returns draws of a multivariate Student-t with whole degrees of freedom.
func heavyTailed(d, n, freedom int) [][]float64 {
	random, columns := rand.New(rand.NewPCG(1, 0)), codegen.NewColumns(d, n)
	for i := range n {
		squares := 0.0
		for range freedom {
			squares += math.Pow(random.NormFloat64(), 2)
		}
		for _, column := range columns {
			column[i] = random.NormFloat64() / math.Sqrt(squares/float64(freedom))
		}
	}
	return columns
}

const (
	heavySource = "data x: real[d]\nparam mu: real[d] = 0.1\nparam sigma: positive = 1.2\nlet q = sum(((x - mu) / sigma)^2) / 5\n" +
		"logp = -(5 + d) / 2 * log1p(q)\ndiffusion = 1 + q\n"
	tanhSource = "data x: real[d]\nparam theta: real[d]\nlogp = -0.5 * dot(x, x) + 0.2 * x[1] * sum(x[i] for i in 3..d) + dot(theta, tanh(x))\n" +
		"diffusion = 1 / sqrt(1 + x^2)\nkernel(u, v) = gaussian(u, v, scale = 2)\n"
	machineSource = "data x: real[d]\nparam b: real[d]\nparam c: real[5]\nparam B: real[5, d] = [[0.4 * sin(i * j) for j in 1..d] for i in 1..5]\n" +
		"logp = dot(b, x) - 0.5 * dot(x, x) + sum(log(cosh(B @ x + c)))\nkernel(u, v) = imq(u, v, scale = 7)\n"
)

// BenchmarkObjective times a first evaluation with all its set-up, a later one, and the two parts of a standard error.
func BenchmarkObjective(b *testing.B) {
	for _, c := range []struct {
		name, source  string
		d, n, freedom int
	}{
		{"student", heavySource, 1, 300, 5},
		{"student", heavySource, 1, 20_000, 5},
		{"student", heavySource, 1, 1_000_000, 5},
		{"cauchy", heavySource, 1, 1_000_000, 1},
		{"matern", heavySource + "kernel(u, v) = matern52(u, v)", 1, 1_000_000, 5},
		{"student", heavySource, 2, 20_000, 5},
		{"student", heavySource, 2, 1_000_000, 5},
		{"cauchy", heavySource, 2, 1_000_000, 1},
		{"gaussian", heavySource + "kernel(u, v) = gaussian(u, v)", 2, 1_000_000, 5},
		{"matern", heavySource + "kernel(u, v) = matern52(u, v)", 2, 1_000_000, 5},
		{"student", heavySource, 5, 10_000, 5},
		{"tanh", tanhSource, 6, 20_000, 30},
		{"machine", machineSource, 20, 4_000, 30},
		{"machine", machineSource, 20, 12_000, 30},
	} {
		b.Run(fmt.Sprintf("%s/d=%d/n=%d", c.name, c.d, c.n), func(b *testing.B) {
			p := modeltest.Problem(b, c.source, map[string][][]float64{"x": heavyTailed(c.d, c.n, c.freedom)})
			theta, gradient, ctx := p.Start(), make([]float64, p.Layout.Size()), b.Context()
			var o objective.Objective
			start := func() {
				o = must(dksd.New(ctx, p, stein.NewOperator(p.Model, true)))
				must(o.Evaluate(ctx, theta, gradient))
			}
			b.Run("first", func(b *testing.B) {
				for b.Loop() {
					start()
				}
			})
			later := func(name string, method func()) {
				b.Run(name, func(b *testing.B) {
					start()
					for range 2 {
						theta[0] += 1e-6
						must(o.Evaluate(ctx, theta, gradient))
					}
					for b.Loop() {
						theta[0] += 1e-6
						method()
					}
				})
			}
			later("evaluate", func() { must(o.Evaluate(ctx, theta, gradient)) })
			later("hessian", func() { must(o.Hessian(ctx, theta)) })
			later("spread", func() { must(o.Spread(ctx, theta)) })
		})
	}
}
