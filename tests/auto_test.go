package tests

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat"

	"msd"
)

// drawnRows returns n rows of a simulation.
func drawnRows(n int, draw func(*rand.Rand) []float64) *mat.Dense {
	random := rand.New(rand.NewPCG(1, 1))
	var values []float64
	for range n {
		values = append(values, draw(random)...)
	}
	return mat.NewDense(n, len(values)/n, values)
}

// assertNear checks an entry against maximum likelihood's estimate, to within a share of its standard error, and that error.
func assertNear(t *testing.T, fit *msd.Fit, name string, entry int, estimate, stderr, share float64) {
	t.Helper()
	assert.InDelta(t, estimate, fit.Estimate[name].Data[entry], share*stderr, name)
	assert.InEpsilon(t, stderr, fit.StdErr[name].Data[entry], 0.2, name)
}

func TestDefaultIsMaximumLikelihoodInOneDimension(t *testing.T) {
	const n = 2001
	x := drawn(1, n, func(r *rand.Rand) float64 { return math.Exp(1 + 2*r.NormFloat64()) })
	logs := make([]float64, n)
	for k := range x {
		logs[k] = math.Log(x[k])
	}
	mean, sd := stat.PopMeanStdDev(logs, nil)
	fit := fitText(t, "data x: positive; param m: real; param s: positive; logp = -log(x) - ((log(x) - m) / s)^2 / 2", column(x), msd.Options{})
	assert.Equal(t, "maximum likelihood, by quadrature", fit.Note)
	assertNear(t, fit, "m", 0, mean, sd/math.Sqrt(n), 0.01)
	assertNear(t, fit, "s", 0, sd, sd/math.Sqrt(2*n), 0.01)

	x = slices.Sorted(slices.Values(drawn(2, n, laplace)))
	b := floats.Distance(x, slices.Repeat([]float64{x[n/2]}, n), 1) / n
	fit = fitText(t, "data x: real; param m: real; param b: positive; logp = -abs(x - m) / b", column(x), msd.Options{})
	assertNear(t, fit, "m", 0, x[n/2], b/math.Sqrt(n), 0.3)
	assertNear(t, fit, "b", 0, b, b/math.Sqrt(n), 0.05)
}

// An exponential density above 1 has the rate 1 / (mean - 1), even if the rows are sparse near its edge.
func TestDefaultIntegratesUpToTheEdgeOfASupport(t *testing.T) {
	const n = 50_000
	x := drawn(1, n, func(r *rand.Rand) float64 { return 1 + r.ExpFloat64() + r.ExpFloat64() })
	mean, sd := stat.MeanStdDev(x, nil)
	rate := 1 / (mean - 1)
	fit := fitText(t, "data x: real; param rate: positive; support = x - 1; logp = -rate * x", column(x), msd.Options{})
	assertNear(t, fit, "rate", 0, rate, rate*rate*sd/math.Sqrt(n), 0.01)
}

// The components do not overlap, so maximum likelihood's weight is the share of the rows.
func TestDefaultFindsTheWeightsOfFarComponents(t *testing.T) {
	const n, share = 1000, 0.3
	for source, near := range map[string]float64{
		"data x: real; param w: interval(0, 1); param m: positive; logp = log(w * exp(-(x - m)^2 / 2) + (1 - w) * exp(-x^2 / 2))":                                0.01,
		"data x: real[2]; param w: interval(0, 1); param m: positive; logp = logsumexp([log(w) - sum((x - m)^2) / 2, log1p(-w) - sum(x^2) / 2])":                 1,
		"given z: real; data x: real; param w: interval(0, 1); param m: positive; logp = logsumexp([log(w) - (x - m * z)^2 / 2, log1p(-w) - (x + m * z)^2 / 2])": 0.3,
	} {
		row := 0
		rows := drawnRows(n, func(r *rand.Rand) []float64 {
			row++
			centre, z := 0.0, 1+r.Float64()
			if row <= share*n {
				centre = 24
			}
			switch source[:13] {
			case "data x: real;":
				return []float64{centre + r.NormFloat64()}
			case "data x: real[":
				return []float64{centre + r.NormFloat64(), centre + r.NormFloat64()}
			}
			return []float64{z, (2*centre-24)*z + r.NormFloat64()}
		})
		names := map[string][]string{"given z: real": {"z", "x"}}[source[:13]]
		assertNear(t, fitText(t, source, msd.FromMatrix(rows, names...), msd.Options{}), "w", 0, share, math.Sqrt(share*(1-share)/n), near)
	}
}

