package posterior

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"msd/internal/float"
	"msd/lang/stats"
)

// Diagnose returns the rank-normalised split R-hat of draws that are given chain after chain, and their bulk and tail effective sizes,
// as Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021) define them. They are NaN for draws that do not vary, or are not finite.
func Diagnose(draws []float64, chains int) (rHat, bulk, tail float64) {
	const tailShare = 0.05
	if !float.AllFinite(draws) || floats.Min(draws) == floats.Max(draws) {
		return math.NaN(), math.NaN(), math.NaN()
	}
	median, folded := stats.Median(draws, nil), make([]float64, len(draws))
	for k, x := range draws {
		folded[k] = math.Abs(x - median)
	}
	scores := split(normalScores(draws), chains)
	rHat, tail = scores.rHat(), math.Inf(1)
	if ofSpread := split(normalScores(folded), chains).rHat(); ofSpread > rHat {
		rHat = ofSpread
	}
	for _, share := range []float64{tailShare, 1 - tailShare} {
		quantile, below := stats.Quantile(draws, nil, share), make([]float64, len(draws))
		for k, x := range draws {
			if x <= quantile {
				below[k] = 1
			}
		}
		tail = min(tail, split(below, chains).effectiveSize())
	}
	return rHat, scores.effectiveSize(), tail
}

// normalScores returns the normal quantile of each draw's rank, by Blom's offsets. Ties share their mean rank.
func normalScores(draws []float64) []float64 {
	sorted, order, scores := slices.Clone(draws), make([]int, len(draws)), make([]float64, len(draws))
	floats.Argsort(sorted, order)
	for from, to := 0, 0; from < len(sorted); from = to {
		for to < len(sorted) && sorted[to] == sorted[from] {
			to++
		}
		score := distuv.UnitNormal.Quantile((float64(from+to+1)/2 - 3.0/8) / (float64(len(sorted)) + 1.0/4))
		for _, k := range order[from:to] {
			scores[k] = score
		}
	}
	return scores
}

// halves are the first and the second half of each chain, each less its mean.
type halves struct {
	centred        [][]float64
	length         float64
	within, pooled float64 // the mean variance of a half, and the estimate of the variance from all
}

func split(draws []float64, chains int) halves {
	length := len(draws) / chains / 2
	h, means := halves{length: float64(length)}, []float64{}
	for chain := range slices.Chunk(draws, len(draws)/chains) {
		for _, half := range [][]float64{slices.Clone(chain[:length]), slices.Clone(chain[len(chain)-length:])} {
			mean, variance := stat.MeanVariance(half, nil)
			floats.AddConst(-mean, half)
			h.centred, means = append(h.centred, half), append(means, mean)
			h.within += variance / float64(2*chains)
		}
	}
	h.pooled = h.within*(h.length-1)/h.length + stat.Variance(means, nil)
	return h
}

func (h halves) rHat() float64 { return math.Sqrt(h.pooled / h.within) }

func (h halves) correlation(lag int) float64 {
	if lag == 0 {
		return 1
	}
	covariance := 0.0
	for _, half := range h.centred {
		covariance += floats.Dot(half[lag:], half[:len(half)-lag]) / h.length / float64(len(h.centred))
	}
	return 1 - (h.within-covariance)/h.pooled
}

// effectiveSize sums the autocorrelations in pairs, while those are positive, and lets no pair exceed the one before (Geyer, 1992).
func (h halves) effectiveSize() float64 {
	if h.pooled == 0 {
		return math.NaN()
	}
	total, time, last := h.length*float64(len(h.centred)), -1.0, math.Inf(1)
	for lag := 0; lag+3 < int(h.length); lag += 2 {
		even := h.correlation(lag)
		pair := even + h.correlation(lag+1)
		if pair <= 0 {
			time += max(0, even)
			break
		}
		last = min(last, pair)
		time += 2 * last
	}
	return total / max(time, 1/math.Log10(total))
}
