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
	case e.Op == OpAdd && !e.residual():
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
	for k, f := range factors {
		if j, ok := f.solveDelta(i); ok {
			return omit(factors, k).Replace(i, j)
		}
	}
	for k, f := range factors {
		if f.weight == 1 && f.Op == OpAdd && f.tiedAt(i) {
			rest := omit(factors, k)
			return f.distribute(func(term Expr) Expr { return Sum(i, Mul(term, rest)) })
		}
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

// solveDelta returns the value of i at which the factor is 1, if it is a Delta that always has one.
func (f weighted) solveDelta(i Index) (Index, bool) {
	if f.Op != OpDelta || f.weight != 1 {
		return i, false
	}
	k := find(f.At, i)
	j := f.At[1-k].Shift(-f.At[k].Offset)
	return j, j.Offset >= 0 && j.Offset+j.Size <= i.Size
}

// swapSums rewrites Σᵢ aᵢ Σₖ bₖ cᵢₖ as Σₖ bₖ Σᵢ aᵢ cᵢₖ where that is much cheaper.
// It is what takes the norms ‖wₖ‖² out of the row loop of a Laplacian.
func swapSums(i Index, a, sum Expr) (Expr, bool) {
	args, bound := sum.Open()
	c, b := args[0].Partition(func(factor Expr) bool { return factor.Has(i) })
	inner := Mul(a, c)
	before := work(args[0].Varies, args[0].At) + work(a.Varies || sum.Varies, union(a.Indices(), sum.At))
	after := work(inner.Varies, inner.At) + work(inner.Varies || b.Varies, without(union(b.Indices(), inner.At), []Index{i}))
	if 2*after >= before {
		return sum, false
	}
	return Sum(bound[0], Mul(b, Sum(i, inner))), true
}

// work estimates the cost of a loop over the indices.
func work(varies bool, at []Index) float64 {
	cost := 1.0
	if varies {
		cost = 1000 // a typical number of rows
	}
	for _, i := range union(nil, at) {
		cost *= float64(i.Size)
	}
	return cost
}
