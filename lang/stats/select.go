package stats

import (
	"math"
	"math/bits"
)

// mostBits keeps a histogram in the first-level cache.
const mostBits = 11

// ranked returns the value of the given rank, counted from 0. It makes a
// histogram of the values' bits and keeps the bucket that holds the rank, so
// that no order of the data and no run of ties can make it slow.
func ranked(x, weights []float64, rank float64) float64 {
	for {
		low, high := uint64(math.MaxUint64), uint64(0)
		for _, value := range x {
			low, high = min(low, key(value)), max(high, key(value))
		}
		if low == high {
			return x[0]
		}
		bucketBits := min(mostBits, bits.Len(uint(len(x))))
		shift := uint(max(bits.Len64(high-low)-bucketBits, 0))
		histogram := make([]float64, 1<<bucketBits)
		for i, value := range x {
			histogram[(key(value)-low)>>shift] += weightAt(weights, i)
		}
		bucket, below := bucketOf(histogram, rank)
		var kept, keptWeights []float64
		for i, value := range x {
			if (key(value)-low)>>shift == bucket {
				kept = append(kept, value)
				if weights != nil {
					keptWeights = append(keptWeights, weights[i])
				}
			}
		}
		x, weights, rank = kept, keptWeights, rank-below
	}
}

// bucketOf returns the bucket that holds a rank, and the weight of those before it.
func bucketOf(histogram []float64, rank float64) (bucket uint64, below float64) {
	seen := 0.0
	for b, weight := range histogram {
		if weight > 0 && seen <= rank {
			bucket, below = uint64(b), seen
		}
		seen += weight
	}
	return bucket, below
}

// key maps numbers to integers in the same order.
func key(x float64) uint64 {
	b := math.Float64bits(x)
	return b ^ (uint64(int64(b)>>63) | 1<<63)
}

func unkey(k uint64) float64 { return math.Float64frombits(k ^ (uint64(int64(^k)>>63) | 1<<63)) }
