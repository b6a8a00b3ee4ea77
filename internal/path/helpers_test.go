package path_test

import (
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd/internal/descend"
	"msd/internal/minimise"
	"msd/internal/modeltest"
	"msd/internal/path"
	"msd/internal/penalty"
	"msd/lang"
	"msd/plugin"
	"msd/runtime/objective"
	"msd/runtime/solve"
	"msd/runtime/stein"
	"msd/stdlib"
	"msd/stdlib/optimizers"
)

const (
	graphical = "param K: symmetric[d]\nparam eta: real[d]\nlogp = -0.5 * dot(x, K @ x) + dot(eta, x)\n"
	gaussian  = "data x: real[d]\n" + graphical
	truncated = "data x: positive[d]\ndiffusion = sqrt(x)\n" + graphical
	lasso     = "const lambda = 0.2\npenalty = lambda * sum(abs(offdiag(K)))\n"

	// The objective of means is ‖mu - mean(x)‖² plus a constant.
	means = "data x: real[4]\nparam mu: real[4]\nlogp = -sum((x - mu)^2) / 2\n"
)

var (
	registry, _ = plugin.NewRegistry(stdlib.Plugins()...)
	standard, _ = plugin.Find[solve.Optimizer](registry, optimizers.Default)
)

func task(p *objective.Problem, obj objective.Objective) minimise.Task {
	return minimise.Task{Task: descend.Task{Problem: p, Objective: obj, Optimizer: standard}}
}

// chain returns d columns of a Gaussian autoregression, whose precision matrix is tridiagonal.
func chain(seed uint64, d, n int) [][]float64 {
	x := modeltest.Normal(seed, d, n, 0, 1)
	for k := 1; k < d; k++ {
		floats.AddScaled(x[k], 0.5, x[k-1])
	}
	return x
}

func positive(x [][]float64) [][]float64 {
	for _, column := range x {
		for row := range column {
			column[row] = math.Abs(column[row] + 0.5)
		}
	}
	return x
}

// around returns rows whose column means are exactly those given.
func around(centres ...float64) (x [][]float64) {
	for _, c := range centres {
		x = append(x, []float64{c - 1, c, c + 1})
	}
	return x
}

func covariance(x [][]float64) *mat.SymDense {
	n, s := float64(len(x[0])), mat.NewSymDense(len(x), nil)
	for r := range x {
		for c := range r + 1 {
			s.SetSym(r, c, stat.Covariance(x[r], x[c], nil)*(n-1)/n)
		}
	}
	return s
}

func problem(tb testing.TB, source string, x [][]float64) *objective.Problem {
	return modeltest.Problem(tb, source, map[string][][]float64{"x": x})
}

func matching(tb testing.TB, p *objective.Problem) objective.Objective {
	obj, err := stein.ScoreMatching(tb.Context(), p, stein.NewOperator(p.Model, true))
	require.NoError(tb, err)
	return obj
}

func fitted(t *testing.T, p *objective.Problem) *minimise.Result {
	t.Helper()
	result, err := minimise.Run(t.Context(), task(p, matching(t, p)))
	require.NoError(t, err)
	return result
}

func follow(tb testing.TB, p *objective.Problem, source string, series path.Path) *path.Trace {
	tb.Helper()
	return followBy(tb, p, matching(tb, p), source, series)
}

func followBy(tb testing.TB, p *objective.Problem, obj objective.Objective, source string, series path.Path) *path.Trace {
	tb.Helper()
	file, err := lang.Parse(registry, "model.msd", []byte(source))
	require.NoError(tb, err)
	series.Const = "lambda"
	series.Model = func(value float64) (*lang.Model, error) {
		return file.Elaborate(lang.Inputs{Columns: p.Sample.Columns, Set: map[string]string{"lambda": strconv.FormatFloat(value, 'g', -1, 64)}})
	}
	trace, err := path.Follow(tb.Context(), task(p, obj), series)
	require.NoError(tb, err)
	return trace
}

// rowByRow returns the objective as a plain mean over rows, which shares no sums with the solvers.
func rowByRow(p *objective.Problem) objective.Objective {
	op := stein.NewOperator(p.Model, true)
	return objective.Mean(p, op.Loss(), op.Residual())
}

// assertMinimum checks that the result has the value of the penalised objective, and that no small step in one coordinate lowers that.
func assertMinimum(t *testing.T, p *objective.Problem, obj objective.Objective, result *minimise.Result) {
	t.Helper()
	require.True(t, result.Converged(), result.Failure)
	whole, theta := penalty.Add(obj, p.Layout, p.Model.Penalty), result.Theta
	lowest, err := whole.Evaluate(t.Context(), theta, nil)
	require.NoError(t, err)
	assert.InEpsilon(t, lowest, result.Objective, 1e-9)
	for k := 0; k < len(theta); k += 1 + len(theta)/150 {
		x := theta[k]
		for _, step := range []float64{-1e-5, 1e-5} {
			theta[k] = x + step
			value, err := whole.Evaluate(t.Context(), theta, nil)
			require.NoError(t, err)
			require.Greater(t, value, lowest, p.Layout.Label(k))
		}
		theta[k] = x
	}
}

func zeros(theta []float64) int { return floats.Count(func(x float64) bool { return x == 0 }, theta) }
