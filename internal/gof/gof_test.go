package gof_test

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"msd"
	"msd/internal/modeltest"
	"msd/internal/parallel"
)

var samples = flag.Int("samples", 0, "measure the size of the test on this many samples from each model")

var ctx = context.Background()

// A null is a model with its true values.
type null struct{ name, source, truth string }

var (
	normal     = null{"normal", "data x: real\nparam m: real\nparam s: positive\nlogp = -((x - m) / s)^2 / 2", `{"m": 1, "s": 2}`}
	student    = null{"student", "data x: real\nparam m: real\nparam s: positive\nlogp = -2 * log(1 + ((x - m) / s)^2 / 3)", `{"m": 1, "s": 2}`}
	cauchyByCD = null{"cauchy-cd", "data x: real\nparam m: real\nparam s: positive\nlogp = -log(1 + ((x - m) / s)^2)\nmethod = cd", `{"m": 1, "s": 2}`}
	gamma      = null{"gamma", "data x: positive\nparam a: real\nparam b: real\nlogp = (a - 1) * log(x) - b * x", `{"a": 3, "b": 2}`}
	graph      = null{"graph", "data x: real[3]\nparam m: real[3]\nparam K: symmetric[3]\nlogp = dot(m, x) - dot(x, K @ x) / 2",
		`{"m": [1, 0, 0], "K": [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]}`}
	fisher     = null{"fisher", "data x: sphere[3]\nparam m: sphere[3]\nparam k: positive\nlogp = k * dot(m, x)", `{"m": [0.6, 0, 0.8], "k": 4}`}
	vonMises   = null{"von-mises", "data x: angle\nparam m: angle\nparam k: positive\nlogp = k * cos(x - m)", `{"m": 3, "k": 2}`}
	dirichlet  = null{"dirichlet", "data x: simplex[3]\nparam a: real[3]\nlogp = dot(a - 1, log(x))", `{"a": [2, 3, 5]}`}
	regression = null{"regression", "data x: real\ngiven z: real\nparam a: real\nparam b: real\nparam s: positive\nlogp = -((x - a - b * z) / s)^2 / 2",
		`{"a": 1, "b": 2, "s": 0.5}`}
	mixture  = null{"mixture", "data x: real\nparam w: interval(0, 1)\nparam m: real[2] = [0, 10]\nlogp = logsumexp(log([w, 1 - w]) - (x - m)^2 / 2)", `{"w": 0.3, "m": [0, 10]}`}
	disc     = null{"disc", "data x: real[2]\nparam m: real[2]\nsupport = 1 - sum(x^2)\nlogp = -sum((x - m)^2)", `{"m": [0.5, 0]}`}
	poisson  = null{"poisson", "data x: count\nparam a: real\nlogp = a * x - lgamma(x + 1)", `{"a": 1}`}
	ising    = null{"ising", "data x: binary[6]\nparam h: real\nparam J: real\nlogp = h * sum(x) + J * sum(x[i] * x[i + 1] for i in 1..5)", `{"h": -1, "J": 1}`}
	logistic = null{"logistic", "data x: binary\ngiven z: real\nparam a: real\nparam b: real\nlogp = x * (a + b * z)", `{"a": 0.5, "b": 1}`}
)

func (h null) compile(tb testing.TB) (*msd.Model, msd.Values) {
	model, err := msd.Compile(h.name+".msd", h.source)
	require.NoError(tb, err)
	truth, _, err := model.At(h.truth, msd.Options{})
	require.NoError(tb, err)
	return model, truth
}

// draw returns count samples of n rows.
func (h null) draw(tb testing.TB, count, n int) (all []msd.Data) {
	model, truth := h.compile(tb)
	var covariates msd.Data
	if strings.Contains(h.source, "given z") {
		covariates = msd.FromMatrix(mat.NewDense(n, 1, modeltest.Normal(1, 1, n, 0, 1)[0]), "z")
	}
	draws, err := model.Sample(ctx, covariates, truth, count*n, msd.Options{Seed: 1})
	require.NoError(tb, err)
	rows := draws.Dense()
	for k := range count {
		all = append(all, msd.FromMatrix(rows.Slice(k*n, (k+1)*n, 0, len(draws.Names)), draws.Names...))
	}
	return all
}

