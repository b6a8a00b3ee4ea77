package tests

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"msd"
)

func studentToStop(t *testing.T) (*msd.Model, msd.Data) {
	model, err := msd.Compile("student.msd", "data x: real\nparam mu: real\nparam s: positive\nlogp = -3 * log(1 + ((x - mu) / s)^2 / 5)")
	require.NoError(t, err)
	random, x := rand.New(rand.NewPCG(1, 1)), mat.NewDense(500, 1, nil)
	x.Apply(func(int, int, float64) float64 { return 20 + random.NormFloat64() }, x)
	return model, msd.FromMatrix(x, "x")
}

func TestACancelledFitGivesItsBestPoint(t *testing.T) {
	model, data := studentToStop(t)
	for _, options := range []msd.Options{{}, {Method: "sm"}, {Method: "ksd"}, {Optimizer: "sgd", Method: "sm"}, {Optimizer: "nelder-mead", Method: "sm"}, {Optimizer: "adam"}} {
		whole, err := model.Fit(t.Context(), data, msd.Options{Method: options.Method})
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		options.Progress = func(event msd.Event) {
			if strings.HasPrefix(event.Stage, "step 3,") {
				assert.True(t, event.Reached)
				cancel()
			}
		}
		part, err := model.Fit(ctx, data, options)
		cancel()
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorIs(t, err, msd.ErrNoEstimate)
		assert.Contains(t, part.String(), "NOT AN ESTIMATE")
		assert.Contains(t, part.Failure, "interrupted")

		resumed, err := model.Fit(t.Context(), data, msd.Options{Method: options.Method, StartAt: part.Estimate})
		require.NoError(t, err)
		assert.InDelta(t, whole.Estimate["mu"].Data[0], resumed.Estimate["mu"].Data[0], 1e-4)
	}
}

func TestCancellingTheStandardErrorsKeepsTheEstimate(t *testing.T) {
	model, data := studentToStop(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	fit, err := model.Fit(ctx, data, msd.Options{Progress: func(event msd.Event) {
		if event.Stage == "standard errors" {
			cancel()
		}
	}})
	require.ErrorIs(t, err, context.Canceled)
	assert.True(t, fit.Converged)
	assert.Nil(t, fit.StdErr)
	assert.InDelta(t, 20, fit.Estimate["mu"].Data[0], 0.2)
}

func TestATimeLimitBeforeAnySearchGivesNoFit(t *testing.T) {
	model, data := studentToStop(t)
	fit, err := model.Fit(t.Context(), data, msd.Options{TimeLimit: time.Nanosecond, Progress: func(msd.Event) { time.Sleep(time.Millisecond) }})
	require.ErrorIs(t, err, msd.ErrNoEstimate)
	assert.ErrorContains(t, err, "give a longer TimeLimit")
	assert.Nil(t, fit)
}
