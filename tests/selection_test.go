package tests

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd"
)

const (
	unpenalisedRegression = "data y: real\ngiven z: real[d]\nparam b: real[d]\nlogp = -(y - dot(b, z))^2 / 2\n"
	lassoRegression       = unpenalisedRegression + "const lambda = 0.6\npenalty = lambda * sum(abs(b))\n"
)

// sparseRows has y = 2 z1 - z2 + noise. Each covariate has a correlation of 0.7 with the one before.
func sparseRows(n, columns int) (*mat.Dense, []string) {
	random, rows, names := rand.New(rand.NewPCG(4, 1)), mat.NewDense(n, 1+columns, nil), []string{"y"}
	for k := range columns {
		names = append(names, fmt.Sprint("z", k+1))
	}
	for row := range n {
		x := rows.RawRowView(row)
		x[1] = random.NormFloat64()
		for k := 2; k <= columns; k++ {
			x[k] = 0.7*x[k-1] + math.Sqrt(0.51)*random.NormFloat64()
		}
		x[0] = 2*x[1] - x[2] + random.NormFloat64()
	}
	return rows, names
}

func sparseData(n, columns int) msd.Data {
	rows, names := sparseRows(n, columns)
	return msd.FromMatrix(rows, names...)
}

func TestDebiasedValuesOfManyRowsAreLeastSquares(t *testing.T) {
	const n, columns = 300, 4
	rows, _ := sparseRows(n, columns)
	var want mat.VecDense
	require.NoError(t, want.SolveVec(rows.Slice(0, n, 1, 1+columns), rows.ColView(0)))

	d := sparseData(n, columns)
	plain := fitSource(t, lassoRegression, d, msd.Options{})
	fit := fitSource(t, lassoRegression+"report gap = b[1] - b[2]", d, msd.Options{Debias: true})
	assert.Nil(t, plain.StdErr)
	assert.Equal(t, plain.Estimate, fit.Estimate)
	assert.InDeltaSlice(t, want.RawVector().Data, fit.Debiased["b"].Data, 1e-8)
	assert.InDeltaSlice(t, fitSource(t, unpenalisedRegression, d, msd.Options{}).Interval["b"].Data, fit.Interval["b"].Data, 1e-8)
	assert.InDelta(t, want.AtVec(0)-want.AtVec(1), fit.Reports[0].Debiased.Float(), 1e-8)
	assert.InDelta(t, fit.Estimate["b"].Data[0]-fit.Estimate["b"].Data[1], fit.Reports[0].Estimate.Float(), 1e-8)
}

func TestDebiasedIntervalsCoverWithMoreParametersThanRows(t *testing.T) {
	const columns = 150
	truth := append([]float64{2, -1}, make([]float64, columns-2)...)
	for _, lambda := range []string{"0.02", "0.2", "0.6", "100"} { // from keeping much noise to keeping nothing
		options := msd.Options{Debias: true, Set: map[string]string{"lambda": lambda}}
		fit := fitSource(t, lassoRegression+"hypothesis real = b[1..2]\nhypothesis noise = b[50..52]", sparseData(100, columns), options)
		covered := 0.0
		for k, value := range truth {
			limits := fit.Interval["b"].Data[2*k:]
			assert.InDelta(t, fit.Debiased["b"].Data[k], (limits[0]+limits[1])/2, 1e-9)
			assert.InDelta(t, value, fit.Debiased["b"].Data[k], 4*fit.StdErr["b"].Data[k])
			assert.Less(t, fit.StdErr["b"].Data[k], 0.35) // Least squares with two neighbours has 0.17.
			if limits[0] <= value && value <= limits[1] {
				covered++
			}
		}
		assert.InDelta(t, 0.95, covered/columns, 0.045, lambda)
		assert.Less(t, fit.Hypotheses[0].PValue, msd.Real(1e-4))
		assert.Greater(t, fit.Hypotheses[1].PValue, msd.Real(0.01))
	}
}

// One over the mean of 12 squares is a fifth too large on average. The errors of 200 such precisions have a mean of about 0.04.
func TestDebiasedPrecisionsOfFewRowsAreUnbiased(t *testing.T) {
	const rows, columns = 12, 200
	random, x := rand.New(rand.NewPCG(6, 1)), mat.NewDense(rows, columns, nil)
	x.Apply(func(_, _ int, _ float64) float64 { return random.NormFloat64() }, x)
	const source = "data x: real[d]\nparam k: real[d]\nparam e: real[d]\nlogp = dot(e, x) - dot(k, x^2) / 2\npenalty = 10 * sum(abs(e))\n"
	fit := fitSource(t, source, msd.FromMatrix(x), msd.Options{Debias: true})
	assert.InDelta(t, 1.2, stat.Mean(fit.Estimate["k"].Data, nil), 0.1)
	assert.InDelta(t, 1, stat.Mean(fit.Debiased["k"].Data, nil), 0.1)
}