const multivariateT = "data x: real[2]; param m: real[2]; param s: positive[2]; logp = -3.5 * log1p(sum(((x - m) / s)^2) / 5)"

func heavyPair(r *rand.Rand) []float64 {
	scale := 1 / math.Sqrt(r.ExpFloat64()+r.ExpFloat64()+math.Pow(r.NormFloat64(), 2)/2) * math.Sqrt(2.5)
	return []float64{scale * r.NormFloat64(), 3 + scale*r.NormFloat64()}
}

func TestDefaultDoesNotDependOnUnits(t *testing.T) {
	rows := drawnRows(500, heavyPair)
	plain := fitText(t, multivariateT, msd.FromMatrix(rows), msd.Options{})
	rows.Mul(mat.DenseCopyOf(rows), mat.NewDiagDense(2, []float64{1e6, 1}))
	scaled := fitText(t, multivariateT, msd.FromMatrix(rows), msd.Options{})
	for _, name := range []string{"m", "s"} {
		for entry, unit := range []float64{1e6, 1} {
			assertNear(t, scaled, name, entry, unit*plain.Estimate[name].Data[entry], unit*plain.StdErr[name].Data[entry], 0.5)
		}
	}
}

func TestDefaultSaysWhereItStopped(t *testing.T) {
	x := column(drawn(1, 300, func(r *rand.Rand) float64 { return r.NormFloat64() / r.NormFloat64() }))
	for source, note := range map[string]string{
		"data x: real; param m: real; param s: positive; logp = -((x - m) / s)^2": "dsm, which is maximum likelihood for this model",
		"data x: real; param m: real; logp = -log1p((x - m)^2); penalty = m^2":    "stopped at dsm, since the model has a penalty",
		"data x: real; param m: real; logp = -0.3 * log1p((x - m)^2)":             "stopped at dsm, since the density cannot be normalised by quadrature",
	} {
		fit, named := fitText(t, source, x, msd.Options{}), fitText(t, source, x, msd.Options{Method: "dsm"})
		assert.Equal(t, note, fit.Note)
		assert.Equal(t, named.Estimate, fit.Estimate)
	}
}

func TestDefaultSumsOverCounts(t *testing.T) {
	x := slices.Concat(make([]float64, 40), slices.Repeat([]float64{58, 60, 62}, 20))
	fit := fitText(t, "data x: count; param p: interval(0, 1); param l: positive; "+
		"logp = log(where(x == 0, p, 0) + (1 - p) * exp(x * log(l) - l - lgamma(x + 1)))", column(x), msd.Options{})
	assertNear(t, fit, "p", 0, 0.4, math.Sqrt(0.4*0.6/100), 0.01)
	assert.InDelta(t, 60, fit.Estimate["l"].Float(), 1e-3)
}

func TestFrequenciesNeedNoStart(t *testing.T) {
	rows := drawnRows(400, func(r *rand.Rand) []float64 {
		z := 500 * r.Float64()
		return []float64{z, 7 + 2*math.Sin(2*math.Pi*z/12+4) + math.Cos(z/7) + r.NormFloat64()}
	})
	fit := fitText(t, "given z: real; data x: real; param c: real; param a: real[3]; param period: positive[2]; param phase: angle; "+
		"logp = -(x - c - a[1] * sin(2 * pi * z / period[1] + phase) - a[2] * cos(2 * pi * z / period[2]) - a[3] * sin(2 * pi * z / period[2]))^2",
		msd.FromMatrix(rows, "z", "x"), msd.Options{})
	assert.InEpsilonSlice(t, []float64{12, 14 * math.Pi}, slices.Sorted(slices.Values(fit.Estimate["period"].Data)), 0.01)
}

