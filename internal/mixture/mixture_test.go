package mixture_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/internal/mixture"
	"msd/internal/modeltest"
	"msd/symbolic"
)

const head = "import \"densities\"\ndata x: real[2]\nparam m: real[3, 2]\nparam S: spd[2][3]\nparam s: positive\nparam w: simplex[3]\nlogp = "

func TestComponentsAddUpToTheMixture(t *testing.T) {
	at := symbolic.Values{
		"x": {0.3, -1}, "m": {1, 2, -1, 0, 0.5, -2}, "s": {1.5}, "w": {0.2, 0.3, 0.5},
		"S[1]": {1, 0, 0, 2}, "S[2]": {2, 1, 1, 2}, "S[3]": {1, -0.5, -0.5, 1},
	}
	for logp, count := range map[string]int{
		"logsumexp([log(w[k]) + multi_normal(x, m[k], S[k]) for k in 1..3])":    3,
		"log(sum(w[k] * exp(-sum((x - m[k])^2) / s) / s for k in 1..3)) - x[1]": 3,
		"log(w[1] / (1 + sum((x - m[1])^2)) + w[2] / (1 + sum((x - m[2])^2)))":  2,
		"log(0.01 + sum(exp(-sum((x - m[k])^2)) for k in 1..3))":                4,
		"multi_student_t(x, 4, m[1], S[1])":                                     0,
		"sum(logsumexp(-(x[j] - m[:, j])^2) for j in 1..2)":                     0,
	} {
		model := modeltest.Problem(t, head+logp, nil).Model
		components := mixture.Components(model)
		require.Len(t, components, count, logp)
		var terms []float64
		for k, component := range components {
			terms = append(terms, symbolic.Evaluate(symbolic.Scalar(component), at)[0])
			for j, p := range model.Params[1:4] {
				assert.False(t, j != k && component.Uses(p.Var), "%s in component %d", p.Name, k+1)
			}
		}
		if count > 0 {
			assert.InDelta(t, symbolic.Evaluate(symbolic.Scalar(model.LogP), at)[0], floats.LogSumExp(terms), 1e-12, logp)
		}
	}
}

// The clusters are long and thin, differ tenfold in size, and have columns in unlike units.
func TestPartitionFindsUnequalClusters(t *testing.T) {
	sizes := []int{1000, 600, 300, 150, 100}
	for seed := range uint64(5) {
		random, columns := rand.New(rand.NewPCG(seed, 1)), make([][]float64, 2)
		var truth []int
		for k, size := range sizes {
			for range size {
				along := 10 * random.NormFloat64()
				columns[0] = append(columns[0], 1e6*along)
				columns[1] = append(columns[1], 12*float64(k)+0.3*along+random.NormFloat64())
				truth = append(truth, k)
			}
		}
		groups := mixture.Partition(columns, nil, len(sizes), random)
		slices.SortFunc(groups, func(a, b []int) int { return len(b) - len(a) })
		require.Len(t, groups, len(sizes))
		for k, rows := range groups {
			strays := slices.DeleteFunc(rows, func(row int) bool { return truth[row] == k })
			assert.LessOrEqual(t, len(strays), 2, "group %d with seed %d", k, seed)
		}
	}
}

func TestPartitionOfAwkwardRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	assert.Equal(t, [][]int{{0, 1, 2}}, mixture.Partition([][]float64{{5, 5, 5}}, nil, 2, random), "ties")
	assert.Len(t, mixture.Partition([][]float64{{5}}, nil, 3, random), 1, "one row")
	columns := codegen.NewColumns(2, 200)
	for row := range 200 {
		columns[0][row] = 20*float64(row%2) + random.NormFloat64()
	}
	copy(columns[1], columns[0])
	columns[0][0], columns[1][0] = math.MaxFloat64, math.MaxFloat64
	groups := mixture.Partition(columns, nil, 2, random)
	require.Len(t, groups, 2)
	assert.InDelta(t, 100, len(groups[0]), 1, "equal columns and a wild row")
}
