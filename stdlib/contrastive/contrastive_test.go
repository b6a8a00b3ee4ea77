package contrastive_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/internal/descend"
	"msd/internal/infer"
	"msd/internal/mcmc"
	"msd/internal/minimise"
	"msd/internal/modeltest"
	"msd/runtime/objective"
	"msd/runtime/solve"
	"msd/stdlib/contrastive"
	"msd/stdlib/optimizers"
	"msd/symbolic"
)

var ctx = context.Background()

// estimators returns those that suit the data.
func estimators(discrete bool) (all []objective.Estimator) {
	for _, p := range contrastive.Plugins() {
		if discrete || p.About().Name != "dfd" {
			all = append(all, p.(objective.Estimator))
		}
	}
	return all
}

// simulate returns the model with n draws from it. A covariate, if it has one, is called z.
func simulate(tb testing.TB, source string, truth symbolic.Values, n int, seed uint64) *objective.Problem {
	model, columns := modeltest.Problem(tb, source, nil).Model, map[string][][]float64{}
	if len(model.Given) > 0 {
		columns["z"] = modeltest.Normal(seed, 1, n, 0, 1)
	}
	draws, err := mcmc.Sample(ctx, model, mcmc.Request{Values: truth, Given: codegen.Rows{N: n, Columns: columns}, Seed: seed})
	require.NoError(tb, err)
	columns["x"] = draws.Columns
	return modeltest.Problem(tb, source, columns)
}

func fit(tb testing.TB, p *objective.Problem, e objective.Estimator) (theta, stderr []float64) {
	obj, err := e.Objective(ctx, p)
	require.NoError(tb, err)
	result, err := minimise.Run(ctx, minimise.Task{Task: descend.Task{Problem: p, Objective: obj, Optimizer: optimizers.Plugins()[0].(solve.Optimizer)}})
	require.NoError(tb, err)
	require.True(tb, result.Converged(), "%v: %s", result.Theta, result.Failure)
	analysis, err := infer.New(ctx, p, obj, infer.Estimate{Theta: result.Theta})
	require.NoError(tb, err)
	uncertainty, err := analysis.Sandwich(ctx)
	require.NoError(tb, err)
	return result.Theta, uncertainty.StdErr
}

const (
	normal  = "data x: real\nparam m: real\nparam s: positive\nlogp = -((x - m) / s)^2 / 2"
	student = "data x: real\nparam m: real\nparam s: positive\nlogp = -3 * log(1 + ((x - m) / s)^2 / 5)"
	ising   = "data x: binary[4]\nparam J: symmetric[4]\nlogp = dot(x, J @ x)"
)

func TestKnownParametersAreRecovered(t *testing.T) {
	for _, c := range []struct {
		name, source string
		truth        symbolic.Values
		precision    float64 // a bound on the standard errors
	}{
		{"normal", normal, symbolic.Values{"m": {1}, "s": {2}}, 0.08},
		{"far and wide", normal, symbolic.Values{"m": {1e9}, "s": {1e4}}, 400},
		{"tiny", student, symbolic.Values{"m": {3e-7}, "s": {1e-7}}, 5e-9},
		{"student", student, symbolic.Values{"m": {25}, "s": {10}}, 0.5},
		{"poor start", "data x: real\nparam m: real = 0\nparam s: positive = 1\nlogp = -((x - m) / s)^2 / 2", symbolic.Values{"m": {500}, "s": {100}}, 4},
		{"narrow from a poor start", "data x: real\nparam m: real = 0\nparam s: positive = 1\nlogp = -((x - m) / s)^2 / 2", symbolic.Values{"m": {0.5}, "s": {0.001}}, 4e-5},
		{"poisson", "data x: count\nparam a: real\nlogp = a * x - lgamma(x + 1)", symbolic.Values{"a": {0.5}}, 0.03},
		{"binomials", "data x: integer(0, 4)[2]\nparam a: real[2]\nlogp = sum(a * x - lgamma(x + 1) - lgamma(5 - x))", symbolic.Values{"a": {1, -0.5}}, 0.12},
		{"natural", "data x: real\nparam a: real\nparam b: real\nlogp = a * x - b * x^2", symbolic.Values{"a": {0.05}, "b": {0.0005}}, 0.004},
		{"laplace scale", "data x: real\nparam s: positive\nlogp = -abs(x) / s", symbolic.Values{"s": {3}}, 0.15},
		{"correlated", "data x: real[2]\nparam K: spd[2]\nlogp = -dot(x, K @ x) / 2", symbolic.Values{"K": {50, -49.5, -49.5, 50}}, 3},
		{"gamma", "data x: positive\nparam a: positive\nparam b: positive\nlogp = (a - 1) * log(x) - b * x", symbolic.Values{"a": {3}, "b": {0.02}}, 0.2},
		{"truncated", "data x: interval(0, 2)\nparam a: real\nlogp = a * x", symbolic.Values{"a": {1.5}}, 0.15},
		{"von mises", "data x: angle\nparam m: angle\nparam k: positive\nlogp = k * cos(x - m)", symbolic.Values{"m": {1}, "k": {2}}, 0.12},
		{"tight regression", "data x: real\ngiven z: real\nparam b: real\nparam s: positive\nlogp = -((x - b * z) / s)^2 / 2", symbolic.Values{"b": {100}, "s": {1}}, 0.05},
		{"ising", ising, symbolic.Values{"J": {-1, 0.5, 0, 0, 0.5, 0, -0.4, 0, 0, -0.4, 0.3, 0.2, 0, 0, 0.2, -0.5}}, 0.15},
		{"third order", "data x: binary[3]\nparam a: real\nparam b: real\nlogp = a * sum(x) + b * prod(x)", symbolic.Values{"a": {-0.5}, "b": {2}}, 0.15},
	} {
		p := simulate(t, c.source, c.truth, 2000, 1)
		for _, e := range estimators(p.Model.Data.Space.Discrete) {
			t.Run(c.name+"/"+e.Name, func(t *testing.T) {
				theta, stderr := fit(t, p, e)
				for k, want := range p.Layout.Pack(c.truth) {
					assert.InDelta(t, want, theta[k], 4*stderr[k], p.Layout.Label(k))
					assert.Less(t, stderr[k], c.precision, p.Layout.Label(k))
				}
			})
		}
	}
}

