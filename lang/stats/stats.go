// Package stats computes statistics of a sample as R defines them, in linear time.
//
// Weights are nil or frequencies: a statistic is that of the sample with each
// row repeated so many times. Values must be finite, and are left as they are.
package stats

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// Mean returns the mean, corrected by a second pass.
func Mean(x, weights []float64) float64 {
	mean, residual := stat.Mean(x, weights), 0.0
	for i, value := range x {
		residual += weightAt(weights, i) * (value - mean)
	}
	return mean + residual/total(len(x), weights)
}

// SD returns the standard deviation, with divisor n - 1.
func SD(x, weights []float64) float64 { return stat.StdDev(x, weights) }

// Median returns the median.
func Median(x, weights []float64) float64 { return Quantile(x, weights, 0.5) }

// MAD returns the median absolute deviation, scaled to estimate a normal's standard deviation.
func MAD(x, weights []float64) float64 {
	median, deviations := Median(x, weights), make([]float64, len(x))
	for i, value := range x {
		deviations[i] = math.Abs(value - median)
	}
	return 1.4826 * Median(deviations, weights)
}

// Quantile returns R's default quantile (type 7), for 0 ≤ p ≤ 1.
func Quantile(x, weights []float64, p float64) float64 {
	rank, fraction := math.Modf(max(total(len(x), weights)-1, 0) * p)
	low := ranked(x, weights, rank)
	if fraction == 0 {
		return low
	}
	return low + fraction*(ranked(x, weights, rank+1)-low)
}

func weightAt(weights []float64, i int) float64 {
	if weights == nil {
		return 1
	}
	return weights[i]
}

func total(n int, weights []float64) float64 {
	if weights == nil {
		return float64(n)
	}
	return floats.Sum(weights)
}
