package tests

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd"
	"msd/internal/modeltest"
)

func fitText(t *testing.T, source string, data msd.Data, options msd.Options) *msd.Fit {
	t.Helper()
	model, err := msd.Compile("model.msd", source)
	require.NoError(t, err)
	fit, err := model.Fit(t.Context(), data, options)
	require.NoError(t, err)
	return fit
}

// Score matching gives tau = 1 / m₂, with standard error tau² √((m₄ - m₂²) / n), wherever the data lie.
func TestNaturalParametersFarFromZero(t *testing.T) {
	const n = 500
	for _, offset := range []float64{0, 1e3, 1e9} {
		x := modeltest.Normal(1, 1, n, offset, 3)[0]
		fit := fitText(t, "data x: real\nparam eta: real\nparam tau: real\nlogp = eta * x - tau * x^2 / 2\nreport mu = eta / tau",
			msd.FromMatrix(mat.NewVecDense(n, x)), msd.Options{})
		floats.AddConst(-offset, x)
		m2, m4 := stat.Moment(2, x, nil), stat.Moment(4, x, nil)
		assert.Equal(t, "closed-form", fit.Solver)
		assert.InEpsilon(t, 1/m2, fit.Estimate["tau"].Float(), 1e-7)
		assert.InEpsilon(t, math.Sqrt((m4-m2*m2)/n)/(m2*m2), fit.StdErr["tau"].Float(), 1e-6)
		assert.InDelta(t, stat.Mean(x, nil), fit.Reports[0].Estimate.Float()-offset, 1e-6)
		assert.InEpsilon(t, math.Sqrt(m2/n), fit.Reports[0].StdErr.Float(), 1e-6)
	}
}

// Moving a covariate changes only the intercept.
func TestRegressionOnTimestamps(t *testing.T) {
	const n = 400
	noise, table := modeltest.Normal(2, 2, n, 0, 1), mat.NewDense(n, 2, nil)
	for row := range n {
		table.SetRow(row, []float64{5 + 2*noise[0][row] + noise[1][row], math.Round(1000 * noise[0][row])})
	}
	for _, logp := range []string{"-z^2 / 2", "-3 * log1p(z^2 / 5)"} {
		for _, method := range []string{"sm", "ksd"} {
			source := "data y: real\ngiven t: real\nparam a: real\nparam b: real\nparam s: positive\nlet z = (y - a - b * t) / s\nlogp = " + logp
			data := msd.FromMatrix(table, "y", "time")
			data.Bind = map[string]string{"t": "time"}
			near := fitText(t, source, data, msd.Options{Method: method})
			data.Bind = map[string]string{"t": "time + 1.7e9"}
			far := fitText(t, source, data, msd.Options{Method: method})
			for _, name := range []string{"b", "s"} {
				assert.InEpsilon(t, near.Estimate[name].Float(), far.Estimate[name].Float(), 1e-5)
				assert.InEpsilon(t, near.StdErr[name].Float(), far.StdErr[name].Float(), 1e-5)
			}
			assert.InEpsilon(t, near.Estimate["a"].Float()-1.7e9*near.Estimate["b"].Float(), far.Estimate["a"].Float(), 1e-5)
		}
	}
}
