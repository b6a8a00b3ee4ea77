package special

import "math"

// bernoulli holds B₂, B₄, ...
var bernoulli = [...]float64{1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6, -3617.0 / 510}

// Polygamma returns the derivative of order n+1 of log|Γ(x)|, or NaN at a pole.
// (gonum's digamma keeps only ten digits.)
func Polygamma(n int, x float64) float64 {
	order, sign := float64(n), float64(1-2*(n%2))
	if x <= 0 {
		if x == math.Floor(x) {
			return math.NaN()
		}
		return sign*Polygamma(n, 1-x) - math.Pow(math.Pi, order+1)*cotDerivative(n, math.Pi*(x-math.Round(x)))
	}
	// Step up until the asymptotic series is exact. Both are in units of -sign n!.
	sum := 0.0
	for ; x < 12+2*order; x++ {
		sum += intPower(1/x, n+1)
	}
	power := intPower(1/x, n)
	if n == 0 {
		sum -= math.Log(x)
	} else {
		sum += power / order
	}
	sum += power / (2 * x)
	factor := (order + 1) / 2 * power // (2k+n-1)! / ((2k)! n! xⁿ)
	for i, b := range &bernoulli {
		k := float64(2*i + 2)
		factor /= x * x
		sum += b * factor
		factor *= (k + order) * (k + order + 1) / ((k + 1) * (k + 2))
	}
	return -sign * math.Gamma(order+1) * sum
}

func intPower(x float64, n int) float64 {
	power := 1.0
	for range n {
		power *= x
	}
	return power
}

// cotDerivative uses cot' = -1 - cot², so that each derivative is a polynomial in cot.
func cotDerivative(n int, x float64) float64 {
	coefficients := []float64{0, 1}
	for range n {
		next := make([]float64, len(coefficients)+1)
		for k := 1; k < len(coefficients); k++ {
			next[k-1] -= float64(k) * coefficients[k]
			next[k+1] -= float64(k) * coefficients[k]
		}
		coefficients = next
	}
	value, cot := 0.0, 1/math.Tan(x)
	for k, c := range coefficients {
		value += c * intPower(cot, k)
	}
	return value
}
