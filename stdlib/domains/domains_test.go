package domains_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	"msd"
	"msd/lang"
	"msd/plugin"
	"msd/stdlib/domains"
	"msd/symbolic"
)

func newSpace(t *testing.T, name string, args []float64, shape ...int) (lang.Space, error) {
	registry, err := plugin.NewRegistry(domains.Plugins()...)
	require.NoError(t, err)
	domain, ok := plugin.Find[lang.Domain](registry, name)
	require.True(t, ok)
	return domain.New(args, shape)
}

func space(t *testing.T, name string, args ...float64) lang.Space {
	s, err := newSpace(t, name, args, 3)
	require.NoError(t, err)
	return s
}

func vector(entries []float64) symbolic.Tensor {
	return symbolic.Constant([]int{len(entries)}, entries)
}

func value(t symbolic.Tensor) []float64 { return symbolic.Evaluate(t, nil) }

func TestBadDeclarations(t *testing.T) {
	_, err := newSpace(t, "interval", []float64{5, 2})
	require.ErrorContains(t, err, "the lower one first")
	_, err = newSpace(t, "interval", []float64{-math.MaxFloat64, math.MaxFloat64})
	require.ErrorContains(t, err, "write inf")
	_, err = newSpace(t, "integer", []float64{0.5, 3})
	require.ErrorContains(t, err, "two whole numbers")
	_, err = newSpace(t, "sphere", nil)
	require.ErrorContains(t, err, "write sphere[3]")
	_, err = newSpace(t, "simplex", nil, 1)
	require.ErrorContains(t, err, "at least 2 coordinates")
}

func TestDiffusions(t *testing.T) {
	proportions, direction, m := vector([]float64{0.2, 0.3, 0.5}), vector([]float64{0.6, 0.8, 0}), vector([]float64{3, 6, 9})
	for _, c := range []struct {
		got  symbolic.Tensor
		want []float64
	}{
		{space(t, "positive").Diffusion(proportions), []float64{0.2, 0.3, 0.5}},
		{space(t, "interval", 0, 2).Diffusion(proportions), []float64{0.18, 0.255, 0.375}},
		{space(t, "simplex").Diffusion(proportions), []float64{0.16, -0.06, -0.1, -0.06, 0.21, -0.15, -0.1, -0.15, 0.25}},
		{space(t, "simplex").Adapt(proportions, m), []float64{2, -2, -3, -1, 4, -3, -1, -2, 6}},
		{space(t, "sphere").Diffusion(direction), []float64{0.64, -0.48, 0, -0.48, 0.36, 0, 0, 0, 1}},
		{space(t, "sphere").Adapt(direction, m), []float64{1.92, -2.88, 0, -1.44, 2.16, 0, 0, 0, 9}},
		{space(t, "angle").Embed(vector([]float64{0, math.Pi / 2})), []float64{1, 0, 0, 1}},
	} {
		assert.InDeltaSlice(t, c.want, value(c.got), 1e-14)
	}
}

// A chart's LogJacobian is, up to a constant, that of the map from u to x and the spare coordinate, with the latter's density.
func TestCharts(t *testing.T) {
	box := func(_, x []float64) ([]float64, float64) { return x, 0 }
	for _, c := range []struct {
		space lang.Space
		flat  func(u, x []float64) (coordinates []float64, logDensity float64)
	}{
		{space(t, "real"), box},
		{space(t, "positive"), box},
		{space(t, "interval", 2, 5), box},
		{lang.Space{Low: math.Inf(-1), High: 3}, box},
		{space(t, "simplex"), func(u, x []float64) ([]float64, float64) {
			sum := floats.Sum(u)
			return []float64{x[0], x[1], sum}, -sum * sum / 6
		}},
		{space(t, "sphere"), func(u, x []float64) ([]float64, float64) { // height and longitude keep areas
			radius := floats.Norm(u, 2)
			return []float64{x[2], math.Atan2(x[1], x[0]), radius}, distuv.Chi{K: 11}.LogProb(radius)
		}},
	} {
		chart := c.space.Coordinates()
		point := func(u []float64) []float64 { return value(chart.Point(vector(slices.Clone(u)))) }
		var constants []float64
		for _, u := range [][]float64{{0.3, -1, 2}, {1.5, 0.2, -0.7}} {
			jacobian, back := mat.NewDense(3, 3, nil), make([]float64, 3)
			fd.Jacobian(jacobian, func(out, u []float64) {
				coordinates, _ := c.flat(u, point(u))
				copy(out, coordinates)
			}, u, &fd.JacobianSettings{Formula: fd.Central})
			logDet, _ := mat.LogDet(jacobian)
			_, spare := c.flat(u, point(u))
			constants = append(constants, value(symbolic.Scalar(chart.LogJacobian(vector(u))))[0]-logDet-spare)

			chart.Free(back, point(u))
			assert.InDeltaSlice(t, point(u), point(back), 1e-14, c.space.Name)
		}
		assert.InDelta(t, constants[0], constants[1], 1e-7, c.space.Name)
	}
}

