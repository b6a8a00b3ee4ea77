package dksd_test

import (
	"math"

	"gonum.org/v1/gonum/num/hyperdual"
)

// A number carries exact derivatives along two directions.
type number = hyperdual.Number

func num(x float64) number { return number{Real: x} }

func add(terms ...number) (sum number) {
	for _, term := range terms {
		sum = hyperdual.Add(sum, term)
	}
	return sum
}

func mul(factors ...number) number {
	product := num(1)
	for _, factor := range factors {
		product = hyperdual.Mul(product, factor)
	}
	return product
}

func plus(c float64, x number) number { return add(num(c), x) }

func times(c float64, x number) number { return hyperdual.Scale(c, x) }

func square(x number) number { return mul(x, x) }

// chain returns f(x), given f and its first two derivatives at x.
func chain(x number, f, f1, f2 float64) number {
	return number{Real: f, E1mag: f1 * x.E1mag, E2mag: f1 * x.E2mag, E1E2mag: f1*x.E1E2mag + f2*x.E1mag*x.E2mag}
}

func pow(x number, p float64) number {
	return chain(x, math.Pow(x.Real, p), p*math.Pow(x.Real, p-1), p*(p-1)*math.Pow(x.Real, p-2))
}

func dot(a, b []number) (sum number) {
	for k := range a {
		sum = add(sum, mul(a[k], b[k]))
	}
	return sum
}

func squaredDistance(u, v []number) (sum number) {
	for k := range u {
		sum = add(sum, square(hyperdual.Sub(u[k], v[k])))
	}
	return sum
}

func imq(u, v []number, scale float64) number {
	return pow(plus(1, times(1/(scale*scale), squaredDistance(u, v))), -0.5)
}

func gaussian(u, v []number, scale float64) number {
	return hyperdual.Exp(times(-0.5/(scale*scale), squaredDistance(u, v)))
}

// matern32 is (1 + r) exp(-r), differentiated by r². At a tie its second derivative multiplies 0.
func matern32(u, v []number) number {
	q := squaredDistance(u, v)
	r := math.Sqrt(q.Real)
	return chain(q, (1+r)*math.Exp(-r), -math.Exp(-r)/2, math.Exp(-r)/(4*max(r, 1e-100)))
}

// onDiagonal returns entry (i, j) of x times the identity.
func onDiagonal(i, j int, x number) number {
	if i == j {
		return x
	}
	return num(0)
}

// formulas are a model written out in Go. A row holds d coordinates and then any covariates.
type formulas struct {
	d      int
	logp   func(x []number, theta []float64) number
	m      func(x []number, theta []float64, i, j int) number // nil for the identity
	kernel func(x, y []number, j, l int) number
}

// lift returns the row as numbers, with coordinate k moving along the step.
func lift(row []float64, k int, step number) []number {
	x := make([]number, len(row))
	for c, value := range row {
		if x[c] = num(value); c == k {
			x[c] = add(x[c], step)
		}
	}
	return x
}

func (f formulas) diffusion(x []number, theta []float64, i, j int) number {
	if f.m == nil {
		return onDiagonal(i, j, num(1))
	}
	return f.m(x, theta, i, j)
}

// density returns p(x) over its value at the unmoved x.
func (f formulas) density(x []number, theta []float64) number {
	logp := f.logp(x, theta)
	logp.Real = 0
	return hyperdual.Exp(logp)
}

// stein returns ∇_y·∇ₓ·(p(x) m(x) K(x, y) m(y)ᵀ p(y)) / (p(x) p(y)), straight from that definition.
func (f formulas) stein(left, right, theta []float64) (sum float64) {
	for i := range f.d {
		for r := range f.d {
			x, y, entry := lift(left, i, number{E1mag: 1}), lift(right, r, number{E2mag: 1}), num(0)
			for j := range f.d {
				for l := range f.d {
					entry = add(entry, mul(f.diffusion(x, theta, i, j), f.kernel(x, y, j, l), f.diffusion(y, theta, r, l)))
				}
			}
			sum += mul(f.density(x, theta), entry, f.density(y, theta)).E1E2mag
		}
	}
	return sum
}

// partnerMean returns the mean of k⁰ between z and the rows, leaving out the row numbered skip.
func (f formulas) partnerMean(z []float64, rows [][]float64, skip int, theta []float64) float64 {
	var sum, count float64
	for j, row := range rows {
		if j != skip {
			sum, count = sum+f.stein(z, row, theta), count+1
		}
	}
	return sum / count
}

// residualSlope returns mᵀ ∂s/∂θₖ.
func (f formulas) residualSlope(row, theta []float64, k int) []float64 {
	slope := make([]float64, f.d)
	for i := range f.d {
		x := lift(row, i, number{E1mag: 1})
		score := differences(theta, func(theta []float64) float64 { return f.logp(x, theta).E1mag })[k]
		for j := range slope {
			slope[j] += f.diffusion(x, theta, i, j).Real * score
		}
	}
	return slope
}

// metric returns entry (a, b) of the mean of J(x)ᵀ K(x, y) J(y) over all pairs.
func (f formulas) metric(rows [][]float64, theta []float64, a, b int) (mean float64) {
	for _, x := range rows {
		left := f.residualSlope(x, theta, a)
		for _, y := range rows {
			right := f.residualSlope(y, theta, b)
			for j := range f.d {
				for l := range f.d {
					mean += left[j] * f.kernel(lift(x, -1, num(0)), lift(y, -1, num(0)), j, l).Real * right[l]
				}
			}
		}
	}
	return mean / float64(len(rows)*len(rows))
}

// differences returns the gradient of f by central differences.
func differences(theta []float64, f func(theta []float64) float64) []float64 {
	const step = 1e-5
	gradient := make([]float64, len(theta))
	for k, value := range theta {
		moved := append([]float64(nil), theta...)
		moved[k] = value + step
		above := f(moved)
		moved[k] = value - step
		gradient[k] = (above - f(moved)) / (2 * step)
	}
	return gradient
}
