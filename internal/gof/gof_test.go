package gof_test

import (
	"context"
	"flag"
	"fmt"
	"math"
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
	cauchy     = null{"cauchy", "data x: real\nparam m: real\nparam s: positive\nlogp = -log(1 + ((x - m) / s)^2)", `{"m": 1, "s": 2}`}
	cauchyByCD = null{"cauchy-cd", cauchy.source + "\nmethod = cd", cauchy.truth}
	laplace    = null{"laplace", "data x: real\nparam m: real\nparam s: positive\nlogp = -abs(x - m) / s", `{"m": 1, "s": 2}`}
	gamma      = null{"gamma", "data x: positive\nparam a: real\nparam b: real\nlogp = (a - 1) * log(x) - b * x", `{"a": 3, "b": 2}`}
	graph      = null{"graph", "data x: real[3]\nparam m: real[3]\nparam K: symmetric[3]\nlogp = dot(m, x) - dot(x, K @ x) / 2",
		`{"m": [1, 0, 0], "K": [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]}`}
	fisher     = null{"fisher", "data x: sphere[3]\nparam m: sphere[3]\nparam k: positive\nlogp = k * dot(m, x)", `{"m": [0.6, 0, 0.8], "k": 4}`}
	vonMises   = null{"von-mises", "data x: angle\nparam m: angle\nparam k: positive\nlogp = k * cos(x - m)", `{"m": 3, "k": 2}`}
	dirichlet  = null{"dirichlet", "data x: simplex[3]\nparam a: real[3]\nlogp = dot(a - 1, log(x))", `{"a": [2, 3, 5]}`}
	regression = null{"regression", "data x: real\ngiven z: real\nparam a: real\nparam b: real\nparam s: positive\nlogp = -((x - a - b * z) / s)^2 / 2",
		`{"a": 1, "b": 2, "s": 0.5}`}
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
	if h == regression {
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
	model, at := h.compile(t)
	if !fixed {
		at = nil
	}
	var rejected, failed atomic.Int64
	data := h.draw(t, count, n)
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
		t.Skip("this takes minutes: run it with -samples 1000")
	}
	for _, h := range []null{normal, student, graph, gamma, cauchy, cauchyByCD, fisher, regression, laplace} {
		for _, n := range []int{40, 200} {
			for _, fixed := range []bool{true, false} {
				t.Run(fmt.Sprintf("%s/n=%d/fixed=%v", h.name, n, fixed), func(t *testing.T) {
					rate, failures := h.size(t, *samples, n, fixed)
					t.Logf("rejected %.1f%%; %d samples had no p-value", 100*rate, failures)
					assert.InDelta(t, 0.05, rate, 0.02+1e-9, "the aim is from 3 to 7 in 100; docs/testing-fit.md lists the misses")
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
	assert.GreaterOrEqual(t, float64(test.PValue), 0.1, "two of the 16 patterns of signs give the statistic itself")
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
