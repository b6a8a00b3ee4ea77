package study_test

import (
	"encoding/csv"
	"encoding/json"
	"math"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"msd"
	"msd/runtime/study"
)

// Score matching estimates mu by the sample's mean.
const normal = "const s = 1\ndata x: real\nparam mu: real\nlogp = -((x - mu) / s)^2 / 2\nreport twice = 2 * mu"

func compile(t *testing.T, source string) *msd.Model {
	model, err := msd.Compile("model.msd", source)
	require.NoError(t, err)
	return model
}

func run(t *testing.T, source string, design study.Design) *msd.StudyResult {
	result, err := compile(t, source).Study(t.Context(), nil, design, msd.Options{Seed: 1})
	require.NoError(t, err)
	return result
}

func TestErrorsOfTheMeanUnderContamination(t *testing.T) {
	result := run(t, normal, study.Design{
		Replicates: 200, Rows: "100", Truth: []string{"mu=3"}, Generate: []string{"normal(mu, s)"},
		Sweep: []string{"s=[2]", "fraction=0, 0.1"}, Contaminate: []string{"x + 10"},
	})
	clean, twice, dirty := result.Cells[0].Summary[0], result.Cells[0].Summary[1], result.Cells[1].Summary[0]
	assert.InDelta(t, 0.2, float64(clean.RMSE), 0.03)
	assert.InDelta(t, 0.2, float64(clean.MeanStdErr), 0.005)
	assert.InDelta(t, 0.6745*0.2, float64(clean.MedianAbsError), 0.03)
	assert.InDelta(t, 0.95, float64(clean.Coverage), 0.045)
	assert.InDelta(t, 6, float64(twice.Truth), 0)
	assert.InDelta(t, float64(2*clean.Bias), float64(twice.Bias), 1e-9)
	// Exactly ten rows of the same data move by 10.
	assert.InDelta(t, float64(clean.Bias+1), float64(dirty.Bias), 1e-9)
	assert.InDelta(t, float64(clean.MedianError+1), float64(dirty.MedianError), 1e-9)
	assert.Less(t, float64(dirty.Coverage), 0.3)
}

func TestMethodsShareTheDataAndThreadsChangeNothing(t *testing.T) {
	design := study.Design{Replicates: 6, Rows: "50", Truth: []string{"mu=3"}, Methods: []string{"sm", "dsm", "ksd"}}
	var texts [2]strings.Builder
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for k, threads := range []int{1, 5} {
		runtime.GOMAXPROCS(threads)
		result := run(t, normal, design)
		assert.Equal(t, result.Cells[0].Summary, result.Cells[1].Summary)
		require.NoError(t, result.WriteEstimates(&texts[k]))
	}
	assert.Equal(t, texts[0].String(), texts[1].String())

	lines, err := csv.NewReader(strings.NewReader(texts[0].String())).ReadAll()
	require.NoError(t, err)
	draws, err := compile(t, normal).StudySample(t.Context(), nil, design, msd.Options{Seed: 1}, 2)
	require.NoError(t, err)
	var estimate float64
	require.NoError(t, json.Unmarshal([]byte(lines[3][4]), &estimate))
	assert.InDelta(t, stat.Mean(draws.Columns[0], nil), estimate, 1e-9)
}

func TestVectorsAndCovariates(t *testing.T) {
	const source = "data y: real[d]\ngiven z: real[2]\nparam b: real[d]\nlogp = -sum((y - b * z[2])^2) / 2"
	design := study.Design{Replicates: 1, Rows: "3", Generate: []string{"z=[d, i]", "b[j] * z[2]"}}
	draws, err := compile(t, source).StudySample(t.Context(), msd.Values{"b": msd.Vector(1, 10)}, design, msd.Options{}, 1)
	require.NoError(t, err)
	assert.Equal(t, [][]float64{{1, 2, 3}, {10, 20, 30}, {2, 2, 2}, {1, 2, 3}}, draws.Columns)

	result := run(t, source, study.Design{Replicates: 3, Rows: "100", Sweep: []string{"d=1..2"}, Truth: []string{"b=map(1..d, 5 * #)"}, Generate: []string{"z=choice([1, 2])"}})
	require.Len(t, result.Cells[1].Summary, 2)
	assert.InDelta(t, 10, float64(result.Cells[1].Summary[1].Truth), 0)
	assert.Less(t, float64(result.Cells[1].Summary[1].RMSE), 0.2)
}

