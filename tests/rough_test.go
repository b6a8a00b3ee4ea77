package tests

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"msd"
	"msd/internal/modeltest"
)

// drawn returns n seeded draws.
func drawn(seed uint64, n int, draw func(*rand.Rand) float64) []float64 {
	random, x := rand.New(rand.NewPCG(seed, 1)), make([]float64, n)
	for k := range x {
		x[k] = draw(random)
	}
	return x
}

func column(x []float64) msd.Data { return msd.FromMatrix(mat.NewVecDense(len(x), slices.Clone(x))) }

func laplace(r *rand.Rand) float64 { return r.ExpFloat64() - r.ExpFloat64() }

// bessel draws from the density (1 + |x|) exp(-|x|), of smoothness 2.
func bessel(r *rand.Rand) float64 { return laplace(r) + laplace(r) }

func failure(t *testing.T, source string, data msd.Data, method string) error {
	t.Helper()
	model, err := msd.Compile("model.msd", source)
	require.NoError(t, err)
	_, err = model.Fit(t.Context(), data, msd.Options{Method: method})
	return err
}

// The minimum lies on a row, where the gradient jumps.
func TestMinimumOnAKink(t *testing.T) {
	const source = "data x: real; param mu: real; param s: positive; let r = abs(x - mu) / s; logp = log(r^1.5 * besselk(1.5, r))"
	for seed := range uint64(5) {
		for _, draw := range []func(*rand.Rand) float64{bessel, func(r *rand.Rand) float64 { return math.Round(4*bessel(r)) / 4 }} {
			fit := fitText(t, source, column(drawn(seed, 400, draw)), msd.Options{Method: "sm"})
			assert.InDelta(t, 0, fit.Estimate["mu"].Float(), 0.6)
			assert.InDelta(t, 1, fit.Estimate["s"].Float(), 0.2)
		}
	}
}

// With z = x - mu, a row's term is 9z⁴ - 12|z|. The mean of its Hessian is 108 E z², but
// the objective's curvature is less by 24 p(0), which leaves 72 E z².
func TestStandardErrorCountsTheCurvatureInKinks(t *testing.T) {
	const n = 4000
	x := drawn(1, n, func(r *rand.Rand) float64 {
		for {
			if z := 6*r.Float64() - 3; r.Float64() < math.Exp(-math.Pow(math.Abs(z), 3)) {
				return z
			}
		}
	})
	moment := func(k float64) float64 { return math.Gamma((k+1)/3) / math.Gamma(1.0/3) }
	spread := 36*36*moment(6) - 2*36*12*moment(3) + 12*12
	fit := fitText(t, "data x: real; param mu: real; logp = -abs(x - mu)^3", column(x), msd.Options{Method: "sm"})
	assert.InEpsilon(t, math.Sqrt(spread/n)/(72*moment(2)), fit.StdErr["mu"].Float(), 0.1)

	fit = fitText(t, "data x: real; param mu: real; param s: positive; param b: positive; logp = -abs((x - mu) / s)^b", column(x[:400]), msd.Options{Method: "sm"})
	assert.InDelta(t, 3, fit.Estimate["b"].Float(), 1)
}

func TestLaplaceLocationOnRoundedData(t *testing.T) {
	for seed := range uint64(4) {
		x := drawn(seed, 600, func(r *rand.Rand) float64 { return math.Round(3 + 2*laplace(r)) })
		fit := fitText(t, "data x: real; param mu: real; param b: positive; logp = -abs(x - mu) / b", column(x), msd.Options{})
		assert.InDelta(t, 3, fit.Estimate["mu"].Float(), 1e-12)
		assert.InDelta(t, 2, fit.Estimate["b"].Float(), 0.3)
	}
}

