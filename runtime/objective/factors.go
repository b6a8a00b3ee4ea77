package objective

// This file finds the curvature of a model with many parameters from the structure of its formula.
//
// A row's term often reads the parameters through a few sums z, such as a linear predictor or a Mahalanobis distance.
// By the chain rule the matrix is then Σ (∂G/∂z) ∇zᵀ, for the row's gradient G, plus the derivative of G with z held
// fixed. The first part is a product of two matrices with a column for each row and each z. The second multiplies out
// into products of small tensors, such as P[i, k] · Σ u[j] u[l] or δᵢₖ Σ w[i] x[j] x[l], so only those are summed over rows.

import (
	"context"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/factor"
	"msd/symbolic"
)

// leastFactored is the number of parameters from which a search for structure may repay its own cost.
const leastFactored = 64

// byFactors takes the form of one row's matrix.
func byFactors(layout *Layout, weight symbolic.Expr, form func() bilinear) plan {
	if layout.Size() < leastFactored || len(layout.Vars) > maxVars {
		return plan{cost: math.Inf(1)}
	}
	f, sums := form().withSumsFixed()
	definitions := map[string]symbolic.Tensor{}
	for _, z := range sums {
		definitions[z.Name] = symbolic.Scalar(z.definition)
	}
	restore, factoriser := symbolic.Substitution(definitions), symbolic.NewFactoriser()

	var features []symbolic.Tensor // for each z, ∂G/∂z and then ∇z
	for _, z := range sums {
		product := f.along(symbolic.Partial(z.Var))
		slopes := mapAll(f.rows, func(e symbolic.Expr) symbolic.Expr { return restore(product(e)) })
		features = slices.Concat(features, layout.Packed(factorised(slopes)), layout.Packed(factorised(symbolic.Gradient(z.definition, layout.Vars...))))
	}

	rest := &products{layout: layout, totals: []symbolic.Tensor{symbolic.Scalar(symbolic.Total(weight))}, places: map[symbolic.ID]int{}}
	for b, v := range layout.Vars {
		at := symbolic.NewIndices(v.Shape)
		product := f.along(symbolic.Partial(v, at...))
		for a := b; a < len(layout.Vars); a++ {
			for _, term := range totalTerms(factoriser, weight, restore(product(f.rows[a].Body))) {
				rest.add(a, b, slices.Concat(f.rows[a].Axes, at), term)
			}
		}
	}

	p := float64(layout.Size())
	cost := rowCost(maxFactored, rest.totals...) + rowCost(maxFactored, features...) + float64(len(sums))*p*p/2/productsPerInstruction
	return plan{cost, func() (matrixMean, error) { return rest.compile(weight, features) }}
}

// totalTerms returns products of totals that add up to the weighted total of e.
// The terms that vary along many axes go to one Total, which joins those that share a factor.
func totalTerms(factoriser *symbolic.Factoriser, weight, e symbolic.Expr) (totals []symbolic.Expr) {
	var wide []symbolic.Expr
	for _, term := range factoriser.Terms(e) {
		term = symbolic.Mul(weight, term)
		varying, _ := term.Partition(func(base symbolic.Expr) bool { return base.Varies })
		if len(varying.Indices()) > 2 && !term.Sparse() {
			wide = append(wide, term)
		} else {
			totals = append(totals, symbolic.Total(term))
		}
	}
	return append(totals, factoriser.Terms(symbolic.Total(symbolic.Add(wide...)))...)
}

// maxFactored is the most instructions in each of the two programs of byFactors.
const maxFactored = 1 << 20

func mapAll(tensors []symbolic.Tensor, f func(symbolic.Expr) symbolic.Expr) (mapped []symbolic.Tensor) {
	for _, t := range tensors {
		mapped = append(mapped, t.Map(f))
	}
	return mapped
}

