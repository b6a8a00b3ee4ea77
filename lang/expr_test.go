package lang_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"msd/lang"
	"msd/symbolic"
)

const scope = `data x: real[3]
param A: real[2, 3]
param S: symmetric[2]
param beta: real
const d = 3
fn f(a, b = 2 * a, c = 1) = a + 10 * b + 100 * c
fn entry(v, k) = v[k]
`

var point = symbolic.Values{"x": {2, 3, 5}, "A": {1, 2, 3, 4, 5, 6}, "S": {2, 1, 1, 3}, "beta": {0.5}}

var formulas = []struct {
	text string
	want []float64
}{
	{"[1/2, -2^2, 2^-1, 2^3^2, 7 - 2 - 1, 12 / 2 / 3 * 4]", []float64{0.5, -4, 0.5, 512, 4, 8}},
	{"[49 / 49 == 1, 3 / 10 == 0.3, 1 != 1]", []float64{1, 1, 0}},
	{"2 * x - 1 / beta", []float64{2, 4, 8}},
	{"x^[2, 1, 0] + 2^x", []float64{8, 11, 33}},
	{"(-x)^(1..3)", []float64{-2, 9, -125}},
	{"A @ x", []float64{23, 53}},
	{"2 * [1, 1] @ A * x", []float64{20, 42, 90}},
	{"x @ x", []float64{38}},
	{"S @ A @ x / 2", []float64{49.5, 91}},
	{"where(2 < x <= 3, 1, where(x > 4 or x < 0, 2, 3))", []float64{3, 1, 2}},
	{"where(x >= 3 and x != 5, x, 0)", []float64{0, 3, 0}},
	{"where(x > 0, x, sqrt(-x))", []float64{2, 3, 5}},
	{"[f(1), f(1, 3), f(c = 2, a = 1), f(f(0))]", []float64{121, 131, 221, 2200}},
	{"[A[2, 1], A[1][3], S[2, 1]]", []float64{4, 3, 1}},
	{"A[2]", []float64{4, 5, 6}},
	{"A[:, 2]", []float64{2, 5}},
	{"A[1..2, 2..d]", []float64{2, 3, 5, 6}},
	{"x[[3, 1, 1]]", []float64{5, 2, 2}},
	{"x[2..d] - x[1..d - 1]", []float64{1, 2}},
	{"[7, beta, 9][2..3]", []float64{0.5, 9}},
	{"[[1, 0], [x[1], 1]] @ [1, 10]", []float64{1, 12}},
	{"sum(x[i] * x[i + 1] for i in 1..d - 1)", []float64{21}},
	{"[i * x[i] for i in 2..3]", []float64{6, 15}},
	{"[x[d + 1 - i] for i in 1..d]", []float64{5, 3, 2}},
	{"[entry(x, i + 1) for i in 0..1]", []float64{2, 3}},
	{"[x[i] for i in 2..2]", []float64{3}},
	{"[beta for i in 1..2]", []float64{0.5, 0.5}},
	{"[[A[j, i] + j for j in 1..2] for i in 1..3]", []float64{2, 6, 3, 7, 4, 8}},
	{"[[x[i + j] for j in 0..1] for i in 1..2]", []float64{2, 3, 3, 5}},
	{"[A[i, i] * S[i, i] for i in 1..2]", []float64{2, 15}},
	{"[sum(x[1..i]) for i in 0..3]", []float64{0, 2, 5, 10}},
	{"[dot(row, x) for row in A]", []float64{23, 53}},
	{"[sum(v * w for w in x) for v in x]", []float64{20, 30, 50}},
	{"[10 * i + j for i in 1..3 for j in i + 1..3]", []float64{12, 13, 23}},
	{"sum(x[i] * x[j] for i in 1..d for j in i + 1..d)", []float64{31}},
	{"prod(i + j + k for i in 0..1 for j in 1..i for k in 1..2)", []float64{12}},
	{"max(A[i, j] * j for i in 1..2 for j in 1..2)", []float64{10}},
	{"[sum(x[i] for i in 4..d), prod(x[i] for i in 4..d), sum(x[4..d])]", []float64{0, 1, 0}},
	{"[where(i > 1, x[i - 1], 0) for i in 1..d]", []float64{0, 2, 3}},
	{"sum(beta^j for j in 0..2)", []float64{1.75}},
	{"[logdet(S + i * eye(2)) for i in 0..1]", []float64{math.Log(5), math.Log(11)}},
	{"[solve(S, A[:, j])[1] for j in 1..2]", []float64{-0.2, 0.2}},
	{"[diff(x[i]^3, x[i]) for i in 1..3]", []float64{12, 27, 75}},
	{"[max(x[i] * A[:, i]) for i in 1..3]", []float64{8, 15, 30}},
	{"[logsumexp(i * log(x)) for i in 1..2]", []float64{math.Log(10), math.Log(38)}},
	{"mean(A @ x)", []float64{38}},
	{"cos(π) + pi", []float64{math.Pi - 1}},
}

func TestFormulas(t *testing.T) {
	f := parse(t, scope)
	for _, c := range formulas {
		assert.InDeltaSlice(t, c.want, symbolic.Evaluate(evaluate(t, f, lang.Inputs{}, c.text), point), 1e-12, c.text)
	}
}

func TestLoopsStayWhole(t *testing.T) {
	f := parse(t, "data x: real[d]\nparam W: real[d, d]\nfn link(i) = x[i] * x[i + 1]")
	for _, text := range []string{
		"sum(link(i) / i for i in 1..d - 1)",
		"sum(W[i, j] * cos(x[i] - x[j]) for i in 1..d for j in 2..d)",
		"[[0.4 * sin(i * j) * x[j] for j in 1..d] for i in 1..5]",
		"sum(tanh(dot(w, x)) for w in W)",
	} {
		value := evaluate(t, f, lang.Inputs{Sizes: map[string]int{"d": 300}}, text)
		assert.Less(t, len(symbolic.Nodes(func(*symbolic.Node) bool { return true }, value.Body)), 15, text)
	}
}
