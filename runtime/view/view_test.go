package view_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"msd/internal/modeltest"
	"msd/runtime/objective"
	"msd/runtime/view"
	"msd/stdlib/estimators"
)

func quantiles(n int, quantile func(p float64) float64) []float64 {
	x := make([]float64, n)
	for k := range x {
		x[k] = quantile((float64(k) + 0.5) / float64(n))
	}
	return x
}

type distribution interface {
	CDF(x float64) float64
	Quantile(p float64) float64
}

func TestDensityMatchesKnownDistributions(t *testing.T) {
	for source, want := range map[string]distribution{
		"data x: real\nlogp = -log(1 + x^2)":                     distuv.StudentsT{Sigma: 1, Nu: 1},
		"data x: real\nlogp = 1e4 - (x - 1e9)^2 / 2":             distuv.Normal{Mu: 1e9, Sigma: 1},
		"data x: real\nlogp = -abs(x) * 1e7":                     distuv.Laplace{Scale: 1e-7},
		"data x: positive\nlogp = -0.5 * log(x) - x":             distuv.Gamma{Alpha: 0.5, Beta: 1},
		"data x: interval(0, 1)\nlogp = log(x) - log(1 - x) / 2": distuv.Beta{Alpha: 2, Beta: 0.5},
	} {
		p := modeltest.Problem(t, source, map[string][][]float64{"x": {quantiles(500, want.Quantile)}})
		d, err := view.NewDensity(t.Context(), p, nil, 100)
		require.NoError(t, err, source)
		assert.False(t, d.Improper, source)
		half := (d.X[1] - d.X[0]) / 2
		for k, x := range d.X {
			assert.InDelta(t, want.CDF(x+half)-want.CDF(x-half), 2*half*d.Y[k], 0.01*2*half*floats.Max(d.Y), "%s at %g", source, x)
		}
		assert.InDelta(t, 1-d.Outside, floats.Sum(d.Heights)*(d.Edges[1]-d.Edges[0]), 1e-6, source)
		assert.Less(t, d.Outside, 0.05, source)
	}
}

func density(t *testing.T, source string, columns map[string][][]float64) (d *view.Density, area float64) {
	d, err := view.NewDensity(t.Context(), modeltest.Problem(t, source, columns), nil, 100)
	require.NoError(t, err)
	return d, floats.Sum(d.Y) * (d.X[1] - d.X[0])
}

func TestDensityOfFarNarrowModes(t *testing.T) {
	x := slices.Concat(modeltest.Normal(1, 1, 100, 0, 1)[0], modeltest.Normal(2, 1, 300, 1e4, 1)[0])
	d, area := density(t, "data x: real\nlogp = log(exp(-x^2 / 2) + 3 * exp(-(x - 1e4)^2 / 2))", map[string][][]float64{"x": {x}})
	assert.InDelta(t, 1, area, 1e-3)
	assert.InDelta(t, 0.25, floats.Sum(d.Y[:50])/floats.Sum(d.Y), 0.005)
}

func TestDensityOnACircleAndOnTwoPoints(t *testing.T) {
	d, _ := density(t, "data x: angle\nlogp = 2 * cos(x)", map[string][][]float64{"x": {{-1, 0.5, 7, 20}}})
	const besselI0 = 2.2795853023360673 // at 2
	assert.InEpsilon(t, math.Exp(2*math.Cos(d.X[40]))/(2*math.Pi*besselI0), d.Y[40], 0.005)
	assert.Zero(t, d.Outside)

	d, _ = density(t, "data x: binary\nlogp = log(3) * x", map[string][][]float64{"x": {{0, 1}}, objective.Weight.Name: {{1, 4}}})
	assert.InDeltaSlice(t, []float64{0.25, 0.75}, d.Y, 1e-12)
	assert.InDeltaSlice(t, []float64{0.2, 0.8}, d.Heights, 1e-12)
}

func TestImproperDensityTakesTheHistogramsArea(t *testing.T) {
	for _, source := range []string{"data x: real\nlogp = x^2", "data x: real\nlogp = -log(1 + x^2) / 2", "data x: positive\nlogp = -log(x) - x"} {
		d, area := density(t, source, map[string][][]float64{"x": {{0.5, 1, 2, 3}}})
		assert.True(t, d.Improper, source)
		assert.InDelta(t, 1, area, 1e-9, source)
	}
}