// factorised returns the tensors with their sums of outer products multiplied out, if that is less work in each row.
func factorised(tensors []symbolic.Tensor) []symbolic.Tensor {
	const cheap = 2000 // instructions, too few to be worth the search
	before := rowCost(math.MaxInt, tensors...)
	if before < cheap {
		return tensors
	}
	after := mapAll(tensors, symbolic.NewFactoriser().Rewrite)
	if rowCost(math.MaxInt, after...) < before {
		return after
	}
	return tensors
}

// A fixedSum is a variable that stands for a sum.
type fixedSum struct {
	*symbolic.Var
	definition symbolic.Expr
}

// withSumsFixed replaces each scalar Sum that depends on both the row and the parameters, wherever the form differentiates one.
func (f bilinear) withSumsFixed() (_ bilinear, sums []fixedSum) {
	fix := symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		switch {
		case !e.Varies || !e.Parametric:
			return e
		case e.Op != symbolic.OpSum || len(e.Shape) > 0:
			return r.Descend(e)
		}
		z := &symbolic.Var{Name: "fixed sum " + strconv.Itoa(len(sums)), Role: symbolic.Row, NonNegative: e.NonNegative}
		sums = append(sums, fixedSum{z, e})
		return z.At()
	})
	if f.residual != nil {
		f.residual = mapAll(f.residual, fix.Rewrite)
	} else {
		f.rows = mapAll(f.rows, fix.Rewrite)
	}
	return f, sums
}

// products is a matrix whose blocks are sums of products of totals.
type products struct {
	layout *Layout
	totals []symbolic.Tensor // the count, and then each distinct factor
	places map[symbolic.ID]int
	terms  [maxVars][maxVars][]term // by the variables of the rows and the columns
}

// A term is a coefficient times factors, each with a step for every axis of the block.
type term struct {
	coefficient float64
	totals      []int
	steps       [][]int
}

// add adds a product to the block (a, b), which has the given axes.
func (m *products) add(a, b int, axes []symbolic.Index, product symbolic.Expr) {
	var t term
	var powers []symbolic.Expr
	t.coefficient, powers = product.Factors()
	if t.coefficient == 0 {
		return
	}
	for _, power := range powers {
		whole := symbolic.Tensor{Axes: power.Indices(), Body: power}
		key := whole.Entry().Key()
		if _, ok := m.places[key]; !ok {
			m.places[key], m.totals = len(m.totals), append(m.totals, whole)
		}
		steps, stride := make([]int, len(axes)), 1
		for _, i := range slices.Backward(whole.Axes) {
			steps[slices.Index(axes, i)] = stride
			stride *= i.Size
		}
		t.totals, t.steps = append(t.totals, m.places[key]), append(t.steps, steps)
	}
	m.terms[a][b] = append(m.terms[a][b], t)
}

// compile returns the mean of the products plus Σ f gᵀ, over the pairs of vectors that the features hold.
func (m *products) compile(weight symbolic.Expr, features []symbolic.Tensor) (matrixMean, error) {
	totals, err := codegen.CompileTotals(m.totals...)
	if err != nil {
		return nil, err
	}
	pairs, err := compileFeatures(weight, features)
	return func(ctx context.Context, values symbolic.Values, sample Sample) (*mat.SymDense, error) {
		sums, err := totals.Run(ctx, values, sample)
		if err != nil {
			return nil, err
		}
		size := m.layout.Size()
		sum := codegen.NewDense(size, size)
		m.write(vector.View(sum), sums)
		if len(features) > 0 {
			_, err = addOuterProducts(ctx, vector.View(sum), pairs.Bind(values), true, sample)
		}
		return meanOfLower(sum, sums[0][0]), err
	}, err
}

