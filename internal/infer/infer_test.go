package infer_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd/internal/descend"
	"msd/internal/dksd"
	"msd/internal/infer"
	"msd/internal/minimise"
	"msd/internal/modeltest"
	"msd/runtime/objective"
	"msd/runtime/solve"
	"msd/runtime/stein"
	"msd/stdlib/optimizers"
)

const gaussian = "data x: real\nparam mu: real\nparam s: positive\nlogp = -((x - mu) / s)^2 / 2\n"

type fit struct {
	*infer.Analysis
	*infer.Uncertainty
	theta []float64
}

// fitted fits by DKSD if the model has a kernel, and otherwise by DSM.
func fitted(t *testing.T, source string, x [][]float64, weights ...[]float64) fit {
	t.Helper()
	columns := map[string][][]float64{"x": x}
	if weights != nil {
		columns[objective.Weight.Name] = weights
	}
	p, build := modeltest.Problem(t, source, columns), stein.ScoreMatching
	if p.Model.HasKernel {
		build = dksd.New
	}
	obj, err := build(t.Context(), p, stein.NewOperator(p.Model, true))
	require.NoError(t, err)
	optimizer := optimizers.Plugins()[0].(solve.Optimizer)
	result, err := minimise.Run(t.Context(), minimise.Task{Task: descend.Task{Problem: p, Objective: obj, Optimizer: optimizer}})
	require.NoError(t, err)
	require.True(t, result.Converged(), result.Failure)
	analysis, err := infer.New(t.Context(), p, obj, infer.Estimate{Theta: result.Theta, Hessian: result.Hessian})
	require.NoError(t, err)
	uncertainty, err := analysis.Sandwich(t.Context())
	require.NoError(t, err)
	return fit{analysis, uncertainty, result.Theta}
}

// A Gaussian's estimates are the sample's moments, whose influence is x - mu and ((x - mu)² - s²) / (2 s).
func TestGaussianMoments(t *testing.T) {
	x := modeltest.Normal(1, 1, 200, 3, 2)
	f := fitted(t, gaussian+"report v = [s^2, mu]", x)
	mean, variance := stat.PopMeanVariance(x[0], nil)
	sd := math.Sqrt(variance)
	stderr := []float64{sd / math.Sqrt(200), math.Sqrt((stat.Moment(4, x[0], nil)-variance*variance)/200) / (2 * sd)}
	assert.InEpsilonSlice(t, stderr, f.StdErr, 1e-6)
	assert.InEpsilon(t, stat.Moment(3, x[0], nil)/(2*sd*200), f.Covariance.At(0, 1), 1e-5)
	// The squared deviations of a normal have kurtosis 15, which leaves the scale about 30 degrees of freedom.
	assert.InDelta(t, 1.98, (mean-f.Low[0])/stderr[0], 0.01)
	assert.InDelta(t, 2.05, math.Log(sd/f.Low[1])*sd/stderr[1], 0.03)
	assert.InEpsilonSlice(t, []float64{variance, mean}, f.Reports[0].Value, 1e-6)
	assert.InEpsilonSlice(t, []float64{2 * sd * stderr[1], stderr[0]}, f.Reports[0].StdErr, 1e-6)

	want := func(x float64) []float64 { return []float64{x - mean, ((x-mean)*(x-mean) - variance) / (2 * sd)} }
	influence, err := f.Influence(t.Context(), nil)
	require.NoError(t, err)
	curves, err := f.Curves(t.Context(), []int{0, 0}, 9)
	require.NoError(t, err)
	curve := curves[1]
	assert.Less(t, curve.X[0], floats.Min(x[0]))
	for row := range curve.X {
		assert.InDeltaSlice(t, want(x[0][row]), influence.RawRowView(row), 1e-5)
		assert.InDeltaSlice(t, want(curve.X[row]), curve.Influence.RawRowView(row), 1e-4)
	}
}

