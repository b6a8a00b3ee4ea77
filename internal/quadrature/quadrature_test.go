package quadrature_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"

	"msd"
	"msd/codegen"
	"msd/internal/mcmc"
	"msd/internal/quadrature"
	"msd/lang"
)

func each(t testing.TB, source string, z []float64, visit func(z float64, d *quadrature.Density)) {
	compiled, err := msd.Compile("m.msd", "given z: real\n"+source)
	require.NoError(t, err)
	model, err := compiled.File().Elaborate(lang.Inputs{})
	require.NoError(t, err)
	rows := codegen.Rows{N: len(z), Columns: map[string][][]float64{"z": {z}}}
	require.NoError(t, quadrature.Each(t.Context(), model, nil, rows, nil, func(rows []int, d *quadrature.Density) { visit(z[rows[0]], d) }))
}

type known interface {
	CDF(x float64) float64
	Mean() float64
}

type mixture struct{ a, b distuv.Normal }

func (m mixture) CDF(x float64) float64 { return 0.3*m.a.CDF(x) + 0.7*m.b.CDF(x) }
func (m mixture) Mean() float64         { return 0.3*m.a.Mu + 0.7*m.b.Mu }

func TestKnownDistributions(t *testing.T) {
	for _, c := range []struct {
		source string
		z      []float64
		want   func(z float64) known
	}{
		{"data y: real\nlogp = -(y - z)^2 / 2", []float64{0, 1e6, -3}, func(z float64) known { return distuv.Normal{Mu: z, Sigma: 1} }},
		{"data y: real\nlogp = y * z - y^2 / 2", []float64{0, 5e3, -3}, func(z float64) known { return distuv.Normal{Mu: z, Sigma: 1} }},
		{"data y: real\nlogp = -(y / z)^2 / 2", []float64{1e-20, 1e20, 1}, func(z float64) known { return distuv.Normal{Sigma: z} }},
		{"data y: real\nlogp = -abs(y - z)", []float64{0.3, 70}, func(z float64) known { return distuv.Laplace{Mu: z, Scale: 1} }},
		{"data y: real\nlogp = -(z + 1) / 2 * log(1 + (y - 2)^2 / z)", []float64{1.2, 3, 30}, func(z float64) known { return distuv.StudentsT{Mu: 2, Sigma: 1, Nu: z} }},
		{"data y: positive\nlogp = (z - 1) * log(y) - 3 * y", []float64{0.02, 1, 400}, func(z float64) known { return distuv.Gamma{Alpha: z, Beta: 3} }},
		{"data y: positive\nlogp = -(log(y) / z)^2 / 2 - log(y)", []float64{0.01, 3}, func(z float64) known { return distuv.LogNormal{Sigma: z} }},
		{"data y: interval(0, 1)\nlogp = log(y) + (z - 1) * log(1 - y)", []float64{0.3, 50}, func(z float64) known { return distuv.Beta{Alpha: 2, Beta: z} }},
		{"data y: real\nsupport = y - 2\nlogp = -(z + 1) * log(y)", []float64{1.1, 4}, func(z float64) known { return distuv.Pareto{Xm: 2, Alpha: z} }},
		{"data y: real\nsupport = 1 - (y - z)^2\nlogp = 0 * y", []float64{0, 40}, func(z float64) known { return distuv.Uniform{Min: z - 1, Max: z + 1} }},
		{"data y: real\nlogp = logsumexp([log(0.3) - y^2 / 2, log(70) - 5000 * (y - z)^2])", []float64{0, 2, 1000}, func(z float64) known {
			return mixture{distuv.UnitNormal, distuv.Normal{Mu: z, Sigma: 0.01}}
		}},
		{"data y: count\nlogp = y * log(z) - lgamma(y + 1)", []float64{0.01, 4, 900, 1e6}, func(z float64) known { return distuv.Poisson{Lambda: z} }},
		{"data y: integer(0, 20)\nlogp = y * log(z / (1 - z)) - lgamma(y + 1) - lgamma(21 - y)", []float64{0.1, 0.99}, func(z float64) known { return distuv.Binomial{N: 20, P: z} }},
	} {
		each(t, c.source, c.z, func(z float64, d *quadrature.Density) {
			if !assert.NoError(t, d.Err, "%s at %v", c.source, z) {
				return
			}
			want := c.want(z)
			assert.InDelta(t, want.Mean(), d.Mean, 1e-6*(d.Quantile(0.999)-d.Quantile(0.001)+1e-3*math.Abs(d.Mean)), "%s at %v", c.source, z)
			for _, share := range []float64{0.025, 0.6, 0.975} {
				x := d.Quantile(share)
				if x == math.Round(x) && x+1 > x {
					assert.True(t, want.CDF(x-1) < share && share <= want.CDF(x), "%s at %v: %v", c.source, z, x)
				} else {
					assert.InDelta(t, share, want.CDF(x), 1e-6, "%s at %v", c.source, z)
				}
			}
		})
	}
}

