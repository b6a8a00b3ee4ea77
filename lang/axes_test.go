package lang_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"msd/lang"
	"msd/symbolic"
)

// withNames gives x the columns a, b, c and z the columns u, v, w, so that every size is 3.
func withNames(z ...string) lang.Inputs {
	if z == nil {
		z = []string{"u", "v", "w"}
	}
	columns := [][]float64{{1, 2}, {2, 5}, {3, 1}}
	return lang.Inputs{Columns: map[string][][]float64{"x": columns, "z": columns}, ColumnNames: map[string][]string{"x": {"a", "b", "c"}, "z": z}}
}

// lastLabels names the last entry of each parameter and report.
func lastLabels(m *lang.Model) string {
	var labels []string
	for _, p := range m.Params {
		labels = append(labels, m.Names.Label(p.Name, p.Shape, p.Size()-1))
	}
	for _, r := range m.Reports {
		labels = append(labels, m.Names.Label(r.Name, r.Value.Shape(), symbolic.Elements(r.Value.Shape())-1))
	}
	return strings.Join(labels, " ")
}

func TestAxesTakeTheNamesOfColumns(t *testing.T) {
	for text, want := range map[string]string{
		"param b: real[3]; logp = sum(x) * dot(b, z)":                                                   "b[w]",
		"param B: real[3, 3]; logp = -sum((x - B @ z)^2)":                                               "B[c, w]",
		"param B: real[3, 3]; logp = -sum((x - z @ B)^2)":                                               "B[w, c]",
		"param b: real[3]; logp = -sum((x - b * z)^2)":                                                  "b[c]",
		"param b: real[4]; logp = sum(x) * (b[1] + dot(b[2..4], z))":                                    "b[w]",
		"param b: real[4]; logp = sum(x) * (b[4] + dot(b[1..3], z))":                                    "b[4]",
		"param K: symmetric[3]; param m: real[3]; logp = dot(x, K @ m) - dot(x, K @ x)":                 "K[c, c] m[c]",
		"param S: spd[3]; logp = -dot(x, solve(S, x))":                                                  "S[c, c]",
		"param L: cholesky[3]; logp = -sum((x @ L)^2)":                                                  "L[c, c]",
		"param W: real[d, d]; param v: real[d]; logp = dot(v, tanh(W @ x))":                             "W[3, c] v[3]",
		"param w: real[3]; logp = sum(w) + sum(x) + sum(w^2) * sum(x^2)":                                "w[3]",
		"param J: real[2]; logp = sum(J[i] * x[i] * x[i + 1] for i in 1..2)":                            "J[2]",
		"param m: real[d]; logp = m[1] * x[1] + m[2] * x[2]^2 + m[3] * x[3]^3":                          "m[c]",
		"param C: symmetric[3]; logp = sum(C[i, j] * cos(x[i] - x[j]) for i in 1..3 for j in i + 1..3)": "C[c, c]",

		"param w: simplex[3]; param m: real[3, 3]; logp = logsumexp([log(w[j]) - sum((x - m[j])^2) for j in 1..3])": "w[3] m[3, c]",
		"param w: simplex[2]; param S: spd[3][2]; logp = logsumexp([log(w[j]) - dot(x, S[j] @ x) for j in 1..2])":   "w[2] S[1, c, c] S[2, c, c]",

		"param K: spd[d]; logp = -dot(x, K @ x); report r = K / sqrt(outer(diag(K), diag(K))); report v = diag(solve(K, eye(d)))": "K[c, c] r[c, c] v[c]",
		"param b: real[3]; logp = sum(x) * dot(b, z); report r = exp(b[1..2]); report step = b[2..3] - b[1..2]":                   "b[w] r[v] step[2]",
	} {
		m := model(t, "data x: real[d]\ngiven z: real[k]\n"+strings.ReplaceAll(text, "; ", "\n"), withNames())
		assert.Equal(t, want, lastLabels(m), text)
	}
}

func TestNamesThatWouldMislead(t *testing.T) {
	for want, names := range map[string][]string{`b["1"]`: {"u", "v", "1"}, "b[2020]": {"u", "v", "2020"}, "b[3]": {"u", "v", "v"}} {
		m := model(t, "data x: real[d]\ngiven z: real[k]\nparam b: real[k]\nlogp = sum(x) * dot(b, z)", withNames(names...))
		assert.Equal(t, want, lastLabels(m))
	}
}

func TestHypothesesTakeTheNamesOfWhatTheyIndex(t *testing.T) {
	m := model(t, `data x: real[d]
given z: real[k]
hypothesis effect[j] = B[:, j] for j in 2..3
hypothesis edge[i, j] = K[i, j] for i in 1..1 for j in i + 1..d
hypothesis both[i] = B[i, i] for i in 1..1
param B: real[d, k]
param K: symmetric[d]
logp = dot(x, B @ z) - dot(x, K @ x)`, withNames())
	var names []string
	for _, h := range m.Hypotheses {
		names = append(names, h.Name)
	}
	assert.Equal(t, []string{"effect[v]", "effect[w]", "edge[a, b]", "edge[a, c]", "both[1]"}, names)
}
