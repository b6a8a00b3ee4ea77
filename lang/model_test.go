package lang_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/lang"
	"msd/symbolic"
)

func TestEveryStatement(t *testing.T) {
	m := model(t, `logp = -(x - dot(beta, z))^2 / (2 * scale^2) + level
data x: real
given z: real[k]
param beta: real[k] = 1..k
param scale: positive
let level = nu * log(scale)
const nu = 5
diffusion = exp(logp)
kernel(u, v) = 1 + u * v
penalty = sum(abs(beta))
report level = 2 * level
method = dksd`, lang.Inputs{
		Columns: map[string][][]float64{"x": {{0}}, "z": {{0}, {0}}},
		Set:     map[string]string{"nu": "k + 1"}, Start: map[string]string{"scale": "nu / 2"},
	})
	at := symbolic.Values{"x": {1}, "z": {1, 2}, "beta": {-1, 3}, "scale": {2}, "u": {3}, "v": {4}}
	value := func(t symbolic.Tensor) float64 { return symbolic.Evaluate(t, at)[0] }
	logp := -2 + 3*math.Ln2
	assert.InDelta(t, logp, value(symbolic.Scalar(m.LogP)), 1e-14)
	assert.InDelta(t, math.Exp(logp), value(*m.Diffusion), 1e-14)
	assert.InDelta(t, 4, value(symbolic.Scalar(*m.Penalty)), 1e-14)
	assert.InDelta(t, 6*math.Ln2, value(m.Reports[0].Value), 1e-14)
	kernel, err := m.Kernel()
	require.NoError(t, err)
	assert.InDelta(t, 13, value(kernel.Value), 1e-14)
	assert.Equal(t, []int{2}, m.Given[0].Shape)
	assert.Equal(t, []float64{1, 2}, m.Params[0].Start)
	assert.Equal(t, []float64{1.5}, m.Params[1].Start)
	assert.True(t, m.Params[1].NonNegative && m.Params[1].HasStart && m.HasKernel)
	assert.Equal(t, "dksd", m.Method)
	assert.Equal(t, "m.msd:12:10", m.Spans["method"].String())
	assert.Equal(t, []string{"nu", "level"}, []string{m.Consts[0].Name, m.Lets[0].Name})
}

func TestSupport(t *testing.T) {
	m := model(t, "data x: real[2]\nparam a: real\nlogp = 0\nsupport = [a - x[1], log(x[2])]", lang.Inputs{})
	for x, want := range map[[2]float64]float64{{0, 2}: 1, {1, 2}: 0, {0, 0.5}: 0, {0, -1}: 0, {3, 0.5}: 0} {
		assert.Equal(t, []float64{want}, symbolic.Evaluate(symbolic.Scalar(m.InSupport()), symbolic.Values{"x": x[:], "a": {1}}), x)
	}
	assert.True(t, model(t, "data x: real\nlogp = 0", lang.Inputs{}).InSupport().Is(1))
}

func TestStarts(t *testing.T) {
	for declaration, want := range map[string][]float64{
		"real[2]": {0, 0}, "positive[1, 2]": {1, 1}, "interval(2, 5)": {3.5}, "angle": {0},
		"symmetric[2]": {1, 0, 0, 1}, "spd[2] = 3": {3, 0, 0, 3}, "real[2, 2] = 3": {3, 3, 3, 3},
		"sphere[4]": {0.5, 0.5, 0.5, 0.5}, "sphere[2] = [3, -4]": {0.6, -0.8},
		"simplex[2]": {0.5, 0.5}, "simplex[2] = 1": {0.5, 0.5}, "simplex[3] = [0.33, 0.33, 0.33]": {1.0 / 3, 1.0 / 3, 1.0 / 3},
	} {
		m := model(t, "data x: real\nlogp = 0\nparam a: "+declaration, lang.Inputs{})
		assert.InDeltaSlice(t, want, m.Params[0].Start, 1e-15, declaration)
	}
}

