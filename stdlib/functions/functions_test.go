package functions_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/lang"
	"msd/lang/syntax"
	"msd/plugin"
	"msd/stdlib/functions"
	"msd/stdlib/params"
	"msd/symbolic"
)

// at evaluates a formula of the number x, the vectors v and w and the matrices A and S.
func at(t *testing.T, text string, x float64) []float64 {
	t.Helper()
	registry, err := plugin.NewRegistry(slices.Concat(functions.Plugins(), params.Plugins())...)
	require.NoError(t, err)
	file, err := lang.Parse(registry, "m.msd", []byte("param x: real; param v: real[3]; param w: real[3]; param A: real[2, 2]; param S: symmetric[2]"))
	require.NoError(t, err)
	expr, err := syntax.ParseExpr("input", text)
	require.NoError(t, err)
	value, err := file.Evaluate(lang.Inputs{}, expr)
	require.NoError(t, err)
	return symbolic.Evaluate(value, symbolic.Values{"x": {x}, "v": {2, -3, 6}, "w": {2, -3, 6}, "A": {1, 2, 3, 4}, "S": {2, 1, 1, 3}})
}

func derivative(text string, order int) string {
	return strings.Repeat("diff(", order) + text + strings.Repeat(", x)", order)
}

func lgamma(x float64) float64 {
	value, _ := math.Lgamma(x)
	return value
}

func TestValuesAndDerivatives(t *testing.T) {
	for text, f := range map[string]func(float64) float64{
		"exp(x)": math.Exp, "expm1(x)": math.Expm1, "log1p(x)": math.Log1p, "abs(x)": math.Abs,
		"sin(x)": math.Sin, "cos(x)": math.Cos, "tan(x)": math.Tan, "asin(x)": math.Asin, "acos(x)": math.Acos, "atan(x)": math.Atan,
		"sinh(x)": math.Sinh, "cosh(x)": math.Cosh, "tanh(x)": math.Tanh, "asinh(x)": math.Asinh,
		"erf(x)": math.Erf, "erfc(x)": math.Erfc, "lgamma(x)": lgamma,
		"sign(x) * sqrt(x + 1)":       func(x float64) float64 { return math.Copysign(math.Sqrt(x+1), x) },
		"sigmoid(x)":                  func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
		"softplus(x)":                 func(x float64) float64 { return math.Log(1 + math.Exp(x)) },
		"log(cosh(x))":                func(x float64) float64 { return math.Log(math.Cosh(x)) },
		"log(erfc(x))":                func(x float64) float64 { return math.Log(math.Erfc(x)) },
		"logsumexp(x, 1, -x)":         func(x float64) float64 { return math.Log(2*math.Cosh(x) + math.E) },
		"besselk(-1.5, x + 1)":        func(x float64) float64 { return math.Sqrt(math.Pi/2/(x+1)) * math.Exp(-x-1) * (1 + 1/(x+1)) },
		"besseli(0.5, x + 1)":         func(x float64) float64 { return math.Sqrt(2/math.Pi/(x+1)) * math.Sinh(x+1) },
		"log(besseli(-0.5, x + 900))": func(x float64) float64 { return x + 900 - math.Log(2*math.Pi*(x+900))/2 },
		"besseli(-1, x)": func(x float64) float64 {
			return x / 2 * (1 + x*x/8*(1+x*x/24*(1+x*x/48*(1+x*x/80*(1+x*x/120*(1+x*x/168))))))
		},
		"polygon([x, -2], [[1, 0], [2, 1], [2, 0]])": func(x float64) float64 { return -math.Hypot(x-1, 2) },
		"matern52(x, 2, 3)": func(x float64) float64 {
			t := math.Sqrt(5) * (2 - x) / 3
			return (1 + t + t*t/3) * math.Exp(-t)
		},
	} {
		for _, x := range []float64{-0.6, 0.3} {
			assert.InEpsilon(t, f(x), at(t, text, x)[0], 1e-14, text)
			assert.InEpsilon(t, f(x), at(t, strings.NewReplacer("exp", "exp", "x", fmt.Sprintf("(%v)", x)).Replace(text), 0)[0], 1e-14, text)
			checkDerivatives(t, text, x)
		}
	}
}

