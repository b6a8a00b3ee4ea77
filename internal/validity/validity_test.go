package validity_test

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"

	"msd/codegen"
	"msd/diag"
	"msd/internal/modeltest"
	"msd/internal/validity"
	"msd/runtime/objective"
	"msd/symbolic"
)

var methods = []objective.Estimator{
	{Name: "sm", Stein: true},
	{Name: "dsm", Stein: true, UsesDiffusion: true},
	{Name: "ksd", Stein: true, UsesKernel: true},
	{Name: "dksd", Stein: true, UsesKernel: true, UsesDiffusion: true},
	{Name: "cd"},
	{Name: "mpf"},
}

func method(name string) objective.Estimator {
	return methods[slices.IndexFunc(methods, func(est objective.Estimator) bool { return est.Name == name })]
}

func check(p *objective.Problem, name string) *validity.Checker {
	return validity.Check(p, method(name), methods)
}

// text words the warnings as the command line does.
func text(warnings []*diag.Message) string { return strings.Join(flags.Texts(warnings), "\n") }

var flags diag.Spelling = func(s diag.Setting) string { return strings.TrimSpace("--" + s.Name + " " + s.Value) }

var declaration = regexp.MustCompile(`(data|given) (\w+): (\w+)(?:\((\S+), (\S+)\))?(?:\[(\d+)\])?`)

// problem builds a model, written with "; " between statements, on rows drawn in its domains.
// Real and positive data are offset + scale · draw.
func problem(tb testing.TB, model string, seed uint64, offset, scale float64) *objective.Problem {
	random, columns := rand.New(rand.NewPCG(seed, 0)), map[string][][]float64{}
	for _, d := range declaration.FindAllStringSubmatch(model, -1) {
		low, _ := strconv.ParseFloat(d[4], 64)
		high, _ := strconv.ParseFloat(d[5], 64)
		size, _ := strconv.Atoi(d[6])
		columns[d[2]] = codegen.NewColumns(max(size, 1), 300)
		for row := range 300 {
			sum, squares := 0.0, 0.0
			for _, column := range columns[d[2]] {
				z, gamma := random.NormFloat64(), random.ExpFloat64()+random.ExpFloat64()+random.ExpFloat64()
				column[row] = map[string]float64{
					"real": offset + scale*z, "positive": offset + scale*gamma, "interval": low + (high-low)/(1+math.Exp(z)),
					"angle": z, "sphere": z, "simplex": gamma, "binary": float64(random.IntN(2)),
				}[d[3]]
				sum, squares = sum+column[row], squares+z*z
			}
			for _, column := range columns[d[2]] {
				if total, ok := map[string]float64{"sphere": math.Sqrt(squares), "simplex": sum}[d[3]]; ok {
					column[row] /= total
				}
			}
		}
	}
	return modeltest.Problem(tb, source(model), columns)
}

func source(model string) string {
	return strings.ReplaceAll(model, "; ", "\n") + "\nimport \"densities\"\nimport \"diffusions\"\n"
}

// TestVerdicts runs testdata/*.txt. A line that is not indented is a model; each indented one is
// "METHODS: PATTERN" for a refusal, "METHODS: ok", "default: METHOD" or "rough METHOD: NAMES".
// A verdict must hold for other rows too, and for those of a model marked "*", in any units.
func TestVerdicts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, entry := range regexp.MustCompile(`(?m)^(\* )?(data.*)\n((?:\t.*\n)+)`).FindAllStringSubmatch(string(text), -1) {
			units := [][2]float64{{0, 1}, {0, 1}, {0.5, 3}}
			if entry[1] != "" {
				units = append(units, [][2]float64{{0, 1e-7}, {0, 1e6}, {1e9, 1}}...)
			}
			for seed, u := range units {
				p := problem(t, entry[2], uint64(seed), u[0], u[1])
				checker := check(p, "dsm")
				for line := range strings.Lines(entry[3]) {
					subject, want, _ := strings.Cut(strings.TrimSpace(line), ":")
					checkVerdict(t, p, checker, subject, strings.TrimSpace(want), []any{"%s: %s (offset and scale %v)", subject, entry[2], u})
				}
			}
		}
	}
}

func checkVerdict(t *testing.T, p *objective.Problem, checker *validity.Checker, subject, want string, label []any) {
	switch subject {
	case "default":
		assert.Equal(t, want == "dsm", !p.Model.HasKernel && checker.Doubt() == "", label...)
		return
	case "rough dksd", "rough dsm":
		assert.Equal(t, want, strings.Join(checker.For(method(strings.TrimPrefix(subject, "rough "))).Smoothness(nil).Rough, " "), label...)
		return
	case "all":
		subject = "sm dsm ksd dksd"
	}
	for name := range strings.FieldsSeq(subject) {
		if _, err := checker.For(method(name)).Before(); want == "ok" {
			assert.NoError(t, err, label...)
		} else if assert.Error(t, err, label...) {
			assert.Regexp(t, `^model.msd:\d+:\d+: .*`+want, flags.Text(err), label...)
		}
	}
}

