package mcmc

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"msd/lang"
)

// A histogram proposes values of a discrete coordinate. Its cells are equally likely, and each runs
// from one of the sorted points to the next, both included. A repeated point is thus a cell of its own.
type histogram struct {
	points  []float64
	spacing float64
}

// newHistogram gives each end of the space a cell too, since models often put extra mass there that no chain has found.
func newHistogram(space lang.Space, values []float64) histogram {
	const endShare = 32
	ends := []float64{space.Low}
	if !math.IsInf(space.High, 1) {
		ends = append(ends, space.High)
	}
	points := slices.Concat(values, slices.Repeat(ends, 1+len(values)/endShare))
	slices.Sort(points)
	return histogram{points, space.Spacing()}
}

// size returns the number of values in a cell.
func (h histogram) size(cell int) float64 {
	return math.Round((h.points[cell+1]-h.points[cell])/h.spacing) + 1
}

func (h histogram) draw(random *rand.Rand) float64 {
	cell := random.IntN(len(h.points) - 1)
	return h.points[cell] + h.spacing*math.Floor(random.Float64()*h.size(cell))
}

// weight is proportional to the chance of drawing x.
func (h histogram) weight(x float64) float64 {
	n := len(h.points)
	first, after := sort.SearchFloat64s(h.points, x-h.spacing/2), sort.SearchFloat64s(h.points, x+h.spacing/2)
	weight := float64(max(after-first-1, 0))
	if first > 0 && first < n {
		weight += 1 / h.size(first-1)
	}
	if after > first && after < n {
		weight += 1 / h.size(after-1)
	}
	return weight
}
