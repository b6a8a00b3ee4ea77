package modules_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"

	"msd/lang"
	"msd/lang/syntax"
	"msd/plugin"
	"msd/stdlib/functions"
	"msd/stdlib/modules"
	"msd/stdlib/params"
	"msd/symbolic"
)

const x = 0.3

var v = []float64{0.25, 0.75}

func formula(t *testing.T, text string) symbolic.Tensor {
	registry, err := plugin.NewRegistry(slices.Concat(functions.Plugins(), modules.Plugins(), params.Plugins())...)
	require.NoError(t, err)
	file, err := lang.Parse(registry, "m.msd", []byte(`import "densities"; import "diffusions"; import "penalties"
		param x: real; param v: real[2]; const S = [[2, 1], [1, 3]]`))
	require.NoError(t, err)
	expr, err := syntax.ParseExpr("input", text)
	require.NoError(t, err)
	value, err := file.Evaluate(lang.Inputs{}, expr)
	require.NoError(t, err)
	return value
}

func TestValues(t *testing.T) {
	const distance = (3*0.75*0.75 - 2*0.75*1.25 + 2*1.25*1.25) / 5 // of v from (1, 2), squared, where det S = 5
	plane := -math.Log(2 * math.Pi * math.Sqrt(5))
	for text, want := range map[string]float64{
		"normal(x, 1, 2)":                                  distuv.Normal{Mu: 1, Sigma: 2}.LogProb(x),
		"student_t(x, 5, 1, 2)":                            distuv.StudentsT{Nu: 5, Mu: 1, Sigma: 2}.LogProb(x),
		"cauchy(x)":                                        -math.Log(math.Pi * (1 + x*x)),
		"logistic(x, 1, 2)":                                math.Log(distuv.Logistic{Mu: 1, S: 2}.Prob(x)),
		"laplace(x, 1, 2)":                                 distuv.Laplace{Mu: 1, Scale: 2}.LogProb(x),
		"symmetric_bessel(x, 1, 1, 2)":                     distuv.Laplace{Mu: 1, Scale: 2}.LogProb(x),
		"generalized_gamma(x, 2, 1, 2)":                    distuv.Normal{Mu: 1, Sigma: math.Sqrt2}.LogProb(x),
		"exponential(x, 2)":                                distuv.Exponential{Rate: 2}.LogProb(x),
		"gamma(x, 3, 2)":                                   distuv.Gamma{Alpha: 3, Beta: 2}.LogProb(x),
		"weibull(x, 3, 2)":                                 distuv.Weibull{K: 3, Lambda: 2}.LogProb(x),
		"lognormal(x, 1, 2)":                               distuv.LogNormal{Mu: 1, Sigma: 2}.LogProb(x),
		"beta(x, 3, 2)":                                    distuv.Beta{Alpha: 3, Beta: 2}.LogProb(x),
		"multi_normal(v, [1, 2], S)":                       plane - distance/2,
		"multi_normal_precision(v, [1, 2], inv(S))":        plane - distance/2,
		"multi_student_t(v, 4, [1, 2], S)":                 plane - 3*math.Log1p(distance/4),
		"dirichlet(v, [2, 5])":                             distuv.Beta{Alpha: 2, Beta: 5}.LogProb(v[0]),
		"dirichlet(v, 3)":                                  distuv.Beta{Alpha: 3, Beta: 3}.LogProb(v[0]),
		"von_mises(x, 1, 2)":                               2*math.Cos(x-1) - math.Log(2*math.Pi*2.279585302336067), // I₀(2)
		"von_mises_fisher([0, 0.6, 0.8], [0, 1, 0], 4)":    2.4 - math.Log(math.Pi*math.Sinh(4)),
		"von_mises_fisher([0, 0.6, 0.8], [0, 4, 0])":       2.4 - math.Log(math.Pi*math.Sinh(4)),
		"von_mises_fisher([0, 0.6, 0.8], [0, 0, x - 0.3])": -math.Log(4 * math.Pi),
		"bingham(4 * v, S)":                                35,
		"gaussian_graphical(4 * v, S, [1, 2])":             -10.5,
		"power_graphical(4 * v, S, 1, 1, 0)":               math.Log(3) - 17.5,
		"power_graphical(4 * v, S, 1, 1, 2)":               -13.5,
		"ising([1, 1], S, 2)":                              5,

		"decaying(v, 1, [3.25, 4.75], 5)": 0.5, "decaying_each(v, 2, 0, 0.25)[2]": 0.1, "sum(capped(v, 0.36, 0.5))": 1.1,
		"soft_capped(x, 2)": 2 * math.Tanh(x/2), "growing(v, 5, 0, 0.25)": 3,

		"lasso(-v, [4, 2])": 2.5, "graph_lasso(-S, v)": 0.375, "unit_free(0 * v, [4, 3])[2]": 3, "unit_free(v, [4, 3], 0.5)[2]": 1.5,

		"gaussian(v, 0, [0.25, 0.5])": math.Exp(-3.25 / 2), "imq(v, 0, 0.25, beta = 2)": 1.0 / 121,
		"log2(x)": math.Log2(x), "log10(x)": math.Log10(x), "sigmoid(logit(x))": x, "atanh(x)": math.Atanh(x),
		"softmax(1000 + log(v))[2]": 0.75, "normal_cdf(x)": distuv.UnitNormal.CDF(x),
		"atan2(x, 1)": math.Atan2(x, 1), "atan2(-x, -1)": math.Atan2(-x, -1), "atan2(-1, -x)": math.Atan2(-1, -x), "atan2(x, 0)": math.Pi / 2,
	} {
		assert.InDelta(t, want, symbolic.Evaluate(formula(t, text), symbolic.Values{"x": {x}, "v": v})[0], 1e-12, text)
	}
}

func TestBesselDensityIsNormalised(t *testing.T) {
	density, mass := symbolic.NewEvaluator(formula(t, "exp(symmetric_bessel(x, 2.2, 0, 0.5))")), 0.0
	for k := -2000; k <= 2000; k++ {
		mass += 0.01 * density.Run(symbolic.Values{"x": {0.01 * float64(k)}})[0][0]
	}
	assert.InDelta(t, 1, mass, 1e-8)
}
