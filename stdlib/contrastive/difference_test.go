package contrastive_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/codegen"
	"msd/internal/modeltest"
	"msd/runtime/objective"
	"msd/symbolic"
)

// levels returns d columns of n whole numbers from 0 to top.
func levels(d, n, top int) [][]float64 {
	random, columns := rand.New(rand.NewPCG(1, 2)), codegen.NewColumns(d, n)
	for _, column := range columns {
		for row := range column {
			column[row] = float64(random.IntN(top + 1))
		}
	}
	return columns
}

// flowByDefinition evaluates logp afresh at every neighbour of every row.
func flowByDefinition(p *objective.Problem, theta []float64) (mean float64) {
	space, values := p.Model.Data.Space, p.Layout.Values(theta)
	model := symbolic.NewEvaluator(symbolic.Scalar(p.Model.LogP), symbolic.Scalar(p.Model.InSupport()))
	at := func(x []float64) (logp float64, inside bool) {
		values["x"] = x
		results := model.Run(values)
		return results[0][0], results[1][0] != 0
	}
	for row := range p.Sample.N {
		x := p.Sample.Row(row)["x"]
		here, _ := at(x)
		for j := range x {
			for _, direction := range space.Directions() {
				next := slices.Clone(x)
				next[j] = space.Next(x[j], direction)
				if there, inside := at(next); inside && next[j] != x[j] {
					mean += math.Exp((there-here)/2) / float64(p.Sample.N*len(x)*len(space.Directions()))
				}
			}
		}
	}
	return mean
}

func TestDifferencesMatchTheirDefinition(t *testing.T) {
	formulas := []string{
		"dot(x, J @ x) + dot(h, x)",
		"dot(x, W @ x) - sum(lgamma(x + 1))",
		"sum(sum(J[i, k] * where(x[i] == x[k], 1, 0) for k in 1..4) for i in 1..4)",
		"sum(h[i] * cos(x[i] - 2 * x[i + 1]) + x[i] * x[i + 1]^2 / 9 for i in 1..3)",
		"sum(softplus(W @ x + h)) + dot(h, x)^3 / 50",
		"dot(sqrt(x), J @ sqrt(x)) + sum(where(x > 0, h * log(x), 0))",
		"logsumexp(W @ x) - log(1 + sum(x^2)) + max(x) * h[1]",
		"h[1] * x[1] * x[2] * x[3] + tanh(h[2] * x[1] - x[4]) + 1 / (1 + x[2])",
		"sum(h[1] * (reshape(x, 2, 2) == roll(reshape(x, 2, 2), 1, axis = 2)) + h[2] * cos(reshape(x, 2, 2) - 2 * transpose(reshape(x, 2, 2))))",
		"sum(tanh(reshape([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1]] @ x, 2, 2) * h[1]))",
		"h[1] * logdet(eye(4) + outer(x, x))",
		"dot(h, x) + h[1] * log(9 - sum(x))\nsupport = 9 - sum(x)",
	}
	for _, formula := range formulas {
		for domain, top := range map[string]int{"binary": 1, "count": 2, "integer(0, 2)": 2} {
			source := "data x: " + domain + "[4]\nparam J: symmetric[4]\nparam W: real[4, 4]\nparam h: real[4]\nlogp = (sum(J) + sum(W) + sum(h)) * x[1] + " + formula
			p := modeltest.Problem(t, source, map[string][][]float64{"x": levels(4, 30, top)})
			theta := modeltest.Normal(1, 1, p.Layout.Size(), 0, 0.2)[0]
			obj, err := estimators(true)[1].Objective(ctx, p)
			require.NoError(t, err)
			gradient := make([]float64, len(theta))
			got, err := obj.Evaluate(ctx, theta, gradient)
			require.NoError(t, err)
			assert.InEpsilon(t, flowByDefinition(p, theta), got, 1e-11, "%s: %s", domain, formula)
			assert.False(t, slices.ContainsFunc(gradient, math.IsNaN), "%s: %s", domain, formula)
		}
	}
}

// Trying each site in turn would take 100² times the work of logp, which is past the limit of a program.
func TestLocalTermsOfALatticeStayLocal(t *testing.T) {
	const side, coupling = 100, 0.5
	source := "data x: integer(0, 2)[100, 100]\nparam J: real\nlogp = J * sum((x == roll(x, 1, axis = 1)) + (x == roll(x, 1, axis = 2)))"
	p := modeltest.Problem(t, source, map[string][][]float64{"x": codegen.NewColumns(side*side, 1)})
	obj, err := estimators(true)[1].Objective(ctx, p)
	require.NoError(t, err)
	got, err := obj.Evaluate(ctx, []float64{coupling}, nil)
	require.NoError(t, err)
	assert.InEpsilon(t, math.Exp(-4*coupling/2), got, 1e-11, "any step from a lattice of one colour breaks four bonds")
}