func TestBadOverrides(t *testing.T) {
	for want, inputs := range map[string]lang.Inputs{
		`--set shap: m.msd has no const "shap"; did you mean "shape"?`: {Set: map[string]string{"shap": "1"}},
		"it is a parameter, so give its start with --start":            {Set: map[string]string{"a": "1"}},
		"it is a const, so use --set":                                  {Start: map[string]string{"shape": "1"}},
		`m.msd has no param "b" (it has: a)`:                           {Start: map[string]string{"b": "1"}},
		`--set shape:1:5: unknown name "q"`:                            {Set: map[string]string{"shape": "1 + q"}},
		"shape is defined in terms of itself":                          {Set: map[string]string{"shape": "2 * shape"}},
		"--start a:1:1: the start of a must be positive, not -1":       {Start: map[string]string{"a": "-1"}},
		"expected one expression":                                      {Start: map[string]string{"a": ""}},
		"x is a number, but the data gives it 2 columns":               {Columns: map[string][][]float64{"x": {{1}, {2}}}},
	} {
		_, err := elaborate(t, "data x: real\nconst shape = 1\nparam a: positive\nlogp = 0", inputs)
		require.Error(t, err, want)
		assert.Contains(t, asFlags(err), want)
		assert.NotContains(t, err.Error(), "--")
	}
}

func TestSizes(t *testing.T) {
	f := parse(t, `const h = 2
given w: real[h]
data x: real[d]
given z: real[k]
given s: real
param c: real[3]
param K: symmetric[d]
param b: real[h, 2 * k - 1]
logp = 0`)
	variables, err := f.Variables(map[string]string{"h": "4", "k": "7"})
	require.NoError(t, err)
	for k := range variables {
		variables[k].Span.Source, variables[k].Span.Offset = nil, 0
	}
	assert.Equal(t, []lang.Declared{{Name: "x"}, {Name: "w", Size: 4}, {Name: "z", Size: 7}, {Name: "s", Size: 1, Scalar: true}}, variables)
	assert.Equal(t, []string{"d", "k"}, f.SizeNames())
	assert.Equal(t, map[string]int{"d": 5, "k": 4}, f.SizesFrom(map[string][]int{"c": {3}, "K": {5, 5}, "b": {2, 7}}, nil))
	assert.Empty(t, f.SizesFrom(map[string][]int{"c": {3}, "b": {2, 8}}, nil))
}

func TestDraft(t *testing.T) {
	f := parse(t, "data x: real[d]\nparam a: real\nlet y = a * x\nlet b = a^2")
	m, err := f.Draft(lang.Inputs{})
	require.NoError(t, err)
	assert.Len(t, m.Lets, 1)
	assert.Subset(t, f.Names(), []string{"d", "y", "imq", "exp", "pi"})
	_, err = parse(t, "let a = [1, 2] + [1, 2, 3]").Draft(lang.Inputs{})
	assert.ErrorContains(t, err, "entry by entry")
}

func TestStatistics(t *testing.T) {
	f := parse(t, "data x: real[2]\ngiven z: real\nconst c = 0\nlet y = log(z)\nfn spread(a) = max(a) - min(a)\nlogp = 0")
	repeated := lang.Inputs{Columns: map[string][][]float64{"x": {{1, 2, 2, 7}, {0, 4, 4, 8}}, "z": {{1, 4, 4, 16}}}}
	weighted := lang.Inputs{Columns: map[string][][]float64{"x": {{1, 2, 7, 99}, {0, 4, 8, -99}}, "z": {{1, 4, 16, 5}}}, Weights: []float64{1, 2, 1, 0}}
	for text, want := range map[string][]float64{
		"mean(x)": {3, 4}, "median(x)": {2, 4}, "sd(x)": {math.Sqrt(22.0 / 3), math.Sqrt(32.0 / 3)}, "var(x[1])": {22.0 / 3},
		"mad(x)": {0.5 * 1.4826, 2 * 1.4826}, "quantile(x, [0.25, 1])": {1.75, 3, 7, 8}, "cov(x)": {22.0 / 3, 8, 8, 32.0 / 3},
		"median(y)": {math.Log(4)}, "mean(x[2] * z)": {40}, "mean(mean(x))": {3.5}, "mean(abs(x - median(x)))": {1.5, 2},
		"[min(x), max(x), sum(x), prod(z), spread(x[1])]": {0, 8, 28, 256, 6}, "[max(x[i]) for i in 1..2]": {7, 8},
		"count(x)": {4}, "mean(sum(x))": {7}, "mean(z / max(z))": {25.0 / 64}, "mean(gaussian(z, 4, 1e-3))": {0.5}, "median_distance(z)": {12},
		"median([3, 1, 10])": {3}, "sd([1, 3])": {math.Sqrt2},
	} {
		for _, inputs := range []lang.Inputs{repeated, weighted} {
			inputs.Set = map[string]string{"c": text}
			assert.InDeltaSlice(t, want, symbolic.Evaluate(evaluate(t, f, inputs, "c"), nil), 1e-12, text)
		}
	}
	repeated.Set = map[string]string{"c": "median(log(x))"}
	_, err := f.Elaborate(repeated)
	assert.ErrorContains(t, err, "this is -Inf in row 1 of the data")
}

