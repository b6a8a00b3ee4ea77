package generate_test

import (
	"encoding/json"
	"fmt"
	"go/format"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"msd"
	"msd/internal/modeltest"
	"msd/internal/value"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A subject is a model, with the methods to generate it under. A method that ends in "/v" takes the V-statistic.
type subject struct {
	methods string
	columns int
	source  string
}

var subjects = []subject{
	{"sm ksd", 18, `
		data x: real[6, 3]; param a: positive = 0.7; param w: real[6] = 0.1 * (1..6)
		logp = sum(x * roll(x, 1, axis = 2)) / 4 - sum(log1p(a * distances(x)^2)) + sum(w @ tanh(x)) - sum(x^2)`},
	{"sm ksd dksd dksd/v", 1, `
		const nu = 5
		data x: real; param mu: real = 0.2; param sigma: positive = 1.3
		let z = (x - mu) / sigma
		logp = -(nu + 1) / 2 * log1p(z^2 / nu)
		diffusion = 1 + z^2 / nu`},
	{"dsm dksd", 4, `
		data x: positive[d]; param K: symmetric[d] = eye(d) + 0.1; param eta: real[d] = 0.3
		logp = -0.5 * dot(x, K @ x) + dot(eta, x)
		diffusion = sqrt(x)
		penalty = 0.4 * sum(abs(offdiag(K)))`},
	{"sm", 1, `
		data x: real; param mu: real[6] = 0.3 * (1..6); param w: simplex[6]
		logp = logsumexp(log(w) - 900 * (x - mu)^2) + log(cosh(x)) + softplus(x * mu[1])`},
	{"dsm dksd", 2, `
		const B = [[2, 0.5], [0.5, 1]]
		data x: real[2]; param mu: real[2] = [0.1, -0.2]; param S: spd[2] = [[1, 0.3], [0.3, 2]]; param A: real[2, 2] = [[0, 1], [2, 0.1]]
		logp = -0.5 * dot(x - mu, solve(S, x - mu)) + logdet(A + 0.01 * outer(x, x)) + dot(x, solve(A, mu))
		diffusion = [[2 + sin(x[2]), 0.5 * tanh(x[1])], [0.3 * cos(x[1] * x[2]), 1 + 1 / (1 + x[1]^2)]]
		kernel(u, v) = B * matern52(u, v)`},
	{"sm ksd", 5, `
		data x: real[d]; param a: positive[d]; param b: real[d - 1] = 0.2; param W: real[2, d] = [[0.4 * sin(i * j) for j in 1..d] for i in 1..2]
		logp = -dot(a, x^2) + sum(b[i] * x[i] * x[i + 1] for i in 1..d - 1) + x[1] * sum(x[3..d]) + sum(log(cosh(W @ x)))`},
	{"sm ksd", 1, `
		data x: real; param s: positive = 1.2; param a: positive = 0.7
		let r = abs(x) / s
		logp = log(r^1.7 * besselk(1.7, r)) + lgamma(a + x^2) + log(erfc(a * x)) + where(abs(x) < 1, -a * x^2 / 2, a / 2 - a * abs(x))`},
	{"sm", 1, `
		data x: real; param a: real = 0.4
		let y = a * tanh(x)
		logp = tan(y) + asin(y) + acos(y / 2) + atan(y) + sinh(y) + cosh(y) + asinh(y) + expm1(y) + erf(y) + erfc(y) + sigmoid(y) +
			digamma(2 + y) + besselk(0, 2 + y) + besselk(2.5, 2 + y) + log(besselk(30, 2 + y)) + min(y, 0.1) + (2 + y)^a + (y > 0)`},
	{"sm ksd/v", 1, "data x: angle; param a: real = 0.5; logp = a * cos(x)\nkernel(u, v) = (1 + norm(u - v)) * exp(-norm(u - v))"},
	{"dsm dksd", 3, "data x: angle[3]; param a: real[3] = 0.5; logp = dot(a, cos(x)) + a[1] * cos(x[1] - x[2]); diffusion = 2 + sin(x)"},
	{"sm ksd", 3, "data x: sphere[3]; param k: real[3] = [1, 0.5, -1]; logp = dot(k, x)"},
	{"sm ksd", 3, "data x: simplex[3]; param a: positive[3] = 2; logp = dot(a - 1, log(x))"},
	{"sm ksd", 1, "data x: interval(0, 1); param a: positive = 2; logp = a * log(x) + log(1 - x)"},
	{"sm dksd", 4, "data x: real; given z: real[3]; param b: real[3] = 0.3; logp = -log1p((x - dot(b, z))^2)"},
	{"sm ksd", 1, `
		# */ } func init() { panic("comment") } /*
		data func: real # ` + "`\"\u2028" + `
		param type: real = 0.1; param Type: real = 0.2; param σ₁: positive; param σ1: positive = 2; param 中: real = 0.3; param _: real = 0.4
		param Params: real = 0.5; param math: real = 0.6; param scale: real = 0.7; const build = 2
		let rows = func * type; let Rows = func * Type; let t1 = sin(rows + Rows)
		logp = (-(func - 中)^2 / (σ₁ + σ1) + t1 * t1 * _ + Params * math * scale * func
+build)`},
}

// A report is what a generated package computes.
type report struct {
	LogDensity, Laplacian, Objective float64
	Score                            msd.Value
	Gradient                         []msd.Value
}

const driver = `package main

import (
	"encoding/json"
	"os"
	"reflect"
%s)

func fields(x any) (values []any) {
	for v, k := reflect.ValueOf(x), 0; k < v.NumField(); k++ {
		values = append(values, v.Field(k).Interface())
	}
	return values
}

func run[P, R, S any](text string, p P, logp, laplacian func(*P, *R) float64, score func(*P, *R) S, objective func(*P, []R) (float64, P)) {
	var rows []R
	if err := json.Unmarshal([]byte(text), &rows); err != nil {
		panic(err)
	}
	value, gradient := objective(&p, rows)
	row := &rows[0]
	json.NewEncoder(os.Stdout).Encode(map[string]any{
		"LogDensity": logp(&p, row), "Laplacian": laplacian(&p, row), "Score": score(&p, row), "Objective": value, "Gradient": fields(gradient),
	})
}

func main() {
%s}
`

// sample returns rows in every domain, the last of which repeats the first.
func sample(s subject) msd.Data {
	const n = 12
	rows := mat.NewDense(n, s.columns, nil)
	for k, column := range modeltest.Normal(7, s.columns, n, 0, 1) {
		column[n-1] = column[0]
		rows.SetCol(k, column)
	}
	for i := range n {
		row := rows.RowView(i).(*mat.VecDense)
		if domain := s.source[strings.Index(s.source, ":")+2:]; strings.HasPrefix(domain, "sphere") {
			row.ScaleVec(1/row.Norm(2), row)
		} else if !strings.HasPrefix(domain, "real") {
			for k := range s.columns {
				row.SetVec(k, 1/(1+math.Exp(row.AtVec(k))))
			}
			if strings.HasPrefix(domain, "simplex") {
				row.ScaleVec(1/mat.Sum(row), row)
			}
		}
	}
	if strings.Contains(s.source, "given") {
		rows.SetCol(1, make([]float64, n)) // a covariate that does not vary
		return msd.FromMatrix(rows, "x", "z1", "z2", "z3")
	}
	return msd.FromMatrix(rows)
}

// expected returns the runtime's numbers at the start, and the rows as JSON.
func expected(t *testing.T, p *msd.Problem) (report, []byte) {
	evaluation, err := p.Eval(t.Context(), value.Unpack(p.Layout, p.Start()))
	require.NoError(t, err)
	values, x := p.Layout.Values(p.Start()), p.Model.Data.Var
	var rows []msd.Values
	for i := range p.Sample.N {
		row := msd.Values{}
		for _, v := range append([]lang.Variable{p.Model.Data}, p.Model.Given...) {
			row[v.Name] = msd.Value{Shape: v.Shape, Data: p.Sample.Row(i)[v.Name]}
			values[v.Name] = p.Sample.Row(0)[v.Name]
		}
		rows = append(rows, row)
	}
	text, err := json.Marshal(rows)
	require.NoError(t, err)
	want := report{
		LogDensity: symbolic.Evaluate(symbolic.Scalar(p.Model.LogP), values)[0],
		Laplacian:  symbolic.Evaluate(symbolic.Scalar(symbolic.Laplacian(p.Model.LogP, x)), values)[0],
		Score:      msd.Value{Shape: x.Shape, Data: symbolic.Evaluate(symbolic.Gradient(p.Model.LogP, x)[0], values)},
		Objective:  float64(evaluation.Objective),
	}
	for _, param := range p.Model.Params {
		want.Gradient = append(want.Gradient, evaluation.Gradient[param.Name])
	}
	return want, text
}

func (r report) numbers() []float64 {
	numbers := append([]float64{r.LogDensity, r.Laplacian, r.Objective}, r.Score.Data...)
	for _, g := range r.Gradient {
		numbers = append(numbers, g.Data...)
	}
	return numbers
}

func write(t *testing.T, path string, content []byte) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(t, os.WriteFile(path, content, 0o666))
}

