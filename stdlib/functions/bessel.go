package functions

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"msd/diag"
	"msd/lang"
	"msd/stdlib/functions/special"
	"msd/symbolic"
)

// K_ν(x) is written exp(L_ν(x)) / x^ν, where L_ν(x) = log(x^ν K_ν(x)) is finite at 0
// and never overflows. In r^ν K_ν(r), the usual way in which K appears, the
// powers then cancel before anything is computed.

// highestPower is the order past which x^ν could overflow, and so joins the exponent.
const highestPower = 20

const logBesselPrefix = "log_xn_besselk_"

func applyBesselK(c *lang.Call) (tensor, error) {
	if _, err := besselOrders(c); err != nil {
		return none, err
	}
	return c.Zip(func(x ...expr) expr { return forEachOrder(x[0], x[1], besselK) })
}

// besselOrders returns the first argument of a Bessel function.
func besselOrders(c *lang.Call) ([]float64, error) {
	if c.Args[0].Body.Parametric {
		return nil, c.Errorf(0, "the order of %s cannot be estimated, so it may not depend on a parameter: make it a const, and try other values with %v", c.Name, diag.Option("set"))
	}
	orders, err := c.Numbers(0)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(orders, func(nu float64) bool { return !(math.Abs(nu) <= 1e9) }) {
		return nil, c.Errorf(0, "the order of %s must be finite, and at most 1e9 in size", c.Name)
	}
	return orders, c.Spend(10 * len(orders))
}

// forEachOrder applies a Bessel function to each entry of a constant order.
func forEachOrder(order, x expr, f func(nu float64, x expr) expr) expr {
	moving := order.Indices()
	if len(moving) == 0 {
		return f(symbolic.Evaluate(symbolic.Scalar(order), nil)[0], x)
	}
	i := moving[0]
	entries := make([]expr, i.Size)
	for k := range entries {
		entries[k] = forEachOrder(order.Replace(i, symbolic.Position(k)), x.Replace(i, symbolic.Position(k)), f)
	}
	return symbolic.Stack(i, entries...)
}

func besselK(nu float64, x expr) expr {
	nu = math.Abs(nu)
	return guarded(func(x expr) expr {
		if nu > highestPower {
			return symbolic.Exp(symbolic.Sub(logBessel(nu).Of(x), symbolic.Scale(nu, symbolic.Log(x))))
		}
		return symbolic.Mul(symbolic.Exp(logBessel(nu).Of(x)), symbolic.Pow(x, -nu))
	})(x)
}

// logWithBessels is Log, but first takes out of a product the power of x that
// came with a K_ν(x), if nothing has cancelled it.
func logWithBessels(product expr) expr {
	var terms []expr
	for _, factor := range factorsOf(product) {
		if factor.Op != symbolic.OpCall || len(factor.Args) != 1 || factor.Args[0].Op != symbolic.OpCall {
			continue
		}
		order, isBessel := strings.CutPrefix(factor.Args[0].Primitive.Name, logBesselPrefix)
		if !isBessel {
			continue
		}
		nu, _ := strconv.ParseFloat(order, 64)
		x := factor.Operands()[0].Operands()[0]
		rest := symbolic.Mul(product, symbolic.Pow(x, nu))
		if len(factorsOf(rest)) < len(factorsOf(product)) {
			product, terms = rest, append(terms, symbolic.Scale(-nu, logOfDistance(x)))
		}
	}
	return symbolic.Add(append(terms, logOfDistance(product))...)
}

// logOfDistance is Log, but takes the scale out of a distance such as abs(x) / sigma,
// so that the logarithms of one distance at different scales cancel, also at 0.
func logOfDistance(x expr) expr {
	distance, scale := x.Partition(func(base expr) bool { return base.Varies })
	if scale.Is(1) || !distance.NonNegative || len(factorsOf(distance)) != 1 || !scale.NonNegative || distance.Op == symbolic.OpVar {
		return symbolic.Log(x)
	}
	return symbolic.Add(symbolic.Log(distance), symbolic.Log(scale))
}

