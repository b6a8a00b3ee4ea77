package transform

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"msd/lang"
)

// entrywise moves each entry by itself: a positive one in its logarithm, one in an interval in its log-odds.
type entrywise struct {
	centre []float64
	lang.ParamType
}

// slopes holds each entry's first and second derivative.
type slopes struct{ first, second []float64 }

func (e entrywise) entry(k int) int { return k }

func (e entrywise) at(theta, u []float64) tangent {
	s := slopes{make([]float64, len(u)), make([]float64, len(u))}
	for k, centre := range e.centre {
		theta[k], s.first[k], s.second[k] = move(e.ParamType, centre, u[k])
	}
	return s
}

// move returns the value at u from centre, and its first two derivatives.
func move(t lang.ParamType, centre, u float64) (value, first, second float64) {
	switch t.Kind {
	case lang.Positive:
		value = centre * math.Exp(u)
		return value, value, value
	case lang.Interval:
		odds, width := (centre-t.Low)/(t.High-centre)*math.Exp(u), t.High-t.Low
		below, above := 1/(1+1/odds), 1/(1+odds)
		switch {
		case u == 0:
			value = centre
		case below < above: // Measuring from the nearer end keeps the digits.
			value = t.Low + width*below
		default:
			value = t.High - width*above
		}
		first = width * below * above
		return value, first, first * (above - below)
	}
	return centre + u, 1, 0
}

func (e entrywise) locate(u, theta []float64) {
	for k, centre := range e.centre {
		switch e.Kind {
		case lang.Positive:
			u[k] = math.Log(theta[k] / centre)
		case lang.Interval:
			u[k] = math.Log((theta[k] - e.Low) / (centre - e.Low) * (e.High - centre) / (e.High - theta[k]))
		default:
			u[k] = theta[k] - centre
		}
	}
}

func (s slopes) push(out, du []float64)       { floats.MulTo(out, s.first, du) }
func (s slopes) pull(out, gradient []float64) { floats.MulTo(out, s.first, gradient) }

func (s slopes) curve(gradient []float64, add func(r, c int, x float64)) {
	for k, g := range gradient {
		add(k, k, g*s.second[k])
	}
}

// Interval returns the ends of value ± margin for one entry of a parameter, built
// on a scale on which they cannot leave the entry's range. Entries count row by row.
func Interval(p lang.Param, entry int, value, margin float64) (low, high float64) {
	t := p.Type
	switch t.Kind {
	case lang.Angle:
		margin = min(margin, math.Pi)
	case lang.Simplex:
		t = lang.ParamType{Kind: lang.Interval, Low: 0, High: 1}
	case lang.Sphere:
		t = lang.ParamType{Kind: lang.Interval, Low: -1, High: 1}
	case lang.SPD:
		if entry%(p.Shape[0]+1) == 0 {
			t.Kind = lang.Positive
		}
	}
	_, slope, _ := move(t, value, 0)
	if !(slope > 0) { // A pole of a sphere does not move, to first order.
		return value, value
	}
	low, _, _ = move(t, value, -margin/slope)
	high, _, _ = move(t, value, margin/slope)
	return low, high
}
