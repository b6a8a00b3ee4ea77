package tests

import (
	"context"
	"encoding/json"
	"math"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"gonum.org/v1/gonum/mat"

	"msd"
	"msd/internal/modeltest"
)

func normalData(seed uint64, n int) msd.Data {
	return msd.FromMatrix(mat.NewVecDense(n, modeltest.Normal(seed, 1, n, 25, 10)[0]))
}

func TestOneModelServesManyGoroutines(t *testing.T) {
	model, err := msd.Open("../examples/student.msd")
	require.NoError(t, err)
	estimate := func(k int) float64 {
		fit, err := model.Fit(t.Context(), normalData(uint64(k), 200), msd.Options{Method: []string{"sm", "ksd"}[k%2]})
		if !assert.NoError(t, err) {
			return math.NaN()
		}
		return fit.Estimate["mu"].Float()
	}
	var group sync.WaitGroup
	together := make([]float64, 8)
	for k := range together {
		group.Go(func() { together[k] = estimate(k) })
	}
	group.Wait()
	for k, got := range together {
		assert.InDelta(t, estimate(k), got, 0)
	}
}

func TestResultsIgnoreTheNumberOfThreads(t *testing.T) {
	model, err := msd.Open("../examples/student.msd")
	require.NoError(t, err)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for method, n := range map[string]int{"sm": 200_000, "ksd": 3000} {
		var saved []string
		for _, threads := range []int{1, 3} {
			runtime.GOMAXPROCS(threads)
			fit, err := model.Fit(t.Context(), normalData(1, n), msd.Options{Method: method})
			require.NoError(t, err)
			text, err := json.Marshal(fit)
			require.NoError(t, err)
			saved = append(saved, string(text))
		}
		assert.Equal(t, saved[0], saved[1])
	}
}

func TestCancellationStopsAFit(t *testing.T) {
	model, err := msd.Open("../examples/student.msd")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = model.Fit(ctx, normalData(1, 1000), msd.Options{Progress: func(event msd.Event) {
		if event.Stage == "fitting" {
			cancel()
		}
	}})
	assert.ErrorIs(t, err, context.Canceled)
}

// Each file in testdata/saved was written by a release, and must open whole in every later one.
func TestSavedFitsOpenWhole(t *testing.T) {
	saved, err := os.ReadFile("testdata/saved/format1.json")
	require.NoError(t, err)
	fit, err := msd.ReadFit(saved)
	require.NoError(t, err)
	again, err := json.Marshal(fit)
	require.NoError(t, err)
	assert.JSONEq(t, string(saved), string(again))

	t.Chdir("..") // where the fit was made
	model, err := msd.Compile(fit.Model.Name, fit.Model.Text)
	require.NoError(t, err)
	repeated, err := model.Fit(t.Context(), msd.Data{Files: fit.Data.Files, Request: fit.Reading}, fit.Settings)
	require.NoError(t, err)
	assert.InEpsilon(t, float64(fit.Objective), float64(repeated.Objective), 1e-6)
	assert.InEpsilonSlice(t, fit.Estimate["mu"].Data, repeated.Estimate["mu"].Data, 1e-5)
}

func TestOddArgumentsAreRefused(t *testing.T) {
	const source = "data x: real\nparam mu: real\nlogp = -(x - mu)^2"
	model, err := msd.Compile("m.msd", source)
	require.NoError(t, err)
	x := mat.NewDense(3, 1, []float64{1, 2, 6})
	for want, d := range map[string]msd.Data{
		"no data":                 msd.FromMatrix((*mat.Dense)(nil)),
		"no rows":                 msd.FromMatrix(&mat.Dense{}),
		"both files and a matrix": {Files: []string{"d.csv"}, Matrix: x},
	} {
		_, err := model.Fit(t.Context(), d, msd.Options{})
		assert.ErrorContains(t, err, want)
	}
	for want, options := range map[string]msd.Options{"msd.Yes": {StdErr: "false"}, "kernel scales": {KernelScales: []float64{0}}} {
		_, err := model.Fit(t.Context(), msd.FromMatrix(x), options)
		assert.ErrorContains(t, err, want)
	}
	for _, value := range []msd.Value{{}, {Data: []float64{1, 2}}, {Shape: []int{0}, Data: []float64{1}}, msd.Matrix(nil)} {
		assert.True(t, value.Dense().IsEmpty())
		_, err := model.Eval(t.Context(), msd.FromMatrix(x), msd.Values{"mu": value}, msd.Options{})
		assert.ErrorContains(t, err, "the value given for mu")
	}
	_, err = msd.Compile("m.msd", source, nil)
	assert.ErrorContains(t, err, "a plugin is nil")
	for _, saved := range []string{"", "{}", `{"estimate": {"a": [1, 2]}, "stderr": {"a": 1}}`} {
		_, err = msd.ReadFit([]byte(saved))
		assert.ErrorContains(t, err, "saved fit")
	}
}

func TestFilesInUTF16AreSavedAndReadAsText(t *testing.T) {
	save := func(name, text string) string {
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(name, []byte(wide), 0o644))
		return name
	}
	const source, library = "import \"./f.msd\"\ndata x: real\nparam θ: real\nlogp = f(x - θ)", "fn f(ρ) = -ρ^2"
	t.Chdir(t.TempDir())
	save("f.msd", library)
	model, err := msd.Open(save("m.msd", source))
	require.NoError(t, err)
	fit, err := model.Fit(t.Context(), msd.FromMatrix(mat.NewDense(3, 1, []float64{1, 2, 6})), msd.Options{})
	require.NoError(t, err)
	assert.Equal(t, source, fit.Model.Text)
	assert.Equal(t, library, fit.Imports[0].Text)

	saved, err := json.Marshal(fit)
	require.NoError(t, err)
	at, _, err := model.At(save("fit.json", string(saved)), msd.Options{})
	require.NoError(t, err)
	assert.InDelta(t, 3, at["θ"].Float(), 1e-12)
}

// every-key.json has each key of format 1, with a value that is not empty.
func TestNoKeyOfASavedFitIsLost(t *testing.T) {
	saved, err := os.ReadFile("testdata/saved/every-key.json")
	require.NoError(t, err)
	var fit msd.Fit
	require.NoError(t, json.Unmarshal(saved, &fit))
	var again strings.Builder
	require.NoError(t, fit.WriteJSON(&again))
	assert.Equal(t, string(saved), again.String())

	_, err = msd.ReadFit([]byte(`{"format": 2, "estimate": "a later kind"}`))
	assert.ErrorContains(t, err, "upgrade msd")
}
