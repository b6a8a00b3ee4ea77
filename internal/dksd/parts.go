package dksd

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/internal/family"
	"msd/runtime/objective"
)

// inParts is the incomplete statistic of a stream whose batches are like random draws from all its rows. Each batch has blocks
// of its own, so the batches' statistics are independent, and the whole is their mean by weight. What needs no pass comes from the rows in memory.
type inParts struct {
	*discrepancy
	whole objective.Sample
}

// objectiveOn returns the objective of a sample, which may be a stream.
func (d *discrepancy) objectiveOn(sample objective.Sample) objective.Objective {
	if sample.Stream == nil {
		return d.with(sample)
	}
	return inParts{d.with(objective.Sample{Rows: sample.Rows}), sample}
}

// meanOfBatches returns the weighted mean of so many numbers from each batch of a stream.
func (m *model) meanOfBatches(ctx context.Context, whole objective.Sample, size int, of func(*discrepancy) ([]float64, error)) ([]float64, error) {
	sums, count := make(codegen.Sums, size), codegen.Sums{0}
	err := whole.Batches(codegen.Tallying(ctx, &sums, &count), func(rows codegen.Rows) error {
		batch := objective.Sample{Rows: rows}
		if batch.Observed() < 2 {
			return nil
		}
		values, err := of(m.inBlocks(batch, batch.Observed()/whole.Total()))
		if err == nil {
			floats.AddScaled(sums, batch.Count(), values)
			count[0] += batch.Count()
		}
		return err
	})
	floats.Scale(1/count[0], sums)
	return sums, err
}

func (p inParts) Evaluate(ctx context.Context, theta, gradient []float64) (float64, error) {
	means, err := p.meanOfBatches(ctx, p.whole, 1+len(theta), func(batch *discrepancy) (values []float64, err error) {
		values = make([]float64, 1+len(theta))
		values[0], err = batch.Evaluate(ctx, theta, values[1:])
		return values, err
	})
	copy(gradient, means[1:])
	return means[0], err
}

func (p inParts) matrix(ctx context.Context, theta []float64, of func(*discrepancy, context.Context, []float64) (*mat.SymDense, error)) (*mat.SymDense, error) {
	means, err := p.meanOfBatches(ctx, p.whole, len(theta)*len(theta), func(batch *discrepancy) ([]float64, error) {
		matrix, err := of(batch, ctx, theta)
		if err != nil {
			return nil, err
		}
		return mat.DenseCopyOf(matrix).RawMatrix().Data, nil
	})
	return mat.NewSymDense(len(theta), means), err
}

func (p inParts) Hessian(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	return p.matrix(ctx, theta, (*discrepancy).Hessian)
}

func (p inParts) Metric(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	return p.matrix(ctx, theta, (*discrepancy).Metric)
}

func (p inParts) Spread(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	return p.matrix(ctx, theta, (*discrepancy).Spread)
}

// passOf returns the pass that takes the quadratic, in so many parameters, of a sample or of each of its batches.
func (d *discrepancy) passOf(size int, quadratic func(context.Context, *pairing) (*objective.Quadratic, error)) family.Pass {
	return func(ctx context.Context, sample objective.Sample) (*objective.Quadratic, error) {
		if sample.Stream == nil {
			return quadratic(ctx, d.with(sample).pairing)
		}
		means, err := d.meanOfBatches(ctx, sample, 1+size+size*size, func(batch *discrepancy) ([]float64, error) {
			q, err := quadratic(ctx, batch.pairing)
			if err != nil {
				return nil, err
			}
			return slices.Concat([]float64{q.Constant}, q.Linear, mat.DenseCopyOf(q.Dense()).RawMatrix().Data), nil
		})
		return &objective.Quadratic{Constant: means[0], Linear: means[1 : 1+size], Blocks: wholeBlock(mat.NewDense(size, size, means[1+size:]))}, err
	}
}