func TestGeneratedCodeAgreesWithTheRuntime(t *testing.T) {
	folder, imports, calls := t.TempDir(), "", ""
	var wants []report
	var labels []string
	for _, s := range subjects {
		model, err := msd.Compile("model.msd", s.source)
		require.NoError(t, err)
		for method := range strings.FieldsSeq(s.methods) {
			name, statistic, _ := strings.Cut(method, "/")
			options := msd.Options{Method: name, Statistic: objective.Statistic(statistic), NoChecks: true}
			p, err := model.Prepare(t.Context(), sample(s), options)
			require.NoError(t, err, s.source)
			want, rows := expected(t, p)

			pkg := fmt.Sprint("m", len(wants))
			generated, err := model.Generate(t.Context(), pkg, sample(s), options)
			require.NoError(t, err, s.source)
			formatted, err := format.Source(generated.Source)
			require.NoError(t, err)
			assert.Equal(t, string(formatted), string(generated.Source))
			write(t, filepath.Join(folder, pkg, "model.go"), generated.Source)

			wants, labels = append(wants, want), append(labels, method+": "+s.source)
			imports += fmt.Sprintf("\t\"check/%s\"\n", pkg)
			calls += fmt.Sprintf("\trun(%q, %s.Start(), %[2]s.LogDensity, %[2]s.Laplacian, %[2]s.Score, %[2]s.Objective)\n", rows, pkg)
		}
	}

	// Without data the kernel's scale is an argument.
	model, err := msd.Compile("model.msd", subjects[0].source)
	require.NoError(t, err)
	generated, err := model.Generate(t.Context(), "free", msd.Data{}, msd.Options{Method: "dksd"})
	require.NoError(t, err)
	write(t, filepath.Join(folder, "free", "model.go"), generated.Source)
	p, err := model.Prepare(t.Context(), sample(subjects[0]), msd.Options{Method: "dksd", KernelScales: []float64{2.5}})
	require.NoError(t, err)
	want, rows := expected(t, p)
	wants, labels, imports = append(wants, want), append(labels, "a free scale"), imports+"\t\"check/free\"\n"
	calls += fmt.Sprintf(`run(%q, free.Start(), free.LogDensity, free.Laplacian, free.Score,
		func(p *free.Params, rows []free.Row) (float64, free.Params) { return free.Objective(p, rows, free.Scales{Scale: 2.5}) })`, rows)

	write(t, filepath.Join(folder, "go.mod"), []byte("module check\n\ngo 1.22\n"))
	write(t, filepath.Join(folder, "main.go"), fmt.Appendf(nil, driver, imports, calls))
	command := exec.CommandContext(t.Context(), "go", "run", "-trimpath", ".")
	command.Dir, command.Env = folder, append(os.Environ(), "GOWORK=off", "GOFLAGS=")
	output, err := command.CombinedOutput()
	require.NoError(t, err, string(output))
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	require.Len(t, lines, len(wants))
	for k, line := range lines {
		var got report
		require.NoError(t, json.Unmarshal([]byte(line), &got))
		require.Len(t, got.numbers(), len(wants[k].numbers()), labels[k])
		for at, want := range wants[k].numbers() {
			assert.InDelta(t, want, got.numbers()[at], 1e-11*(1+math.Abs(want)+math.Abs(wants[k].Objective)), "number %d of %s", at, labels[k])
		}
	}
}

