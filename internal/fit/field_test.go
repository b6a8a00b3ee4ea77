package fit_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"msd"
)

var samples = flag.Int("samples", 0, "measure the coverage of intervals on this many samples from each model")

// A field is a model of one long row, with its true values and a way to draw a row that is not the product's.
type field struct {
	name, source, method string
	truth                map[string]float64
	size                 int
	draw                 func(row []float64, random *rand.Rand)
}

var (
	// Without a field, neighbours agree independently, with probability sigmoid(2 J).
	isingChain = field{"ising-chain", "data x: binary[d]\nparam h: real\nparam J: real\nlet s = 2 * x - 1\nlogp = h * sum(s) + J * sum(s[i] * s[i + 1] for i in 1..d - 1)", "cd",
		map[string]float64{"h": 0, "J": 0.4}, 200, func(row []float64, random *rand.Rand) {
			row[0] = float64(random.IntN(2))
			for i := 1; i < len(row); i++ {
				row[i] = row[i-1]
				if random.Float64() > 1/(1+math.Exp(-0.8)) {
					row[i] = 1 - row[i]
				}
			}
		}}
	// A torus of 12 by 12, wound into one row.
	isingLattice = field{"ising-lattice", "data x: binary[144]\nparam h: real\nparam J: real\nlet s = 2 * x - 1\n" +
		"logp = h * sum(s) + J * (sum(s[i] * s[i + 1] for i in 1..143) + s[144] * s[1] + sum(s[i] * s[i + 12] for i in 1..132) + sum(s[i] * s[i + 132] for i in 1..12))", "mpf",
		map[string]float64{"h": 0.05, "J": 0.2}, 144, func(row []float64, random *rand.Rand) {
			for step := range 100 * 144 {
				i, sum := step%144, 0.0
				for _, offset := range []int{1, 12, 132, 143} {
					sum += 2*row[(i+offset)%144] - 1
				}
				row[i] = math.Floor(random.Float64() + 1/(1+math.Exp(-2*(0.05+0.2*sum))))
			}
		}}
	gaussianChain = field{"gaussian-chain", "data x: real[d]\nparam m: real\nparam r: interval(-1, 1)\nparam s: positive\n" +
		"logp = -((1 - r^2) * (x[1] - m)^2 + sum((x[i + 1] - m - r * (x[i] - m))^2 for i in 1..d - 1)) / (2 * s^2)", "sm",
		map[string]float64{"m": 5, "r": 0.3, "s": 1}, 80, func(row []float64, random *rand.Rand) {
			row[0] = 5 + random.NormFloat64()/math.Sqrt(1-0.3*0.3)
			for i := 1; i < len(row); i++ {
				row[i] = 5 + 0.3*(row[i-1]-5) + random.NormFloat64()
			}
		}}
)

func (f field) fit(t *testing.T, rows int, seed uint64) (*msd.Fit, error) {
	model, err := msd.Compile(f.name+".msd", f.source)
	require.NoError(t, err)
	x, random := mat.NewDense(rows, f.size, nil), rand.New(rand.NewPCG(seed, 0))
	for row := range rows {
		f.draw(x.RawRowView(row), random)
	}
	return model.Fit(t.Context(), msd.FromMatrix(x), msd.Options{Method: f.method, Seed: seed})
}

// The mean of d values of an autoregression has a standard error near s / (1 - r) / √d, and r has one near √((1 - r²) / d).
func TestErrorsOfOneChain(t *testing.T) {
	for _, rows := range []int{1, 3} {
		fit, err := gaussianChain.fit(t, rows, 1)
		require.NoError(t, err)
		r, s, root := fit.Estimate["r"].Float(), fit.Estimate["s"].Float(), math.Sqrt(float64(rows*gaussianChain.size))
		assert.InEpsilon(t, s/(1-r)/root, fit.StdErr["m"].Float(), 0.2)
		assert.InEpsilon(t, math.Sqrt(1-r*r)/root, fit.StdErr["r"].Float(), 0.25)
		require.Len(t, fit.Warnings, 1)
		assert.Contains(t, fit.Warnings[0], "parametric bootstrap")
	}
}

// The likelihood's error for J is cosh(J) / √d, and the pseudo-likelihood loses little.
func TestErrorsOfOneIsingChain(t *testing.T) {
	fit, err := isingChain.fit(t, 1, 1)
	require.NoError(t, err)
	assert.InEpsilon(t, math.Cosh(fit.Estimate["J"].Float())/math.Sqrt(200), fit.StdErr["J"].Float(), 0.25)
}

func TestOneShortRowIsRefused(t *testing.T) {
	short := gaussianChain
	short.size = 6
	_, err := short.fit(t, 1, 1)
	assert.ErrorContains(t, err, "too few rows")
}

func TestFieldCoverageInFull(t *testing.T) {
	if *samples == 0 {
		t.Skip("this takes minutes: run it with -samples 100")
	}
	for _, f := range []field{isingChain, isingLattice, gaussianChain} {
		for _, rows := range []int{1, 3} {
			t.Run(fmt.Sprintf("%s/rows=%d", f.name, rows), func(t *testing.T) {
				covered, given := map[string]float64{}, 0.0
				for seed := range *samples {
					fit, err := f.fit(t, rows, uint64(seed))
					if err != nil || fit.StdErr == nil {
						continue
					}
					given++
					for name, truth := range f.truth {
						if ends := fit.Interval[name].Data; ends[0] < truth && truth < ends[1] {
							covered[name]++
						}
					}
				}
				t.Logf("%g of %d fits have intervals, and so many cover: %v", given, *samples, covered)
				for name := range f.truth {
					assert.Greater(t, covered[name]/given, 0.95-3*math.Sqrt(0.95*0.05/given), name)
				}
			})
		}
	}
}
