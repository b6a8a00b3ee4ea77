package tests

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"msd"
	"msd/runtime/data"
	"msd/runtime/objective"
	"msd/runtime/study"
	"msd/symbolic"
)

const (
	partsNormal  = "data x: real\nparam mu: real\nparam sigma: positive\nlogp = -((x - mu) / sigma)^2 / 2\n"
	partsStudent = "data x: real\nparam mu: real\nparam sigma: positive\nlogp = -3 * log(1 + ((x - mu) / sigma)^2 / 5)\n"
	partsLine    = "data x: real\ngiven z: real[k]\nparam b: real[k]\nlogp = -(x - dot(b, z))^2 / 2\n"
	partsGamma   = "data y: positive\nparam a: positive\nparam b: positive\nlogp = (a - 1) * log(y) - b * y\n"
	partsCount   = "data c: count\nparam a: real\nlogp = a * c - lgamma(c + 1)\n"
	partsLogit   = "data c: binary\ngiven z: real[k]\nparam b: real[k]\nlogp = c * dot(b, z)\n"
	partsPair    = "data v: real[2]\nparam mu: real[2]\nparam s: positive\nlogp = -4 * log(1 + sum((v - mu)^2) / s)\n"
)

var partsColumns = []string{"x", "y", "c", "g", "w"}

// partsRows returns rows sorted by x. The level g follows x, so most parts lack some levels.
func partsRows(n int) [][]float64 {
	random, rows := rand.New(rand.NewPCG(1, 2)), make([][]float64, n)
	for k := range rows {
		x := 3 + 2*random.NormFloat64()
		rows[k] = []float64{x, random.ExpFloat64() + random.ExpFloat64() + random.ExpFloat64(), float64(random.IntN(3) + random.IntN(4)),
			8 + math.Round(max(0, min(3, x/2+random.Float64()))), float64(1 + random.IntN(3))}
	}
	slices.SortFunc(rows, func(a, b []float64) int { return cmp.Compare(a[0], b[0]) })
	return rows
}

func dataOfRows(rows [][]float64) msd.Data {
	if len(rows) == 0 {
		return msd.Data{}
	}
	return msd.FromMatrix(mat.NewDense(len(rows), len(partsColumns), slices.Concat(rows...)), partsColumns...)
}

// A cluster has a merger, and two workers that take turns at the parts.
type cluster struct {
	*testing.T
	parts    []msd.Data
	replicas [3]*msd.Parts
}

// newCluster cuts the rows into parts of very different sizes, of which one is empty and one a single row.
func newCluster(t *testing.T, source string, rows [][]float64, reading data.Request, options msd.Options) (*cluster, error) {
	c, n := &cluster{T: t}, len(rows)
	var names []string
	for k, cut := range [][2]int{{0, n / 50}, {0, 0}, {n / 50, n/50 + 1}, {n/50 + 1, n / 3}, {n / 3, n}} {
		c.parts, names = append(c.parts, dataOfRows(rows[cut[0]:cut[1]])), append(names, fmt.Sprint("part ", k+1))
	}
	model, err := msd.Compile("model.msd", source)
	require.NoError(t, err)
	first, err := model.Split(t.Context(), names, reading, options)
	if err != nil {
		return nil, err
	}
	for k := range c.replicas {
		c.replicas[k], err = msd.OpenParts(first, nil)
		require.NoError(t, err)
		t.Cleanup(c.replicas[k].Close)
	}
	return c, nil
}

