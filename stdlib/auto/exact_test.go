package auto_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	"msd/internal/modeltest"
	"msd/runtime/objective"
	"msd/symbolic"
)

const threeCoordinates = "; param m: real[2, 3] = 1; param s: positive[2]; logp = logsumexp(["

// scaled divides each row by a norm of it.
func scaled(columns [][]float64, norm float64) [][]float64 {
	for row := range columns[0] {
		size := floats.Norm([]float64{columns[0][row], columns[1][row], columns[2][row]}, norm)
		for _, column := range columns {
			column[row] /= size
		}
	}
	return columns
}

// No component is normalised, so its weight is in proportion to its integral.
func TestMixtureHasItsExactLikelihood(t *testing.T) {
	const n = 40
	m, s := [][]float64{{1, 2, 3}, {4, 0.5, 1}}, []float64{0.7, 1.6}
	round := func(k int) *mat.SymDense {
		return mat.NewSymDense(3, []float64{s[k] * s[k], 0, 0, 0, s[k] * s[k], 0, 0, 0, s[k] * s[k]})
	}
	z := modeltest.Normal(9, 1, n, 0, 1)
	for name, c := range map[string]struct {
		source    string
		x         [][]float64
		component func(k int, x []float64, z float64) (mass, logDensity float64)
	}{
		"normal": {"data x: real[3]" + threeCoordinates + "5000 - sum((x - m[k])^2) / (2 * s[k]^2)", modeltest.Normal(1, 3, n, 2, 1),
			func(k int, x []float64, _ float64) (float64, float64) {
				normal, _ := distmv.NewNormal(m[k], round(k), nil)
				return s[k] * s[k] * s[k], normal.LogProb(x)
			}},
		"student": {"data x: real[3]" + threeCoordinates + "-4 * log(5 * s[k]^2 + sum((x - m[k])^2))", modeltest.Normal(2, 3, n, 2, 3),
			func(k int, x []float64, _ float64) (float64, float64) {
				student, _ := distmv.NewStudentsT(m[k], round(k), 5, nil)
				return math.Pow(s[k], -5), student.LogProb(x)
			}},
		"regression": {"given z: real; data x: real" + threeCoordinates + "m[k, 3] * z - ((x - m[k, 1] - m[k, 2] * z) / s[k])^2 / 2", modeltest.Normal(3, 1, n, 2, 3),
			func(k int, x []float64, z float64) (float64, float64) {
				return s[k] * math.Exp(m[k][2]*z), distuv.Normal{Mu: m[k][0] + m[k][1]*z, Sigma: s[k]}.LogProb(x[0])
			}},
		"von Mises-Fisher": {"data x: sphere[3]" + threeCoordinates + "s[k] * dot(m[k], x)", scaled(modeltest.Normal(4, 3, n, 1, 1), 2),
			func(k int, x []float64, _ float64) (float64, float64) {
				kappa := s[k] * floats.Norm(m[k], 2)
				mass := 4 * math.Pi * math.Sinh(kappa) / kappa
				return mass, s[k]*floats.Dot(m[k], x) - math.Log(mass)
			}},
		"Dirichlet": {"data x: simplex[3]" + threeCoordinates + "log(s[k]) + dot(m[k] - 1, log(x))", scaled(mapped(modeltest.Normal(5, 3, n, 0, 1), math.Exp), 1),
			func(k int, x []float64, _ float64) (float64, float64) {
				beta := math.Gamma(m[k][0]) * math.Gamma(m[k][1]) * math.Gamma(m[k][2]) / math.Gamma(floats.Sum(m[k]))
				return s[k] * beta, distmv.NewDirichlet(m[k], nil).LogProb(x)
			}},
	} {
		want := 0.0
		for row := range n {
			var x []float64
			for _, column := range c.x {
				x = append(x, column[row])
			}
			first, logFirst := c.component(0, x, z[0][row])
			second, logSecond := c.component(1, x, z[0][row])
			want -= math.Log((first*math.Exp(logFirst)+second*math.Exp(logSecond))/(first+second)) / n
		}
		p := modeltest.Problem(t, c.source+" for k in 1..2])", map[string][][]float64{"x": c.x, "z": z})
		got, err := build(t, p).Evaluate(t.Context(), p.Layout.Pack(symbolic.Values{"m": append(m[0], m[1]...), "s": s}), nil)
		require.NoError(t, err)
		assert.InDelta(t, want, got, 1e-10, name)
	}
}

