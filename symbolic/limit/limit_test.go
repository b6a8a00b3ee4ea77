package limit_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/codegen"
	"msd/internal/modeltest"
	"msd/lang"
	"msd/symbolic"
)

func model(t *testing.T, source string) *lang.Model { return modeltest.Problem(t, source, nil).Model }

// derivatives returns the value of e and its derivatives by v, up to an order.
func derivatives(e symbolic.Expr, v *symbolic.Var, order int, values symbolic.Values) (all []float64) {
	for range order + 1 {
		all = append(all, symbolic.Evaluate(symbolic.Scalar(e), values)[0])
		e = symbolic.Partial(v)(e)
	}
	return all
}

// Each formula is compared with its Taylor series about a = centre, from there out to where it is used as written.
func TestRemovableSingularities(t *testing.T) {
	factorial := func(n int) float64 { return math.Gamma(float64(n + 1)) }
	alternating := func(n int) float64 { return float64(1 - n%2*2) }
	even := func(shift int) func(int) float64 {
		return func(n int) float64 { return float64(1-n%2) * alternating(n/2) / factorial(n+shift) }
	}
	listed := func(coefs ...float64) func(int) float64 {
		return func(n int) float64 { return append(coefs, make([]float64, n)...)[n] }
	}
	const x = 0.7
	pareto := func(n int) float64 { // -(1 + 1/a) log(1 + a x)
		if n == 0 {
			return -x
		}
		return alternating(n) * math.Pow(x, float64(n)) * (1/float64(n) - x/float64(n+1))
	}
	for _, c := range []struct {
		formula string
		centre  float64
		coef    func(n int) float64
	}{
		{"sin(a) / a", 0, even(1)},
		{"sin(a - 2) / (a - 2)", 2, even(1)},
		{"sin(a * x) / (a * x)", 0, func(n int) float64 { return even(1)(n) * math.Pow(x, float64(n)) }},
		{"where(a == 0, 1, sin(a) / a)", 0, even(1)},
		{"where(a != 0, sin(a) / a, 1)", 0, even(1)},
		{"where(abs(a) < 1e-8, 1, sin(a) / a)", 0, even(1)},
		{"sin(abs(a)) / abs(a)", 0, even(1)},
		{"(1 - cos(a)) / a^2", 0, even(2)},
		{"(a - sin(a)) / a^3", 0, even(3)},
		{"(1 - sin(a) / a) / a^2", 0, even(3)},
		{"(exp(a) - 1) / a", 0, func(n int) float64 { return 1 / factorial(n+1) }},
		{"log(a) / (a - 1)", 1, func(n int) float64 { return alternating(n) / float64(n+1) }},
		{"(x^a - 1) / a", 0, func(n int) float64 { return math.Pow(math.Log(x), float64(n+1)) / factorial(n+1) }},
		{"(exp(a) - exp(x)) / (a - x)", x, func(n int) float64 { return math.Exp(x) / factorial(n+1) }},
		{"-(1 + 1 / a) * log1p(a * x)", 0, pareto},
		{"-log(1 + a * x) - log(1 + a * x) / a", 0, pareto},
		{"log((1 + a * x)^(-1 / a - 1))", 0, pareto},
		{"sum(-(1 + 1 / a) * log1p(a * x * [1, 1])) / 2", 0, pareto},
		{"sin(a) / a * (log(exp(a) + exp(2 * a)) - log1p(exp(-a))) / 2", 0, func(n int) float64 { return even(1)(max(n-1, 1-n)) }},
		{"1 / tanh(a) - 1 / a", 0, listed(0, 1./3, 0, -1./45, 0, 2./945, 0, -1./4725, 0, 2./93555, 0, -1382./638512875)},
		{"a / (1 - exp(-a))", 0, listed(1, 0.5, 1./12, 0, -1./720, 0, 1./30240, 0, -1./1209600, 0, 1./47900160)},
		{"log((exp(a) - 1) / a)", 0, listed(0, 0.5, 1./24, 0, -1./2880, 0, 1./181440, 0, -1./9676800, 0, 1./479001600)},
	} {
		m := model(t, "data a: real\nconst x = 0.7\nlogp = "+c.formula)
		for _, h := range []float64{0, 1e-300, -1e-12, 1e-7, -1e-4, 0.01, -0.05, 0.11, -0.17, 0.25} {
			for order, got := range derivatives(m.LogP, m.Data.Var, 3, symbolic.Values{"a": {c.centre + h}}) {
				want := 0.0
				for n := order; n < 40; n++ {
					want += c.coef(n) * factorial(n) / factorial(n-order) * math.Pow(h, float64(n-order))
				}
				assert.InDelta(t, want, got, 1e-12*math.Pow(30, float64(order)), "derivative %d of %s at %g", order, c.formula, c.centre+h)
			}
		}
	}
}

