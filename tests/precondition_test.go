package tests

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd"
	"msd/internal/modeltest"
)

const linearGaussian = "data x: real[d]\nparam K: symmetric[d]\nparam eta: real[d]\nlogp = -0.5 * dot(x, K @ x) + dot(eta, x)\n"

// correlated returns 200 rows of an autoregression over d columns, with each column changed.
func correlated(d int, change func(k int, column []float64)) mat.Matrix {
	x := modeltest.Normal(1, d, 200, 1, 1)
	for k := 1; k < d; k++ {
		floats.AddScaled(x[k], 0.5, x[k-1])
	}
	for k, column := range x {
		change(k, column)
	}
	return mat.NewDense(d, 200, slices.Concat(x...)).T()
}

func fitRows(t *testing.T, source string, x mat.Matrix, options msd.Options) *msd.Fit {
	t.Helper()
	model, err := msd.Compile("model.msd", source)
	require.NoError(t, err)
	fit, err := model.Fit(t.Context(), msd.FromMatrix(x), options)
	require.NoError(t, err)
	return fit
}

func shifted(_ int, column []float64) { floats.AddConst(1e9, column) }

// Score matching gives a Gaussian the inverse of the sample's covariance.
func TestPrecisionInAnyUnits(t *testing.T) {
	for name, c := range map[string]struct {
		source string
		x      mat.Matrix
	}{
		"a small model far from 0": {linearGaussian, correlated(5, shifted)},
		"a large model far from 0": {linearGaussian, correlated(35, shifted)},
		"uneven columns": {
			"data x: real[3]\nparam mu: real[3]\nparam K: spd[3]\nlogp = -dot(x - mu, K @ (x - mu)) / 2",
			correlated(3, func(k int, column []float64) { floats.Scale(math.Pow10(6*k-7), column) }),
		},
	} {
		t.Run(name, func(t *testing.T) {
			n, d := c.x.Dims()
			var correlation, inverse mat.Dense
			var symmetric mat.SymDense
			stat.CorrelationMatrix(&symmetric, c.x, nil)
			correlation.CloneFrom(&symmetric)
			require.NoError(t, inverse.Inverse(&correlation))
			sd := func(k int) float64 { return stat.PopStdDev(mat.Col(nil, k, c.x), nil) }
			fit := fitRows(t, c.source, c.x, msd.Options{Method: "sm"})
			for entry, got := range fit.Estimate["K"].Data {
				r, k := entry/d, entry%d
				require.InDelta(t, inverse.At(r, k), got*sd(r)*sd(k), 1e-5, "K[%d, %d]", r, k)
			}
			for k, stderr := range fit.StdErr["mu"].Data {
				assert.InEpsilon(t, sd(k)/math.Sqrt(float64(n)), stderr, 1e-5)
			}
		})
	}
}

func TestShiftingTheDataMovesOnlyTheIntercept(t *testing.T) {
	for _, penalty := range []string{"sum(abs(offdiag(K)))", "sum(K^2)"} {
		source := linearGaussian + "const lambda = 0.2\npenalty = lambda * " + penalty
		near := fitRows(t, source, correlated(5, func(int, []float64) {}), msd.Options{Method: "sm"}).Estimate
		alone := fitRows(t, source, correlated(5, shifted), msd.Options{Method: "sm"})
		onPath := fitRows(t, source, correlated(5, shifted), msd.Options{Method: "sm", Path: "lambda=0.4,0.2"})
		for _, far := range []msd.Values{alone.Estimate, onPath.Path.Steps[1].Estimate} {
			assert.InDeltaSlice(t, near["K"].Data, far["K"].Data, 1e-5)
			assert.InEpsilon(t, 1e9*floats.Sum(near["K"].Data[:5]), far["eta"].Data[0], 1e-5)
		}
	}
}
