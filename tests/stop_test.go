package tests

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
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

// The value that comes with it includes the whole penalty.
func TestACancelledLassoGivesItsBestPoint(t *testing.T) {
	model, err := msd.Compile("graph.msd", "const lambda = 0.3\ndata x: real[d]\nparam K: symmetric[d]\n"+
		"logp = -(10 + d) / 2 * log1p(dot(x, K @ x) / 10)\npenalty = lambda * sum(abs(offdiag(K)))\nmethod = sm")
	require.NoError(t, err)
	random, x := rand.New(rand.NewPCG(1, 1)), mat.NewDense(400, 50, nil)
	x.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, x)
	data := msd.FromMatrix(x)
	for _, options := range []msd.Options{{}, {Path: "lambda=0.3,0.2"}} {
		ctx, cancel := context.WithCancel(t.Context())
		options.Progress = func(event msd.Event) {
			if strings.HasPrefix(event.Stage, "step 3,") {
				cancel()
			}
		}
		part, err := model.Fit(ctx, data, options)
		cancel()
		require.ErrorIs(t, err, context.Canceled)
		require.NotNil(t, part)
		assert.Contains(t, part.Failure, "interrupted")
		assert.InDelta(t, studentLasso(x, mat.NewDense(50, 50, part.Estimate["K"].Data)), float64(part.Objective), 1e-8)
	}
}

// studentLasso is the mean of |s|² + 2 div s for the score s = -c K x / (10 + xᵀKx), plus the penalty.
func studentLasso(x, k *mat.Dense) (value float64) {
	n, d := x.Dims()
	c := float64(10 + d)
	for row := range n {
		var image mat.VecDense
		image.MulVec(k, x.RowView(row))
		q := 10 + mat.Dot(&image, x.RowView(row))
		value += ((c*c+4*c)*mat.Dot(&image, &image)/(q*q) - 2*c*mat.Trace(k)/q) / float64(n)
	}
	return value + 0.3*(floats.Norm(k.RawMatrix().Data, 1)-mat.Trace(k))
}
