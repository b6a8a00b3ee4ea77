package tests

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"msd"
)

// statements compiles a model whose lines are separated by semicolons.
func statements(t *testing.T, name, text string) *msd.Model {
	model, err := msd.Compile(name, strings.ReplaceAll(text, "; ", "\n"))
	require.NoError(t, err)
	return model
}

// seededRows returns n rows with the named columns.
func seededRows(n int, names string, row func(r *rand.Rand) []float64) msd.Data {
	random, rows := rand.New(rand.NewPCG(5, 0)), mat.NewDense(n, len(strings.Fields(names)), nil)
	for k := range n {
		rows.SetRow(k, row(random))
	}
	return msd.FromMatrix(rows, strings.Fields(names)...)
}

func normalRows(n int, names string) msd.Data {
	return seededRows(n, names, func(r *rand.Rand) (row []float64) {
		for range strings.Fields(names) {
			row = append(row, r.NormFloat64())
		}
		return row
	})
}

func TestPredictionKeepsTheFitsColumnsAndConsts(t *testing.T) {
	model := statements(t, "m", "data y: real; given z: real; const c = mean(z); param a: real; param b: real; param s: positive; logp = -(y - a - b * (z - c))^2 / (2 * s^2)")
	data := normalRows(50, "price size")
	data.Bind = map[string]string{"y": "2 * price", "z": "size + 10"}
	fit, err := model.Fit(t.Context(), data, msd.Options{})
	require.NoError(t, err)
	later := msd.FromMatrix(mat.NewDense(3, 1, []float64{5, math.NaN(), -1}), "size")
	later.DropMissing = true
	p, err := model.PredictFrom(t.Context(), later, fit, msd.Options{Level: 0.9})
	require.NoError(t, err)
	assert.Equal(t, []string{"mean", "lower", "upper"}, p.Names)
	assert.True(t, math.IsNaN(p.Column("mean")[1]))
	for row, size := range map[int]float64{0: 5, 2: -1} {
		want := distuv.Normal{Mu: fit.Estimate["a"].Float() + fit.Estimate["b"].Float()*(size+10-fit.Consts["c"].Float()), Sigma: fit.Estimate["s"].Float()}
		assert.InDelta(t, want.Mu, p.Column("mean")[row], 1e-7)
		assert.InDelta(t, want.Quantile(0.95), p.Column("upper")[row], 1e-6)
	}
}

func TestPredictionForecastsARowThatLacksItsObservation(t *testing.T) {
	data := msd.FromMatrix(mat.NewDense(4, 1, []float64{2, 6, math.NaN(), math.NaN()}), "x")
	data.Bind = map[string]string{"z": "lag(x)"}
	p, err := statements(t, "m", "data x: real; given z: real; logp = -(x - z / 2)^2").Predict(t.Context(), data, nil, msd.Options{})
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float64{math.NaN(), 1, 3, math.NaN()}, p.Column("mean"), 1e-7)
}

func TestPredictionOfSeveralCoordinates(t *testing.T) {
	z := msd.FromMatrix(mat.NewDense(2, 1, []float64{3, -2}), "z")
	p, err := statements(t, "m", "data x: real[2]; given z: real; logp = -(x[1] - z)^2 / 2 - log(1 + x[2]^2)").Predict(t.Context(), z, nil, msd.Options{})
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float64{3, -2}, p.Column("mean1"), 0.1)
	assert.InDeltaSlice(t, []float64{4.96, -0.04}, p.Column("upper1"), 0.25)
	assert.True(t, math.IsNaN(p.Column("mean2")[0]), "Cauchy's has no mean")
	p, err = statements(t, "m", "data x: angle[2]; given z: real; logp = 4 * sum(cos(x - z))").Predict(t.Context(), z, nil, msd.Options{})
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float64{3, -2}, p.Column("mean2"), 0.06)
}