func TestAtTheEstimate(t *testing.T) {
	type at = symbolic.Values
	const (
		gamma   = "data x: positive; param a: real = 3; param r: real = 1; logp = (a - 1) * log(x) - r * x"
		power   = "data x: real; param mu: real; param beta: positive = 2; logp = -abs(x - mu)^beta"
		pareto  = "data x: positive; param xi: real = 0.1; logp = -(1 / xi + 1) * log1p(xi * x)"
		student = "data x: real[3]; param a: real; logp = -a * log1p(dot(x, x))"
		graph   = "; param K: symmetric[3]; logp = -dot(x, K @ x) / 2"
	)
	for _, c := range []struct {
		model, method    string
		at               at
		warning, failure string
	}{
		{gamma, "sm", at{"a": {0.75}, "r": {1}}, "", ""},
		{gamma, "ksd", at{"a": {0.05}, "r": {1}}, "", ""},
		{gamma, "sm", at{"a": {-0.2}, "r": {1}}, "grows too fast towards x = 0", "boundary term .* x = 0 at the estimate"},
		{gamma, "sm", at{"a": {2}, "r": {-0.01}}, "does not decay as x goes to infinity", ""},
		{gamma + "; diffusion = 1", "dsm", at{"a": {3}, "r": {1}}, "", ""},
		{gamma + "; diffusion = 1", "dsm", at{"a": {1.8}, "r": {1}}, "", "boundary"},
		{gamma + "; diffusion = 1", "dksd", at{"a": {1.8}, "r": {1}}, "", ""},
		{gamma + "; diffusion = 1", "dksd", at{"a": {0.9}, "r": {1}}, "", "boundary"},
		{gamma + "; diffusion = x^2", "dsm", at{"a": {-0.5}, "r": {1}}, "cannot be normalised", ""},
		{power, "sm", at{"mu": {0}, "beta": {1.875}}, "", ""},
		{power, "sm", at{"mu": {0}, "beta": {1.2}}, "infinite variance", ""},
		{power, "sm", at{"mu": {0}, "beta": {0.9}}, "", "at the estimate, the score blows up"},
		{power, "ksd", at{"mu": {0}, "beta": {1.2}}, "", ""},
		{pareto, "sm", at{"xi": {0.3}}, "", ""},
		{pareto, "sm", at{"xi": {-0.01}}, "", "at the estimate, logp does not exist"},
		{"data x: simplex[3]; param a: real[3]; logp = dot(a - 1, log(x))", "sm", at{"a": {0.73, 2, 4}}, "", ""},
		{"data x: simplex[3]; param a: real[3]; logp = dot(a - 1, log(x))", "ksd", at{"a": {0.1, 0.1, 0.1}}, "", ""},
		{"data x: simplex[3]; param a: real[3]; logp = dot(a - 1, log(x))", "sm", at{"a": {1, -0.1, 4}}, "normalised", `x\[2\] = 0`},
		{"data x: interval(2, 5); param a: real[2]; logp = dot(a - 1, log([x - 2, 5 - x]))", "sm", at{"a": {0.2, 0.1}}, "", ""},
		{"data x: interval(2, 5); param a: real[2]; logp = dot(a - 1, log([x - 2, 5 - x]))", "ksd", at{"a": {1, -0.1}}, "normalised", "x = 5"},
		{"data x: real; param a: real[2]; logp = a[1] * x^3 - a[2] * x^2", "sm", at{"a": {-1e-3, 1}}, "minus infinity", ""},
		{"data x: real; param a: real; logp = a * tanh(x)", "sm", at{"a": {1}}, "does not decay", ""},
		{"data x: real; param a: real; logp = -a * log1p(x^2)", "sm", at{"a": {0.55}}, "", ""},
		{"data x: real; param a: real; logp = -a * log1p(x^2)", "sm", at{"a": {0.45}}, "does not decay", ""},
		{"data x: real; param a: real; logp = a * x - exp(x)", "sm", at{"a": {1}}, "", ""},
		{"data x: positive; param s: positive; logp = lognormal(x, 0, s)", "sm", at{"s": {4}}, "", ""},
		{"data x: real; param s: positive; logp = normal(x, 1e5, s)", "sm", at{"s": {1e7}}, "", ""},
		{"data x: real[2]; param a: real; logp = -a * x[1]^2", "sm", at{"a": {1}}, `as x\[2\] goes to infinity`, ""},
		{"data x: real[2]; param a: real; logp = -a * (x[1] - x[2])^2", "sm", at{"a": {1}}, "does not decay in the direction", ""},
		{"data x: real[2]; param a: real; logp = -x[1]^2 / 18 - a * x[1] - x[2]^2 * exp(-x[1])", "sm", at{"a": {0.5}}, "", ""},
		{"data x: real[2]; param a: real; logp = -x[1]^2 - (x[2] - a * x[1]^2)^2", "sm", at{"a": {1}}, "", ""},
		{"data x: real; param a: real; logp = -a * log1p(x^2); diffusion = 1 + x^2", "dsm", at{"a": {3}}, "", ""},
		{"data x: real; param a: real; logp = -a * log1p(x^2); diffusion = 1 + x^2", "dsm", at{"a": {1}}, "diffusion grows too fast", ""},
		{student, "sm", at{"a": {1.6}}, "", ""},
		{student, "sm", at{"a": {1.4}}, "does not decay", ""},
		{"data x: real[3]" + graph, "sm", at{"K": {1, 0.999, 0, 0.999, 1, 0, 0, 0, 9}}, "", ""},
		{"data x: real[3]" + graph, "sm", at{"K": {1, 1.001, 0, 1.001, 1, 0, 0, 0, 9}}, "does not decay in the direction", ""},
		{"data x: positive[3]" + graph, "sm", at{"K": {1, 2, 0, 2, 1, 0, 0, 0, 9}}, "", ""},
		{"data x: positive[3]" + graph, "sm", at{"K": {1, -1.001, 0, -1.001, 1, 0, 0, 0, 9}}, `direction x = \[1, 1, 0\]`, ""},
		{"data x: sphere[3]; param k: real[3]; logp = dot(k, x)", "ksd", at{"k": {1, 2, 3}}, "", ""},
		{"data x: angle; param k: real; logp = k * cos(x)", "ksd", at{"k": {1}}, "", ""},
	} {
		p := problem(t, c.model, 1, 0, 1)
		checker, label := check(p, c.method), []any{"%s by %s at %v", c.model, c.method, c.at}
		_, err := checker.Before()
		require.NoError(t, err, label...)
		warnings, failure := checker.After(p.Layout.Pack(c.at))
		if c.warning == "" {
			assert.Empty(t, warnings, label...)
		} else {
			assert.Regexp(t, c.warning, text(warnings), label...)
		}
		if c.failure == "" {
			assert.NoError(t, failure, label...)
		} else if assert.Error(t, failure, label...) {
			assert.Regexp(t, c.failure, failure.Error(), label...)
		}
	}
}

