package functions

import (
	"fmt"
	"math"
	"slices"

	"msd/lang"
	"msd/stdlib/functions/special"
	"msd/symbolic"
)

// I_ν(x) is written x^ν exp(M_ν(x²)). M_ν never overflows, and is smooth at 0 even where x is the length
// of a vector. Its derivative is ρ_ν / 2, with ρ_ν = I_ν+1 / (x I_ν), and that of ρ_ν is ρ_ν (ρ_ν+1 - ρ_ν) / 2.

func applyBesselI(c *lang.Call) (tensor, error) {
	orders, err := besselOrders(c)
	if err != nil {
		return none, err
	}
	if slices.ContainsFunc(orders, func(nu float64) bool { return nu < -1 && nu != math.Trunc(nu) }) {
		return none, c.Errorf(0, "the order of besseli must be above -1, or a whole number")
	}
	return c.Zip(func(x ...expr) expr { return forEachOrder(x[0], x[1], besselI) })
}

func besselI(nu float64, x expr) expr {
	whole := nu == math.Trunc(nu)
	if whole {
		nu = math.Abs(nu)
	}
	exponent := LogBesselI(nu).Of(square(x))
	if nu == 0 || whole && !x.NonNegative {
		return symbolic.Mul(symbolic.Pow(x, nu), guarded(symbolic.Exp)(exponent))
	}
	return guarded(symbolic.Exp)(symbolic.Add(exponent, symbolic.Scale(nu, symbolic.Log(x))))
}

// LogBesselI returns M_ν(q) = log(I_ν(√q) / √q^ν).
func LogBesselI(nu float64) *symbolic.Primitive {
	return &symbolic.Primitive{
		Name: fmt.Sprint("log_besseli_", nu), Arity: 1,
		Expand:     formula(func(q expr) expr { return symbolic.Add(reducedBesselI(nu, q), symbolic.Sqrt(q)) }),
		Derivative: slope(func(q expr) expr { return symbolic.Scale(0.5, besselIRatio(nu).Of(q)) }),
		Display: formula(func(q expr) expr {
			return symbolic.Sub(symbolic.Log(displayedBesselI(nu, q)), symbolic.Scale(nu, symbolic.Log(symbolic.Sqrt(q))))
		}),
	}
}

// besselIRatio returns ρ_ν.
func besselIRatio(nu float64) *symbolic.Primitive {
	p := &symbolic.Primitive{
		Name: fmt.Sprint("besseli_ratio_", nu), Arity: 1, NonNegative: true,
		Expand: formula(func(q expr) expr { return symbolic.Exp(symbolic.Sub(reducedBesselI(nu+1, q), reducedBesselI(nu, q))) }),
		Display: formula(func(q expr) expr {
			return symbolic.Div(displayedBesselI(nu+1, q), symbolic.Mul(symbolic.Sqrt(q), displayedBesselI(nu, q)))
		}),
	}
	p.Derivative = slope(func(q expr) expr {
		return symbolic.Scale(0.5, symbolic.Mul(p.Of(q), symbolic.Sub(besselIRatio(nu+1).Of(q), p.Of(q))))
	})
	return p
}

// reducedBesselI returns M_ν(q) - √q, whose differences stay accurate for large q. It is never differentiated.
func reducedBesselI(nu float64, q expr) expr {
	p := &symbolic.Primitive{
		Name: fmt.Sprint("log_scaled_besseli_", nu), Arity: 1,
		Eval: func(x []float64) float64 { return special.ReducedBesselI(nu, x[0]) },
		Go:   fmt.Sprintf("ReducedBesselI(%v, %%s)", nu), GoSource: special.BesselISource(),
	}
	return p.Of(symbolic.Sqrt(q))
}

// displayedBesselI returns I_ν(√q) as it is printed.
func displayedBesselI(nu float64, q expr) expr {
	p := &symbolic.Primitive{
		Name: fmt.Sprint("besseli_", nu), Arity: 1, NonNegative: true,
		Expand: formula(func(x expr) expr { return besselI(nu, x) }),
		Text:   fmt.Sprintf("besseli(%.15g, %%s)", nu),
		LaTeX:  fmt.Sprintf(`I_{%.15g}\left(%%s\right)`, nu),
	}
	return p.Of(symbolic.Sqrt(q))
}