func TestMixtureWithoutAnIntegralHasNoLikelihood(t *testing.T) {
	x := map[string][][]float64{"x": modeltest.Normal(1, 2, 20, 0, 1)}
	for logp, at := range map[string]symbolic.Values{
		"logsumexp([-a * sum(x^2), -sum((x - 1)^2)])":            {"a": {-1}}, // whose determinant is positive
		"logsumexp([-a * log1p(sum(x^2)), -sum((x - 1)^2) / 2])": {"a": {0.5}},
	} {
		p := modeltest.Problem(t, "data x: real[2]; param a: real = 2; logp = "+logp, x)
		value, err := build(t, p).Evaluate(t.Context(), p.Layout.Pack(at), nil)
		require.NoError(t, err)
		assert.True(t, math.IsNaN(value), logp)
	}
}

func TestOtherComponentsNeedSets(t *testing.T) {
	x := map[string][][]float64{"x": mapped(modeltest.Normal(1, 2, 50, 0, 1), math.Abs)}
	for _, source := range []string{
		"data x: real[2]; logp = logsumexp([-sum(x^2) - abs(x[1]), -sum((x - a)^2)])",
		"data x: real[2]; logp = logsumexp([-3 * log1p(sum(x^2)) - x[1]^2, -sum((x - a)^2)])",
		"data x: real[2]; logp = logsumexp([-3 * sum(log1p(x^2)), -sum((x - a)^2)])",
		"data x: real[2]; support = x; logp = logsumexp([-sum(x^2), -sum((x - a)^2)])",
		"data x: positive[2]; logp = logsumexp([-sum(x^2), -sum((x - a)^2)])",
	} {
		p := modeltest.Problem(t, "param a: real; "+source, x)
		p.FormOnly = true
		assert.Contains(t, build(t, p).Traits().Note, "Markov chain", source)
	}
}

// A block of the rows has the sets that they have in the whole sample.
func TestRowGradientsOfABlock(t *testing.T) {
	p := modeltest.Problem(t, "data x: real[2]; param a: real; logp = -4 * log1p(sum((x - a)^2))", map[string][][]float64{"x": modeltest.Normal(1, 2, 100, 1, 1)})
	obj, theta := build(t, p), []float64{0.8}
	all, err := obj.RowGradients(t.Context(), theta, nil)
	require.NoError(t, err)
	block := p.Sample
	block.Rows = (&objective.Position{Row: 30, Observation: 30}).Number(block.Slice(30, 70))
	some, err := obj.RowGradients(t.Context(), theta, &block)
	require.NoError(t, err)
	assert.InDeltaSlice(t, mat.Col(nil, 0, all)[30:70], mat.Col(nil, 0, some), 1e-12)
}

// Some parameters are shared, some belong to one component, and Z depends on both.
func TestHessianOfAMixture(t *testing.T) {
	const n = 60
	for source, width := range map[string]int{
		"data x: real[2]; param S: spd[2][3]; logp = logsumexp([log(w[k]) - (3 + a^2) * log1p(dot(x - m[k], S[k] @ (x - m[k]))) for k in 1..3])": 2,
		"given z: real; data x: real; logp = logsumexp([log(w[k]) + m[k, 1] * z - exp(a * z) * (x - m[k, 2] * z)^2 for k in 1..3])":              1,
	} {
		p := modeltest.Problem(t, "param w: simplex[3]; param m: real[3, 2]; param a: real; "+source, map[string][][]float64{
			"x": modeltest.Normal(1, width, n, 0, 1), "z": modeltest.Normal(2, 1, n, 0, 1),
		})
		p.Sample.Columns[objective.Weight.Name] = mapped(modeltest.Normal(3, 1, n, 0, 2), func(x float64) float64 { return 1 + math.Round(math.Abs(x)) })
		obj, theta := build(t, p), p.Start()
		floats.Add(theta, modeltest.Normal(4, 1, len(theta), 0, 0.1)[0])
		slopes := mat.NewDense(len(theta), len(theta), nil)
		fd.Jacobian(slopes, func(gradient, x []float64) {
			_, err := obj.Evaluate(t.Context(), x, gradient)
			assert.NoError(t, err)
		}, theta, &fd.JacobianSettings{Formula: fd.Central})
		hessian, err := obj.Hessian(t.Context(), theta)
		require.NoError(t, err)
		assert.True(t, obj.Traits().Likelihood)
		assert.True(t, mat.EqualApprox(slopes, hessian, 1e-6), source)
	}
}