func (c *cluster) sum() (answers [][]byte, err error) {
	answers = make([][]byte, len(c.parts))
	for k, part := range slices.Backward(c.parts) {
		if answers[k], err = c.replicas[1+(k+c.replicas[0].Round())%2].Sum(c.Context(), k, part); err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func (c *cluster) round() (*msd.Fit, error) {
	answers, err := c.sum()
	if err != nil {
		return nil, err
	}
	next, fit, err := c.replicas[0].Merge(c.Context(), answers)
	if next != nil {
		require.NoError(c, c.replicas[1].Add(next))
		require.NoError(c, c.replicas[2].Add(next))
	}
	return fit, err
}

func fitInParts(t *testing.T, source string, rows [][]float64, reading data.Request, options msd.Options) (fit *msd.Fit, rounds int, err error) {
	c, err := newCluster(t, source, rows, reading, options)
	for ; err == nil && fit == nil; rounds++ {
		fit, err = c.round()
	}
	return fit, rounds, err
}

func fitWhole(t *testing.T, source string, rows [][]float64, reading data.Request, options msd.Options) *msd.Fit {
	model, err := msd.Compile("model.msd", source)
	require.NoError(t, err)
	d := dataOfRows(rows)
	d.Request = reading
	fit, err := model.Fit(t.Context(), d, options)
	require.NoError(t, err)
	return fit
}

// assertSameFit allows estimates and errors to differ by so many standard errors.
func assertSameFit(t *testing.T, want, got *msd.Fit, within float64) {
	t.Helper()
	assert.Equal(t, want.N, got.N)
	if want.Path != nil {
		for k, step := range want.Path.Steps {
			assert.InDelta(t, float64(step.Score), float64(got.Path.Steps[k].Score), 1e-8)
		}
	}
	for name, estimate := range want.Estimate {
		for k, x := range estimate.Data {
			if want.StdErr == nil {
				assert.InDelta(t, x, got.Estimate[name].Data[k], 1e-6, name)
				continue
			}
			stderr := want.StdErr[name].Data[k]
			assert.InDelta(t, x, got.Estimate[name].Data[k], within*stderr, name)
			assert.InDelta(t, stderr, got.StdErr[name].Data[k], within*stderr, name)
		}
	}
}

func TestSortedPartsGiveTheFitOfAllRows(t *testing.T) {
	many, few := partsRows(140_000), partsRows(3000) // more than the pilot holds, and fewer
	factor := map[string]string{"z": "[1, factor(g)]"}
	for name, c := range map[string]struct {
		source  string
		rows    [][]float64
		reading data.Request
		options msd.Options
		rounds  int
	}{
		"closed form":      {partsNormal, many, data.Request{}, msd.Options{Method: "sm"}, 4},
		"search":           {partsStudent, many, data.Request{}, msd.Options{Method: "sm"}, 9},
		"auto":             {partsGamma, few, data.Request{}, msd.Options{}, 9},
		"auto, covariates": {partsLogit, many, data.Request{Bind: map[string]string{"c": "c > 2", "z": "[1, x]"}}, msd.Options{}, 9},
		"auto, chains":     {partsPair, few, data.Request{Bind: map[string]string{"v": "[x, y]"}}, msd.Options{}, 9},
		"auto, with zeros": {strings.Replace(partsNormal, "real", "positive", 1), few, data.Request{Bind: map[string]string{"x": "max(x + 2, 0)"}}, msd.Options{}, 9},
		"factor":           {partsLine, few, data.Request{Bind: factor}, msd.Options{Method: "sm"}, 6},
		"weights":          {partsStudent, few, data.Request{Weights: "w", Where: "x > 0"}, msd.Options{Method: "dsm"}, 9},
		"sampling weights": {partsNormal, few, data.Request{SamplingWeights: "w * y"}, msd.Options{Method: "sm"}, 6},
		"dfd":              {partsCount, few, data.Request{}, msd.Options{Method: "dfd"}, 9},
		"mpf":              {partsCount, few, data.Request{}, msd.Options{Method: "mpf"}, 9},
		"cd":               {partsCount, few, data.Request{}, msd.Options{Method: "cd"}, 9},
		"sliced":           {partsPair, few, data.Request{Bind: map[string]string{"v": "[x, y]"}}, msd.Options{Method: "sliced"}, 9},
		"denoising":        {partsNormal, few, data.Request{}, msd.Options{Method: "denoising"}, 9},
		"lasso":            {partsLine + "const l = 0.1\npenalty = l * sum(abs(b))", few, data.Request{Bind: factor}, msd.Options{Path: "l"}, 5},
		"cross-validation": {partsLine + "const l = 0.1\npenalty = l * sum(b^2)", few, data.Request{Bind: factor}, msd.Options{Path: "l=[10, 0.001]"}, 14},
	} {
		t.Run(name, func(t *testing.T) {
			got, rounds, err := fitInParts(t, c.source, c.rows, c.reading, c.options)
			require.NoError(t, err)
			want := fitWhole(t, c.source, c.rows, c.reading, c.options)
			assertSameFit(t, want, got, 0.01)
			assert.Equal(t, want.Data.Variables, got.Data.Variables)
			assert.InDelta(t, want.Data.EffectiveRows, got.Data.EffectiveRows, 1e-6)
			assert.LessOrEqual(t, rounds, c.rounds)
		})
	}
}

func fileOfRows(t *testing.T, rows [][]float64) msd.Data {
	text := []byte(strings.Join(partsColumns, ",") + "\n")
	for _, row := range rows {
		text = fmt.Appendf(text, "%v,%v,%v,%v,%v\n", row[0], row[1], row[2], row[3], row[4])
	}
	path := filepath.Join(t.TempDir(), "rows.csv")
	require.NoError(t, os.WriteFile(path, text, 0o600))
	return msd.Files(path)
}

func TestRandomChoicesDoNotDependOnHowTheRowsAreHeld(t *testing.T) {
	rows := partsRows(132_000) // more than the pilot holds
	file := fileOfRows(t, rows)
	for name, c := range map[string]struct {
		source  string
		bind    map[string]string
		options msd.Options
	}{
		"cd":        {partsPair, map[string]string{"v": "[x, y]"}, msd.Options{Method: "cd"}},
		"mpf":       {partsStudent, nil, msd.Options{Method: "mpf"}},
		"denoising": {partsNormal, nil, msd.Options{Method: "denoising"}},
		"support":   {partsNormal + "\nsupport = 1 / (1 + x^2)", nil, msd.Options{Method: "dsm"}},
		"folds":     {partsLine + "const l = 0.1\npenalty = l * sum(b^2)", map[string]string{"z": "[1, y]"}, msd.Options{Path: "l=[0.1, 0.001]", Select: "cv"}},
	} {
		t.Run(name, func(t *testing.T) {
			file.Request = data.Request{Bind: c.bind}
			want := fitWhole(t, c.source, rows, file.Request, c.options)
			inParts, _, err := fitInParts(t, c.source, rows, file.Request, c.options)
			require.NoError(t, err)
			assertSameFit(t, want, inParts, 0.01)
			c.options.Stream = msd.Yes
			assertSameFit(t, want, fitSource(t, c.source, file, c.options), 0.01)
		})
	}
}

func TestClustersMayReachAcrossParts(t *testing.T) {
	rows := partsRows(3000)
	for _, cluster := range []string{"c", "round(10 * x)", "round(1000 * y)"} { // in every part, in one or two, and small
		for _, method := range []string{"sm", "auto"} {
			reading, options := data.Request{Cluster: cluster, Weights: "w"}, msd.Options{Method: method}
			got, _, err := fitInParts(t, partsStudent, rows, reading, options)
			require.NoError(t, err)
			want := fitWhole(t, partsStudent, rows, reading, options)
			assertSameFit(t, want, got, 0.01)
			assert.Equal(t, want.Data.Clusters, got.Data.Clusters)
		}
	}
}

func TestConstsAreStatisticsOfAllTheParts(t *testing.T) {
	const source = "data v: real[2]\nparam mu: real[2]\nlogp = -sum((v - mu)^2)\nconst a = mean(v)\nconst b = sd(v)\nconst c = cov(v)\n" +
		"const d = count(v)\nconst e = mad(v)\nconst f = quantile(v - e, [0, 0.3, 1])\nconst g = var(v[1] - median(v[2]))\n" +
		"const h = min(v)\nconst i = max(v[1])\nconst j = sum(v / 1e5)\nconst l = prod(where(v[1] < -4, -1.1, 1 + v[2] / 1e6))"
	rows, options := partsRows(140_000), msd.Options{Method: "sm", NoChecks: true} // which lets in a column of ties
	reading := data.Request{Bind: map[string]string{"v": "[x, c]"}, Weights: "w"}
	got, _, err := fitInParts(t, source, rows, reading, options)
	require.NoError(t, err)
	want := fitWhole(t, source, rows, reading, options).Consts
	require.Len(t, want, 11)
	for name, value := range want {
		assert.Equal(t, value.Shape, got.Consts[name].Shape, name)
		assert.InDeltaSlice(t, value.Data, got.Consts[name].Data, 1e-10*max(1, math.Abs(value.Data[0])), name)
	}
}

func TestExtremesOfPartsIgnoreSamplingWeights(t *testing.T) {
	rows := partsRows(300)
	reading := data.Request{SamplingWeights: "exp(-(x - 3)^2)"}
	got, _, err := fitInParts(t, partsNormal+"const low = min(x)\nconst high = max(x)", rows, reading, msd.Options{Method: "sm"})
	require.NoError(t, err)
	assert.InDelta(t, rows[0][0], got.Consts["low"].Float(), 0)
	assert.InDelta(t, rows[len(rows)-1][0], got.Consts["high"].Float(), 0)
}

func TestKernelMethodsNeedMixedParts(t *testing.T) {
	rows, options := partsRows(6000), msd.Options{Method: "ksd"}
	_, _, err := fitInParts(t, partsNormal, rows, data.Request{}, options)
	require.ErrorIs(t, err, msd.ErrUnmixedParts)

	rand.New(rand.NewPCG(3, 4)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	for _, source := range []string{partsNormal, partsStudent} {
		got, rounds, err := fitInParts(t, source, rows, data.Request{}, options)
		require.NoError(t, err)
		want := fitWhole(t, source, rows, data.Request{}, msd.Options{Method: "ksd", Statistic: "incomplete"})
		assertSameFit(t, want, got, 3) // Each has the noise of its own blocks.
		assert.InEpsilon(t, want.StdErr["mu"].Data[0], got.StdErr["mu"].Data[0], 0.2)
		assert.LessOrEqual(t, rounds, 11)
	}
}

func TestEveryRowOfEveryPartIsLookedAt(t *testing.T) {
	rows, options := partsRows(150_000), msd.Options{Method: "sm"}
	const row = 150_000 - 2 // which the pilot lacks
	rows[row][1] = 0
	got, rounds, err := fitInParts(t, partsGamma, rows, data.Request{}, options)
	require.NoError(t, err)
	assertSameFit(t, fitWhole(t, partsGamma, rows, data.Request{}, options), got, 0.01)
	assert.Equal(t, 5, rounds, "one more than without a row on the boundary")

	rows[row][1] = -1
	_, _, err = fitInParts(t, partsGamma, rows, data.Request{}, options)
	require.ErrorContains(t, err, "part 5")
	require.ErrorContains(t, err, "row 99999")

	rows[row][0] = 1e5
	got, _, err = fitInParts(t, partsNormal, rows, data.Request{}, options)
	require.NoError(t, err)
	assert.Contains(t, fmt.Sprint(got.Warnings), "(part 5 row 99999)")
}

func TestWhatPartsCannotServeIsRefused(t *testing.T) {
	for want, c := range map[string]struct {
		source  string
		reading data.Request
		options msd.Options
	}{
		"lag cannot reach":        {partsNormal, data.Request{Bind: map[string]string{"x": "x - lag(x)"}}, msd.Options{}},
		"draws its halves":        {partsNormal, data.Request{}, msd.Options{Stability: true}},
		"a series runs on":        {partsNormal, data.Request{}, msd.Options{Lags: "2"}},
		"only within a part":      {partsNormal, data.Request{}, msd.Options{Method: "ksd", Statistic: "u"}},
		"3000 rows by the filter": {partsNormal, data.Request{Where: "y < 0"}, msd.Options{}},
	} {
		_, _, err := fitInParts(t, c.source, partsRows(3000), c.reading, c.options)
		assert.ErrorContains(t, err, want)
	}
}

func TestAWrongAnswerIsRefused(t *testing.T) {
	rows := partsRows(500)
	begin := func() (*cluster, [][]byte) {
		c, err := newCluster(t, partsNormal, rows, data.Request{}, msd.Options{Method: "sm"})
		require.NoError(t, err)
		answers, err := c.sum()
		require.NoError(t, err)
		return c, answers
	}
	_, foreign := begin()
	c, stale := begin()
	for range 2 { // the census and the pilot
		_, err := c.round()
		require.NoError(t, err)
	}
	good, err := c.sum()
	require.NoError(t, err)
	for want, first := range map[string][]byte{
		"another fit": foreign[0], "for round 1": stale[0], "repeats that of part 4": good[3], "cut short": good[0][:len(good[0])-9],
		"format 2": bytes.Replace(good[0], []byte("sums 1"), []byte("sums 2"), 1), "not an msd sums file": bytes.Repeat([]byte("x,y\n"), 20),
	} {
		_, _, err := c.replicas[0].Merge(t.Context(), append([][]byte{first}, good[1:]...))
		assert.ErrorContains(t, err, want)
	}
	_, _, err = c.replicas[0].Merge(t.Context(), good[1:])
	require.ErrorContains(t, err, "4 have answered")
	_, err = c.replicas[1].Sum(t.Context(), 0, dataOfRows(rows[1:11]))
	require.ErrorContains(t, err, "part 1 changed during the fit")
}

func TestAMachineThatMadeAnotherPassIsRefused(t *testing.T) {
	// Each machine has its own idea of a plugin's loss.
	var replicas []*msd.Parts
	var first []byte
	for _, unit := range []float64{1, 1.001} {
		estimator := objective.Estimator{Name: "squares", Doc: "Least squares.", Objective: func(_ context.Context, p *objective.Problem) (objective.Objective, error) {
			residual := symbolic.Add(symbolic.Mul(symbolic.Num(-unit), p.Model.Data.At()), p.Layout.Vars[0].At())
			return objective.Mean(p, symbolic.Mul(residual, residual), symbolic.Scalar(residual)), nil
		}}
		model, err := msd.Compile("model.msd", "data x: real\nparam mu: real\nlogp = -(x - mu)^2", estimator)
		require.NoError(t, err)
		if first == nil {
			first, err = model.Split(t.Context(), []string{"all"}, data.Request{}, msd.Options{Method: "squares"})
			require.NoError(t, err)
		}
		replica, err := msd.OpenParts(first, nil, estimator)
		require.NoError(t, err)
		defer replica.Close()
		replicas = append(replicas, replica)
	}
	c := &cluster{T: t, parts: []msd.Data{dataOfRows(partsRows(500))}, replicas: [3]*msd.Parts{replicas[0], replicas[1], replicas[1]}}
	for range 2 { // the census and the pilot
		answers, err := c.sum()
		require.NoError(t, err)
		next, _, err := replicas[0].Merge(t.Context(), answers)
		require.NoError(t, err)
		require.NoError(t, replicas[1].Add(next))
	}
	_, err := c.round()
	assert.ErrorContains(t, err, "took another course")
}

func TestAStudyInSharesIsTheWholeStudy(t *testing.T) {
	model, err := msd.Compile("model.msd", partsNormal)
	require.NoError(t, err)
	design := study.Design{Replicates: 6, Rows: "30,40", Methods: []string{"sm"}, Truth: []string{"mu=0", "sigma=1"}, Generate: []string{"normal()"}}
	want, err := model.Study(t.Context(), nil, design, msd.Options{})
	require.NoError(t, err)
	shares := make([]study.Share, 3)
	for k := range shares {
		shares[k], err = model.StudyShare(t.Context(), nil, design, msd.Options{}, k, len(shares))
		require.NoError(t, err)
	}
	got, err := model.MergeStudy(t.Context(), nil, design, msd.Options{}, shares)
	require.NoError(t, err)
	assert.Equal(t, want.String(), got.String())
	_, err = model.MergeStudy(t.Context(), nil, design, msd.Options{}, shares[:2])
	assert.ErrorContains(t, err, "do not make up this study")
}
