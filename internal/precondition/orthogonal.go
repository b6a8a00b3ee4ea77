package precondition

import (
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A feature is rewritten if the share of it that others do not explain lies between
// these. Below, it is taken to be redundant, which is for the search to report.
const redundant, distinct = 1e-14, 0.05

// orthogonalFeatures returns the change after which the parameters' features, which are their coefficients in the score, are near orthogonal.
func orthogonalFeatures(p *objective.Problem) map[string]symbolic.Tensor {
	free := func(k int) bool { return isFree(p.Model, p.Model.Params[p.Layout.Owner(k)]) }
	t, changed := orthogonalise(features(p), free)
	if !changed {
		return nil
	}
	declared := map[string]symbolic.Tensor{}
	for k, param := range p.Model.Params {
		if isFree(p.Model, param) {
			declared[param.Name] = combination(p.Layout, t, k)
		}
	}
	return declared
}

// predictors returns the largest parts of the score that mix data and parameters linearly.
func predictors(model *lang.Model) (found []symbolic.Tensor) {
	score := symbolic.Gradient(model.LogP, model.Data.Var)[0]
	symbolic.Nodes(func(n *symbolic.Node) bool {
		if !n.Parametric || !n.Varies {
			return false
		}
		_, linear := symbolic.SeparateLinear(n.Entry())
		if linear {
			found = append(found, n.Tensor())
		}
		return !linear
	}, score.Body)
	return found
}

// features returns, for each entry of θ, its coefficients in all predictors over a few rows.
func features(p *objective.Problem) [][]float64 {
	directions, derive := p.Layout.Directions()
	slopes := predictors(p.Model)
	for k, t := range slopes {
		slopes[k] = t.Map(derive)
	}
	evaluator, columns := symbolic.NewEvaluator(slopes...), make([][]float64, p.Layout.Size())
	const spareRows = 64 // beyond two numbers for each parameter
	rows := p.Sample.Subsample(spareRows+2*len(columns)/p.Model.Data.Size(), 0)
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
func orthogonalise(columns [][]float64, free func(k int) bool) (t *mat.Dense, changed bool) {
	type direction struct{ unit, recipe []float64 } // unit = Σ recipe[j] · columns[j]
	var span []direction
	t = mat.NewDense(len(columns), len(columns), nil)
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
			share := length / floats.Norm(column, 2)
			if share > redundant && share < distinct {
				t.SetCol(k, recipe)
				changed = true
			}
			if share > redundant && wanted {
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
