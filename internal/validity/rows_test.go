package validity_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/codegen"
	"msd/internal/modeltest"
	"msd/internal/validity"
	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/symbolic"
)

type columns = [][]float64

func line(row int) string { return fmt.Sprint("line ", row+1) }

func on(t *testing.T, model string, x columns) *objective.Problem {
	return modeltest.Problem(t, source(model), map[string]columns{"x": x})
}

func TestAdmit(t *testing.T) {
	for _, c := range []struct {
		domain     string
		x          columns
		onBoundary bool
		refusal    string
	}{
		{"real", columns{{-1, 0}}, false, ""},
		{"positive", columns{{1, 2}}, false, ""},
		{"positive", columns{{1, 0}}, true, ""},
		{"positive", columns{{1, -0.7, -2}}, false, "line 2: x = -0.7 is outside the domain positive"},
		{"positive[2]", columns{{1, 1, -1}, {1, -3, 1}}, false, "line 2: x[2] = -3 is outside"},
		{"interval(2, 5)", columns{{2, 5}}, true, ""},
		{"interval(2, 5)", columns{{3, 5.01}}, false, "line 2: x = 5.01 is outside the domain interval(2, 5)"},
		{"binary", columns{{0, 1}}, false, ""},
		{"binary", columns{{0, 0.5}}, false, "only 0 and 1"},
		{"integer(1, 6)", columns{{1, 3, 6}}, false, ""},
		{"integer(1, 6)", columns{{3, 2.5}}, false, "line 2: x = 2.5 is outside the domain integer(1, 6), which holds numbers from 1 to 6 in steps of 1"},
		{"sphere[2]", columns{{1.0009, 0}, {0, -1}}, false, ""},
		{"sphere[2]", columns{{1, 3}, {0, 4}}, false, "line 2: x = [3, 4] is outside the domain sphere[2]: its length is 5"},
		{"simplex[2]", columns{{0.5, 0}, {0.499, 1}}, true, ""},
		{"simplex[2]", columns{{40}, {60}}, false, "sums to 100"},
		{"simplex[2]", columns{{-0.1}, {1.1}}, false, "-0.1 is negative"},
	} {
		p := on(t, "data x: "+c.domain+"; param a: real; logp = a * sum(x)", c.x)
		onBoundary, err := validity.Admit(t.Context(), p.Model, p.Sample.Rows, line)
		if assert.Equal(t, c.onBoundary, onBoundary, c.domain); c.refusal == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, c.refusal)
		}
	}
}

func TestAdmitNormalisesAndChecksCovariates(t *testing.T) {
	x, z := columns{{0.6003}, {0.8004}}, columns{{1}}
	p := modeltest.Problem(t, source("data x: sphere[2]; given z: positive; param a: real; logp = a * z * x[1]"), map[string]columns{"x": x, "z": z})
	_, err := validity.Admit(t.Context(), p.Model, p.Sample.Rows, line)
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float64{0.6, 0.8}, slices.Concat(x...), 1e-15)
	z[0][0] = -1
	_, err = validity.Admit(t.Context(), p.Model, p.Sample.Rows, line)
	assert.ErrorContains(t, err, "line 1: z = -1 is outside")
}

func TestAdmitNamesTheFirstOfManyRows(t *testing.T) {
	x := slices.Repeat([]float64{1}, 1_000_000)
	x[400_000], x[999_999] = -1, -2
	p := on(t, "data x: positive; param a: real; logp = a * x", columns{x})
	_, err := validity.Admit(t.Context(), p.Model, p.Sample.Rows, line)
	assert.ErrorContains(t, err, "line 400001: x = -1")
}

// firstLoss returns the score matching term of the first row, at the start.
func firstLoss(t *testing.T, p *objective.Problem, rows codegen.Rows) float64 {
	loss, err := codegen.CompileMap(symbolic.Scalar(stein.NewOperator(p.Model, true).Loss()))
	require.NoError(t, err)
	out, err := loss.Run(t.Context(), p.Layout.Values(p.Start()), rows)
	require.NoError(t, err)
	return out[0][0]
}