func TestWithoutData(t *testing.T) {
	const source = "data x: real\nconst s = mad(x)\nparam a: positive = 2 * s\nlogp = -a * x^2"
	m := model(t, source, lang.Inputs{})
	assert.Equal(t, []float64{1}, m.Params[0].Start)
	assert.True(t, m.Params[0].StartNeedsData && !m.Params[0].HasStart)
	kernel, err := m.Kernel()
	require.NoError(t, err)
	assert.True(t, kernel.ScalesNeedData)

	m = model(t, source, lang.Inputs{Columns: map[string][][]float64{"x": {{0, 1, 2}}}})
	assert.Equal(t, []float64{2 * 1.4826}, m.Params[0].Start)
	assert.True(t, m.Consts[0].FromData)
}

func TestKernelScales(t *testing.T) {
	plane := map[string][][]float64{"x": {{0, 3, 0}, {0, 0, 4}}}
	for _, c := range []struct {
		source  string
		columns map[string][][]float64
		saved   []float64
		scales  []float64
		value   float64 // at u = (1, 2) and v = (0, 0)
	}{
		{"data x: real[2]", plane, nil, []float64{4}, 1 / math.Sqrt(1+5.0/16)},
		{"data x: real[2]\nfn imq(a) = a", plane, []float64{7}, []float64{7}, 1 / math.Sqrt(1+5.0/49)},
		{"data x: real[2]\nkernel(u, v) = gaussian(u, v) * gaussian(v, u)", plane, nil, []float64{4}, math.Exp(-5.0 / 16)},
		{"data x: real[2]\nkernel(u, v) = gaussian(u / 2, v / 2)", plane, nil, []float64{2}, math.Exp(-5.0 / 32)},
		{"data x: real[2]\nkernel(u, v) = prod(gaussian(u[i], v[i]) for i in 1..2)", plane, nil, []float64{3, 4}, math.Exp(-1.0/18 - 1.0/8)},
		{"data x: real[2]\nkernel(u, v) = gaussian(u, v, sd(x))", plane, nil, nil, math.Exp(-1.0/6 - 3.0/8)},
		{"data x: real[2]\nparam u: real\nkernel(u, v) = dot(u, u + v)", plane, nil, nil, 5},
		{"data x: circle", map[string][][]float64{"x": {{0, math.Pi}}}, nil, []float64{2}, 1 / math.Sqrt(1+5.0/4)},
	} {
		kernel, err := model(t, c.source+"\nlogp = 0", lang.Inputs{Columns: c.columns, KernelScales: c.saved}).Kernel()
		require.NoError(t, err, c.source)
		assert.Equal(t, c.scales, kernel.Scales, c.source)
		value := symbolic.Evaluate(kernel.Value, symbolic.Values{kernel.U.Name: {1, 2}, kernel.V.Name: {0, 0}})
		assert.InDelta(t, c.value, value[0], 1e-14, c.source)
	}
	_, err := model(t, "data x: real\nlogp = 0", lang.Inputs{Columns: map[string][][]float64{"x": {{1, 1}}}}).Kernel()
	assert.ErrorContains(t, err, "as when all rows are equal")
}
