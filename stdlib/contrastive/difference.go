package contrastive

// This file finds Δⱼ e = e(x + sⱼ eⱼ) - e(x), for a step sⱼ along each coordinate j, as one formula with the index j.
//
// It works as a derivative does. Δⱼ xᵢ = δᵢⱼ sⱼ, Δ is linear, and Δ(ab) = Δa (b + Δb) + a Δb. A function of a few entries
// of x changes only where j is one of them. Sums contract the deltas, so a quadratic form leaves one product with its
// matrix, and a sum of local terms leaves those that hold xⱼ. No whole values are subtracted, which keeps digits too:
// at a count of a million, logp is 1e10 times as large as its change from one count to the next.

import (
	"math"
	"math/bits"
	"slices"

	"msd/lang"
	"msd/symbolic"
)

const (
	// maxLocal is the most entries of x in a local term, all of whose subsets are tried.
	maxLocal = 6
	// maxPower is the highest power that is taken as a product.
	maxPower = 4
)

// A stepper moves the coordinate of a discrete x at some indices by one step.
type stepper struct {
	x         *symbolic.Var
	space     lang.Space
	direction float64
	along     []symbolic.Index

	// The difference is finite, and void, where the coordinate has no neighbour.
	difference, moved *symbolic.Rewriter
}

func newStepper(data lang.Variable, direction float64, along []symbolic.Index) *stepper {
	s := &stepper{x: data.Var, space: data.Space, direction: direction, along: along}
	s.difference, s.moved = symbolic.NewRewriter(s.differenceOf), symbolic.NewRewriter(s.movedValue)
	return s
}

// hasNext is 1 if the coordinate has a neighbour.
func (s *stepper) hasNext() symbolic.Expr { return s.space.HasNext(s.x.At(s.along...), s.direction) }

// moves is 1 if an entry of x is the one that moves.
func (s *stepper) moves(entry symbolic.Expr) symbolic.Expr {
	unit := symbolic.Build(s.x.Shape, func(at ...symbolic.Index) symbolic.Expr {
		delta := symbolic.Num(1)
		for axis, j := range s.along {
			delta = symbolic.Mul(delta, symbolic.Delta(at[axis], j))
		}
		return delta
	})
	return symbolic.Substitution(map[string]symbolic.Tensor{s.x.Name: unit})(entry)
}

// isEntry reports whether each value of e is one entry of a variable, as on a lattice.
func isEntry(e symbolic.Expr) bool {
	if e.Op != symbolic.OpSum {
		return e.Op == symbolic.OpVar
	}
	terms, ok := e.Scatter()
	return ok && isEntry(terms.Term) && terms.OneEach(e.Node)
}

func (s *stepper) differenceOf(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
	switch {
	case !e.Uses(s.x):
		return symbolic.Num(0)
	case e.Op == symbolic.OpVar:
		return symbolic.Mul(s.moves(e), s.space.StepFrom(s.x.At(s.along...), s.direction))
	case e.Op == symbolic.OpAdd:
		terms := e.Operands()
		for k, term := range terms {
			terms[k] = r.Rewrite(term)
		}
		return symbolic.Linear(0, e.Weights, terms)
	case e.Op == symbolic.OpSum, e.Op == symbolic.OpStack:
		return r.Descend(e)
	case e.Op == symbolic.OpMul:
		varying, factor := e.Partition(func(base symbolic.Expr) bool { return base.Uses(s.x) })
		if !factor.Is(1) {
			return symbolic.Mul(factor, r.Rewrite(varying))
		}
		if a, b, ok := twoFactors(e); ok {
			return symbolic.Add(symbolic.Mul(r.Rewrite(a), symbolic.Add(b, r.Rewrite(b))), symbolic.Mul(a, r.Rewrite(b)))
		}
	case e.Op == symbolic.OpCall && e.Primitive.Name == "lgamma": // lgamma(a + 1) - lgamma(a) = log(a)
		a := e.Operands()[0]
		where, size := r.Rewrite(a).Partition(func(base symbolic.Expr) bool { return base.Op == symbolic.OpDelta })
		if step, ok := size.Number(); ok && math.Abs(step) == 1 {
			lower := symbolic.Add(a, symbolic.Num(min(step, 0)))
			return symbolic.Mul(where, s.ifNext(symbolic.Scale(step, symbolic.Log(symbolic.Abs(lower)))))
		}
	}
	parts := s.partsOf(e)
	if len(parts) <= maxLocal && !slices.ContainsFunc(parts, func(part symbolic.Expr) bool { return !isEntry(part) }) {
		return s.localDifference(e, parts)
	}
	change := s.ifNext(symbolic.Sub(s.moved.Rewrite(e), e))
	if slices.ContainsFunc(parts, e.Same) { // an inverse or a determinant
		return change
	}
	for k, part := range parts {
		parts[k] = r.Rewrite(part)
	}
	// A function of a window changes only with the coordinates in it.
	return symbolic.Tensor{Axes: symbolic.Union(e.Indices(), s.along), Body: change}.OnlyWhere(parts...).Body
}

