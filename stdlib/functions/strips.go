package functions

import (
	"math"

	"gonum.org/v1/gonum/spatial/r2"

	"msd/stdlib/functions/special"
)

// strips cut a polygon into horizontal strips, and list the edges that reach into each.
// The few that a ray from a point can cross then tell whether it is inside.
type strips struct {
	bottom, top float64
	edges       [][]edge
}

// maxStrips bounds the memory for a polygon whose every edge is tall.
const maxStrips = 256

func newStrips(outline special.Outline) strips {
	s := strips{math.Inf(1), math.Inf(-1), make([][]edge, min(len(outline), maxStrips))}
	for _, corner := range outline {
		s.bottom, s.top = min(s.bottom, corner[1]), max(s.top, corner[1])
	}
	for k, to := range outline[1:] {
		e := edge{from: r2.Vec{X: outline[k][0], Y: outline[k][1]}, to: r2.Vec{X: to[0], Y: to[1]}}
		for strip := s.at(min(e.from.Y, e.to.Y)); strip <= s.at(max(e.from.Y, e.to.Y)); strip++ {
			s.edges[strip] = append(s.edges[strip], e)
		}
	}
	return s
}

func (s strips) at(y float64) int {
	return min(int((y-s.bottom)/(s.top-s.bottom)*float64(len(s.edges))), len(s.edges)-1)
}

// side returns 1 inside the polygon, 0 on it and -1 outside, by the parity of the edges to the right of p.
func (s strips) side(p r2.Vec) float64 {
	side := -1.0
	if !(s.bottom <= p.Y && p.Y <= s.top) {
		return side
	}
	for _, e := range s.edges[s.at(p.Y)] {
		left := turn(e.from, e.to, p)
		if left == 0 && r2.Dot(r2.Sub(p, e.from), r2.Sub(p, e.to)) <= 0 {
			return 0
		}
		rises := e.to.Y > p.Y
		if rises != (e.from.Y > p.Y) && rises == (left > 0) {
			side = -side
		}
	}
	return side
}
