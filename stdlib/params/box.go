package params

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"msd/lang"
)

// A Box is the lang.Geometry of entries that each lie strictly between two bounds, which may be infinite.
// An entry moves in the logarithm of its distance from a single bound, or in its log-odds between two.
type Box struct{ Low, High float64 }

func (b Box) hasLow() bool  { return !math.IsInf(b.Low, -1) }
func (b Box) hasHigh() bool { return !math.IsInf(b.High, 1) }

// Type returns the type of the whole box.
func (b Box) Type() lang.Type {
	t := lang.Type{Low: b.Low, High: b.High, Entrywise: true, Unitless: b.hasLow() || b.hasHigh(), Convex: true, Geometry: b}
	switch {
	case b.hasLow() && b.hasHigh():
		t.FirstGuess = b.Low/2 + b.High/2
	case b.hasLow():
		t.FirstGuess = b.Low + max(1, math.Abs(b.Low))
	case b.hasHigh():
		t.FirstGuess = b.High - max(1, math.Abs(b.High))
	}
	return t
}

// Fill puts x in every entry.
func (Box) Fill(values []float64, x float64) { floats.AddConst(x, values) }

// Admit checks the bounds.
func (b Box) Admit(values []float64) error {
	for _, x := range values {
		switch {
		case b.Low < x && x < b.High:
		case b == line:
			return fmt.Errorf("must be finite, not %v", x)
		case b == halfLine:
			return fmt.Errorf("must be positive, not %v", x)
		default:
			return fmt.Errorf("must be strictly between %v and %v, not %v", b.Low, b.High, x)
		}
	}
	return nil
}

// Interval is symmetric in the entry's coordinate.
func (b Box) Interval(_ int, value, margin float64) (low, high float64) {
	_, slope, _ := b.move(value, 0)
	if !(slope > 0) { // A value on a bound, such as a pole of a sphere, does not move.
		return value, value
	}
	low, _, _ = b.move(value, -margin/slope)
	high, _, _ = b.move(value, margin/slope)
	return low, high
}

// Limit is the bound on that side.
func (b Box) Limit(_ []float64, k int, rising bool) lang.Limit {
	if rising {
		return lang.Limit{Entry: k, Bound: b.High}
	}
	return lang.Limit{Entry: k, Bound: b.Low}
}

// Set changes one entry alone.
func (Box) Set(theta []float64, k int, value float64) { theta[k] = value }

// Patch moves each entry by itself.
func (b Box) Patch(theta []float64) lang.Patch { return boxPatch{b, theta} }

// move returns the value at u from centre, and its first two derivatives.
func (b Box) move(centre, u float64) (value, first, second float64) {
	switch {
	case b.hasLow() && b.hasHigh():
		odds, width := (centre-b.Low)/(b.High-centre)*math.Exp(u), b.High-b.Low
		below, above := 1/(1+1/odds), 1/(1+odds)
		switch {
		case u == 0:
			value = centre
		case below < above: // Measuring from the nearer end keeps the digits.
			value = b.Low + width*below
		default:
			value = b.High - width*above
		}
		first = width * below * above
		return value, first, first * (above - below)
	case b.hasLow():
		distance := (centre - b.Low) * math.Exp(u)
		return b.Low + distance, distance, distance
	case b.hasHigh():
		distance := (b.High - centre) * math.Exp(-u)
		return b.High - distance, distance, -distance
	}
	return centre + u, 1, 0
}

type boxPatch struct {
	box    Box
	centre []float64
}

func (p boxPatch) Dim() int        { return len(p.centre) }
func (p boxPatch) Entry(k int) int { return k }

func (p boxPatch) At(theta, u []float64) lang.Tangent {
	s := slopes{make([]float64, len(u)), make([]float64, len(u))}
	for k, centre := range p.centre {
		theta[k], s.first[k], s.second[k] = p.box.move(centre, u[k])
	}
	return s
}

func (p boxPatch) Locate(u, theta []float64) {
	b := p.box
	for k, centre := range p.centre {
		switch {
		case b.hasLow() && b.hasHigh():
			u[k] = math.Log((theta[k] - b.Low) / (centre - b.Low) * (b.High - centre) / (b.High - theta[k]))
		case b.hasLow():
			u[k] = math.Log((theta[k] - b.Low) / (centre - b.Low))
		case b.hasHigh():
			u[k] = math.Log((b.High - centre) / (b.High - theta[k]))
		default:
			u[k] = theta[k] - centre
		}
	}
}

// slopes holds each entry's first and second derivative.
type slopes struct{ first, second []float64 }

func (s slopes) Push(out, du []float64)       { floats.MulTo(out, s.first, du) }
func (s slopes) Pull(out, gradient []float64) { floats.MulTo(out, s.first, gradient) }

func (s slopes) Curve(gradient []float64, add func(r, c int, x float64)) {
	for k, g := range gradient {
		add(k, k, g*s.second[k])
	}
}