// size returns the fraction of the samples with a p-value that the 5% test rejects, and how many have none.
func (h null) size(t *testing.T, count, n int, fixed bool) (rate float64, failures int) {
	return h.rejects(t, h.draw(t, count, n), fixed)
}

// rejects does the same for any samples.
func (h null) rejects(t *testing.T, data []msd.Data, fixed bool) (rate float64, failures int) {
	model, at := h.compile(t)
	if !fixed {
		at = nil
	}
	var rejected, failed atomic.Int64
	count := len(data)
	require.NoError(t, parallel.For(ctx, count, func(k int) error {
		if test, err := model.Test(ctx, data[k], at, msd.Options{Seed: uint64(k)}); err != nil {
			t.Log(err)
			failed.Add(1)
		} else if test.PValue <= 0.05 {
			rejected.Add(1)
		}
		return nil
	}))
	return float64(rejected.Load()) / float64(count-int(failed.Load())), int(failed.Load())
}

func TestSizeIsNearFivePercent(t *testing.T) {
	for _, fixed := range []bool{true, false} {
		rate, failures := gamma.size(t, 200, 30, fixed)
		assert.Zero(t, failures)
		assert.InDelta(t, 0.05, rate, 0.04)
	}
}

func TestSizeInFull(t *testing.T) {
	if *samples == 0 {
		t.Skip("this takes minutes: run it with -samples 300")
	}
	for _, h := range []null{normal, student, graph, gamma, cauchyByCD, fisher, regression, disc, poisson, ising, logistic} {
		for _, n := range []int{40, 200} {
			for _, fixed := range []bool{true, false} {
				t.Run(fmt.Sprintf("%s/n=%d/fixed=%v", h.name, n, fixed), func(t *testing.T) {
					rate, failures := h.size(t, *samples, n, fixed)
					t.Logf("rejected %.1f%%; %d samples had no p-value", 100*rate, failures)
					assert.Less(t, rate, 0.05+3*math.Sqrt(0.05*0.95/float64(*samples)))
				})
			}
		}
	}
}

func TestWrongModelsAreRejected(t *testing.T) {
	model, _ := normal.compile(t)
	test, err := model.Test(ctx, student.draw(t, 1, 500)[0], nil, msd.Options{})
	require.NoError(t, err)
	assert.Less(t, float64(test.PValue), 0.01)

	for h, wrong := range map[null]string{
		normal: `{"m": 1.6, "s": 2}`, gamma: `{"a": 4, "b": 2}`, fisher: `{"m": [0, 0, 1], "k": 4}`,
		vonMises: `{"m": 2.6, "k": 2}`, dirichlet: `{"a": [3, 3, 5]}`, regression: `{"a": 1, "b": 2.3, "s": 0.5}`,
	} {
		model, at := null{h.name, h.source, wrong}.compile(t)
		test, err := model.Test(ctx, h.draw(t, 1, 400)[0], at, msd.Options{})
		require.NoError(t, err)
		assert.Less(t, float64(test.PValue), 0.01, h.name)
	}
}

// An alternative is a model with rows that it does not describe.
type alternative struct {
	null
	fixed bool
	n     int
	row   func(random *rand.Rand) []float64
}

func (a alternative) power(t *testing.T, count int) float64 {
	var data []msd.Data
	for seed := range count {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		var numbers []float64
		for range a.n {
			numbers = append(numbers, a.row(random)...)
		}
		rows := mat.NewDense(a.n, len(numbers)/a.n, numbers)
		if strings.Contains(a.source, "given z") {
			data = append(data, msd.FromMatrix(rows, "x", "z"))
		} else {
			data = append(data, msd.FromMatrix(rows))
		}
	}
	rate, _ := a.rejects(t, data, a.fixed)
	return rate
}

func chance(random *rand.Rand, p float64) float64 { return math.Floor(random.Float64() + p) }

func logNormal(random *rand.Rand) []float64 { return []float64{math.Exp(0.8 * random.NormFloat64())} }