func TestWeightsRepeatRows(t *testing.T) {
	x := modeltest.Normal(2, 1, 50, 0, 1)
	twice := fitted(t, gaussian, [][]float64{slices.Repeat(x[0], 2)})
	assert.InEpsilonSlice(t, twice.StdErr, fitted(t, gaussian, x, slices.Repeat([]float64{2}, 50)).StdErr, 1e-6)
}

// A type is only a choice of coordinates, so the delta method in another model must give the same errors.
func TestCurvedTypes(t *testing.T) {
	x := modeltest.Normal(3, 3, 300, 0.4, 1)
	for _, c := range [][2]string{
		{"param m: sphere[3]\nparam r: positive\nlogp = -sum((x - r * m)^2)", "param a: real[3]\nlogp = -sum((x - a)^2)\nreport m = a / norm(a)"},
		{"param m: sphere[3]\nlogp = -sum((x - m)^2)", "param a: real[3]\nlogp = -sum((x - a)^2)\nreport m = a / norm(a)"},
		{"param m: simplex[3]\nlogp = -sum((x - m)^2)", "param a: real[3]\nlogp = -sum((x - a)^2)\nreport m = a - (sum(a) - 1) / 3"},
	} {
		got, want := fitted(t, "data x: real[3]\n"+c[0], x), fitted(t, "data x: real[3]\n"+c[1], x).Reports[0]
		assert.InEpsilonSlice(t, want.Value, got.theta[:3], 1e-6, c[0])
		assert.InEpsilonSlice(t, want.StdErr, got.StdErr[:3], 1e-5, c[0])
	}
}

// In these units H⁻¹ C H⁻¹ cancels to nothing, though each mean's standard error is still sd / √n.
func TestIllConditionedSandwich(t *testing.T) {
	x := modeltest.Normal(4, 2, 300, 1, 1)
	floats.AddScaled(x[1], 0.5, x[0])
	floats.Scale(3e3, x[1])
	f := fitted(t, "data x: real[2]\nparam mu: real[2]\nparam K: symmetric[2]\nlogp = -dot(x - mu, K @ (x - mu)) / 2", x)
	for k, column := range x {
		assert.InEpsilon(t, stat.PopStdDev(column, nil)/math.Sqrt(300), f.StdErr[k], 1e-4)
	}
}

func TestUnavailable(t *testing.T) {
	p := modeltest.Problem(t, gaussian, map[string][][]float64{"x": modeltest.Normal(5, 1, 50, 0, 1)})
	for _, e := range []infer.Estimate{
		{Theta: []float64{0, 1}, Rough: []string{"mu"}},
		{Theta: []float64{0, 1}, Hessian: mat.NewSymDense(2, []float64{1, 0, 0, -1})},
	} {
		_, err := infer.New(t.Context(), p, nil, e)
		assert.ErrorAs(t, err, new(infer.Unavailable))
	}
}

func TestBounded(t *testing.T) {
	x, logs := modeltest.Normal(6, 1, 200, 5, 1), "data x: positive\nparam mu: real\nlogp = -log(x) - (log(x) - mu)^2 / 2\n"
	for source, want := range map[string]bool{
		gaussian: false,
		gaussian + "diffusion = 1 / (1 + (x - 5)^2)":                                true,
		gaussian + "kernel(u, v) = gaussian(u, v)":                                  true,
		gaussian + "kernel(u, v) = imq(u, v, beta = 0.2)":                           false,
		"data x: real\nparam mu: real\nlogp = -3 * log1p((x - mu)^2 / 5)":           true,
		"data x: angle\nparam mu: angle\nparam k: positive\nlogp = k * cos(x - mu)": true,
		logs:                                    false,
		logs + "diffusion = x / (1 + log(x)^2)": true,
	} {
		bounded, err := fitted(t, source, x).Bounded(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, !slices.Contains(bounded, false), source)
	}
}

