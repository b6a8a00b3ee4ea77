package objective

import (
	"context"
	"maps"

	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/internal/parallel"
	"msd/symbolic"
)

// A hessian returns the second derivatives of a mean over the sample.
type hessian func(ctx context.Context, values symbolic.Values, sample Sample) (*mat.SymDense, error)

// compileHessian differentiates the gradient of a Total again: in one pass if
// that is cheaper and compiles quickly, and otherwise in one pass for each column.
func compileHessian(layout *Layout, count symbolic.Tensor, gradient []symbolic.Tensor) (hessian, error) {
	const maxVars, maxInstructions, productsPerInstruction = 24, 1 << 17, 4
	directions, tangent := layout.Directions()
	column := []symbolic.Tensor{count}
	for _, g := range gradient {
		column = append(column, g.Map(tangent))
	}
	if len(layout.Vars) <= maxVars {
		blocks := []symbolic.Tensor{count}
		for b, v := range layout.Vars {
			blocks = append(blocks, symbolic.Jacobians(gradient[b:], v)...)
		}
		instructions, products := codegen.Cost(blocks...)
		perColumn, productsPerColumn := codegen.Cost(column...)
		if instructions <= maxInstructions &&
			instructions+products/productsPerInstruction <= layout.Size()*(perColumn+productsPerColumn/productsPerInstruction) {
			totals, err := codegen.CompileTotals(blocks...)
			return hessianByBlocks(layout, totals), err
		}
	}
	totals, err := codegen.CompileTotals(column...)
	return hessianByColumns(layout, directions, totals), err
}

// hessianByBlocks assembles the blocks (a, b) of variables with a ≥ b, in order of b and then a.
func hessianByBlocks(layout *Layout, totals *codegen.Totals) hessian {
	return func(ctx context.Context, values symbolic.Values, sample Sample) (*mat.SymDense, error) {
		blocks, err := means(ctx, totals, values, sample)
		if err != nil {
			return nil, err
		}
		h := mat.NewDense(layout.Size(), layout.Size(), nil)
		for b, v := range layout.Vars {
			for a := b; a < len(layout.Vars); a++ {
				size := v.Size()
				for entry, x := range blocks[0] {
					if a > b {
						x *= 2 // Symmetrise shares it with the block (b, a)
					}
					h.RawRowView(layout.Position(a, entry/size))[layout.Position(b, entry%size)] += x
				}
				blocks = blocks[1:]
			}
		}
		return Symmetrise(h), nil
	}
}

func hessianByColumns(layout, directions *Layout, totals *codegen.Totals) hessian {
	return func(ctx context.Context, values symbolic.Values, sample Sample) (*mat.SymDense, error) {
		h := mat.NewDense(layout.Size(), layout.Size(), nil)
		err := parallel.For(ctx, layout.Size(), func(k int) error {
			along := directions.Unit(k)
			maps.Copy(along, values)
			column, err := means(ctx, totals, along, sample)
			if err == nil {
				layout.Fold(h.RawRowView(k), column)
			}
			return err
		})
		return Symmetrise(h), err
	}
}