// skewedBeside returns an exponential column, beside a normal one in the given unit.
func skewedBeside(unit float64) func(*rand.Rand) []float64 {
	return func(random *rand.Rand) []float64 { return []float64{random.ExpFloat64(), unit * random.NormFloat64()} }
}

var (
	plane = null{source: "data x: real[2]\nparam m: real[2]\nparam s: positive[2]\nlogp = -sum(((x - m) / s)^2) / 2", truth: `{"m": [0, 0], "s": [1, 1]}`}

	alternatives = map[string]alternative{
		"weight 0.45 for 0.3": {mixture, true, 300, func(random *rand.Rand) []float64 {
			return []float64{10*chance(random, 0.55) + random.NormFloat64()}
		}},
		"log-normal for gamma":         {gamma, false, 300, logNormal},
		"skewed column":                {plane, false, 100, skewedBeside(1)},
		"skewed column, unequal units": {plane, false, 100, skewedBeside(1000)},
		"geometric for Poisson":        {poisson, false, 100, func(random *rand.Rand) []float64 { return []float64{math.Floor(3 * random.ExpFloat64())} }},
		"ring for chain": {ising, false, 300, func(random *rand.Rand) []float64 {
			x := []float64{chance(random, 0.5), chance(random, 0.5), chance(random, 0.5), chance(random, 0.5), chance(random, 0.5)}
			return append(x, math.Abs(x[0]-chance(random, 0.3)))
		}},
		"curved for straight logit": {logistic, false, 300, func(random *rand.Rand) []float64 {
			z := random.NormFloat64()
			return []float64{chance(random, 1/(1+math.Exp(1-z*z))), z}
		}},
		"ring for disc": {disc, false, 200, func(random *rand.Rand) []float64 {
			sin, cos := math.Sincos(2 * math.Pi * random.Float64())
			radius := math.Pow(random.Float64(), 1./3)
			return []float64{radius * cos, radius * sin}
		}},
	}
)

func TestPower(t *testing.T) {
	for name, a := range alternatives {
		t.Run(name, func(t *testing.T) {
			rate := a.power(t, max(1, *samples))
			t.Logf("rejected %.0f%%", 100*rate)
			assert.Greater(t, rate, 0.7)
		})
	}
}

func TestMissingComponentIsRejected(t *testing.T) {
	model, at := mixture.compile(t)
	test, err := model.Test(ctx, msd.FromMatrix(mat.NewDense(50, 1, modeltest.Normal(1, 1, 50, 0, 1)[0])), at, msd.Options{})
	require.NoError(t, err)
	assert.Greater(t, float64(test.Kernel.PValue), 0.05)
	assert.Less(t, float64(test.PValue), 0.01)
}

// On positive data the default is the kernel on the logarithms, and a unit changes nothing.
func TestDefaultKernelIsFreeOfUnits(t *testing.T) {
	statistic := func(source string, unit float64) float64 {
		model, err := msd.Compile("m.msd", source)
		require.NoError(t, err)
		rows := mat.NewDense(50, 1, modeltest.Normal(1, 1, 50, 0, 1)[0])
		rows.Apply(func(_, _ int, z float64) float64 { return unit * math.Exp(z) }, rows)
		test, err := model.Test(ctx, msd.FromMatrix(rows), nil, msd.Options{})
		require.NoError(t, err)
		return float64(test.Statistic)
	}
	want := statistic("data x: positive\nlogp = -x\nkernel(u, v) = imq(log(u), log(v))", 1)
	assert.InEpsilon(t, want, statistic("data x: positive\nlogp = -x", 1), 1e-9)
	assert.InEpsilon(t, want, statistic("data x: positive\nlogp = -x / 1000", 1000), 1e-9)
}

// The Stein test needs no integral, and the comparison needs no integration by parts.
func TestOnePartMayStandAlone(t *testing.T) {
	rows := msd.FromMatrix(mat.NewDense(50, 1, modeltest.Normal(1, 1, 50, 0, 1)[0]))
	run := func(logp string) *msd.Test {
		model, err := msd.Compile("m.msd", "data x: real\nlogp = "+logp)
		require.NoError(t, err)
		test, err := model.Test(ctx, rows, nil, msd.Options{})
		require.NoError(t, err)
		return test
	}
	improper := run("-log(1 + x^2) / 4")
	assert.Nil(t, improper.Draws)
	assert.Contains(t, strings.Join(improper.Warnings, ""), "not compared with draws")
	jump := run("-x^2 / 2 + 3 * (x > 0)")
	assert.Nil(t, jump.Kernel)
	assert.Less(t, float64(jump.PValue), 0.01)
}

