package objective

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/factor"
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

// rowCost is infinite for formulas that would take too long to compile. It gives each row a share of the work that is done once.
func rowCost(limit int, tensors ...symbolic.Tensor) float64 {
	const entriesPerInstruction = 250 // for some thousands of rows, since plain loops are slower than vector code
	instructions, products := codegen.Cost(tensors...)
	if instructions > limit && codegen.Steps(tensors...) > limit {
		return math.Inf(1)
	}
	var bodies []symbolic.Expr
	for _, t := range tensors {
		bodies = append(bodies, t.Body)
	}
	shared := 0.0
	for _, n := range symbolic.Nodes(func(*symbolic.Node) bool { return true }, bodies...) {
		if !n.Varies {
			shared += float64(symbolic.Elements(n.Shape)) * float64(len(n.Args))
		}
	}
	return float64(instructions+products/productsPerInstruction) + shared/entriesPerInstruction
}

// maxFused is the most instructions that a plan may compile to do everything in one pass.
const maxFused = 1 << 17

// cheapest compiles the best of the plans that are not too large.
func cheapest(plans ...plan) (compute matrixMean, err error) {
	slices.SortStableFunc(plans, func(a, b plan) int { return cmp.Compare(a.cost, b.cost) })
	for k, p := range plans {
		if k > 0 && math.IsInf(p.cost, 1) {
			break
		}
		if compute, err = p.compile(); !errors.Is(err, codegen.ErrTooLarge) {
			break
		}
	}
	return compute, err
}

// A bilinear gives a matrix by its product with a direction. For a Hessian, that is the derivative of rows, which are
// the gradient. For JᵀJ, the rows are the gradient of residual · u, and the product is their value at u = J direction.
type bilinear struct {
	layout   *Layout
	count    symbolic.Tensor
	rows     []symbolic.Tensor // for each variable
	residual []symbolic.Tensor // nil for a Hessian
}

// gaussNewton returns JᵀJ, for the Jacobian J of a residual. Total makes one row's term into what is differentiated.
func gaussNewton(layout *Layout, residual []symbolic.Tensor, total func(symbolic.Expr) symbolic.Tensor) bilinear {
	var slopes []symbolic.Tensor
	for k, part := range residual {
		slopes = append(slopes, slopeOf(k, part).Tensor())
	}
	return bilinear{layout: layout, rows: symbolic.Gradient(total(dot(residual, slopes)).Body, layout.Vars...), residual: residual}
}

// slopeOf returns the u of the k-th part of a residual.
func slopeOf(k int, part symbolic.Tensor) *symbolic.Var {
	return &symbolic.Var{Name: "residual slope " + strconv.Itoa(k), Shape: part.Shape(), Role: symbolic.Row}
}

func dot(a, b []symbolic.Tensor) symbolic.Expr {
	terms := make([]symbolic.Expr, len(a))
	for k := range a {
		terms[k] = symbolic.Dot(a[k], b[k])
	}
	return symbolic.Add(terms...)
}

// along takes the map that differentiates along a direction, and returns that from each of rows to its part of the product.
func (f bilinear) along(derive func(symbolic.Expr) symbolic.Expr) func(symbolic.Expr) symbolic.Expr {
	if f.residual == nil {
		return derive
	}
	slopes := map[string]symbolic.Tensor{}
	for k, part := range f.residual {
		slopes[slopeOf(k, part).Name] = part.Map(derive)
	}
	return symbolic.Substitution(slopes)
}

// maxVars is the most variables for a plan that has a block for each pair of them.
const maxVars = 24

// byBlocks makes one pass, for the blocks (a, b) of variables with a ≥ b.
func (f bilinear) byBlocks() plan {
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
	const wide = 256 // from which the cores share out the rows of the matrix, and not those of the sample
	if size >= wide {
		return func(ctx context.Context, values symbolic.Values, sample Sample) (*mat.SymDense, error) {
			sum := codegen.NewDense(size, size)
			count, err := addOuterProducts(ctx, vector.View(sum), features.Bind(values), false, sample)
			return meanOfLower(sum, count), err
		}
	}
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
		count, err := AddRows(ctx, sums, sample)
		return mat.NewSymDense(size, sums.Matrices(1 / count)[0].RawMatrix().Data), err
	}
}

