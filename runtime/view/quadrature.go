package view

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A quadrature is a distribution function, at increasing points.
type quadrature struct{ x, cumulative []float64 }

// integrate normalises exp(logp) between the outermost knots by the trapezoid rule. It halves each
// panel whose mass is in doubt by more than a thousandth of the whole. Where logp is not finite the density is 0.
func integrate(logp func(x []float64) []float64, knots []float64) quadrature {
	const rounds, tolerance = 60, 1e-3
	evaluate := func(x []float64) []float64 {
		heights := logp(x)
		for k, height := range heights {
			if !(height <= math.MaxFloat64) {
				heights[k] = math.Inf(-1)
			}
		}
		return heights
	}
	x := slices.Compact(slices.Sorted(slices.Values(knots)))
	heights := evaluate(x)
	for round := 0; ; round++ {
		top, density, cumulative := floats.Max(heights), make([]float64, len(x)), make([]float64, len(x))
		for k := range x {
			density[k] = math.Exp(heights[k] - top)
			if k > 0 {
				cumulative[k] = cumulative[k-1] + (x[k]-x[k-1])*(density[k]+density[k-1])/2
			}
		}
		total := cumulative[len(x)-1]
		var middles []float64
		for k := 1; k < len(x); k++ {
			middle := (x[k-1] + x[k]) / 2
			if (x[k]-x[k-1])*math.Abs(density[k]-density[k-1]) > tolerance*total && x[k-1] < middle && middle < x[k] {
				middles = append(middles, middle)
			}
		}
		if middles == nil || round == rounds {
			floats.Scale(1/total, cumulative)
			return quadrature{x, cumulative}
		}
		x, heights = merge(x, heights, middles, evaluate(middles))
	}
}

// merge joins two increasing lists of points with their heights. The first list holds the last point.
func merge(x, heights, newX, newHeights []float64) (allX, allHeights []float64) {
	for k := range x {
		if len(newX) > 0 && newX[0] < x[k] {
			allX, allHeights = append(allX, newX[0]), append(allHeights, newHeights[0])
			newX, newHeights = newX[1:], newHeights[1:]
		}
		allX, allHeights = append(allX, x[k]), append(allHeights, heights[k])
	}
	return allX, allHeights
}

// below returns the mass below a knot.
func (q quadrature) below(knot float64) float64 {
	k, _ := slices.BinarySearch(q.x, knot)
	return q.cumulative[k]
}

// diverges reports whether the outermost panels still hold mass, so that the integral has not settled.
func (q quadrature) diverges() bool {
	return !(q.cumulative[2]+1-q.cumulative[len(q.x)-3] < 1e-4)
}
