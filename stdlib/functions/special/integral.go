package special

import "math"

// reducedBesselK returns log(x^ν e^x K_ν(x)) for any ν ≥ 0. It applies the trapezoid
// rule, outwards from the peak, to K_ν(x) = ½ ∫ exp(νt - x cosh t) dt.
func reducedBesselK(nu, x float64) float64 {
	switch {
	case x == 0:
		logGamma, _ := math.Lgamma(nu)
		return logGamma + (nu-1)*math.Ln2
	case !(x > 0) || math.IsInf(x, 1):
		return math.NaN()
	}
	r := math.Hypot(x, nu)
	h := 0.6 / math.Sqrt(r+8)
	sum := 1.0
	for k, term := 1.0, 1.0; term > 1e-18; k++ {
		s := k * h
		half := math.Sinh(s / 2)
		even := 2 * (x * half) * (x / (r + nu) * half)
		term = math.Exp(-even - nu*(math.Expm1(-s)+s))
		sum += term + math.Exp(-even-nu*(math.Expm1(min(s, 700))-s))
	}
	return nu*(math.Log(nu+r)-nu/(x+r)) + math.Log(sum*h/2)
}