// write adds the products to the lower triangle of a matrix.
func (m *products) write(matrix vector.Matrix, sums [][]float64) {
	layout := m.layout
	entries, positions := make([][]int, layout.Size()), make([][]int, len(layout.Vars))
	for k, v := range layout.Vars {
		positions[k] = slices.Repeat([]int{-1}, v.Size())
		for entry, position := range layout.Entries(k) {
			entries[position], positions[k][entry] = append(entries[position], entry), position
		}
	}
	factor.EachPanel(matrix.Rows, func(from, to int) {
		var line []float64
		for r := from; r < to; r++ {
			a, row := layout.Owner(r), matrix.Row(r)
			for b, v := range layout.Vars[:a+1] {
				line = append(line[:0], make([]float64, v.Size())...)
				for _, entry := range entries[r] {
					for _, t := range m.terms[a][b] {
						t.addRow(line, sums, layout.Vars[a].Shape, entry, v.Shape)
					}
				}
				for entry, position := range positions[b] {
					if position >= 0 {
						row[position] += line[entry]
					}
				}
			}
		}
	})
}

// addRow adds to line the term's values at one entry of the rows' variable, and all those of the columns'.
func (t term) addRow(line []float64, sums [][]float64, rowShape []int, entry int, columnShape []int) {
	starts := make([]int, len(t.totals))
	for axis, size := range slices.Backward(rowShape) {
		for f := range starts {
			starts[f] += entry % size * t.steps[f][axis]
		}
		entry /= size
	}
	t.addAlong(line, sums, starts, len(rowShape), columnShape)
}

// addAlong loops over the remaining axes, from the given one. Each factor begins at its start.
func (t term) addAlong(line []float64, sums [][]float64, starts []int, axis int, shape []int) {
	if len(shape) > 1 {
		length := len(line) / shape[0]
		for k := range shape[0] {
			t.addAlong(line[k*length:][:length], sums, starts, axis+1, shape[1:])
			for f := range starts {
				starts[f] += t.steps[f][axis]
			}
		}
		for f := range starts {
			starts[f] -= shape[0] * t.steps[f][axis]
		}
		return
	}
	coefficient, moving := t.coefficient, make([]int, 0, 8)
	for f, start := range starts {
		if len(shape) == 0 || t.steps[f][axis] == 0 {
			coefficient *= sums[t.totals[f]][start]
		} else {
			moving = append(moving, f)
		}
	}
	switch {
	case coefficient == 0: // as where a Delta is
	case len(moving) == 1:
		f := moving[0]
		source := blas64.Vector{N: len(line), Data: sums[t.totals[f]][starts[f]:], Inc: t.steps[f][axis]}
		blas64.Axpy(coefficient, source, blas64.Vector{N: len(line), Data: line, Inc: 1})
	default:
		for k := range line {
			x := coefficient
			for _, f := range moving {
				x *= sums[t.totals[f]][starts[f]+k*t.steps[f][axis]]
			}
			line[k] += x
		}
	}
}

// metricDiagonal returns, for each variable, the totals of the squares of the residual's derivatives. A Layout folds them into the diagonal of JᵀJ.
func metricDiagonal(layout *Layout, weight symbolic.Expr, residual []symbolic.Tensor) (diagonal []symbolic.Tensor) {
	factoriser := symbolic.NewFactoriser()
	for _, v := range layout.Vars {
		diagonal = append(diagonal, symbolic.Build(v.Shape, func(at ...symbolic.Index) symbolic.Expr {
			var totals []symbolic.Expr
			for _, part := range residual {
				slope := symbolic.Partial(v, at...)(part.Body)
				square := symbolic.Pow(slope, 2)
				if v.Symmetric { // Folding adds (a + b)² from (a² + ab) and (b² + ab). On the diagonal a is b.
					mirrored, last := slices.Clone(at), len(at)-1
					mirrored[last-1], mirrored[last] = at[last], at[last-1]
					square = symbolic.Add(square, symbolic.Mul(slope, slope.Rename(at, mirrored)))
				}
				totals = append(totals, totalTerms(factoriser, weight, symbolic.SumOver(part.Axes, square))...)
			}
			if v.Symmetric {
				onDiagonal := symbolic.Delta(at[len(at)-2], at[len(at)-1])
				return symbolic.Mul(symbolic.Linear(1, []float64{-0.5}, []symbolic.Expr{onDiagonal}), symbolic.Add(totals...))
			}
			return symbolic.Add(totals...)
		}))
	}
	return diagonal
}
