package tests

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/combin"

	"msd"
)

// The same polynomial in u = (z - middle) / half is well conditioned, and the binomial theorem turns its coefficients into those of z.
// The third range is that of Filip, in NIST's Statistical Reference Datasets.
func TestPolynomialsHaveTheirCoefficientsAndErrors(t *testing.T) {
	for _, c := range []struct {
		degree       int
		middle, half float64
	}{{4, 1990, 30}, {8, 2005, 15}, {10, -6, 3}, {8, 0.5, 0.5}} {
		rows := drawnRows(200, func(r *rand.Rand) []float64 {
			u := math.Cos(math.Pi * r.Float64())
			return []float64{50 + 20*math.Sin(2*u) + 3*r.NormFloat64(), c.middle + c.half*u}
		})
		p := c.degree + 1
		toPowers := mat.NewDense(p, p, nil)
		for k := range p {
			for m := range k + 1 {
				toPowers.Set(m, k, float64(combin.Binomial(k, m))*math.Pow(-c.middle, float64(k-m))/math.Pow(c.half, float64(k)))
			}
		}
		for _, model := range []struct{ method, source string }{
			{"sm", "logp = -(x - f)^2 / 18"},
			{"sm", "logp = x * f - x^2 / 2"},
			{"", "param s: positive; logp = -((x - f) / s)^2 / 2"},
			{"sm", "logp = -log(cosh((x - f) / 6))"},
		} {
			fit := func(variable string) *msd.Fit {
				source := fmt.Sprintf("data x: real; given z: real; param b: real[%d]; let f = sum(b[j + 1] * %s^j for j in 0..%d); %s", p, variable, c.degree, model.source)
				return fitText(t, source, msd.FromMatrix(rows, "x", "z"), msd.Options{Method: model.method})
			}
			got, scaled := fit("z"), fit(fmt.Sprintf("((z - (%v)) / %v)", c.middle, c.half))
			covariance := mat.NewDense(len(scaled.Labels), len(scaled.Labels), scaled.Covariance.Data)
			for m := range p {
				weights := toPowers.RowView(m)
				stderr := math.Sqrt(mat.Inner(weights, covariance.Slice(0, p, 0, p), weights))
				assert.InDelta(t, mat.Dot(weights, mat.NewVecDense(p, scaled.Estimate["b"].Data)), got.Estimate["b"].Data[m], 1e-4*stderr, "%v %v", c, model)
				assert.InEpsilon(t, stderr, got.StdErr["b"].Data[m], 1e-4, "%v %v", c, model)
			}
		}
	}
}

func TestSpellingsOfAPolynomialAgree(t *testing.T) {
	rows := drawnRows(100, func(r *rand.Rand) []float64 { return []float64{r.NormFloat64(), 2000 + 20*r.Float64()} })
	estimate := func(f string) []float64 {
		source := "data x: real; given z: real; param b: real[7]; logp = -(x - (" + f + "))^2 / 2"
		return fitText(t, source, msd.FromMatrix(rows, "x", "z"), msd.Options{Method: "sm"}).Estimate["b"].Data
	}
	want := estimate("sum(b[j + 1] * z^j for j in 0..6)")
	for _, f := range []string{
		"b[1] + sum(b[j + 1] * z^j for j in 1..6)",
		"dot(b, [1, z, z^2, z^3, z^4, z^5, z^6])",
		"b[1] + z * (b[2] + z * (b[3] + z * (b[4] + z * (b[5] + z * (b[6] + z * b[7])))))",
	} {
		assert.InEpsilonSlice(t, want, estimate(f), 1e-8, f)
	}
}
