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

// Count returns the number of rows.
func Count(x, weights []float64) float64 { return total(len(x), weights) }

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

// Variance returns the variance, with divisor n - 1.
func Variance(x, weights []float64) float64 { return stat.Variance(x, weights) }

// Covariance returns the covariances of the columns, row by row, with divisor n - 1.
func Covariance(columns [][]float64, weights []float64) []float64 {
	d, n := len(columns), len(columns[0])
	means, covariances, centred := make([]float64, d), make([]float64, d*d), make([]float64, n)
	for i, column := range columns {
		means[i] = Mean(column, weights)
		for row, value := range column {
			centred[row] = weightAt(weights, row) * (value - means[i])
		}
		divisor := total(n, weights) - 1
		for j, other := range columns[:i+1] {
			sum := 0.0
			for row, value := range other {
				sum += centred[row] * (value - means[j])
			}
			covariances[i*d+j], covariances[j*d+i] = sum/divisor, sum/divisor
		}
	}
	return covariances
}

// Median returns the median.
func Median(x, weights []float64) float64 { return Quantile(x, weights, 0.5) }

// normalMAD is the ratio of a normal's standard deviation to its median absolute deviation.
const normalMAD = 1.4826

// MAD returns the median absolute deviation, scaled to estimate a normal's standard deviation.
func MAD(x, weights []float64) float64 {
	median, deviations := Median(x, weights), make([]float64, len(x))
	for i, value := range x {
		deviations[i] = math.Abs(value - median)
	}
	return normalMAD * Median(deviations, weights)
}

// Quantile returns R's default quantile (type 7), for 0 ≤ p ≤ 1.
func Quantile(x, weights []float64, p float64) float64 {
	rank, fraction := position(total(len(x), weights), p)
	low := ranked(x, weights, rank)
	if fraction == 0 {
		return low
	}
	return low + fraction*(ranked(x, weights, rank+1)-low)
}

// position returns the rank of the value below a quantile of so many, and the quantile's share of the way to the next.
func position(count, p float64) (rank, fraction float64) { return math.Modf(max(count-1, 0) * p) }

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
