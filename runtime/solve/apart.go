package solve

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"msd/runtime/objective"
	"msd/symbolic"
)

// maxApart is the most entries that the residuals may have, since each is written out.
const maxApart = 64

// apart serves a mixture whose centres are formulas, such as mu - d and mu + d. Fitted one by one, they would all
// go to the mean. It returns a sum of squares that is least with each on a cluster, in a random order, or else nil.
func (g *guesser) apart() objective.Objective {
	hasCovariate := func(r residual) bool {
		return slices.ContainsFunc(r.centre, func(e symbolic.Expr) bool { return e.Varies })
	}
	if len(g.regressions) == 0 || !g.mixture() || slices.ContainsFunc(g.residuals, hasCovariate) {
		return nil
	}
	type entry struct {
		value             symbolic.Expr
		weight            float64
		column, component int
	}
	var entries []entry
	var features []feature
	var columns [][]float64
	var counts []int
	for _, r := range g.residuals {
		for at := range symbolic.Positions(r.Shape) {
			f := r.featureAt(at)
			if !slices.Contains(features, f) {
				features, counts = append(features, f), append(counts, 0)
				columns = append(columns, f.values(g.sample.Columns[g.Model.Data.Name]))
			}
			j := slices.Index(features, f)
			if entries = append(entries, entry{entryAt(r.Tensor(), at), r.weight, j, counts[j]}); len(entries) > maxApart {
				return nil
			}
			counts[j]++
		}
	}
	if slices.Max(counts) < 2 {
		return nil
	}
	centres := clusters(columns, g.sample.Weights(), slices.Max(counts), 1, g.random)
	g.random.Shuffle(len(centres), func(i, j int) { centres[i], centres[j] = centres[j], centres[i] })
	misses := make([]symbolic.Tensor, len(entries))
	for k, e := range entries {
		offset := stat.Mean(columns[e.column], g.sample.Weights()) - centres[e.component][e.column]
		misses[k] = symbolic.Scalar(symbolic.Sub(e.value, symbolic.Num(e.weight*offset)))
	}
	return g.leastSquares(symbolic.List(misses...))
}

// entryAt returns one entry of t.
func entryAt(t symbolic.Tensor, positions []int) symbolic.Expr {
	indices := make([]symbolic.Index, len(positions))
	for axis, k := range positions {
		indices[axis] = symbolic.Position(k)
	}
	return t.At(indices...)
}