// AddRows adds a sample's rows to the sums, and returns their count.
func AddRows(ctx context.Context, sums *codegen.Grams, sample Sample) (float64, error) {
	count := codegen.Sums{0}
	err := sample.Batches(codegen.Tallying(ctx, &count, sums), func(rows codegen.Rows) error {
		count[0] += Sample{Rows: rows}.Count()
		return sums.Add(ctx, rows)
	})
	return count[0], err
}

// addOuterProducts adds weight · f gᵀ to the lower triangle of a matrix, for each row and each vector f that the Map gives
// after the root of the weight. If they are paired g is the vector after f, and otherwise f itself. It returns the count of rows.
func addOuterProducts(ctx context.Context, sum vector.Matrix, features codegen.BoundMap, paired bool, sample Sample) (float64, error) {
	const mostRows, mostEntries = 384, 1 << 22
	slabRows, size, gap := max(8, min(mostRows, sample.N, mostEntries/features.Width)), sum.Rows, 0
	if paired {
		gap = size
	}
	slab, count := codegen.NewBlock(features.Width, slabRows), codegen.Sums{0}
	err := sample.Batches(codegen.Tallying(ctx, &count, codegen.Lower(sum)), func(rows codegen.Rows) error {
		for from := 0; from < rows.N; from += slabRows {
			part := Sample{Rows: rows.Slice(from, min(rows.N, from+slabRows))}
			if err := features.RunAll(ctx, part.Rows, codegen.RowsOf(slab)); err != nil {
				return err
			}
			count[0] += part.Count()
			for k := 1; k < features.Width && part.Weights() != nil; k++ {
				floats.Mul(slab.Row(k), slab.Row(0))
			}
			for first := 1; first < features.Width; first += size + gap {
				factor.LowerAddNT(factor.Backend(), sum, slab.Part(first, 0, size, part.N), slab.Part(first+gap, 0, size, part.N))
			}
		}
		return nil
	})
	return count[0], err
}

// meanOfLower divides the lower triangle of a sum by a count, and takes over its storage.
func meanOfLower(sum *mat.Dense, count float64) *mat.SymDense {
	whole := vector.View(sum)
	floats.Scale(1/count, whole.Data)
	whole.Mirror()
	return mat.NewSymDense(whole.Rows, whole.Data)
}

// byJacobian writes out J in each row, and sums JᵀJ as a Gram matrix.
func byJacobian(layout *Layout, weight symbolic.Expr, residual []symbolic.Tensor) plan {
	const perEntry = 8 // instructions to compute, store and scale an entry of J
	p, entries := float64(layout.Size()), 0
	for _, part := range residual {
		entries += part.Size()
	}
	if layout.Size() >= leastFactored && entries*layout.Size()*perEntry > maxFactored {
		return plan{cost: math.Inf(1)}
	}
	var jacobian []symbolic.Tensor
	for _, part := range residual {
		for _, line := range vectors(part) {
			jacobian = append(jacobian, layout.Jacobian(line)...)
		}
	}
	size := float64(entries) * p
	return plan{max(size*perEntry, rowCost(maxFactored, jacobian...)) + size*p/2/productsPerInstruction, func() (matrixMean, error) {
		features, err := compileFeatures(weight, jacobian)
		if err != nil {
			return nil, err
		}
		return byGram(features, layout.Size()), nil
	}}
}

// vectors returns the entries of t, in order, as vectors.
func vectors(t symbolic.Tensor) (all []symbolic.Tensor) {
	if t.Rank() <= 1 {
		return []symbolic.Tensor{t.Vector()}
	}
	for k := range t.Axes[0].Size {
		all = append(all, vectors(symbolic.Tensor{Axes: t.Axes[1:], Body: t.Body.Replace(t.Axes[0], symbolic.Position(k))})...)
	}
	return all
}

func compileFeatures(weight symbolic.Expr, features []symbolic.Tensor) (*codegen.Map, error) {
	return codegen.CompileMap(append([]symbolic.Tensor{symbolic.Scalar(symbolic.Sqrt(weight))}, features...)...)
}
