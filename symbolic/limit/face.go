package limit

import "msd/symbolic"

// FactorZeros returns the map that writes each formula whose terms cancel at x = face, as those of 1 - exp(-x)
// do at 0, as a power of the distance from there times the rest. It then keeps its digits however small that is.
func FactorZeros(x *symbolic.Var, face float64) func(expr) expr {
	sizes, value := sizes{}, symbolic.Num(face)
	factored := func(e expr) expr {
		for _, part := range partsOf(e) {
			vanishes := func(e expr) bool { return replace(e, part, value).Is(0) }
			if part.Var != x || !vanishes(e) || e.Offset == 0 && vanishes(e.Operands()[0]) {
				continue
			}
			at := pointAt(part, value)
			if series, ok := expand(at.enter(e), at.t); ok {
				return at.leave(series.value(at.t))
			}
		}
		return e
	}
	return symbolic.NewRewriter(func(r *symbolic.Rewriter, e expr) expr {
		switch {
		case !e.Uses(x) || e.IsShift():
			return e
		case smoothed(e.Node): // only the form that serves far from its own point may reach the face
			return symbolic.Where(e.Args[0], e.Args[1], r.Rewrite(e.Args[2]))
		}
		e = r.Descend(e)
		if e.Op != symbolic.OpAdd && !e.Calls("log") || isDistance(e, x) || !sizes.small(e) {
			return e
		}
		return withOwnIndices(e, factored)
	}).Rewrite
}

// isDistance reports whether e is a number plus a multiple of an entry of x, which has no digits to lose.
func isDistance(e expr, x *symbolic.Var) bool {
	return e.Op == symbolic.OpAdd && len(e.Args) == 1 && e.Args[0].Var == x
}
