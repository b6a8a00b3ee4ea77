package minimise_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/internal/diagnose"
	"msd/internal/minimise"
	"msd/runtime/objective"
)

func TestFailuresAreNamed(t *testing.T) {
	d := seeded(1)
	normal := sample(300, func() float64 { return 3 + 2*d.NormFloat64() })
	uniform, far := sample(300, d.Float64), sample(300, func() float64 { return 1000 + d.student(3) })
	rounded := sample(300, func() float64 { return math.Round(2 * d.NormFloat64()) })
	for _, c := range []struct {
		method, model string
		data          columns
		cause         diagnose.Cause
		words         string
	}{
		{"sm", "param a: real\nparam b: real\nlogp = (a + b) * x - x^2 / 2", normal, diagnose.Unidentified, "a and b cannot be told apart"},
		{"sm", "param a: real = 1\nparam b: real = 2\nparam s: positive\nlogp = -log1p(((x - a * b) / s)^2)", normal, diagnose.Unidentified, "a and b cannot"},
		{"ksd", "param a: real\nparam b: real\nparam s: positive\nlogp = -((x - a - b) / s)^2", normal, diagnose.Unidentified, "a and b cannot"},
		{"sm", "param mu: real = 0\nlogp = -log(cosh(x - mu))", far, diagnose.Unidentified, "nothing about mu"},
		{"sm", "param a: positive\nparam b: real\nlogp = -a * x - b * x^2", normal, diagnose.Constraint, "a tends to 0"},
		{"sm", "param mu: interval(-1, 1)\nlogp = -(x - mu)^2 / 2", normal, diagnose.Constraint, "mu tends to 1"},
		{"sm", "param mu: interval(-1, 1)\nparam s: positive\nlogp = -3 * log1p(((x - mu) / s)^2 / 5)", normal, diagnose.Constraint, "mu tends to 1"},
		{"sm", "param w: simplex[2]\nlogp = -(x - w[1])^2 / 2", normal, diagnose.Constraint, "w[2] tends to 0"},
		{"sm", "param K: spd[2]\nlogp = -(x + K[1, 1])^2 - (K[2, 2] - 1)^2 * x^4 - K[2, 1] * x^3", normal, diagnose.Constraint, "K becomes singular"},
		{"sm", "param mu: real\nparam s: positive\nparam nu: positive\nlogp = -(nu + 1) / 2 * log1p(((x - mu) / s)^2 / nu)", uniform, diagnose.Runaway, "nu grows"},
		{"sm", "param mu: real = 0\nlogp = -2 * log1p((x - mu)^2 / 3)", far, diagnose.Runaway, "mu decreases"},
		{"ksd", "param mu: real = 0\nlogp = -2 * log1p((x - mu)^2 / 3)", far, diagnose.Runaway, "mu decreases"},
		{"sm", "param s: positive = 0.1\nlogp = log(exp(-x^2 / 8) + exp(-(x / s)^2 / 2) / s)", rounded, diagnose.Collapse, "s tends to 0"},
		{"dksd", "param mu: real = 15\nlogp = -(x - mu)^2 / 8\ndiffusion = exp(-(x - mu)^2 / 4)", normal, diagnose.Collapse, "diffusion shrinks"},
	} {
		j := newJob(t, c.method, "data x: real\n"+c.model, c.data)
		var start []float64
		if j.Model.Params[0].HasStart && len(j.Model.Params) == 1 { // to which a search would otherwise add its own
			start = j.Start()
		}
		result, err := minimise.From(t.Context(), j.Task, start)
		require.NoError(t, err)
		require.False(t, result.Converged(), c.model)
		assert.Equal(t, c.cause, result.Cause, "%s\n%s", c.model, result.Failure)
		assert.ErrorContains(t, result.Failure, c.words, c.model)
		assert.NotEmpty(t, result.Theta, "it keeps what it reached")
	}
}

// Two rows with opposite signs make the U-statistic's one product a² x₁ x₂ k negative.
func TestSaddleOfTheUStatistic(t *testing.T) {
	for _, named := range []bool{false, true} {
		j := newJob(t, "ksd", "data x: real\nparam a: real = 3\nlogp = -a * x^2 / 2", columns{"x": {{-1, 1}}})
		j.Named = named
		result := j.run(t)
		assert.Equal(t, diagnose.Saddle, result.Cause, result.Failure)
		assert.ErrorContains(t, result.Failure, `Statistic: "v"`)

		j.Statistic = objective.V
		j.build(t)
		j.converged(t)
	}
}
