package tests

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"msd"
)

// axes are six directions: each way along each of three axes.
var axes = [][]float64{{1, 0, 0}, {-1, 0, 0}, {0, 1, 0}, {0, -1, 0}, {0, 0, 1}, {0, 0, -1}}

// nearestRow returns the row of a matrix that is closest to a point, and its distance.
func nearestRow(matrix msd.Value, point []float64) (int, float64) {
	var distances []float64
	for row := range slices.Chunk(matrix.Data, len(point)) {
		distances = append(distances, floats.Distance(row, point, 2))
	}
	return floats.MinIdx(distances), floats.Min(distances)
}

func TestMixtureOfFullGaussiansNeedsNoStart(t *testing.T) {
	const source = `import "densities"
data x: real[d]
param mu: real[6, d]
param S: spd[d][6]
logp = logsumexp([multi_normal(x, mu[k], S[k]) for k in 1..6])`
	for seed := range uint64(3) {
		data := drawRows(seed, 1800, func(r *rand.Rand) []float64 {
			common := r.NormFloat64()
			noise := []float64{common, common + r.NormFloat64()/2, r.NormFloat64()}
			return floats.AddScaledTo(noise, noise, 8, axes[r.IntN(6)])
		})
		fit := fitText(t, source, data, msd.Options{Method: "sm", Seed: seed, StdErr: msd.No})
		assert.Less(t, fit.Evaluations, 60)
		for _, axis := range axes {
			_, distance := nearestRow(fit.Estimate["mu"], floats.ScaleTo(make([]float64, 3), 8, axis))
			assert.Less(t, distance, 0.4, "seed %d", seed)
		}
	}
}

// With kappa = 40, a normal step across a direction is close to von Mises and Fisher's.
func TestMixtureOfDirectionsFindsItsWeights(t *testing.T) {
	const source = `import "densities"
data x: sphere[3]
param mu: sphere[3][6]
param kappa: positive[6]
param w: simplex[6]
logp = logsumexp([log(w[k]) + von_mises_fisher(x, mu[k], kappa[k]) for k in 1..6])`
	owners := []int{0, 0, 0, 0, 1, 1, 2, 3, 4, 5}
	data := drawRows(1, 1000, func(r *rand.Rand) []float64 {
		x := []float64{r.NormFloat64(), r.NormFloat64(), r.NormFloat64()}
		floats.AddScaled(x, math.Sqrt(40), axes[owners[r.IntN(len(owners))]])
		return floats.ScaleTo(x, 1/floats.Norm(x, 2), x)
	})
	fit := fitText(t, source, data, msd.Options{StdErr: msd.No})
	for j, want := range []float64{0.4, 0.2, 0.1, 0.1, 0.1, 0.1} {
		k, distance := nearestRow(fit.Estimate["mu"], axes[j])
		assert.Less(t, distance, 0.1)
		assert.InDelta(t, want, fit.Estimate["w"].Data[k], 0.05)
	}
}

// Three close rows give score matching a true local minimum.
func TestComponentOnAFewRowsIsNoEstimate(t *testing.T) {
	const source = `import "densities"
data x: real
param mu: real[2] = [0, 3.5]
param s: positive[2] = [1, 0.02]
logp = logsumexp(normal(x, mu, s))`
	few := []float64{3.48, 3.5, 3.52}
	data := drawRows(1, 200, func(r *rand.Rand) []float64 {
		x := r.NormFloat64()
		if len(few) > 0 {
			x, few = few[0], few[1:]
		}
		return []float64{x}
	})
	model, err := msd.Compile("model.msd", source)
	require.NoError(t, err)
	_, err = model.Fit(t.Context(), data, msd.Options{Method: "sm"})
	assert.ErrorContains(t, err, "component 2 of the mixture has narrowed onto about 3 rows")
}
