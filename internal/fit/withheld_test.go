package fit_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd"
)

// A mixture is n rows of two round normals in d dimensions, whose centres are gap apart. The first has the weight 0.3.
type mixture struct {
	method string
	n, d   int
	gap    float64
}

func (m mixture) fit(t *testing.T, seed uint64) (*msd.Fit, error) {
	shift := m.gap / math.Sqrt(float64(m.d))
	source := fmt.Sprintf("data x: real[d]\nparam w: interval(0, 1)\nparam a: real[d]\nparam b: real[d] = %g\nparam s: positive[2]\n"+
		"logp = logsumexp(log([w, 1 - w]) - d * log(s) - [sum((x - a)^2), sum((x - b)^2)] / s^2 / 2)\n"+
		"report odds = w / (1 - w)\nreport gap = norm(b - a)\n", shift)
	if strings.HasPrefix(m.method, "d") {
		source += fmt.Sprintf("diffusion = 1 / sqrt(1 + sum((x - %g)^2) / %g)", shift/2, m.gap*m.gap)
	}
	model, err := msd.Compile("mixture.msd", source)
	require.NoError(t, err)
	x, random := mat.NewDense(m.n, m.d, nil), rand.New(rand.NewPCG(seed, 0))
	for row := range m.n {
		centre := shift * math.Floor(random.Float64()+0.7)
		for j := range m.d {
			x.Set(row, j, centre+random.NormFloat64())
		}
	}
	return model.Fit(t.Context(), msd.FromMatrix(x), msd.Options{Method: m.method})
}

func TestFarWeightsHaveNoErrors(t *testing.T) {
	for _, m := range []mixture{{"sm", 2000, 1, 9}, {"dsm", 5000, 3, 9}, {"ksd", 500, 1, 8}} {
		fit, err := m.fit(t, 1)
		require.NoError(t, err, m)
		for _, x := range slices.Concat(fit.StdErr["w"].Data, fit.Interval["w"].Data, fit.Reports[0].StdErr.Data, fit.Covariance.Data[:len(fit.Labels)]) {
			assert.True(t, math.IsNaN(x), m)
		}
		assert.Regexp(t, "no standard error for w.*auto", fit.Warnings[0])
		if m.method == "sm" { // Each centre is then the mean of its own rows.
			assert.InEpsilon(t, 1/math.Sqrt(0.7*2000), fit.StdErr["b"].Data[0], 0.1)
			assert.InEpsilon(t, 1/math.Sqrt(0.21*2000), fit.Reports[1].StdErr.Float(), 0.1)
		}
	}
}

func TestNearWeightsKeepTheirErrors(t *testing.T) {
	for _, method := range []string{"sm", "dsm", "ksd", "dksd", "cd"} {
		fit, err := mixture{method, 500, 1, 3}.fit(t, 1)
		require.NoError(t, err, method)
		assert.InDelta(t, 0.3, fit.Estimate["w"].Float(), 3*fit.StdErr["w"].Float(), method)
	}
}

// Groups of 1, 4 and many rows. The mean of four has Student's interval, with t = 3.182446 for three degrees of freedom.
func TestSmallGroups(t *testing.T) {
	for _, means := range []string{"m[1] * (g == 0) + m[2] * (g == 1) + m[3] * (g == 2)", "m[1] + (m[2] - m[1]) * (g > 0) + (m[3] - m[2]) * (g > 1)"} {
		model, err := msd.Compile("groups.msd", "data y: real\ngiven g: real\nparam m: real[3]\nparam s: positive\nlogp = -((y - ("+means+")) / s)^2 / 2")
		require.NoError(t, err)
		for _, n := range []int{40, 20_000} {
			rows, random := mat.NewDense(n, 2, nil), rand.New(rand.NewPCG(1, 0))
			for row := range n {
				rows.SetRow(row, []float64{100 + random.NormFloat64(), float64(min((row+3)/4, 2))})
			}
			fit, err := model.Fit(t.Context(), msd.FromMatrix(rows, "y", "g"), msd.Options{Method: "sm"})
			require.NoError(t, err)
			y := mat.Col(nil, 0, rows)
			mean, sd := stat.MeanStdDev(y[1:5], nil)
			assert.True(t, math.IsNaN(fit.StdErr["m"].Data[0]))
			assert.InDeltaSlice(t, []float64{mean - 3.182446*sd/2, mean + 3.182446*sd/2}, fit.Interval["m"].Data[2:4], 1e-3)
			assert.InEpsilon(t, stat.PopStdDev(y[5:], nil)/math.Sqrt(float64(n-5)), fit.StdErr["m"].Data[2], 1e-4)
			assert.Contains(t, fit.Warnings[0], "no standard error for m[1], whose estimate rests on only one or two rows")
		}
	}
}

func TestWeightCoverageInFull(t *testing.T) {
	if *samples == 0 {
		t.Skip("this takes minutes: run it with -samples 100")
	}
	for _, m := range []mixture{
		{"sm", 200, 1, 0}, {"sm", 2000, 1, 0}, {"sm", 20_000, 1, 0}, {"dsm", 2000, 3, 0},
		{"ksd", 200, 1, 0}, {"ksd", 2000, 1, 0}, {"dksd", 500, 3, 0}, {"cd", 200, 1, 0}, {"cd", 2000, 3, 0},
	} {
		t.Run(fmt.Sprintf("%s/n=%d/d=%d", m.method, m.n, m.d), func(t *testing.T) {
			var cells []string
			for _, m.gap = range []float64{3, 5, 7, 9, 12} {
				given, covered := 0, 0
				for seed := range *samples {
					fit, err := m.fit(t, uint64(seed))
					if err != nil || fit.StdErr == nil || math.IsNaN(fit.StdErr["w"].Float()) {
						continue
					}
					given++
					if ends := fit.Interval["w"].Data; ends[0] < 0.3 && 0.3 < ends[1] {
						covered++
					}
				}
				cells = append(cells, fmt.Sprintf("%g sd: %d of %d", m.gap, covered, given))
				assert.LessOrEqual(t, given-covered, 3+*samples/7, "wrong intervals at %g sd", m.gap)
			}
			t.Log(strings.Join(cells, " | "))
		})
	}
}
