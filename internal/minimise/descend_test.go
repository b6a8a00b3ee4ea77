package minimise_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"msd/codegen"
	"msd/internal/diagnose"
	"msd/internal/minimise"
	"msd/internal/search"
	"msd/runtime/objective"
	"msd/runtime/solve"
)

const (
	gaussian = "data x: real\nparam mu: real\nparam s: positive\nlogp = -((x - mu) / s)^2 / 2\n"
	student  = "data x: real\nparam mu: real\nparam s: positive\nlet z = (x - mu) / s\nlogp = -3 * log1p(z^2 / 5)\n"
)

func studentRows(seed uint64, n int) columns {
	d := seeded(seed)
	return sample(n, func() float64 { return 25 + 10*d.student(5) })
}

// converged runs a job that must succeed.
func (j *job) converged(t *testing.T) *minimise.Result {
	t.Helper()
	result := j.run(t)
	require.True(t, result.Converged(), result.Failure)
	return result
}

func TestClosedForm(t *testing.T) {
	data := studentRows(1, 200)
	mean, variance := stat.PopMeanVariance(data["x"][0], nil)
	j := newJob(t, "sm", "data x: real\nparam a: real\nparam b: positive\nlogp = a * x - b * x^2 / 2", data)
	result := j.converged(t)
	assert.Equal(t, minimise.ClosedForm, result.Solver)
	assert.InEpsilonSlice(t, []float64{mean / variance, 1 / variance}, result.Theta, 1e-12)

	j.Named = true
	result = j.converged(t)
	assert.Equal(t, "lbfgs", result.Solver)
	assert.InEpsilonSlice(t, []float64{mean / variance, 1 / variance}, result.Theta, 1e-6)
}

// Score matching gives a Gaussian its sample mean and variance.
func TestUnitsDoNotMatter(t *testing.T) {
	for _, c := range [][2]float64{{0, 1}, {1e9, 3}, {5e-6, 1e-7}, {0, 1e9}} {
		d := seeded(2)
		data := sample(300, func() float64 { return c[0] + c[1]*d.NormFloat64() })
		mean, variance := stat.PopMeanVariance(data["x"][0], nil)
		want := []float64{mean, math.Sqrt(variance)}
		j := newJob(t, "sm", gaussian, data)
		assert.InDeltaSlice(t, want, j.converged(t).Theta, 1e-6*c[1], "no start, %v", c)
		assert.InDeltaSlice(t, want, j.startAt([]float64{0, 1}).converged(t).Theta, 1e-6*c[1], "a poor start, %v", c)
	}
}

func TestColumnsInVeryDifferentUnits(t *testing.T) {
	d, units := seeded(3), []float64{1e-7, 1, 1e6}
	plain := table(300, 3, func() []float64 {
		shared := d.student(5)
		return []float64{shared + 1, shared + d.student(5), d.student(5) - 2}
	})
	scaled := columns{"x": codegen.NewColumns(3, 300)}
	for k, unit := range units {
		floats.ScaleTo(scaled["x"][k], unit, plain["x"][k])
	}
	const source = "data x: real[3]\nparam mu: real[3]\nparam s: positive[3]\nlogp = -3 * sum(log1p(((x - mu) / s)^2 / 5))"
	want, got := newJob(t, "sm", source, plain).converged(t).Theta, newJob(t, "sm", source, scaled).converged(t).Theta
	floats.Div(got, slices.Concat(units, units))
	assert.InDeltaSlice(t, want, got, 1e-6)
}

func TestStartsLeadToTheirOwnMinimum(t *testing.T) {
	d := seeded(4)
	data := sample(400, func() float64 { return []float64{-20, 0, 0, 0, 20}[d.IntN(5)] + d.student(5) })
	j := newJob(t, "sm", "data x: real\nparam mu: real\nlogp = -3 * log1p((x - mu)^2 / 5)", data)
	for _, centre := range []float64{-20, 0, 20} {
		assert.InDelta(t, centre, j.startAt([]float64{centre + 2}).converged(t).Theta[0], 0.5)
	}
}

