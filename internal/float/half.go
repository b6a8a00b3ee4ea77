package float

import "math"

// FromHalf reads IEEE binary16: a sign, 5 bits of exponent and 10 of fraction.
func FromHalf(bits int) float64 {
	sign, exponent, fraction := 1-2*(bits>>15), bits>>10&0x1f, bits&0x3ff
	switch {
	case exponent == 0:
		return math.Ldexp(float64(sign*fraction), -24)
	case exponent < 0x1f:
		return math.Ldexp(float64(sign*(1024+fraction)), exponent-25)
	case fraction == 0:
		return math.Inf(sign)
	}
	return math.NaN()
}
