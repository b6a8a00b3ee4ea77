package tests

import (
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd"
)

func TestArraysAreColumnsOfAFrame(t *testing.T) {
	model, err := msd.Compile("model.msd", "data y: real[2]; given z: real[k]; param b: real[2, k]; logp = -sum((y - b @ z)^2) / 2")
	require.NoError(t, err)
	errWithheld := errors.New("withheld")
	d := msd.FromArrays(
		msd.Array{Name: "y", Shape: []int{2}, Numbers: []float64{1, 10, 3, 30, 6, 50, 8, 70, math.NaN(), 0, 99, 99}},
		msd.Array{Name: "g", Numbers: []float64{0, 0, 1, 1, 1, 1}, Levels: []string{"low", "high"}, Ordered: true},
		msd.Array{Name: "good", Numbers: []float64{1, 1, 1, 1, 1, 0}, Boolean: true},
		msd.Array{Name: "id", Numbers: make([]float64, 6), Levels: []string{"a1"}, Withheld: errWithheld},
	)
	d.Bind, d.Where = map[string]string{"z": "[1, factor(g)]"}, "good"
	options := msd.Options{Method: "sm", NoChecks: true} // which lets in whole numbers
	_, err = model.Fit(t.Context(), d, options)
	require.ErrorContains(t, err, "row 5")

	d.DropMissing = true
	fit, err := model.Fit(t.Context(), d, options)
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float64{2, 7 - 2, 20, 60 - 20}, fit.Estimate["b"].Data, 1e-9, "the means of low, and the differences of high")

	d.Cluster = "id"
	_, err = model.Fit(t.Context(), d, options)
	require.ErrorIs(t, err, errWithheld)

	d.Arrays[2].Numbers = []float64{1}
	_, err = model.Fit(t.Context(), d, options)
	require.ErrorContains(t, err, "y has 6 rows, but good has 1")
}
