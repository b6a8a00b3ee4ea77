package format_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/lang"
	"msd/plugin"
	"msd/stdlib/domains"
	"msd/stdlib/functions"
	"msd/stdlib/modules"
	"msd/stdlib/params"
	"msd/symbolic"
	"msd/symbolic/format"
)

const declarations = `
data x: real[d]
param a: real
param s: positive
param mu: real[d]
param eta: positive[d]
param K: symmetric[d]
param W: real[d, d]
param B: real[2, d]
let z = (x - mu) / s
`

// elaborate returns the value of a formula after the definitions, and the model around it.
func elaborate(t *testing.T, d int, definitions, formula string) (symbolic.Tensor, *lang.Model) {
	t.Helper()
	registry, err := plugin.NewRegistry(slices.Concat(functions.Plugins(), modules.Plugins(), domains.Plugins(), params.Plugins())...)
	require.NoError(t, err)
	source := declarations + definitions + "let result = " + formula
	file, err := lang.Parse(registry, "model.msd", []byte(source))
	require.NoError(t, err, source)
	model, err := file.Draft(lang.Inputs{Sizes: map[string]int{"d": d}})
	require.NoError(t, err, source)
	return model.Lets[len(model.Lets)-1].Value, model
}

func printed(t *testing.T, size format.Size, formula string) format.Printed {
	t.Helper()
	value, model := elaborate(t, size.Value, "", formula)
	scope := format.Scope{Values: []format.Named{{Name: "z", Value: model.Lets[0].Value}}, Sizes: []format.Size{size}}
	return format.NewPrinter(scope).Print(value)
}

var standIn = format.Size{Name: "d", Value: 307, StandIn: true}

var texts = [][2]string{
	{"-mu + x", "x - mu"},
	{"mu - x", "mu - x"},
	{"grad(-0.5 * dot(x, K @ x) + dot(eta, x), x)", "-K @ x + eta"},
	{"laplacian(-0.5 * dot(x, K @ x), x)", "-trace(K)"},
	{"laplacian(-dot(x, x), x)", "-2 * d"},
	{"sum(x^2)", "dot(x, x)"},
	{"grad(sum(log(cosh(W @ x))), x)", "transpose(W) @ tanh(W @ x)"},
	{"0.2 * a + (0.1 + 0.2) * s", "a / 5 + 3 * s / 10"},
	{"0.123 * a^1.5 / sqrt(s) + pi / 2", "pi / 2 + 0.123 * a^(3/2) / sqrt(s)"},
	{"s^a", "s^a"},
	{"max(x) + min(a, 2)", "max(x) + min(a, 2)"},
	{"prod(x)", "prod(x)"},
	{"logsumexp(x)", "log(sum(exp(x)))"},
	{"grad(-3 * sum(log1p(z^2 / 5)), x)", "-6 * z / (5 * s * (1 + z^2 / 5))\n  where z = (x - mu) / s"},
	{"sum(x[i] * x[i + 1] for i in 1..d - 1)", "dot(x[1..d - 1], x[2..d])"},
	{"grad(a * sum(x[i] for i in 3..d)^2, x)", "2 * a * sum(x[3..d]) * concat(zeros(2), ones(d - 2))"},
	{"concat(cos(x), sin(x))", "concat(cos(x), sin(x))"},
	{"diag(x) - outer(x, x) / sum(x)", "diag(x) - outer(x, x) / sum(x)"},
	{"sum(abs(offdiag(K)))", "sum(abs(offdiag(K)))"},
	{"grad(dot(x, solve(K, x)), x) * laplacian(dot(x, solve(K, x)), x)", "4 * trace(inv(K)) * inv(K) @ x"},
	{"[sum((x - B[k])^2) for k in 1..2]", "[dot(x - B[i], x - B[i]) for i in 1..2]"},
	{"laplacian(sum(mu[i] * x[i] * x[i + 1] for i in 1..d - 1), x)", "0"},
	{"solve(K, x) * logdet(W)", "logdet(W) * inv(K) @ x"},
	{"diff(where(a > 1, log(a), a^2), a)", "where(a > 1, 1 / a, 2 * a)"},
	{"besselk(0.3, s)", "besselk(0.3, s)"},
	{"diff(log(s^0.8 * besselk(0.8, s)), s)", "-besselk(0.2, s) / besselk(0.8, s)"},
	{"laplacian(lgamma(s), s)", "polygamma(1, s)"},
}