// With single flips, cd is the pseudo-likelihood, mpf the mean of exp(Δ / 2), and dfd the sum of exp(2Δ) - 2 exp(-Δ).
func TestFlipsMatchTheirDefinitions(t *testing.T) {
	x := [][]float64{{0, 1, 1}, {1, 1, 0}, {0, 1, 0}, {1, 0, 0}}
	p := modeltest.Problem(t, ising, map[string][][]float64{"x": x})
	theta := modeltest.Normal(1, 1, p.Layout.Size(), 0, 1)[0]
	coupling := mat.NewDense(4, 4, p.Layout.Values(theta)["J"])
	want := map[string]float64{}
	for row := range 3 {
		for j := range 4 {
			v := mat.NewVecDense(4, []float64{x[0][row], x[1][row], x[2][row], x[3][row]})
			here := mat.Inner(v, coupling, v)
			v.SetVec(j, 1-v.AtVec(j))
			there := mat.Inner(v, coupling, v)
			want["cd"] -= math.Log(math.Exp(here)/(math.Exp(here)+math.Exp(there))) / 12
			want["mpf"] += math.Exp((there-here)/2) / 12
			want["dfd"] += (math.Exp(2*(there-here)) - 2*math.Exp(here-there)) / 3
		}
	}
	for _, e := range estimators(true) {
		obj, err := e.Objective(ctx, p)
		require.NoError(t, err)
		got, err := obj.Evaluate(ctx, theta, nil)
		require.NoError(t, err)
		assert.InEpsilon(t, want[e.Name], got, 1e-12, e.Name)
	}
}

// A count has nothing below 0, a finite range wraps round, and a support cuts a range off.
func TestFisherDivergenceAtTheEnds(t *testing.T) {
	for domain, want := range map[string]float64{ // p(x) = 2^x, at x = 0 and x = 2
		"count":                  (0 - 2./2 + 1./4 - 2./2) / 2,
		"integer(0, 2)":          (16 - 2./2 + 1./4 - 2*4) / 2,
		"count\nsupport = 3 - x": (0 - 2./2 + 1./4 - 0) / 2,
	} {
		p := modeltest.Problem(t, "param a: positive\nlogp = x * log(a)\ndata x: "+domain, map[string][][]float64{"x": {{0, 2}}})
		obj, err := estimators(true)[2].Objective(ctx, p)
		require.NoError(t, err)
		got, err := obj.Evaluate(ctx, []float64{2}, nil)
		require.NoError(t, err)
		assert.InEpsilon(t, want, got, 1e-12, domain)
	}
}

func TestIntervalsCover(t *testing.T) {
	const replicates, n = 100, 300
	for _, e := range estimators(false) {
		covered := 0.0
		for r := range replicates {
			theta, stderr := fit(t, modeltest.Problem(t, normal, map[string][][]float64{"x": modeltest.Normal(uint64(r), 1, n, 1, 2)}), e)
			for k, want := range []float64{1, 2} {
				if math.Abs(theta[k]-want) < 1.96*stderr[k] {
					covered += 0.5 / replicates
				}
			}
		}
		assert.InDelta(t, 0.95, covered, 0.04, e.Name)
	}
}

func TestWeightsEqualRepeatedRows(t *testing.T) {
	weighted := map[string][][]float64{"x": {{1, 2.5, 4, 3}}, objective.Weight.Name: {{3, 4, 1, 2}}}
	repeated := map[string][][]float64{"x": {{1, 1, 1, 2.5, 2.5, 2.5, 2.5, 4, 3, 3}}}
	for _, e := range estimators(false) {
		want, wantErr := fit(t, modeltest.Problem(t, normal, repeated), e)
		got, gotErr := fit(t, modeltest.Problem(t, normal, weighted), e)
		assert.InEpsilonSlice(t, append(want, wantErr...), append(got, gotErr...), 1e-4)
	}
}

func TestSurfacesAreRefused(t *testing.T) {
	p := modeltest.Problem(t, "data x: sphere[2]\nparam a: real\nlogp = a * x[1]", map[string][][]float64{"x": {{1, 0}, {0, 1}}})
	_, err := estimators(false)[0].Objective(ctx, p)
	assert.ErrorContains(t, err, "use dsm or dksd")
}

func TestTooManyNeighboursAreRefusedBeforeAnyIsMade(t *testing.T) {
	p := modeltest.Problem(t, "data x: real[40, 40]\nparam a: real\nlogp = -sum(x^4 + a * x * roll(x, 1, axis = 1))", map[string][][]float64{"x": modeltest.Normal(1, 1600, 20, 0, 1)})
	_, err := contrastive.Divergence.Objective(ctx, p)
	assert.ErrorContains(t, err, "3200 neighbours")
}
