package tests

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd"
)

func correlatedRows(columns int) msd.Data {
	return drawRows(3, 300, func(r *rand.Rand) (row []float64) {
		common := r.NormFloat64()
		for j := range columns {
			row = append(row, common+float64(1+j)*r.NormFloat64())
		}
		return row
	})
}

// Score matching gives a Gaussian its sample covariance, with divisor n.
func sampleCovariance(data msd.Data) *mat.SymDense {
	n, _ := data.Matrix.Dims()
	var c mat.SymDense
	stat.CovarianceMatrix(&c, data.Matrix, nil)
	c.ScaleSym(float64(n-1)/float64(n), &c)
	return &c
}

const twoBlocks = `import "densities"
data x: real[2, 2]
param mu: real[2, 2]
param S: spd[2][2]
logp = sum(multi_normal(x[k], mu[k], S[k]) for k in 1..2)
report twice = 2 * S
method = sm`

func TestArrayOfMatrices(t *testing.T) {
	data := correlatedRows(4)
	fit, c := fitText(t, twoBlocks, data, msd.Options{}), sampleCovariance(data)
	want := slices.Concat(msd.Matrix(c.SliceSym(0, 2)).Data, msd.Matrix(c.SliceSym(2, 4)).Data)
	assert.Equal(t, []int{2, 2, 2}, fit.Estimate["S"].Shape)
	assert.InDeltaSlice(t, want, fit.Estimate["S"].Data, 1e-4)
	assert.Equal(t, []string{"S[1, 2, 2]", "S[2, 1, 1]"}, fit.Labels[6:8])
	assert.InEpsilon(t, 2*fit.StdErr["S"].Data[5], fit.Reports[0].StdErr.Data[5], 1e-9)
	assert.NotContains(t, fit.String(), "\nS[2, 1, 2]")

	var text bytes.Buffer
	require.NoError(t, fit.WriteJSON(&text))
	saved, err := msd.ReadFit(text.Bytes())
	require.NoError(t, err)
	assert.Equal(t, fit.Interval, saved.Interval)
	resumed := fitText(t, twoBlocks, data, msd.Options{StartAt: saved.Estimate})
	assert.InDeltaSlice(t, fit.Search.Theta, resumed.Problem.Start(), 1e-12)
}

func TestStartsThatDoNotSuit(t *testing.T) {
	model, err := msd.Compile("model.msd", twoBlocks)
	require.NoError(t, err)
	for want, start := range map[string]msd.Values{
		`has no param "s"`: {"s": msd.Number(1)},
		"is a vector of 2, but S is an array of 2 2×2 matrices": {"S": msd.Vector(1, 2)},
		"at S[2], which must be positive definite":              {"S": {Shape: []int{2, 2, 2}, Data: []float64{1, 0, 0, 1, 1, 2, 2, 1}}},
		"must be a finite number":                               {"mu": {}},
	} {
		_, err := model.Fit(t.Context(), correlatedRows(4), msd.Options{StartAt: start})
		assert.ErrorContains(t, err, want)
	}
}

func TestTriangularFactors(t *testing.T) {
	data := correlatedRows(3)
	want := msd.Matrix(sampleCovariance(data)).Data
	for _, kind := range []string{"lower", "upper", "cholesky"} {
		source := "import \"densities\"\ndata x: real[d]\nparam mu: real[d]\nparam L: " + kind + "[d]\n" +
			"report S = L @ transpose(L)\nlogp = multi_normal(x, mu, S)"
		fit := fitText(t, source, data, msd.Options{Method: "sm"})
		assert.InDeltaSlice(t, want, fit.Reports[0].Estimate.Data, 1e-4, kind)
		assert.Len(t, fit.Labels, 3+6)
	}
}

func TestSkewMatrix(t *testing.T) {
	const head = "data x: real[2]\nparam s: positive[2]\nlogp = -dot(s, x^2) + dot(x, A @ tanh(x))\nmethod = sm\n"
	want := fitText(t, head+"param a: real\nlet A = [[0, -a], [a, 0]]", correlatedRows(2), msd.Options{})
	got := fitText(t, head+"param A: skew[2]", correlatedRows(2), msd.Options{})
	a, stderr, ends := want.Estimate["a"].Float(), want.StdErr["a"].Float(), want.Interval["a"].Data
	assert.InDeltaSlice(t, []float64{0, -a, a, 0}, got.Estimate["A"].Data, 1e-9)
	assert.InDeltaSlice(t, []float64{0, stderr, stderr, 0}, got.StdErr["A"].Data, 1e-9)
	assert.InDeltaSlice(t, []float64{0, 0, -ends[1], -ends[0], ends[0], ends[1], 0, 0}, got.Interval["A"].Data, 1e-9)
}