func TestDebiasingARegressionWithItsScale(t *testing.T) {
	const scaled = "data y: real\ngiven z: real[d]\nparam b: real[d]\nparam s: positive\nconst lambda = 1\nlet r = (y - dot(b, z)) / s\npenalty = lambda * sum(abs(b))\nlogp = "
	const n = 120
	for _, lambda := range []string{"0.5", "5"} {
		fit := fitSource(t, scaled+"-r^2 / 2", sparseData(n, 30), msd.Options{Debias: true, Set: map[string]string{"lambda": lambda}})
		assert.InEpsilon(t, 1/math.Sqrt(2*n), fit.StdErr["s"].Float(), 0.3, lambda)
		assert.InDelta(t, 1, fit.Debiased["s"].Float(), 0.2, lambda)
		assert.InDeltaSlice(t, []float64{2, -1, 0}, fit.Debiased["b"].Data[:3], 0.4, lambda)
	}
	fit := fitSource(t, scaled+"-3 * log(1 + r^2 / 5)", sparseData(n, 30), msd.Options{Debias: true, Set: map[string]string{"lambda": "5"}})
	assert.Nil(t, fit.Debiased)
	assert.Contains(t, fit.Warnings[0], "too far from quadratic")
}

func TestARepeatedColumnHasNoDebiasedValue(t *testing.T) {
	rows, names := sparseRows(60, 8)
	rows.SetCol(8, mat.Col(nil, 7, rows))
	fit := fitSource(t, lassoRegression, msd.FromMatrix(rows, names...), msd.Options{Debias: true})
	for k, value := range fit.Debiased["b"].Data {
		assert.Equal(t, k >= 6, math.IsNaN(value), k)
		assert.Equal(t, k >= 6, math.IsNaN(fit.StdErr["b"].Data[k]), k)
	}
	assert.Contains(t, fit.Warnings[0], "no debiased value for b[7] and b[8]")
}

// The lasso of a mean is selected where the mean of a half exceeds lambda / 2. If that is the mean of all rows, just one of each pair does.
func TestComplementaryHalvesFallOnBothSidesOfTheMean(t *testing.T) {
	const source = "data y: real\nparam mu: real\nconst lambda = 2 * mean(y)\nlogp = -(y - mu)^2 / 2\npenalty = lambda * abs(mu)\n"
	d := clusteredRows(t, 200)
	d.Bind = map[string]string{"y": "y + 5"}
	clustered, repeated := d, d
	clustered.Cluster, repeated.Weights = "g", "w"
	for _, d := range []msd.Data{d, clustered, repeated} {
		assert.InDelta(t, 0.5, fitSource(t, source, d, msd.Options{Stability: true}).Selected["mu"].Float(), 1e-12)
	}
}

// One cluster of 20 holds all the signal, so it is in half of the subsamples. Half of its rows would be in all of them.
func TestHalvesKeepClustersAndBlocksWhole(t *testing.T) {
	const source = "data y: real\nparam mu: real\nlogp = -(y - mu)^2 / 2\npenalty = 2 * abs(mu)\n"
	d := clusteredRows(t, 200)
	d.Bind = map[string]string{"y": "a / 10 + (number < 10 ? 200 : 0)"}
	assert.Greater(t, fitSource(t, source, d, msd.Options{Stability: true}).Selected["mu"].Float(), 0.95)
	assert.InDelta(t, 0.5, fitSource(t, source, d, msd.Options{Stability: true, Lags: "10"}).Selected["mu"].Float(), 1e-12)
	d.Cluster = "g"
	assert.InDelta(t, 0.5, fitSource(t, source, d, msd.Options{Stability: true}).Selected["mu"].Float(), 1e-12)
}

func TestSelectionsAndDebiasedValuesUnderEveryMethodAreSaved(t *testing.T) {
	for method, lambda := range map[string]string{"sm": "0.6", "ksd": "0.02", "mpf": "0.02"} {
		options := msd.Options{Method: method, Stability: true, Debias: true, Set: map[string]string{"lambda": lambda}}
		if method == "ksd" {
			options.Statistic = "v"
		}
		fit := fitSource(t, lassoRegression, sparseData(120, 6), options)
		assert.Greater(t, fit.Selected["b"].Data[0], 0.9, method)
		assert.InDelta(t, -1, fit.Debiased["b"].Data[1], 3*fit.StdErr["b"].Data[1], method)

		var text bytes.Buffer
		require.NoError(t, fit.WriteJSON(&text))
		read, err := msd.ReadFit(text.Bytes())
		require.NoError(t, err)
		assert.Equal(t, fit.String(), read.String())
		assert.True(t, read.Settings.Stability && read.Settings.Debias)
	}
}

func TestSelectionNeedsAPenalty(t *testing.T) {
	model := statements(t, "m.msd", unpenalisedRegression)
	for _, options := range []msd.Options{{Debias: true}, {Stability: true}} {
		_, err := model.Fit(t.Context(), sparseData(20, 2), options)
		assert.ErrorContains(t, err, "is for a fit under a penalty")
	}
}
