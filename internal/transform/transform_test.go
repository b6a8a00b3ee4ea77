package transform_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/modeltest"
	"msd/internal/transform"
	"msd/lang"
	"msd/stdlib/params"
)

const everyType = `data x: real
param a: real[2] = [1, -2]
param b: positive[2] = [0.5, 3]
param c: interval(2, 5)[2] = [2.5, 4.5]
param d: angle = 3
param e: symmetric[2] = [[1, 2], [2, -1]]
param f: spd[3] = [[2, 0.5, -0.3], [0.5, 1, 0.2], [-0.3, 0.2, 4]]
param g: sphere[3] = [1, -3, 2]
param h: simplex[3] = [0.2, 0.5, 0.3]
param i: outside(1, -1) = -3
param j: outside(-2, 1)
param k: cholesky[3] = [[2, 0, 0], [0.5, 1, 0], [-1, 0.3, 0.7]]
param l: skew[3] = 0.5
param m: upper[2]
param n: spd[2][2]
logp = -x^2
`

// outside(a, side) is the half-line on one side of a.
var outside = lang.ParamType{Name: "outside", Args: []string{"a", "side"}, New: func(args []float64, sizes []int) (lang.Type, []int, error) {
	far := math.Inf(int(args[1]))
	return params.Box{Low: min(args[0], far), High: max(args[0], far)}.Type(), sizes, nil
}}

func normals(random *rand.Rand, n int, sd float64) []float64 {
	x := make([]float64, n)
	for k := range x {
		x[k] = sd * random.NormFloat64()
	}
	return x
}

func TestChartCoversTheTypes(t *testing.T) {
	p := modeltest.Problem(t, everyType, nil, outside)
	start, random := p.Start(), rand.New(rand.NewPCG(1, 1))
	chart := transform.New(p.Model.Params, p.Layout, start)
	assert.Equal(t, len(start)-2, chart.Dim(), "a sphere and a simplex each lose a coordinate")
	assert.InDeltaSlice(t, start, chart.Centre().Theta, 1e-14)
	for range 20 {
		u := normals(random, chart.Dim(), 2)
		theta := chart.At(u).Theta
		values := p.Layout.Values(theta)
		assert.True(t, transform.Inside(p.Model.Params, p.Layout, theta))
		assert.InDelta(t, 1, floats.Norm(values["g"], 2), 1e-14)
		assert.InDelta(t, 1, floats.Sum(values["h"]), 1e-14)
		assert.InDeltaSlice(t, u, chart.Locate(theta), 1e-8)
	}
}

func TestDerivativesMatchDifferences(t *testing.T) {
	p := modeltest.Problem(t, everyType, nil, outside)
	random, size := rand.New(rand.NewPCG(2, 2)), p.Layout.Size()
	chart := transform.New(p.Model.Params, p.Layout, p.Start())
	// f = a·θ + (b·θ)² / 2
	a, b := normals(random, size, 1), normals(random, size, 0.3)
	f := func(u []float64) float64 {
		theta := chart.At(u).Theta
		return floats.Dot(a, theta) + math.Pow(floats.Dot(b, theta), 2)/2
	}
	hessian := mat.NewSymDense(size, nil)
	hessian.SymRankOne(hessian, 1, mat.NewVecDense(size, b))
	for _, sd := range []float64{0, 0.5} {
		u := normals(random, chart.Dim(), sd)
		point := chart.At(u)
		gradient := floats.AddScaledTo(make([]float64, size), a, floats.Dot(b, point.Theta), b)
		assert.InDeltaSlice(t, fd.Gradient(nil, f, u, &fd.Settings{Formula: fd.Central}), point.Pull(gradient), 1e-6)

		var want mat.SymDense
		fd.Hessian(&want, f, u, &fd.Settings{Formula: fd.Central, Step: 1e-4})
		assert.True(t, mat.EqualApprox(&want, point.Hessian(hessian, gradient), 1e-4))

		du := normals(random, chart.Dim(), 1)
		assert.InDelta(t, floats.Dot(point.Pull(a), du), floats.Dot(a, point.Push(du)), 1e-12, "Push is the adjoint of Pull")
	}
}

func TestIntervalsStayInRange(t *testing.T) {
	logistic := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	for _, c := range []struct {
		declared                 string
		entry                    int
		value, margin, low, high float64
	}{
		{"real", 0, 1, 3, -2, 4},
		{"positive", 0, 1, 3, math.Exp(-3), math.Exp(3)},
		{"interval(2, 4)", 0, 3, 1, 2 + 2*logistic(-2), 2 + 2*logistic(2)},
		{"simplex[2]", 0, 0.5, 1, logistic(-4), logistic(4)},
		{"sphere[2]", 0, 0, 2, math.Tanh(-2), math.Tanh(2)},
		{"sphere[2]", 0, 1, 0, 1, 1},
		{"angle", 0, 3, 10, 3 - math.Pi, 3 + math.Pi},
		{"spd[2]", 3, 1, 3, math.Exp(-3), math.Exp(3)},
		{"spd[2]", 1, 1, 3, -2, 4},
	} {
		param := modeltest.Problem(t, "data x: real\nlogp = 0\nparam a: "+c.declared, nil).Model.Params[0]
		low, high := transform.Interval(param, c.entry, c.value, c.margin)
		assert.InDeltaSlice(t, []float64{c.low, c.high}, []float64{low, high}, 1e-12, c.declared)
	}
}

func TestWrapMovesOnlyAngles(t *testing.T) {
	p := modeltest.Problem(t, "data x: real\nparam a: real\nparam b: angle\nlogp = -x^2", map[string][][]float64{"x": {{1, 2}}})
	theta := []float64{7, 7}
	transform.Wrap(p.Model.Params, p.Layout, theta)
	assert.InDeltaSlice(t, []float64{7, 7 - 2*math.Pi}, theta, 1e-15)
}

func TestLimits(t *testing.T) {
	p := modeltest.Problem(t, everyType, nil, outside)
	chart := transform.New(p.Model.Params, p.Layout, p.Start())
	for _, c := range []struct {
		coordinate int
		rising     bool
		words      string
		finite     bool
	}{
		{0, false, "a[1] decreases", false},
		{3, true, "b[2] grows", false},
		{3, false, "b[2] tends to 0", true},
		{4, true, "c[1] tends to 5", true},
		{12, true, "f[2, 2] grows", false},
		{12, false, "f becomes singular", true},
		{13, true, "f becomes singular", true},
		{19, true, "h[1] tends to 0", true},
		{20, true, "i tends to 1", true},
	} {
		words, finite := chart.Limit(c.coordinate, c.rising, p.Start())
		assert.Equal(t, c.words, words)
		assert.Equal(t, c.finite, finite, c.words)
	}
}
