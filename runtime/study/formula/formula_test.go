package formula

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"msd/diag"
)

func scope() *Scope {
	s := NewScope().Fork(rand.New(rand.NewPCG(1, 2)))
	s.Set("beta", Value{Data: []float64{3}})
	s.Set("K", Value{Shape: []int{2, 2}, Data: []float64{4, 1, 1, 2}})
	return s
}

func run(text string) (Value, error) {
	f, err := Compile(diag.Option("generate"), text, true)
	if err != nil {
		return Value{}, err
	}
	return scope().Run(f)
}

func TestValues(t *testing.T) {
	for text, want := range map[string][]float64{
		"1 / 2":                       {0.5},
		"[-1 % 3, 2.5 % 2]":           {2, 0.5},
		"1..2 * 2 | sum()":            {10},
		"-2^2":                        {-4},
		"K[2][2] + K[1][2]":           {3},
		"0..2":                        {0, 1, 2},
		"seq(0, 0.3, 0.1)":            {0, 0.1, 0.2, 0.3},
		"seq(3, 1, -1)":               {3, 2, 1},
		"map(1..2, 10^#)":             {10, 100},
		"let a = beta; a > 2 ? a : 0": {3},
		"dot(K[1], [1, log(1)])":      {4},
		"[beta > 2, max(1, 2, 3)]":    {1, 3},
	} {
		v, err := run(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, v.Data, text)
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "empty",
		"4 // 2":                    "comment",
		"norml()":                   `did you mean "normal"`,
		"now()":                     "no function",
		"bet + 1":                   `did you mean "beta"`,
		"log(8, 2)":                 "write log(x)",
		"t()":                       "t(nu, mu = 0, sigma = 1)",
		"gamma(0)":                  "shape in gamma(shape, rate = 1) must be positive",
		"normal(K[1])":              "not a list",
		"bernoulli(2)":              "must be finite",
		"log(-1)":                   "must be finite",
		"K[0]":                      "from 1 to 2",
		"K[1:2]":                    "slice",
		"'a'":                       "not a number",
		"[1, [2]]":                  "same size",
		"seq(0, 1, 0)":              "do not lead",
		"1..1000000000":             "memory budget",
		"multi_normal([0], [[-1]])": "positive definite",
	} {
		_, err := run(text)
		assert.ErrorContains(t, err, want, text)
	}
	_, err := Compile(diag.Option("rows"), "normal()", false)
	assert.ErrorContains(t, err, "only Generate")
}

func TestMomentsOfDraws(t *testing.T) {
	const n = 20_000
	for text, want := range map[string][2]float64{ // mean and variance
		"normal(1, 2)":                 {1, 4},
		"lognormal(0, 0.5)":            {math.Exp(0.125), (math.Exp(0.25) - 1) * math.Exp(0.25)},
		"uniform(2, 8)":                {5, 3},
		"t(10, 1, 2)":                  {1, 5},
		"abs(cauchy(0, 2)) < 2":        {0.5, 0.25},
		"laplace(1, 2)":                {1, 8},
		"logistic(1, 2)":               {1, 4 * math.Pi * math.Pi / 3},
		"exponential(2)":               {0.5, 0.25},
		"weibull(2, 3)":                {1.5 * math.SqrtPi, 9 * (1 - math.Pi/4)},
		"gamma(0.6, 2)":                {0.3, 0.15},
		"chisq(3)":                     {3, 6},
		"beta(beta, 1)":                {0.75, 0.0375},
		"bernoulli(0.2)":               {0.2, 0.16},
		"choice([0, 3, 6])":            {3, 6},
		"dirichlet([3, 0.5, 0.5])[1]":  {0.75, 0.0375},
		"sum(multi_normal([1, 2], K))": {3, 8},
	} {
		f, err := Compile(diag.Option("generate"), text, true)
		require.NoError(t, err, text)
		s, draws := scope(), make([]float64, n)
		for k := range draws {
			v, err := s.Run(f)
			require.NoError(t, err, text)
			draws[k] = v.Data[0]
		}
		mean, variance := stat.MeanVariance(draws, nil)
		assert.InDelta(t, want[0], mean, 4*math.Sqrt(want[1]/n), text)
		assert.InEpsilon(t, want[1], variance, 0.08, text)
	}
}
