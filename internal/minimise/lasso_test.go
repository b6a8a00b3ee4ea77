package minimise_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/internal/diagnose"
	"msd/internal/minimise"
	"msd/internal/modeltest"
	"msd/runtime/objective"
)

// gradientOnly is an objective that shows no structure, and has no matrices.
type gradientOnly struct{ objective.Objective }

func (gradientOnly) Traits() objective.Traits { return objective.Traits{} }

func (gradientOnly) Metric(context.Context, []float64) (*mat.SymDense, error) {
	return nil, assert.AnError
}

func (g gradientOnly) Hessian(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	return g.Metric(ctx, theta)
}

// At the minimum, each group's gradient balances the slope of its norm, or is too short to move it from 0.
func TestLargeLassoMeetsTheConditionsOfAMinimum(t *testing.T) {
	const covariates, lambda = 1200, 0.25
	d := seeded(1)
	data := table(150, 1, func() []float64 {
		row := make([]float64, 1+covariates)
		for k := 1; k < len(row); k++ {
			row[k] = d.NormFloat64() + 0.5*row[k-1]
		}
		row[0] = 1 + row[1] - row[2] + row[500] + 0.5*d.NormFloat64()
		return row
	})
	for width, norms := range map[int]string{1: "sum(abs(b))", 2: "sum(norm(b[g]) for g in 1..600)"} {
		for _, opaque := range []bool{false, true} {
			j := newJob(t, "sm", fmt.Sprintf("data x: real\ngiven z: real[%d]\nparam b: real[%d, %d]\nparam a: real\n", covariates, covariates/width, width)+
				fmt.Sprintf("let r = x - a - sum(sum(b[g, k] * z[(g - 1) * %d + k] for g in 1..%d) for k in 1..%[1]d)\n", width, covariates/width)+
				fmt.Sprintf("logp = -r^2 / 2 - r^4 / 1000\npenalty = %v * %s", lambda, norms), data)
			if opaque {
				j.Objective = gradientOnly{j.Objective}
			}
			result, gradient := j.converged(t), make([]float64, covariates+1)
			assert.Equal(t, minimise.ProximalNewton, result.Solver)
			_, err := j.Objective.Evaluate(t.Context(), result.Theta, gradient)
			require.NoError(t, err)
			worst, free := math.Abs(gradient[covariates]), 0
			for from := 0; from < covariates; from += width {
				b, slope := result.Theta[from:from+width], gradient[from:from+width]
				if norm := floats.Norm(b, 2); norm > 0 {
					floats.AddScaled(slope, lambda/norm, b)
					worst, free = max(worst, floats.Norm(slope, 2)), free+1
				} else {
					worst = max(worst, floats.Norm(slope, 2)-lambda)
				}
			}
			assert.Less(t, worst, 1e-3, norms)
			assert.True(t, free >= 2 && free < 100, "%d groups are free", free)
		}
	}
}

func TestLargeLassoNamesRedundantIntercepts(t *testing.T) {
	data := columns{"x": modeltest.Normal(1, 1, 50, 0, 1), "z": modeltest.Normal(2, 1100, 50, 0, 1)}
	result := newJob(t, "sm", "data x: real\ngiven z: real[1100]\nparam a: real\nparam c: real\nparam e: real\nparam b: real[1100]\n"+
		"let r = x - a - 3 * c - e * z[1] - dot(b, z)\nlogp = -r^2 / 2 - r^4 / 1000\npenalty = 0.6 * sum(abs(b))", data).run(t)
	assert.Equal(t, diagnose.Unidentified, result.Cause)
	assert.ElementsMatch(t, []int{0, 1}, result.Defect.Entries)
}

// With orthogonal columns, a lasso shrinks each coefficient by the same amount.
func TestWideRegressionNeedsNoQuadratic(t *testing.T) {
	const rows, covariates, lambda = 40, 2100, 0.05
	x, z := modeltest.Normal(1, 1, rows, 0, 2), codegen.NewColumns(covariates, rows)
	want := make([]float64, covariates)
	for row, y := range x[0] {
		z[50*row][row] = 1
		want[50*row] = math.Copysign(max(0, math.Abs(y)-lambda*rows/2), y)
	}
	result := newJob(t, "sm", "data x: real\ngiven z: real[2100]\nparam b: real[2100]\nlogp = -(x - dot(b, z))^2 / 2\npenalty = 0.05 * sum(abs(b))",
		columns{"x": x, "z": z}).converged(t)
	assert.Equal(t, minimise.ProximalNewton, result.Solver)
	assert.InDeltaSlice(t, want, result.Theta, 1e-6)
}

// So near the minimum, a step gains less than the last bit of the objective.
func TestLassoRestartsBesideItsMinimum(t *testing.T) {
	d := seeded(3)
	data := table(1000, 1, func() []float64 {
		u, v := d.NormFloat64(), d.NormFloat64()
		return []float64{0.1*(u-v) + d.NormFloat64(), u, v}
	})
	j := newJob(t, "sm", "data x: real\ngiven z: real[2]\nparam b: real[2]\nparam s: positive\nlogp = -(x - dot(b, z))^2 / (2 * s^2)\npenalty = 0.1 * sum(abs(b))", data)
	minimum := j.converged(t).Theta
	for range 100 {
		guess := slices.Clone(minimum)
		guess[d.IntN(3)] += 5e-9 * d.NormFloat64()
		result, err := minimise.From(t.Context(), j.Task, guess)
		require.NoError(t, err)
		require.True(t, result.Converged(), result.Failure)
		assert.InDeltaSlice(t, minimum, result.Theta, 1e-7)
		require.LessOrEqual(t, result.Evaluations, 4, "a search that follows rounding may use up its steps")
	}
}

// A multivariate t has a pole where q = ν + xᵀKx is 0. Few rows let a dense K bring that to one of them, which a strong lasso forbids.
func TestLargeSearchStopsAtACollapse(t *testing.T) {
	const rows, width, nu = 150, 50, 10
	d := seeded(1)
	data := table(rows, width, func() []float64 {
		row, size := make([]float64, width), d.student(nu)
		for k := range row {
			row[k] = d.NormFloat64() * (1 + math.Abs(size)/4)
		}
		return row
	})
	for penalty, collapses := range map[string]bool{"0.1 * sum(abs(offdiag(K)))": true, "0.01 * sum(K^2)": true, "sum(abs(offdiag(K)))": false} {
		j := newJob(t, "sm", "data x: real[50]\nparam K: symmetric[50]\nlogp = -30 * log1p(dot(x, K @ x) / 10)\npenalty = "+penalty, data)
		result := j.run(t)
		k, leastQ := mat.NewSymDense(width, j.Layout.Values(result.Theta)["K"]), math.Inf(1)
		for row := range rows {
			x := mat.NewVecDense(width, nil)
			for column, values := range data["x"] {
				x.SetVec(column, values[row])
			}
			leastQ = min(leastQ, nu+mat.Inner(x, k, x))
		}
		assert.Equal(t, collapses, leastQ < nu, "%s: only a K that is not positive definite gives %v", penalty, leastQ)
		assert.Equal(t, collapses, result.Cause == diagnose.Collapse, penalty)
		assert.Equal(t, !collapses, result.Converged(), penalty)
		assert.Less(t, result.Evaluations, 300, penalty)
	}
}
