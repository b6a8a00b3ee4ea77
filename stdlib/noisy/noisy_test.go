package noisy

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"msd/codegen"
	"msd/internal/modeltest"
	"msd/runtime/objective"
)

func build(t *testing.T, est objective.Estimator, source string, x [][]float64) (mean, *objective.Problem) {
	p := modeltest.Problem(t, source, map[string][][]float64{"x": x})
	obj, err := est.Objective(t.Context(), p)
	require.NoError(t, err)
	return obj.(mean), p
}

func value(t *testing.T, obj objective.Objective, theta ...float64) float64 {
	v, err := obj.Evaluate(t.Context(), theta, nil)
	require.NoError(t, err)
	return v
}

func noiseOf(obj mean, rows codegen.Rows) [][]float64 {
	return obj.noise.columns(objective.Sample{Rows: new(objective.Position).Number(rows)})
}

func TestSlicedFollowsItsFormula(t *testing.T) {
	const a, n = 0.7, 50
	x := modeltest.Normal(1, 2, n, 5, 1)
	obj, p := build(t, sliced, "data x: positive[2]\nparam a: real\nlogp = -a * x[1] * x[2]", x)
	v, want := noiseOf(obj, p.Sample.Rows), 0.0
	for row := range n {
		x1, x2 := x[0][row], x[1][row] // m = diag(x), so the flux is -a (x1² x2, x2² x1).
		require.Equal(t, 1.0, math.Abs(v[0][row]))
		want += (2*a*a*x1*x1*x2*x2 - 2*a*(4*x1*x2+v[0][row]*v[1][row]*(x1*x1+x2*x2))) / n
	}
	assert.InEpsilon(t, want, value(t, obj, a), 1e-12)
}

func TestDenoisingFollowsItsFormula(t *testing.T) {
	const a, sigma, n = 0.7, 0.3, 50
	x := modeltest.Normal(1, 1, n, 0, 1)
	obj, p := build(t, denoising, "const denoising_sd = 0.3\ndata x: real\nparam a: real\nlogp = -a * x^4 / 4", x)
	want := 0.0
	for row, e := range noiseOf(obj, p.Sample.Rows)[0] {
		for _, e := range []float64{e, -e} {
			y := x[0][row] + sigma*e
			gap := -a*y*y*y + e/sigma
			want += (gap*gap - e*e/(sigma*sigma)) / (2 * n) // Vincent's, less its constant
		}
	}
	assert.InEpsilon(t, want, value(t, obj, a), 1e-10)
	assert.Contains(t, obj.Traits().Note, "blurred by normal noise of sd 0.3,")
}

func TestDefaultNoiseIsInTheDataUnits(t *testing.T) {
	p := modeltest.Problem(t, "data x: real[2]\nparam a: real\nlogp = -a * dot(x, x)", map[string][][]float64{
		"x": {modeltest.Normal(1, 1, 5000, 1e6, 30)[0], modeltest.Normal(2, 1, 5000, 0, 0.002)[0]},
	})
	levels, err := noiseLevels(p)
	require.NoError(t, err)
	assert.InEpsilonSlice(t, []float64{3, 0.0002}, levels, 0.05)
}

// Both losses are quadratics in a, whose minimum and sandwich error follow from one Newton step.
func TestStandardErrorsIncludeTheNoise(t *testing.T) {
	const replicates, n = 400, 300
	for _, c := range []struct {
		objective.Estimator
		source string
		truth  float64
	}{
		{sliced, "data x: real[2]\nparam a: real\nlogp = -dot(x, x) / 2 + a * x[1] * x[2]", 0},
		{denoising, "const denoising_sd = 0.5\ndata x: real[2]\nparam a: real\nlogp = -a * dot(x, x) / 2", 1 / (1 + 0.5*0.5)},
	} {
		first, p := build(t, c.Estimator, c.source, modeltest.Normal(0, 2, n, 0, 1))
		var scores []float64
		for seed := range uint64(replicates) {
			p.Sample.Columns["x"] = modeltest.Normal(seed, 2, n, 0, 1)
			obj, slope := first.On(p.Sample), make([]float64, 1)
			_, err := obj.Evaluate(t.Context(), []float64{0}, slope)
			require.NoError(t, err)
			h, err := obj.Hessian(t.Context(), []float64{0})
			require.NoError(t, err)
			estimate := -slope[0] / h.At(0, 0)
			spread, err := obj.Spread(t.Context(), []float64{estimate})
			require.NoError(t, err)
			scores = append(scores, (estimate-c.truth)*h.At(0, 0)/math.Sqrt(spread.At(0, 0)/n))
		}
		centre, sd := stat.MeanStdDev(scores, nil)
		assert.InDelta(t, 0, centre, 0.15, c.Name)
		assert.InDelta(t, 1, sd, 0.1, c.Name)
	}
}

func TestEachBatchHasItsOwnNoise(t *testing.T) {
	obj, p := build(t, denoising, "data x: real\nparam a: real\nlogp = -a * x^2", modeltest.Normal(1, 1, 10, 0, 1))
	first := func(rows ...int) float64 {
		return noiseOf(obj, p.Sample.Pick(rows))[0][0]
	}
	once := first(0, 1, 2)
	assert.Equal(t, once, first(0, 1, 2))
	assert.NotEqual(t, once, first(1, 0, 2))
}

func TestDenoisingRefusesWhatNoiseWouldLeave(t *testing.T) {
	for statements, want := range map[string]string{
		"data x: positive[2]":                     "leave the domain positive",
		"data x: sphere[2]":                       "leave the domain sphere",
		"data x: count[2]":                        "count data cannot take",
		"data x: real[2]\nsupport = x[1]":         "leave the support",
		"data x: real[2]\nconst denoising_sd = 0": "must be a positive number",
	} {
		p := modeltest.Problem(t, statements+"\nparam a: real\nlogp = a * x[1]", map[string][][]float64{"x": {{1, 0}, {0, 1}}})
		_, err := denoising.Objective(t.Context(), p)
		assert.ErrorContains(t, err, want)
	}
}
