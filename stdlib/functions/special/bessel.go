// Package special computes the special functions that Go and gonum lack.
package special

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

// ReducedBesselK returns the function x ↦ log(x^ν e^x K_ν(x)), for an order
// ν ≥ 0. Unlike K itself it never overflows, and for ν > 0 it is finite at 0.
// The work that depends on the order alone is done once.
func ReducedBesselK(nu float64) func(x float64) float64 {
	const highestRecurrence = 60
	if nu > highestRecurrence {
		return func(x float64) float64 { return reducedBesselK(nu, x) }
	}
	steps := math.Round(nu)
	b := &bessel{nu: nu, mu: nu - steps, steps: int(steps)}
	b.prepareSeries()
	b.prepareChebyshev()
	atZero, _ := math.Lgamma(nu)
	atZero += (nu - 1) * math.Ln2
	return func(x float64) float64 {
		switch {
		case x > crossover:
			return b.far(x)
		case x > 0:
			return b.near(x)
		case x == 0:
			return atZero
		}
		return math.NaN()
	}
}

const (
	crossover      = 2
	seriesTerms    = 14 // the last is about 1/14!² at the crossover
	chebyshevTerms = 24
)

// bessel finds K_μ and K_μ+1, with |μ| ≤ 1/2, and steps up to ν = μ + steps by
// the stable recurrence K_ν+1 = K_ν-1 + 2ν/x K_ν.
type bessel struct {
	nu, mu float64
	steps  int

	gamma1, gamma2, reflection, gammaPlus, gammaMinus float64
	reciprocals                                       [seriesTerms]struct{ k, minus, plus float64 }

	chebyshev [chebyshevTerms][2]float64
}

func (b *bessel) prepareSeries() {
	mu := b.mu
	b.gammaPlus, b.gammaMinus = math.Gamma(1+mu), math.Gamma(1-mu)
	b.reflection = b.gammaPlus * b.gammaMinus
	// (1/Γ(1-μ) - 1/Γ(1+μ)) / 2μ cancels, so take it from the odd part of
	// log Γ(1-μ), which is μ (γ + ζ(3) μ²/3 + ζ(5) μ⁴/5 + ...).
	odd := 0.57721566490153286061
	for k, power := 3.0, mu*mu; power > 1e-17; k, power = k+2, power*mu*mu {
		odd += mathext.Zeta(k, 1) * power / k
	}
	b.gamma1 = -odd * sinhc(odd*mu) / math.Sqrt(b.reflection)
	b.gamma2 = math.Cosh(odd*mu) / math.Sqrt(b.reflection)
	for i := range b.reciprocals {
		k, r := float64(i+1), &b.reciprocals[i]
		r.k, r.minus, r.plus = 1/k, 1/(k-mu), 1/(k+mu)
	}
}

func sinhc(x float64) float64 {
	if x == 0 {
		return 1
	}
	return math.Sinh(x) / x
}

// near sums Temme's series for K_μ and x K_μ+1.
func (b *bessel) near(x float64) float64 {
	logX := log(x)
	d := math.Ln2 - logX
	e := math.Exp(b.mu * d)
	f := b.reflection * (b.gamma1*(e+1/e)/2 + b.gamma2*sinhc(b.mu*d)*d)
	p, q, c := e*b.gammaPlus/2, b.gammaMinus/(2*e), 1.0
	low, high := f, 2*p
	for i, r := range &b.reciprocals {
		k := float64(i + 1)
		f = (k*f + p + q) * (r.minus * r.plus)
		p, q, c = p*r.minus, q*r.plus, c*(x*x/4*r.k)
		low, high = low+c*f, high+2*c*(p-k*f)
	}
	for k := range b.steps { // on x^k K_μ+k
		low, high = high, x*x*low+2*(b.mu+float64(k+1))*high
	}
	return math.Log(low) + b.mu*logX + x
}

// log is right for subnormal numbers too, which math.Log on amd64 is not.
func log(x float64) float64 {
	if x < 0x1p-1022 {
		return math.Log(x*0x1p54) - 54*math.Ln2
	}
	return math.Log(x)
}

// prepareChebyshev interpolates √x e^x K(x), of orders μ and μ+1, in 2 crossover / x - 1.
func (b *bessel) prepareChebyshev() {
	for node := range chebyshevTerms {
		angle := math.Pi * (float64(node) + 0.5) / chebyshevTerms
		x := 2 * crossover / (math.Cos(angle) + 1)
		for i, order := range []float64{math.Abs(b.mu), b.mu + 1} {
			value := math.Exp(reducedBesselK(order, x) + (0.5-order)*math.Log(x))
			for k := range b.chebyshev {
				b.chebyshev[k][i] += value * math.Cos(float64(k)*angle) * 2 / chebyshevTerms
			}
		}
	}
}

func (b *bessel) far(x float64) float64 {
	inverse := 1 / x
	t := 2*crossover*inverse - 1
	var low, lowBefore, high, highBefore float64
	for k := chebyshevTerms - 1; k > 0; k-- {
		low, lowBefore = 2*t*low+(b.chebyshev[k][0]-lowBefore), low
		high, highBefore = 2*t*high+(b.chebyshev[k][1]-highBefore), high
	}
	low, high = t*low-lowBefore+b.chebyshev[0][0]/2, t*high-highBefore+b.chebyshev[0][1]/2
	for k := range b.steps {
		low, high = high, low+2*(b.mu+float64(k+1))*inverse*high
	}
	return math.Log(low) + (b.nu-0.5)*math.Log(x)
}
