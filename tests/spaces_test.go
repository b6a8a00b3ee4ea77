package tests

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"msd"
)

// madeUp returns n rows of the named columns.
func madeUp(n int, row func(random *rand.Rand) []float64, names ...string) msd.Data {
	random, m := rand.New(rand.NewPCG(1, 0)), mat.NewDense(n, len(names), nil)
	for k := range n {
		m.SetRow(k, row(random))
	}
	return msd.FromMatrix(m, names...)
}

func refusal(t *testing.T, source string, data msd.Data, method string) error {
	model, err := msd.Compile("model.msd", source)
	require.NoError(t, err)
	_, err = model.Fit(t.Context(), data, msd.Options{Method: method})
	return err
}

func assertRecovers(t *testing.T, fit *msd.Fit, truth map[string][]float64) {
	t.Helper()
	for name, values := range truth {
		for k, want := range values {
			assert.InDelta(t, want, fit.Estimate[name].Data[k], 4*fit.StdErr[name].Data[k], "%s under %s", name, fit.Method)
		}
	}
}

func poisson(mean float64, random *rand.Rand) float64 {
	return distuv.Poisson{Lambda: mean, Src: random}.Rand()
}

const roundNormal = "; param mu: real[2]; param s: positive; logp = -sum((x - mu)^2) / (2 * s^2)"

var inDisc = madeUp(1000, func(random *rand.Rand) []float64 {
	for {
		x, y := 0.5+random.NormFloat64()/2, random.NormFloat64()/2
		if math.Hypot(x, y) < 1 {
			return []float64{x, y}
		}
	}
}, "x1", "x2")

func TestSupportIsTheSameHoweverItIsScaled(t *testing.T) {
	for _, method := range []string{"sm", "ksd", "cd", "mpf"} {
		options := msd.Options{Method: method}
		want := fitText(t, "data x: real[2]; support = 1 - sum(x^2)"+roundNormal, inDisc, options)
		assertRecovers(t, want, map[string][]float64{"mu": {0.5, 0}, "s": {0.5}})
		for _, support := range []string{"1e-90 * (1 - sum(x^2))", "1e9 - 1e9 * sum(x^2)", "sum(x^2) < 1"} {
			got := fitText(t, "data x: real[2]; support = "+support+roundNormal, inDisc, options)
			assert.InDeltaSlice(t, want.Estimate["mu"].Data, got.Estimate["mu"].Data, 1e-5, support)
			assert.InDelta(t, float64(want.Objective), float64(got.Objective), 1e-8, support)
		}
	}
}

func TestSupportsThatSteinMethodsRefuse(t *testing.T) {
	for support, want := range map[string]string{
		"0.5 - sum(x^2)":                           `row \d+: x = .* is not inside the support`,
		"sign(1 - sum(x^2))":                       "without falling to 0",
		"(1 - sum(x^2)) * where(x[1] > 0.3, 1, 3)": "the diffusion jumps",
		"2 * s - norm(x)":                          "does not fall to 0 at an end",
	} {
		assert.Regexp(t, want, refusal(t, "data x: real[2]; support = "+support+roundNormal, inDisc, "sm"), support)
	}
	const dome = "data x: real[2]; param r: positive = 2; support = r - sum(x^2); logp = 2 * log(r - sum(x^2))"
	assert.Regexp(t, "the support depends on r.*auto", refusal(t, dome, inDisc, "sm"))
}

func TestMovingEndWithAJumpIsRefused(t *testing.T) {
	data := madeUp(200, func(random *rand.Rand) []float64 { return []float64{3 + random.ExpFloat64()} }, "x")
	source := "data x: real; param m: real = 2; param s: positive; support = x - m + 2; logp = -((x - m) / s)^2 / 2"
	for _, method := range []string{"", "mpf"} {
		assert.ErrorContains(t, refusal(t, source, data, method), "does not fall to 0 at an end")
	}
}

func TestChecksLookOnlyInsideTheSupport(t *testing.T) {
	data := madeUp(1000, func(random *rand.Rand) []float64 { return []float64{5 + 2*random.ExpFloat64()} }, "x")
	for _, logp := range []string{"a * log(x - 5) - b * x", "a * log(x - 5) - b * abs(x - 4)"} {
		source := "data x: positive; support = x - 5; diffusion = 1; param a: real; param b: positive; logp = " + logp
		fit := fitText(t, source, data, msd.Options{Method: "dsm"})
		assertRecovers(t, fit, map[string][]float64{"a": {0}, "b": {0.5}})
		assert.Empty(t, fit.Warnings)
	}
	source := "data x: real; support = x - 4; param a: real; logp = a * log(x - 5) - x"
	assert.ErrorContains(t, refusal(t, source, data, "sm"), "logp does not exist on one side of x = 5")
}