func TestRobustFitIsLeastSquaresOnTheCleanRows(t *testing.T) {
	const n, spoilt = 600, 30
	for name, spoil := range map[string][]float64{"response": {0, 25}, "covariate": {60, 0}, "wild": {1, 1e9}} {
		t.Run(name, func(t *testing.T) {
			rows := drawnRows(n, func(r *rand.Rand) []float64 {
				z := r.NormFloat64()
				return []float64{z, 1 + 2*z + r.NormFloat64()}
			})
			for row := range spoilt {
				rows.SetRow(row, spoil)
			}
			intercept, slope := stat.LinearRegression(mat.Col(nil, 0, rows)[spoilt:], mat.Col(nil, 1, rows)[spoilt:], nil, false)
			fit := fitText(t, "given z: real; data x: real; param a: real; param b: real; param s: positive; logp = -((x - a - b * z) / s)^2 / 2",
				msd.FromMatrix(rows, "z", "x"), msd.Options{Robust: true})
			assertNear(t, fit, "a", 0, intercept, 1/math.Sqrt(n-spoilt), 0.3)
			assertNear(t, fit, "b", 0, slope, 1/math.Sqrt(n-spoilt), 0.3)
			assert.InDelta(t, spoilt, len(fit.Discounted), 1)
			assert.Equal(t, "row 1", fit.Discounted[0])
		})
	}
}

func TestRobustNeedsTheDefaultMethod(t *testing.T) {
	model, err := msd.Compile("model.msd", multivariateT)
	require.NoError(t, err)
	_, err = model.Fit(t.Context(), msd.FromMatrix(drawnRows(50, heavyPair)), msd.Options{Method: "sm", Robust: true})
	assert.ErrorContains(t, err, `use Method: "auto"`)
}

// A generalised Pareto with ξ = -1/4 ends at 4 s. Its information gives the errors s √(2 (1 + ξ) / n) and (1 + ξ) / √n.
func TestDefaultFindsAnEndOfTheSupport(t *testing.T) {
	const n, s, xi = 2000, 30, -0.25
	x := column(drawn(1, n, func(r *rand.Rand) float64 { return s * math.Expm1(xi*r.ExpFloat64()) / xi }))
	fit := fitText(t, "data x: positive; param s: positive; param xi: real; support = 1 + xi * x / s; logp = -(1 + 1 / xi) * log1p(xi * x / s)", x, msd.Options{})
	assertNear(t, fit, "s", 0, s, s*math.Sqrt(2*(1+xi)/n), 3)
	assertNear(t, fit, "xi", 0, xi, (1+xi)/math.Sqrt(n), 3)

	for _, source := range []string{
		"data x: real; param c: real; param s: positive; support = x > c; logp = -((x - c) / s)^2",
		"data x: positive; param b: positive; param rate: positive; support = x < b; logp = -rate * x",
	} {
		assert.ErrorContains(t, failure(t, source, x, ""), "the density does not fall to 0 at an end of the support")
	}
}

// A power tests its base, but no row lies where that switches, so the errors are those of the same curve written with exp and log.
func TestASwitchThatNoRowCrossesIsNoKink(t *testing.T) {
	rows := drawnRows(300, func(r *rand.Rand) []float64 {
		z := 5 * r.Float64()
		return []float64{z, 40*math.Pow(6+z, -1.2) + 0.01*r.NormFloat64()}
	})
	const head = "given z: real; data x: real; param a: real = 40; param b: real = 6; param c: real = 1.2; "
	power := fitText(t, head+"logp = -3 * log1p(2000 * (x - a * (b + z)^(-c))^2)", msd.FromMatrix(rows, "z", "x"), msd.Options{})
	smooth := fitText(t, head+"logp = -3 * log1p(2000 * (x - a * exp(-c * log(b + z)))^2)", msd.FromMatrix(rows, "z", "x"), msd.Options{})
	require.NotNil(t, power.StdErr)
	assert.InEpsilon(t, smooth.StdErr["b"].Float(), power.StdErr["b"].Float(), 0.01)
}

