package path_test

import (
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/diagnose"
	"msd/internal/dksd"
	"msd/internal/minimise"
	"msd/internal/modeltest"
	"msd/internal/penalty"
	"msd/internal/transform"
	"msd/runtime/objective"
	"msd/runtime/stein"
)

func TestGaussianPrecisionIsTheInverseCovariance(t *testing.T) {
	const d = 35
	for name, change := range map[string]func(k int, column []float64){
		"plain":       func(int, []float64) {},
		"mixed units": func(k int, column []float64) { floats.Scale(math.Pow10(k%7-3), column) },
	} {
		t.Run(name, func(t *testing.T) {
			x := chain(1, d, 200)
			for k, column := range x {
				change(k, column)
			}
			p := problem(t, gaussian, x)
			result := fitted(t, p)
			require.True(t, result.Converged(), result.Failure)
			assert.Equal(t, minimise.ClosedForm, result.Solver)
			var cholesky mat.Cholesky
			var want mat.SymDense
			require.True(t, cholesky.Factorize(covariance(x)))
			require.NoError(t, cholesky.InverseTo(&want))
			for entry, got := range p.Layout.Values(result.Theta)["K"] {
				r, c := entry/d, entry%d
				require.InDelta(t, want.At(r, c), got, 1e-6*math.Sqrt(want.At(r, r)*want.At(c, c)), "K[%d, %d]", r, c)
			}
		})
	}
}

func TestLargeFamiliesReachTheirStationaryPoint(t *testing.T) {
	for name, source := range map[string]string{
		"third moments":  truncated,
		"fourth moments": "data x: positive[d]\n" + graphical,
		"outer product":  strings.Replace(truncated, "dot(x, K @ x)", "sum(outer(x, x) * K)", 1),
		"roots":          strings.Replace(truncated, "dot(x, K @ x)", "dot(sqrt(x), K @ sqrt(x))", 1) + "penalty = 0.01 * sum(eta^2)",
		"ridge":          truncated + "penalty = 0.1 * sum(offdiag(K)^2) + sum((eta - 1)^2)",
		"coupled ridge":  truncated + "penalty = sum((eta[i] - eta[i + 1])^2 for i in 1..d - 1)",
	} {
		t.Run(name, func(t *testing.T) {
			weights := slices.Repeat([]float64{1, 2, 5}, 200)
			p := modeltest.Problem(t, source, map[string][][]float64{"x": positive(chain(2, 33, 600)), objective.Weight.Name: {weights}})
			result := fitted(t, p)
			require.True(t, result.Converged(), result.Failure)
			assert.Equal(t, minimise.ClosedForm, result.Solver)
			gradient := make([]float64, len(result.Theta))
			value, err := penalty.Add(rowByRow(p), p.Layout, p.Model.Penalty).Evaluate(t.Context(), result.Theta, gradient)
			require.NoError(t, err)
			assert.InEpsilon(t, value, result.Objective, 1e-10)
			assert.Less(t, floats.Norm(gradient, math.Inf(1)), 1e-8)
		})
	}
}

func TestLargeFamiliesWithoutOneMinimum(t *testing.T) {
	repeated := chain(3, 33, 200)
	repeated[7] = repeated[2]
	far := chain(3, 33, 200)
	floats.AddConst(1e9, far[4])
	for _, c := range []struct {
		source string
		x      [][]float64
		cause  diagnose.Cause
		says   string
	}{
		{gaussian, chain(3, 33, 25), diagnose.Unidentified, "too few rows"},
		{truncated, positive(chain(3, 33, 33)), diagnose.Unidentified, "too few rows"},
		{gaussian + "penalty = 1e-30 * sum(abs(eta))", far, diagnose.Unidentified, "column 5 of x"},
		{gaussian, repeated, diagnose.Unidentified, "K[8, 3]"},
		{strings.Replace(gaussian, "symmetric[d]", "real[d, d]", 1), chain(3, 33, 200), diagnose.Unidentified, "as symmetric"},
		{strings.Replace(gaussian, "dot(eta, x)", "dot(eta, x) + a * x[2]\nparam a: real", 1), chain(3, 33, 200), diagnose.Unidentified, "eta[2]"},
		{gaussian + "penalty = -5 * sum(K^2)", chain(3, 33, 200), diagnose.Saddle, "sign of the penalty"},
		{strings.Replace(gaussian, "eta: real", "eta: positive", 1), chain(3, 33, 200), diagnose.Constraint, "tends to 0"},
		{gaussian + "penalty = 0.02 * sum(abs(offdiag(K)))", chain(3, 30, 12), diagnose.Runaway, "unbounded below"},
		{gaussian + "penalty = 0.02 * norm(offdiag(K))", chain(3, 12, 6), diagnose.Runaway, "unbounded below"},
	} {
		p := problem(t, c.source, c.x)
		result := fitted(t, p)
		assert.Equal(t, c.cause, result.Cause, c.source)
		assert.ErrorContains(t, result.Failure, c.says, c.source)
		assert.True(t, transform.Inside(p.Model.Params, p.Layout, result.Theta), c.source)
	}
}

func TestKernelMethods(t *testing.T) {
	fit := func(source string, x [][]float64, statistic objective.Statistic) (*objective.Problem, objective.Objective, *minimise.Result) {
		p := problem(t, source, x)
		p.Statistic = statistic
		obj, err := dksd.New(t.Context(), p, stein.NewOperator(p.Model, true))
		require.NoError(t, err)
		result, err := minimise.Run(t.Context(), task(p, obj))
		require.NoError(t, err)
		return p, obj, result
	}
	p, obj, result := fit(gaussian+"penalty = 0.002 * sum(abs(offdiag(K)))", chain(4, 4, 400), objective.V)
	assertMinimum(t, p, obj, result)
	assert.Positive(t, zeros(result.Theta))

	for _, source := range []string{gaussian, gaussian + lasso} {
		_, _, result = fit(source, chain(4, 33, 60), objective.U)
		assert.Equal(t, diagnose.Saddle, result.Cause)
		assert.ErrorContains(t, result.Failure, `Statistic: "v"`)
	}
}

func TestResultsIgnoreTheNumberOfThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	p := problem(t, truncated, positive(chain(5, 60, 700)))
	alone := fitted(t, p)
	runtime.GOMAXPROCS(4)
	assert.Equal(t, alone.Theta, fitted(t, p).Theta)
}
