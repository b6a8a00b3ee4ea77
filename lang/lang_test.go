package lang_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/diag"
	"msd/lang"
	"msd/lang/syntax"
	"msd/plugin"
	"msd/stdlib/functions"
	"msd/stdlib/modules"
	"msd/stdlib/params"
	"msd/symbolic"
)

var line = lang.Space{Low: math.Inf(-1), High: math.Inf(1)}

var domains = []plugin.Plugin{
	lang.Domain{Name: "real", New: func([]float64, []int) (lang.Space, error) { return line, nil }},
	lang.Domain{Name: "circle", New: func(_ []float64, shape []int) (lang.Space, error) {
		if len(shape) > 0 {
			return line, errors.New("a circle has one angle")
		}
		circle := line
		circle.Embed = func(x symbolic.Tensor) symbolic.Tensor {
			return symbolic.List(symbolic.Scalar(functions.Cos.Of(x.Body)), symbolic.Scalar(functions.Sin.Of(x.Body)))
		}
		return circle, nil
	}},
}

// asFlags returns an error's text as a command line would show it.
var asFlags = diag.Spelling(func(s diag.Setting) string { return strings.TrimSpace("--" + s.Name + " " + s.Value) }).Text

func registry(t testing.TB, more ...plugin.Plugin) *plugin.Registry {
	r, err := plugin.NewRegistry(slices.Concat(functions.Plugins(), modules.Plugins(), params.Plugins(), domains, more)...)
	require.NoError(t, err)
	return r
}

func parse(t testing.TB, source string) *lang.File {
	f, err := lang.Parse(registry(t), "m.msd", []byte(source))
	require.NoError(t, err)
	return f
}

func elaborate(t testing.TB, source string, inputs lang.Inputs) (*lang.Model, error) {
	f, err := lang.Parse(registry(t), "m.msd", []byte(source))
	if err != nil {
		return nil, err
	}
	return f.Elaborate(inputs)
}

func model(t testing.TB, source string, inputs lang.Inputs) *lang.Model {
	m, err := elaborate(t, source, inputs)
	require.NoError(t, err)
	return m
}

func evaluate(t testing.TB, f *lang.File, inputs lang.Inputs, text string) symbolic.Tensor {
	x, err := syntax.ParseExpr("input", text)
	require.NoError(t, err)
	value, err := f.Evaluate(inputs, x)
	require.NoError(t, err)
	return value
}

func wrongModels(t testing.TB) []string {
	text, err := os.ReadFile("testdata/errors.txt")
	require.NoError(t, err)
	chunks := strings.Split(strings.ReplaceAll(string(text), "\r", ""), "---\n")[1:]
	for k := range chunks {
		for _, needed := range []string{"data x: real[3]\n", "logp = 0\n"} {
			if !strings.Contains("\n"+chunks[k], "\n"+needed[:5]) {
				chunks[k] += needed
			}
		}
	}
	return chunks
}

func TestErrors(t *testing.T) {
	mark := regexp.MustCompile(`### (\d+): (.*)`)
	for _, source := range wrongModels(t) {
		want := mark.FindStringSubmatch(source)
		before, _, _ := strings.Cut(source, "###")
		row := strings.Count(before, "\n") + 1
		_, err := elaborate(t, mark.ReplaceAllString(source, ""), lang.Inputs{})
		var fault *syntax.Error
		if assert.ErrorAs(t, err, &fault, source) {
			assert.Equal(t, "m.msd:"+strconv.Itoa(row)+":"+want[1], fault.Span.String(), source)
			assert.Contains(t, asFlags(fault.Err), want[2])
		}
	}
}

func TestMissingStatements(t *testing.T) {
	_, err := elaborate(t, "", lang.Inputs{})
	assert.EqualError(t, err, "m.msd: the model has no data statement: add one, as in data x: real[3]")
	_, err = elaborate(t, "data x: real", lang.Inputs{})
	assert.ErrorContains(t, err, "the model has no logp statement")
}

// explosions are models that would take very long, or very much memory.
func explosions() map[string]string {
	repeat := func(n int, format string) string {
		var b strings.Builder
		for k := range n {
			fmt.Fprintf(&b, format+"\n", k, k+1)
		}
		return b.String()
	}
	return map[string]string{
		"functions":   repeat(60, "fn f%d(a) = f%[2]d(a + 1) * f%[2]d(sin(a))") + "fn f60(a) = a\nlet y = f0(x)",
		"loops":       "let y = sum(sum(sum(x[1 + (i * j > k)] for k in j..999) for j in i..999) for i in 1..999)",
		"consts":      repeat(500, "const c%d = outer(1..2000, 1..2000) + %d"),
		"params":      repeat(500, "param p%d: real[2000, 2000] = %d"),
		"ranges":      repeat(5000, "let r%d = %d..99999"),
		"products":    "param p: real[90000]\n" + repeat(500, "let r%d = prod(p + %d)"),
		"maxima":      "param p: real[90000]\n" + repeat(500, "let r%d = log(1 + sum(exp(p + %d)))"),
		"powers":      repeat(500, "let r%d = x[1]^(%d..99999)"),
		"derivatives": "let y = " + strings.Repeat("diff(", 100) + "tanh(exp(x[1] * sin(x[1])) / x[1])" + strings.Repeat(", x[1])", 100),
		"layers":      "let a0 = x\n" + repeat(5100, "let a%[2]d = tanh(a%[1]d)"),
		"chain":       repeat(20000, "let a%d = a%d") + "let a20000 = 1",
	}
}

func TestLimits(t *testing.T) {
	for name, source := range explosions() {
		t.Run(name, func(t *testing.T) {
			_, err := elaborate(t, "data x: real[2]\nlogp = 0\n"+source, lang.Inputs{})
			require.Error(t, err)
			assert.Regexp(t, "expands into more than 150000 operations|nested more than 5000 deep|more than 4194304 turns", err.Error())
		})
	}
}

func FuzzElaborate(f *testing.F) {
	for _, source := range wrongModels(f) {
		f.Add(regexp.MustCompile(`###.*`).ReplaceAllString(source, ""))
	}
	for _, c := range formulas {
		f.Add(scope + "logp = sum(" + c.text + ")")
	}
	r := registry(f)
	inputs := lang.Inputs{Columns: map[string][][]float64{"x": {{1, 2}, {0, 5}, {3, 3}}}}
	f.Fuzz(func(t *testing.T, source string) {
		if strings.Contains(source, "/") && strings.Contains(source, "import") {
			t.Skip("it might read any file")
		}
		file, err := lang.Parse(r, "m.msd", []byte(source))
		if err != nil {
			return
		}
		m, err := file.Elaborate(inputs)
		if err != nil {
			require.NotContains(t, err.Error(), "must be unrolled")
			return
		}
		require.Empty(t, m.LogP.Indices())
		if kernel, err := m.Kernel(); err == nil {
			require.Contains(t, []int{0, 2}, kernel.Value.Rank())
		}
	})
}

func BenchmarkSmallModel(b *testing.B) {
	for b.Loop() {
		model(b, "import \"densities\"\ndata x: real\nparam mu: real\nparam sigma: positive\nlogp = student_t(x, 5, mu, sigma)", lang.Inputs{})
	}
}
