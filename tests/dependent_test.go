package tests

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"msd"
)

const (
	lineModel   = "data y: real\ngiven z: real[k]\nparam b: real[k]\nparam s: positive\nlogp = -(y - dot(b, z))^2 / (2 * s^2)\n"
	normalModel = "data y: real\nparam mu: real\nparam s: positive\nlogp = -(y - mu)^2 / (2 * s^2)\n"
	clusterSize = 10
)

// clusteredRows writes n rows with a response y, a covariate a, a cluster g, a whole weight w, a Markov chain and the row's number.
func clusteredRows(t *testing.T, n int) msd.Data {
	random, text := rand.New(rand.NewPCG(1, 1)), []byte("y,a,g,w,chain,number,kind\n")
	var effect, chain float64
	for row := range n {
		if row%clusterSize == 0 {
			effect = random.NormFloat64()
		}
		chain = 0.8*chain + 0.6*random.NormFloat64()
		text = fmt.Appendf(text, "%g,%g,g%d,%d,%g,%d,%c\n", effect+random.NormFloat64(), random.NormFloat64(), row/clusterSize, 1+random.IntN(4), chain, row, 'p'+row%3)
	}
	path := filepath.Join(t.TempDir(), "rows.csv")
	require.NoError(t, os.WriteFile(path, text, 0o644))
	return msd.Files(path)
}

func fitSource(t *testing.T, source string, d msd.Data, options msd.Options) *msd.Fit {
	t.Helper()
	model, err := msd.Compile("m.msd", source)
	require.NoError(t, err)
	fit, err := model.Fit(t.Context(), d, options)
	require.NoError(t, err)
	return fit
}

func TestClustersOfOneRowAreIndependentRowsUnderEveryMethod(t *testing.T) {
	const n = 80
	d := clusteredRows(t, n)
	for _, options := range []msd.Options{{Method: "sm"}, {Method: "ksd"}, {Method: "cd"}, {Method: "mpf"}, {Robust: true}} {
		d.Cluster = ""
		plain := fitSource(t, normalModel, d, options)
		d.Cluster = "number"
		clustered := fitSource(t, normalModel, d, options)
		assert.InEpsilon(t, plain.StdErr["s"].Data[0]*math.Sqrt(n/(n-1.0)), clustered.StdErr["s"].Data[0], 1e-6, "%+v", options)
	}
}

func TestWholeSamplingWeightsGiveTheEstimateOfRepeatedRows(t *testing.T) {
	const pinned = normalModel + "kernel(u, v) = imq(u, v, scale = 2)"
	repeated := clusteredRows(t, 80)
	sampled := repeated
	repeated.Weights, sampled.SamplingWeights = "w", "w / 1000"
	repeated.Cluster, sampled.Cluster = "g", "g"
	for _, options := range []msd.Options{{Method: "sm"}, {Method: "ksd", Statistic: "v"}, {Method: "auto"}} {
		want, got := fitSource(t, pinned, repeated, options), fitSource(t, pinned, sampled, options)
		assert.InEpsilon(t, want.Estimate["s"].Data[0], got.Estimate["s"].Data[0], 1e-5)
		assert.InEpsilon(t, want.StdErr["s"].Data[0], got.StdErr["s"].Data[0], 1e-5)
		assert.Equal(t, 80, got.N)
	}
}

func TestAWeightedUStatisticPairsNoRowWithItself(t *testing.T) {
	model, err := msd.Compile("m.msd", "data y: real\nparam mu: real\nlogp = -(y - mu)^2 / 2\nkernel(u, v) = gaussian(u, v, scale = 1)")
	require.NoError(t, err)
	d := clusteredRows(t, 30)
	d.SamplingWeights = "w"
	p, err := model.Prepare(t.Context(), d, msd.Options{})
	require.NoError(t, err)
	y, w := p.Sample.Columns["y"][0], p.Sample.Weights()
	var terms, weights []float64
	for i := range y {
		for j := range i {
			square := (y[i] - y[j]) * (y[i] - y[j])
			terms, weights = append(terms, (y[i]*y[j]+1-2*square)*math.Exp(-square/2)), append(weights, w[i]*w[j])
		}
	}
	got, err := p.Eval(t.Context(), msd.Values{"mu": msd.Number(0)})
	require.NoError(t, err)
	assert.InEpsilon(t, stat.Mean(terms, weights), float64(got.Objective), 1e-9)
}

