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
	"gonum.org/v1/gonum/stat/distuv"

	"msd"
)

// drawRows returns n rows from a seeded generator.
func drawRows(seed uint64, n int, row func(*rand.Rand) []float64, names ...string) msd.Data {
	random := rand.New(rand.NewPCG(seed, 0))
	var entries []float64
	for range n {
		entries = append(entries, row(random)...)
	}
	return msd.FromMatrix(mat.NewDense(n, len(entries)/n, entries), names...)
}

// roundedNormal is 0 in a twelfth of the rows.
func roundedNormal(random *rand.Rand) float64 { return math.Round(5*random.NormFloat64()) / 5 }

// sparseProportions has a 0 in a sixth of its entries.
func sparseProportions(random *rand.Rand) []float64 {
	counts := []float64{float64(random.IntN(6)), float64(random.IntN(6)), float64(random.IntN(6))}
	counts[random.IntN(3)] += 1 + 10*random.Float64()
	floats.Scale(1/floats.Sum(counts), counts)
	return counts
}

func sameEstimate(t *testing.T, want, got *msd.Fit, what string) {
	t.Helper()
	for name, value := range want.Estimate {
		agree(t, what+": "+name, value.Data, got.Estimate[name].Data, 1e-5, largest(want.StdErr[name].Data))
		agree(t, what+": the error of "+name, want.StdErr[name].Data, got.StdErr[name].Data, 1e-4, 0)
	}
}

// Each model is fitted as the first of its formulas, in which nothing cancels, and as the others.
func TestFitsAtSingularPoints(t *testing.T) {
	const sinc = "prod(cos(x / 2^(1..30)))" // by Viète
	line := drawRows(1, 200, func(r *rand.Rand) []float64 { return []float64{roundedNormal(r)} })
	plane := drawRows(2, 200, func(r *rand.Rand) []float64 { return []float64{roundedNormal(r) / 2, math.Round(r.NormFloat64()) / 2} })
	doses := drawRows(3, 80, func(r *rand.Rand) []float64 {
		z := float64(r.IntN(6)) / 2
		return []float64{5*z*z/(1+z*z) + 0.3*r.NormFloat64(), z}
	}, "y", "z")
	waits := drawRows(4, 200, func(r *rand.Rand) []float64 { return []float64{(math.Pow(r.Float64(), -0.3) - 1) / 0.3} })
	for _, c := range []struct {
		data     msd.Data
		head     string
		formulas []string
	}{
		{line, "data x: real\nparam a: real\nparam b: real\nlogp = -a * x^2 + b * ", []string{sinc, "sin(x) / x", "where(x == 0, 1, sin(x) / x)"}},
		{plane, "data x: real[2]\nparam a: real\nparam b: real\nlogp = -a * dot(x, x) + b * ",
			[]string{"prod(cos(norm(x) / 2^(2..30)))^2 / 2", "(1 - cos(norm(x))) / dot(x, x)"}},
		{plane, "data x: real[2]\nparam a: real\nparam b: real\nlogp = -a * dot(x, x) + b * ",
			[]string{"sum(prod(cos(x[j] / 2^(1..30))) for j in 1..2)", "sum(sin(x) / x)"}},
		{doses, "data y: real\ngiven z: positive\nparam top: real\nparam c: positive\nparam h: positive\nparam s: positive\nfn f(m) = -(y - top * m)^2 / (2 * s^2)\nlogp = ",
			[]string{"f(sigmoid(h * log((z + 1e-100) / c)))", "f(1 / (1 + (c / z)^h))", "f(1 - (c / z)^h / (1 + (c / z)^h))", "f(z^h / (c^h + z^h))"}},
		{waits, "data x: positive\nparam s: positive\n", []string{
			"param xi: positive\nlogp = -(1 + 1 / xi) * log1p(xi * x / s)",
			"param xi: real = 0\nlogp = -(1 + 1 / xi) * log(1 + xi * x / s)",
			"param xi: real = 0\nlogp = where(xi == 0, -x / s, -(1 + 1 / xi) * log1p(xi * x / s))",
		}},
		{drawRows(5, 150, sparseProportions), "data u: simplex[3]\nparam b: real[3]\n", []string{
			"logp = dot(b, log(u))",
			"logp = dot(b, log(u))\ndiffusion = diag(u) - outer(u, u)",
			"logp = b[1] * log(u[1]) + b[2] * log(u[2]) + b[3] * log(1 - u[1] - u[2])",
		}},
	} {
		for _, method := range []string{"dsm", "dksd", ""} {
			if method == "" && c.data.Matrix == plane.Matrix {
				continue // These rows are too far from the model for the default to fit quickly.
			}
			t.Run(c.formulas[1]+"/"+method, func(t *testing.T) {
				options := msd.Options{Method: method}
				if method == "dksd" {
					options.Statistic = "v"
				}
				want := fitText(t, c.head+c.formulas[0], c.data, options)
				for _, formula := range c.formulas[1:] {
					sameEstimate(t, want, fitText(t, c.head+formula, c.data, options), formula)
				}
			})
		}
	}
}

