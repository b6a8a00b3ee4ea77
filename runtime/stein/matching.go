package stein

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/runtime/family"
	"msd/runtime/objective"
	"msd/symbolic"
)

// ScoreMatching returns the objective of diffusion score matching: the mean of op.Loss.
func ScoreMatching(ctx context.Context, p *objective.Problem, op Operator) (objective.Objective, error) {
	direct := objective.Mean(p, op.Loss(), op.Residual())
	if op.Diffusion.Body.Parametric {
		return direct, nil
	}
	return family.Reduce(ctx, p, op.Score, direct, func(score symbolic.Tensor, layout *objective.Layout) (family.Pass, error) {
		natural := *p
		op.Score, natural.Layout = score, layout
		return newPass(&natural, op), nil
	})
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
	grams, gramOf, entries := shareGrams(design, scales.Rank() > 0)
	if entries > maxGramEntries {
		return nil
	}
	featuresFor := objective.ByWeight(func(weight symbolic.Expr) (*codegen.Map, error) {
		weighted := symbolic.Zip(symbolic.Mul, scales, symbolic.Scalar(symbolic.Sqrt(weight)))
		return codegen.CompileMap(append(slices.Clip(design.Features), weighted)...)
	})
	loss, size := objective.Mean(p, op.Loss(), op.Residual()), p.Layout.Size()

	return func(ctx context.Context, sample objective.Sample) (*objective.Quadratic, error) {
		features, err := featuresFor(sample)
		if err != nil {
			return nil, err
		}
		sums, err := codegen.NewGrams(features.Bind(nil), grams)
		if err != nil {
			return nil, err
		}
		q, origin, slope, count := &objective.Quadratic{Linear: make([]float64, size)}, make([]float64, size), make([]float64, size), 0.0
		err = sample.Batches(ctx, func(rows codegen.Rows) error {
			batch := objective.Sample{Rows: rows}
			value, err := loss.On(batch).Evaluate(ctx, origin, slope)
			if err != nil {
				return err
			}
			n := batch.Count()
			count, q.Constant = count+n, q.Constant+n*value
			floats.AddScaled(q.Linear, n, slope)
			return sums.Add(ctx, rows)
		})
		if err != nil {
			return nil, err
		}
		q.Constant /= count
		floats.Scale(1/count, q.Linear)
		matrices := sums.Matrices(1 / count)
		for l, block := range design.Blocks {
			if len(block.Params) > 0 {
				q.Blocks = append(q.Blocks, objective.NewBlock(block.Params, matrices[gramOf[l]]))
			}
		}
		return q, nil
	}
}

// shareGrams lists the distinct Gram matrices of a design, whose features are followed by
// one scale, or by a scale for each block. It also returns which is each block's, and their total size.
func shareGrams(design family.Design, ownScales bool) (grams []codegen.Gram, gramOf []int, entries int) {
	known := map[string]int{}
	gramOf = make([]int, len(design.Blocks))
	for l, block := range design.Blocks {
		if len(block.Features) == 0 {
			continue
		}
		term, key := codegen.GramTerm{Columns: block.Features, Scale: design.Width + l}, fmt.Sprint(l)
		if !ownScales {
			term.Scale, key = design.Width, fmt.Sprint(block.Features)
		}
		if _, ok := known[key]; !ok {
			known[key], grams = len(grams), append(grams, codegen.Gram{term})
			entries += len(term.Columns) * len(term.Columns)
		}
		gramOf[l] = known[key]
	}
	return grams, gramOf, entries
}