// factorsOf returns the bases of the powers in a product, without its coefficient.
func factorsOf(product expr) (bases []expr) {
	product.Partition(func(base expr) bool {
		if _, isNumber := base.Number(); !isNumber {
			bases = append(bases, base)
		}
		return true
	})
	return bases
}

// besselRatio returns K_ν-1(x) / K_ν(x), which is minus the derivative of L_ν.
func besselRatio(nu float64, x expr) expr {
	below := math.Abs(nu - 1)
	return symbolic.Mul(
		symbolic.Pow(x, min(1, 2*nu-1)), // x^(ν - below)
		symbolic.Exp(symbolic.Sub(reducedBessel(below).Of(x), reducedBessel(nu).Of(x))))
}

// logBessel returns L_ν.
func logBessel(nu float64) *symbolic.Primitive {
	return &symbolic.Primitive{
		Name: fmt.Sprint(logBesselPrefix, nu), Arity: 1, Break: formula(identity),
		Expand: formula(func(x expr) expr {
			value := symbolic.Sub(reducedBessel(nu).Of(x), x)
			if nu == 0 {
				return symbolic.Where(symbolic.Equal(x, zero), symbolic.Num(math.Inf(1)), value)
			}
			return value
		}),
		Derivative: slope(func(x expr) expr { return symbolic.Neg(besselRatio(nu, x)) }),
		Display:    formula(func(x expr) expr { return displayedLogBessel(nu, x) }),
	}
}

// reducedBessel returns L_ν(x) + x, whose differences stay accurate for large x.
func reducedBessel(nu float64) *symbolic.Primitive {
	nudge := 0.0
	if nu == 0 {
		nudge = 0x1p-1000 // keeps K_0(0) finite, so that x K_0(x) has its limit
	}
	value := sync.OnceValue(func() func(float64) float64 { return special.ReducedBesselK(nu) })
	p := &symbolic.Primitive{
		Name: fmt.Sprint("log_xn_scaled_besselk_", nu), Arity: 1, Break: formula(identity),
		Eval:       func(x []float64) float64 { return value()(x[0] + nudge) },
		Derivative: slope(func(x expr) expr { return symbolic.Sub(one, besselRatio(nu, x)) }),
		Display:    formula(func(x expr) expr { return symbolic.Add(displayedLogBessel(nu, x), x) }),
		Go:         fmt.Sprintf("reducedBesselK(%v, %%s+%v)", nu, nudge), GoSource: special.BesselSource(),
	}
	n := nu - 0.5
	if n == math.Trunc(n) && n <= 5 {
		p.Eval, p.Go, p.GoSource = nil, "", ""
		p.Expand = formula(func(x expr) expr { return halfOrderBessel(int(n), x) })
	}
	return p
}

// displayedLogBessel returns L_ν(x) as it is printed, in K_ν itself.
func displayedLogBessel(nu float64, x expr) expr {
	k := &symbolic.Primitive{
		Name: fmt.Sprint("besselk_", nu), Arity: 1, NonNegative: true,
		Expand: formula(func(x expr) expr { return besselK(nu, x) }),
		Text:   fmt.Sprintf("besselk(%.15g, %%s)", nu),
		LaTeX:  fmt.Sprintf(`K_{%.15g}\left(%%s\right)`, nu),
	}
	return symbolic.Log(symbolic.Mul(symbolic.Pow(x, nu), k.Of(x)))
}

// halfOrderBessel uses that x^ν e^x K_ν(x), for ν = n + 1/2, is √(π/2) times the
// polynomial Σₖ (n + k)! / ((n - k)! k! 2ᵏ) xⁿ⁻ᵏ.
func halfOrderBessel(n int, x expr) expr {
	polynomial, coefficient := one, 1.0
	for k := 1; k <= n; k++ {
		coefficient *= float64((n+k)*(n-k+1)) / float64(2*k)
		polynomial = plus(coefficient, symbolic.Mul(polynomial, x))
	}
	value := plus(math.Log(math.Pi/2)/2, symbolic.Log(polynomial))
	if x.NonNegative {
		return value
	}
	return symbolic.Where(symbolic.Less(x, zero), symbolic.Num(math.NaN()), value)
}
