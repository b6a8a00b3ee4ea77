package stats

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
)

// A Stream is columns that are too long to hold. Its statistics are exactly those of the whole, and need only sums over its batches.
type Stream struct {
	Width int
	// Sums returns the total of what add puts into so many sums, over all batches. The name says what they are, so that they can be kept.
	Sums func(name string, size int, add func(sums []float64, columns [][]float64, weights []float64)) ([]float64, error)
}

// CountAndMeans returns the number of rows and the mean of each column, in one pass.
func (s Stream) CountAndMeans() (float64, []float64, error) {
	sums, err := s.Sums("totals", 1+s.Width, func(sums []float64, columns [][]float64, weights []float64) {
		count := Count(columns[0], weights)
		sums[0] += count
		for k, column := range columns {
			sums[1+k] += count * Mean(column, weights)
		}
	})
	if err != nil {
		return 0, nil, err
	}
	return sums[0], floats.ScaleTo(make([]float64, s.Width), 1/sums[0], sums[1:]), nil
}

// Means returns the Mean of each column.
func (s Stream) Means() ([]float64, error) {
	_, means, err := s.CountAndMeans()
	return means, err
}

// Variances returns the Variance of each column.
func (s Stream) Variances() ([]float64, error) {
	return s.covariances(s.Width, func(k int) (int, int) { return k, k })
}

// SDs returns the SD of each column.
func (s Stream) SDs() ([]float64, error) {
	values, err := s.Variances()
	for k, variance := range values {
		values[k] = math.Sqrt(variance)
	}
	return values, err
}

// Covariance returns that of the columns, row by row.
func (s Stream) Covariance() ([]float64, error) {
	return s.covariances(s.Width*s.Width, func(k int) (int, int) { return k / s.Width, k % s.Width })
}

// covariances returns those of so many pairs of columns, in a second pass.
func (s Stream) covariances(size int, pair func(k int) (i, j int)) ([]float64, error) {
	count, means, err := s.CountAndMeans()
	if err != nil {
		return nil, err
	}
	sums, err := s.Sums(fmt.Sprint(size, " products"), size, func(sums []float64, columns [][]float64, weights []float64) {
		for k := range sums {
			i, j := pair(k)
			for row, x := range columns[i] {
				sums[k] += (x - means[i]) * (columns[j][row] - means[j]) * weightAt(weights, row)
			}
		}
	})
	return floats.ScaleTo(make([]float64, len(sums)), 1/(count-1), sums), err
}

// Medians returns the Median of each column.
func (s Stream) Medians() ([]float64, error) { return s.Quantiles(0.5) }

// MADs returns the MAD of each column.
func (s Stream) MADs() ([]float64, error) {
	medians, err := s.Medians()
	if err != nil {
		return nil, err
	}
	values, err := s.quantiles("deviations", 0.5, func(k int, x float64) float64 { return math.Abs(x - medians[k]) })
	floats.Scale(normalMAD, values)
	return values, err
}

// Quantiles returns the Quantile of each column.
func (s Stream) Quantiles(p float64) ([]float64, error) {
	return s.quantiles("values", p, func(_ int, x float64) float64 { return x })
}

// quantiles finds the two values around a quantile of f in each column, as ranked does: each of six passes
// makes a histogram of the next bits of the keys, among those whose higher bits are the ones found so far.
func (s Stream) quantiles(name string, p float64, f func(column int, x float64) float64) ([]float64, error) {
	const buckets = 1 << mostBits
	found, ranks := make([]uint64, 2*s.Width), make([]float64, 2*s.Width)
	var fraction float64
	for pass, shift := 0, 63/mostBits*mostBits; shift >= 0; pass, shift = pass+1, shift-mostBits {
		counts, err := s.Sums(fmt.Sprint(name, shift, found), len(found)*buckets, func(counts []float64, columns [][]float64, weights []float64) {
			for k, higher := range found {
				for row, x := range columns[k/2] {
					leading := key(f(k/2, x)) >> shift
					if leading/buckets == higher {
						counts[k*buckets+int(leading%buckets)] += weightAt(weights, row)
					}
				}
			}
		})
		if err != nil {
			return nil, err
		}
		for k := range found {
			histogram := counts[k*buckets:][:buckets]
			if pass == 0 {
				ranks[k], fraction = position(floats.Sum(histogram), p)
				ranks[k] += float64(k % 2)
			}
			bucket, below := bucketOf(histogram, ranks[k])
			found[k], ranks[k] = found[k]*buckets+bucket, ranks[k]-below
		}
	}
	values := make([]float64, s.Width)
	for k := range values {
		low, high := unkey(found[2*k]), unkey(found[2*k+1])
		values[k] = low + fraction*(high-low)
	}
	return values, nil
}
