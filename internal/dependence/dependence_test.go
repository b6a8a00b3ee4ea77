package dependence

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd/codegen"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

func sampleOf(n int, columns map[*symbolic.Var][]float64) objective.Sample {
	rows := codegen.Rows{N: n, Columns: map[string][][]float64{}}
	for v, column := range columns {
		rows.Columns[v.Name] = [][]float64{column}
	}
	return objective.Sample{Rows: rows}
}

func chain(random *rand.Rand, n int, correlation float64) []float64 {
	x := make([]float64, n)
	for row := range x {
		x[row] = correlation*x[max(0, row-1)] + random.NormFloat64()
	}
	return x
}

func TestCovarianceIsTheDoubleSumOverRows(t *testing.T) {
	const n, block = 23, 5
	random := rand.New(rand.NewPCG(1, 1))
	values, weights, clusters := mat.NewDense(n, 2, chain(random, 2*n, 0)), make([]float64, n), make([]float64, n)
	for row := range n {
		weights[row], clusters[row] = 0.1+random.Float64(), float64(row%4*2) // Odd numbers have no rows.
	}
	floats.Scale(n/floats.Sum(weights), weights)
	indicator := map[bool]float64{true: 1}
	for name, c := range map[string]struct {
		clustered bool
		lags      int
		kernel    func(i, j int) float64
	}{
		"independent": {false, 0, func(i, j int) float64 { return indicator[i == j] }},
		"clusters":    {true, 0, func(i, j int) float64 { return 4.0 / 3 * indicator[clusters[i] == clusters[j]] }},
		"lags":        {false, 7, func(i, j int) float64 { return max(0, 1-math.Abs(float64(i-j))/8) }},
	} {
		columns := map[*symbolic.Var][]float64{objective.Weight: weights, objective.Sampled: weights}
		if c.clustered {
			columns[objective.Cluster] = clusters
		}
		d := Design{Sample: sampleOf(n, columns), Lags: c.lags}
		inBlocks := func(_ context.Context, yield func(objective.Sample, *mat.Dense) error) error {
			for from := 0; from < n; from += block {
				to := min(n, from+block)
				require.NoError(t, yield(objective.Sample{Rows: d.Sample.Slice(from, to)}, mat.DenseCopyOf(values.Slice(from, to, 0, 2))))
			}
			return nil
		}
		want := mat.NewDense(2, 2, nil)
		for i := range n {
			for j := range n {
				want.RankOne(want, c.kernel(i, j)*weights[i]*weights[j]/n/n, values.RowView(i), values.RowView(j))
			}
		}
		covariance, err := d.Covariance(t.Context(), inBlocks)
		require.NoError(t, err)
		assert.True(t, mat.EqualApprox(want, covariance, 1e-12), name)
		variances, err := d.Variances(t.Context(), inBlocks)
		require.NoError(t, err)
		assert.InDeltaSlice(t, []float64{want.At(0, 0), want.At(1, 1)}, variances, 1e-12, name)
	}
}

func TestJackknifeOfEqualClustersIsStudentsOfTheirMeans(t *testing.T) {
	stderr, freedom := Jackknife([]float64{1.5, 0.5, -2}, []float64{1.0 / 3, 1.0 / 3, 1.0 / 3}) // what leaving out each of 2, 4 and 9 does to their mean
	assert.InDelta(t, stat.StdDev([]float64{2, 4, 9}, nil)/math.Sqrt(3), stderr, 1e-12)
	assert.InDelta(t, 2, freedom, 1e-12)
}

func TestAutomaticLagsFollowAndrews(t *testing.T) {
	x := chain(rand.New(rand.NewPCG(2, 2)), 20_000, 0.8)
	p := &objective.Problem{Sample: sampleOf(len(x), nil), Lags: objective.AutoLags}
	d, err := New(t.Context(), p, Held(p.Sample, mat.NewDense(len(x), 1, x)))
	require.NoError(t, err)
	assert.InEpsilon(t, 1.1447*math.Cbrt(4*0.64/0.36/0.36*20_000), d.Lags, 0.05)
}

func TestSeriesAreToldFromSortedRows(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	model := &lang.Model{Data: lang.Variable{Var: &symbolic.Var{Name: "x"}}}
	looksSerial := func(x []float64) bool { // by the gradients of a normal's mean and variance
		mean, sd := stat.MeanStdDev(x, nil)
		values := mat.NewDense(len(x), 2, nil)
		for row, value := range x {
			z := (value - mean) / sd
			values.SetRow(row, []float64{z, z*z - 1})
		}
		return LooksSerial(model, codegen.Rows{N: len(x), Columns: map[string][][]float64{"x": {x}}}, values)
	}
	for range 50 {
		assert.True(t, looksSerial(chain(random, SerialRows, 0.5)))
		assert.True(t, looksSerial(chain(random, 300, 0.8)))
		for _, n := range []int{3, 50, 100, SerialRows} {
			for name, change := range map[string]func(row int, x float64) float64{
				"as drawn":       func(_ int, x float64) float64 { return x },
				"heavy tails":    func(_ int, x float64) float64 { return x / random.NormFloat64() },
				"a trend":        func(row int, x float64) float64 { return x + 8*float64(row)/float64(n) },
				"growing spread": func(row int, x float64) float64 { return x * math.Exp(5*float64(row)/float64(n)) },
				"four groups":    func(row int, x float64) float64 { return x + 3*float64(4*row/n%2) },
			} {
				x := chain(random, n, 0)
				for row := range x {
					x[row] = change(row, x[row])
				}
				assert.False(t, looksSerial(x), "%s, %d rows", name, n)
				for group := range slices.Chunk(x, 50) {
					slices.Sort(group)
				}
				assert.False(t, looksSerial(x), "%s, %d rows sorted within groups", name, n)
			}
		}
	}
}
