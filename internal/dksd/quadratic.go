package dksd

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/family"
	"msd/internal/pairs"
	"msd/runtime/objective"
	"msd/runtime/stein"
)

// maxStatistics bounds the numbers of a design that are in memory together, to 512 MB.
const maxStatistics = 64 << 20

// newPass prepares the quadratic of a score that is linear in the layout's variables. The constant and
// the linear term are the value and gradient at 0. A is the mean of Jᵀ K J, with J free of θ.
func newPass(direct *discrepancy, op stein.Operator, layout *objective.Layout) family.Pass {
	natural := newModel(direct.kernel, op, layout)
	design, sparse := family.NewDesign(op.Residual(), layout)
	sparse = sparse && direct.kernel.scalar
	statistics := newFeatures(layout, design.Features...)
	return direct.passOf(layout.Size(), func(ctx context.Context, pairing *pairing) (*objective.Quadratic, error) {
		d := &discrepancy{model: natural, pairing: pairing}
		if !sparse || design.Width*d.rows().N > maxStatistics {
			return d.denseQuadratic(ctx)
		}
		T := codegen.NewBlock(design.Width, d.rows().N)
		if err := fill(ctx, statistics.value, nil, d.rows(), T); err != nil {
			return nil, err
		}
		if d.kernel.split {
			return d.splitQuadratic(ctx, design, T)
		}
		q, err := d.atOrigin(ctx)
		if err != nil {
			return nil, err
		}
		KT, err := pairing.sumBy(ctx, (*pairs.Plan).ApplySkewed, d.kernel.plain, T)
		if err != nil {
			return nil, err
		}
		q.Blocks, err = d.designBlocks(design, T, KT)
		return q, err
	})
}

// atOrigin returns the quadratic without its blocks.
func (d *discrepancy) atOrigin(ctx context.Context) (q *objective.Quadratic, err error) {
	q = &objective.Quadratic{Linear: make([]float64, d.layout.Size())}
	q.Constant, err = d.Evaluate(ctx, make([]float64, d.layout.Size()), q.Linear)
	return q, err
}

func (d *discrepancy) denseQuadratic(ctx context.Context) (*objective.Quadratic, error) {
	q, err := d.atOrigin(ctx)
	if err != nil {
		return nil, err
	}
	hessian, err := d.Hessian(ctx, make([]float64, d.layout.Size()))
	if err != nil {
		return nil, err
	}
	hessian.ScaleSym(0.5, hessian)
	q.Blocks = wholeBlock(mat.DenseCopyOf(hessian))
	return q, nil
}

// splitQuadratic takes one pass with a skewed K. With b at θ = 0, the slope along a statistic t is tᵀK b + bᵀK t + 2 t·linear.
func (d *discrepancy) splitQuadratic(ctx context.Context, design family.Design, T vector.Matrix) (*objective.Quadratic, error) {
	phi, err := d.featuresAt(ctx, make([]float64, d.layout.Size()))
	if err != nil {
		return nil, err
	}
	p, b := d.pairing, part(phi, 0, phi.Rows-1)
	images, fixed, err := p.sumWithFixed(ctx, stack(slices.Concat(codegen.RowsOf(b), codegen.RowsOf(T)), T.Cols), true)
	if err != nil {
		return nil, err
	}
	Kb, KT := part(images, 0, b.Rows), part(images, b.Rows, T.Rows)
	q := &objective.Quadratic{Constant: p.total(b, Kb, fixed) / d.divisor(), Linear: make([]float64, d.layout.Size())}
	addScaled(Kb, 2, fixed.linear)
	Kb, b = p.weighted(Kb), p.weighted(b)
	for l, block := range design.Blocks {
		for k, feature := range block.Features {
			slope := floats.Dot(T.Row(feature), Kb.Row(l)) + floats.Dot(b.Row(l), KT.Row(feature))
			q.Linear[block.Params[k]] += slope / d.divisor()
		}
	}
	q.Blocks, err = d.designBlocks(design, T, KT)
	return q, err
}

// wholeBlock returns the blocks of a dense A.
func wholeBlock(a *mat.Dense) []objective.Block {
	index := make([]int, a.RawMatrix().Rows)
	for k := range index {
		index[k] = k
	}
	return []objective.Block{{Index: index, A: a}}
}

// designBlocks returns A for a scalar kernel, as one block for each entry of b, from the statistics T and their sums K T, which may be skewed.
func (d *discrepancy) designBlocks(design family.Design, T, KT vector.Matrix) (blocks []objective.Block, _ error) {
	backend, err := vector.Default()
	if err != nil {
		return nil, err
	}
	pick := func(m vector.Matrix, features []int) vector.Matrix {
		columns := make([][]float64, len(features))
		for k, feature := range features {
			columns[k] = m.Row(feature)
		}
		return stack(columns, m.Cols)
	}
	grams := map[string]*mat.Dense{}
	for _, block := range design.Blocks {
		size, key := len(block.Features), fmt.Sprint(block.Features)
		if size == 0 {
			continue
		}
		if grams[key] == nil {
			gram := mat.NewDense(size, size, nil)
			backend.MulAddNT(vector.View(gram), d.pairing.weighted(pick(T, block.Features)), pick(KT, block.Features))
			gram.Scale(1/d.divisor(), objective.Symmetrise(gram))
			grams[key] = gram
		}
		blocks = append(blocks, objective.NewBlock(block.Params, grams[key]))
	}
	return blocks, nil
}