func TestComparisonIsTakeuchisForANormal(t *testing.T) {
	data := normalRows(300, "x")
	x := mat.Col(nil, 0, data.Matrix)
	fitted := statements(t, "fitted", "data x: real; param m: real; param s: positive; logp = -(x - m)^2 / (2 * s^2)")
	c, err := msd.Compare(t.Context(), []*msd.Model{statements(t, "fixed", "data x: real; logp = -(x - 0.3)^2 / 2"), fitted}, data, msd.Options{})
	require.NoError(t, err)
	variance := stat.Moment(2, x, nil)
	effective := (1 + stat.Moment(4, x, nil)/(variance*variance)) / 2 * 300 / 299
	assert.Equal(t, "fitted", c.Best)
	assert.InDelta(t, effective, float64(c.Models[0].Effective), 1e-5)
	assert.InDelta(t, math.Log(2*math.Pi*math.E*variance)/2+effective/300, float64(c.Models[0].Score), 1e-7)
	assert.True(t, c.Models[1].Nested)
	assert.Less(t, float64(c.PValue), 0.001)
}

func TestComparisonIsNotBlindedByOutliers(t *testing.T) {
	data := normalRows(200, "x")
	for row := range 5 {
		data.Matrix.(*mat.Dense).Set(row, 0, 15+float64(row))
	}
	const location = "data x: real; param m: real; param s: positive; let z = (x - m) / s; logp = "
	c, err := msd.Compare(t.Context(), []*msd.Model{statements(t, "normal", location+"-z^2 / 2"), statements(t, "student", location+"-2.5 * log(1 + z^2 / 4)")}, data, msd.Options{})
	require.NoError(t, err)
	assert.Equal(t, "student", c.Best)
	assert.Less(t, float64(c.PValue), 0.01)
}

// With a known scale and a slope alone, the change without a cluster is -(z·r) / (the other clusters' z·z), for its residuals r.
func TestComparisonAllowsForTheLeverageOfClusters(t *testing.T) {
	const groups, size = 12, 10
	random, rows := rand.New(rand.NewPCG(2, 0)), mat.NewDense(groups*size, 3, nil)
	for g := range groups {
		z, effect := math.Exp(random.NormFloat64()/2), random.NormFloat64()
		for k := range size {
			rows.SetRow(g*size+k, []float64{0.9*z + effect + random.NormFloat64(), z, float64(g)})
		}
	}
	y, z := mat.Col(nil, 0, rows), mat.Col(nil, 1, rows)
	slope, effective := floats.Dot(y, z)/floats.Dot(z, z), 0.0
	for g := range groups {
		own := z[g*size:][:size]
		total := floats.Dot(own, y[g*size:][:size]) - slope*floats.Dot(own, own)
		effective += total * total / (floats.Dot(z, z) - floats.Dot(own, own))
	}
	data := msd.FromMatrix(rows, "y", "z", "g")
	data.Cluster = "g"
	larger := statements(t, "larger", "data y: real; given z: real; param b: real; logp = -(y - b * z)^2 / 2")
	c, err := msd.Compare(t.Context(), []*msd.Model{larger, statements(t, "smaller", "data y: real; logp = -y^2 / 2")}, data, msd.Options{})
	require.NoError(t, err)
	require.Equal(t, "larger", c.Best)
	assert.InEpsilon(t, effective, float64(c.Models[0].Effective), 0.01)
}

func TestComparisonSeesTheWeightsOfFarModesInAnyUnits(t *testing.T) {
	var differences []float64
	for _, unit := range []string{"1", "1e5"} {
		data := seededRows(200, "a b", func(r *rand.Rand) []float64 {
			centre := 30 * float64(r.IntN(5)/4)
			return []float64{centre + r.NormFloat64(), centre + r.NormFloat64()}
		})
		data.Bind = map[string]string{"x": "[a, b * " + unit + "]"}
		var models []*msd.Model
		for _, weight := range []string{"0.6", "0.2"} {
			models = append(models, statements(t, weight, "data x: real[2]; const w = "+weight+"; let u = x / [1, "+unit+"]; "+
				"logp = logsumexp([log(1 - w) - sum(u^2) / 2, log(w) - sum((u - 30)^2) / 2])"))
		}
		c, err := msd.Compare(t.Context(), models, data, msd.Options{})
		require.NoError(t, err)
		assert.Equal(t, "0.2", c.Best)
		assert.Less(t, float64(c.PValue), 0.01)
		differences = append(differences, float64(c.Models[1].Difference))
	}
	assert.InEpsilon(t, differences[0], differences[1], 0.15)
}

