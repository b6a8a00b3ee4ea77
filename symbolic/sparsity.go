package symbolic

// This file keeps the work on a sparse matrix, such as the Jacobian of a sliding window, to the entries that it has.

import (
	"maps"
	"slices"
)

// OnlyWhere returns t computed at few of its entries, given that it is 0 wherever all the patterns are.
// It returns t itself unless their Deltas leave few.
func (t Tensor) OnlyWhere(patterns ...Expr) Tensor {
	const denseShare = 8 // with more than one entry in so many, tables cost more than they save
	found := nonZeros{t.Axes, map[int]bool{}, t.Size() / denseShare}
	for _, pattern := range patterns {
		if !found.add([]Expr{pattern}, nil, nil) {
			return t
		}
	}
	positions := slices.Sorted(maps.Keys(found.positions))
	if len(positions) < 2 {
		return t
	}
	term := NewIndex(len(positions))
	at := term.unravel(positions, t.Shape())
	return Tensor{t.Axes, Sum(term, Mul(deltas(at, t.Axes), t.At(at...)))}
}

// nonZeros collects the positions, row by row, at which some products may not be 0.
type nonZeros struct {
	axes      []Index
	positions map[int]bool
	budget    int
}

// add takes a product of factors and Deltas, summed over the bound indices. It returns false once the budget is spent.
func (z *nonZeros) add(factors, filters []Expr, bound []Index) bool {
	k := slices.IndexFunc(factors, Expr.MostlyZero)
	if k < 0 {
		return z.solve(filters, bound)
	}
	f, rest := factors[k], factors[k+1:]
	args, own := f.Open()
	switch f.Op {
	case OpDelta:
		return z.add(rest, append(slices.Clip(filters), f), bound)
	case OpAdd:
		return !slices.ContainsFunc(args, func(term Expr) bool { return !z.add(append(slices.Clip(rest), term), filters, bound) })
	case OpMul, OpSum:
		return z.add(slices.Concat(rest, args), filters, slices.Concat(bound, own))
	}
	return z.add(rest, filters, bound)
}

func (z *nonZeros) solve(filters []Expr, bound []Index) bool {
	shape := sizes(z.axes)
	at := axes(shape)
	solutions(filters, slices.Concat(bound, z.axes), func(turns []int) bool {
		z.positions[flatten(at, shape, turns[len(bound):])] = true
		z.budget--
		return z.budget >= 0
	})
	return z.budget >= 0
}

// overSparseTerms rewrites Σᵢ aᵢⱼ Σₖ bₖ δ(i, t(k)) δ(j, u(k)) as Σₖ a[t(k), u(k)] bₖ δ(j, u(k)).
// A Laplacian sums the square of such a matrix.
func overSparseTerms(i Index, factors []weighted) (Expr, bool) {
	for k, f := range factors {
		if f.Op != OpSum || !f.tiedAt(i) || f.weight != 1 && f.weight != 2 {
			continue
		}
		args, bound := f.Open()
		deltas, _ := args[0].splitDeltas()
		if _, settled := solveDeltas(deltas.factors(), i); settled {
			a := Mul(omit(factors, k), Pow(f.Expr, f.weight-1))
			return Sum(bound[0], Sum(i, Mul(a.along(deltas, bound[0]), args[0]))), true
		}
	}
	return zero, false
}

// along returns e with t(k) for each index j that has a factor δ(j, t(k)) among the deltas.
func (e Expr) along(deltas Expr, k Index) Expr {
	for _, f := range deltas.factors() {
		if !f.Has(k) {
			continue
		}
		j := f.At[1-find(f.At, k)].Base()
		if t, ok := solveDelta([]weighted{f}, f, j); ok && e.Has(j) {
			e = productAt(e.factors(), j, t)
		}
	}
	return e
}

// splitPattern returns the product of e's factors that are made of Deltas alone, and of the others.
func (e Expr) splitPattern() (pattern, rest Expr) {
	if !e.Sparse() {
		return one, e
	}
	return e.Partition(func(factor Expr) bool {
		if factor.Op == OpSum {
			_, weight := factor.Args[0].splitDeltas()
			return weight.Is(1)
		}
		return factor.Op == OpDelta
	})
}
