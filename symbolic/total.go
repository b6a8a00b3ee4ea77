package symbolic

import (
	"math/bits"
	"slices"
)

// Total returns the sum of e over the rows of the data. Totals do not nest.
//
// Over many rows, an outer product a[i] b[j] is a product of matrices, which is far quicker
// than adding up its entries. So a Total with several indices is split into such terms.
func Total(e Expr) Expr {
	const large, maxMonomials = 512, 128
	if indices := e.Indices(); len(indices) > 2 && Elements(sizes(indices)) >= large {
		if terms := multiplyOut(e, maxMonomials); len(terms) > 1 {
			totals, rest := totalsByWeight(terms)
			return Add(append(totals, totalsByFactor(rest)...)...)
		}
	}
	if e.Op == OpAdd && !e.residual() && (e.Sparse() || len(e.Shape) > 1) {
		return e.distribute(Total)
	}
	inner, outer := e.Partition(func(factor Expr) bool { return factor.Varies })
	if inner.Op == OpAdd && inner.Sparse() {
		return Mul(outer, inner.distribute(Total))
	}
	if products, ok := totalOfProducts(inner); ok {
		return Mul(outer, products)
	}
	return Mul(outer, (&Node{Op: OpTotal, NonNegative: inner.NonNegative}).build([]Expr{inner}, nil, nil))
}

// totalOfProducts rewrites Total(f Σₖ aᵢₖ bⱼₖ) as Σₖ Total(f aᵢₖ bⱼₖ), if each term is an outer product.
func totalOfProducts(e Expr) (Expr, bool) {
	const large, most = 256, 1 << 18 // entries of the matrix, and of all the products
	factors := e.factors()
	spans := func(f weighted) bool { return len(f.Indices()) == 2 }
	k := slices.IndexFunc(factors, spans)
	if len(e.Indices()) != 2 || Elements(sizes(e.Indices())) < large || k < 0 || slices.ContainsFunc(factors[k+1:], spans) {
		return e, false
	}
	sum := factors[k]
	if sum.weight != 1 || sum.Op != OpSum || sum.Bound[0]*Elements(sum.Shape) > most {
		return e, false
	}
	args, bound := sum.Open()
	if slices.ContainsFunc(args[0].factors(), func(f weighted) bool { return f.Has(sum.At[0]) && f.Has(sum.At[1]) && f.Varies }) {
		return e, false
	}
	return Sum(bound[0], Total(Mul(omit(factors, k), args[0]))), true
}

// multiplyOut writes e as terms in which no sum of three or more indices varies from row
// to row. It returns nil if there would be more than limit.
func multiplyOut(e Expr, limit int) []Expr {
	var done []Expr
	for pending := []Expr{e}; len(pending) > 0; pending = pending[1:] {
		if len(done)+len(pending) > limit {
			return nil
		}
		factors := pending[0].factors()
		k := slices.IndexFunc(factors, func(f weighted) bool {
			return f.weight == 1 && f.Op == OpAdd && f.Varies && len(f.Indices()) > 2
		})
		if k < 0 {
			done = append(done, AlongDeltas(pending[0]))
			continue
		}
		sum, rest := factors[k], omit(factors, k)
		for j, term := range sum.Operands() {
			pending = append(pending, Mul(Num(sum.Weights[j]), term, rest))
		}
		if sum.Offset != 0 {
			pending = append(pending, Scale(sum.Offset, rest))
		}
	}
	return done
}

// AlongDeltas rewrites δᵢⱼ f(i, j) as δᵢⱼ f(j, j), and likewise if j runs through a table.
func AlongDeltas(e Expr) Expr {
	deltas, rest := e.splitDeltas()
	for _, f := range deltas.factors() {
		if f.Op != OpDelta {
			continue
		}
		i, j := f.At[0], f.At[1]
		if i.Gathers() {
			i, j = j, i
		}
		whole := j.Gathers() && j.end() <= i.Size && rest.Has(j) || j == j.Base() && j.Size == i.Size
		if i == i.Base() && whole {
			rest = productAt(rest.factors(), i, j)
		}
	}
	return Mul(deltas, rest)
}

// totalsByWeight sums the terms that have an index only in a weight w which is the same in all rows,
// as w · Total(a₁ + a₂ + ...) for each w. It returns the other terms too.
func totalsByWeight(terms []Expr) (totals, rest []Expr) {
	var weights []Expr
	parts := map[ID][]Expr{}
	for _, term := range terms {
		w, a := term.Partition(func(factor Expr) bool { return !factor.Varies && len(factor.Indices()) > 0 })
		if len(a.Indices()) == len(term.Indices()) {
			rest = append(rest, term)
			continue
		}
		if parts[w.Key()] == nil {
			weights = append(weights, w)
		}
		parts[w.Key()] = append(parts[w.Key()], a)
	}
	for _, w := range weights {
		totals = append(totals, Mul(w, Total(Add(parts[w.Key()]...))))
	}
	return totals, rest
}

// totalsByFactor returns Totals that add up to that of the terms. Terms a₁b and a₂b, where
// b has none of the indices of a, share the one product of matrices (a₁ + a₂) b.
func totalsByFactor(terms []Expr) (totals []Expr) {
	for len(terms) > 0 {
		var best Expr
		sharers, most := map[ID][]int{}, 1
		for k, term := range terms {
			for _, b := range outerFactors(term) {
				key := b.Key()
				if sharers[key] = append(sharers[key], k); len(sharers[key]) > most {
					best, most = b, len(sharers[key])
				}
			}
		}
		if most == 1 {
			break
		}
		var others []Expr
		for _, k := range slices.Backward(sharers[best.Key()]) {
			_, a := terms[k].Partition(best.sharesIndex)
			others, terms = append(others, a), slices.Delete(terms, k, k+1)
		}
		totals = append(totals, Total(Mul(Add(others...), best)))
	}
	for _, term := range terms {
		totals = append(totals, Total(term))
	}
	return totals
}

// outerFactors returns each b for which the term is ab, with at most two indices in a and others in b.
func outerFactors(term Expr) (found []Expr) {
	indices := term.Indices()
	if term.Sparse() {
		return nil
	}
	for chosen := 1; chosen < 1<<len(indices)-1; chosen++ {
		b, a := term.Partition(func(factor Expr) bool {
			return slices.ContainsFunc(factor.Indices(), func(i Index) bool { return chosen>>find(indices, i)&1 == 1 })
		})
		if len(b.Indices()) == bits.OnesCount(uint(chosen)) && len(a.Indices()) <= 2 && !b.sharesIndex(a) {
			found = append(found, b)
		}
	}
	return found
}

func (e Expr) sharesIndex(f Expr) bool { return slices.ContainsFunc(f.At, e.Has) }
