package contrastive

import (
	"context"
	"maps"

	"gonum.org/v1/gonum/mat"

	"msd/runtime/objective"
	"msd/symbolic"
)

// Steps that are shaped by a row's own sample are longest where that happens to spread most, which biases
// a scale by about d / n. So the even rows take their steps from the odd ones, and the odd from the even.

// parity is 1 in the odd rows, and otherwise 0.
var parity = &symbolic.Var{Name: "row parity", Role: symbolic.Row}

// crossFits reports whether a problem has such a bias. In one dimension it is negligible, as it is in more rows than memory holds.
func crossFits(p *objective.Problem) bool {
	const leastRows = 4
	return !p.Model.Data.Space.Discrete && p.Model.Data.Size() > 1 && p.Sample.Stream == nil && p.Sample.N >= leastRows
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
type crossFitted struct{ objective.Objective }

func (c crossFitted) On(sample objective.Sample) objective.Objective {
	return crossFitted{c.Objective.On(withParity(sample))}
}

func (c crossFitted) RowGradients(ctx context.Context, theta []float64, points *objective.Sample) (*mat.Dense, error) {
	if points != nil {
		points = new(withParity(*points))
	}
	return c.Objective.RowGradients(ctx, theta, points)
}

func withParity(sample objective.Sample) objective.Sample {
	column := make([]float64, sample.N)
	for row := range column {
		column[row] = float64(row % 2)
	}
	sample.Columns = maps.Clone(sample.Columns)
	sample.Columns[parity.Name] = [][]float64{column}
	return sample
}
