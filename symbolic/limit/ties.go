package limit

import "msd/symbolic"

// SplitTies returns the map that gives a max or min of formulas in x the mean of their slopes where they are equal,
// as abs has at 0. Only a kink that no parameter moves can hold rows.
func SplitTies(x *symbolic.Var) func(expr) expr {
	return symbolic.NewRewriter(func(r *symbolic.Rewriter, written expr) expr {
		if !written.Uses(x) || written.IsShift() {
			return written
		}
		e := r.Descend(written)
		name, _ := symbolic.Extremes(written)
		if name == "" || e.Parametric || e.Op != symbolic.OpWhere {
			return e
		}
		args := e.Operands()
		return symbolic.Where(symbolic.Equal(args[1], args[2]), symbolic.Scale(0.5, symbolic.Add(args[1], args[2])), e)
	}).Rewrite
}
