package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd"
)

const gaussian = "data x: real\nparam mu: real\nparam sigma: positive\nlogp = -((x - mu) / sigma)^2 / 2\n"

func draw(n int, one func(*rand.Rand) float64) []float64 {
	random, x := rand.New(rand.NewPCG(1, 2)), make([]float64, n)
	for i := range x {
		x[i] = one(random)
	}
	return x
}

// stretched draws from tails.msd, at mu = 3 and sigma = 2.
func stretched(random *rand.Rand) float64 {
	u := random.NormFloat64()
	return 3 + 2*u*math.Exp(0.1*u*u)
}

func tails(t *testing.T) string {
	source, err := os.ReadFile("tails.msd")
	require.NoError(t, err)
	return string(source)
}

func fit(t *testing.T, source string, x []float64, options msd.Options) *msd.Fit {
	model, err := msd.Compile("model.msd", source, plugins...)
	require.NoError(t, err)
	result, err := model.Fit(t.Context(), msd.FromMatrix(mat.NewVecDense(len(x), x)), options)
	require.NoError(t, err)
	return result
}

// recovers checks that an estimate is within three standard errors of the truth, and that those are small.
func recovers(t *testing.T, result *msd.Fit, name string, truth float64) {
	t.Helper()
	stderr := result.StdErr[name].Float()
	assert.Less(t, stderr, 0.05*truth, name)
	assert.InDelta(t, truth, result.Estimate[name].Float(), 3*stderr, name)
}

func TestFunction(t *testing.T) {
	for _, w := range []float64{1e-300, 1e-8, 0.3, 1, 2.5, 40, 700} {
		assert.InEpsilon(t, w, lambertw(w*math.Exp(w)), 1e-14)
	}
	result := fit(t, tails(t), draw(20_000, stretched), msd.Options{Method: "sm"})
	recovers(t, result, "mu", 3)
	recovers(t, result, "sigma", 2)
}

func TestFunctionInGeneratedCode(t *testing.T) {
	model, err := msd.Open("tails.msd", plugins...)
	require.NoError(t, err)
	generated, err := model.Generate(t.Context(), "tails", msd.Data{}, msd.Options{Method: "sm"})
	require.NoError(t, err)
	assert.Contains(t, string(generated.Source), "func lambertw(x float64) float64 {")
}

func TestKernel(t *testing.T) {
	// For the Gaussian of variance 1, the estimate is the mean of x over pairs, weighted by the kernel.
	x, sum, weight := draw(200, stretched), 0.0, 0.0
	for i := range x {
		for j := range i {
			k := 1 / (1 + math.Log1p((x[i]-x[j])*(x[i]-x[j])/4))
			sum, weight = sum+k*(x[i]+x[j])/2, weight+k
		}
	}
	const source = "data x: real\nparam mu: real\nlogp = -(x - mu)^2 / 2\nkernel(u, v) = inverse_log(u, v, scale = 2)"
	assert.InEpsilon(t, sum/weight, fit(t, source, x, msd.Options{}).Estimate["mu"].Float(), 1e-8)

	result := fit(t, tails(t), draw(2000, stretched), msd.Options{})
	assert.Equal(t, "dksd", result.Method)
	recovers(t, result, "mu", 3)
	recovers(t, result, "sigma", 2)
}

func TestDomain(t *testing.T) {
	const pareto = "data x: above(10)\nparam alpha: positive\nlogp = -(alpha + 1) * log(x)"
	x := draw(5000, func(random *rand.Rand) float64 { return 10 * math.Exp(random.ExpFloat64()/2.5) })
	top, bottom := 0.0, 0.0 // the loss is (α + 1)² (1 - a/x)² - 2 (α + 1) (1 - a²/x²)
	for _, x := range x {
		top, bottom = top+1-100/(x*x), bottom+(1-10/x)*(1-10/x)
	}
	result := fit(t, pareto, x, msd.Options{Method: "dsm"})
	assert.InEpsilon(t, top/bottom-1, result.Estimate["alpha"].Float(), 1e-8)
	recovers(t, result, "alpha", 2.5)

	logs := 0.0 // maximum likelihood's estimate is n / Σ log(x / a)
	for _, x := range x {
		logs += math.Log(x / 10)
	}
	assert.InEpsilon(t, float64(len(x))/logs, fit(t, pareto, x, msd.Options{}).Estimate["alpha"].Float(), 1e-5)

	model, err := msd.Compile("model.msd", pareto, plugins...)
	require.NoError(t, err)
	_, err = model.Fit(t.Context(), msd.FromMatrix(mat.NewVecDense(3, []float64{11, 9, 12})), msd.Options{})
	assert.ErrorContains(t, err, "above(10)")
}

func TestEstimator(t *testing.T) {
	x := draw(5000, func(random *rand.Rand) float64 { return 3 + 2*random.NormFloat64() })
	result := fit(t, gaussian, x, msd.Options{Method: "huber"})
	recovers(t, result, "mu", 3)
	recovers(t, result, "sigma", 2)

	for i := range 250 {
		x[i] = 100
	}
	assert.Greater(t, fit(t, gaussian, x, msd.Options{Method: "sm"}).Estimate["mu"].Float(), 7.0)
	recovers(t, fit(t, gaussian, x, msd.Options{Method: "huber"}), "mu", 3)
}

func TestOptimizer(t *testing.T) {
	// Score matching gives a Gaussian the sample's mean and standard deviation.
	x := draw(1000, stretched)
	mean, sd := stat.PopMeanStdDev(x, nil)
	result := fit(t, gaussian, x, msd.Options{Optimizer: "spectral", Start: map[string]string{"mu": "1", "sigma": "5"}})
	assert.Equal(t, "spectral", result.Solver)
	assert.InEpsilon(t, mean, result.Estimate["mu"].Float(), 1e-5)
	assert.InEpsilon(t, sd, result.Estimate["sigma"].Float(), 1e-5)
}

func TestParamType(t *testing.T) {
	const mixture = "data x: real\nparam s: %s\nlogp = logsumexp(-(x / s)^2 / 2 - log(s))"
	x := draw(20_000, func(random *rand.Rand) float64 { return random.NormFloat64() * []float64{1, 4}[random.IntN(2)] })
	result := fit(t, fmt.Sprintf(mixture, "increasing[2]"), x, msd.Options{})
	assert.InEpsilonSlice(t, []float64{1, 4}, result.Estimate["s"].Data, 0.1)

	// Inside the type, the constraint changes neither the estimate nor its standard errors.
	free := fit(t, fmt.Sprintf(mixture, "positive[2] = [1, 4]"), x, msd.Options{})
	assert.InEpsilonSlice(t, free.Estimate["s"].Data, result.Estimate["s"].Data, 1e-5)
	assert.InEpsilonSlice(t, free.StdErr["s"].Data, result.StdErr["s"].Data, 1e-4)

	model, err := msd.Compile("model.msd", fmt.Sprintf(mixture, "increasing[2] = [2, 1]"), plugins...)
	require.NoError(t, err)
	_, err = model.Fit(t.Context(), msd.FromMatrix(mat.NewVecDense(len(x), x)), msd.Options{})
	assert.ErrorContains(t, err, "the start of s must be positive and increasing")
}
