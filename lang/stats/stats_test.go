package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSmallSample(t *testing.T) {
	x := []float64{7, -2, 1, 10}
	assert.InDelta(t, 4, Mean(x, nil), 1e-15)
	assert.InDelta(t, math.Sqrt(30), SD(x, nil), 1e-15)
	assert.InDelta(t, 4, Median(x, nil), 1e-15)
	assert.InDelta(t, 1.4826*4.5, MAD(x, nil), 1e-15)
	assert.InDelta(t, 0.25, Quantile(x, nil, 0.25), 1e-15)
	assert.Equal(t, []float64{-2, 10}, []float64{Quantile(x, nil, 0), Quantile(x, nil, 1)})
}

func distanceOf(weights []float64, columns ...[]float64) float64 {
	return MedianDistance(len(columns[0]), weights, func(rows []int) [][]float64 {
		if rows == nil {
			return columns
		}
		return Rows(columns, rows)
	})
}

func TestWeightsRepeatRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{5, 300, 4000} {
		for _, zeros := range []float64{0, 0.7} {
			var x, weights, repeated []float64
			for i := range n {
				x, weights = append(x, random.NormFloat64()), append(weights, float64((i+1)%4))
				if random.Float64() < zeros {
					x[i] = 0
				}
				repeated = append(repeated, slices.Repeat(x[i:], (i+1)%4)...)
			}
			for _, f := range []func(x, weights []float64) float64{Mean, SD, Median, MAD} {
				assert.InDelta(t, f(repeated, nil), f(x, weights), 1e-12)
			}
			assert.InDelta(t, distanceOf(nil, repeated), distanceOf(weights, x), 1e-12)
			slices.Sort(repeated)
			for _, rank := range []int{0, 1, len(repeated) / 3, len(repeated) - 1} {
				assert.Equal(t, repeated[rank], ranked(x, weights, float64(rank)))
			}
		}
	}
}

func TestMedianDistance(t *testing.T) {
	assert.InDelta(t, 4, distanceOf(nil, []float64{0, 3, 0}, []float64{0, 0, 4}), 1e-15)
	assert.InDelta(t, 2, distanceOf(nil, []float64{0, 0, 0, 0, 0, 2}), 1e-15)
	assert.Zero(t, distanceOf(nil, make([]float64, 5000)))

	const n = 200_000
	sorted, periodic, tied := make([]float64, n), make([]float64, n), make([]float64, n)
	for i := range n {
		sorted[i], periodic[i] = float64(i)/n, float64(i%200)/200
	}
	tied[5], tied[77], tied[90_001] = 1, 3, 8
	uniform := 1 - math.Sqrt(0.5)
	assert.InEpsilon(t, uniform, distanceOf(nil, sorted), 0.01)
	assert.InEpsilon(t, uniform, distanceOf(nil, periodic), 0.05)
	assert.InDelta(t, 3, distanceOf(nil, tied), 1e-15)
}

func BenchmarkMedianDistance(b *testing.B) {
	random, x := rand.New(rand.NewPCG(1, 2)), make([]float64, 1000)
	for i := range x {
		x[i] = random.NormFloat64()
	}
	for b.Loop() {
		distanceOf(nil, x)
	}
}
