package lang

import (
	"math"
	"slices"

	"msd/lang/stats"
	"msd/symbolic"
)

// InSupport returns 1 where every entry of the Support is positive, and otherwise 0. It leaves the data's Space to the caller.
func (m *Model) InSupport() symbolic.Expr {
	if m.Support == nil {
		return symbolic.Num(1)
	}
	// An entry that does not exist is not positive.
	fails := func(e symbolic.Expr) symbolic.Expr {
		return symbolic.Where(symbolic.Less(symbolic.Num(0), sameSign(e)), symbolic.Num(0), symbolic.Num(1))
	}
	return symbolic.Not(m.Support.Map(fails).Sum())
}

// sameSign returns a formula with the sign of e, which may cost less.
func sameSign(e symbolic.Expr) symbolic.Expr {
	return symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		switch {
		case e.Op == symbolic.OpCall && e.Primitive.SameSign != nil:
			return e.Primitive.SameSign(e.Operands())
		case e.Op == symbolic.OpStack, e.Op == symbolic.OpMul, e.Op == symbolic.OpAdd && len(e.Args) == 1 && e.Offset == 0:
			return r.Descend(e)
		case e.Op == symbolic.OpWhere:
			a, b := e.Operands()[1], e.Operands()[2]
			for _, pick := range []func(a, b symbolic.Expr) symbolic.Expr{symbolic.Max, symbolic.Min} {
				if pick(b, a).Same(e) {
					return pick(r.Rewrite(b), r.Rewrite(a))
				}
			}
		}
		return e
	}).Rewrite(e)
}

// LogDensity returns LogP inside the Support, and -Inf outside it.
func (m *Model) LogDensity() symbolic.Expr {
	return symbolic.Where(m.InSupport(), m.LogP, symbolic.Num(math.Inf(-1)))
}

// SupportMoves reports whether the Support depends on a parameter.
func (m *Model) SupportMoves() bool { return m.Support != nil && m.Support.Body.Parametric }

// Margins returns formulas whose entries are all positive inside the Support, and that tell how far inside:
// where it has a comparison a < b, they have b - a.
func (m *Model) Margins() []symbolic.Tensor {
	if m.Support == nil {
		return nil
	}
	var margins []symbolic.Tensor
	for _, e := range marginsOf(m.Support.Body) {
		margins = append(margins, symbolic.Tensor{Axes: e.Indices(), Body: e})
	}
	return margins
}

func marginsOf(e symbolic.Expr) []symbolic.Expr {
	parts := e.Operands()
	switch {
	case isComparison(e):
		return []symbolic.Expr{symbolic.Sub(parts[1], parts[0])}
	case e.Op == symbolic.OpWhere && isTest(e) && parts[2].Is(0): // and
		return append(marginsOf(parts[0]), marginsOf(parts[1])...)
	case e.Op == symbolic.OpWhere && isTest(e): // or
		return []symbolic.Expr{symbolic.Max(leastMargin(parts[0]), leastMargin(parts[2]))}
	case e.Op == symbolic.OpMul && isTest(e), e.Op == symbolic.OpStack && slices.ContainsFunc(parts, isTest):
		var all []symbolic.Expr
		for _, part := range parts {
			all = append(all, marginsOf(part)...)
		}
		return all
	}
	return []symbolic.Expr{e}
}

func leastMargin(e symbolic.Expr) symbolic.Expr {
	margins := marginsOf(e)
	least := margins[0]
	for _, margin := range margins[1:] {
		least = symbolic.Min(least, margin)
	}
	return least
}

func isComparison(e symbolic.Expr) bool {
	return e.Op == symbolic.OpCall && (e.Primitive.Name == "less" || e.Primitive.Name == "lessEq")
}

// isTest reports whether e is made of comparisons by "and", "or" and products.
func isTest(e symbolic.Expr) bool {
	parts := e.Operands()
	switch e.Op {
	case symbolic.OpWhere:
		return isTest(parts[0]) && (isTest(parts[1]) && parts[2].Is(0) || parts[1].Is(1) && isTest(parts[2]))
	case symbolic.OpMul:
		return !slices.ContainsFunc(parts, func(part symbolic.Expr) bool { return !isTest(part) })
	default:
		return isComparison(e)
	}
}

// taperRows is the most rows on which the typical margins are measured. Any positive values would be valid.
// A stream's pilot has room for as many, so it has the same rows.
const taperRows = 1000

// taper returns the Model's Taper: 1 / (1 + the mean of c / e), over the entries e of the margins, where c is the median of e in the data.
// It falls to 0 as fast as the smallest margin does, and levels off beyond the bulk of the rows. Scaling an entry changes nothing.
func (e *elaborator) taper(m *Model) symbolic.Expr {
	if m.Support == nil || m.SupportMoves() {
		return symbolic.Num(1)
	}
	var relative []symbolic.Tensor
	entries := 0
	for _, margin := range m.Margins() {
		relative = append(relative, symbolic.Zip(func(x ...symbolic.Expr) symbolic.Expr { return symbolic.Div(x[0], x[1]) }, margin, e.typical(margin)))
		entries += margin.Size()
	}
	one := symbolic.Num(1)
	if entries == 1 { // the same, in a form that exists on the boundary
		return symbolic.Div(relative[0].Sum(), symbolic.Add(one, relative[0].Sum()))
	}
	var reciprocals []symbolic.Expr
	for _, r := range relative {
		reciprocals = append(reciprocals, r.Map(func(x symbolic.Expr) symbolic.Expr { return symbolic.Pow(x, -1) }).Sum())
	}
	return symbolic.Pow(symbolic.Add(one, symbolic.Scale(1/float64(entries), symbolic.Add(reciprocals...))), -1)
}

// typical returns the median of the positive values of each entry in the data, or 1 if there are none.
func (e *elaborator) typical(t symbolic.Tensor) symbolic.Tensor {
	medians := slices.Repeat([]float64{1}, t.Size())
	unknown := func(v *symbolic.Var) bool { return e.inputs.Columns[v.Name] == nil }
	if len(t.Body.Vars) == 0 || slices.ContainsFunc(t.Body.Vars, unknown) {
		return symbolic.Constant(t.Shape(), medians)
	}
	n := e.rows(t)
	rows := stats.ThinningTo(taperRows, n).Kept(0, n)
	for entry, column := range tabulate(t, e.inputs.Columns, rows) {
		var values, weights []float64
		for k, value := range column {
			if value > 0 && !notFinite(value) {
				values, weights = append(values, value), append(weights, e.weight(rows[k]))
			}
		}
		if values != nil {
			medians[entry] = stats.Median(values, weights)
		}
	}
	return symbolic.Constant(t.Shape(), medians)
}

func (e *elaborator) weight(row int) float64 {
	if e.inputs.Weights == nil {
		return 1
	}
	return e.inputs.Weights[row]
}