func checkDerivatives(t *testing.T, text string, x float64) {
	t.Helper()
	const h = 1e-5
	for order := range 4 {
		lower := derivative(text, order)
		want := (at(t, lower, x+h)[0] - at(t, lower, x-h)[0]) / (2 * h)
		assert.InDelta(t, want, at(t, derivative(text, order+1), x)[0], 1e-6*max(1, math.Abs(want)), "derivative %d of %s at %v", order+1, text, x)
	}
}

func TestVectorsAndMatrices(t *testing.T) {
	for text, want := range map[string][]float64{
		"[sum(A), prod(v), min(v), max(A), norm(v), dot(A, A), mean(v), var(v)]": {10, -36, -3, 4, 7, 30, 5.0 / 3, 61.0 / 3},
		"concat(min(v, 0), max(v, 1, x), 9)":                                     {0, -3, 0, 2, 1.5, 6, 9},
		"[size(v), size(A), size(ones(2, 5), 2), size(x), sum(zeros(4) + 1)]":    {3, 4, 5, 1, 4},

		"outer(v, [1, 2])": {2, 4, -3, -6, 6, 12}, "diag(diag(A))": {1, 0, 0, 4}, "offdiag(A)": {0, 2, 3, 0},
		"trace(A @ S) * eye(2)": {19, 0, 0, 19}, "transpose(A)": {1, 3, 2, 4}, "solve(A, [5, 11])": {1, 2},
		"solve(A)": {-2, 1, 1.5, -0.5}, "inv(A) @ A": {1, 0, 0, 1}, "logdet(A)": {math.Ln2},
		"grad(norm(v), v)": {2.0 / 7, -3.0 / 7, 6.0 / 7}, "laplacian(norm(v), v)": {2.0 / 7}, "div(v * sum(v), v)": {20},
		"div(outer(v, [1, x]), v)": {3, 4.5}, "div(x^2, x)": {3}, "diff(A @ v[1..2], v)": {1, 2, 0, 3, 4, 0}, "diff(prod(v), v[2])": {12},
		"grad(logdet(A), A)": {-2, 1.5, 1, -0.5}, "grad(sum(A * S), S)": {1, 5, 5, 4}, "laplacian(x^3, x)": {9},
	} {
		assert.InDeltaSlice(t, want, at(t, text, 1.5), 1e-13, text)
	}
}

func TestFarTails(t *testing.T) {
	for text, want := range map[string][3]float64{ // the value and two derivatives at x = 1000
		"log(cosh(x))":               {1000 - math.Ln2, 1, 0},
		"log(1 / cosh(-x)^2)":        {2*math.Ln2 - 2000, -2, 0},
		"log(1 + exp(x))":            {1000, 1, 0},
		"log1p(exp(x))":              {1000, 1, 0},
		"log(sigmoid(-x))":           {-1000, -1, 0},
		"logsumexp([-x, -x])":        {math.Ln2 - 1000, -1, 0},
		"log(exp(x) + 3 * exp(x/1))": {1000 + 2*math.Ln2, 1, 0},
		"log(erfc(x))":               {-1e6 - math.Log(1000*math.SqrtPi) - 5e-7, -2000.000999999, -1.999999},
		"log(besselk(0.5, x))":       {math.Log(math.Pi/2000)/2 - 1000, -1.0005, 5e-7},
	} {
		for order := range want {
			assert.InDelta(t, want[order], at(t, derivative(text, order), 1000)[0], 1e-9, "derivative %d of %s", order, text)
		}
	}
	assert.InDeltaSlice(t, []float64{1000 - math.Ln2, -1000}, at(t, "[log(cosh(1000)), log(exp(-1000))]", 0), 1e-12)
	assert.InEpsilon(t, math.Asinh(-1e200), at(t, "asinh(x)", -1e200)[0], 1e-15)
	assert.Zero(t, at(t, "asinh(x)", 0)[0])
}

