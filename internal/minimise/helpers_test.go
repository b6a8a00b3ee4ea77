package minimise_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"msd/internal/dksd"
	"msd/internal/minimise"
	"msd/internal/modeltest"
	"msd/plugin"
	"msd/runtime/solve"
	"msd/runtime/stein"
	"msd/stdlib/optimizers"
)

type columns = map[string][][]float64

// A job is a problem with its objective, ready to be minimised.
type job struct {
	minimise.Task
	method string
}

func newJob(tb testing.TB, method, source string, data columns) *job {
	tb.Helper()
	j := &job{method: method}
	j.Problem = modeltest.Problem(tb, source, data)
	j.Optimizer = optimizer(tb, optimizers.Default)
	j.build(tb)
	return j
}

func (j *job) build(tb testing.TB) {
	build := stein.ScoreMatching
	if strings.HasSuffix(j.method, "ksd") {
		build = dksd.New
	}
	var err error
	j.Objective, err = build(tb.Context(), j.Problem, stein.NewOperator(j.Model, j.method[0] == 'd'))
	require.NoError(tb, err)
}

func (j *job) run(tb testing.TB) *minimise.Result {
	tb.Helper()
	result, err := minimise.Run(tb.Context(), j.Task)
	require.NoError(tb, err)
	return result
}

// startAt replaces the model's starts.
func (j *job) startAt(theta []float64) *job {
	values := j.Layout.Values(theta)
	for k, p := range j.Model.Params {
		j.Model.Params[k].Start, j.Model.Params[k].HasStart = values[p.Name], true
	}
	return j
}

func optimizer(tb testing.TB, name string) solve.Optimizer {
	registry, err := plugin.NewRegistry(optimizers.Plugins()...)
	require.NoError(tb, err)
	found, ok := plugin.Find[solve.Optimizer](registry, name)
	require.True(tb, ok)
	return found
}

// draws is a seeded source of random numbers.
type draws struct{ *rand.Rand }

func seeded(seed uint64) draws { return draws{rand.New(rand.NewPCG(seed, 7))} }

func (d draws) student(nu int) float64 {
	sum := 0.0
	for range nu {
		sum += math.Pow(d.NormFloat64(), 2)
	}
	return d.NormFloat64() / math.Sqrt(sum/float64(nu))
}

func (d draws) laplace() float64 { return d.ExpFloat64() - d.ExpFloat64() }

// table returns the columns of n rows, of which the first width entries are x and any others z.
func table(n, width int, row func() []float64) columns {
	var all [][]float64
	for range n {
		values := row()
		if all == nil {
			all = make([][]float64, len(values))
		}
		for j, value := range values {
			all[j] = append(all[j], value)
		}
	}
	if len(all) > width {
		return columns{"x": all[:width], "z": all[width:]}
	}
	return columns{"x": all}
}

func sample(n int, draw func() float64) columns {
	return table(n, 1, func() []float64 { return []float64{draw()} })
}
