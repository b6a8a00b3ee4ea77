package msd_test

import (
	"context"
	"encoding/json"
	"math"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"msd"
	"msd/internal/modeltest"
)

func normalData(seed uint64, n int) msd.Data {
	return msd.FromMatrix(mat.NewVecDense(n, modeltest.Normal(seed, 1, n, 25, 10)[0]))
}

func TestOneModelServesManyGoroutines(t *testing.T) {
	model, err := msd.Open("examples/student.msd")
	require.NoError(t, err)
	estimate := func(k int) float64 {
		fit, err := model.Fit(t.Context(), normalData(uint64(k), 200), msd.Options{Method: []string{"sm", "ksd"}[k%2]})
		if !assert.NoError(t, err) {
			return math.NaN()
		}
		return fit.Estimate["mu"].Float()
	}
	var group sync.WaitGroup
	together := make([]float64, 8)
	for k := range together {
		group.Go(func() { together[k] = estimate(k) })
	}
	group.Wait()
	for k, got := range together {
		assert.InDelta(t, estimate(k), got, 0)
	}
}

func TestResultsIgnoreTheNumberOfThreads(t *testing.T) {
	model, err := msd.Open("examples/student.msd")
	require.NoError(t, err)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for method, n := range map[string]int{"sm": 200_000, "ksd": 3000} {
		var saved []string
		for _, threads := range []int{1, 3} {
			runtime.GOMAXPROCS(threads)
			fit, err := model.Fit(t.Context(), normalData(1, n), msd.Options{Method: method})
			require.NoError(t, err)
			text, err := json.Marshal(fit)
			require.NoError(t, err)
			saved = append(saved, string(text))
		}
		assert.Equal(t, saved[0], saved[1])
	}
}

func TestCancellationStopsAFit(t *testing.T) {
	model, err := msd.Open("examples/student.msd")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = model.Fit(ctx, normalData(1, 1000), msd.Options{Progress: func(event msd.Event) {
		if event.Stage == "fitting" {
			cancel()
		}
	}})
	assert.ErrorIs(t, err, context.Canceled)
}

// Each file in testdata/saved was written by a release, and must open whole in every later one.
func TestSavedFitsOpenWhole(t *testing.T) {
	saved, err := os.ReadFile("testdata/saved/format1.json")
	require.NoError(t, err)
	fit, err := msd.ReadFit(saved)
	require.NoError(t, err)
	again, err := json.Marshal(fit)
	require.NoError(t, err)
	assert.JSONEq(t, string(saved), string(again))

	model, err := msd.Compile(fit.Model.Name, fit.Model.Text)
	require.NoError(t, err)
	repeated, err := model.Fit(t.Context(), msd.Data{Files: fit.Data.Files, Request: fit.Reading}, fit.Settings)
	require.NoError(t, err)
	assert.InEpsilon(t, float64(fit.Objective), float64(repeated.Objective), 1e-6)
	assert.InEpsilonSlice(t, fit.Estimate["mu"].Data, repeated.Estimate["mu"].Data, 1e-5)
}