func TestSymmetricStartIsLeft(t *testing.T) {
	d := seeded(5)
	data := sample(400, func() float64 { return []float64{-2, 2}[d.IntN(2)] + d.NormFloat64() })
	theta := newJob(t, "sm", "data x: real\nparam mu: real[2] = 0\nlogp = logsumexp(-(x - mu)^2 / 2)", data).converged(t).Theta
	slices.Sort(theta)
	assert.InDeltaSlice(t, []float64{-2, 2}, theta, 0.3)
}

func TestOptimizersAgree(t *testing.T) {
	j := newJob(t, "dksd", student+"diffusion = 1 + z^2 / 5", studentRows(6, 300)).startAt([]float64{20, 8})
	want := j.converged(t).Theta
	gradient := make([]float64, 2)
	_, err := j.Objective.Evaluate(t.Context(), want, gradient)
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float64{0, 0}, gradient, 1e-9)
	for _, name := range []string{"bfgs", "newton", "nelder-mead", "natural"} {
		j.Optimizer = optimizer(t, name)
		result := j.converged(t)
		assert.Equal(t, name, result.Solver)
		assert.InDeltaSlice(t, want, result.Theta, 1e-4, name)
	}
}

// The simplest plugin uses neither Reach nor Step.
func TestOwnOptimizer(t *testing.T) {
	j := newJob(t, "sm", student, studentRows(7, 300)).startAt([]float64{22, 9})
	want := j.converged(t).Theta
	j.Optimizer = solve.Optimizer{Name: "plain", Minimise: func(_ context.Context, f *solve.Function) ([]float64, error) {
		x, gradient := make([]float64, f.Dim), make([]float64, f.Dim)
		for range 10 {
			f.Evaluate(x, gradient)
			floats.AddScaled(x, -0.5, gradient)
		}
		return x, nil
	}}
	assert.InDeltaSlice(t, want, j.converged(t).Theta, 1e-5)

	j.Optimizer.Minimise = func(context.Context, *solve.Function) ([]float64, error) { return nil, nil }
	_, err := minimise.Run(t.Context(), j.Task)
	assert.ErrorContains(t, err, "returned 0 coordinates, not 2")
}

func TestNaturalGradientOutpacesSGD(t *testing.T) {
	j := newJob(t, "sm", student, studentRows(8, 1000)).startAt([]float64{20, 8})
	want, stderr := j.converged(t).Theta, []float64{0.44, 0.36}
	steps := func() int {
		result, err := minimise.Run(t.Context(), j.Task)
		require.NoError(t, err)
		k := slices.IndexFunc(result.Path, func(s search.Step) bool {
			return s.Rows == 50 && math.Abs(s.Theta[0]-want[0]) < stderr[0] && math.Abs(s.Theta[1]-want[1]) < stderr[1]
		})
		if k < 0 {
			return math.MaxInt
		}
		return k
	}
	j.Batch, j.Optimizer = 50, optimizer(t, "natural")
	natural := steps()
	j.Optimizer = optimizer(t, "sgd")
	assert.InDeltaSlice(t, want, j.converged(t).Theta, 0.3, "with its own step size")
	for _, j.Rate = range []float64{20, 50, 100} {
		assert.Less(t, natural, steps()/10, "rate %v", j.Rate)
	}
	j.Rate = 0.1
	assert.Equal(t, diagnose.Stalled, j.run(t).Cause, "too small a step")
}

func TestLargeSampleTakesFewPasses(t *testing.T) {
	j := newJob(t, "sm", student, studentRows(9, 100_000)).startAt([]float64{15, 5})
	var told []search.Step
	j.Progress = func(s search.Step) { told = append(told, s) }
	result := j.converged(t)
	assert.LessOrEqual(t, result.Passes, 6)
	assert.InDeltaSlice(t, []float64{25, 10}, result.Theta, 0.2)
	assert.Equal(t, told, result.Path)

	whole := j.Sample
	j.Sample = objective.Sample{Rows: whole.Subsample(5000, 1).Rows, Stream: whole.Rows, Streamed: whole.Count()}
	j.build(t)
	streamed := j.converged(t)
	assert.LessOrEqual(t, streamed.Passes, 7)
	assert.InDeltaSlice(t, result.Theta, streamed.Theta, 1e-3)
}

