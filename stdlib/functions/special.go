package functions

import (
	"fmt"
	"math"

	"msd/lang"
	"msd/stdlib/functions/special"
	"msd/symbolic"
)

func specials() []lang.Function {
	return []lang.Function{
		lang.Elementwise(erf, "The error function."),
		unary("erfc", "1 - erf(x), accurate for large x.", guarded(func(x expr) expr { return erfc.Of(x) })),
		lang.Elementwise(LogGamma, "The log of the absolute value of the gamma function."),
		unary("digamma", "The derivative of lgamma.", func(x expr) expr { return polygamma(0).Of(x) }),
		{Name: "polygamma", Args: []string{"n", "x"}, Apply: applyPolygamma, Doc: "The n-th derivative of digamma, for a constant n from 1 to 20."},
		{
			Name: "besselk", Args: []string{"order", "x"}, Apply: applyBesselK,
			Doc: "The modified Bessel function of the second kind. The order is any real constant.",
		},
		{
			Name: "besseli", Args: []string{"order", "x"}, Apply: applyBesselI,
			Doc: "The modified Bessel function of the first kind. The order is a constant above -1, or a whole number.",
		},
		polygon,
	}
}

func erfSlope(x expr) expr {
	return symbolic.Scale(2/math.SqrtPi, symbolic.Exp(symbolic.Neg(square(x))))
}

var erf = &symbolic.Primitive{
	Name: "erf", Arity: 1, Eval: symbolic.Unary(math.Erf), Derivative: slope(erfSlope),
	OnePlus: func(sign float64, x expr) (expr, bool) { return erfc.Of(symbolic.Scale(-sign, x)), true },
	LaTeX:   `\operatorname{erf}\left(%s\right)`, Go: "math.Erf(%s)",
}

var erfc = new(symbolic.Primitive)

// erfc and the derivative of its logarithm refer to each other, so it is filled in here.
func init() {
	*erfc = symbolic.Primitive{
		Name: "erfc", Arity: 1, Eval: symbolic.Unary(math.Erfc), NonNegative: true,
		Derivative: slope(func(x expr) expr { return symbolic.Neg(erfSlope(x)) }),
		Log:        formula(func(x expr) expr { return logErfc.Of(x) }),
		LaTeX:      `\operatorname{erfc}\left(%s\right)`, Go: "math.Erfc(%s)",
	}
}

var logErfc = &symbolic.Primitive{
	Name: "logerfc", Arity: 1, Eval: symbolic.Unary(special.LogErfc),
	Derivative: slope(func(x expr) expr { return symbolic.Scale(-2, symbolic.Add(x, millsExcess().Of(x))) }),
	Text:       "log(erfc(%s))",
	LaTeX:      `\log\operatorname{erfc}\left(%s\right)`, Go: "LogErfc(%s)", GoSource: special.ErfcSource(),
}

// millsExcess is m(x) = exp(-x²) / (√π erfc(x)) - x, for which m' = 2m(x + m) - 1.
func millsExcess() *symbolic.Primitive {
	p := &symbolic.Primitive{
		Name: "mills_excess", Arity: 1, Eval: symbolic.Unary(special.MillsExcess), NonNegative: true,
		Display: formula(displayedMillsExcess),
		Go:      "MillsExcess(%s)", GoSource: special.ErfcSource(),
	}
	p.Derivative = slope(func(x expr) expr { return plus(-1, symbolic.Scale(2, symbolic.Mul(p.Of(x), symbolic.Add(x, p.Of(x))))) })
	return p
}

func displayedMillsExcess(x expr) expr {
	return symbolic.Sub(symbolic.Div(erfSlope(x), symbolic.Scale(2, erfc.Of(x))), x)
}

// gammaPoles vanishes at 0, -1, -2 and so on.
func gammaPoles(x expr) expr {
	if x.NonNegative {
		return x
	}
	return symbolic.Where(symbolic.Less(x, symbolic.Num(0.5)), Sin.Of(symbolic.Scale(math.Pi, x)), one)
}

// LogGamma is log |Γ|.
var LogGamma = &symbolic.Primitive{
	Name: "lgamma", Arity: 1, Break: formula(gammaPoles),
	Eval: symbolic.Unary(func(x float64) float64 {
		value, _ := math.Lgamma(x)
		return value
	}),
	Derivative: slope(func(x expr) expr { return polygamma(0).Of(x) }),
	LaTeX:      `\log\Gamma\left(%s\right)`,
	GoSource:   "func lgamma(x float64) float64 {\nvalue, _ := math.Lgamma(x)\nreturn value\n}",
}

func applyPolygamma(c *lang.Call) (tensor, error) {
	n, err := c.Number(0)
	if err != nil {
		return none, err
	}
	if n != math.Trunc(n) || n < 1 || n > 20 {
		return none, c.Errorf(0, "the order of polygamma must be a whole number from 1 to 20, not %v", n)
	}
	return c.Args[1].Map(func(x expr) expr { return polygamma(int(n)).Of(x) }), nil
}

// polygamma returns the n-th derivative of digamma.
func polygamma(n int) *symbolic.Primitive {
	p := &symbolic.Primitive{
		Name: fmt.Sprint("polygamma", n), Arity: 1, Break: formula(gammaPoles), NonNegative: n%2 == 1,
		Eval:       func(x []float64) float64 { return special.Polygamma(n, x[0]) },
		Derivative: slope(func(x expr) expr { return polygamma(n + 1).Of(x) }),
		Text:       fmt.Sprintf("polygamma(%d, %%s)", n),
		LaTeX:      fmt.Sprintf(`\psi^{(%d)}\left(%%s\right)`, n),
		Go:         fmt.Sprintf("Polygamma(%d, %%s)", n), GoSource: special.PolygammaSource(),
	}
	if n == 0 {
		p.Name, p.Text, p.LaTeX = "digamma", "", `\psi\left(%s\right)`
	}
	return p
}
