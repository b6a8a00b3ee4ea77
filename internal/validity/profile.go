package validity

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/float"
)

// A profile is one number on both sides of a root, at the distances listed below.
type profile [2][5]float64

// The distances of a profile: two close to the root, two zoom times as far, and one that is not small.
const (
	closest = iota
	near
	further
	furthest
	afar

	zoom = 64
)

// steps are those distances, in a root's steps.
var steps = [afar]float64{0.25, 1, zoom / 4, zoom}

const (
	// afarLengths is the last distance, in lengths. It gives the size of the formula, for judging its rounding.
	afarLengths = 0.1
	// relativeNoise is the rounding of a formula, which may cancel five digits.
	relativeNoise = 1e-11
	// continuous is the least Hölder exponent that is told from 0. That of |x|^γ at 0 is γ.
	continuous = 0.015
	// diverging is the least ratio of an inner difference to an outer one in values that run off. A logarithm's is 1.
	diverging = 0.7
	// visibleTrend is the least relative change that the error in a root's place does not explain.
	visibleTrend = 0.01
)

// A behaviour is what a formula does at a root.
type behaviour int

const (
	regular behaviour = iota
	missing           // on one side it does not exist
	jumps
	blowsUp
)

// profiles returns a profile for each entry of each of f's tensors.
func (s *rootFinder) profiles(f *formula, at root) [][]profile {
	var all [][]profile
	for side, sign := range []float64{-1, 1} {
		for distance, t := range [...]float64{at.step * steps[closest], at.step * steps[near], at.step * steps[further], at.step * steps[furthest], afarLengths} {
			x := s.move(at.x, sign*t, at.direction)
			if !s.space.Interior(x) {
				x = s.move(at.x, sign/2, at.direction)
			}
			for k, entries := range s.run(f, at.testPoint, x) {
				if len(all) == k {
					all = append(all, make([]profile, len(entries)))
				}
				for entry, value := range entries {
					all[k][entry][side][distance] = value
				}
			}
		}
	}
	return all
}

func (p profile) exists(side int) bool {
	return !slices.ContainsFunc(p[side][:afar], func(x float64) bool { return !float.Finite(x) })
}

func (p profile) lacks(side int) bool { return !slices.ContainsFunc(p[side][:afar], float.Finite) }

// undefined counts the values on one side that are NaN, and not merely too large.
func (p profile) undefined(side int) int { return floats.Count(math.IsNaN, p[side][:afar]) }

// oscillation returns the range of the values at one distance and the next, on both sides.
func (p profile) oscillation(distance int) float64 {
	values := []float64{p[0][distance], p[0][distance+1], p[1][distance], p[1][distance+1]}
	return slices.Max(values) - slices.Min(values)
}

// noise returns a difference that rounding may explain.
func (p profile) noise() float64 {
	size := 0.0
	for _, x := range []float64{p[0][near], p[1][near], p[0][afar], p[1][afar]} {
		if float.Finite(x) {
			size = max(size, math.Abs(x))
		}
	}
	return relativeNoise * size
}

// exponent returns γ such that the oscillation falls like distance^γ. It is infinite if the oscillation
// is lost in rounding, or if overflow leaves nothing to judge.
func (p profile) exponent() float64 {
	if !p.exists(0) || !p.exists(1) || p.oscillation(closest) <= p.noise() {
		return math.Inf(1)
	}
	return math.Log(p.oscillation(further)/p.oscillation(closest)) / math.Log(zoom)
}

// trend returns +1 or -1 if the values on one side run off to that infinity, and otherwise 0.
func (p profile) trend(side int) float64 {
	inner, outer := p[side][closest]-p[side][near], p[side][further]-p[side][furthest]
	if math.Abs(inner) > p.noise() && inner/outer > diverging {
		return math.Copysign(1, inner)
	}
	return 0
}

// runsOff reports whether a trend on one side is more than the root's own error may cause.
func (p profile) runsOff(side int) bool {
	return p.trend(side) != 0 && math.Abs(p[side][further]-p[side][furthest]) > visibleTrend*math.Abs(p[side][furthest])
}

func (p profile) behaviour() behaviour {
	switch {
	case p.lacks(0) && p.exists(1) || p.exists(0) && p.lacks(1):
		return missing
	case min(p.undefined(0), p.undefined(1)) == 0 && max(p.undefined(0), p.undefined(1)) == afar:
		return missing // the side that exists has overflowed
	case p.exponent() > continuous:
		return regular
	case p.runsOff(0) || p.runsOff(1):
		return blowsUp
	}
	return jumps
}

// worst returns the first behaviour that is not regular, and the least exponent.
func worst(profiles []profile) (behaviour, float64) {
	found, exponent := regular, math.Inf(1)
	for _, p := range profiles {
		exponent = min(exponent, p.exponent())
		if found == regular {
			found = p.behaviour()
		}
	}
	return found, exponent
}
