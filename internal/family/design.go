package family

import (
	"slices"

	"msd/runtime/objective"
	"msd/symbolic"
)

// A Design lists the non-zero derivatives of a tensor t that is linear in θ. With l counted row by row,
//
//	t[l] = (t[l] at θ = 0) + Σₖ θ[Blocks[l].Params[k]] · feature[Blocks[l].Features[k]]
type Design struct {
	// Features are free of parameters. Their entries are numbered in order, as a codegen.Map's columns are.
	Features []symbolic.Tensor
	Width    int // the number of those entries
	Blocks   []DesignBlock
}

// A DesignBlock pairs positions in θ with features. A position may occur more than once.
type DesignBlock struct{ Params, Features []int }

// maxDesign limits the entries that a Design may enumerate.
const maxDesign = 1 << 22

// NewDesign returns the design of t, if t is linear in the layout's variables and the design is not huge.
func NewDesign(t symbolic.Tensor, layout *objective.Layout) (Design, bool) {
	terms, ok := symbolic.SeparateLinear(t.Body)
	if !ok {
		return Design{}, false
	}
	d, offsets, budget := Design{Blocks: make([]DesignBlock, t.Size())}, map[symbolic.ID]int{}, maxDesign
	owners := map[string]int{}
	for k, v := range layout.Vars {
		owners[v.Name] = k
	}
	for _, term := range terms {
		if !term.Natural.Parametric {
			continue
		}
		deltas, statistic := symbolic.AlongDeltas(term.Statistic).Partition(func(base symbolic.Expr) bool { return base.Op == symbolic.OpDelta })
		feature := symbolic.Tensor{Axes: statistic.Indices(), Body: statistic}
		key := feature.Entry().Key()
		if _, ok := offsets[key]; !ok {
			offsets[key] = d.Width
			d.Width, budget = d.Width+feature.Size(), budget-feature.Size()
			d.Features = append(d.Features, feature)
		}
		loops := symbolic.Tensor{Axes: slices.Concat(t.Axes, term.Over), Body: deltas}
		param, column := position(loops.Axes, term.Natural), position(loops.Axes, (&symbolic.Var{Shape: feature.Shape()}).At(feature.Axes...))
		owner, offset, entry := owners[term.Natural.Var.Name], offsets[key], position(loops.Axes, (&symbolic.Var{Shape: t.Shape()}).At(t.Axes...))
		for at := range loops.Ones {
			budget--
			if budget < 0 {
				return Design{}, false
			}
			block := &d.Blocks[entry(at)]
			block.Params = append(block.Params, layout.Position(owner, param(at)))
			block.Features = append(block.Features, offset+column(at))
		}
	}
	return d, true
}

// position returns the function from positions along the loops to the entry of e's Node that e reads.
func position(loops []symbolic.Index, e symbolic.Expr) func(at []int) int {
	return symbolic.Tensor{Axes: loops, Body: e}.Entry().Position
}