// Steps of 1 say next to nothing about counts in the hundreds, so the pilot must come from elsewhere. With k = 1 the counts
// are geometric, and maximum likelihood's means are those of the two groups.
func TestDefaultFitsLargeOverdispersedCounts(t *testing.T) {
	rows := drawnRows(600, func(r *rand.Rand) []float64 {
		z := float64(r.IntN(2))
		return []float64{z, math.Floor(r.ExpFloat64() * (50 + 450*z))}
	})
	fit := fitText(t, "given z: real; data x: count; param a: real; param b: real; param k: positive; let m = exp(a + b * z); "+
		"logp = lgamma(x + k) - lgamma(x + 1) + x * log(m / (m + k))", msd.FromMatrix(rows, "z", "x"), msd.Options{})
	base, gap := stat.LinearRegression(mat.Col(nil, 0, rows), mat.Col(nil, 1, rows), nil, false)
	assertNear(t, fit, "a", 0, math.Log(base), math.Sqrt(1.0/300), 0.3)
	assertNear(t, fit, "b", 0, math.Log1p(gap/base), math.Sqrt(2.0/300), 0.3)
}

// Only q < 0 can be normalised. With k = 1 the counts are geometric, and maximum likelihood has exp(q) = mean / (1 + mean).
func TestDefaultLeavesDensitiesThatCannotBeNormalised(t *testing.T) {
	x := drawn(1, 500, func(r *rand.Rand) float64 { return math.Floor(800 * r.ExpFloat64()) })
	mean := stat.Mean(x, nil)
	fit := fitText(t, "data x: count; param q: real = 0.5; logp = q * x", column(x), msd.Options{})
	assertNear(t, fit, "q", 0, math.Log(mean/(1+mean)), 1/mean/math.Sqrt(500), 0.01)
}

// Yule and Simon's probabilities are rho B(x, rho + 1), so the score equation is 1 / rho + ψ(rho + 1) = the mean of ψ(x + rho + 1).
func TestDefaultSumsAHeavyTailOfCounts(t *testing.T) {
	x := drawn(1, 2000, func(r *rand.Rand) float64 {
		return math.Ceil(-r.ExpFloat64() / math.Log1p(-math.Exp(-r.ExpFloat64()/0.8)))
	})
	fit := fitText(t, "data x: integer(1, inf); param rho: positive; logp = lgamma(x) - lgamma(x + rho + 1)", column(x), msd.Options{})
	rho, mean := fit.Estimate["rho"].Float(), 0.0
	for _, count := range x {
		mean += mathext.Digamma(count+rho+1) / float64(len(x))
	}
	assert.InDelta(t, 1/rho+mathext.Digamma(rho+1), mean, 1e-4)
}

// No chain from these outliers gets back to the other rows.
func TestRobustFitOfSeveralCoordinates(t *testing.T) {
	const n, spoilt = 500, 25
	rows := drawnRows(n, func(r *rand.Rand) []float64 { return []float64{r.NormFloat64(), r.NormFloat64()} })
	for row := range spoilt {
		rows.SetRow(row, []float64{1e30, float64(row)})
	}
	fit := fitText(t, "data x: real[2]; param m: real[2]; param s: positive; logp = -sum((x - m)^2) / s^2 / 2", msd.FromMatrix(rows), msd.Options{Robust: true})
	assertNear(t, fit, "m", 0, stat.Mean(mat.Col(nil, 0, rows)[spoilt:], nil), 1/math.Sqrt(n-spoilt), 0.7)
	assert.InDelta(t, spoilt, len(fit.Discounted), 1)
}

func TestAKinkIsPlacedWhateverTheMesh(t *testing.T) {
	const n = 40_001
	x := slices.Sorted(slices.Values(drawn(3, n, laplace)))
	for seed := range uint64(4) { // which draws the rows that place the mesh
		fit := fitText(t, "data x: real; param m: real; param b: positive; logp = -abs(x - m) / b", column(x), msd.Options{Seed: seed})
		assertNear(t, fit, "m", 0, x[n/2], fit.Estimate["b"].Float()/math.Sqrt(n), 0.01)
	}
}