// Without a diffusion, score matching puts a gamma's shape above 2 for any data, where the boundary term seems to vanish.
func TestDataThatCrowdTheBoundary(t *testing.T) {
	shape, x := distuv.Gamma{Alpha: 1.5, Beta: 1, Src: rand.NewPCG(1, 0)}, make([]float64, 500)
	for row := range x {
		x[row] = shape.Rand()
	}
	p := modeltest.Problem(t, source("data x: positive; param a: real; logp = (a - 1) * log(x) - x; diffusion = 1"), map[string][][]float64{"x": {x}})
	_, failure := check(p, "dsm").After([]float64{2.05})
	assert.ErrorContains(t, failure, "for data that lie as close to it as these")
}

func TestScalarKernelScale(t *testing.T) {
	const model = "data x: real[2]; param a: positive; logp = -a * dot(x, x); "
	for _, c := range []struct {
		kernel string
		ratio  float64
		warns  bool
	}{
		{"", 30, true},
		{"", 5, false},
		{"kernel(u, v) = gaussian(u, v, scale = 1)", 1e4, true},
		{"kernel(u, v) = matern52(u, v)", 30, true},
		{"const spread = sd(x); kernel(u, v) = imq(u, v, scale = spread)", 30, false},
		{"kernel(u, v) = gaussian(u, v, scale = [1, 1e4])", 1e4, false},
		{"kernel(u, v) = imq(u / [1, 30], v / [1, 30])", 30, false},
	} {
		x := append(modeltest.Normal(1, 1, 500, 0, 1), modeltest.Normal(2, 1, 500, 0, c.ratio)...)
		checker := check(modeltest.Problem(t, source(model+c.kernel), map[string][][]float64{"x": x}), "ksd")
		warnings, _ := checker.Before()
		assert.Equal(t, c.warns, strings.Contains(text(warnings), "times that of x[1]"), "%+v", c)
		warnings, _ = checker.For(method("sm")).Before()
		assert.Empty(t, warnings)
	}
}

