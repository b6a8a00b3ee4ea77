package precondition

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/runtime/objective"
	"msd/symbolic"
)

// splitLinear returns the terms of e that together mix data and parameters linearly, or else 0, and the other terms.
func splitLinear(e symbolic.Expr) (predictor, rest symbolic.Expr) {
	isLinear := func(e symbolic.Expr) bool {
		_, is := symbolic.SeparateLinear(e)
		return is
	}
	if e.Op != symbolic.OpAdd {
		if isLinear(e) {
			return e, symbolic.Num(0)
		}
		return symbolic.Num(0), e
	}
	linear, others := []symbolic.Expr{symbolic.Num(e.Offset)}, []symbolic.Expr(nil)
	for k, term := range e.Operands() {
		if isLinear(term) {
			linear = append(linear, symbolic.Scale(e.Weights[k], term))
		} else {
			others = append(others, symbolic.Scale(e.Weights[k], term))
		}
	}
	return symbolic.Add(linear...), symbolic.Add(others...)
}

// mapPredictors returns the map that replaces each largest part of a formula that mixes data and
// parameters linearly. It applies elsewhere to the parts that are the same in every row.
func mapPredictors(replace func(symbolic.Tensor) symbolic.Tensor, elsewhere func(symbolic.Expr) symbolic.Expr) func(symbolic.Expr) symbolic.Expr {
	return symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		if !e.Parametric || !e.Varies {
			return elsewhere(e)
		}
		predictor, rest := splitLinear(e)
		if !predictor.Parametric || !predictor.Varies {
			return r.Descend(e)
		}
		at := predictor.Indices()
		return symbolic.Add(replace(symbolic.Tensor{Axes: at, Body: predictor}).At(at...), r.Rewrite(rest))
	}).Rewrite
}

// predictors returns the parts of e that mapPredictors would replace.
func predictors(e symbolic.Expr) (found []symbolic.Tensor) {
	note := func(predictor symbolic.Tensor) symbolic.Tensor {
		found = append(found, predictor)
		return predictor
	}
	mapPredictors(note, func(e symbolic.Expr) symbolic.Expr { return e })(e)
	return found
}

// indices lists those of each entry of a tensor, row by row.
func indices(shape []int) (all [][]symbolic.Index) {
	for positions := range symbolic.Positions(shape) {
		at := make([]symbolic.Index, len(positions))
		for axis, k := range positions {
			at[axis] = symbolic.Position(k)
		}
		all = append(all, at)
	}
	return all
}

// featuresOf returns the g of a predictor a + gᵀθ.
func featuresOf(layout *objective.Layout, predictor symbolic.Expr) []symbolic.Expr {
	features := slices.Repeat([]symbolic.Expr{symbolic.Num(0)}, layout.Size())
	for j, v := range layout.Vars {
		for entry, at := range indices(v.Shape) {
			k := layout.Position(j, entry)
			features[k] = symbolic.Add(features[k], symbolic.Partial(v, at...)(predictor))
		}
	}
	return features
}

// combine returns the features Tᵀg.
func combine(t *mat.Dense, features []symbolic.Expr) (combined []symbolic.Expr) {
	for k := range features {
		combined = append(combined, symbolic.Linear(0, mat.Col(nil, k, t), slices.Clone(features)))
	}
	return combined
}

// withFeatures rewrites a predictor a + gᵀθ, where θ = Tφ, as a + fᵀφ with the features f = Tᵀg.
//
// The terms of gᵀ(Tφ) would cancel anew at every φ, which makes the objective noisy, and a sum of g gᵀ over the rows would
// lose twice their digits. Those of f cancel once, in each row and in the same way for all φ.
func withFeatures(layout *objective.Layout, predictor symbolic.Expr, features []symbolic.Expr) symbolic.Expr {
	zeros, terms := map[string]symbolic.Tensor{}, make([]symbolic.Expr, layout.Size())
	for j, v := range layout.Vars {
		zeros[v.Name] = symbolic.Tensor{Axes: symbolic.NewIndices(v.Shape), Body: symbolic.Num(0)}
		at := indices(v.Shape)
		for entry, k := range layout.Entries(j) {
			terms[k] = symbolic.Mul(v.At(at[entry]...), features[k])
		}
	}
	return symbolic.Add(append(terms, symbolic.Substitution(zeros)(predictor))...)
}
