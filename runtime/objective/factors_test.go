package objective_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/modeltest"
	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/symbolic"
)

func TestStructuredCurvaturesMatchDifferences(t *testing.T) {
	const rows, d = 6, 11
	for name, source := range map[string]string{
		"student":   "param mu: real[11]\nparam S: spd[11]\nlogp = -8 * log1p(dot(x - mu, solve(S, x - mu)) / 5)",
		"factors":   "param L: real[11, 5]\nparam s: positive[11]\nlogp = -sqrt(1 + dot(x, solve(L @ transpose(L) + diag(s), x)))",
		"pairwise":  "param a: real\nparam J: symmetric[11]\nlogp = dot(tanh(x), J @ tanh(x)) - exp(a) * sum(x^4)",
		"hidden":    "param W: real[6, 11]\nparam b: real[6]\nlogp = sum(softplus(W @ x + b)) - dot(x, x) / 2",
		"mixture":   "param mu: real[6, 11]\nlogp = logsumexp([-sum((x - mu[k])^2) / 2 for k in 1..6])",
		"piecewise": "param W: real[6, 11]\nlogp = sum(where(W @ x > 0, log1p(W @ x), W @ x))",
	} {
		t.Run(name, func(t *testing.T) {
			weights := []float64{1, 2, 1, 3, 1, 1}
			p := modeltest.Problem(t, "data x: real[11]\n"+source, map[string][][]float64{"x": modeltest.Normal(1, d, rows, 0, 1), objective.Weight.Name: {weights}})
			op, theta, size := stein.NewOperator(p.Model, false), p.Start(), p.Layout.Size()
			floats.Add(theta, modeltest.Normal(2, 1, size, 0, 0.05)[0])
			obj, central := objective.Mean(p, op.Loss(), op.Residual()), &fd.JacobianSettings{Formula: fd.Central, Step: 1e-6}

			wantHessian := mat.NewDense(size, size, nil)
			fd.Jacobian(wantHessian, func(gradient, theta []float64) {
				_, err := obj.Evaluate(t.Context(), theta, gradient)
				require.NoError(t, err)
			}, theta, central)
			hessian, err := objective.ByFactors(t.Context(), p, theta, op.Loss())
			require.NoError(t, err)
			assert.True(t, mat.EqualApprox(wantHessian, hessian, 1e-6), "Hessian")

			residual, jacobian := symbolic.NewEvaluator(op.Residual()), mat.NewDense(d, size, nil)
			wantMetric := mat.NewSymDense(size, nil)
			for row, weight := range weights {
				fd.Jacobian(jacobian, func(out, theta []float64) {
					values := p.Layout.Values(theta)
					maps.Copy(values, p.Sample.Row(row))
					copy(out, residual.Run(values)[0])
				}, theta, central)
				wantMetric.SymRankK(wantMetric, weight/floats.Sum(weights), jacobian.T())
			}
			metric, err := objective.ByFactors(t.Context(), p, theta, op.Loss(), op.Residual())
			require.NoError(t, err)
			assert.True(t, mat.EqualApprox(wantMetric, metric, 1e-6), "metric")
			metric, err = objective.ByEntries(t.Context(), p, theta, op.Residual())
			require.NoError(t, err)
			assert.True(t, mat.EqualApprox(wantMetric, metric, 1e-6), "metric by entries")

			diagonal, err := obj.Traits().Curvatures(t.Context(), theta)
			require.NoError(t, err)
			if slices.Contains([]string{"pairwise", "hidden"}, name) {
				require.NotNil(t, diagonal)
			}
			for k, x := range diagonal {
				assert.InDelta(t, wantMetric.At(k, k), x, 1e-6, p.Layout.Label(k))
			}
		})
	}
}