func TestClusteredIntervalsAreCentredAsByRefitting(t *testing.T) {
	const clusters = 12
	d := clusteredRows(t, clusters*clusterSize)
	d.Cluster = "g"
	for method, source := range map[string]string{"sm": lineModel, "ksd": normalModel} { // A kernel on covariates would change with the rows.
		d.Bind = map[string]map[string]string{"sm": {"z": "[1, a, number]"}}[method]
		options := msd.Options{Method: method, Statistic: "v", KernelScales: []float64{2}}
		whole, logs := fitSource(t, source+"report logScale = log(s)", d, options), make([]float64, clusters)
		for g := range logs {
			without := d
			without.Where, options.StdErr = fmt.Sprintf("g != 'g%d'", g), msd.No
			logs[g] = math.Log(fitSource(t, source, without, options).Estimate["s"].Data[0])
		}
		centre := clusters*math.Log(whole.Estimate["s"].Data[0]) - (clusters-1)*stat.Mean(logs, nil)
		assert.InDelta(t, centre, floats.Sum(whole.Reports[0].Interval.Data)/2, 0.2*whole.StdErr["s"].Data[0], method)
	}
}

// The totals of squares are skewed upwards, so a scale's interval reaches farther up than the symmetric one of its logarithm.
func TestAClusteredScaleAllowsForItsSkew(t *testing.T) {
	d := clusteredRows(t, 20*clusterSize)
	d.Cluster = "g"
	fit := fitSource(t, normalModel+"report logScale = log(s)", d, msd.Options{})
	skewed, symmetric := fit.Interval["s"].Data, fit.Reports[0].Interval.Data
	assert.InDelta(t, symmetric[0], math.Log(skewed[0]), 1e-6)
	assert.Greater(t, math.Log(skewed[1]), symmetric[1]+0.01)
}

func TestStreamedRowsHaveTheSameErrors(t *testing.T) {
	d := clusteredRows(t, 200)
	d.Bind, d.SamplingWeights = map[string]string{"z": "[1, lag(y), factor(kind)]"}, "w"
	for cluster, lags := range map[string]string{"g": "", "": "auto"} {
		d.Cluster = cluster
		want, got := fitSource(t, lineModel, d, msd.Options{Lags: lags}), fitSource(t, lineModel, d, msd.Options{Lags: lags, Stream: msd.Yes})
		assert.InEpsilonSlice(t, want.StdErr["b"].Data, got.StdErr["b"].Data, 1e-6)
		assert.Equal(t, want.N, got.N)
	}
}

func TestAnIntervalAtTheLevelOfItsPValueEndsAtZero(t *testing.T) {
	const source = `data y: real
given a: real
param r: interval(-1, 1)
param s: positive
logp = -(y - (r - 0.2) * a)^2 / (2 * s^2)
report twice = 2 * r
report variance = s^2
hypothesis same = [2 * r, r]`
	d := clusteredRows(t, 150)
	for cluster, method := range map[string]string{"": "ksd", "g": "sm"} {
		d.Cluster = cluster
		fit := fitSource(t, source, d, msd.Options{Method: method})
		assert.True(t, math.IsNaN(fit.PValue["s"].Data[0]) && math.IsNaN(fit.Reports[1].PValue.Data[0]))
		assert.Equal(t, 1, fit.Hypotheses[0].DF)
		assert.InEpsilon(t, fit.Z["r"].Data[0], math.Sqrt(float64(fit.Hypotheses[0].Statistic)), 1e-9)
		assert.InEpsilon(t, fit.Reports[0].PValue.Data[0], float64(fit.Hypotheses[0].PValue), 1e-9)
		fit = fitSource(t, source, d, msd.Options{Method: method, Level: 1 - fit.PValue["r"].Data[0]})
		assert.InDelta(t, 0, fit.Interval["r"].Data[0], 1e-8)
	}
}

func TestAClustersOwnEffectHasNoError(t *testing.T) {
	d := clusteredRows(t, 80)
	d.Cluster, d.Bind = "g", map[string]string{"z": "[a, 1, factor(g)]"}
	fit := fitSource(t, lineModel, d, msd.Options{})
	assert.Positive(t, fit.StdErr["b"].Data[0])
	assert.True(t, math.IsNaN(fit.StdErr["b"].Data[2]))
	assert.Contains(t, fit.Warnings[0], "one or two clusters")
}