// Each of many groups has its own mean, and some are too rare to show in a subsample.
func TestRareCovariates(t *testing.T) {
	const groups, n = 40, 6000
	d, row := seeded(10), 0
	data := table(n, 1, func() []float64 {
		values, group := make([]float64, 1+groups), 0
		if row++; row <= 6*groups {
			group = row % groups
		}
		values[0], values[1+group] = float64(group)+0.3*d.NormFloat64(), 1
		return values
	})
	result := newJob(t, "sm", "data x: real\ngiven z: real[k]\nparam b: real[k]\nlogp = -log(cosh(x - dot(b, z)))", data).converged(t)
	for group, mean := range result.Theta {
		assert.InDelta(t, group, mean, 0.6)
	}
}

func TestThousandsOfParameters(t *testing.T) {
	const width = 510
	d := seeded(11)
	data := table(200, width, func() (row []float64) {
		for k := range width {
			row = append(row, float64(k)+float64(1+k%3)*d.NormFloat64())
		}
		return row
	})
	source := "data x: real[d]\nparam mu: real[d]\nparam s: positive[d]\nlogp = -sum(((x - mu) / s)^2) / 2"
	theta := newJob(t, "sm", source, data).converged(t).Theta
	for k, column := range data["x"] {
		mean, variance := stat.PopMeanVariance(column, nil)
		assert.InDeltaSlice(t, []float64{mean, math.Sqrt(variance)}, []float64{theta[k], theta[width+k]}, 2e-3)
	}
}

func TestStaircase(t *testing.T) {
	d := seeded(12)
	j := newJob(t, "ksd", "data x: real\nparam mu: real\nparam b: positive\nlogp = -abs(x - mu) / b", sample(600, func() float64 { return 300 + d.laplace() }))
	j.Rough = []string{"mu"}
	assert.InDeltaSlice(t, []float64{300, 1}, j.converged(t).Theta, 0.15, "no start")
	assert.InDeltaSlice(t, []float64{300, 1}, j.startAt([]float64{299, 2}).converged(t).Theta, 0.15, "a near start")
	assert.InDeltaSlice(t, []float64{300, 1}, j.startAt([]float64{0, 1}).converged(t).Theta, 0.15, "a start beside the data")

	j = newJob(t, "ksd", "data x: real\ngiven z: real[2]\nparam b: real[2]\nlogp = -abs(x - dot(b, z))", table(400, 1, func() []float64 {
		year := 2000 + 5*d.Float64()
		return []float64{0.5*year + d.laplace(), 1, year}
	}))
	j.Rough = []string{"b"}
	b := j.converged(t).Theta
	assert.InDeltaSlice(t, []float64{1000, 1002.5}, []float64{b[0] + 2000*b[1], b[0] + 2005*b[1]}, 0.4)
}

func TestErrors(t *testing.T) {
	j := newJob(t, "sm", student, studentRows(13, 100))
	cancelled, cancel := context.WithCancel(t.Context())
	j.Progress = func(search.Step) { cancel() }
	_, err := minimise.Run(cancelled, j.Task)
	assert.ErrorIs(t, err, context.Canceled)

	j.Batch = 10
	_, err = minimise.Run(t.Context(), j.Task)
	assert.ErrorContains(t, err, `Optimizer: "natural"`)

	j = newJob(t, "sm", "data x: real\nparam a: real = -1\nlogp = -sqrt(a) * x^2", studentRows(13, 100))
	_, err = minimise.From(t.Context(), j.Task, j.Start())
	assert.ErrorIs(t, err, search.ErrNoValue)
}
