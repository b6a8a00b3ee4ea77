package infer

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"msd/runtime/objective"
)

// blockEntries bounds the matrices of influence that are held at once, to 32 MB each.
const blockEntries = 1 << 22

// Influence returns -H⁻¹ g(z): a row for each point z, and a column for each entry of θ. Adding
// a point to n observations moves the estimate by about its influence / n.
// With nil points it does so for the rows that were fitted, or those of a stream that are in memory.
func (a *Analysis) Influence(ctx context.Context, points *objective.Sample) (*mat.Dense, error) {
	return a.influence(ctx, a.obj, points)
}

func (a *Analysis) influence(ctx context.Context, obj objective.Objective, points *objective.Sample) (*mat.Dense, error) {
	gradients, err := obj.RowGradients(ctx, a.Theta, points)
	if err != nil {
		return nil, err
	}
	var back mat.Dense
	back.Scale(-1, a.bread)
	if a.basis != nil {
		back.Mul(&back, a.basis.T())
	}
	return product(gradients, &back), nil
}

// EachInfluence yields the influence of all fitted rows, block by block and in bounded
// memory. first counts the rows before the block, and rows holds the block's own.
func (a *Analysis) EachInfluence(ctx context.Context, yield func(first int, rows objective.Sample, influence *mat.Dense) error) error {
	sample, first := a.problem.Sample, 0
	return a.eachBlock(ctx, sample, func(block objective.Sample) error {
		points := &block
		if block.N == sample.N && sample.Stream == nil {
			points = nil // so that a kernel method pairs no row with itself
		}
		influence, err := a.Influence(ctx, points)
		if err == nil {
			err = yield(first, block, influence)
		}
		first += block.N
		return err
	})
}