func TestAMovingKnotPointsToKSD(t *testing.T) {
	checker := check(problem(t, "data x: real; param mu: real; logp = -x^2 - max(x - mu, 0)^2", 1, 0, 1), "sm")
	warnings, err := checker.Before()
	require.NoError(t, err)
	assert.Equal(t, []string{"mu"}, checker.Smoothness(nil).Rough)
	assert.Regexp(t, "moves with mu, .* --method ksd", text(warnings))
	checker = checker.For(method("ksd"))
	warnings, err = checker.Before()
	require.NoError(t, err)
	assert.Empty(t, warnings)
	assert.Zero(t, checker.Smoothness(nil))
}

func TestAMovingPole(t *testing.T) {
	p := problem(t, "data x: real; param mu: real; param beta: positive = 2; logp = -abs(x - mu)^beta", 1, 0, 1)
	assert.False(t, check(p, "ksd").Smoothness(nil).Pole)
	assert.False(t, check(p, "ksd").Smoothness([]float64{0, 1.5}).Pole)
	assert.True(t, check(p, "ksd").Smoothness([]float64{0, 0.5}).Pole)
	assert.False(t, check(p, "sm").Smoothness([]float64{0, 0.5}).Pole)
}

func TestSwitches(t *testing.T) {
	for logp, want := range map[string][]string{
		"-s * (x - a)^2 - abs(b) * x":   nil,
		"-s * abs(x - a)^3 + b * x":     {"a"},
		"-(x - a * max(z - b, 0))^2":    {"b"},
		"-s * log(x^2 + a) - max(x, b)": {"b"},
	} {
		p := problem(t, "data x: real; given z: real; param a: real; param b: real; param s: positive; logp = "+logp, 1, 0, 1)
		assert.Equal(t, want, check(p, "sm").Switches(), logp)
	}
}

func TestRemediesNameTheRegisteredMethods(t *testing.T) {
	p := problem(t, "data x: real; param s: positive; logp = -s * abs(x)", 1, 0, 1)
	_, err := validity.Check(p, method("sm"), []objective.Estimator{method("sm"), {Name: "mine", Stein: true, UsesKernel: true}}).Before()
	assert.ErrorContains(t, err, `use Method: "mine",`)
}

func TestDegrees(t *testing.T) {
	for sd, count := range map[float64]int{1: 0, 60: 1} {
		p := modeltest.Problem(t, source("data x: angle; param k: real; logp = k * cos(x)"), map[string][][]float64{"x": modeltest.Normal(1, 1, 100, 0, sd)})
		warnings, err := check(p, "sm").Before()
		require.NoError(t, err)
		assert.Len(t, warnings, count)
	}
}

func TestWithoutData(t *testing.T) {
	checker := check(modeltest.Problem(t, source("data x: real; given z: real[2]; param b: real[2]; logp = -abs(x - dot(b, z))"), nil), "dsm")
	assert.Equal(t, "the score jumps at a value of x that depends on b, which dsm does not allow", checker.Doubt())
	_, err := checker.For(method("dksd")).Before()
	assert.NoError(t, err)
}

// BenchmarkChecks times all the checks of one fit.
func BenchmarkChecks(b *testing.B) {
	for name, model := range map[string]string{
		"student":       "data x: real; param mu: real; param s: positive; logp = student_t(x, 5, mu, s)",
		"mixture":       "data x: real; param mu: real[2]; param w: interval(0, 1); logp = logsumexp(log([w, 1 - w]) + student_t(x, 5, mu))",
		"laplace":       "data x: real; param mu: real; param b: positive; logp = laplace(x, mu, b)",
		"gamma":         "data x: positive; param a: positive; param r: positive; logp = gamma(x, a, r)",
		"own kernel":    "data x: real[2]; param mu: real[2]; logp = sum(normal(x, mu)); kernel(u, v) = matern52(u, v, scale = 1)",
		"dirichlet 100": "data x: simplex[100]; param a: positive[100]; logp = dirichlet(x, a)",
		"student 100":   "data x: real[100]; param mu: real[100]; param S: spd[100]; logp = multi_student_t(x, 5, mu, S)",
		"laplace 100":   "data x: real[100]; param W: real[100, 100] = eye(100); logp = -sum(abs(W @ x))",
		"experts 100":   "data x: real[100]; param W: real[100, 100] = eye(100); logp = -3 * sum(log1p((W @ x)^2))",
		"graph 100":     "data x: positive[100]; param K: symmetric[100] = eye(100); logp = gaussian_graphical(x, K); diffusion = sqrt(x)",
		"graph 300":     "data x: positive[300]; param K: symmetric[300] = eye(300); logp = gaussian_graphical(x, K); diffusion = sqrt(x)",
	} {
		p := problem(b, model, 1, 0, 1)
		theta := p.Start()
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				checker := check(p, "dsm")
				if p.Model.HasKernel || checker.Doubt() != "" {
					checker = checker.For(method("dksd"))
				}
				_, err := checker.Before()
				require.NoError(b, err)
				_, err = checker.After(theta)
				require.NoError(b, err)
			}
		})
	}
}