func TestBesselK(t *testing.T) {
	for _, text := range []string{"log(besselk(100, x))", "log(besselk(100, 1000))", "log(2 * besselk(-100, 1e-5 * (x + 99999000))) - log(2)"} {
		assert.InEpsilon(t, -998.2348503607279, at(t, text, 1000)[0], 1e-14, text)
	}
	// Near 0, K_ν(x) is Γ(ν) 2^(ν-1) / x^ν.
	for _, nu := range []float64{7.3, 20, 400} {
		assert.InEpsilon(t, lgamma(nu)+(nu-1)*math.Ln2+nu*100*math.Ln10, at(t, fmt.Sprintf("log(besselk(%v, x))", nu), 1e-100)[0], 1e-14)
	}
	assert.InDeltaSlice(t, []float64{0.42102443824070834, 0.6019072301972346}, at(t, "[besselk(n, x) for n in 0..1]", 1), 1e-15)
	assert.True(t, math.IsInf(at(t, "besselk(0, x)", 0)[0], 1))
	for _, nu := range []float64{0, 0.1, 0.5, 1, 2.5, 3.7, 30} {
		checkDerivatives(t, fmt.Sprintf("log(besselk(%v, x))", nu), 1.7)
		assert.True(t, math.IsNaN(at(t, fmt.Sprintf("besselk(%v, x)", nu), -1)[0]), nu)
	}
}

// log(r^ν K_ν(r)) is log(Γ(ν) 2^(ν-1)) - r² / (4(ν - 1)) + o(r²), for ν > 1.
func TestBesselDensityAtZero(t *testing.T) {
	for _, nu := range []float64{1.5, 1.7, 2, 2.5, 3, 4.2} {
		text := fmt.Sprintf("log((abs(x) / 2)^%v * besselk(%[1]v, abs(x) / 2))", nu)
		for _, x := range []float64{0, 1e-12} {
			for order, want := range []float64{lgamma(nu) + (nu-1)*math.Ln2, 0, -1 / (8 * (nu - 1))} {
				assert.InDelta(t, want, at(t, derivative(text, order), x)[0], 1e-11, "derivative %d of %s at %v", order, text, x)
			}
		}
	}
}

func TestMaternWherePointsMeet(t *testing.T) {
	assert.InDeltaSlice(t, []float64{1, 0, 0, 0}, at(t, "concat(matern52(v, w, 2), grad(matern52(v, w, 2), v))", 0), 1e-15)
	const c = 5.0 / 12
	assert.InDeltaSlice(t, []float64{c, 0, 0, 0, c, 0, 0, 0, c}, at(t, "diff(grad(matern52(v, w, 2), v), w)", 0), 1e-15)
	assert.InDelta(t, -c, at(t, derivative("matern52(x, 1, 2)", 2), 1)[0], 1e-15)
}

// Each formula would cancel or overflow as written. The references are the leading terms of the tails.
func TestEverydaySpellingsInTheTails(t *testing.T) {
	for _, c := range []struct {
		text    string
		x, want float64
	}{
		{"log(1 + erf(x))", -10, math.Log(math.Erfc(10))},
		{"log(0.5 - 0.5 * erf(x))", 10, math.Log(math.Erfc(10) / 2)},
		{"log1p(erf(x))", -10, math.Log(math.Erfc(10))},
		{"log(1 - sigmoid(x))", 800, -800},
		{"log(1 + tanh(x))", -400, math.Ln2 - 800},
		{derivative("1 / (1 + exp(-x))", 2), -400, math.Exp(-400)},
		{derivative("1 / (2 + 3 * exp(x))", 2), 400, math.Exp(-400) / 3},
		{"log(x)", 0x1p-1070, -1070 * math.Ln2},
	} {
		assert.InEpsilon(t, c.want, at(t, c.text, c.x)[0], 1e-12, c.text)
	}
}