// Rows at exactly 0 give what rows beside it do.
func TestExactZerosTakeTheirLimit(t *testing.T) {
	for _, c := range []struct{ method, source string }{
		{"sm", "data x: positive; param a: positive; logp = -a * sqrt(x)"},
		{"sm", "data x: real; param a: positive; logp = 1.5 * log(abs(x)) + log(besselk(1.5, abs(x) / a))"},
		{"ksd", "data x: real; param a: positive; let r = abs(x) / a; logp = log(r^2 * besselk(2, r))"},
	} {
		x := drawn(2, 200, (*rand.Rand).ExpFloat64)
		x[0] = 1e-12
		want := fitText(t, c.source, column(x), msd.Options{Method: c.method})
		x[0] = 0
		got := fitText(t, c.source, column(x), msd.Options{Method: c.method})
		assert.InEpsilon(t, want.Estimate["a"].Float(), got.Estimate["a"].Float(), 1e-5, c.source)
		assert.InEpsilon(t, want.StdErr["a"].Float(), got.StdErr["a"].Float(), 1e-5, c.source)
	}
}

func TestNoEstimateFromNoise(t *testing.T) {
	x := column(drawn(3, 300, laplace))
	faded := fitText(t, "data x: real; param mu: real = 5; logp = -(x - mu)^2 / 2; diffusion = exp(-(x - mu)^2)", x, msd.Options{Method: "dksd"})
	assert.InDelta(t, 0, faded.Estimate["mu"].Float(), 0.3, "a start from which the diffusion reaches no row gives way")
	assert.ErrorContains(t, failure(t, "data x: real; param a: real; param b: real; logp = -abs(x - a - b)", x, "ksd"), "a and b cannot be told apart")

	circle := mat.NewDense(100, 2, nil)
	for row, angle := range modeltest.Normal(1, 1, 100, 0, 1)[0] {
		circle.SetRow(row, []float64{math.Cos(angle), math.Sin(angle)})
	}
	source := "data x: sphere[2]; param a: real; param b: real; logp = a * dot(x, x) + b * x[1]"
	assert.ErrorContains(t, failure(t, source, msd.FromMatrix(circle), "sm"), "a drops out")
}

func TestMixtureWhoseCentresAreFormulas(t *testing.T) {
	for _, unit := range []float64{1, 1e-7} {
		x := column(drawn(4, 300, func(r *rand.Rand) float64 { return unit * (1000 + r.NormFloat64() + float64(4*r.IntN(2)-2)) }))
		for _, gap := range []string{"let d = 2 * s", "param d: positive"} {
			source := "data x: real; param mu: real; param s: positive; logp = logsumexp(-((x - mu - d) / s)^2 / 2, -((x - mu + d) / s)^2 / 2); " + gap
			fit := fitText(t, source, x, msd.Options{})
			assert.InDelta(t, 1000, fit.Estimate["mu"].Float()/unit, 0.3)
			assert.InDelta(t, 1, fit.Estimate["s"].Float()/unit, 0.2)
		}
	}
}

func TestPeakAlongADistantCovariate(t *testing.T) {
	const n = 200
	table := mat.NewDense(n, 2, nil)
	for row, noise := range modeltest.Normal(1, 1, n, 0, 1)[0] {
		z := 10 * float64(row) / n
		table.SetRow(row, []float64{9*math.Exp(-(z-7)*(z-7)/2) + noise, 500 + z})
	}
	source := "data x: real; given z: real; param a: positive; param c: real; param w: positive; logp = -(x - a * exp(-((z - c) / w)^2 / 2))^2 / 2"
	assert.InDelta(t, 507, fitText(t, source, msd.FromMatrix(table, "x", "z"), msd.Options{}).Estimate["c"].Float(), 0.15)
}

func TestDoseOfZeroUnderAPower(t *testing.T) {
	const n = 200
	table := mat.NewDense(n, 2, nil)
	for row, noise := range modeltest.Normal(1, 1, n, 0, 0.2)[0] {
		dose := float64(row % 10)
		table.SetRow(row, []float64{5*dose*dose/(9+dose*dose) + noise, dose})
	}
	source := "data x: real; given z: positive; param top: real; param k: positive; param h: positive; logp = -(x - top * z^h / (k^h + z^h))^2"
	assert.InDelta(t, 2, fitText(t, source, msd.FromMatrix(table, "x", "z"), msd.Options{}).Estimate["h"].Float(), 0.3)
}

