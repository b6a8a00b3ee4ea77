package path_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"msd/internal/minimise"
	"msd/internal/modeltest"
)

// Each answer follows by hand from minimising ‖mu - (3, -2, 0.4, -0.3)‖² + penalty.
func TestPenaltiesHoweverWritten(t *testing.T) {
	soft, length := []float64{2.5, -1.5, 0, 0}, math.Hypot(3, 2)
	for penalty, want := range map[string][]float64{
		"sum(abs(mu))":                                      soft,
		"sum(abs(-2 * mu)) / 2 + 7":                         soft,
		"sum(sqrt(mu^2))":                                   soft,
		"sum(max(mu, -mu))":                                 soft,
		"sum(where(mu > 0, mu, -mu))":                       soft,
		"sum(abs(mu[i]) for i in 1..4)":                     soft,
		"abs(mu[1]) + abs(mu[2]) + abs(mu[3]) + abs(mu[4])": soft,
		"trace(abs(diag(mu)))":                              soft,
		"sum(abs(mu[i]) for i in 2..3)":                     {3, -1.5, 0, -0.3},
		"sum(abs(mu)) - abs(mu[3])":                         {2.5, -1.5, 0.4, 0},
		"dot([2, 6, 0, 0.2], abs(mu))":                      {2, 0, 0.4, -0.2},
		"sum(abs([2, -6, 0, 0.2] * mu))":                    {2, 0, 0.4, -0.2},
		"sum(abs(mu - [2.75, 0, 0.5, 1]))":                  {2.75, -1.5, 0.5, 0.2},
		"3 * sum(abs(mu - 1) + abs(mu + 1))":                {1, -1, 0.4, -0.3},
		"sum(max(mu, 0))":                                   {2.5, -2, 0, -0.3},
		"sum(mu^2)":                                         {1.5, -1, 0.2, -0.15},
		"norm(mu)^2":                                        {1.5, -1, 0.2, -0.15},
		"sum(abs(mu) + mu^2)":                               {1.25, -0.75, 0, 0},
		"2 * (norm([mu[1], mu[2]]) + norm([mu[3], mu[4]]))": {3 - 3/length, -2 + 2/length, 0, 0},
		"norm(mu) + 4 * sum(abs(mu))":                       {0.5, 0, 0, 0},
		"0 * sum(abs(mu))":                                  {3, -2, 0.4, -0.3},
	} {
		p := problem(t, means+"penalty = "+penalty, around(3, -2, 0.4, -0.3))
		result, err := minimise.Run(t.Context(), task(p, matching(t, p)))
		if assert.NoError(t, err, penalty) {
			assert.InDeltaSlice(t, want, result.Theta, 1e-10, penalty)
			assert.Equal(t, zeros(want), zeros(result.Theta), penalty)
			assertMinimum(t, p, rowByRow(p), result)
		}
	}
}

func TestPenaltiesThatAreRefused(t *testing.T) {
	for penalty, says := range map[string]string{
		"abs(mu[1] - mu[2])":              "ties mu[1] to mu[2]",
		"-sum(abs(mu))":                   "weight of -1",
		"sum(sqrt(abs(mu)))":              "a root of one",
		"sum(abs(mu)^0.3)":                "cusp",
		"sum(log(1 + abs(mu)))":           "inside another function",
		"sum(abs(mu))^2":                  "inside another function",
		"mu[1] * abs(mu[2])":              "multiplied by a parameter",
		"max(abs(mu))":                    "inside another",
		"sum(abs(exp(mu) - 1))":           "not of a parameter's entries",
		"norm(mu - 1)":                    "sum of their squares",
		"sum(sign(mu))":                   "sign is not smooth",
		"sum(where(mu > 0, 1, 0))":        "not straight lines that meet",
		"norm(mu) + norm([mu[1], mu[2]])": "in two norms",
	} {
		p := problem(t, means+"penalty = "+penalty, around(3, -2, 0.4, -0.3))
		_, err := minimise.Run(t.Context(), task(p, matching(t, p)))
		assert.ErrorContains(t, err, says, penalty)
		assert.ErrorContains(t, err, "model.msd:4", penalty)
	}
}

func TestPenalisedMinima(t *testing.T) {
	const student = "data x: real[4]\nparam mu: real[4]\nparam s: positive\nlogp = -4.5 * log(1 + sum((x - mu)^2) / s^2 / 5)\n"
	spd := strings.Replace(gaussian, "symmetric", "spd", 1)
	shifted, collinear := modeltest.Normal(6, 4, 500, 0, 1), modeltest.Normal(6, 20, 300, 0, 0.05)
	floats.AddConst(3, shifted[0])
	for k := 1; k < len(collinear); k++ {
		floats.Add(collinear[k], collinear[k-1])
		floats.Scale(20, collinear[k-1])
	}
	for _, c := range []struct {
		source, solver string
		x              [][]float64
		hasZeros       bool
	}{
		{gaussian + lasso, minimise.CoordinateDescent, chain(6, 40, 300), true},
		{gaussian + lasso, minimise.CoordinateDescent, collinear, true},
		{spd + lasso, minimise.CoordinateDescent, chain(6, 6, 300), true},
		{truncated + lasso, minimise.CoordinateDescent, positive(chain(6, 12, 300)), true},
		{gaussian + "penalty = 0.1 * sum(abs(offdiag(K))) + 0.2 * sum(K^2)", minimise.CoordinateDescent, chain(6, 30, 12), true},
		{gaussian + "penalty = 1.5 * sum(abs(offdiag(K)))", minimise.CoordinateDescent, chain(6, 30, 25), true},
		{gaussian + "penalty = norm(eta) + 0.5 * norm(offdiag(K))", minimise.CoordinateDescent, chain(6, 8, 300), true},
		{"data x: real[4]\nparam W: real[2, 4]\nlogp = dot(W[1], x) + dot(W[2], sin(x)) - sum(x^2) / 2\n" +
			"penalty = 0.4 * sum(norm(transpose(W)[j]) for j in 1..4)", minimise.CoordinateDescent, shifted, true},
		{spd + "penalty = 0.3 * sum(abs(offdiag(K))) - 0.2 * logdet(K)", minimise.ProximalNewton, chain(6, 5, 300), true},
		{student + "penalty = 0.3 * sum(abs(mu))", minimise.ProximalNewton, shifted, true},
		{student + "penalty = 0.1 * sum(mu^2) + log(s)^2", standard.Name, shifted, false},
		{student + "penalty = 0.1 * sum(sqrt(mu^2 + 0.01))", standard.Name, shifted, false},
		{gaussian + "penalty = 0.1 * sum(abs(K)^3)", standard.Name, chain(6, 3, 300), false},
		{gaussian + "penalty = 0.1 * sum(K^2)", minimise.ClosedForm, chain(6, 10, 6), false},
	} {
		t.Run(c.solver, func(t *testing.T) {
			p := problem(t, c.source, c.x)
			result := fitted(t, p)
			require.Equal(t, c.solver, result.Solver, c.source)
			assertMinimum(t, p, rowByRow(p), result)
			assert.Equal(t, c.hasZeros, zeros(result.Theta) > 0, c.source)
		})
	}
}
