package special

import "math"

const (
	// From a radius √(ν² + x²) of debyeRadius, debyeTerms terms of Debye's expansion leave an error near rounding.
	debyeRadius = 30
	debyeTerms  = 13
)

// ReducedBesselI returns log(x^-ν e^-x I_ν(x)), for ν > -1 and x ≥ 0. It is finite at 0 and never overflows.
func ReducedBesselI(nu, x float64) float64 {
	r := math.Hypot(nu, x)
	if r < debyeRadius {
		// I_ν(x) = (x/2)^ν / Γ(ν + 1) · Σₖ (x²/4)ᵏ / (k! (ν + 1)ₖ)
		sum := 1.0
		for k, term := 1.0, 1.0; term > 0x1p-54*sum; k++ {
			term *= x * x / (4 * k * (nu + k))
			sum += term
		}
		logGamma, _ := math.Lgamma(nu + 1)
		return math.Log(sum) - x - nu*math.Ln2 - logGamma
	}
	// I_ν(x) = e^r (x / (ν + r))^ν / √(2πr) · Σₖ uₖ(t) / νᵏ, with t = ν / r
	sum, inverse := 0.0, 1/r
	t2 := nu * inverse * nu * inverse
	for k := debyeTerms - 1; k >= 0; k-- {
		u := 0.0
		for j := k; j >= 0; j-- {
			u = u*t2 + debye[k][j]
		}
		sum = sum*inverse + u
	}
	return nu*(nu/(r+x)-math.Log(nu+r)) + math.Log(sum/math.Sqrt(2*math.Pi*r))
}

// debye[k][j] is the coefficient of t^(k + 2j) in uₖ, where uₖ₊₁ = t² (1 - t²) uₖ′ / 2 + ∫ (1 - 5t²) uₖ dt / 8.
var debye = func() (u [debyeTerms][debyeTerms]float64) {
	u[0][0] = 1
	for k := 0; k < debyeTerms-1; k++ {
		for j, c := range u[k][:k+1] {
			p := float64(k + 2*j)
			u[k+1][j] += c * (p/2 + 1/(8*(p+1)))
			u[k+1][j+1] -= c * (p/2 + 5/(8*(p+3)))
		}
	}
	return u
}()
