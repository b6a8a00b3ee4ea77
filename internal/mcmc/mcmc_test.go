package mcmc_test

import (
	"context"
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"msd/codegen"
	"msd/internal/mcmc"
	"msd/internal/modeltest"
)

func sample(tb testing.TB, source string, given codegen.Rows, seed uint64) (*mcmc.Draws, error) {
	p := modeltest.Problem(tb, source, given.Columns)
	return mcmc.Sample(context.Background(), p.Model, mcmc.Request{Values: p.Layout.Values(p.Start()), Given: given, Seed: seed})
}

// A moment is a function of one draw, with its expectation.
type moment struct {
	of   func(x []float64) float64
	want float64
}

func mean(j int, want float64) moment { return moment{func(x []float64) float64 { return x[j] }, want} }

func product(i, j int, want float64) moment {
	return moment{func(x []float64) float64 { return x[i] * x[j] }, want}
}

// below is the probability that a coordinate is under a limit.
func below(j int, limit, want float64) moment {
	return moment{func(x []float64) float64 { return max(0, math.Copysign(1, limit-x[j])) }, want}
}

func (m moment) check(t *testing.T, columns [][]float64) {
	values, x := make([]float64, len(columns[0])), make([]float64, len(columns))
	for row := range values {
		for j := range x {
			x[j] = columns[j][row]
		}
		values[row] = m.of(x)
	}
	got, sd := stat.MeanStdDev(values, nil)
	assert.InDelta(t, m.want, got, 4.5*sd/math.Sqrt(float64(len(values))))
}

const (
	phi1       = 0.8413447460685429 // Φ(1)
	vonMises2  = 0.6977746579640081 // I₁(2) / I₀(2)
	studentAt1 = 0.8044988905221148 // the distribution function of t with 3 degrees of freedom
)

func cosine(j int, centre, want float64) moment {
	return moment{func(x []float64) float64 { return math.Cos(x[j] - centre) }, want}
}