func TestComparisonTakesTheRowsThatAllModelsHave(t *testing.T) {
	data := normalRows(50, "x")
	data.Bind = map[string]string{"u": "lag(x)", "v": "lag(x, 3)"}
	c, err := msd.Compare(t.Context(), []*msd.Model{
		statements(t, "none", "data x: real; logp = -x^2 / 2"),
		statements(t, "near", "data x: real; given u: real; param v: real; logp = -(x - u - v)^2 / 2"),
		statements(t, "far", "data x: real; given v: real; logp = -(x - v)^2 / 2"),
	}, data, msd.Options{})
	require.NoError(t, err)
	x := mat.Col(nil, 0, data.Matrix)[3:]
	assert.Equal(t, len(x), c.N)
	assert.Equal(t, "none", c.Best)
	assert.InDelta(t, (math.Log(2*math.Pi)+stat.MomentAbout(2, x, 0, nil))/2, float64(c.Models[0].Score), 1e-7)
}

func TestComparisonRefusesAClustersOwnEffect(t *testing.T) {
	data := seededRows(200, "y g", func(r *rand.Rand) []float64 { return []float64{r.NormFloat64(), float64(r.IntN(10))} })
	data.Bind, data.Cluster = map[string]string{"z": "factor(g)"}, "g"
	effects := statements(t, "effects", "data y: real; given z: real[k]; param b: real[k]; logp = -(y - dot(b, z))^2 / 2")
	_, err := msd.Compare(t.Context(), []*msd.Model{effects, statements(t, "none", "data y: real; logp = -y^2 / 2")}, data, msd.Options{})
	assert.ErrorContains(t, err, "b[g=1] rests on only one or two clusters")
}

func TestComparisonRefusesOtherObservations(t *testing.T) {
	data := normalRows(20, "x y")
	for other, reason := range map[string]string{"data y: real; logp = -y^2": "different observations", "data x: angle; logp = cos(x)": "same domain"} {
		_, err := msd.Compare(t.Context(), []*msd.Model{statements(t, "a", "data x: real; logp = -x^2"), statements(t, "b", other)}, data, msd.Options{})
		assert.ErrorContains(t, err, reason)
	}
}

// With a tiny β the posterior is the prior, whose means show that each type's chart has its Jacobian.
func TestPosteriorOfEachTypeFollowsItsPrior(t *testing.T) {
	for _, c := range []struct {
		kind, entry, prior string
		mean               []float64
	}{
		{"positive", "a", "2 * log(a) - a", []float64{3}},
		{"interval(0, 2)", "a", "log(a)", []float64{4.0 / 3}},
		{"simplex[3]", "a[1]", "3 * log(a[1])", []float64{4.0 / 6, 1.0 / 6, 1.0 / 6}},
		{"sphere[3]", "a[3]", "2 * a[3]", []float64{0, 0, 1/math.Tanh(2) - 0.5}},
		{"spd[2]", "a[1, 1]", "-trace(a) / 2", []float64{3, 0, 0, 3}},
		{"angle", "sin(a)", "2 * cos(a - 2.5)", []float64{2.5}},
	} {
		model := statements(t, "m", "data x: real; method = sm; param a: "+c.kind+"; logp = -(x - exp(-"+c.entry+"^2))^2; prior = "+c.prior)
		p, err := model.Posterior(t.Context(), normalRows(30, "x"), msd.PosteriorOptions{Beta: 1e-12, Draws: 2000}, msd.Options{})
		if !assert.NoError(t, err, c.kind) {
			continue
		}
		for k, want := range c.mean {
			assert.InDelta(t, want, p.Mean["a"].Data[k], 4*p.SD["a"].Data[k]/math.Sqrt(p.BulkESS["a"].Data[k]), c.kind)
		}
	}
}

func TestPosteriorOfALikelihoodIsBayess(t *testing.T) {
	data := seededRows(12, "x", func(r *rand.Rand) []float64 { return []float64{float64(r.IntN(3))} })
	model := statements(t, "m", "data x: count; param rate: positive; logp = x * log(rate) - lgamma(x + 1); prior = log(rate) - 3 * rate")
	p, err := model.Posterior(t.Context(), data, msd.PosteriorOptions{Beta: 1}, msd.Options{})
	require.NoError(t, err)
	want := distuv.Gamma{Alpha: 2 + floats.Sum(mat.Col(nil, 0, data.Matrix)), Beta: 3 + 12}
	assert.InDelta(t, want.Mean(), p.Mean["rate"].Float(), 0.08*want.StdDev())
	assert.InDeltaSlice(t, []float64{want.Quantile(0.025), want.Quantile(0.975)}, p.Interval["rate"].Data, 0.25*want.StdDev())
}