// The draws are exact, and independent of the package: gonum's, or by rejection from a uniform.
func TestEveryMethodRecoversTheTruth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tilted := func(uniform func() []float64, logRatio func(x []float64) float64) func() []float64 {
		return func() []float64 {
			for {
				if x := uniform(); -random.ExpFloat64() < logRatio(x) {
					return x
				}
			}
		}
	}
	circle := func() []float64 { return []float64{2 * math.Pi * random.Float64()} }
	globe := func() []float64 {
		x := []float64{random.NormFloat64(), random.NormFloat64(), random.NormFloat64()}
		return floats.ScaleTo(x, 1/floats.Norm(x, 2), x)
	}
	for _, c := range []struct {
		domain, logp, diffusion string
		truth                   []float64
		draw                    func() []float64
	}{
		{"real", "a[1] * x - a[2] * x^2 / 2", "1 / sqrt(1 + x^2)", []float64{2, 4},
			func() []float64 { return []float64{0.5 + random.NormFloat64()/2} }},
		{"positive", "(a[1] - 1) * log(x) - a[2] * x", "x / (1 + x)", []float64{0.75, 2},
			func() []float64 { return []float64{distuv.Gamma{Alpha: 0.75, Beta: 2, Src: random}.Rand()} }},
		{"interval(2, 5)", "(a[1] - 1) * log(x - 2) + (a[2] - 1) * log(5 - x)", "sin(pi * (x - 2) / 3)", []float64{2, 4},
			func() []float64 { return []float64{2 + 3*distuv.Beta{Alpha: 2, Beta: 4, Src: random}.Rand()} }},
		{"angle", "a[1] * cos(x) + a[2] * sin(x)", "2 + sin(x)", []float64{2, 0},
			tilted(circle, func(x []float64) float64 { return 2*math.Cos(x[0]) - 2 })},
		{"sphere[3]", "a[1] * x[3] + a[2] * x[1]^2", "1 + x^2", []float64{2, -1},
			tilted(globe, func(x []float64) float64 { return 2*x[2] - 2 - x[0]*x[0] })},
		{"simplex[3]", "dot([a[1], a[2], 3] - 1, log(x))", "(1 + x[1]) * (diag(x) - outer(x, x))", []float64{0.8, 2},
			func() []float64 { return distmv.NewDirichlet([]float64{0.8, 2, 3}, random).Rand(nil) }},
	} {
		rows := mat.NewDense(2000, len(c.draw()), nil)
		for row := range 2000 {
			rows.SetRow(row, c.draw())
		}
		model, err := msd.Compile("model.msd", "data x: "+c.domain+"\nparam a: real[2]\nlogp = "+c.logp+"\ndiffusion = "+c.diffusion)
		require.NoError(t, err)
		for _, method := range []string{"sm", "dsm", "ksd", "dksd"} {
			fit, err := model.Fit(t.Context(), msd.FromMatrix(rows), msd.Options{Method: method})
			require.NoError(t, err, "%s by %s", c.domain, method)
			for k, truth := range c.truth {
				se := fit.StdErr["a"].Data[k]
				assert.Less(t, se, 0.25, "%s by %s", c.domain, method)
				assert.InDelta(t, truth, fit.Estimate["a"].Data[k], 3.5*se, "%s by %s", c.domain, method)
			}
		}
	}
}