func TestRefusesASupportThatOverflowHides(t *testing.T) {
	source := "data x: real; param xi: real = 0.1; logp = -(1 + 1 / xi) * log1p(xi * x) - (1 + xi * x)^(-1 / xi)"
	err := failure(t, source, column(drawn(1, 100, (*rand.Rand).ExpFloat64)), "ksd")
	require.ErrorContains(t, err, "logp does not exist")
	assert.NotErrorIs(t, err, msd.ErrNoEstimate)
}

// The location and the skewness are so correlated that moving them in turns stops short, on the side of the start.
func TestAsymmetricLaplaceIsNotBiasedTowardsItsStart(t *testing.T) {
	const source = "data x: real; param mu: real; param s: positive; param k: positive; let z = (x - mu) / s; logp = -max(z * k, -z / k)"
	const samples = 10
	mean := 0.0
	for seed := range uint64(samples) {
		x := drawn(seed, 400, func(r *rand.Rand) float64 { return r.ExpFloat64()/2 - 2*r.ExpFloat64() })
		mean += fitText(t, source, column(x), msd.Options{}).Estimate["k"].Float() / samples
	}
	assert.InDelta(t, 2.05, mean, 0.18)
}

func TestScaleDeclaredReal(t *testing.T) {
	const logp = "; data x: real; param mu: real; logp = -3 * log1p(((x - mu) / s)^2 / 5)"
	x, options := column(drawn(5, 200, func(r *rand.Rand) float64 { return 300 * bessel(r) })), msd.Options{Method: "ksd"}
	want, got := fitText(t, "param s: positive"+logp, x, options), fitText(t, "param s: real"+logp, x, options)
	assert.InEpsilon(t, want.Estimate["s"].Float(), got.Estimate["s"].Float(), 1e-5)
	assert.Less(t, got.Evaluations, 100)
}

func TestLocationOfACusp(t *testing.T) {
	// |x| = g² for g ~ Gamma(2) has density exp(-√|x|).
	x := column(drawn(1, 300, func(r *rand.Rand) float64 {
		return 3 + math.Copysign(math.Pow(r.ExpFloat64()+r.ExpFloat64(), 2), r.NormFloat64())
	}))
	fit := fitText(t, "data x: real; param mu: real; param s: positive; logp = -sqrt(abs(x - mu) / s)", x, msd.Options{Method: "dksd"})
	assert.EqualValues(t, "v", fit.Settings.Statistic)
	assert.InDelta(t, 3, fit.Estimate["mu"].Float(), 0.8)
	assert.InDelta(t, 1, fit.Estimate["s"].Float(), 0.5)

	fit = fitText(t, "data x: real; param mu: real; param b: positive; logp = -abs(x - mu)^b", x, msd.Options{})
	assert.Less(t, fit.Estimate["b"].Float(), 1.0)
	assert.Nil(t, fit.StdErr)
}

// At smoothness 0.6 the score has no variance, and a few rows near 0 can put the minimum at a scale of millions.
func TestDimpleInAFlatTailIsNoEstimate(t *testing.T) {
	model, err := msd.Open("../examples/paper/bessel.msd")
	require.NoError(t, err)
	refused := 0
	for seed := range uint64(30) {
		x := drawn(seed, 500, func(r *rand.Rand) float64 {
			return math.Sqrt(2*distuv.Gamma{Alpha: 0.6, Beta: 1, Src: r}.Rand()) * r.NormFloat64()
		})
		fit, err := model.Fit(t.Context(), column(x), msd.Options{Set: map[string]string{"s": "0.6", "bandwidth": "5"}})
		if err != nil {
			require.ErrorIs(t, err, msd.ErrNoEstimate)
			refused++
		} else {
			assert.Less(t, fit.Estimate["sigma"].Float(), 200.0)
		}
	}
	assert.InDelta(t, 8, refused, 7)
}