func (f fit) dominance(t *testing.T) *infer.Dominance {
	d, err := f.Dominance(t.Context(), f.Uncertainty)
	require.NoError(t, err)
	return d
}

func TestOutliersDominate(t *testing.T) {
	for _, c := range []struct {
		n, outliers int
		size        float64
	}{{60, 1, 10}, {300, 10, 8}, {20_000, 2, 100}} {
		x := modeltest.Normal(7, 1, c.n, 0, 1)
		var want []int
		for k := range c.outliers {
			x[0][3*k+5], want = c.size, append(want, 3*k+5)
		}
		f := fitted(t, gaussian, x)
		d := f.dominance(t)
		require.NotNil(t, d, "%v", c)
		assert.ElementsMatch(t, want, d.Rows)
		warnings, err := f.Warnings(t.Context(), f.Uncertainty, func(row int) string { return fmt.Sprint("row ", row) })
		require.NoError(t, err)
		assert.Regexp(t, "variance of s .*row \\d+.*use Robust", warnings[0].Error())

		robust := fitted(t, gaussian+"const centre = median(x)\nconst width = 3 * mad(x)\ndiffusion = 1 / (1 + sum(((x - centre) / width)^2))", x)
		assert.Nil(t, robust.dominance(t), "the remedy works")
	}
}

func TestWellSpecifiedFitsRaiseNoAlarm(t *testing.T) {
	random, alarms := rand.New(rand.NewPCG(8, 8)), 0
	for replicate := range 150 {
		x := modeltest.Normal(uint64(replicate), 1, []int{30, 100, 500}[replicate%3], 0, 1)
		assert.Nil(t, fitted(t, gaussian, x).dominance(t))
		for row := range x[0] {
			x[0][row] = random.ExpFloat64()
		}
		if fitted(t, "data x: positive\nparam rate: real\nlogp = -rate * x", x).dominance(t) != nil {
			alarms++
		}
	}
	assert.LessOrEqual(t, alarms, 4, "an exponential's influence has a long tail")
}

func TestCurveSeesTheCentreOfLongTails(t *testing.T) {
	x := modeltest.Normal(9, 1, 200, 0, 1)
	x[0][0] = 1e6
	curves, err := fitted(t, "data x: real\nparam mu: real\nlogp = -3 * log1p((x - mu)^2 / 5)", x).Curves(t.Context(), []int{0}, 100)
	require.NoError(t, err)
	curve := curves[0]
	assert.GreaterOrEqual(t, floats.Count(func(x float64) bool { return math.Abs(x) < 3 }, curve.X), 10)
	assert.Greater(t, floats.Max(curve.X), 1e6)
}

// Among hundreds of covariates, one that is 0 but for a single row must still lose its standard error.
func TestLoneRowAmongManyParameters(t *testing.T) {
	const covariates, rows, lone = 300, 2000, 17
	z := modeltest.Normal(1, covariates, rows, 0, 1)
	clear(z[lone])
	z[lone][1234] = 1
	p := modeltest.Problem(t, "data x: real\ngiven z: real[300]\nparam b: real[300]\nlogp = -(x - dot(b, z))^2 / 2",
		map[string][][]float64{"x": modeltest.Normal(2, 1, rows, 0, 1), "z": z})
	var leastSquares mat.VecDense
	require.NoError(t, leastSquares.SolveVec(mat.NewDense(covariates, rows, slices.Concat(z...)).T(), mat.NewVecDense(rows, p.Sample.Columns["x"][0])))
	op := stein.NewOperator(p.Model, false)
	analysis, err := infer.New(t.Context(), p, objective.Mean(p, op.Loss(), op.Residual()), infer.Estimate{Theta: leastSquares.RawVector().Data})
	require.NoError(t, err)
	u, err := analysis.Sandwich(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int{lone}, u.Lone)
	assert.InEpsilon(t, 1/math.Sqrt(rows-covariates), u.StdErr[0], 0.15)
}
