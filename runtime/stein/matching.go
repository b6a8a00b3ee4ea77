package stein

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/internal/family"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// ScoreMatching returns the objective of diffusion score matching: the mean of op.Loss.
func ScoreMatching(ctx context.Context, p *objective.Problem, op Operator) (objective.Objective, error) {
	loss := op.lossOf(p.Model.LogP)
	direct := objective.Mean(p, loss, op.Residual())
	if op.Diffusion.Body.Parametric {
		return direct, nil
	}
	return family.Reduce(ctx, p, op.Score, direct, func(score symbolic.Tensor, layout *objective.Layout) (family.Pass, error) {
		natural := *p
		op.Score, natural.Layout = score, layout
		if layout != p.Layout {
			loss = op.Loss()
		}
		if layout.Size() <= fewParameters && op.X.Size() >= manyCoordinates {
			return newFusedPass(layout, op, loss), nil
		}
		return newPass(&natural, op, loss), nil
	})
}

// MatchingNotation writes Operator.Loss.
func MatchingNotation(*lang.Model) objective.Notation {
	return objective.Notation{
		Text:  "‖$mᵀ$s‖² + 2 ∇·($m $mᵀ$s)",
		LaTeX: `\lVert $m^{\top} $s \rVert^{2} + 2\,\nabla \cdot \left($m $m^{\top} $s\right)`,
	}
}

// newPass prepares the quadratic of a score that is linear in p's parameters. A has one
// Gram block for each entry of mᵀs; the rest is the value and gradient at 0.
func newPass(p *objective.Problem, op Operator, loss symbolic.Expr) family.Pass {
	t, scales := op.Score, op.Diffusion
	if scales.Rank() == 2 {
		t, scales = op.Residual(), symbolic.Scalar(symbolic.Num(1))
	}
	gram := family.NewGram(t, scales, p.Layout)
	if gram == nil {
		return nil
	}
	originFor := objective.ByWeight(func(weight symbolic.Expr) (*codegen.Totals, error) {
		return codegen.CompileTotals(atOrigin(p.Layout, weight, loss)...)
	})

	return func(ctx context.Context, sample objective.Sample) (*objective.Quadratic, error) {
		origin, err := originFor(sample)
		if err != nil {
			return nil, err
		}
		sums, err := gram.Sums(nil, sample)
		if err != nil {
			return nil, err
		}
		totals, err := origin.Run(ctx, nil, tee{sample, sums})
		if err != nil {
			return nil, err
		}
		q, count := fromOrigin(p.Layout, totals)
		q.Blocks, err = gram.Blocks(ctx, sums, count)
		return q, err
	}
}

// With few parameters and many coordinates, as on a lattice, a Gram block for each coordinate would cost more than its features.
const fewParameters, manyCoordinates = 8, 32

// newFusedPass is newPass in one program, which sums each entry of A over the coordinates as it goes.
func newFusedPass(layout *objective.Layout, op Operator, loss symbolic.Expr) family.Pass {
	size, features := layout.Size(), []symbolic.Tensor(nil)
	for k := range size {
		unit := map[string]symbolic.Tensor{}
		for _, v := range layout.Vars {
			unit[v.Name] = symbolic.Constant(v.Shape, layout.Unit(k)[v.Name])
		}
		features = append(features, op.Residual().Map(symbolic.Tangent(unit)))
	}
	totalsFor := objective.ByWeight(func(weight symbolic.Expr) (*codegen.Totals, error) {
		var products []symbolic.Tensor
		for _, a := range features {
			for _, b := range features {
				products = append(products, symbolic.Scalar(symbolic.Total(symbolic.Mul(weight, symbolic.Dot(a, b)))))
			}
		}
		return codegen.CompileTotals(append(products, atOrigin(layout, weight, loss)...)...)
	})
	return func(ctx context.Context, sample objective.Sample) (*objective.Quadratic, error) {
		totals, err := totalsFor(sample)
		if err != nil {
			return nil, err
		}
		sums, err := totals.Run(ctx, nil, sample)
		if err != nil {
			return nil, err
		}
		q, count := fromOrigin(layout, sums[size*size:])
		block := objective.Block{A: mat.NewDense(size, size, slices.Concat(sums[:size*size]...))}
		block.A.Scale(1/count, block.A)
		for k := range size {
			block.Index = append(block.Index, k)
		}
		q.Blocks = []objective.Block{block}
		return q, nil
	}
}

// fromOrigin returns a quadratic without its blocks, and the count of rows, from the results of atOrigin.
func fromOrigin(layout *objective.Layout, totals [][]float64) (q *objective.Quadratic, count float64) {
	count = totals[0][0]
	q = &objective.Quadratic{Linear: make([]float64, layout.Size()), Constant: totals[1][0] / count}
	layout.Fold(q.Linear, totals[2:])
	floats.Scale(1/count, q.Linear)
	return q, count
}

// atOrigin returns the count of rows, and the total of the loss and of its gradient where all parameters are 0.
func atOrigin(layout *objective.Layout, weight, loss symbolic.Expr) []symbolic.Tensor {
	zeros := map[string]symbolic.Tensor{}
	for _, v := range layout.Vars {
		zeros[v.Name] = symbolic.Tensor{Axes: symbolic.NewIndices(v.Shape), Body: symbolic.Num(0)}
	}
	sum, vanish := symbolic.Total(symbolic.Mul(weight, loss)), symbolic.Substitution(zeros)
	totals := append([]symbolic.Tensor{symbolic.Scalar(symbolic.Total(weight)), symbolic.Scalar(sum)}, symbolic.Gradient(sum, layout.Vars...)...)
	for k, total := range totals {
		totals[k] = total.Map(vanish)
	}
	return totals
}

// A tee adds each batch to the Grams on its way, so that one reading of the rows serves both.
type tee struct {
	source codegen.Source
	grams  *codegen.Grams
}

func (t tee) Batches(ctx context.Context, yield func(codegen.Rows) error) error {
	return t.source.Batches(codegen.Tallying(ctx, t.grams), func(rows codegen.Rows) error {
		if err := t.grams.Add(ctx, rows); err != nil {
			return err
		}
		return yield(rows)
	})
}