func TestBoundsOfEachCoordinate(t *testing.T) {
	const model = "[3]; param a: interval(0, inf)[2]; param m: interval(-inf, 1e4); logp = a[2] * x[2] - a[1] * x[1] - (x[3] - m)^2 / 2"
	data := madeUp(1000, func(random *rand.Rand) []float64 {
		return []float64{1 + random.ExpFloat64(), 2 - random.ExpFloat64()/2, 1000 + random.NormFloat64()}
	}, "x1", "x2", "x3")
	for _, method := range []string{"sm", "ksd", "mpf"} {
		fit := fitText(t, "data x: interval([1, -inf, -inf], [inf, 2, inf])"+model, data, msd.Options{Method: method})
		assertRecovers(t, fit, map[string][]float64{"a": {1, 2}, "m": {1000}})
	}
	assert.ErrorContains(t, refusal(t, "data x: interval(-inf, [inf, 1, inf])"+model, data, "sm"), "outside the domain interval(-inf, 1)")
	assert.ErrorContains(t, refusal(t, "diffusion = [x[1] - 1, 1, 1]; data x: interval([1, -inf, -inf], [inf, 2, inf])"+model, data, "dsm"), "does not vanish at x[2] = 2")
}

func TestCountsInTheMillions(t *testing.T) {
	data := madeUp(1000, func(random *rand.Rand) []float64 { return []float64{poisson(3e6, random)} }, "x")
	for _, method := range []string{"dfd", "cd", "mpf"} {
		fit := fitText(t, "data x: count; param a: real; param nu: positive; logp = a * x - nu * lgamma(x + 1)", data, msd.Options{Method: method})
		assertRecovers(t, fit, map[string][]float64{"a": {math.Log(3e6)}, "nu": {1}})
	}
}

func TestCoarseWholeNumbersAreRefused(t *testing.T) {
	const line = "data x: real; given z: real; param a: real; param b: real; param s: positive; logp = -((x - a - b * z) / s)^2 / 2"
	for name, c := range map[string]struct {
		n       int
		x       func(z float64, random *rand.Rand) float64
		refused bool
	}{
		"small counts":       {100, func(_ float64, r *rand.Rand) float64 { return poisson(0.5, r) }, true},
		"zeros and a tail":   {500, func(_ float64, r *rand.Rand) float64 { return poisson(9*math.Pow(r.ExpFloat64(), 4)/24, r) }, true},
		"counts by z":        {1000, func(z float64, r *rand.Rand) float64 { return poisson(math.Exp(1+z), r) }, true},
		"a tight line":       {300, func(z float64, r *rand.Rand) float64 { return math.Round(1000*z + 0.3*r.NormFloat64()) }, true},
		"a loose line":       {300, func(z float64, r *rand.Rand) float64 { return math.Round(1000*z + 3*r.NormFloat64()) }, false},
		"a third of the sd":  {50_000, func(_ float64, r *rand.Rand) float64 { return math.Round(3 * r.NormFloat64()) }, false},
		"counts in hundreds": {1000, func(_ float64, r *rand.Rand) float64 { return poisson(200, r) }, false},
		"a few rows":         {12, func(_ float64, r *rand.Rand) float64 { return poisson(1, r) }, false},
	} {
		data := madeUp(c.n, func(random *rand.Rand) []float64 {
			z := random.NormFloat64()
			return []float64{c.x(z, random), z}
		}, "x", "z")
		err := refusal(t, line, data, "")
		if c.refused {
			assert.ErrorContains(t, err, "declare data x: count", name)
		} else {
			assert.NoError(t, err, name)
		}
	}
	mixed := madeUp(300, func(r *rand.Rand) []float64 { return []float64{r.NormFloat64(), poisson(1, r)} }, "x1", "x2")
	assert.ErrorContains(t, refusal(t, "data x: real[2]"+roundNormal, mixed, "mpf"), "x[2] holds only whole numbers")
}

func TestTableIsReadBesideTheModelAndSaved(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "corners.csv")
	require.NoError(t, os.WriteFile(path, []byte("id;y\n1;-2\n2;2,5\n3;4\n"), 0o600))
	model, err := msd.Compile(filepath.Join(folder, "model.msd"), `data x: real[2]; report total = s * 0 + sum(read("corners.csv"))`+roundNormal)
	require.NoError(t, err)
	fit, err := model.Fit(t.Context(), inDisc, msd.Options{Method: "sm"})
	require.NoError(t, err)
	assert.Equal(t, []float64{10.5}, fit.Reports[0].Estimate.Data)
	assert.Equal(t, []msd.Source{{Name: path, Text: "1,-2\n2,2.5\n3,4\n"}}, fit.Imports)
}
