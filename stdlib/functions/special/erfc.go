package special

import "math"

// LogErfc returns log(erfc(x)), also where erfc(x) underflows.
func LogErfc(x float64) float64 {
	switch {
	case x < 0.5:
		return math.Log1p(-math.Erf(x))
	case x < millsFrom:
		return math.Log(math.Erfc(x))
	}
	return -x*x - math.Log(math.SqrtPi*(x+MillsExcess(x)))
}

const millsFrom = 8

// MillsExcess returns exp(-x²) / (√π erfc(x)) - x, which is near 1/(2x) for
// large x. The derivative of LogErfc is -2 (x + MillsExcess(x)).
func MillsExcess(x float64) float64 {
	if x < millsFrom {
		return math.Exp(-x*x)/(math.SqrtPi*math.Erfc(x)) - x
	}
	tail := 0.0
	for k := 16.0; k > 0; k-- { // Laplace's continued fraction
		tail = k / 2 / (x + tail)
	}
	return tail
}
