package contrastive

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/symbolic"
)

// Steps that are shaped by a row's own sample are longest where that happens to spread most, which biases
// a scale by about d / n. So the pilot's even rows take their steps from the odd ones, and the odd from the even.
// Any other row goes with the pilot's row that stands for its stretch.

// parity is 1 in the odd rows, and otherwise 0.
var parity = &symbolic.Var{Name: "row parity", Role: symbolic.Row}

// crossFits reports whether a problem has such a bias. In one dimension it is negligible.
func crossFits(p *objective.Problem) bool {
	const leastRows = 4
	return !p.Model.Data.Space.Discrete && p.Model.Data.Size() > 1 && p.Sample.N >= leastRows
}

// everyOther returns the even rows for first = 0, and the odd ones for 1.
func everyOther(sample objective.Sample, first int) objective.Sample {
	var rows []int
	for row := first; row < sample.N; row += 2 {
		rows = append(rows, row)
	}
	return objective.Sample{Rows: sample.Pick(rows)}
}

// crossFitted is an objective whose formula reads the parity.
type crossFitted struct {
	objective.Objective
	thinning stats.Thinning // of the pilot
}

func (c crossFitted) On(sample objective.Sample) objective.Objective {
	c.Objective = c.Objective.On(sample.Extended(parity, c.parities))
	return c
}

func (c crossFitted) RowGradients(ctx context.Context, theta []float64, points *objective.Sample) (*mat.Dense, error) {
	if points != nil {
		points = new(points.Extended(parity, c.parities))
	}
	return c.Objective.RowGradients(ctx, theta, points)
}

func (c crossFitted) parities(rows objective.Sample) [][]float64 {
	column := make([]float64, rows.N)
	for row, number := range rows.Numbers() {
		stretch := int(number) >> c.thinning
		column[row] = float64(stretch % 2)
	}
	return [][]float64{column}
}