func TestASavedFitKeepsItsDesignAndItsTests(t *testing.T) {
	const source = lineModel + "hypothesis each[i] = b[i] for i in 2..k"
	d := clusteredRows(t, 90)
	d.Cluster, d.SamplingWeights, d.Bind = "g", "w", map[string]string{"z": "[1, factor(kind)]"}
	fit := fitSource(t, source, d, msd.Options{Level: 0.9})
	var text bytes.Buffer
	require.NoError(t, fit.WriteJSON(&text))
	saved, err := msd.ReadFit(text.Bytes())
	require.NoError(t, err)
	assert.Equal(t, fit.String(), saved.String())
	assert.Equal(t, "each[kind=r]", saved.Hypotheses[1].Name)

	model, err := msd.Compile("m.msd", source)
	require.NoError(t, err)
	options, _, err := model.Replay(saved, msd.Options{})
	require.NoError(t, err)
	d.Where = "kind == 'r'"
	evaluation, err := model.Eval(t.Context(), d, saved.Estimate, options)
	require.NoError(t, err)
	assert.Equal(t, []string{"1", "kind=q", "kind=r"}, evaluation.Data.Variables[1].Columns)
}

func TestAMarkovChainIsNoticedAndThenTestedFairly(t *testing.T) {
	model, err := msd.Compile("m.msd", normalModel)
	require.NoError(t, err)
	d := clusteredRows(t, 1000)
	d.Bind = map[string]string{"y": "chain"}
	truth := msd.Values{"mu": msd.Number(0), "s": msd.Number(1)}
	for _, lags := range []string{"", "auto"} {
		test, err := model.Test(t.Context(), d, truth, msd.Options{Lags: lags})
		require.NoError(t, err)
		warnings := strings.Join(append(test.Warnings, fitSource(t, normalModel, d, msd.Options{Lags: lags}).Warnings...), "\n")
		assert.Equal(t, map[string]int{"": 2}[lags], strings.Count(warnings, `Lags: "auto"`))
		assert.True(t, lags == "" || test.PValue > 0.05)
	}
	d.Bind["y"] = "exp(chain)"
	test, err := model.Test(t.Context(), d, nil, msd.Options{Lags: "auto"})
	require.NoError(t, err)
	assert.Less(t, float64(test.PValue), 0.01)
}

func TestAFormulaOfWeightsLeavesNumberedColumnsToTheirVariable(t *testing.T) {
	model := statements(t, "m", "data x: real[d]; param m: real[d]; logp = -sum((x - m)^2)")
	for _, c := range []struct {
		columns, weights string
		want             []string
	}{
		{"x1 x2 x3", "exp(x3)", []string{"x1", "x2", "x3"}},
		{"a b c", "exp(c)", []string{"a", "b"}},
	} {
		data := normalRows(30, c.columns)
		data.SamplingWeights = c.weights
		fit, err := model.Fit(t.Context(), data, msd.Options{})
		require.NoError(t, err)
		assert.Equal(t, c.want, fit.Data.Variables[0].Columns)
	}
}

func TestAGrowingSeriesIsToldFromRowsSortedByTheirResponse(t *testing.T) {
	model := statements(t, "m", "data y: real; given z: real; param a: real; param b: real; logp = -(y - a - b * z)^2")
	time, noise := 0.0, 0.0
	series := seededRows(400, "y z", func(r *rand.Rand) []float64 {
		time, noise = time+1, 0.8*noise+r.NormFloat64()
		return []float64{3*time + noise, time}
	})
	fit, err := model.Fit(t.Context(), series, msd.Options{})
	require.NoError(t, err)
	assert.Contains(t, strings.Join(fit.Warnings, ""), "correlated with the next")

	rank := 0
	sorted := seededRows(400, "y z", func(*rand.Rand) []float64 { // two groups, each in order
		rank++
		return []float64{distuv.UnitNormal.Quantile((float64((rank-1)%200) + 0.5) / 200), float64((rank - 1) / 200)}
	})
	fit, err = model.Fit(t.Context(), sorted, msd.Options{})
	require.NoError(t, err)
	assert.Empty(t, fit.Warnings)
}
