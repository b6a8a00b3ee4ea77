package view

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"msd/lang"
	"msd/lang/stats"
)

const (
	// Up to maxLevels values have a bin each.
	maxLevels = 80
	// A sum over a discrete space takes the values in runs, each at the probability of its middle. A run is at most
	// 1/fineness of its distance from an end of the space, where models have spikes and poles.
	// Within the frame it is at most 1/frameRuns of that, and it grows in the same way beyond.
	fineness, frameRuns = 64, 4096
	// The sum stops at tailReach times the end of the frame.
	tailReach = 1e4
	// Past maxExact, whole numbers are no longer told apart.
	maxExact = 1 << 53
)

// discreteFrame shows a small space whole, and of a larger one the part that holds the data.
func discreteFrame(space lang.Space, x, weights []float64) Frame {
	spacing := space.Spacing()
	low, high := space.Low, space.High
	if space.Levels() > maxLevels {
		high = floats.Max(x)
	}
	if (high-low)/spacing >= maxLevels {
		from, to := Range(x, weights)
		low, high = space.Nearest(from), min(space.Nearest(to), high)
	}
	levels, perBin := math.Round((high-low)/spacing)+1, 1.0
	if levels > maxLevels {
		perBin = math.Ceil(levels / float64(Bins(stats.Count(x, weights))))
	}
	bins := math.Ceil(levels / perBin)
	return Frame{Low: low - spacing/2, High: low + spacing*(bins*perBin-0.5), space: space, bins: int(bins)}
}

// Jitter returns values for a scatter plot. It spreads discrete ones a little, so that equal points do not hide each other.
func (f Frame) Jitter(x []float64, random *rand.Rand) []float64 {
	const spread = 0.6 // of the gap between two values
	if !f.space.Discrete {
		return x
	}
	spreadOut := make([]float64, len(x))
	for k, value := range x {
		spreadOut[k] = value + spread*f.space.Spacing()*(random.Float64()-0.5)
	}
	return spreadOut
}

// runs cover a discrete space. None crosses the edge of a bin.
type runs struct {
	middles, logLengths []float64
	bins                []int // -1 outside the frame
}

func (f Frame) runs() (r runs) {
	// Values are counted from the lowest.
	spacing, levels := f.space.Spacing(), f.space.Levels()
	first, shown := math.Round((f.Low-f.space.Low)/spacing+0.5), math.Round((f.High-f.Low)/spacing)
	perBin := shown / float64(f.bins)
	for k := 0.0; k < min(levels, tailReach*(first+shown), maxExact); {
		outside := max(first-k, k-(first+shown))
		length := max(1, math.Floor(min(k/fineness, (levels-k)/fineness, max(shown/frameRuns, outside/fineness))))
		bin := -1
		switch {
		case k < first:
			length = min(length, first-k)
		case k < first+shown:
			bin = int((k - first) / perBin)
			length = min(length, first+float64(bin+1)*perBin-k)
		}
		r.middles = append(r.middles, f.space.Low+spacing*(k+math.Floor(length/2)))
		r.logLengths, r.bins = append(r.logLengths, math.Log(length)), append(r.bins, bin)
		k += length
	}
	return r
}

// masses returns the probability of each bin.
func (r runs) masses(logp func(x []float64) []float64, bins int) []float64 {
	heights, masses := logp(r.middles), make([]float64, bins)
	floats.Add(heights, r.logLengths)
	total := floats.LogSumExp(heights)
	for k, bin := range r.bins {
		if bin >= 0 {
			masses[bin] += math.Exp(heights[k] - total)
		}
	}
	return masses
}