func TestCalibratedPosteriorHasTheFitsErrorsInAnyUnits(t *testing.T) {
	model := statements(t, "m", "data x: real[2]; param m: real[2]; param s: positive[2]; logp = -sum(((x - m) / s)^2) / 2; method = sm")
	for unit, calibration := range map[string]string{"1": "curvature", "1e4": "normal"} {
		data := normalRows(1000, "a b")
		data.Bind = map[string]string{"x": "[a, b * " + unit + "]"}
		fit, err := model.Fit(t.Context(), data, msd.Options{})
		require.NoError(t, err)
		p, err := model.Posterior(t.Context(), data, msd.PosteriorOptions{}, msd.Options{})
		require.NoError(t, err)
		assert.Equal(t, calibration, p.Calibration)
		for name, stderr := range fit.StdErr {
			assert.InEpsilonSlice(t, stderr.Data, p.SD[name].Data, 0.07, name)
		}
	}
}

// The likelihood of Student's degrees of freedom levels off towards the normal's, which no quadratic shows.
func TestCalibratedPosteriorKeepsTheShapeOfAVagueLoss(t *testing.T) {
	const student = "data x: real; param s: positive; param nu: positive = 5; logp = -(nu + 1) / 2 * log(1 + (x / s)^2 / nu)"
	rank := 0.0
	data := seededRows(200, "x", func(*rand.Rand) []float64 {
		rank++
		return []float64{distuv.StudentsT{Sigma: 1, Nu: 30}.Quantile((rank - 0.5) / 200)}
	})
	_, err := statements(t, "m", student).Posterior(t.Context(), data, msd.PosteriorOptions{Draws: 1000}, msd.Options{})
	assert.ErrorContains(t, err, "does not fall off as nu grows")
}

func TestCalibratedPosteriorOfFewRowsNeedsNoPrior(t *testing.T) {
	const n = 30
	data := normalRows(n, "x")
	model := statements(t, "m", "data x: real; param m: real; param s: positive; logp = -(x - m)^2 / (2 * s^2)")
	p, err := model.Posterior(t.Context(), data, msd.PosteriorOptions{}, msd.Options{})
	require.NoError(t, err)
	mean, sd := stat.MeanStdDev(mat.Col(nil, 0, data.Matrix), nil)
	margin := distuv.StudentsT{Sigma: sd / math.Sqrt(n), Nu: n - 1}.Quantile(0.975)
	assert.InDeltaSlice(t, []float64{mean - margin, mean + margin}, p.Interval["m"].Data, 0.2*margin)
	assert.Equal(t, "normal", p.Calibration)
	assert.Contains(t, p.Warnings[0], "its quadratic stands for it")
}

func TestQuadraticPosteriorWarnsFarFromTheEstimate(t *testing.T) {
	data := normalRows(100, "a b")
	data.Bind = map[string]string{"x": "[a, b * 1e4]"}
	model := statements(t, "m", "data x: real[2]; param s: positive[2]; logp = -sum((x / s)^2) / 2; method = sm; prior = -1000 * (s[1] - 2)^2")
	p, err := model.Posterior(t.Context(), data, msd.PosteriorOptions{}, msd.Options{})
	require.NoError(t, err)
	assert.Contains(t, strings.Join(p.Warnings, "\n"), "the prior moves s[a] by")
}

func TestImproperPosteriorIsRefused(t *testing.T) {
	for _, text := range []string{
		"param a: real; param b: real; logp = -(x - a - b)^2", "param s: positive; logp = -(x / s)^2 / 2", "param a: real; logp = -(x - a)^2; prior = 1000 * a^2",
	} {
		_, err := statements(t, "m", "data x: real; method = sm; "+text).Posterior(t.Context(), normalRows(10, "x"), msd.PosteriorOptions{Beta: 0.5}, msd.Options{})
		assert.ErrorIs(t, err, msd.ErrNoEstimate, text)
		assert.ErrorContains(t, err, "improper", text)
	}
}
