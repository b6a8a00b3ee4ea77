package stein

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/internal/family"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// ScoreMatching returns the objective of diffusion score matching: the mean of op.Loss.
func ScoreMatching(ctx context.Context, p *objective.Problem, op Operator) (objective.Objective, error) {
	direct := objective.Mean(p, op.lossOf(p.Model.LogP), op.Residual())
	if op.Diffusion.Body.Parametric {
		return direct, nil
	}
	return family.Reduce(ctx, p, op.Score, direct, func(score symbolic.Tensor, layout *objective.Layout) (family.Pass, error) {
		natural := *p
		op.Score, natural.Layout = score, layout
		return newPass(&natural, op), nil
	})
}

// MatchingNotation writes Operator.Loss.
func MatchingNotation(*lang.Model) objective.Notation {
	return objective.Notation{
		Text:  "‖$mᵀ$s‖² + 2 ∇·($m $mᵀ$s)",
		LaTeX: `\lVert $m^{\top} $s \rVert^{2} + 2\,\nabla \cdot \left($m $m^{\top} $s\right)`,
	}
}

// maxGramEntries limits the memory of a quadratic's blocks, to 800 MB.
const maxGramEntries = 100 << 20

// newPass prepares the quadratic of a score that is linear in p's parameters. A has one
// Gram block for each entry of mᵀs; the rest is the value and gradient at 0.
func newPass(p *objective.Problem, op Operator) family.Pass {
	t, scales := op.Score, op.Diffusion
	if scales.Rank() == 2 {
		t, scales = op.Residual(), symbolic.Scalar(symbolic.Num(1))
	}
	design, ok := family.NewDesign(t, p.Layout)
	if !ok {
		return nil
	}
	plan := planMoments(design, scales)
	if plan.entries > maxGramEntries {
		return nil
	}
	featuresFor := objective.ByWeight(func(weight symbolic.Expr) (*codegen.Map, error) {
		weighted := symbolic.Zip(symbolic.Mul, scales, symbolic.Scalar(symbolic.Sqrt(weight)))
		return codegen.CompileMap(append(slices.Clip(design.Features), weighted)...)
	})
	originFor := objective.ByWeight(func(weight symbolic.Expr) (*codegen.Totals, error) {
		return codegen.CompileTotals(atOrigin(p.Layout, weight, op.Loss())...)
	})

	return func(ctx context.Context, sample objective.Sample) (*objective.Quadratic, error) {
		features, err := featuresFor(sample)
		if err != nil {
			return nil, err
		}
		origin, err := originFor(sample)
		if err != nil {
			return nil, err
		}
		sums, err := codegen.NewGrams(features.Bind(nil), plan.grams)
		if err != nil {
			return nil, err
		}
		totals, err := origin.Run(ctx, nil, tee{sample, sums})
		if err != nil {
			return nil, err
		}
		count := totals[0][0]
		q := &objective.Quadratic{Linear: make([]float64, p.Layout.Size()), Constant: totals[1][0] / count}
		p.Layout.Fold(q.Linear, totals[2:])
		floats.Scale(1/count, q.Linear)
		q.Blocks, err = plan.blocks(ctx, sums.Matrices(1/count))
		return q, err
	}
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
