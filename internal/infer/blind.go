package infer

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"msd/internal/dependence"
	"msd/internal/factor"
	"msd/lang/stats"
	"msd/runtime/objective"
)

// blind compares the objective, which rests on so many rows for the k-th quantity, with the likelihood.
// The quantity moves alone or along its profile, and both must touch many rows: an intercept
// alone moves them all, and a profile may stir an entry that is itself blind.
func (p *probe) blind(ctx context.Context, k int, rows float64) (bool, error) {
	direction, alone := p.directions.RawRowView(k), make([]float64, len(p.Theta))
	if p.quantities == nil {
		alone[k] = 1
	} else {
		copy(alone, p.quantities.RawRowView(k))
	}
	stderr := math.Sqrt(quadraticForm(p.spread, direction) / p.count)
	along, err := p.information(ctx, floats.ScaleTo(make([]float64, len(alone)), stderr/p.change(k, direction), direction))
	if err != nil || !(along.sum*p.count/along.count > blindLoss*blindLoss && along.rows() > blindRatio*rows) {
		return false, err
	}
	apart, err := p.information(ctx, alone)
	return apart.rows() > blindRatio*rows, err
}

// information tallies the squared scores along a step, whose sum is its squared length in the likelihood's standard errors.
// Their median stands for the normalising constant's part of them.
func (p *probe) information(ctx context.Context, step []float64) (t tally, err error) {
	var scores []float64
	sample := objective.Sample{Rows: p.problem.Sample.Rows}
	err = dependence.EachBlock(ctx, sample, len(p.Theta), func(block objective.Sample) error {
		gradients, err := p.likelihood.RowGradients(ctx, p.Theta, &block)
		if err == nil {
			scores = append(scores, factor.Times(gradients, step)...)
		}
		return err
	})
	if err != nil {
		return t, err
	}
	weights := sample.Weights()
	centre := stats.Median(scores, weights)
	for row, score := range scores {
		t.add((score-centre)*(score-centre), weightOf(weights, row), sample.SamplingWeights() != nil)
	}
	return t, nil
}
