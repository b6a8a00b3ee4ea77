package mcmc

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"

	"msd/internal/modeltest"
	"msd/symbolic"
)

func TestRowsAreGroupedByWhatLogpReads(t *testing.T) {
	columns := map[string][][]float64{"x": {{0, 0, 0, 0}}, "z": {{1, 1, 2, 2}, {4, 3, 2, 1}}}
	for logp, want := range map[string][][]int{
		"-(x - b[1])^2":               {{0, 1, 2, 3}},
		"-(x - b[1] * z[1])^2":        {{0, 1}, {2, 3}},
		"-(x - dot(b, z))^2":          {{0}, {1, 2}, {3}},
		"-(x - z[1])^2 * exp(z[2]^2)": {{0}, {1}, {2}, {3}},
	} {
		p := modeltest.Problem(t, "data x: real\ngiven z: real[2]\nparam b: real[2]\nlogp = "+logp, columns)
		groups, err := groupByDensity(t.Context(), p.Model, Request{Values: symbolic.Values{"b": {1, 1}}, Given: p.Sample.Rows})
		require.NoError(t, err)
		assert.Equal(t, want, groups, logp)
	}
}

// A bent ridge mixes slowly enough for most rows to take the thinning of a few. Each of u and w is standard normal.
func TestRowsThatFollowAPrecedentHaveTheirOwnDensity(t *testing.T) {
	const n = 300
	z := modeltest.Normal(1, 1, n, 0, 5)
	p := modeltest.Problem(t, "data x: real[2]\ngiven z: real\nlet u = x[1] - z\nlet w = x[2] - u^2\nlogp = -(u^2 + w^2) / 2",
		map[string][][]float64{"x": modeltest.Normal(2, 2, n, 0, 1), "z": z})
	draws, err := Sample(t.Context(), p.Model, Request{Given: p.Sample.Rows, Seed: 1})
	require.NoError(t, err)
	assert.Greater(t, draws.Thinning, firstThinning)
	u, w := make([]float64, n), make([]float64, n)
	for row := range n {
		u[row] = draws.Columns[0][row] - z[0][row]
		w[row] = draws.Columns[1][row] - u[row]*u[row]
	}
	for _, column := range [][]float64{u, w} {
		slices.Sort(column)
		for k, x := range column { // Kolmogorov's test, at the 1% level
			require.InDelta(t, (float64(k)+0.5)/n, distuv.UnitNormal.CDF(x), 1.63/math.Sqrt(n))
		}
	}
}
