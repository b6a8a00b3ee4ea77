package contrastive_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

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

func TestDifferencesOfWindowsAndPairsMatchTheirDefinition(t *testing.T) {
	for _, formula := range []string{
		"sum(softplus(dot(h[1..3], x[i..i + 2]) - h[4]) for i in 1..98)",
		"sum(x[i] * tanh(dot(h[1..3], x[i + 1..i + 3]) * x[i + 4]) for i in 1..96)",
		"sum(softplus(sum(reshape(h[1..4], 2, 2) * reshape(x, 10, 10)[i..i + 1, j..j + 1])) for i in 1..9 for j in 1..9)",
		"sum(cos([sum(h[k] * x[mod(i * k, 100) + 1] for k in 1..7) for i in 1..100]))",
		"sum(h[j - i] * (2 * x[i] - 1) * x[j] + x[i]^2 * x[j] / 9 for i in 1..7 for j in i + 1..7)",
		"sum(where(i < j, x[i] * x[j] * h[i] / (j - i), 0) for i in 1..7 for j in 1..7)",
		"sum(x[i] * x[j] * h[i] / (j - i) for i in 1..7 for j in i + 1..7)",
		"log(prod(2 + h[mod(i, 7) + 1] * x[i] for i in 1..30))",
	} {
		p := modeltest.Problem(t, "data x: integer(0, 2)[100]\nparam h: real[7]\nlogp = sum(h) * x[1] + "+formula, map[string][][]float64{"x": levels(100, 3, 2)})
		theta := modeltest.Normal(1, 1, 7, 0, 0.2)[0]
		obj, err := estimators(true)[1].Objective(ctx, p)
		require.NoError(t, err)
		got, err := obj.Evaluate(ctx, theta, make([]float64, len(theta)))
		require.NoError(t, err)
		assert.InEpsilon(t, flowByDefinition(p, theta), got, 1e-11, formula)
	}
}

// The first formula of each model is linear in its parameters, so its curvature is summed in blocks. The second is not, but is the same function.
func TestCurvatureInBlocks(t *testing.T) {
	for _, pair := range []string{"x[i] * x[j]", "(x[i] == x[j])"} {
		for _, estimator := range estimators(false) {
			var matrices []*mat.SymDense
			for _, coupling := range []string{"J[i, j]", "log1p(expm1(J[i, j]))"} {
				source := "data x: integer(0, 2)[12]\nparam J: real[12, 12]\nlogp = sum(" + coupling + " * " + pair + " for i in 1..12 for j in i + 1..12)"
				p := modeltest.Problem(t, source, map[string][][]float64{"x": levels(12, 40, 2), objective.Weight.Name: levels(1, 40, 3)})
				obj, err := estimator.Objective(ctx, p)
				require.NoError(t, err)
				theta := modeltest.Normal(1, 1, 66, 0, 0.2)[0]
				hessian, err := obj.Hessian(ctx, theta)
				require.NoError(t, err)
				metric, err := obj.Metric(ctx, theta)
				require.NoError(t, err)
				matrices = append(matrices, hessian, metric)
			}
			assert.True(t, mat.EqualApprox(matrices[2], matrices[0], 1e-10), "the Hessian of %s by %s", pair, estimator.Name)
			assert.True(t, mat.EqualApprox(matrices[3], matrices[1], 1e-10), "the metric of %s by %s", pair, estimator.Name)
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