var known = []struct {
	name, source string
	moments      []moment
}{
	{"normal", "data x: real\nlogp = -(x - 3)^2 / 8", []moment{mean(0, 3), product(0, 0, 13)}},
	{"offset", "data x: real\nparam m: real = 1e9\nlogp = -(x - m)^2 / 2", []moment{below(0, 1e9+1, phi1)}},
	{"tiny", "data x: real\nlogp = -2 * log(1 + (x / 1e-7)^2 / 3)", []moment{below(0, 1e-7, studentAt1)}},
	{"mixed units", "data x: real[2]\nlogp = -2 * log(1 + ((x[1] - 1e9) / 100)^2 / 3) - (x[2] / 1e-7)^2 / 2",
		[]moment{below(0, 1e9+100, studentAt1), below(1, 1e-7, phi1)}},
	{"cauchy", "data x: real\nlogp = -log(1 + x^2)", []moment{below(0, 1, 0.75), below(0, -100, math.Atan(0.01)/math.Pi)}},
	{"cauchy product", "data x: real[6]\nlogp = -sum(log(1 + x^2))", []moment{below(0, 1, 0.75), below(5, -30, math.Atan(1.0/30)/math.Pi)}},
	{"student vector", "data x: real[20]\nlogp = -23 / 2 * log(1 + sum(x^2) / 3)", []moment{below(7, 1, studentAt1)}},
	{"laplace", "data x: real[5]\nlogp = -sum(abs(x - 2))", []moment{mean(1, 2), product(4, 4, 6)}},
	{"cusp", "data x: real\nlogp = -sqrt(abs(x))", []moment{below(0, 1, 1-1/math.E)}},
	{"pole", "data x: real\nlogp = -0.4 * log(abs(x)) - abs(x)", []moment{product(0, 0, 0.6*1.6)}},
	{"funnel", "data x: real[3]\nlogp = -x[1]^2 / 8 - x[1] - (x[2]^2 + x[3]^2) / 2 * exp(-x[1])", []moment{mean(0, 0), product(0, 0, 4)}},
	{"flat top", "data x: real\nlogp = -x^20", []moment{product(0, 0, math.Gamma(0.15)/math.Gamma(0.05))}},
	{"ridge", "data x: real[2]\nlogp = -(x[1] + x[2] - 2e6)^2 / 8 - (x[1] - x[2])^2 / 2e-8", []moment{below(0, 1e6+1, phi1), below(1, 1e6+1, phi1)}},
	{"random walk", "data x: real[40]\nlogp = -x[1]^2 / 2 - sum((x[i + 1] - x[i])^2 for i in 1..39) / 2", []moment{product(39, 39, 40), product(9, 29, 10)}},
	{"banana", "data x: real[2]\nlogp = -x[1]^2 / 2 - 2 * (x[2] - x[1]^2)^2", []moment{mean(1, 1), product(1, 1, 3.25)}},
	{"far modes", "data x: real\nlogp = log(0.2 * exp(-(x + 500)^2 / 2) + 0.8 / 3 * exp(-(x - 40)^2 / 18))", []moment{below(0, -100, 0.2), below(0, 43, 0.2+0.8*phi1)}},
	{"narrow mode", "data x: real\nparam m: real = 7.3\nlogp = log(0.7 * exp(-x^2 / 2) + 3000 * exp(-((x - m) * 1e4)^2 / 2))", []moment{below(0, 7, 0.7)}},
	{"modes of two sizes", "data x: real[10]\nlogp = log(0.25 * exp(-sum((x + 9)^2) / 2) + 0.75 * 2^10 * exp(-2 * sum((x - 9)^2)))", []moment{below(3, 0, 0.25)}},
	{"modes on a ridge", "data x: real[4]\nlogp = logsumexp(-(x[1] - 300)^2 / 2, log(3) - (x[1] + 300)^2 / 2) - 1e6 * sum((x[i + 1] - 0.7 * x[i])^2 for i in 1..3)",
		[]moment{below(0, 0, 0.75)}},
	{"tilted wells", "data x: real[4]\nlogp = sum(log(exp(-(x + 8)^2 / 2) + 2 * exp(-(x - 8)^2 / 2)))", []moment{below(0, 0, 1.0/3), product(1, 2, 64.0/9)}},
	{"gamma", "data x: positive\nlogp = 2 * log(x) - x / 1e6", []moment{mean(0, 3e6), product(0, 0, 12e12)}},
	{"gamma with a pole", "data x: positive[2]\nlogp = sum(-0.9 * log(x) - x)", []moment{mean(0, 0.1), product(1, 1, 0.11)}},
	{"beta", "data x: interval(2, 5)\nlogp = log(x - 2) + 4 * log(5 - x)", []moment{mean(0, 2+3*2.0/7)}},
	{"beta with poles", "data x: interval(0, 1)\nlogp = -0.9 * log(x) - 0.95 * log(1 - x)", []moment{mean(0, 2.0/3)}},
	{"uniform", "data x: interval(-1, 3)\nlogp = 0 * x", []moment{mean(0, 1), product(0, 0, 7.0/3)}},
	{"torus", "data x: angle[2]\nlogp = 2 * cos(x[1] - 3)", []moment{cosine(0, 3, vonMises2), cosine(1, 0, 0), product(1, 1, math.Pi*math.Pi/3)}},
	{"axial", "data x: angle\nlogp = 500 * cos(2 * x) + cos(x)", []moment{{func(x []float64) float64 { return math.Round(math.Cos(x[0])) }, math.Tanh(1)}}},
	{"fisher", "data x: sphere[3]\nlogp = 5 * x[3]", []moment{mean(2, 1/math.Tanh(5)-0.2), mean(0, 0)}},
	{"tight fisher", "data x: sphere[3]\nlogp = 1e5 * (0.6 * x[1] + 0.8 * x[2])", []moment{product(2, 2, 1e-5)}},
	{"bingham", "data x: sphere[3]\nlogp = 200 * x[1]^2", []moment{below(0, 0, 0.5)}},
	{"girdle", "data x: sphere[3]\nlogp = -5000 * x[1]^2", []moment{product(0, 0, 1e-4), product(1, 1, 0.5)}},
	{"dirichlet", "data x: simplex[3]\nlogp = dot([-0.7, 1, 6.7], log(x))", []moment{mean(0, 0.03), mean(1, 0.2), product(1, 2, 2*7.7/110)}},
	{"ising chain", "data x: binary[8]\nlet s = 2 * x - 1\nlogp = 1.5 * sum(s[i] * s[i + 1] for i in 1..7)",
		[]moment{mean(0, 0.5), product(0, 7, (1+math.Pow(math.Tanh(1.5), 7))/4)}},
	{"ferromagnet", "data x: binary[20]\nlet s = 2 * x - 1\nlogp = sum(s)^2 / 2 + s[1] / 2", []moment{mean(5, 1/(1+math.Exp(-1)))}},
	{"poisson", "data x: count\nlogp = x * log(3) - lgamma(x + 1)", []moment{mean(0, 3), product(0, 0, 12), below(0, 0.5, math.Exp(-3))}},
	{"binomial", "data x: integer(0, 4)[2]\nlogp = sum(x * log(3) - lgamma(x + 1) - lgamma(5 - x))", []moment{mean(0, 3), product(0, 1, 9)}},
	{"millions", "data x: count\nlogp = x * log(3e6) - lgamma(x + 1)", []moment{mean(0, 3e6), below(0, 3e6+math.Sqrt(3e6), phi1)}},
	{"zero-inflated", "data x: count\nlogp = where(x == 0, log(0.4), log(0.6) + x * log(2000) - 2000 - lgamma(x + 1))", []moment{below(0, 0.5, 0.4), mean(0, 1200)}},
	{"zeta", "data x: integer(1, inf)\nlogp = -2 * log(x)", []moment{below(0, 1.5, 6/math.Pi/math.Pi)}},
	{"far window", "data x: count\nsupport = 1000 < x <= 1010\nlogp = 0 * x", []moment{mean(0, 1005.5), below(0, 1001.5, 0.1)}},
	{"box", "data x: interval([0, -inf, -inf], [inf, 2, inf])[3]\nlogp = x[2] - x[1] - (x[3] - 1e6)^2 / 2", []moment{mean(0, 1), mean(1, 1), below(2, 1e6+1, phi1)}},
	{"far disc", "data x: real[2]\nsupport = norm(x - 1e5) < 1\nlogp = 0 * x[1]", []moment{below(0, 1e5-0.5, 1.0/3-math.Sqrt(3)/4/math.Pi)}},
	{"pareto", "data x: positive\nparam m: positive = 3000\nsupport = x - m\nlogp = -2 * log(x)", []moment{below(0, 4000, 0.25)}},
	{"polygon", "data x: real[2]\nsupport = polygon(x, [[0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2]])\nlogp = 0 * x[1]", []moment{mean(0, 5.0/6), below(1, 1, 2.0/3)}},
	{"hole and island", "data x: real[2]\nconst c = [[0, 0], [1, 0], [1, 1], [0, 1]]\nsupport = [max(polygon(x, 3 * c), polygon(x, c + 4)), -polygon(x, c + 1)]\nlogp = 0 * x[1]",
		[]moment{below(0, 3.5, 8.0/9), below(1, 1, 1.0/3)}},
	{"coin", "data x: binary\nlogp = -x", []moment{mean(0, 1/(1+math.E))}},
}

