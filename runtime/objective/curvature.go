package objective

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/internal/parallel"
	"msd/symbolic"
)

// A matrixMean returns the mean over a sample of a symmetric matrix, at the given parameters.
type matrixMean func(ctx context.Context, values symbolic.Values, sample Sample) (*mat.SymDense, error)

// A plan is one way to compute a matrixMean.
type plan struct {
	cost    float64 // in instructions for each row
	compile func() (matrixMean, error)
}

// One instruction takes about as long as this many multiply-adds of a matrix product.
const productsPerInstruction = 4

// rowCost is infinite for formulas that would take too long to compile.
func rowCost(limit int, tensors ...symbolic.Tensor) float64 {
	instructions, products := codegen.Cost(tensors...)
	if instructions > limit {
		return math.Inf(1)
	}
	return float64(instructions + products/productsPerInstruction)
}

// maxFused is the most instructions that a plan may compile to do everything in one pass.
const maxFused = 1 << 17

func cheapest(plans ...plan) (matrixMean, error) {
	return slices.MinFunc(plans, func(a, b plan) int { return cmp.Compare(a.cost, b.cost) }).compile()
}

// A bilinear gives a matrix by its product with a direction. Given the map that differentiates
// a formula along the direction, it returns the map from each of rows to its part of the product.
type bilinear struct {
	layout *Layout
	count  symbolic.Tensor
	rows   []symbolic.Tensor // a Total for each variable
	along  func(derive func(symbolic.Expr) symbolic.Expr) func(symbolic.Expr) symbolic.Expr
}

// hessian is the derivative of the gradient of a Total.
func hessian(layout *Layout, count symbolic.Tensor, gradient []symbolic.Tensor) bilinear {
	return bilinear{layout, count, gradient, func(derive func(symbolic.Expr) symbolic.Expr) func(symbolic.Expr) symbolic.Expr { return derive }}
}

// gaussNewton is the total of JᵀJ, for the Jacobian J of a residual: the gradient of residual · u, at u = J direction.
func gaussNewton(layout *Layout, count symbolic.Tensor, weight symbolic.Expr, residual symbolic.Tensor) bilinear {
	u := &symbolic.Var{Name: "residual slope", Shape: residual.Shape(), Role: symbolic.Row}
	rows := symbolic.Gradient(symbolic.Total(symbolic.Mul(weight, symbolic.Dot(residual, u.Tensor()))), layout.Vars...)
	return bilinear{layout, count, rows, func(derive func(symbolic.Expr) symbolic.Expr) func(symbolic.Expr) symbolic.Expr {
		return symbolic.Substitution(map[string]symbolic.Tensor{u.Name: residual.Map(derive)})
	}}
}

// byBlocks makes one pass, for the blocks (a, b) of variables with a ≥ b.
func (f bilinear) byBlocks() plan {
	const maxVars = 24 // the blocks grow with the square of this
	layout := f.layout
	if len(layout.Vars) > maxVars {
		return plan{cost: math.Inf(1)}
	}
	blocks := []symbolic.Tensor{f.count}
	for b, v := range layout.Vars {
		at := symbolic.NewIndices(v.Shape)
		product := f.along(symbolic.Partial(v, at...))
		for _, row := range f.rows[b:] {
			blocks = append(blocks, symbolic.Tensor{Axes: slices.Concat(row.Axes, at), Body: product(row.Body)})
		}
	}
	return plan{rowCost(maxFused, blocks...), func() (matrixMean, error) {
		totals, err := codegen.CompileTotals(blocks...)
		return func(ctx context.Context, values symbolic.Values, sample Sample) (*mat.SymDense, error) {
			blocks, err := means(ctx, totals, values, sample)
			if err != nil {
				return nil, err
			}
			return layout.assemble(blocks), nil
		}, err
	}}
}

// assemble joins the blocks (a, b) with a ≥ b, given in order of b and then a.
func (l *Layout) assemble(blocks [][]float64) *mat.SymDense {
	h := mat.NewDense(l.Size(), l.Size(), nil)
	for b, v := range l.Vars {
		for a := b; a < len(l.Vars); a++ {
			size := v.Size()
			for entry, x := range blocks[0] {
				if a > b {
					x *= 2 // Symmetrise shares it with the block (b, a)
				}
				h.RawRowView(l.Position(a, entry/size))[l.Position(b, entry%size)] += x
			}
			blocks = blocks[1:]
		}
	}
	return Symmetrise(h)
}

// byColumns makes a pass for each column.
func (f bilinear) byColumns() plan {
	layout := f.layout
	directions, derive := layout.Directions()
	product, column := f.along(derive), []symbolic.Tensor{f.count}
	for _, row := range f.rows {
		column = append(column, row.Map(product))
	}
	return plan{float64(layout.Size()) * rowCost(math.MaxInt, column...), func() (matrixMean, error) {
		totals, err := codegen.CompileTotals(column...)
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
		}, err
	}}
}

// byGram sums f fᵀ over the rows, where the Map gives the root of the weight and then one or more f of the given size.
func byGram(features *codegen.Map, size int) matrixMean {
	columns := make([]int, features.Width-1)
	for k := range columns {
		columns[k] = k + 1
	}
	var gram codegen.Gram
	for f := range slices.Chunk(columns, size) {
		gram = append(gram, codegen.GramTerm{Columns: f})
	}
	return func(ctx context.Context, values symbolic.Values, sample Sample) (*mat.SymDense, error) {
		sums, err := codegen.NewGrams(features.Bind(values), []codegen.Gram{gram})
		if err != nil {
			return nil, err
		}
		count := 0.0
		err = sample.Batches(ctx, func(rows codegen.Rows) error {
			count += Sample{Rows: rows}.Count()
			return sums.Add(ctx, rows)
		})
		return mat.NewSymDense(size, sums.Matrices(1 / count)[0].RawMatrix().Data), err
	}
}

// byJacobian writes out J in each row, and sums JᵀJ as a Gram matrix.
func byJacobian(layout *Layout, weight symbolic.Expr, residual symbolic.Tensor) plan {
	const perEntry = 8 // instructions to compute, store and scale an entry of J
	p := float64(layout.Size())
	return plan{float64(residual.Size()) * p * (perEntry + p/2/productsPerInstruction), func() (matrixMean, error) {
		features, err := compileFeatures(weight, layout.Jacobian(residual))
		if err != nil {
			return nil, err
		}
		return byGram(features, layout.Size()), nil
	}}
}

func compileFeatures(weight symbolic.Expr, features []symbolic.Tensor) (*codegen.Map, error) {
	return codegen.CompileMap(append([]symbolic.Tensor{symbolic.Scalar(symbolic.Sqrt(weight))}, features...)...)
}