// For N(0, 1) and a Gaussian kernel of scale 1, k⁰(x, y) = (x y + 1 - 2 (x - y)²) exp(-(x - y)² / 2).
func TestStatisticMatchesItsFormula(t *testing.T) {
	model, err := msd.Compile("m.msd", "data x: real\nlogp = -x^2 / 2\nkernel(u, v) = gaussian(u, v, scale = 1)")
	require.NoError(t, err)
	x, want := []float64{-1, 0.3, 0.5, 2}, 0.0
	for i, a := range x {
		for _, b := range x[:i] {
			want += (a*b + 1 - 2*(a-b)*(a-b)) * math.Exp(-(a-b)*(a-b)/2) / 6
		}
	}
	test, err := model.Test(ctx, msd.FromMatrix(mat.NewDense(4, 1, x)), nil, msd.Options{})
	require.NoError(t, err)
	assert.InEpsilon(t, want, float64(test.Statistic), 1e-12)
	assert.GreaterOrEqual(t, float64(test.Kernel.PValue), 0.1, "two of the 16 patterns of signs give the statistic itself")
}

func TestWeightsEqualRepeatedRows(t *testing.T) {
	model, truth := normal.compile(t)
	var weighted, repeated []float64
	for k, x := range modeltest.Normal(1, 1, 60, 1, 2)[0] {
		weighted = append(weighted, x, float64(1+k%2))
		repeated = append(repeated, []float64{x, x}[:1+k%2]...)
	}
	counted := msd.FromMatrix(mat.NewDense(60, 2, weighted), "x", "w")
	counted.Weights = "w"
	for _, at := range []msd.Values{truth, nil} {
		want, err := model.Test(ctx, msd.FromMatrix(mat.NewDense(90, 1, repeated)), at, msd.Options{})
		require.NoError(t, err)
		got, err := model.Test(ctx, counted, at, msd.Options{})
		require.NoError(t, err)
		assert.InEpsilon(t, float64(want.Statistic), float64(got.Statistic), 1e-6)
		assert.Equal(t, want.PValue, got.PValue)
	}
}

// A fit leaves an offset in a covariate, and a penalty that it hardly feels, without effect. So must the replicates.
func TestOffsetsAndPenaltiesLeaveThePValue(t *testing.T) {
	rows := mat.DenseCopyOf(regression.draw(t, 1, 100)[0].Matrix)
	run := func(source string) *msd.Test {
		model, err := msd.Compile("m.msd", source)
		require.NoError(t, err)
		test, err := model.Test(ctx, msd.FromMatrix(rows, "x", "z"), nil, msd.Options{})
		require.NoError(t, err)
		return test
	}
	want := run(regression.source)
	others := []*msd.Test{run(regression.source + "\npenalty = 1e-4 * abs(b)")}
	for row := range 100 {
		rows.Set(row, 1, rows.At(row, 1)+1e8)
	}
	for _, got := range append(others, run(regression.source)) {
		assert.InDelta(t, float64(want.Statistic), float64(got.Statistic), 1e-5)
		assert.InDelta(t, float64(want.PValue), float64(got.PValue), 0.25)
	}
}

func BenchmarkTest(b *testing.B) {
	for _, h := range []null{student, graph, regression} {
		model, truth := h.compile(b)
		for _, n := range []int{200, 10000} {
			for _, at := range []msd.Values{truth, nil} {
				b.Run(fmt.Sprintf("%s/n=%d/fixed=%v", h.name, n, at != nil), func(b *testing.B) {
					data := h.draw(b, 1, n)[0]
					for b.Loop() {
						test, err := model.Test(ctx, data, at, msd.Options{})
						require.NoError(b, err)
						b.ReportMetric(float64(test.Replicates), "replicates")
					}
				})
			}
		}
	}
}