func TestMomentsMatchKnownOnes(t *testing.T) {
	for _, c := range known {
		t.Run(c.name, func(t *testing.T) {
			const n = 20000
			draws, err := sample(t, c.source, codegen.Rows{N: n}, 1)
			require.NoError(t, err)
			assert.Empty(t, draws.Warnings(n))
			for _, m := range c.moments {
				m.check(t, draws.Columns)
			}
		})
	}
}

func TestImproperDensitiesAreRefused(t *testing.T) {
	for _, source := range []string{
		"data x: real\nlogp = x^2",
		"data x: real\nlogp = exp(x)",
		"data x: real\nlogp = x^3 / 100 - x^2",
		"data x: real\nlogp = tanh(x)",
		"data x: real\nlogp = log(1e-3 + exp(-x^2))",
		"data x: real\nlogp = -log(1 + x^2) / 2",
		"data x: real[2]\nlogp = -x[1]^2",
		"data x: real[2]\nlogp = -(x[1] - 2 * x[2])^2",
		"data x: real[2]\nlogp = 3 * x[1] * x[2] - sum(x^2)",
		"data x: real[3]\nlogp = -log(1 + sum(x^2))",
		"data x: positive\nlogp = -log(x) - x",
		"data x: positive\nlogp = -log(1 + x)",
		"data x: count\nlogp = -log(1 + x)",
		"data x: count\nlogp = x / 10",
		"data x: real\nsupport = x\nlogp = 0 * x",
		"data x: interval(0, 1)\nlogp = -1.5 * log(1 - x)",
		"data x: interval(-1, 1)\nlogp = -log(1 - x^2)",
		"data x: simplex[3]\nlogp = -1.2 * log(x[1])",
	} {
		_, err := sample(t, source, codegen.Rows{N: 100}, 1)
		assert.ErrorIs(t, err, mcmc.ErrImproper, source)
	}
}

