// Package view computes the numbers behind plots of a fit: the data beside the fitted
// density, draws from the model, and loss curves. It draws nothing itself.
package view

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"msd/lang/stats"
)

// A Curve is a function at increasing X. Y is NaN where the function does not exist.
type Curve struct{ X, Y []float64 }

// A Histogram has bins of equal width. Its area is the share of the sample inside them.
type Histogram struct {
	Edges, Heights []float64
	Outside        float64 // the share of the sample beyond the edges
}

// NewHistogram counts x, with frequency weights or nil, in bins from low to high.
func NewHistogram(x, weights []float64, low, high float64, bins int) Histogram {
	h := Histogram{Edges: floats.Span(make([]float64, bins+1), low, high), Heights: make([]float64, bins)}
	width, count := (high-low)/float64(bins), stats.Count(x, weights)
	for row, value := range x {
		share := 1 / count
		if weights != nil {
			share *= weights[row]
		}
		if low <= value && value <= high {
			h.Heights[min(int((value-low)/width), bins-1)] += share / width
		} else {
			h.Outside += share
		}
	}
	return h
}

// Outline returns the curve through the middle of the top of each bar.
func (h Histogram) Outline() Curve {
	c := Curve{Y: h.Heights}
	for k := range h.Heights {
		c.X = append(c.X, (h.Edges[k]+h.Edges[k+1])/2)
	}
	return c
}

// Bins returns a good number of bins for so many observations, by Rice's rule.
func Bins(count float64) int { return min(max(int(2.5*math.Cbrt(count)), 8), 80) }

// Range returns an interval in which to plot x. It holds all values but those of a far tail, which
// lie beyond the middle 90% by more than its length. It is never empty.
func Range(x, weights []float64) (low, high float64) {
	from, to := stats.Quantile(x, weights, 0.05), stats.Quantile(x, weights, 0.95)
	low, high = from, to
	for _, value := range x {
		if from == to || from-(to-from) <= value && value <= to+(to-from) {
			low, high = min(low, value), max(high, value)
		}
	}
	margin := max((high-low)/25, 1e-13*math.Abs(low))
	if low == high {
		margin = max(math.Abs(low), 1) / 2
	}
	return low - margin, high + margin
}
