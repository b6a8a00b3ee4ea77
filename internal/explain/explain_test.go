package explain_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"msd"
	"msd/internal/explain"
)

func derive(t *testing.T, source string, data msd.Data, options msd.Options) *explain.Derivation {
	t.Helper()
	model, err := msd.Compile("model.msd", source)
	require.NoError(t, err)
	derivation, err := model.Explain(t.Context(), data, options)
	require.NoError(t, err)
	return derivation
}

const (
	graph   = "data x: real[d]; param K: symmetric[d]; param eta: real[d]; logp = -0.5 * dot(x, K @ x) + dot(eta, x)"
	normal  = "data x: real; param mu: real; param sigma: positive; logp = -((x - mu) / sigma)^2 / 2"
	student = "const nu = 5; data x: real; param mu: real; param sigma: positive; let z = (x - mu) / sigma; logp = -(nu + 1) / 2 * log1p(z^2 / nu)"
	laplace = "data x: real; param b: positive; logp = -abs(x) / b"
)

// The formulas here were derived on paper.
func TestDerivationsWithoutData(t *testing.T) {
	for source, lines := range map[string][]string{
		graph: {
			"s = ∇ log p = -K @ x + eta", "Δ log p = -trace(K)", "F = dot(s, s) - 2 * trace(K)",
			"eta2 = -K / 2", "T2 = outer(x, x)", "auto: dsm, which is maximum likelihood", "Solver: closed-form",
		},
		normal: {"eta1 = mu / sigma^2", "T1 = x", "eta2 = -1 / (2 * sigma^2)", "T2 = x^2", "One pass over the data"},
		student: {
			"s = ∇ log p = -(1 + nu) * z / (nu * sigma * (1 + z^2 / nu))", "where z = (x - mu) / sigma", "not an exponential family",
		},
		laplace: {"Method: auto", "maximum likelihood, by quadrature"},

		laplace + "; diffusion = 1": {"Method: dksd", "the score jumps", "K = 1 / sqrt(1 + (u - v)^2 / scale^2)", "A fit sets scale"},

		"data x: positive; param a: real; logp = a * log(x) - x; method = dsm": {"m = x", "∇·m = 1", "h = -x"},
		"data x: sphere[d]; param k: real[d]; logp = dot(k, x); method = dsm":  {"m = eye(d) - outer(x, x) / dot(x, x)", "∇·m = -(d - 1) * x / dot(x, x)"},
		"data x: binary[3]; param a: real[3]; logp = dot(a, x)":                {"log p = dot(a, x)", "summing over all 8 values of x"},
		"const p = 4; data x: real; param a: real; logp = -a * x^p":            {"s = ∇ log p = -4 * a * x^3"},
		"const c = mad(x); data x: real; param a: real; logp = -a * (x / c)^2": {"Δ log p = -2 * a / c^2"},

		`import "densities"; data x: real[d]; const c = median(x); param S: spd[d]; logp = multi_normal(x, c, S)`: {
			"s = ∇ log p = -inv(S) @ (x - c)\n", "Δ log p = -trace(inv(S))\n", "param S: spd[d]\n\n",
		},

		// 52 and 106 are not d - 1 and 2 d, whatever stands in for d.
		"data x: real[d]; param a: real; logp = -52 * dot(x, x) / 2 + 106 * a * sum(x)":                            {"s = ∇ log p = 106 * a - 52 * x", "Δ log p = -52 * d"},
		"data x: real[d]; given z: real[k]; param B: real[d, k]; logp = -sum((x - B @ z)^2) / 2":                   {"s = ∇ log p = B @ z - x", "Δ log p = -d"},
		"data x: real[d]; param a: real; logp = -dot(x, x) + a * sum(x[i] * x[j] for i in 1..d for j in i + 1..d)": {"shown for d = 3"},
	} {
		text := derive(t, source, msd.Data{}, msd.Options{}).String()
		for _, line := range lines {
			assert.Contains(t, text, line)
		}
	}
}

func TestAConstThatMustBeANumberAsksForTheData(t *testing.T) {
	model, err := msd.Compile("model.msd", "const p = 2 + sd(x); data x: positive; param a: positive; logp = -a * x^p")
	require.NoError(t, err)
	_, err = model.Explain(t.Context(), msd.Data{}, msd.Options{})
	assert.ErrorContains(t, err, "needs the data")
}

func TestTheChoicesAreThoseOfAFit(t *testing.T) {
	data := msd.FromMatrix(mat.NewDense(6, 1, []float64{-1.5, -0.5, 0.25, 0.5, 1, 3}))
	for _, source := range []string{graph, normal, laplace, graph + "; penalty = 0.01 * sum(abs(eta))"} {
		model, err := msd.Compile("model.msd", source)
		require.NoError(t, err)
		fit, _ := model.Fit(t.Context(), data, msd.Options{})
		require.NotNil(t, fit)
		for _, d := range []msd.Data{data, {}} {
			derivation := derive(t, source, d, msd.Options{})
			assert.Equal(t, []string{fit.Method, fit.Solver}, []string{derivation.Method.Name, derivation.Solver.Name})
		}
	}
	assert.Contains(t, derive(t, laplace, data, msd.Options{Method: "ksd"}).String(), "Here scale is 1.75") // the 8th of 15 distances
}

func TestARefusedMethodIsExplained(t *testing.T) {
	derivation := derive(t, laplace, msd.Data{}, msd.Options{Method: "sm"})
	assert.Contains(t, derivation.Refusal, "the score jumps")
	assert.Empty(t, derivation.Solver.Name)
}

func TestALargeModelIsNoLongerThanASmallOne(t *testing.T) {
	text := derive(t, graph, msd.Data{}, msd.Options{Method: "ksd", Set: map[string]string{"d": "300"}}).String()
	assert.Contains(t, text, "d = 300")
	assert.Less(t, len(text), 2000)
}

func TestLaTeXAndJSON(t *testing.T) {
	derivation := derive(t, `data x: real; param a_b: real = 1e-3 ^ 2 # \end{document}`+"\nlogp = -(x - a_b)^2", msd.Data{}, msd.Options{})
	latex := derivation.LaTeX()
	assert.Contains(t, latex, `param a\_b: real = 1e-3 \texttt{\char94} 2\par`)
	assert.Contains(t, latex, `\log p &= -\left(x - a_{b}\right)^{2}`)
	assert.Equal(t, 1, strings.Count(latex, `\end{document}`))
	assert.Equal(t, strings.Count(latex, "{"), strings.Count(latex, "}"))

	text, err := json.Marshal(derivation)
	require.NoError(t, err)
	assert.Contains(t, string(text), `"right":{"text":"-2","latex":"-2"}`)
}
