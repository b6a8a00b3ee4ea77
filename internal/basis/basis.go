// Package basis takes the collinearity out of a model whose data lie far from 0.
//
// In a + b·t with t a timestamp, a and b can barely be told apart, and their Hessian
// loses twice as many digits as t has to spare. In a′ + b·(t - t̄) nothing is lost. So a
// fit works in parameters φ whose features are near orthogonal, with θ = (I + C) φ. Only
// parameters of type real take in others, so every parameter keeps its type.
package basis

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

const (
	maxParams = 500
	// A feature is rewritten if the share of it that others do not explain lies between
	// these. Below, it is taken to be redundant, which is for the search to report.
	redundant, distinct = 1e-14, 0.05
)

// A Change is a change of parameters.
type Change struct {
	// Model is written in φ, under the same names. Its reports are still those of θ.
	Model *lang.Model
	// Matrix is I + C, on packed parameters.
	Matrix *mat.Dense
}

// Find returns the change that the problem needs, or nil.
func Find(p *objective.Problem) *Change {
	size := p.Layout.Size()
	if size > maxParams || p.Model.Penalty != nil || !farFromZero(p.Sample.Subsample(31, 0)) {
		return nil
	}
	free := func(k int) bool { return p.Model.Params[p.Layout.Owner(k)].Type.Kind == lang.Real }
	t, changed := orthogonalise(features(p), free)
	if !changed {
		return nil
	}
	return &Change{rewrite(p, t), t}
}

// Declared returns θ for φ.
func (c *Change) Declared(phi []float64) []float64 {
	var theta mat.VecDense
	theta.MulVec(c.Matrix, mat.NewVecDense(len(phi), phi))
	return theta.RawVector().Data
}

// farFromZero reports whether some column varies, but little for its size.
func farFromZero(sample objective.Sample) bool {
	for _, columns := range sample.Columns {
		for _, column := range columns {
			sorted := slices.Sorted(slices.Values(column))
			n := len(sorted)
			if sorted[0] < sorted[n-1] && math.Abs(sorted[n/2]) > 10*(sorted[n-1-n/10]-sorted[n/10]) {
				return true
			}
		}
	}
	return false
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
	rows := p.Sample.Subsample(64+2*len(columns)/p.Model.Data.Size(), 0)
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

// rewrite returns the model with θ = t φ.
func rewrite(p *objective.Problem, t *mat.Dense) *lang.Model {
	layout, declared := p.Layout, map[string]symbolic.Tensor{}
	for k, v := range layout.Vars {
		if p.Model.Params[k].Type.Kind == lang.Real {
			declared[v.Name] = combination(layout, t, k)
		}
	}
	substitute, model := symbolic.Substitution(declared), *p.Model
	model.LogP, model.Reports, model.Params = substitute(model.LogP), slices.Clone(model.Reports), slices.Clone(model.Params)
	if model.Diffusion != nil {
		model.Diffusion = new(model.Diffusion.Map(substitute))
	}
	for k, report := range model.Reports {
		model.Reports[k].Value = report.Value.Map(substitute)
	}
	// C is nilpotent, so φ ← θ - Cφ settles within one round for each parameter.
	theta := p.Start()
	phi := slices.Clone(theta)
	for range phi {
		for k := range phi {
			if model.Params[layout.Owner(k)].HasStart { // a first guess is better left as one of φ
				phi[k] = 0
				phi[k] = theta[k] - floats.Dot(t.RawRowView(k), phi)
			}
		}
	}
	starts := layout.Values(phi)
	for k, param := range model.Params {
		model.Params[k].Start = starts[param.Name]
	}
	return &model
}

// combination returns the k-th variable of θ in terms of φ.
func combination(layout *objective.Layout, t *mat.Dense, k int) symbolic.Tensor {
	v := layout.Vars[k]
	from, to := layout.Range(k)
	return symbolic.Build(v.Shape, func(at ...symbolic.Index) symbolic.Expr {
		var terms []symbolic.Expr
		for j, w := range layout.Vars {
			var coefficients []float64
			for row := from; row < to; row++ {
				for entry := range w.Size() {
					c := t.At(row, layout.Position(j, entry))
					if w.Symmetric && entry/w.Shape[0] != entry%w.Shape[0] {
						c /= 2
					}
					coefficients = append(coefficients, c)
				}
			}
			block, own := symbolic.Constant(slices.Concat(v.Shape, w.Shape), coefficients), symbolic.NewIndices(w.Shape)
			terms = append(terms, symbolic.SumOver(own, symbolic.Mul(block.At(slices.Concat(at, own)...), w.At(own...))))
		}
		return symbolic.Add(terms...)
	})
}
