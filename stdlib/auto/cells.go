package auto

import (
	"math/rand/v2"
	"slices"

	"msd/internal/float"
	"msd/internal/mixture"
	"msd/lang/stats"
	"msd/runtime/objective"
)

// componentCells returns a clustering with a cell for each component, if the model is a mixture. Only jumps between
// those show the weights, and coarser cells seldom carry a point onto another component. So it is repeated for each.
func (c *chains) componentCells(p *objective.Problem) []clustering {
	const rowsEach = 200 // which give the spreads of a cell to a tenth
	count := len(mixture.Components(p.Model))
	if count == 0 || p.Model.Data.Space.Discrete {
		return nil
	}
	rows := p.Representative(rowsEach * count)
	u := c.coordinates(rows.Columns[p.Model.Data.Name])
	for _, column := range u {
		if slices.ContainsFunc(column, func(value float64) bool { return !float.Finite(value) }) {
			return nil
		}
	}
	var centres [][]float64
	for _, group := range mixture.Partition(u, rows.Weights(), count, rand.New(rand.NewPCG(p.Seed, 4))) {
		var centre []float64
		for _, column := range stats.Rows(u, group) {
			centre = append(centre, stats.Median(column, nil))
		}
		centres = append(centres, centre)
	}
	if len(centres) < 2 {
		return nil
	}
	many := c.landscape
	many.u = u
	return slices.Repeat([]clustering{many.newClustering(centres)}, count)
}
