package symbolic

import "slices"

// SumOver returns the sum of e over all the indices.
func SumOver(indices []Index, e Expr) Expr {
	// A Delta settles its index at no cost, so those go first.
	var later []Index
	for _, i := range slices.Backward(indices) {
		if e.tiedAt(i) {
			e = Sum(i, e)
		} else {
			later = append(later, i)
		}
	}
	for _, i := range later {
		e = Sum(i, e)
	}
	return e
}

// Sum returns the sum of e over the index i.
func Sum(i Index, e Expr) Expr {
	switch {
	case !e.Has(i):
		return Scale(float64(i.Size), e)
	case i.Size == 1:
		return e.Replace(i, Position(0))
	case e.Op == OpAdd && (e.flattens() || !e.betterWhole()) && (!e.residual() || slices.ContainsFunc(e.Args, Expr.scatters)):
		return e.distribute(func(term Expr) Expr { return Sum(i, term) })
	}
	inner, outer := e.Partition(func(factor Expr) bool { return factor.Has(i) })
	return Mul(outer, contract(i, inner))
}

// distribute applies the linear map f to each term of the sum e.
func (e Expr) distribute(f func(term Expr) Expr) Expr {
	terms, coefs := e.Operands(), e.Weights
	if e.Offset != 0 {
		terms, coefs = append(terms, one), append(slices.Clip(coefs), e.Offset)
	}
	for k, term := range terms {
		terms[k] = f(term)
	}
	return Linear(0, coefs, terms)
}

// contract sums over i a product whose every factor depends on i.
func contract(i Index, e Expr) Expr {
	factors := e.factors()
	if ways := wholeGathers([]Expr{e}, i); len(ways) == 1 && ways[0].end() == i.Size { // a permutation of the terms
		return Sum(i, replaceIndices([]Expr{e}, ways, []Index{i})[0])
	}
	if j, ok := solveDeltas(factors, i); ok {
		return productAt(factors, i, j)
	}
	for k, f := range factors {
		if f.hidesDeltas(i) {
			factors[k].weight--
			rest := product(factors)
			return f.distribute(func(term Expr) Expr { return Sum(i, Mul(term, rest)) })
		}
	}
	if sum, ok := overSparseTerms(i, factors); ok {
		return sum
	}
	if slices.ContainsFunc(factors, func(f weighted) bool { return f.listsZeros(i) }) {
		terms := make([]Expr, i.Size)
		for k := range terms {
			terms[k] = productAt(factors, i, Position(k))
		}
		return Add(terms...)
	}
	for k, f := range factors {
		if f.weight == 1 && f.Op == OpSum {
			if swapped, ok := swapSums(i, omit(factors, k), f.Expr); ok {
				return swapped
			}
		}
	}
	return (&Node{Op: OpSum, NonNegative: e.NonNegative}).build([]Expr{e}, nil, []Index{i})
}

// hidesDeltas reports whether a factor is a sum whose terms are better summed over i one by one.
func (f weighted) hidesDeltas(i Index) bool {
	return f.Op == OpAdd && f.tiedAt(i) && (f.weight == 1 || f.weight == 2 && f.MostlyZero()) && !f.betterWhole()
}

// betterWhole reports whether a sum costs less than its terms would. A vector is computed anyway. So is the small Jacobian
// I + A B of a step in a recurrence, each of whose terms would meet those of all the steps before.
func (e Expr) betterWhole() bool {
	const small, shallow = 1024, 24
	cheap := len(e.Indices()) == 1 || e.depth > shallow && Elements(e.Shape) <= small
	return e.Varies && (len(e.Shape) == 1 || cheap && !e.MostlyZero())
}

// productAt returns the product with j for i, simplified afresh.
func productAt(factors []weighted, i, j Index) Expr {
	factors = slices.Clone(factors)
	for k, f := range factors {
		factors[k].Expr = f.Replace(i, j)
	}
	return product(factors)
}

// listsZeros reports whether e is a short list, along i, of large values that are mostly 0, which the list would hide.
func (e Expr) listsZeros(i Index) bool {
	const short, large = 64, 4096
	return e.Op == OpStack && e.At[0].id == i.id && i.Size <= short && Elements(e.Shape) > large &&
		!slices.ContainsFunc(e.Args, func(entry Expr) bool { return !entry.MostlyZero() })
}

// solveDeltas returns the one value of i at which a product is not 0, if its Deltas say so.
func solveDeltas(factors []weighted, i Index) (Index, bool) {
	for _, f := range factors {
		if j, ok := solveDelta(factors, f, i); ok {
			return j, true
		}
	}
	return i, false
}

// solveDelta returns the value of i at which the factor f is 1, if it is a Delta that always has just one.
// Other Deltas between the same two indices may help to single it out.
func solveDelta(factors []weighted, f weighted, i Index) (Index, bool) {
	if f.Op != OpDelta || f.weight != 1 || !f.Has(i) {
		return i, false
	}
	k := find(f.At, i)
	own, other := f.At[k], f.At[1-k]
	switch {
	case other.id == i.id:
		return i, false
	case !own.Gathers():
		j := other.Shift(-own.Offset)
		return j, j.Offset >= 0 && j.end() <= i.Size
	}
	var found []int // for each turn of the other index
	unique, base := true, other.Base()
	solutions(deltasBetween(factors, own, other), []Index{base, i}, func(turns []int) bool {
		unique = turns[0] == len(found)
		found = append(found, turns[1])
		return unique
	})
	if !unique || len(found) < base.Size {
		return i, false
	}
	return base.Through(found), true
}

// swapSums rewrites Σᵢ aᵢ Σₖ bₖ cᵢₖ as Σₖ bₖ Σᵢ aᵢ cᵢₖ where that is much cheaper.
// It is what takes the norms ‖wₖ‖² out of the row loop of a Laplacian, and what adds up the terms of a Scatter directly.
func swapSums(i Index, a, sum Expr) (Expr, bool) {
	args, bound := sum.Open()
	c, b := args[0].Partition(func(factor Expr) bool { return factor.Has(i) })
	inner := Mul(a, c)
	before := sumWork(args[0]) + work(a.Varies || sum.Varies, Union(a.Indices(), sum.At))
	after := sumWork(inner) + work(inner.Varies || b.Varies, without(Union(b.Indices(), inner.At), []Index{i}))
	_, settled := solveDeltas(c.factors(), i)
	direct := settled && !a.Varies && len(a.Indices()) <= 1
	if !direct && 3*after >= 2*before {
		return sum, false
	}
	return Sum(bound[0], Mul(b, Sum(i, inner))), true
}

// sumWork estimates the cost of a Sum of the terms. A product with a matrix that all rows share is quicker for its size.
func sumWork(terms Expr) float64 {
	const speed = 8
	_, operand := terms.Partition(func(factor Expr) bool { return !factor.Varies })
	if !terms.Varies || terms.Sparse() {
		return work(terms.Varies, terms.At)
	}
	return max(work(true, operand.At), work(true, terms.At)/speed)
}

// work estimates the cost of a loop over the indices.
func work(varies bool, at []Index) float64 {
	cost := 1.0
	if varies {
		cost = 1000 // a typical number of rows
	}
	for _, i := range Union(nil, at) {
		cost *= float64(i.Size)
	}
	return cost
}
