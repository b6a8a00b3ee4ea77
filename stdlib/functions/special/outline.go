package special

import "math"

// An Outline is a simple polygon, anticlockwise. Each corner has x, y and the length of the
// way to it from the first. The first comes again at the end.
type Outline [][3]float64

// From farPerimeters away, rounding may no longer tell the edges apart, and any corner will do.
const farPerimeters = 1e3

// Nearest returns the distance from a point to the outline, which is negative outside it, then the two entries
// of its gradient, and then 1 if the nearest place is a corner and 0 if it lies along an edge.
func (o Outline) Nearest(x, y float64) [4]float64 {
	edges := len(o) - 1
	edge, along := o.nearestEdge(x, y)
	far := math.Abs(x-o[0][0])+math.Abs(y-o[0][1]) > farPerimeters*o[edges][2]
	if along > 0 && along < 1 && !far {
		nx, ny := o.normal(edge)
		return [4]float64{(x-o[edge][0])*nx + (y-o[edge][1])*ny, nx, ny, 0}
	}
	// The point is inside if it lies along the sum of the inward normals of the two edges at the corner.
	corner := (edge + int(along)) % edges
	ax, ay := o.normal((corner + edges - 1) % edges)
	bx, by := o.normal(corner)
	dx, dy := x-o[corner][0], y-o[corner][1]
	distance := math.Hypot(dx, dy)
	if distance == 0 {
		return [4]float64{0, bx, by, 0}
	}
	if far || dx*(ax+bx)+dy*(ay+by) <= 0 {
		distance = -distance
	}
	return [4]float64{distance, dx / distance, dy / distance, 1}
}

// nearestEdge returns the edge that is nearest to a point, and the fraction of the way along it. If a corner is
// further than the best distance so far by some length, so is the outline for that length after it, which is skipped.
func (o Outline) nearestEdge(x, y float64) (edge int, along float64) {
	edges, least := len(o)-1, math.Inf(1)
	try := func(k int) (square float64) {
		dx, dy, ex, ey := x-o[k][0], y-o[k][1], o[k+1][0]-o[k][0], o[k+1][1]-o[k][1]
		t := min(max((dx*ex+dy*ey)/(ex*ex+ey*ey), 0), 1)
		dx, dy = dx-t*ex, dy-t*ey
		square = dx*dx + dy*dy
		if square < least {
			edge, along, least = k, t, square
		}
		return square
	}
	stride := int(math.Sqrt(float64(edges)))
	for k := 0; k < edges; k += stride {
		try(k)
	}
	for k := 0; k < edges; {
		distance := math.Sqrt(try(k))
		reach := o[k+1][2] + distance - math.Sqrt(least)
		k++
		for k < edges && o[k+1][2] < reach {
			k++
		}
	}
	return edge, along
}

// normal returns the inward unit normal of an edge.
func (o Outline) normal(edge int) (x, y float64) {
	ex, ey := o[edge+1][0]-o[edge][0], o[edge+1][1]-o[edge][1]
	length := math.Sqrt(ex*ex + ey*ey)
	return -ey / length, ex / length
}
