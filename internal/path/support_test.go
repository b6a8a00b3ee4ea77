package path_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"msd/internal/diagnose"
	"msd/internal/modeltest"
	"msd/internal/path"
	"msd/plugin"
	"msd/runtime/objective"
)

const regression = "const lambda = 1\ndata y: real\ngiven z: real[d]\nparam a: real\nparam b: real[d]\nparam s: positive\n" +
	"logp = -(y - a - dot(b, z))^2 / (2 * s^2)\npenalty = lambda * sum(abs(b))\n"

// regress returns a problem in which only the first three of d covariates matter.
func regress(t *testing.T, source string, d, n int, noise float64) *objective.Problem {
	z, y := modeltest.Normal(1, d, n, 0, 1), modeltest.Normal(2, 1, n, 1, noise)
	for k, b := range []float64{2, -1.5, 1} {
		floats.AddScaled(y[0], b, z[k])
	}
	return modeltest.Problem(t, source, map[string][][]float64{"y": y, "z": z})
}

func assertFirstThree(t *testing.T, p *objective.Problem, step path.Step) {
	t.Helper()
	for k, b := range p.Layout.Values(step.Theta)["b"] {
		assert.Equal(t, k < 3, b != 0, "b[%d]", k+1)
	}
}

func assertChain(t *testing.T, p *objective.Problem, step path.Step) {
	t.Helper()
	d := p.Model.Data.Size()
	for entry, x := range p.Layout.Values(step.Theta)["K"] {
		r, c := entry/d, entry%d
		assert.Equal(t, max(r-c, c-r) <= 1, x != 0, "K[%d, %d]", r+1, c+1)
	}
}

func TestRegressionPathStartsEmptyAndFindsItsCovariates(t *testing.T) {
	student := strings.Replace(regression, "-(y - a - dot(b, z))^2 / (2 * s^2)", "-3 * log1p((y - a - dot(b, z))^2 / (5 * s^2))", 1)
	for _, source := range []string{regression, student} {
		for _, noise := range []float64{0.02, 2} {
			p := regress(t, source, 10, 500, noise)
			trace := follow(t, p, source, path.Path{})
			require.True(t, trace.Steps[0].Converged())
			assert.Zero(t, trace.Steps[0].Free)
			assert.Positive(t, trace.Steps[2].Free)
			assertFirstThree(t, p, trace.Steps[trace.Chosen])
		}
	}
}

func TestGridNeedsNoSlopeAtZero(t *testing.T) {
	const source = "const lambda = 1\ndata x: real[2]\nparam w: real[2] = 1\nlogp = -sum((x - w^2)^2) / 2\npenalty = lambda * sum(abs(w))"
	trace := follow(t, problem(t, source, modeltest.Normal(3, 2, 100, 4, 1)), source, path.Path{})
	assert.Zero(t, trace.Steps[0].Free)
	assert.Equal(t, 2, trace.Steps[trace.Chosen].Free)
}

func TestMoreCovariatesThanRows(t *testing.T) {
	fixed := strings.Replace(regression, "param s: positive", "const s = 1", 1)
	p := regress(t, fixed, 80, 60, 0.5)
	trace := follow(t, p, fixed, path.Path{})
	assertFirstThree(t, p, trace.Steps[trace.Chosen])

	// With a free scale, every fit but the empty one runs away.
	trace = follow(t, regress(t, regression, 40, 30, 0.5), regression, path.Path{})
	assert.False(t, trace.Steps[trace.Chosen].Converged())
}

func TestEBICKeepsNoFalseEdges(t *testing.T) {
	for seed := range uint64(4) {
		p := problem(t, gaussian+lasso, chain(seed, 12, 1500))
		trace := follow(t, p, gaussian+lasso, path.Path{})
		assertChain(t, p, trace.Steps[trace.Chosen])
	}
}

// The edges of a narrow column have a larger dispersion than the others, and would pass for real by the mean of all.
func TestEBICAllowsForUnevenEntries(t *testing.T) {
	for _, d := range []int{12, 35} {
		x := chain(2, d, 1500)
		floats.Scale(0.25, x[3])
		p := problem(t, gaussian+lasso, x)
		trace := follow(t, p, gaussian+lasso, path.Path{})
		assertChain(t, p, trace.Steps[trace.Chosen])
	}
}

