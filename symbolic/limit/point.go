package limit

import (
	"slices"

	"msd/symbolic"
)

// A point is a place where some part of a formula has a given value. The variable t measures the distance from it.
type point struct {
	t        *symbolic.Var
	part     expr
	inT      expr // the part, written in t
	distance expr // t, written in the part
}

// pointAt returns the point part = value.
func pointAt(part, value expr) point {
	t := &symbolic.Var{Name: "distance", NonNegative: part.NonNegative && value.Is(0)}
	return point{t, part, symbolic.Add(value, t.At()), symbolic.Sub(part, value)}
}

// enter writes e in t. Other entries of a variable count as independent, which can only hide a cancellation.
// A shift has no derivative, so it must stay as it is.
func (p point) enter(e expr) expr { return replaceExcept(e, p.part, p.inT, (*symbolic.Node).IsShift) }

// leave is the inverse of enter.
func (p point) leave(e expr) expr {
	if p.inT.Op == symbolic.OpAdd {
		e = replace(e, p.inT, p.part)
	}
	return replace(e, p.t.At(), p.distance)
}

// maxParts is the most parts of one denominator that are tried.
const maxParts = 16

// zerosOf returns points at which a denominator vanishes: where a part of it is 0 or 1, or two terms are equal.
func zerosOf(p pole) (zeros []point) {
	if p.underRoot || p.Op == symbolic.OpSum && p.NonNegative { // the square of a length
		t := &symbolic.Var{Name: "distance", NonNegative: true}
		zeros = append(zeros, point{t, p.expr, symbolic.Pow(t.At(), 2), symbolic.Sqrt(p.expr)})
	}
	try := func(part, value expr) {
		if replace(p.expr, part, value).Is(0) {
			zeros = append(zeros, pointAt(part, value))
		}
	}
	for _, part := range partsOf(p.expr) {
		if !part.Positive {
			try(part, zero)
		}
		try(part, symbolic.Num(1))
	}
	if p.Op == symbolic.OpAdd && len(p.Args) <= 2 {
		terms := p.Operands()
		first := terms[0]
		terms[0] = zero
		try(first, symbolic.Scale(-1/p.Weights[0], p.With(terms, nil)))
	}
	return zeros
}

// partsOf returns e and the formulas beneath it that hold a variable, the outermost first.
func partsOf(e expr) []expr {
	parts := []expr{e}
	for k := 0; k < len(parts) && len(parts) < maxParts; k++ {
		if len(parts[k].Bound) > 0 {
			continue
		}
		for _, operand := range parts[k].Operands() {
			if len(operand.Vars) > 0 && !slices.ContainsFunc(parts, operand.Same) {
				parts = append(parts, operand)
			}
		}
	}
	return parts
}

// replace returns e with one entry of a formula replaced, except within the inverse or determinant of a matrix.
func replace(e, from, to expr) expr {
	return replaceExcept(e, from, to, func(*symbolic.Node) bool { return false })
}

func replaceExcept(e, from, to expr, kept func(*symbolic.Node) bool) expr {
	done := map[symbolic.ID]expr{from.Key(): to}
	var visit func(e expr) expr
	visit = func(e expr) expr {
		result, ok := done[e.Key()]
		switch {
		case ok:
			return result
		case len(e.Args) == 0, len(e.Bound) > 1, kept(e.Node), !e.Uses(from.Vars[0]):
			return e
		}
		args, bound := e.Open()
		changed := false
		for k, arg := range args {
			args[k] = visit(arg)
			changed = changed || !args[k].Same(arg)
		}
		result = e
		if changed {
			result = e.With(args, bound)
		}
		done[e.Key()] = result
		return result
	}
	return visit(e)
}