// Compiled code divides by a parameter unless it is small. The sum over x = 1, 2 of (exp(a x) - 1) / a is 3 + 5a/2 + 3a²/2 + ...
func TestParameterNearTheSingularity(t *testing.T) {
	m := model(t, "data x: real\nparam a: real\nlogp = (exp(a * x) - 1) / a")
	slope := symbolic.Partial(m.Params[0].Var)(m.LogP)
	byRow, err := codegen.CompileMap(symbolic.Scalar(slope))
	require.NoError(t, err)
	total, err := codegen.CompileTotals(symbolic.Scalar(symbolic.Total(slope)))
	require.NoError(t, err)
	rows := codegen.Rows{N: 2, Columns: map[string][][]float64{"x": {{1, 2}}}}
	for _, a := range []float64{0.5, 0, -1e-14, 1e-8, 1e-4, 0.0099, -0.0101} {
		want := 0.0
		for n := 1.0; n < 30; n++ {
			want += n * math.Pow(a, n-1) * (1 + math.Pow(2, n+1)) / math.Gamma(n+2)
		}
		columns, err := byRow.Run(t.Context(), symbolic.Values{"a": {a}}, rows)
		require.NoError(t, err)
		sums, err := total.Run(t.Context(), symbolic.Values{"a": {a}}, rows)
		require.NoError(t, err)
		assert.InDeltaSlice(t, []float64{want, want}, []float64{columns[0][0] + columns[0][1], sums[0][0]}, 1e-11, a)
	}
}

func TestFarFromTheSingularity(t *testing.T) {
	m := model(t, "data x: real\nlogp = sin(x) / x + (1 - exp(-x)) / x")
	for _, x := range []float64{1, math.Pi, 2 * math.Pi, 100, 1e6} {
		assert.InDelta(t, (math.Sin(x)+1-math.Exp(-x))/x, symbolic.Evaluate(symbolic.Scalar(m.LogP), symbolic.Values{"x": {x}})[0], 1e-15)
	}
}

func TestTruePolesAndJumpsStay(t *testing.T) {
	for formula, want := range map[string]float64{
		"cos(a) / a": math.Inf(1), "(1e-20 + sin(a)) / a": math.Inf(1), "sin(a) / a^2": math.NaN(), "abs(a) / a": math.NaN(),
		"where(a == 0, 5, x)": 5, "where(a == 0, 5, 1 / a)": 5, "where(abs(a) < 0.1, 5, sin(a) / a)": 5, "where(max(x - 2, 0) == 0, 5, x)": 5,
	} {
		m := model(t, "data x: positive\nparam a: real\nlogp = "+formula)
		assert.InDelta(t, want, symbolic.Evaluate(symbolic.Scalar(m.LogP), symbolic.Values{"a": {0}, "x": {1}})[0], 0, formula)
	}
}

// The value and its derivative by c, for c = 2 and d = 3.
func TestCovariatesOfZero(t *testing.T) {
	for _, c := range []struct {
		formula            string
		h, value, gradient float64
	}{
		{"c / (1 + (d / z)^h)", 0.01, 0, 0},
		{"c / (1 + (d / z)^h)", -50, 2, 1},
		{"c / (1 + c * (d / z)^h)^d", 1.5, 0, 0},
		{"c * (d / z)^h / (1 + (d / z)^h)", 1.5, 2, 1},
		{"z^h / (c^h + z^h)", 1.5, 0, 0},
		{"c * z^h / (c^h + z^h)", -1.5, 2, 1},
		{"z^h / (c * z^h + z^d)", 1.5, 0.5, -0.25},
		{"c * exp(-exp(h * (log(z) - log(d))))", 1.5, 2, 1},
		{"c * sigmoid(d + h * log(z))", -1.5, 2, 1},
		{"c + c * z^h * log(z)", 0.2, 2, 1},
		{"c + (1 - exp(-d * z))^h", 1.5, 2, 1},
		{"c + c * w^2 * log(abs(w))", 1, 2, 1},
		{"c + max(z - d, 0)^h", 1.5, 2, 1},
		{"c / (1 + z^h + w^d)", 1.5, 2, 1},
		{"c * (z^h - 1) / h", 0.5, -4, -2},
		{"where(z == 0, c^2, z^h) * w^0 * (1 + z^h)", 1.5, 4, 4},
	} {
		m := model(t, "data x: real\ngiven z: positive\ngiven w: real\nparam c: positive\nparam d: positive\nparam h: real\nlogp = x * ("+c.formula+")")
		values := symbolic.Values{"x": {1}, "z": {0}, "w": {0}, "c": {2}, "d": {3}, "h": {c.h}}
		assert.InDeltaSlice(t, []float64{c.value, c.gradient}, derivatives(m.LogP, m.Params[0].Var, 1, values), 1e-14, c.formula)
		for _, slope := range symbolic.Gradient(symbolic.Partial(m.Params[2].Var)(m.LogP), m.Params[1].Var, m.Params[2].Var) {
			assert.False(t, math.IsNaN(symbolic.Evaluate(slope, values)[0]), c.formula)
		}
	}
}
