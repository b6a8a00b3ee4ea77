package precondition

import (
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/runtime/objective"
	"msd/symbolic"
)

// Cancellations, which are the factors by which the terms of a new feature exceed their sum.
const (
	// harmless costs a curvature four digits, and needs no change.
	harmless = 100
	// total leaves only rounding. The feature is redundant, which is for the search to report.
	total = 1e14
	// repeated, if it sets in from one feature to the next, is that of a column that repeats others but for the digits
	// that a file has dropped. A polynomial's grows by degrees, and only a column far from 0 has another reason for it.
	repeated = 1e7
)

// orthogonalFeatures returns the change after which the parameters' features, which are their coefficients in the score, are near orthogonal.
func orthogonalFeatures(p *objective.Problem, far bool) *Change {
	free := func(k int) bool { return isFree(p.Model, p.Model.Params[p.Layout.Owner(k)]) }
	leap := repeated
	if far {
		leap = total
	}
	t, changed := orthogonalise(features(p), free, leap)
	if changed == 0 {
		return nil
	}
	return newChange(p, t, changed, func(old []symbolic.Expr) []symbolic.Expr { return combine(t, old) })
}

// features returns, for each entry of θ, its coefficients in all predictors over a few rows.
func features(p *objective.Problem) [][]float64 {
	directions, derive := p.Layout.Directions()
	slopes := predictors(symbolic.Gradient(p.Model.LogP, p.Model.Data.Var)[0].Body)
	for k, t := range slopes {
		slopes[k] = t.Map(derive)
	}
	evaluator, columns := codegen.NewEvaluator(slopes...), make([][]float64, p.Layout.Size())
	const spareRows, spareNumbers, fewestRows = 64, 1024, 8 // beyond two numbers for each parameter
	width, spare := p.Model.Data.Size(), spareRows
	if len(p.Model.Given) == 0 {
		spare = min(spare, max(fewestRows, spareNumbers/width))
	}
	rows := p.Sample.Subsample(spare+2*len(columns)/width, 0)
	for k := range columns {
		values := directions.Unit(k)
		for row := range rows.N {
			maps.Copy(values, rows.Row(row))
			columns[k] = append(columns[k], slices.Concat(evaluator.Run(values)...)...)
		}
	}
	return columns
}

// orthogonalise takes from each column what the free columns before it explain, by
// Gram-Schmidt with the free ones first. Column k of t combines the old columns into the new k-th.
// A column stays as it is if its cancellation is harmless, or exceeds the worst before it by the given leap.
func orthogonalise(columns [][]float64, free func(k int) bool, leap float64) (t *mat.Dense, changed int) {
	type direction struct{ unit, recipe []float64 } // unit = Σ recipe[j] · columns[j]
	var span []direction
	t = mat.NewDense(len(columns), len(columns), nil)
	lengths, worst := make([]float64, len(columns)), 1.0
	for k, column := range columns {
		lengths[k] = floats.Norm(column, 2)
	}
	for _, wanted := range []bool{true, false} {
		for k, column := range columns {
			if free(k) != wanted {
				continue
			}
			rest, recipe := slices.Clone(column), make([]float64, len(columns))
			recipe[k] = 1
			t.Set(k, k, 1)
			for _, d := range slices.Concat(span, span) { // twice is enough for full accuracy
				overlap := floats.Dot(d.unit, rest)
				floats.AddScaled(rest, -overlap, d.unit)
				floats.AddScaled(recipe, -overlap, d.recipe)
			}
			length := floats.Norm(rest, 2)
			cancellation := floats.Norm(floats.MulTo(make([]float64, len(recipe)), recipe, lengths), 1) / length
			if !(cancellation < min(total, leap*worst)) {
				continue
			}
			worst = max(worst, cancellation)
			if cancellation > harmless {
				t.SetCol(k, recipe)
				changed++
			}
			if wanted {
				floats.Scale(1/length, rest)
				floats.Scale(1/length, recipe)
				span = append(span, direction{rest, recipe})
			}
		}
	}
	return t, changed
}

// combination returns the k-th variable of θ in terms of φ.
func combination(layout *objective.Layout, t *mat.Dense, k int) symbolic.Tensor {
	v := layout.Vars[k]
	return symbolic.Build(v.Shape, func(at ...symbolic.Index) symbolic.Expr {
		var terms []symbolic.Expr
		for j, w := range layout.Vars {
			coefficients := make([]float64, v.Size()*w.Size())
			for own, row := range layout.Entries(k) {
				for entry, column := range layout.Entries(j) {
					c := t.At(row, column)
					if w.Symmetric && entry/w.Shape[0] != entry%w.Shape[0] {
						c /= 2
					}
					coefficients[own*w.Size()+entry] = c
				}
			}
			block, own := symbolic.Constant(slices.Concat(v.Shape, w.Shape), coefficients), symbolic.NewIndices(w.Shape)
			terms = append(terms, symbolic.SumOver(own, symbolic.Mul(block.At(slices.Concat(at, own)...), w.At(own...))))
		}
		return symbolic.Add(terms...)
	})
}