// Two sites are never 1 together, so there is no fit without the penalty.
func TestIsingPathWithAnEmptyCell(t *testing.T) {
	const source = "const lambda = 1\ndata x: binary[d]\nparam J: symmetric[d] = 0\nlogp = dot(x, J @ x)\npenalty = lambda * sum(abs(offdiag(J)))"
	x := modeltest.Normal(4, 4, 600, 0, 1)
	floats.Add(x[3], x[2])
	for row := range 600 {
		for k, on := range []bool{x[0][row] > 0 && x[1][row] < 0.5, x[1][row] > 0.5, x[2][row] > 0, x[3][row] > 0} {
			x[k][row] = 0
			if on {
				x[k][row] = 1
			}
		}
	}
	p := modeltest.Problem(t, source, map[string][][]float64{"x": x})
	mpf, _ := plugin.Find[objective.Estimator](registry, "mpf")
	flow, err := mpf.Objective(t.Context(), p)
	require.NoError(t, err)
	trace := followBy(t, p, flow, source, path.Path{})
	chosen := trace.Steps[trace.Chosen]
	require.True(t, chosen.Converged(), chosen.Failure)
	assert.Equal(t, 2, chosen.Free)
	assert.Negative(t, p.Layout.Values(chosen.Theta)["J"][1])
	assert.Positive(t, p.Layout.Values(chosen.Theta)["J"][3*4+2])
}

func toPlaces(x float64, places int) float64 {
	return math.Round(x*math.Pow10(places)) / math.Pow10(places)
}

func TestLargeModelsSkipOnlyStepsThatCannotWin(t *testing.T) {
	p := problem(t, gaussian+lasso, chain(1, 40, 1000))
	trace := follow(t, p, gaussian+lasso, path.Path{})
	assertChain(t, p, trace.Steps[trace.Chosen])
	assert.True(t, math.IsInf(trace.Steps[len(trace.Steps)-1].Score, 1))
}

// Adding t to every entry of K lowers the objective by 2dt, and costs λ d (d - 1) t.
func TestRowsThatSumToZero(t *testing.T) {
	exact := func(x float64) float64 { return x }
	for d, round := range map[int]func(float64) float64{
		4: exact, 8: exact, 30: exact,
		6:  func(x float64) float64 { return toPlaces(x, 3) },
		12: func(x float64) float64 { return float64(float32(x)) },
	} {
		x, mean := chain(5, d, 400), make([]float64, 400)
		for _, column := range x {
			floats.AddScaled(mean, 1/float64(d), column)
		}
		for _, column := range x {
			for row := range column {
				column[row] = round(column[row] - mean[row])
			}
		}
		trace := follow(t, problem(t, gaussian+lasso, x), gaussian+lasso, path.Path{})
		last, least := len(trace.Steps)-1, 2/float64(d-1)
		assert.Equal(t, diagnose.Runaway, trace.Steps[last].Cause, d)
		assert.Less(t, trace.Steps[last].Value, least, d)
		assert.Greater(t, trace.Steps[last-1].Value, least, d)
		assert.True(t, trace.Steps[trace.Chosen].Converged(), d)
	}
}

// A column that nearly repeats another makes the objective plunge too, but is no artefact of rounding.
func TestNearlyEqualColumnsAreAnEdge(t *testing.T) {
	x := modeltest.Normal(6, 4, 400, 0, 1)
	for row, first := range x[0] {
		x[0][row], x[1][row] = toPlaces(first, 5), toPlaces(first+1e-3*x[1][row], 5)
	}
	p := problem(t, gaussian+lasso, x)
	trace := follow(t, p, gaussian+lasso, path.Path{})
	assert.InEpsilon(t, -1e6, p.Layout.Values(trace.Steps[trace.Chosen].Theta)["K"][1], 0.9)
}

func TestLibraryLassoIsFreeOfUnits(t *testing.T) {
	const source = gaussian + "import \"penalties\"\nconst lambda = 1\nconst spread = sd(x)\n" +
		"penalty = lambda * graph_lasso(K, spread)\ndiffusion = unit_free(x, spread)"
	plain := follow(t, problem(t, source, chain(1, 8, 1000)), source, path.Path{})
	x := chain(1, 8, 1000)
	floats.Scale(1e4, x[2])
	floats.Scale(1e-3, x[5])
	p := problem(t, source, x)
	trace := follow(t, p, source, path.Path{})
	assert.Equal(t, plain.Chosen, trace.Chosen)
	assert.InEpsilon(t, plain.Steps[plain.Chosen].Objective, trace.Steps[trace.Chosen].Objective, 1e-8)
	assertChain(t, p, trace.Steps[trace.Chosen])
}