func TestLimitsAreTaken(t *testing.T) {
	for _, c := range []struct {
		model string
		x     columns
		want  float64
	}{
		// (a - 1)² + 2 (a - 1), from m s = a - 1 - r x.
		{"data x: positive; param a: real = 3; param r: real = 1; logp = (a - 1) * log(x) - r * x", columns{{0, 1, 2}}, 8},
		{"data x: positive; param a: real = 3; logp = (a - 1) * log(x) - x", columns{{0, 1e-7, 2e-7}}, 8},
		{"data x: positive; param a: real = 3; logp = (a - 1) * log(x) - x; diffusion = 1 - exp(-x)", columns{{0, 1, 2}}, 8},
		{"data x: positive; param k: positive = 3; logp = weibull(x, k)", columns{{0, 1, 2}}, 8},
		{"data x: interval(2, 5); param b: real = 3; logp = (b - 1) * log(5 - x) + log(x - 2)", columns{{5, 3, 4}}, 8},
		// On the edge x = (t, 1 - t), m mᵀs has first entry 2 t² (1 - t)² (2/t), so the loss is 8 + 2 · 4 at t = 0.
		{"data x: simplex[2]; param a: real = 3; logp = (a - 1) * log(x[1])", columns{{0, 0.5}, {1, 0.5}}, 16},
		{"data x: real[2]; param mu: real[2] = [1, 2]; logp = -norm(x - mu)^3 - dot(x, x) / 2", columns{{1, 0, 3}, {2, 1, 0}}, 5 - 4},
		{"data x: real; param beta: positive = 3; logp = -abs(x)^beta - x", columns{{0, 1, 2}}, 1},
		// The singular set is the diagonal, so the coordinates must move apart. There s = (-1, -1), with divergence -2.
		{"data x: real[2]; param beta: positive = 3; logp = -abs(x[1] - x[2])^beta - dot(x, x) / 2", columns{{1, 0, 3}, {1, 1, 0}}, 2 - 4},
		// The density is (1 + r) exp(-r), with logp ≈ -r²/2.
		{"data x: real; param s: positive = 1; logp = symmetric_bessel(x, 2, 0, s)", columns{{0, 1, 2}}, -2},
		// logp ≈ -r² / (4 (ν - 1)) with ν = 1.8.
		{"data x: real; param s: positive = 1; logp = symmetric_bessel(x, 2.3, 0, s)", columns{{0, 1, 2}}, -1.25},
		// With P = Πx, ‖mᵀs‖² tends to P / x[1] = 0.21, and so does the divergence of the flux.
		{"data x: simplex[3]; param b: real[3] = 1; logp = dot(b, log(x)); diffusion = sqrt(prod(x)) * (diag(sqrt(x)) - outer(x, sqrt(x)))",
			columns{{0, 0.2}, {0.3, 0.3}, {0.7, 0.5}}, 3 * 0.21},
	} {
		p := on(t, c.model, c.x)
		before := slices.Concat(c.x...)
		sample, _, err := check(p, "dsm").TakeLimits(t.Context(), p.Start(), line)
		if assert.NoError(t, err, c.model) {
			assert.InDelta(t, c.want, firstLoss(t, p, sample.Rows), 1e-9, c.model)
			assert.Equal(t, c.x[0][1], sample.Columns["x"][0][1])
			assert.Equal(t, before, slices.Concat(p.Sample.Columns["x"]...), "the problem's own rows stay")
		}
		_, _, err = check(p, "dksd").TakeLimits(t.Context(), p.Start(), line)
		assert.NoError(t, err, c.model)
	}
}

