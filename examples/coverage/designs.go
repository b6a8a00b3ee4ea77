package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd"
)

// A design draws rows in which y is standard normal whatever the covariates a and c, and says how to allow for their dependence.
type design struct {
	name string
	draw func(*rand.Rand) (rows [][]float64) // each with y, a, c and a label or a weight

	cluster, weights, lags string
}

var designs = []design{
	{name: "200 independent rows", draw: series(200, 0)},
	{name: "20 clusters of 25", draw: clusters(slices.Repeat([]int{25}, 20)), cluster: "g"},
	{name: "20 clusters of 4 to 93", draw: clusters(growing(20, 4, 1.18)), cluster: "g"},
	{name: "series of 2,000, `auto`", draw: series(2000, 0.8), lags: "auto"},
	{name: "500 weighted rows", draw: survey(500), weights: "g"},
}

func (d design) data(random *rand.Rand) msd.Data {
	rows := d.draw(random)
	data := msd.FromMatrix(mat.NewDense(len(rows), len(rows[0]), slices.Concat(rows...)), "y", "a", "c", "g")
	data.Cluster, data.SamplingWeights = d.cluster, d.weights
	return data
}

// growing returns sizes that grow by a factor.
func growing(count int, first, factor float64) (sizes []int) {
	for k := range count {
		sizes = append(sizes, int(math.Round(first*math.Pow(factor, float64(k)))))
	}
	return sizes
}

// clusters gives y a correlation of 0.3 within each. The covariate a is a cluster's, and c a row's own.
func clusters(sizes []int) func(*rand.Rand) [][]float64 {
	const correlation = 0.3
	return func(random *rand.Rand) (rows [][]float64) {
		for label, size := range sizes {
			effect, a := math.Sqrt(correlation)*random.NormFloat64(), random.NormFloat64()
			for range size {
				rows = append(rows, []float64{effect + math.Sqrt(1-correlation)*random.NormFloat64(), a, random.NormFloat64(), float64(label)})
			}
		}
		return rows
	}
}

// series makes y and a Markov chains with a lag-one correlation.
func series(n int, correlation float64) func(*rand.Rand) [][]float64 {
	return func(random *rand.Rand) (rows [][]float64) {
		next := func(x float64) float64 {
			return correlation*x + math.Sqrt(1-correlation*correlation)*random.NormFloat64()
		}
		y, a := random.NormFloat64(), random.NormFloat64()
		for range n {
			y, a = next(y), next(a)
			rows = append(rows, []float64{y, a, random.NormFloat64(), 0})
		}
		return rows
	}
}

// survey takes a row with a chance that rises with y, and weighs it by the inverse.
func survey(n int) func(*rand.Rand) [][]float64 {
	return func(random *rand.Rand) (rows [][]float64) {
		for len(rows) < n {
			y := random.NormFloat64()
			chance := 0.2 + 0.8/(1+math.Exp(-2*y))
			if random.Float64() < chance {
				rows = append(rows, []float64{y, random.NormFloat64(), random.NormFloat64(), 1 / chance})
			}
		}
		return rows
	}
}