func TestShortSpellings(t *testing.T) {
	const source = "data x: real\nparam a: real\nparam b: real[2]\nlogp = a * x - b[1] * x^2 - b[2] * x^4"
	result := run(t, source, study.Design{Replicates: 1, Rows: "20, 30", Truth: []string{"a=1, b=[2, 3]"}, Sweep: []string{"a=7"}, Generate: []string{"normal()"}})
	assert.Equal(t, map[string]float64{"a": 7, "n": 30}, result.Cells[1].Setting)
	assert.Equal(t, []study.Real{7, 3}, []study.Real{result.Cells[1].Summary[0].Truth, result.Cells[1].Summary[2].Truth})
}

func TestErrorsOfAnglesGoTheShortWay(t *testing.T) {
	result := run(t, "data x: angle\nparam mu: angle\nlogp = 4 * cos(x - mu)", study.Design{Replicates: 20, Rows: "100", Truth: []string{"mu=pi"}})
	assert.Less(t, float64(result.Cells[0].Summary[0].RMSE), 0.1)
	assert.Greater(t, float64(result.Cells[0].Summary[0].Coverage), 0.75)
}

func TestRefusalsAndFailuresAreCounted(t *testing.T) {
	const laplace = "data x: real\nparam b: positive\nlogp = -abs(x) / b"
	design := study.Design{Replicates: 3, Sweep: []string{"n=[50, 100]"}, Truth: []string{"b=1"}, Generate: []string{"laplace()"}, Methods: []string{"sm", "ksd"}}
	result := run(t, laplace, design)
	require.Len(t, result.Notes(), 1)
	assert.Contains(t, result.Notes()[0], "sm is invalid and was not run (NoChecks")
	assert.NotContains(t, result.String(), " sm ")

	// Unchecked, the objective is 1/b², which has no minimum.
	result, err := compile(t, laplace).Study(t.Context(), nil, design, msd.Options{NoChecks: true})
	require.NoError(t, err)
	assert.Equal(t, 3, result.Cells[0].Failed)
	assert.True(t, math.IsNaN(float64(result.Cells[0].Summary[0].Bias)))
	assert.Contains(t, result.Notes()[0], "6 of 6 sm fits failed")
	text, err := json.Marshal(result)
	require.NoError(t, err)
	assert.Contains(t, string(text), `"bias":null`)
	figure, _ := result.Figure()
	assert.Equal(t, float64(result.Cells[3].Summary[0].RMSE), floats.Sum(figure.Panels[1].Layers[2].Y[1:]))
}

func TestMistakes(t *testing.T) {
	for want, change := range map[string]func(d *study.Design){
		"give the size of each sample":     func(d *study.Design) { d.Rows = "" },
		"whole number from 2":              func(d *study.Design) { d.Rows = "10.5" },
		"Replicates must be":               func(d *study.Design) { d.Replicates = 0 },
		"past the limit":                   func(d *study.Design) { d.Replicates = study.MaxEstimates },
		"more than 10000 settings":         func(d *study.Design) { d.Sweep = []string{"s=1..200", "mu=1..200"} },
		"no value is given for mu":         func(d *study.Design) { d.Truth = nil },
		"a batch of -1 rows":               func(d *study.Design) { d.Sweep = []string{"batch=-1"} },
		`"n=1..2" would change nothing`:    func(d *study.Design) { d.Sweep = []string{"n=1..2"} },
		"write name=value":                 func(d *study.Design) { d.Sweep = []string{"[1, 2]"} },
		"has no data or covariate y":       func(d *study.Design) { d.Generate = []string{"y=1"} },
		"gives a list of 2":                func(d *study.Design) { d.Generate = []string{"[1, 2]"} },
		"x is given twice":                 func(d *study.Design) { d.Generate = []string{"1", "x=2"} },
		"Contaminate needs the share":      func(d *study.Design) { d.Contaminate = []string{"8"} },
		"a fraction needs Contaminate":     func(d *study.Design) { d.Fraction = "0.1" },
		`write Fraction: "8 / n"`:          func(d *study.Design) { d.Contaminate, d.Fraction = []string{"8"}, "8" },
		`there is no estimator "nonsense"`: func(d *study.Design) { d.Methods = []string{"nonsense"} },
	} {
		design := study.Design{Replicates: 2, Rows: "10", Truth: []string{"mu=0"}}
		change(&design)
		_, err := compile(t, normal).Study(t.Context(), nil, design, msd.Options{})
		assert.ErrorContains(t, err, want)
	}
}
