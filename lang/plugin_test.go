package lang_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/lang"
	"msd/symbolic"
)

func TestThirdPartyPlugins(t *testing.T) {
	r := registry(t,
		lang.Elementwise(&symbolic.Primitive{Name: "hypot", Arity: 2, Eval: func(x []float64) float64 { return math.Hypot(x[0], x[1]) }}, "A length."),
		lang.RadialKernel("rational", "A kernel.", func(r2 symbolic.Expr) symbolic.Expr { return symbolic.Pow(symbolic.Add(symbolic.Num(1), r2), -1) }),
		lang.Function{Name: "fail", Apply: func(*lang.Call) (symbolic.Tensor, error) { return symbolic.Tensor{}, errors.New("no luck") }},
		lang.Module{Name: "mine", Source: "const two = 2\n# Doubles.\nfn twice(a, by = two) = by * a"},
	)
	f, err := lang.Parse(r, "m.msd", []byte("import \"mine\"\ndata x: real\nlogp = twice(hypot(x, 4))\nkernel(u, v) = rational(u, v)"))
	require.NoError(t, err)
	m, err := f.Elaborate(lang.Inputs{Columns: map[string][][]float64{"x": {{0, 2}}}})
	require.NoError(t, err)
	kernel, err := m.Kernel()
	require.NoError(t, err)
	at := symbolic.Values{"x": {3}, "u": {4}, "v": {0}}
	assert.Equal(t, []float64{10}, symbolic.Evaluate(symbolic.Scalar(m.LogP), at))
	assert.Equal(t, []float64{0.2}, symbolic.Evaluate(kernel.Value, at))

	_, err = f.Elaborate(lang.Inputs{Set: map[string]string{"two": "fail()"}})
	assert.Contains(t, asFlags(err), "--set two:1:1: fail: no luck")

	assert.Subset(t, lang.Catalogue(r), []lang.Entry{
		{Kind: "function", Name: "hypot", Signature: "hypot(x1, x2)", Doc: "A length."},
		{Kind: "kernel", Name: "rational", Signature: "rational(u, v, scale = median_distance(u))", Doc: "A kernel."},
		{Kind: "function", Name: "twice", Signature: "twice(a, by = two)", Doc: "Doubles.", Import: "mine"},
	})
}

func TestPluginClashesWithPrelude(t *testing.T) {
	_, err := lang.Parse(registry(t, lang.Function{Name: "imq"}), "m.msd", nil)
	assert.ErrorContains(t, err, `a plugin also registers a function called "imq"`)
}

func TestImportedFiles(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "lib"), 0o755))
	for name, text := range map[string]string{
		"lib/a.msd":     "import \"./b.msd\"\nimport \"densities\"\nfn a(y) = b(y) + normal(0) - normal(0)",
		"lib/b.msd":     "\ufeffconst slope = 3\r\nfn b(y) = slope * y\r\n",
		"lib/other.msd": "fn b(y) = y",
		"lib/loop.msd":  `import "../round.msd"`,
		"round.msd":     `import "lib/loop.msd"`,
		"model.msd":     "param mu: real",
		"peek.msd":      "fn peek() = x",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	load := func(source string) (*lang.File, error) {
		return lang.Parse(registry(t), filepath.Join(dir, "m.msd"), []byte(source))
	}
	f, err := load("import \"./lib/a.msd\"\nimport 'lib/b.msd'\nimport “lib/../lib/b.msd”")
	require.NoError(t, err)
	assert.Len(t, f.Imports, 2)
	assert.InDelta(t, 12, symbolic.Evaluate(evaluate(t, f, lang.Inputs{}, "a(1) + b(2) + slope"), nil)[0], 1e-14)
	assert.InDelta(t, 5, symbolic.Evaluate(evaluate(t, f, lang.Inputs{Set: map[string]string{"slope": "5"}}, "a(1)"), nil)[0], 1e-14)

	for source, want := range map[string]string{
		`import "round.msd"`:                         "these imports form a cycle: round.msd imports loop.msd imports round.msd",
		`import "./m.msd"`:                           "m.msd imports m.msd",
		`import "./absent.msd"`:                      "cannot read " + filepath.Join(dir, "absent.msd"),
		`import "./lib"`:                             "cannot read",
		`import "model.msd"`:                         "model.msd:1:1: an imported file may hold only fn, const and import",
		`data x: real; import "peek.msd"`:            "an imported file cannot see the model's names",
		`import "lib/b.msd"; import "lib/other.msd"`: `this import brings "b"`,
		`import "lib/b.msd"; param slope: real`:      `"slope" clashes with the one imported from`,
		`import "lib/a.msd"; let y = normal(1)`:      `add import "densities"`,
	} {
		_, err := load(source)
		assert.ErrorContains(t, err, want)
	}
}