// The terms of score matching have no limit at these rows, but the default needs only that of logp.
func TestDefaultAtARootOfLogP(t *testing.T) {
	data := drawRows(9, 300, func(r *rand.Rand) []float64 { return []float64{math.Round(10*(r.ExpFloat64()-r.ExpFloat64())) / 10} })
	for _, logp := range []string{"-(SIZE / s)^b", "-SIZE / s - b * x^2 * log(SIZE) / (1 + x^4)"} {
		fit := func(size string) *msd.Fit {
			return fitText(t, "data x: real\nparam s: positive\nparam b: real = 1\nlogp = "+strings.ReplaceAll(logp, "SIZE", size), data, msd.Options{})
		}
		sameEstimate(t, fit("(abs(x) + 1e-100)"), fit("abs(x)"), logp)
	}
}

// For p = |d|^beta exp(-‖x‖² / 2) with d = x₁ - x₂, score matching gives beta = 1 + 1 / (2 mean(d⁻²)).
func TestLogGas(t *testing.T) {
	model, err := msd.Compile("model.msd", "data x: real[2]\nparam beta: positive\nlogp = beta * log(abs(x[1] - x[2])) - dot(x, x) / 2")
	require.NoError(t, err)
	const n = 1000
	for _, beta := range []float64{0.3, 0.6, 2, 4} {
		inverseSquares := 0.0
		data := drawRows(6, n, func(r *rand.Rand) []float64 {
			d, sum := math.Sqrt(2*distuv.ChiSquared{K: beta + 1, Src: r}.Rand()), math.Sqrt2*r.NormFloat64()
			inverseSquares += 1 / (d * d) / n
			return []float64{(sum + d) / 2, (sum - d) / 2}
		})
		fit, err := model.Fit(t.Context(), data, msd.Options{Method: "sm"})
		if beta < 1 {
			assert.ErrorContains(t, err, "sm would drop a term", beta)
		} else if assert.NoError(t, err, beta) {
			assert.InEpsilon(t, 1+1/(2*inverseSquares), fit.Estimate["beta"].Float(), 1e-9)
			assert.Equal(t, beta < 3, len(fit.Warnings) > 0, "the terms have a variance for beta > 3: %v", fit.Warnings)
		}
	}
}

func TestPolesThatTheDensityDoesNotHide(t *testing.T) {
	data := drawRows(7, 100, func(r *rand.Rand) []float64 { return []float64{r.NormFloat64()} })
	for _, term := range []string{"log(abs(x))", "log(abs(x)) / 2", "-sqrt(abs(x))", "where(x > 0, 3 * log(x), 0)", "1 / x^3"} {
		model, err := msd.Compile("model.msd", "data x: real\nparam a: positive\nlogp = -a * x^2 + "+term)
		require.NoError(t, err)
		_, err = model.Fit(t.Context(), data, msd.Options{Method: "sm"})
		assert.ErrorContains(t, err, "biased", term)
	}
}