func TestHeavyTailsHaveNoMean(t *testing.T) {
	each(t, "data y: real\nlogp = -log(1 + (y - z)^2)", []float64{0, 9}, func(z float64, d *quadrature.Density) {
		assert.True(t, math.IsNaN(d.Mean))
		assert.InDelta(t, math.Log(math.Pi), d.LogIntegral, 1e-7)
		assert.InDelta(t, z+1, d.Quantile(0.75), 1e-6)
	})
	for _, source := range []string{"data y: positive\nlogp = -z * log(1 + y)", "data y: count\nlogp = -z * log(1 + y)"} {
		each(t, source, []float64{0.5, 1, 1.5, 2, 2.5}, func(z float64, d *quadrature.Density) {
			if z <= 1 {
				assert.ErrorIs(t, d.Err, mcmc.ErrImproper, "%s at %v", source, z)
			} else if assert.NoError(t, d.Err) {
				assert.Equal(t, z <= 2, math.IsNaN(d.Mean), "%s at %v", source, z)
			}
		})
	}
	each(t, "data y: real\nlogp = z * y", []float64{0, 1}, func(_ float64, d *quadrature.Density) { assert.ErrorIs(t, d.Err, mcmc.ErrImproper) })
}

func TestTwoWellsAreBothFound(t *testing.T) {
	each(t, "data y: real\nlogp = -z * (y^2 - 1)^2", []float64{1, 30, 1e4}, func(_ float64, d *quadrature.Density) { assert.InDelta(t, 0, d.Mean, 1e-6) })
}

func TestAngles(t *testing.T) {
	const besselI0 = 2.2795853023360673 // at 2
	each(t, "data y: angle\nlogp = 2 * cos(y - z)", []float64{0, 3, -8}, func(z float64, d *quadrature.Density) {
		assert.InDelta(t, math.Remainder(z, 2*math.Pi), d.Mean, 1e-7)
		assert.InDelta(t, math.Log(2*math.Pi*besselI0), d.LogIntegral, 1e-7)
		assert.InDelta(t, 2*d.Mean, d.Quantile(0.1)+d.Quantile(0.9), 1e-6)
	})
	each(t, "data y: angle\nlogp = z * cos(2 * y)", []float64{0, 50}, func(_ float64, d *quadrature.Density) {
		assert.NoError(t, d.Err)
		assert.True(t, math.IsNaN(d.Mean))
	})
}

func BenchmarkRows(b *testing.B) {
	z := make([]float64, 100_000)
	for k := range z {
		z[k] = 2 * math.Sin(float64(k))
	}
	for name, source := range map[string]string{
		"normal": "data y: real\nlogp = -(y - z)^2", "student": "data y: real\nlogp = -3 * log(1 + (y - z)^2)",
		"poisson": "data y: count\nlogp = y * z - lgamma(y + 1)", "logistic": "data y: binary\nlogp = y * z",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				each(b, source, z, func(_ float64, d *quadrature.Density) { _ = d.Quantile(0.025) + d.Quantile(0.975) })
			}
		})
	}
}
