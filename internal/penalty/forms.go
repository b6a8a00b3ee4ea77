package penalty

import (
	"slices"

	"msd/internal/family"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A form is constant + Σ coefs[j] · θ[index[j]].
type form struct {
	index    []int
	coefs    []float64
	constant float64
}

// linearForms returns each entry of t, or nil if t is not linear in θ.
func linearForms(t symbolic.Tensor, layout *objective.Layout) []form {
	design, ok := family.NewDesign(t, layout)
	if !ok {
		return nil
	}
	features := slices.Concat(symbolic.NewEvaluator(design.Features...).Run(nil)...)
	constants := symbolic.Evaluate(t, layout.Values(make([]float64, layout.Size())))
	forms, place := make([]form, t.Size()), make([]int, layout.Size()) // one more than a position's place in the form
	for entry, block := range design.Blocks {
		f := form{constant: constants[entry]}
		for j, k := range block.Params {
			if place[k] == 0 {
				f.index, f.coefs = append(f.index, k), append(f.coefs, 0)
				place[k] = len(f.index)
			}
			f.coefs[place[k]-1] += features[block.Features[j]]
		}
		kept := 0
		for j, k := range f.index {
			place[k] = 0
			if f.coefs[j] != 0 {
				f.index[kept], f.coefs[kept] = k, f.coefs[j]
				kept++
			}
		}
		forms[entry] = form{f.index[:kept], f.coefs[:kept], f.constant}
	}
	return forms
}
