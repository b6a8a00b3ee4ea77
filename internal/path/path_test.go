package path_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"msd/internal/diagnose"
	"msd/internal/modeltest"
	"msd/internal/path"
)

func TestGridStartsWhereEverythingIsZero(t *testing.T) {
	// The slope at 0 is -2 (3, -2, 0.4, -0.3).
	for penalty, top := range map[string]float64{
		"lambda * sum(abs(mu))":   6,
		"lambda^2 * sum(abs(mu))": math.Sqrt(6),
		"lambda * norm(mu)":       2 * math.Sqrt(13.25),
	} {
		source := means + "const lambda = 1\npenalty = " + penalty
		trace := follow(t, problem(t, source, around(3, -2, 0.4, -0.3)), source, path.Path{Criterion: path.BIC})
		assert.InEpsilon(t, top, trace.Steps[0].Value, 1e-4, penalty)
		assert.Zero(t, trace.Steps[0].Free, penalty)
		assert.Positive(t, trace.Steps[1].Free, penalty)
	}
}

func TestGridOfAnElasticNet(t *testing.T) {
	source := gaussian + "const lambda = 1\npenalty = lambda * (sum(abs(offdiag(K))) + sum(K^2))"
	for _, unit := range []float64{1e-3, 1, 1e3} {
		x := chain(7, 5, 200)
		for _, column := range x {
			floats.Scale(unit, column)
		}
		trace := follow(t, problem(t, source, x), source, path.Path{})
		assert.Zero(t, trace.Steps[0].Free, unit)
		assert.Positive(t, trace.Steps[2].Free, unit)
	}
}

func TestCriteriaFindAChain(t *testing.T) {
	for _, d := range []int{10, 40} {
		x := chain(7, d, 1000)
		p := problem(t, gaussian+lasso, x)
		trace := follow(t, p, gaussian+lasso, path.Path{})
		chosen := trace.Steps[trace.Chosen]
		K := p.Layout.Values(chosen.Theta)["K"]
		for r := 1; r < d; r++ {
			assert.Less(t, K[r*d+r-1], -0.2)
		}
		assert.Less(t, chosen.Free, 2*d)

		// The choice does not depend on the units of the data.
		for _, column := range x {
			floats.Scale(100, column)
		}
		assert.Equal(t, trace.Chosen, follow(t, problem(t, gaussian+lasso, x), gaussian+lasso, path.Path{}).Chosen)

		validated := follow(t, p, gaussian+lasso, path.Path{Criterion: path.CrossValidation})
		assert.GreaterOrEqual(t, validated.Chosen, trace.Chosen)
		assert.Less(t, validated.Steps[validated.Chosen].Free, d*(d-1)/2)
	}
}

// Of 595 pairs, about one in five samples has one whose χ² exceeds the price.
func TestEBICFindsLittleInNoise(t *testing.T) {
	const samples = 6
	for _, n := range []int{20, 500} {
		kept := 0
		for seed := range uint64(samples) {
			trace := follow(t, problem(t, gaussian+lasso, modeltest.Normal(seed, 35, n, 0, 1)), gaussian+lasso, path.Path{})
			kept += trace.Steps[trace.Chosen].Free
		}
		assert.LessOrEqual(t, kept, samples, n)
	}
}

func TestPathEndsWhereTheObjectiveIsUnbounded(t *testing.T) {
	trace := follow(t, problem(t, gaussian+lasso, chain(8, 35, 20)), gaussian+lasso, path.Path{Values: []float64{4, 2, 0.02, 0.01}})
	require.Len(t, trace.Steps, 3)
	assert.Equal(t, diagnose.Runaway, trace.Steps[2].Cause)
	assert.Less(t, trace.Chosen, 2)
}

func TestEBICAvoidsSaturatedModels(t *testing.T) {
	p := problem(t, truncated+lasso, positive(chain(8, 40, 28)))
	trace := follow(t, p, truncated+lasso, path.Path{})
	assert.Less(t, trace.Steps[trace.Chosen].Free, 40)
	assert.True(t, math.IsNaN(trace.Steps[len(trace.Steps)-1].Score))
}

// For independent means the deviance is the Gaussian one, n ‖mu - mean‖² / variance, with the unbiased variance.
func TestDevianceOfMeans(t *testing.T) {
	const n = 1500
	source := means + "const lambda = 1\npenalty = lambda * sum(abs(mu))"
	x := modeltest.Normal(9, 4, n, 1, 3)
	for _, column := range x {
		floats.Scale(3/stat.StdDev(column, nil), column)
	}
	trace := follow(t, problem(t, source, x), source, path.Path{Values: []float64{0, 100}, Criterion: path.BIC})
	squares, variance := 0.0, 0.0
	for k, column := range x {
		squares, variance = squares+math.Pow(floats.Sum(column)/n, 2), variance+covariance(x).At(k, k)/4
	}
	assert.InEpsilon(t, -(n-1)*squares/variance+4*math.Log(n), trace.Steps[1].Score, 1e-9)
}

func TestStepsEqualSingleFits(t *testing.T) {
	shifted := modeltest.Normal(6, 4, 300, 0, 1)
	floats.AddConst(2, shifted[0])
	const student = "data x: real[4]\nparam mu: real[4]\nlogp = -4.5 * log(1 + sum((x - mu)^2) / 5)\n"
	for source, x := range map[string][][]float64{
		truncated + lasso: positive(chain(10, 10, 300)),
		gaussian + "const lambda = 0.2\npenalty = lambda * sum(offdiag(K)^2)": chain(10, 5, 100),
		student + "const lambda = 0.2\npenalty = lambda * sum(abs(mu))":       shifted,
	} {
		p := problem(t, source, x)
		trace := follow(t, p, source, path.Path{Values: []float64{0.05, 0.4, 0.3, 0.2}})
		require.Len(t, trace.Steps, 4)
		assert.InDeltaSlice(t, fitted(t, p).Theta, trace.Steps[2].Theta, 1e-4, source)
	}
}

func TestRidgeIsChosenByCrossValidation(t *testing.T) {
	source := gaussian + "const lambda = 1\npenalty = lambda * sum(K^2)"
	trace := follow(t, problem(t, source, chain(11, 12, 30)), source, path.Path{})
	assert.Equal(t, path.CrossValidation, trace.Criterion)
	assert.Greater(t, trace.Chosen, 5)
	assert.Less(t, trace.Chosen, 45)
}