func TestRanksGivenCovariates(t *testing.T) {
	z, x := modeltest.Normal(1, 1, 50, 0, 100), modeltest.Normal(2, 1, 50, 0, 1)
	noise := append([]float64{}, x[0]...)
	floats.Add(x[0], z[0])
	d, area := density(t, "data x: real\ngiven z: real\nlogp = -(x - z)^2 / 2", map[string][][]float64{"x": x, "z": z})
	assert.InDelta(t, 1, area, 1e-3)
	for k, e := range noise {
		assert.InDelta(t, distuv.UnitNormal.CDF(e), d.Ranks[k], 0.005)
	}
}

func TestCompareDrawsFromTheModel(t *testing.T) {
	columns := map[string][][]float64{"x": modeltest.Normal(1, 2, 30, 0, 1)}
	c, err := view.Compare(t.Context(), modeltest.Problem(t, "data x: real[2]\nlogp = -sum((x - 3)^2) / 2", columns), nil, 500)
	require.NoError(t, err)
	assert.Len(t, c.Data[1], 30)
	assert.InDelta(t, 3, stat.Mean(c.Draws[1], nil), 0.2)

	c, err = view.Compare(t.Context(), modeltest.Problem(t, "data x: real[2]\nlogp = sum(x^2)", columns), nil, 500)
	require.NoError(t, err)
	assert.Nil(t, c.Draws)
	assert.Contains(t, c.Warnings[0], "cannot be normalised")
}

func TestLossOfANormalMean(t *testing.T) {
	for _, n := range []int{100, 60_000} {
		x := modeltest.Normal(1, 1, n, 1e6, 1)
		// The tiny tanh keeps the model from being an exponential family, which is never subsampled.
		p := modeltest.Problem(t, "data x: real\nparam mu: real\nlogp = -(x - mu)^2 / 2 + 1e-12 * tanh(x - mu)", map[string][][]float64{"x": x})
		sm := estimators.Plugins()[0].(objective.Estimator)
		obj, err := sm.Objective(t.Context(), p)
		require.NoError(t, err)
		mean, variance := stat.PopMeanVariance(x[0], nil)
		loss, err := view.NewLoss(t.Context(), p, sm, obj, []float64{mean})
		require.NoError(t, err)
		c, err := loss.Around(t.Context(), 0, 21)
		require.NoError(t, err)
		assert.InDelta(t, mean+2*math.Sqrt(variance), c.X[20], 0.1)
		for k, mu := range c.X {
			assert.InDelta(t, variance+(mu-mean)*(mu-mean)-2, c.Y[k], 1e-6)
		}
	}
}

func TestDensityOfCounts(t *testing.T) {
	p := modeltest.Problem(t, "data x: count\nlogp = x * log(3) - lgamma(x + 1)", map[string][][]float64{"x": {{0, 2, 2, 4}}})
	d, err := view.NewDensity(t.Context(), p, nil, 100)
	require.NoError(t, err)
	assert.Equal(t, []float64{0, 1, 2, 3, 4}, d.X)
	assert.InDeltaSlice(t, []float64{0.25, 0, 0.5, 0, 0.25}, d.Heights, 1e-15)
	for k, x := range d.X {
		assert.InEpsilon(t, distuv.Poisson{Lambda: 3}.Prob(x), d.Y[k], 1e-10)
	}
}

func TestDensityOfLargeCounts(t *testing.T) {
	x := modeltest.Normal(1, 1, 1000, 3e6, math.Sqrt(3e6))
	for row, value := range x[0] {
		x[0][row] = math.Round(value)
	}
	p := modeltest.Problem(t, "data x: count\nlogp = x * log(3e6) - lgamma(x + 1)", map[string][][]float64{"x": x})
	d, err := view.NewDensity(t.Context(), p, nil, 100)
	require.NoError(t, err)
	assert.InDelta(t, 25, len(d.X), 5)
	normal := distuv.Normal{Mu: 3e6, Sigma: math.Sqrt(3e6)}
	for k, y := range d.Y {
		assert.InDelta(t, normal.CDF(d.Edges[k+1])-normal.CDF(d.Edges[k]), y*(d.Edges[k+1]-d.Edges[k]), 1e-3)
	}
}

func TestDensityWithinSupport(t *testing.T) {
	p := modeltest.Problem(t, "data x: real\nsupport = 1 < x < 5\nlogp = 0 * x", map[string][][]float64{"x": {{1.1, 2.5, 4.9}}})
	d, err := view.NewDensity(t.Context(), p, nil, 100)
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float64{0, 0.25, 0}, []float64{d.Y[0], d.Y[50], d.Y[99]}, 1e-3)
}
