package dksd

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/family"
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
		origin, q := make([]float64, layout.Size()), &objective.Quadratic{Linear: make([]float64, layout.Size())}
		phi, err := d.featuresAt(ctx, origin)
		if err != nil {
			return nil, err
		}
		var T, KT vector.Matrix
		byBlocks := sparse && design.Width*phi.Cols <= maxStatistics
		if byBlocks {
			T = codegen.NewBlock(design.Width, phi.Cols)
			if err := fill(ctx, statistics.value, nil, d.rows(), T); err != nil {
				return nil, err
			}
		}
		_, err = d.sums.get(origin, func() (s sums, err error) {
			s, KT, err = d.sumWith(ctx, phi, codegen.RowsOf(T))
			return s, err
		})
		if err != nil {
			return nil, err
		}
		if q.Constant, err = d.Evaluate(ctx, origin, q.Linear); err != nil {
			return nil, err
		}
		if byBlocks {
			q.Blocks, err = d.designBlocks(design, T, KT)
			return q, err
		}
		hessian, err := d.Hessian(ctx, origin)
		if err != nil {
			return nil, err
		}
		hessian.ScaleSym(0.5, hessian)
		q.Blocks = wholeBlock(mat.DenseCopyOf(hessian))
		return q, nil
	})
}

// wholeBlock returns the blocks of a dense A.
func wholeBlock(a *mat.Dense) []objective.Block {
	index := make([]int, a.RawMatrix().Rows)
	for k := range index {
		index[k] = k
	}
	return []objective.Block{{Index: index, A: a}}
}

// designBlocks returns A for a scalar kernel, as one block for each entry of b, from the statistics T and their sums K T.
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
