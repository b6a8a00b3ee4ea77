package tests

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"msd"
	"msd/codegen/vector"
	"msd/diag"
)

// A run is what a case in testdata/cases expects of one method. Its numbers come
// from nested automatic differentiation of the estimators' definitions.
type run struct {
	Method        string
	Rtol          float64
	Truth         msd.Values      // what the data were drawn from
	LargestStdErr float64         `json:"largest_stderr"`
	Data          json.RawMessage // a file or a list of them, if not data.csv
	Verb          string          // if not fit
	Model         json.RawMessage // a file, if not model.msd, or a list of them to compare
	Args          []string        // flags, each with its value
	Holds         []string        // claims about the number of rows, the estimate of mu and a hypothesis
	Refused       *expectedRefusal
	OrRefused     *expectedRefusal `json:"or_refused"`
	Eval          *struct {
		At, Gradient msd.Values
		Objective    float64
	}
	Fit *struct {
		Solver           string
		Objective        *float64
		Estimate, StdErr msd.Values
	}
}

type expectedRefusal struct {
	Exit     []int
	Mentions []string
}

// paths reads the name of a file, or a list of them.
func paths(t *testing.T, folder string, named json.RawMessage, usual string) []string {
	files := []string{usual}
	if named != nil && json.Unmarshal(named, &files[0]) != nil {
		require.NoError(t, json.Unmarshal(named, &files))
	}
	for i, name := range files {
		files[i] = filepath.Join(folder, name)
	}
	return files
}

func (r run) data(t *testing.T, folder string) (msd.Data, msd.Options) {
	data, options := msd.Files(paths(t, folder, r.Data, "data.csv")...), msd.Options{Method: r.Method}
	texts := map[string]*string{"--where": &data.Where, "--cluster": &data.Cluster, "--sampling-weights": &data.SamplingWeights, "--lags": &options.Lags}
	for flag := range slices.Chunk(r.Args, 2) {
		if text, ok := texts[flag[0]]; ok {
			*text = flag[1]
			continue
		}
		require.Equal(t, "--bind", flag[0])
		name, formula, _ := strings.Cut(flag[1], "=")
		data.Bind = map[string]string{name: formula}
	}
	return data, options
}

func checkClaim(t *testing.T, claim string, fit *msd.Fit) {
	if _, field, ok := strings.Cut(claim, "r['hypotheses'][0]"); ok {
		var want, tolerance float64
		reads := func(format string, into ...any) bool {
			_, err := fmt.Sscanf(field, format, into...)
			return err == nil
		}
		switch h := fit.Hypotheses[0]; {
		case reads("['statistic'], %g, %g)", &want, &tolerance):
			assert.InEpsilon(t, want, float64(h.Statistic), tolerance)
		case reads("['p_value'] - %g) < %g", &want, &tolerance):
			assert.InDelta(t, want, float64(h.PValue), tolerance)
		default:
			assert.Equal(t, field, fmt.Sprint("['df'] == ", h.DF))
		}
		return
	}
	mu, ok := strings.CutPrefix(claim, "near(r['estimate']['mu'], ")
	if !ok {
		assert.Equal(t, claim, fmt.Sprint("r['n'] == ", fit.Data.Rows))
		return
	}
	var want []float64
	require.NoError(t, json.Unmarshal([]byte("["+strings.Trim(mu, "[])")+"]"), &want))
	agree(t, "mu", want, fit.Estimate["mu"].Data, 1e-8, 0)
}

func TestReferenceCases(t *testing.T) {
	folders, err := filepath.Glob("testdata/cases/*")
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	for _, backend := range vector.Backends() {
		t.Setenv("MSD_BACKEND", backend.String())
		for _, folder := range folders {
			text, err := os.ReadFile(filepath.Join(folder, "expected.json"))
			require.NoError(t, err)
			var runs []run
			require.NoError(t, json.Unmarshal(text, &runs))
			for _, r := range runs {
				t.Run(strings.Join([]string{backend.String(), filepath.Base(folder), r.Method}, "/"), func(t *testing.T) { r.check(t, folder) })
			}
		}
	}
}

func largest(x []float64) float64 { return floats.Norm(x, math.Inf(1)) }

// agree compares in the largest-entry norm, relative to the size of want or to floor.
func agree(t *testing.T, what string, want, got []float64, rtol, floor float64) {
	t.Helper()
	assert.InDeltaSlice(t, want, got, rtol*max(floor, largest(want)), what)
}

func (r run) check(t *testing.T, folder string) {
	if r.Verb != "" {
		r.checkVerb(t, folder)
		return
	}
	data, options := r.data(t, folder)
	var fit *msd.Fit
	model, err := msd.Open(paths(t, folder, r.Model, "model.msd")[0])
	if err == nil && (r.Fit != nil || r.Refused != nil || r.Truth != nil || r.Holds != nil) {
		fit, err = model.Fit(t.Context(), data, options)
	}
	if err != nil && r.OrRefused != nil {
		r.Refused = r.OrRefused
	}
	if want := r.Refused; want != nil {
		require.Error(t, err)
		assert.Contains(t, want.Exit, map[bool]int{false: 1, true: 3}[errors.Is(err, msd.ErrNoEstimate)])
		byName := diag.Spelling(func(s diag.Setting) string { return "--" + s.Name + " " + s.Value }) // as the cases spell them
		for _, pattern := range want.Mentions {
			assert.Regexp(t, "(?i)"+pattern, strings.ReplaceAll(byName.Text(err), folder, ""))
		}
		return
	}
	require.NoError(t, err)
	for name, truth := range r.Truth {
		for k, stderr := range fit.StdErr[name].Data {
			assert.InDelta(t, truth.Data[k], fit.Estimate[name].Data[k], 4*stderr, name)
			assert.Less(t, stderr, r.LargestStdErr, name)
		}
		assert.Len(t, fit.StdErr[name].Data, len(truth.Data))
	}
	for _, claim := range r.Holds {
		checkClaim(t, claim, fit)
	}
	if want := r.Eval; want != nil {
		got, err := model.Eval(t.Context(), data, want.At, options)
		require.NoError(t, err)
		agree(t, "objective", []float64{want.Objective}, []float64{float64(got.Objective)}, 1e-8, 0)
		floor := 0.0
		for _, slope := range want.Gradient {
			floor = max(floor, largest(slope.Data))
		}
		for name, slope := range want.Gradient {
			agree(t, "gradient of "+name, slope.Data, got.Gradient[name].Data, 1e-8, floor)
		}
	}
	if want := r.Fit; want != nil {
		assert.Equal(t, cmp.Or(want.Solver, fit.Solver), fit.Solver)
		if want.Objective != nil {
			agree(t, "objective", []float64{*want.Objective}, []float64{float64(fit.Objective)}, 1e-6, 0)
		}
		for name, estimate := range want.Estimate {
			agree(t, name, estimate.Data, fit.Estimate[name].Data, cmp.Or(r.Rtol, 1e-5), largest(want.StdErr[name].Data))
		}
		for name, stderr := range want.StdErr {
			agree(t, "standard error of "+name, stderr.Data, fit.StdErr[name].Data, cmp.Or(r.Rtol, 1e-4), 0)
		}
	}
}
