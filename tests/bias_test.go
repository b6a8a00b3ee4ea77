package tests

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd"
	"msd/internal/modeltest"
)

// The default kernel spans the spread of y, far wider than the noise. The U-statistic then pulls sigma
// down by more than a standard error, and the plain sandwich interval would hold it about two times in three.
func TestIntervalAllowsForTheBiasOfTheUStatistic(t *testing.T) {
	const source = "data y: real\ngiven z: real\nparam a: real = 0\nparam b: real = 1\nparam sigma: positive = 1\nlogp = -(y - a - b * z)^2 / (2 * sigma^2)"
	const n, replicates = 400, 60
	covered, plain := 0, 0
	for seed := range uint64(replicates) {
		draws := modeltest.Normal(seed, 2, n, 0, 1)
		floats.AddScaled(draws[0], 2.3, draws[1])
		table := mat.NewDense(2, n, append(draws[0], draws[1]...)).T()
		fit := fitText(t, source, msd.FromMatrix(table, "y", "z"), msd.Options{Method: "ksd"})
		if limits := fit.Interval["sigma"].Data; limits[0] < 1 && 1 < limits[1] {
			covered++
		}
		if fit.Estimate["sigma"].Float()+1.96*fit.StdErr["sigma"].Float() > 1 {
			plain++
		}
	}
	assert.GreaterOrEqual(t, covered, replicates*88/100)
	assert.Less(t, plain, replicates*80/100)
}

// Maximum likelihood's estimate of the scale is the root mean square. Steps fitted to the rows that take them would put cd's 2% above it.
func TestStepsOfContrastiveDivergenceDoNotBiasAScale(t *testing.T) {
	const d, n = 16, 300
	ratios := 0.0
	for seed := range uint64(4) {
		x := slices.Concat(modeltest.Normal(seed, d, n, 0, 1)...)
		fit := fitText(t, "data x: real[16]; param s: positive; logp = -sum(x^2) / (2 * s^2)", msd.FromMatrix(mat.NewDense(n, d, x)), msd.Options{Method: "cd"})
		ratios += fit.Estimate["s"].Float() / (floats.Norm(x, 2) / math.Sqrt(n*d))
	}
	assert.InDelta(t, 1, ratios/4, 0.01)
}

// The values -1, 0, 0, 1 have kurtosis 2, which would give 8 degrees of freedom, and 4 rows allow 3.
// With 16 more zeros it is 10, which gives 2 · 20 / 9. The quantiles are SciPy's.
func TestIntervalsAllowForTheNoiseOfTheStandardError(t *testing.T) {
	for zeros, quantile := range map[int]float64{2: 3.1824, 18: 2.6703} {
		x := column(append(make([]float64, zeros), -1, 1))
		fit := fitText(t, "data x: real; param mu: real; logp = -(x - mu)^2; report twice = 2 * mu", x, msd.Options{NoChecks: true})
		n := float64(zeros + 2)
		assert.InDelta(t, quantile*math.Sqrt(n/(n-1)), fit.Interval["mu"].Data[1]/fit.StdErr["mu"].Float(), 1e-3)
		assert.InDelta(t, 2*fit.Interval["mu"].Data[1], fit.Reports[0].Interval.Data[1], 1e-9)
	}
}

func TestAReportWithoutAValueHasNoError(t *testing.T) {
	fit := fitText(t, "data x: real; param mu: real; logp = -(x - mu)^2; report q = log(-mu)", column([]float64{1.5, 2, 4.1}), msd.Options{})
	assert.True(t, math.IsNaN(fit.Reports[0].StdErr.Float()))
	assert.Contains(t, fit.Warnings[0], "the report q is not finite")
}