func TestPoorMixingIsReported(t *testing.T) {
	for _, source := range []string{
		"data x: real[12]\nlogp = sum(log(exp(-(x + 8)^2 / 2) + 2 * exp(-(x - 8)^2 / 2)))",
		"data x: real[2]\nlogp = -x[1]^2 / 2 - 1e10 * (x[2] - x[1]^2)^2",
		"data x: binary[20]\nlet s = 2 * x - 1\nlogp = sum(s[i] for i in 1..10)^2 + sum(s[i] for i in 11..20)^2",
	} {
		draws, err := sample(t, source, codegen.Rows{N: 1000}, 1)
		require.NoError(t, err)
		assert.False(t, draws.Mixed, "%s %+v", source, draws.Diagnostics)
		assert.NotEmpty(t, draws.Warnings(1000))
	}
}

func TestLongerMovesCrossADeepFunnel(t *testing.T) {
	draws, err := sample(t, "data x: real[6]\nlogp = -x[1]^2 / 18 - 2.5 * x[1] - sum(x[2..6]^2) / 2 * exp(-x[1])", codegen.Rows{N: 1000}, 1)
	require.NoError(t, err)
	assert.True(t, draws.Mixed)
	below(0, 3, phi1).check(t, draws.Columns)
}

func TestEachRowOfCovariatesGetsItsOwnDraw(t *testing.T) {
	const n = 1000
	z := modeltest.Normal(1, 1, n, 0, 1)
	given := codegen.Rows{N: n, Columns: map[string][][]float64{"z": z}}
	draws, err := sample(t, "data x: real\ngiven z: real\nlet r = (x - 1000 * z) / exp(2 * z)\nlogp = log(exp(-(r + 20)^2 / 2) + 3 * exp(-r^2 / 2))", given, 1)
	require.NoError(t, err)
	assert.Empty(t, draws.Warnings(n))
	for row, z := range z[0] {
		draws.Columns[0][row] = (draws.Columns[0][row] - 1000*z) / math.Exp(2*z)
	}
	below(0, -10, 0.25).check(t, draws.Columns)
	below(0, 1, 0.25+0.75*phi1).check(t, draws.Columns)
}

func TestDrawsDependOnTheSeedAlone(t *testing.T) {
	draw := func(cores int, seed uint64) [][]float64 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		draws, err := sample(t, "data x: real[2]\nlogp = -sum(x^4)", codegen.Rows{N: 5000}, seed)
		require.NoError(t, err)
		return draws.Columns
	}
	assert.Equal(t, draw(1, 1), draw(3, 1))
	assert.NotEqual(t, draw(1, 1), draw(1, 2))
}

func BenchmarkSample(b *testing.B) {
	for _, c := range []struct {
		name, source string
		given        codegen.Rows
	}{
		{"student/1e3", "data x: real\nlogp = -3 * log(1 + x^2 / 5)", codegen.Rows{N: 1e3}},
		{"student/1e6", "data x: real\nlogp = -3 * log(1 + x^2 / 5)", codegen.Rows{N: 1e6}},
		{"sphere/1e5", "data x: sphere[3]\nlogp = 5 * x[3]", codegen.Rows{N: 1e5}},
		{"normal50/1e4", "data x: real[50]\nlogp = -sum(x^2) / 2 - sum(x)^2", codegen.Rows{N: 1e4}},
		{"normal300/1e3", "data x: real[300]\nlogp = -sum(x^2) / 2 - sum(x)^2", codegen.Rows{N: 1e3}},
		{"ising100/1e4", "data x: binary[100]\nlogp = sum(x[i] * x[i + 1] for i in 1..99) - sum(x)", codegen.Rows{N: 1e4}},
		{"regression/1e4", "data x: real\ngiven z: real\nlogp = -3 * log(1 + (x - z)^2 / 5)",
			codegen.Rows{N: 1e4, Columns: map[string][][]float64{"z": modeltest.Normal(1, 1, 1e4, 0, 1)}}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				_, err := sample(b, c.source, c.given, 1)
				require.NoError(b, err)
			}
		})
	}
}