func TestRowsWithoutLimitsAreNamed(t *testing.T) {
	for model, method := range map[string]string{
		"data x: positive; param a: real = 3; logp = (a - 1) * log(x) - x; diffusion = sqrt(x)": "dsm",
		"data x: positive; param a: real = 1; logp = (a - 1) * log(x) - x; diffusion = sqrt(x)": "dksd",
		"data x: positive; param s: positive; logp = lognormal(x, 0, s)":                        "sm",
		"data x: real; param s: positive; logp = symmetric_bessel(x, 0.6, 0, s)":                "ksd",
		"data x: real; param s: positive; logp = -abs(x)^1.875 / s":                             "sm",
	} {
		p := on(t, model, columns{{1, 0, 2}})
		_, _, err := check(p, method).TakeLimits(t.Context(), p.Start(), line)
		assert.ErrorContains(t, err, "line 2: at x = 0 the terms of "+method+" are not finite", model)
		assert.NotErrorAs(t, err, new(*validity.StartError), model)
	}
}

func TestALimitMayNotLastToTheEstimate(t *testing.T) {
	p := on(t, "data x: real; param beta: positive = 3; logp = -abs(x)^beta", columns{{1, 0, 2}})
	_, checker, err := check(p, "sm").TakeLimits(t.Context(), []float64{3}, line)
	require.NoError(t, err)
	_, failure := checker.After([]float64{2.5})
	require.NoError(t, failure)
	_, failure = checker.After([]float64{1.9})
	assert.ErrorContains(t, failure, "line 2: at x = 0")
}

func TestLimitsAtAVertexAndInTheKernel(t *testing.T) {
	for _, c := range []struct {
		model, method string
		x             columns
		estimate      []float64
	}{
		{"data x: simplex[3]; param b: real[3]; logp = dot(b, log(x)); diffusion = sqrt(prod(x)) * (diag(sqrt(x)) - outer(x, sqrt(x)))",
			"dsm", columns{{0, 0.2, 0.1}, {0, 0.3, 0.6}, {1, 0.5, 0.3}}, []float64{1, 2, 0.5}},
		{"data x: positive; param r: positive; logp = -r * x; kernel(u, v) = gaussian(sqrt(u), sqrt(v), 1)", "ksd", columns{{0, 1, 2}}, []float64{2}},
	} {
		p := on(t, c.model, c.x)
		sample, checker, err := check(p, c.method).TakeLimits(t.Context(), p.Start(), line)
		require.NoError(t, err)
		assert.Positive(t, sample.Columns["x"][0][0])
		assert.Less(t, sample.Columns["x"][0][0], 1e-9)
		_, failure := checker.After(c.estimate)
		assert.NoError(t, failure)
	}
}

func TestAStartOnARow(t *testing.T) {
	p := on(t, "data x: real[2]; param mu: real[2] = median(x); logp = -norm(x - mu)", columns{{0, 1, 2}, {3, 4, 5}})
	checker := check(p, "ksd")
	var start *validity.StartError
	_, _, err := checker.TakeLimits(t.Context(), p.Start(), line)
	require.ErrorAs(t, err, &start)
	assert.InDeltaSlice(t, []float64{1, 4}, start.Nearby, 0.01)
	_, _, err = checker.TakeLimits(t.Context(), start.Nearby, line)
	assert.NoError(t, err)
}

func TestLimitsInAStream(t *testing.T) {
	p := on(t, "data x: positive; param a: real = 3; logp = (a - 1) * log(x) - x", columns{{1, 2}})
	p.Sample.Stream = codegen.Rows{N: 2, Columns: map[string]columns{"x": {{0, 1}}}}
	sample, _, err := check(p, "sm").TakeLimits(t.Context(), []float64{3}, line)
	require.NoError(t, err)
	loss := math.NaN()
	require.NoError(t, sample.Batches(context.Background(), func(rows codegen.Rows) error {
		loss = firstLoss(t, p, rows)
		return nil
	}))
	assert.InDelta(t, 8, loss, 1e-12)
}
