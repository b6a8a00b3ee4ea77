package infer

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/internal/dependence"
	"msd/internal/factor"
	"msd/runtime/objective"
)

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
	return factor.Product(gradients, a.back(a.basis)), nil
}

// back returns the matrix that takes a row of gradients to its influence.
func (a *Analysis) back(basis *mat.Dense) *mat.Dense {
	back := codegen.NewDense(a.bread.Dims())
	back.Scale(-1, a.bread)
	if a.Debiasing != nil { // Any other bread is symmetric.
		back.Scale(-1, a.bread.T())
	}
	if basis != nil {
		return factor.Product(back, mat.DenseCopyOf(basis.T()))
	}
	return back
}

// EachInfluence yields the influence of all fitted rows, block by block and in bounded
// memory. first counts the rows before the block, and rows holds the block's own.
func (a *Analysis) EachInfluence(ctx context.Context, yield func(first int, rows objective.Sample, influence *mat.Dense) error) error {
	first := 0
	return a.influences(a.basis)(ctx, func(rows objective.Sample, influence *mat.Dense) error {
		first = rows.First(first) + rows.N
		return yield(first-rows.N, rows, influence)
	})
}

// influences returns that of each fitted row, on the objective's parameters times a basis, which may be nil.
func (a *Analysis) influences(basis *mat.Dense) dependence.Values {
	return func(ctx context.Context, yield func(objective.Sample, *mat.Dense) error) error {
		return a.gradients.Times(a.back(basis))(ctx, yield)
	}
}
