package sparse_test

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

	"msd/internal/dksd"
	"msd/internal/modeltest"
	"msd/internal/sparse"
	"msd/internal/transform"
	"msd/runtime/objective"
	"msd/runtime/solve"
	"msd/runtime/stein"
)

func TestGaussianPrecisionIsTheInverseCovariance(t *testing.T) {
	const d = 35
	for name, change := range map[string]func(k int, column []float64){
		"plain":       func(int, []float64) {},
		"far from 0":  func(_ int, column []float64) { floats.AddConst(1e9, column) },
		"mixed units": func(k int, column []float64) { floats.Scale(math.Pow10(k%7-3), column) },
	} {
		t.Run(name, func(t *testing.T) {
			x := chain(1, d, 200)
			for k, column := range x {
				change(k, column)
			}
			p := problem(t, gaussian, x)
			result := minimise(t, p)
			require.True(t, result.Converged, result.Failure)
			assert.Equal(t, solve.ClosedForm, result.Solver)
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

func TestShiftingTheDataMovesOnlyTheIntercept(t *testing.T) {
	for _, source := range []string{gaussian + lasso, gaussian + "const lambda = 0.2\npenalty = lambda * sum(K^2)"} {
		x := chain(1, 5, 200)
		p := problem(t, source, x)
		near := p.Layout.Values(minimise(t, p).Theta)
		for _, column := range x {
			floats.AddConst(1e9, column)
		}
		path := follow(t, p, source, sparse.Path{Values: []float64{0.4, 0.2}})
		for _, theta := range [][]float64{minimise(t, p).Theta, path.Steps[1].Theta} {
			far := p.Layout.Values(theta)
			assert.InDeltaSlice(t, near["K"], far["K"], 1e-5)
			assert.InEpsilon(t, 1e9*floats.Sum(near["K"][:5]), far["eta"][0], 1e-5)
		}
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
			result := minimise(t, p)
			require.True(t, result.Converged, result.Failure)
			assert.Equal(t, solve.ClosedForm, result.Solver)
			gradient := make([]float64, len(result.Theta))
			value, err := sparse.Penalised(p, rowByRow(p)).Evaluate(t.Context(), result.Theta, gradient)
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
		cause  solve.Cause
		says   string
	}{
		{gaussian, chain(3, 33, 25), solve.Unidentified, "too few rows"},
		{truncated, positive(chain(3, 33, 33)), solve.Unidentified, "too few rows"},
		{gaussian + "penalty = 1e-30 * sum(abs(eta))", far, solve.Unidentified, "column 5 of x"},
		{gaussian, repeated, solve.Unidentified, "K[8, 3]"},
		{strings.Replace(gaussian, "symmetric[d]", "real[d, d]", 1), chain(3, 33, 200), solve.Unidentified, "as symmetric"},
		{strings.Replace(gaussian, "dot(eta, x)", "dot(eta, x) + a * x[2]\nparam a: real", 1), chain(3, 33, 200), solve.Unidentified, "eta[2]"},
		{gaussian + "penalty = -5 * sum(K^2)", chain(3, 33, 200), solve.Saddle, "sign of the penalty"},
		{strings.Replace(gaussian, "eta: real", "eta: positive", 1), chain(3, 33, 200), solve.Constraint, "eta is not of its type"},
		{gaussian + "penalty = 0.02 * sum(abs(offdiag(K)))", chain(3, 30, 12), solve.Runaway, "unbounded below"},
		{gaussian + "penalty = 0.02 * norm(offdiag(K))", chain(3, 12, 6), solve.Runaway, "unbounded below"},
	} {
		p := problem(t, c.source, c.x)
		result := minimise(t, p)
		assert.Equal(t, c.cause, result.Cause, c.source)
		assert.Contains(t, result.Failure, c.says, c.source)
		assert.True(t, transform.Inside(p.Model.Params, p.Layout, result.Theta), c.source)
	}
}

func TestKernelMethods(t *testing.T) {
	fit := func(source string, x [][]float64, statistic objective.Statistic) (*objective.Problem, objective.Objective, *solve.Result) {
		p, opts := problem(t, source, x), options
		p.Statistic, opts.Estimator.UsesKernel = statistic, true
		obj, err := dksd.New(t.Context(), p, stein.NewOperator(p.Model, true))
		require.NoError(t, err)
		result, err := sparse.Minimise(t.Context(), p, obj, opts)
		require.NoError(t, err)
		return p, obj, result
	}
	p, obj, result := fit(gaussian+"penalty = 0.002 * sum(abs(offdiag(K)))", chain(4, 4, 400), objective.V)
	assertMinimum(t, p, obj, result)
	assert.Positive(t, zeros(result.Theta))

	for _, source := range []string{gaussian, gaussian + lasso} {
		_, _, result = fit(source, chain(4, 33, 60), objective.U)
		assert.Equal(t, solve.Saddle, result.Cause)
		assert.Contains(t, result.Failure, "--statistic v")
	}
}

func TestResultsIgnoreTheNumberOfThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	p := problem(t, truncated, positive(chain(5, 60, 700)))
	alone := minimise(t, p)
	runtime.GOMAXPROCS(4)
	assert.Equal(t, alone.Theta, minimise(t, p).Theta)
}