func (s *stepper) ifNext(e symbolic.Expr) symbolic.Expr {
	return symbolic.Where(s.hasNext(), e, symbolic.Num(0))
}

// twoFactors splits a product, or a low power.
func twoFactors(e symbolic.Expr) (a, b symbolic.Expr, ok bool) {
	first, power := e.Operands()[0], e.Weights[0]
	if len(e.Args) > 1 {
		a, b = e.Partition(first.Same)
		return a, b, true
	}
	return first, symbolic.Pow(first, power-1), power > 1 && power <= maxPower && power == math.Trunc(power)
}

// movedValue returns e(x + sⱼ eⱼ). A sum is corrected by its difference where that needs no loop for each j.
func (s *stepper) movedValue(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
	switch {
	case !e.Uses(s.x):
		return e
	case e.Op == symbolic.OpVar, e.Op == symbolic.OpSum && (s.difference.Rewrite(e.Args[0]).Sparse() || symbolic.Degree(e, s.x) <= maxPower):
		return symbolic.Add(e, s.difference.Rewrite(e))
	}
	return r.Descend(e)
}

// partsOf returns the parts through which e reads x, entry by entry.
func (s *stepper) partsOf(e symbolic.Expr) (parts []symbolic.Expr) {
	s.replace(e, func(part symbolic.Expr) symbolic.Expr {
		parts = append(parts, part)
		return part
	})
	return parts
}

// replace maps the distinct parts of e that use x, and are not operations entry by entry.
func (s *stepper) replace(e symbolic.Expr, f func(part symbolic.Expr) symbolic.Expr) symbolic.Expr {
	done := map[symbolic.ID]symbolic.Expr{}
	var visit func(e symbolic.Expr) symbolic.Expr
	visit = func(e symbolic.Expr) symbolic.Expr {
		result, ok := done[e.Key()]
		switch {
		case ok:
			return result
		case !e.Uses(s.x):
			return e
		case slices.Contains([]symbolic.Op{symbolic.OpAdd, symbolic.OpMul, symbolic.OpCall, symbolic.OpWhere}, e.Op):
			args := e.Operands()
			for k, arg := range args {
				args[k] = visit(arg)
			}
			result = e.With(args, nil)
		default:
			result = f(e)
		}
		done[e.Key()] = result
		return result
	}
	return visit(e)
}

// localDifference has a term for each set of the entries that can all be xⱼ at once, by inclusion and exclusion:
// for two, δ₁ (e₁ - e) + δ₂ (e₂ - e) + δ₁ δ₂ (e₁₂ - e₁ - e₂ + e), where the subscripts say which have moved.
func (s *stepper) localDifference(e symbolic.Expr, entries []symbolic.Expr) symbolic.Expr {
	var terms []symbolic.Expr
	for set := uint(1); set < 1<<len(entries); set++ {
		deltas, hasNext := symbolic.Num(1), symbolic.Num(1)
		for k, entry := range entries {
			if set>>k&1 == 1 {
				deltas, hasNext = symbolic.Mul(deltas, s.moves(entry)), s.space.HasNext(entry, s.direction)
			}
		}
		if deltas.Is(0) {
			continue
		}
		change := symbolic.Num(0)
		for subset := range set + 1 {
			if subset&^set == 0 {
				sign := math.Pow(-1, float64(bits.OnesCount(set&^subset)))
				change = symbolic.Add(change, symbolic.Scale(sign, s.withMoved(e, entries, subset)))
			}
		}
		terms = append(terms, symbolic.Mul(deltas, symbolic.Where(hasNext, change, symbolic.Num(0))))
	}
	return symbolic.Add(terms...)
}

// withMoved returns e with a set of its entries one step on.
func (s *stepper) withMoved(e symbolic.Expr, entries []symbolic.Expr, set uint) symbolic.Expr {
	return s.replace(e, func(entry symbolic.Expr) symbolic.Expr {
		if set>>slices.IndexFunc(entries, entry.Same)&1 == 0 {
			return entry
		}
		return symbolic.Add(entry, s.space.StepFrom(entry, s.direction))
	})
}
