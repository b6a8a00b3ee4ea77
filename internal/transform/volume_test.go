package transform_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/mat"

	"msd"
	"msd/internal/transform"
	"msd/lang"
	"msd/runtime/objective"
)

func TestTheVolumeAndItsGradient(t *testing.T) {
	compiled, err := msd.Compile("m.msd", "data x: real\nparam a: interval(1, 3)\nparam b: sphere[3]\nparam c: simplex[3]\nparam d: spd[3] = [[2, 1, 0], [1, 3, 1], [0, 1, 5]]\nlogp = x")
	require.NoError(t, err)
	model, err := compiled.File().Elaborate(lang.Inputs{})
	require.NoError(t, err)
	problem := objective.Problem{Model: model, Layout: objective.ModelLayout(model)}
	chart := transform.New(model.Params, problem.Layout, problem.Start())
	u := make([]float64, chart.Dim())
	for k := range u {
		u[k] = math.Sin(float64(k + 1))
	}
	want := fd.Gradient(nil, func(u []float64) float64 {
		value, _ := chart.At(u).LogVolume()
		return value
	}, u, &fd.Settings{Formula: fd.Central})
	_, got := chart.At(u).LogVolume()
	assert.InDeltaSlice(t, want, got, 1e-6)

	jacobian := mat.NewDense(problem.Layout.Size(), len(u), nil)
	fd.Jacobian(jacobian, func(theta, u []float64) { copy(theta, chart.At(u).Theta) }, u, &fd.JacobianSettings{Formula: fd.Central})
	var square mat.Dense
	square.Mul(jacobian.T(), jacobian)
	value, _ := chart.At(u).LogVolume()
	assert.InDelta(t, math.Log(mat.Det(&square))/2, value, 1e-6)
}
