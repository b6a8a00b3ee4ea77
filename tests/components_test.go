package tests

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd"
)

// clusters are round, and have the given numbers of rows.
type clusters struct {
	sizes   []int
	centres [][]float64
	scales  []float64
	rows    *mat.Dense
}

func drawClusters(seed uint64, sizes []int, d int, spread float64, noise func(*rand.Rand) float64) clusters {
	random, c := rand.New(rand.NewPCG(seed, 1)), clusters{sizes: sizes}
	var values []float64
	for _, size := range sizes {
		centre, scale := make([]float64, d), 0.6+0.8*random.Float64()
		for j := range centre {
			centre[j] = spread * random.NormFloat64()
		}
		for k := range size * d {
			values = append(values, centre[k%d]+scale*noise(random))
		}
		c.centres, c.scales = append(c.centres, centre), append(c.scales, scale)
	}
	c.rows = mat.NewDense(len(values)/d, d, values)
	return c
}

// logLikelihood runs EM for round normals, from the truth.
func (c clusters) logLikelihood() (sum float64) {
	const sweeps = 60
	n, d := c.rows.Dims()
	centres, scales, counts := slices.Clone(c.centres), slices.Clone(c.scales), make([]float64, len(c.sizes))
	for k, size := range c.sizes {
		counts[k] = float64(size)
	}
	shares := mat.NewDense(n, len(counts), nil)
	for range sweeps {
		sum = 0
		for row := range n {
			logs := shares.RawRowView(row)
			for k := range logs {
				z := floats.Distance(c.rows.RawRowView(row), centres[k], 2) / scales[k]
				logs[k] = math.Log(counts[k]/float64(n)) - float64(d)*math.Log(scales[k]*math.Sqrt(2*math.Pi)) - z*z/2
			}
			logp := floats.LogSumExp(logs)
			sum += logp
			for k := range logs {
				logs[k] = math.Exp(logs[k] - logp)
			}
		}
		for k := range counts {
			own, squares := mat.Col(nil, k, shares), 0.0
			counts[k], centres[k] = floats.Sum(own), make([]float64, d)
			for row, share := range own {
				floats.AddScaled(centres[k], share/counts[k], c.rows.RawRowView(row))
			}
			for row, share := range own {
				squares += share * math.Pow(floats.Distance(c.rows.RawRowView(row), centres[k], 2), 2)
			}
			scales[k] = math.Sqrt(squares / counts[k] / float64(d))
		}
	}
	return sum
}

func (c clusters) fit(t *testing.T, component string) *msd.Fit {
	source := fmt.Sprintf("import \"densities\"; const K = %d; data x: real[d]; param w: simplex[K]; param m: real[K, d]; param s: positive[K]; "+
		"logp = logsumexp([log(w[k]) + sum(%s(x, m[k], s[k])) for k in 1..K])", len(c.sizes), component)
	return fitText(t, source, msd.FromMatrix(c.rows), msd.Options{})
}

func TestManyNormalsReachTheLikelihoodOfEMFromTheTruth(t *testing.T) {
	tied := drawClusters(3, []int{400, 400, 400}, 8, 6, (*rand.Rand).NormFloat64)
	for row := range tied.sizes[0] {
		tied.rows.Set(row, 0, 1.7)
	}
	tied.centres[0][0] = 1.7
	for name, c := range map[string]clusters{
		"a column that is constant in one": tied,
		"overlapping":                      drawClusters(1, slices.Repeat([]int{250}, 12), 6, 1.7, (*rand.Rand).NormFloat64),
		"fewer rows than entries":          drawClusters(1, []int{700, 700, 700, 7}, 8, 6, (*rand.Rand).NormFloat64),
		"small among many":                 drawClusters(2, append(slices.Repeat([]int{300}, 10), 30, 30, 30), 4, 15, (*rand.Rand).NormFloat64),
	} {
		n, _ := c.rows.Dims()
		assert.InDelta(t, c.logLikelihood(), -float64(n)*float64(c.fit(t, "normal").Objective), 0.1, name)
	}
}

// The components have no known integral, and do not overlap, so maximum likelihood's weights are the shares of the rows.
func TestChainsFindTheWeightsOfManyComponents(t *testing.T) {
	const n = 2400
	c := drawClusters(1, slices.Repeat([]int{100, 200, 300}, 4), 4, 20, func(r *rand.Rand) float64 { return math.Log(r.ExpFloat64() / r.ExpFloat64()) })
	fit := c.fit(t, "logistic")
	for k, centre := range c.centres {
		found, _ := nearestRow(fit.Estimate["m"], centre)
		share := float64(c.sizes[k]) / n
		assertNear(t, fit, "w", found, share, math.Sqrt(share*(1-share)/n), 1)
	}
}

func TestMixtureOfRegressionsNeedsNoStart(t *testing.T) {
	const lines, covariates, noise = 8, 4, 0.5
	random, truth := rand.New(rand.NewPCG(1, 2)), mat.NewDense(lines, covariates, nil)
	truth.Apply(func(int, int, float64) float64 { return 2 * random.NormFloat64() }, truth)
	rows := drawnRows(400*lines, func(r *rand.Rand) []float64 {
		z := []float64{r.NormFloat64(), r.NormFloat64(), r.NormFloat64(), r.NormFloat64()}
		return append(z, floats.Dot(z, truth.RawRowView(r.IntN(lines)))+noise*r.NormFloat64())
	})
	fit := fitText(t, "import \"densities\"; given z: real[4]; data x: real; param w: simplex[8]; param b: real[8, 4]; param s: positive[8]; "+
		"logp = logsumexp([log(w[k]) + normal(x, dot(b[k], z), s[k]) for k in 1..8])", msd.FromMatrix(rows, "z1", "z2", "z3", "z4", "x"), msd.Options{})
	for k := range lines {
		_, distance := nearestRow(fit.Estimate["b"], truth.RawRowView(k))
		assert.Less(t, distance, noise, "line %d", k)
	}
}