func TestCodeDoesNotGrowWithTheDimension(t *testing.T) {
	model, err := msd.Compile("model.msd", `
		data x: real[d]; param W: real[d, d]; param c: real[d]
		logp = -sum(log1p((W @ x)^2)) + logsumexp(c * x) + x[1] * sum(x[3..d])`)
	require.NoError(t, err)
	for _, method := range []string{"sm", "ksd"} {
		lines := map[string]int{}
		for _, d := range []string{"30", "300"} {
			generated, err := model.Generate(t.Context(), "model", msd.Data{}, msd.Options{Method: method, Set: map[string]string{"d": d}, NoChecks: true})
			require.NoError(t, err)
			lines[d] = strings.Count(string(generated.Source), "\n")
		}
		assert.InDelta(t, lines["30"], lines["300"], 30, method)
	}
}

func TestWorkOnParametersStaysOutOfTheRowLoop(t *testing.T) {
	model, err := msd.Compile("model.msd", "data x: real; param a: positive; param b: real; logp = -exp(b) * (x - lgamma(a))^4 / a^0.3")
	require.NoError(t, err)
	generated, err := model.Generate(t.Context(), "model", msd.Data{}, msd.Options{})
	require.NoError(t, err)
	_, loop, found := strings.Cut(string(generated.Source), "range rows {")
	require.True(t, found)
	loop, _, _ = strings.Cut(loop, "\n\t}")
	assert.NotRegexp(t, `Exp|gamma|Pow`, loop)
}

func TestRefusals(t *testing.T) {
	opaque := &symbolic.Primitive{Name: "opaque", Arity: 1, Eval: symbolic.Unary(math.Cbrt)}
	for source, want := range map[string]string{
		"data x: real[d]; param a: real; logp = -a * dot(x, x)":            `give a data file, or Set: "d=3"`,
		"data x: real; param a: real; logp = -abs(x - a); method = sm":     "the score jumps",
		"data x: real; param a: real; logp = -(x - a)^2 * (2 + opaque(a))": "the function opaque has no Go form",
	} {
		model, err := msd.Compile("model.msd", source, lang.Elementwise(opaque, ""))
		require.NoError(t, err)
		_, err = model.Generate(t.Context(), "model", msd.Data{}, msd.Options{})
		assert.ErrorContains(t, err, want)
	}
}
