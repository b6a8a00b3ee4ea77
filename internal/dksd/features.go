package dksd

import (
	"context"
	"maps"
	"strconv"
	"sync"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/runtime/objective"
	"msd/symbolic"
)

// features computes tensors φ(x, θ) in each row, and their derivatives by θ. It compiles each program on first use.
type features struct {
	layout, directions *objective.Layout
	width              int
	adjoints           []*symbolic.Var // a Row variable ψ for each tensor

	value, tangent func() (*codegen.Map, error)
	// These give the gradient of Σ φ·ψ over the rows, and its derivative along the directions.
	gradient, curvature func() (*codegen.Totals, error)
}

func newFeatures(layout *objective.Layout, tensors ...symbolic.Tensor) *features {
	f := &features{layout: layout}
	var terms []symbolic.Expr
	for k, t := range tensors {
		adjoint := &symbolic.Var{Name: "pair sum " + strconv.Itoa(k), Shape: t.Shape(), Role: symbolic.Row}
		f.width, f.adjoints, terms = f.width+t.Size(), append(f.adjoints, adjoint), append(terms, symbolic.Dot(t, adjoint.Tensor()))
	}
	f.directions, _ = layout.Directions()
	along := func(tensors []symbolic.Tensor) (slopes []symbolic.Tensor) {
		_, tangent := layout.Directions()
		for _, t := range tensors {
			slopes = append(slopes, t.Map(tangent))
		}
		return slopes
	}
	gradient := sync.OnceValue(func() []symbolic.Tensor {
		return symbolic.Gradient(symbolic.Total(symbolic.Add(terms...)), layout.Vars...)
	})
	f.value = sync.OnceValues(func() (*codegen.Map, error) { return codegen.CompileMap(tensors...) })
	f.tangent = sync.OnceValues(func() (*codegen.Map, error) { return codegen.CompileMap(along(tensors)...) })
	f.gradient = sync.OnceValues(func() (*codegen.Totals, error) { return codegen.CompileTotals(gradient()...) })
	f.curvature = sync.OnceValues(func() (*codegen.Totals, error) { return codegen.CompileTotals(along(gradient())...) })
	return f
}

// toward returns the values with the k-th direction of θ added.
func (f *features) toward(values symbolic.Values, k int) symbolic.Values {
	unit := f.directions.Unit(k)
	maps.Copy(unit, values)
	return unit
}

// fill runs the value or the tangent into out.
func fill(ctx context.Context, compile func() (*codegen.Map, error), values symbolic.Values, rows codegen.Rows, out vector.Matrix) error {
	program, err := compile()
	if err != nil {
		return err
	}
	return program.Bind(values).RunAll(ctx, rows, codegen.RowsOf(out))
}

// pullBack runs the gradient or the curvature for the given ψ, and adds factor times the result to out.
func (f *features) pullBack(ctx context.Context, compile func() (*codegen.Totals, error), values symbolic.Values, rows codegen.Rows, psi vector.Matrix, factor float64, out []float64) error {
	program, err := compile()
	if err != nil {
		return err
	}
	columns := codegen.RowsOf(psi)
	rows.Columns = maps.Clone(rows.Columns)
	for _, v := range f.adjoints {
		rows.Columns[v.Name], columns = columns[:v.Size()], columns[v.Size():]
	}
	totals, err := program.Run(ctx, values, rows)
	if err != nil {
		return err
	}
	packed := make([]float64, len(out))
	f.layout.Fold(packed, totals)
	for k, x := range packed {
		out[k] += factor * x
	}
	return nil
}