func TestText(t *testing.T) {
	for _, c := range texts {
		assert.Equal(t, c[1], printed(t, standIn, c[0]).String(), c[0])
	}
}

func TestLaTeX(t *testing.T) {
	for formula, want := range map[string]string{
		"-0.5 * dot(x, K @ x)":                     `-\frac{1}{2}\,x^{\top} K x`,
		"sum(tanh(W @ x) / s)":                     `\frac{\sum_{i=1}^{d} \tanh\left(\left(W x\right)_{i}\right)}{s}`,
		"eta * x^2":                                `\eta \odot x^{2}`,
		"sum(exp(norm(x - B[k])^2) for k in 1..2)": `\sum_{i=1}^{2} \exp\left(\left\lVert x - B_{i,\cdot} \right\rVert^{2}\right)`,
		"W^2":         `W^{\odot 2}`,
		"1.5e-20 * a": `1.5 \times 10^{-20}\,a`,
	} {
		assert.Equal(t, want, printed(t, standIn, formula).LaTeX, formula)
	}
}

func TestSymbol(t *testing.T) {
	for name, want := range map[string]string{
		"x": "x", "mu": `\mu`, "Σ": `\Sigma`, "σ₁": `\sigma_{1}`, "beta12": `\beta_{12}`, "sigma_obs": `\sigma_{\mathrm{obs}}`,
		"rate": `\mathrm{rate}`, "log_rate_": `\mathrm{log\_rate\_}`, "_": `\mathrm{\_}`, "größe": `\mathrm{gr\text{ö}\text{ß}e}`,
		"中": `\mathrm{\langle 4E2D\rangle }`, `a%\`: `\mathrm{a\langle 0025\rangle \langle 005C\rangle }`,
	} {
		assert.Equal(t, want, format.Symbol(name))
	}
}

func TestMasksOfReverseModeAreDropped(t *testing.T) {
	value, model := elaborate(t, 3, "", "where(abs(a) < 1, a^2 / 2, abs(a) - 0.5) + where(a > 0, log(a), 0)")
	slope := symbolic.Gradient(value.Body, model.Params[0].Var)[0]
	assert.Equal(t, "where(a > 0, 1 / a, 0) + where(abs(a) < 1, a, sign(a))", format.Text(slope))
}

func TestOutputGrowsNoFasterThanTheGraph(t *testing.T) {
	definitions := "let y0 = W @ x\n"
	for k := range 200 {
		definitions += fmt.Sprintf("let y%d = sin(y%d) * max(y%[2]d, a) + y%[2]d^2\n", k+1, k)
	}
	value, _ := elaborate(t, 300, definitions, "y200")
	assert.Less(t, len(format.Text(value)), 30_000)
}

// A generator writes random formulas of each rank.
type generator struct{ *rand.Rand }

// In a template, S, V and M stand for a number, a vector and a matrix.
var templates = map[rune][]string{
	'S': {
		"a", "s", "x[2]", "0.3", "K[1, 3]",
		"(S + S)", "(S - S)", "(S * S)", "(S / (2 + S^2))", "(-S)", "dot(V, V)", "sum(V)", "sum(M)", "trace(M)", "prod(V)", "max(V)",
		"min(S, S)", "logsumexp(V)", "norm(V + x)", "(s^sin(S))", "where(S < S, S, S)", "where(S > 0 and S <= 1, S, 0)", "V[3]", "M[2, 1]",
		"sum(V[i] * V[i + 1] for i in 1..d - 1)", "sum(tanh(B @ V))", "logdet(9 * eye(d) + sin(M))", "log(besselk(1.3, 1 + S^2))",
		"log(erfc(sin(S)))", "lgamma(1 + S^2)", "sqrt(1 + S^2)", "log(1 + exp(S))", "matern52(V, 9, 2)",
		"sum(sin(M[i, j] * V[k]) * V[j] for i in 1..d for j in 1..d for k in 1..d)",
	},
	'V': {
		"x", "mu", "eta", "z", "(1..d)",
		"(V + V)", "(V - S)", "(V * V)", "(S * V)", "(V / eta)", "(M @ V)", "(V @ M)", "tanh(V)", "(V^2)", "diag(M)", "M[2]", "M[:, 1]",
		"max(V, S)", "where(V > 0, V, S)", "concat(S, V[2..d])", "[S, S, 1, 0, S]", "abs(V)", "softmax(V)", "log(cosh(V))", "(eta^sin(V))",
		"grad(S, x)", "solve(9 * eye(d) + sin(M), V)", "solve(K, V)", "V[[2, 1, 3, 4, 5]]",
	},
	'M': {
		"K", "W", "eye(d)", "outer(x, mu)", "diag(z)",
		"(M + M)", "(M - S)", "(M * M)", "(M @ M)", "transpose(M)", "outer(V, V)", "diag(V)", "offdiag(M)", "sin(M)", "(M^2)", "diff(V, x)",
		"[V, V, V, x, mu]", "[V - M[i] for i in 1..d]", "[V * V[i] + M[i] for i in 1..d]", "[[sum(sin(M[i] * M[j])) for j in 1..d] for i in 1..d]", "grad(S, W)",
	},
}

const leaves = 5 // the first templates of each rank

func (g generator) formula(rank rune, depth int) string {
	choices := templates[rank]
	if depth == 0 {
		choices = choices[:leaves]
	}
	var b strings.Builder
	for _, r := range choices[g.IntN(len(choices))] {
		if templates[r] != nil {
			b.WriteString(g.formula(r, depth-1))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func (g generator) values(model *lang.Model) symbolic.Values {
	values := symbolic.Values{}
	vars := []*symbolic.Var{model.Data.Var}
	for _, p := range model.Params {
		vars = append(vars, p.Var)
	}
	for _, v := range vars {
		entries := make([]float64, v.Size())
		for k := range entries {
			if entries[k] = 2*g.Float64() - 1; v.NonNegative {
				entries[k] += 1.5
			}
			if v.Symmetric && k%v.Shape[0] < k/v.Shape[0] {
				entries[k] = entries[k%v.Shape[0]*v.Shape[0]+k/v.Shape[0]]
			}
		}
		values[v.Name] = entries
	}
	return values
}

func TestTextParsesBackToTheSameValues(t *testing.T) {
	const d = 5
	for seed := range uint64(1200) {
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		formula := g.formula([]rune("SVM")[seed%3], 1+g.IntN(3))
		value, model := elaborate(t, d, "", formula)
		if value.Rank() == 0 && seed%2 == 0 {
			value = symbolic.Gradient(value.Body, model.Data.Var)[0]
		}
		scope := format.Scope{Values: []format.Named{{Name: "y", Value: model.Lets[0].Value}}, Sizes: []format.Size{{Name: "d", Value: d}}}
		text, definitions := format.NewPrinter(scope).Print(value), ""
		for _, w := range text.Where {
			keyword := "let "
			if strings.Contains(w.Name.Text, "(") {
				keyword = "fn "
			}
			definitions += keyword + w.Name.Text + " = " + w.Value.Text + "\n"
		}
		again, _ := elaborate(t, d, definitions, text.Text)
		require.Equal(t, value.Shape(), again.Shape(), "%s printed as %s", formula, text)
		values := g.values(model)
		got := symbolic.Evaluate(again, values)
		for k, want := range symbolic.Evaluate(value, values) {
			if !math.IsNaN(want) {
				require.InDelta(t, want, got[k], 1e-8*(1+math.Abs(want)), "seed %d: %s printed as %s", seed, formula, text)
			}
		}
	}
}
