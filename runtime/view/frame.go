package view

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/lang"
	"msd/lang/stats"
)

// A Frame is the interval in which one coordinate of the data is plotted.
type Frame struct {
	Low, High float64
	space     lang.Space
	bins      int // of a discrete space; each holds the same number of values
}

// NewFrame returns the frame for values of a coordinate in a space.
func NewFrame(space lang.Space, x, weights []float64) Frame {
	switch {
	case space.Discrete:
		return discreteFrame(space, x, weights)
	case space.Period > 0 && floats.Min(x) >= 0 && floats.Max(x) > space.Period/2:
		return Frame{Low: 0, High: space.Period, space: space}
	case space.Period > 0:
		return Frame{Low: -space.Period / 2, High: space.Period / 2, space: space}
	}
	low, high := Range(x, weights)
	near := (high - low) / 10 // an end of the space that is so near is worth showing
	if low-space.Low < near {
		low = space.Low
	}
	if space.High-high < near {
		high = space.High
	}
	return Frame{Low: low, High: high, space: space}
}

// Wrap returns the values as they are plotted: those of a periodic space are moved into the frame.
func (f Frame) Wrap(x []float64) []float64 {
	period := f.space.Period
	if period == 0 {
		return x
	}
	x = slices.Clone(x)
	for k := range x {
		x[k] = min(max(x[k]-period*math.Floor((x[k]-f.Low)/period), f.Low), f.High)
	}
	return x
}

// Histogram counts the values in the frame. With bins = 0 it chooses their number: Bins, or more if the
// values lie in clusters that leave most bins empty. A discrete frame has its own.
func (f Frame) Histogram(x, weights []float64, bins int) Histogram {
	if f.space.Discrete {
		bins = f.bins
	}
	if bins == 0 {
		bins = Bins(stats.Count(x, weights))
		h := f.Histogram(x, weights, bins)
		filled := floats.Count(func(height float64) bool { return height > 0 }, h.Heights)
		if 2*filled >= bins {
			return h
		}
		bins = max(bins, min(2*bins*bins/max(filled, 1), int(stats.Count(x, weights))/2, 120))
	}
	return NewHistogram(f.Wrap(x), weights, f.Low, f.High, bins)
}
