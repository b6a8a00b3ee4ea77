package tests

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/mat"

	"msd"
)

func TestUnconstrainedCoordinatesGiveTheObjectiveAndItsGradient(t *testing.T) {
	model, err := msd.Compile("free.msd", `
		data x: real[2]
		param w: simplex[2]
		param K: spd[2]
		logp = -dot(x - w, K @ (x - w)) / 2`)
	require.NoError(t, err)
	x := mat.NewDense(4, 2, []float64{0.1, 1.2, -0.7, 0.4, 1.5, -0.3, 0.6, 2.1})
	problem, err := model.Prepare(t.Context(), msd.FromMatrix(x), msd.Options{Method: "sm"})
	require.NoError(t, err)
	require.Equal(t, 1+3, problem.Dim())
	at := func(coordinates []float64) *msd.Point {
		point, err := problem.EvalFree(t.Context(), coordinates)
		require.NoError(t, err)
		return point
	}

	coordinates := []float64{0.3, -0.2, 0.5, 0.1}
	point := at(coordinates)
	declared, err := problem.Eval(t.Context(), point.At)
	require.NoError(t, err)
	assert.InDelta(t, float64(declared.Objective), point.Objective, 1e-10)
	slopes := fd.Gradient(nil, func(u []float64) float64 { return at(u).Objective }, coordinates, &fd.Settings{Formula: fd.Central})
	assert.InDeltaSlice(t, slopes, point.Gradient, 1e-6)
	assert.True(t, math.IsInf(at([]float64{0, 1e6, 0, 1e6}).Objective, 1))

	_, err = problem.EvalFree(t.Context(), nil)
	assert.ErrorContains(t, err, "has 4 coordinates")
}
