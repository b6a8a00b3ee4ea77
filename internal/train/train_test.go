package train

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"msd/internal/descend"
	"msd/internal/modeltest"
	"msd/runtime/objective"
	"msd/runtime/solve"
	"msd/runtime/stein"
	"msd/stdlib/optimizers"
)

func newTask(t *testing.T, source string, columns map[string][][]float64) descend.Task {
	p := modeltest.Problem(t, source, columns)
	op := stein.NewOperator(p.Model, false)
	task := descend.Task{Problem: p, Objective: objective.Mean(p, op.Loss(), op.Residual())}
	for _, o := range optimizers.Plugins() {
		if o.About().Name == "adam" {
			task.Optimizer = o.(solve.Optimizer)
		}
	}
	return task
}

const hidden = "param W: real[16]\nparam b: real[16]\nparam v: real[16]\n"

// The least objective of any density is -E‖s‖², which for a normal is -1 / variance.
func TestTrainingReachesTheTrueObjectiveInAnyUnits(t *testing.T) {
	for _, c := range []struct{ unit, offset float64 }{{1, 0}, {1e-5, 0}, {1e4, 1e9}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			rows := func(seed uint64) map[string][][]float64 {
				z, x := modeltest.Normal(seed, 1, 4000, 0, 1), modeltest.Normal(seed+1, 1, 4000, c.offset, 0.5*c.unit)
				for row := range x[0] {
					x[0][row] += c.unit * math.Sin(2*z[0][row])
					z[0][row] = c.offset + c.unit*z[0][row]
				}
				return map[string][][]float64{"x": x, "z": z, "y": modeltest.Normal(seed, 1, 4000, c.offset, 0.5*c.unit)}
			}
			for _, source := range []string{
				"data y: real\n" + hidden + "logp = dot(v, softplus(W * y + b))",
				"data x: real\ngiven z: real\n" + hidden + "param c: real\nparam s: positive\nlogp = -((x - dot(v, tanh(W * z + b)) - c) / s)^2 / 2",
				"data x: real\ngiven z: real\n" + hidden + "param u: real[16]\nparam c: real\nparam e: real\nlet h = tanh(W * z + b)\n" +
					"logp = -(x - dot(v, h) - c)^2 / (2 * exp(2 * (dot(u, h) + e)))",
			} {
				task, fresh := newTask(t, source, rows(1)), newTask(t, source, rows(5))
				trained, err := Run(t.Context(), task)
				require.NoError(t, err)
				assert.True(t, trained.Finished)
				value, err := fresh.Objective.Evaluate(t.Context(), trained.Theta, nil)
				require.NoError(t, err)
				assert.InDelta(t, -4, value*c.unit*c.unit, 0.3, source)
			}
		})
	}
}

// With the penalty λa², the objective a² mean(x²) - 2a has its minimum at 1 / (mean(x²) + λ).
func TestTrainingHeedsThePenalty(t *testing.T) {
	task := newTask(t, "data x: real\nparam a: real\nlogp = -a * x^2 / 2\npenalty = 3 * a^2", map[string][][]float64{"x": modeltest.Normal(1, 1, 5000, 0, 1)})
	trained, err := Run(t.Context(), task)
	require.NoError(t, err)
	assert.InDelta(t, 0.25, trained.Theta[0], 0.01)
	assert.InDelta(t, 3*trained.Theta[0]*trained.Theta[0], trained.Objective-trained.HeldOut, 1e-12)
}

func TestTrainingComesFromAfar(t *testing.T) {
	x := modeltest.Normal(1, 1, 2000, 1e5, 1)
	trained, err := Run(t.Context(), newTask(t, "data x: real\nparam mu: real = 0\nlogp = -(x - mu)^2 / 2", map[string][][]float64{"x": x}))
	require.NoError(t, err)
	assert.InDelta(t, stat.Mean(x[0], nil), trained.Theta[0], 0.2)
}

func TestAStepThatIsFarTooLongShrinks(t *testing.T) {
	task := newTask(t, "data x: real\n"+hidden+"logp = dot(v, softplus(W * x + b))", map[string][][]float64{"x": modeltest.Normal(1, 1, 4000, 0, 1)})
	task.Rate = 1000
	trained, err := Run(t.Context(), task)
	require.NoError(t, err)
	assert.InDelta(t, -1, trained.HeldOut, 0.2)
}

func TestRowsHeldOutAreApartFromTheOthers(t *testing.T) {
	const n = 100
	numbers, tens := floats.Span(make([]float64, n), 0, n-1), make([]float64, n)
	for row := range tens {
		tens[row] = float64(row / 10)
	}
	parts := func(lags int, name string, column []float64) (held, rest []float64) {
		task := newTask(t, "data x: real\nparam a: real\nlogp = a * x", map[string][][]float64{"x": {numbers}, name: {column}})
		task.Lags = lags
		sample, dealer, err := split(task)
		require.NoError(t, err)
		return sample.Columns["x"][0], dealer.Deal(dealer.Len()).Columns["x"][0]
	}
	held, rest := parts(0, "unused", tens)
	assert.Len(t, held, n/5)
	assert.ElementsMatch(t, numbers, slices.Concat(held, rest))

	held, _ = parts(2, "unused", tens)
	assert.ElementsMatch(t, numbers[n-n/5:], held)

	held, rest = parts(0, objective.Cluster.Name, tens)
	for _, x := range held {
		assert.False(t, slices.ContainsFunc(rest, func(y float64) bool { return tens[int(y)] == tens[int(x)] }))
	}

	held, rest = parts(0, objective.Weight.Name, slices.Repeat([]float64{3}, n))
	assert.ElementsMatch(t, slices.Repeat(numbers, 3), slices.Concat(held, rest))
}

func TestHiddenUnitsAreThoseOfANetwork(t *testing.T) {
	for logp, want := range map[string]int{
		"dot(v, tanh(W * x + b))":                     16,
		"dot(v, tanh(W * tanh(W * x) + b))":           32,
		"sum(softplus(W * x + b)) - sum(v) * x^2":     0,
		"logsumexp(v - W * (x - b)^2)":                0,
		"dot(v, tanh(x - b)) - sum(W) * x^2":          0,
		"dot(v, tanh(W[1] * x + b)) - sum(W^2) * x^2": 0,
	} {
		p := modeltest.Problem(t, "data x: real\n"+hidden+"logp = "+logp, map[string][][]float64{"x": {{1, 2}}})
		assert.Equal(t, want, HiddenUnits(p.Model), logp)
	}
}
