package float

import (
	"math"
	"strconv"
)

// Decimal returns the short decimal that a number of 32 or 16 bits stands for, so that a stored
// 0.1 equals 0.1. It leaves other numbers alone.
func Decimal(v float64, bits int) float64 {
	const halfDigits, halfPrecision = 3, 11 // the decimal digits that survive in 16 bits, and the binary ones
	switch bits {
	case 32:
		v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', -1, 32), 64)
	case 16:
		short, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', halfDigits, 64), 64)
		_, exponent := math.Frexp(v)
		if math.Abs(short-v) < math.Ldexp(0.5, exponent-halfPrecision) {
			return short
		}
	}
	return v
}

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
