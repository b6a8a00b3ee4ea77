package minimise_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/diagnose"
	"msd/internal/minimise"
	"msd/internal/search"
	"msd/runtime/solve"
)

// The curves, starts and certified values are those of NIST's Statistical Reference Datasets for nonlinear regression.
// The rows are made here, with residuals orthogonal to the curve's derivatives, so that least squares has the same solution.
func TestCurvedValleys(t *testing.T) {
	for _, c := range []struct {
		name, formula string
		curve         func(b row, z float64) float64
		n             int
		from, to, sd  float64
		certified     row
		starts        []row
	}{
		{
			"Bennett5", "b[1] * (b[2] + z)^(-1 / b[3])", func(b row, z float64) float64 { return b[0] * math.Pow(b[1]+z, -1/b[2]) },
			154, 7.4, 12.3, 1.8629312528e-3, row{-2.5235058043e3, 4.6736564644e1, 9.3218483193e-1}, []row{{-2000, 50, 0.8}, {-1500, 45, 0.85}},
		},
		{
			"BoxBOD", "b[1] * (1 - exp(-b[2] * z))", func(b row, z float64) float64 { return b[0] * (1 - math.Exp(-b[1]*z)) },
			6, 1, 10, 1.7088072423e1, row{2.1380940889e2, 5.4723748542e-1}, []row{{1, 1}, {100, 0.75}},
		},
		{
			"MGH10", "b[1] * exp(b[2] / (z + b[3]))", func(b row, z float64) float64 { return b[0] * math.Exp(b[1]/(z+b[2])) },
			16, 50, 125, 2.6009740065, row{5.6096364710e-3, 6.1813463463e3, 3.4522363462e2}, []row{{2, 400_000, 25_000}, {0.02, 4000, 250}},
		},
		{
			"Rat43", "b[1] / (1 + exp(b[2] - b[3] * z))^(1 / b[4])", func(b row, z float64) float64 { return b[0] / math.Pow(1+math.Exp(b[1]-b[2]*z), 1/b[3]) },
			15, 1, 15, 2.8262414662e1, row{6.9964151270e2, 5.2771253025, 7.5962938329e-1, 1.2792483859}, []row{{100, 10, 1, 1}, {700, 5, 0.75, 1.3}},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			p, z := len(c.certified), floats.Span(make([]float64, c.n), c.from, c.to)
			curve := func(x, relative []float64) {
				for k := range x {
					x[k] = c.curve(floats.MulTo(make(row, p), relative, c.certified), z[k])
				}
			}
			ones, slopes := slices.Repeat(row{1}, p), mat.NewDense(c.n, p, nil)
			fd.Jacobian(slopes, curve, ones, &fd.JacobianSettings{Formula: fd.Central})
			residuals := mat.NewVecDense(c.n, sample(c.n, seeded(1).NormFloat64)["x"][0])
			var explained, part mat.VecDense
			require.NoError(t, explained.SolveVec(slopes, residuals))
			part.MulVec(slopes, &explained)
			residuals.SubVec(residuals, &part)
			x := make([]float64, c.n)
			curve(x, ones)
			floats.AddScaled(x, c.sd*math.Sqrt(float64(c.n))/residuals.Norm(2), residuals.RawVector().Data)

			for _, start := range c.starts {
				source := fmt.Sprintf("data x: real; given z: real; param b: real[%d]; param s: positive; logp = -((x - %s) / s)^2 / 2", p, c.formula)
				j := newJob(t, "sm", source, columns{"x": {x}, "z": {z}})
				j.Model.Params[0].Start, j.Model.Params[0].HasStart = start, true
				assert.InEpsilonSlice(t, append(slices.Clone(c.certified), c.sd), j.converged(t).Theta, 1e-5, "from %v", start)
			}
		})
	}
}

// A subsample shows one of the five rows or none, and the loss of a t has a flat tail beside each.
func TestIndicatorOnFiveRows(t *testing.T) {
	for seed := range uint64(6) {
		d, k := seeded(seed), 0
		data := table(20_000, 1, func() row {
			k++
			if k%4000 == 7 {
				return row{101 + d.student(5), 1, 1}
			}
			return row{1 + d.student(5), 1, 0}
		})
		j := newJob(t, "sm", "data x: real; given z: real[2]; param b: real[2]; param s: positive; logp = -3 * log1p(((x - dot(b, z)) / s)^2 / 5)", data)
		j.Seed = seed
		assert.InDeltaSlice(t, row{1, 100, 1}, j.converged(t).Theta, 2.5, "seed %d", seed)
	}
}

func TestMinibatchesThatMisleadAreUndone(t *testing.T) {
	j := newJob(t, "sm", "data x: real; param a: real; logp = -sqrt(a) * x^2 / 2", columns{"x": {{-2, -1, 1, 2}}})
	j.Optimizer.Approach = func(_ context.Context, _ *solve.Batches) ([]float64, error) { return row{-5}, nil }
	result, err := minimise.From(t.Context(), j.Task, row{1})
	require.NoError(t, err, "the objective exists at the start")
	assert.InDelta(t, 1/(2.5*2.5), result.Theta[0], 1e-6)

	j.Optimizer = solve.Optimizer{Approach: func(context.Context, *solve.Batches) ([]float64, error) { return row{50}, nil }}
	result, err = minimise.From(t.Context(), j.Task, row{1})
	require.NoError(t, err)
	assert.Equal(t, row{1}, result.Theta)
}

// The trace is that of a search that gave up while b was growing.
func TestRunawayIsTested(t *testing.T) {
	trace := &search.Trace{Theta: row{4}, Distance: 3, Rounds: []search.Round{{Theta: row{1}, Scale: 1}, {Theta: row{2}, Scale: 1}, {Theta: row{4}, Scale: 1}}}
	for centre, want := range map[string]diagnose.Cause{"b - 5": diagnose.Stalled, "1 / b": diagnose.Runaway} {
		j := newJob(t, "sm", "data x: real; param b: real; logp = -(x - ("+centre+"))^2 / 2", columns{"x": {{-1, 1}}})
		verdict, err := diagnose.Judge(t.Context(), j.Task.Task, trace)
		require.NoError(t, err)
		assert.Equal(t, want, verdict.Cause, verdict.Failure)
	}
}

func TestNoTalkOfAPenaltyThatIsNotThere(t *testing.T) {
	j := newJob(t, "sm", "data x: real; param b: real; logp = -(x - b)^2 / 2; penalty = 0 * b^2", columns{"x": {{-1, 1}}})
	for _, kind := range []search.DefectKind{search.Downward, search.Unbounded, search.Unfinished} {
		verdict, err := diagnose.Judge(t.Context(), j.Task.Task, &search.Trace{Theta: row{0}, Stationary: true, Defect: search.NewDefect(kind, row{1})})
		require.NoError(t, err)
		assert.NotRegexp(t, "(the|stronger) penalty", verdict.Failure.Error())
	}
}
