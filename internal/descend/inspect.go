package descend

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
	"msd/internal/search"
)

// clearCurvature is a share of the diagonal that the slope which is left at a minimum cannot give to a flat direction.
const clearCurvature = 1e-3

// inspect looks at the curvature of a stationary point. From a saddle it returns a lower point to go on from.
func (d *descent) inspect(at *survey, moved bool) (lower []float64, defect search.Defect) {
	if at.metric == nil || len(at.moving) == 0 {
		return nil, search.Defect{}
	}
	tail := d.tail(at)
	if tail.Kind != search.None {
		return nil, tail
	}
	// A descent stops at a saddle only by symmetry, which makes the metric singular or the start stationary.
	// A large model is therefore spared its Hessian unless one of those is so.
	if at.identified && moved && len(at.theta) > HessianLimit {
		return nil, search.Defect{}
	}
	if at.hessian == nil {
		d.measureHessian(at)
	}
	for !at.convex && d.growPart() {
		d.measureHessian(at)
	}
	if at.hessian == nil || at.convex && at.identified {
		return nil, search.Defect{}
	}
	directions := factor.Directions(at.amongMoving(at.hessian))
	if directions == nil {
		return nil, search.NewDefect(search.NotFinite)
	}
	lowest := directions[0]
	lower = d.leaveSaddle(at, lowest)
	switch {
	case lower != nil:
		return lower, search.Defect{}
	case at.starved && lowest.Value > clearCurvature:
		return nil, search.Defect{}
	case !at.identified:
		return nil, at.flatDefect(at.metric)
	case lowest.Flat():
		return nil, at.flatDefect(at.hessian)
	}
	return nil, search.NewDefect(search.Downward, at.entries(lowest))
}

// tail returns the defect of any entries that are so far out on a tail that rounding has ended their slope,
// as the coefficient of a group with no failures is. No row pulls on them, and there is no valley around them.
func (d *descent) tail(at *survey) (defect search.Defect) {
	const silent = 1e-6 // a variance of the rows' gradients, as a share of what the metric leads one to expect
	if !at.identified || at.variances == nil || at.metric == nil {
		return defect
	}
	for _, k := range at.moving {
		metric := at.metric.At(k, k)
		if at.unitless[k] || at.variances[k] >= silent*at.scale*metric {
			continue
		}
		// The width of a valley is a standard error: by the metric if one row holds it, and by the spread in a wide column.
		if !d.enclosed(at, k, math.Sqrt(at.scale/metric/d.count)) && !d.enclosed(at, k, math.Sqrt(at.variances[k]/d.count)/metric) {
			defect = search.Defect{Kind: search.Plateau, Entries: append(defect.Entries, at.chart.Position(k)), Directions: defect.Directions + 1}
		}
	}
	return defect
}

// enclosed reports whether the objective slopes back towards a point from a distance on either side, along one coordinate.
func (d *descent) enclosed(at *survey, coordinate int, distance float64) bool {
	slopesBack := func(move float64) bool {
		u := make([]float64, len(at.slope))
		u[coordinate] = move
		point := at.chart.At(u)
		e := d.evaluate(point.Theta)
		return move*point.Pull(e.gradient)[coordinate] > 0 || e.value > at.value+search.ValueNoise*at.scale
	}
	return slopesBack(distance) && slopesBack(-distance)
}

// leaveSaddle returns a lower point along a direction of negative curvature, or nil.
func (d *descent) leaveSaddle(at *survey, down factor.Direction) []float64 {
	const (
		leastCurvature = 1e-4 // as a share of the diagonal; less may be the error of a subsample
		fall           = 0.1  // that the first step aims at, as a share of a row's term
		halvings       = 20
	)
	if down.Value >= -leastCurvature {
		return nil
	}
	u := make([]float64, len(at.slope))
	for j, k := range at.moving {
		u[k] = down.Step[j] * math.Sqrt(fall*at.scale/-down.Value)
	}
	downhill := -floats.Dot(u, at.slope)
	floats.Scale(math.Copysign(1/max(1, doublings(u, at.unitless)), downhill), u)
	for range halvings {
		e := d.evaluate(at.chart.At(u).Theta)
		if e.value < at.value-search.ValueNoise*at.scale {
			d.record(e)
			return e.theta
		}
		floats.Scale(0.5, u)
	}
	return nil
}

// flatDefect returns the flat directions of a curvature, or else its flattest.
func (at *survey) flatDefect(curvature *mat.SymDense) search.Defect {
	directions := factor.Directions(at.amongMoving(curvature))
	var flat [][]float64
	for _, direction := range directions {
		if direction.Flat() {
			flat = append(flat, at.entries(direction))
		}
	}
	if flat == nil && directions != nil {
		flat = append(flat, at.entries(directions[0]))
	}
	return search.NewDefect(search.Flat, flat...)
}

// entries spreads a direction among the moving coordinates over the entries of θ that they stand for.
func (at *survey) entries(direction factor.Direction) []float64 {
	shares := make([]float64, len(at.theta))
	for j, k := range at.moving {
		shares[at.chart.Position(k)] = direction.Shares[j]
	}
	return shares
}
