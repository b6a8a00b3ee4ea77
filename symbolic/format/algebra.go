package format

import (
	"math"
	"slices"

	"msd/symbolic"
)

func (p *Printer) sum(e expr, axes []index) phrase {
	if len(axes) == 2 { // x - M[i] for each i reads better than a matrix of copies of x
		if repeatsAlong(e, axes[0], axes[1]) {
			return p.comprehension(e, axes, p.operation)
		}
		if repeatsAlong(e, axes[1], axes[0]) {
			return transpose(p.comprehension(e, []index{axes[1], axes[0]}, p.operation))
		}
	}
	terms, offset := operandsOf(e), e.Offset
	if inner := terms[0]; isScaled(e) && inner.Op == symbolic.OpAdd && !p.isShared(inner.expr) &&
		(inner.power == -1 || slices.ContainsFunc(inner.Weights, func(c float64) bool { return math.Abs(c) != 1 })) {
		// The terms have coefficients anyway, and can take this one.
		terms, offset = operandsOf(inner.expr), inner.power*inner.Offset
		for k := range terms {
			terms[k].power *= inner.power
		}
	}
	p.sortTerms(terms)
	var parts []phrase
	for len(terms) > 0 {
		if p.scope.Abridge && len(parts) == maxListed && len(terms) > 1 {
			parts, terms = append(parts, ellipsis), terms[len(terms)-1:]
		}
		run, i, length := rollFactors(terms, axes)
		if length > 1 {
			parts = append(parts, p.scaled(terms[0].power, []powered{{p.reduction("sum", p.whole(run, []index{i}), i), 1}}))
		} else {
			c, factors := p.factors(run)
			parts = append(parts, p.product(c*terms[0].power, factors, axes))
		}
		terms = terms[length:]
	}
	if offset > 0 {
		parts = slices.Insert(parts, 0, p.scaled(offset, nil))
	} else if offset < 0 {
		parts = append(parts, p.scaled(offset, nil))
	}
	return lift(addition, parts...)
}

// repeatsAlong reports whether e is a sum with a term that follows j, but is the same for every i.
func repeatsAlong(e expr, i, j index) bool {
	return e.Op == symbolic.OpAdd && slices.ContainsFunc(e.Operands(), func(term expr) bool { return term.Has(j) && !term.Has(i) })
}

// factors is factorsOf, but does not look inside what has a name.
func (p *Printer) factors(e expr) (float64, []factor) {
	if p.isShared(e) || isScaled(e) && p.isShared(e.Args[0]) {
		return 1, []factor{{e, 1}}
	}
	return factorsOf(e)
}

// split separates the factors that depend on i from the others.
func split(factors []factor, i index) (with, without []factor) {
	for _, f := range factors {
		if f.Has(i) {
			with = append(with, f)
		} else {
			without = append(without, f)
		}
	}
	return with, without
}

// powers prints each factor, and a run of them as one product.
func (p *Printer) powers(factors []factor, axes []index) []powered {
	p.sortFactors(factors)
	var list []powered
	for len(factors) > 0 {
		run, i, length := rollFactors(factors, axes)
		if length > 1 {
			list = append(list, powered{p.reduction("prod", p.whole(run, []index{i}), i), factors[0].power})
		} else {
			list = append(list, powered{p.value(run, axes), factors[0].power})
		}
		factors = factors[length:]
	}
	return list
}

// product returns c times the factors. In a matrix, those that follow one axis only scale its rows or columns.
func (p *Printer) product(c float64, factors []factor, axes []index) phrase {
	if len(axes) < 2 {
		return p.scaled(c, p.powers(factors, axes))
	}
	withRow, others := split(factors, axes[0])
	both, rows := split(withRow, axes[1])
	columns, numbers := split(others, axes[1])
	list := p.powers(numbers, nil)
	delta := symbolic.Delta(axes[0], axes[1])
	square := axes[0].Size == axes[1].Size
	matches := func(e expr) func(factor) bool {
		return func(f factor) bool { return square && f.power == 1 && f.ID == e.ID && spans(f.expr, axes) }
	}
	switch onDiagonal, off := slices.IndexFunc(both, matches(delta)), slices.IndexFunc(both, matches(symbolic.Sub(one, delta))); {
	case len(rows)+len(columns) == 0 && (off < 0 || len(both) == 1):
		list = append(list, p.powers(both, axes)...)
	case len(both) == 0:
		list = append(list, powered{outer(p.vector(rows, axes[0]), p.vector(columns, axes[1])), 1})
	case onDiagonal >= 0 && len(rows)+len(columns) > 0:
		entries := p.scaled(1, append(p.powers(rows, axes[:1]), p.powers(columns, axes[1:])...))
		list = append(list, powered{diagonal(entries), 1})
		list = append(list, p.powers(slices.Delete(both, onDiagonal, onDiagonal+1), axes)...)
	case off >= 0:
		rest := slices.Concat(slices.Delete(both, off, off+1), rows, columns)
		list = append(list, powered{offDiagonal(p.product(1, rest, axes)), 1})
	default:
		list = append(list, powered{rescaled(p.vector(rows, axes[0]), p.product(1, both, axes), p.vector(columns, axes[1])), 1})
	}
	return p.scaled(c, list)
}

// vector returns the product of factors that all depend on i.
func (p *Printer) vector(factors []factor, i index) phrase {
	if len(factors) == 0 {
		return p.filled("ones", i)
	}
	return p.product(1, factors, []index{i})
}

// contraction writes a sum over an index as a product of matrices and vectors, if it is one.
func (p *Printer) contraction(e expr, axes []index) phrase {
	args, bound := e.Open()
	k := bound[0]
	c, factors := p.factors(args[0])
	p.sortFactors(factors)
	if c != 1 || !args[0].Has(k) {
		factors = []factor{{args[0], 1}}
	}
	if len(axes) == 0 {
		return p.total(factors, k)
	}
	left, rest := split(factors, axes[0])
	if len(axes) == 1 {
		if slices.ContainsFunc(left, func(f factor) bool { return repeatsAlong(f.expr, axes[0], k) }) {
			return p.comprehension(e, axes, p.operation)
		}
		return p.matrixTimesVector(left, rest, axes[0], k)
	}
	shared, _ := split(left, axes[1])
	_, outside := split(factors, k)
	if len(shared)+len(outside) > 0 {
		return p.comprehension(e, axes, p.operation)
	}
	right, middle := split(rest, axes[1])
	chain := []phrase{p.product(1, left, []index{axes[0], k})}
	if len(middle) > 0 {
		chain = append(chain, diagonal(p.product(1, middle, bound)))
	}
	return matMul(append(chain, p.product(1, right, []index{k, axes[1]}))...)
}

// halves returns a and b if the factors are a · b or a².
func halves(factors []factor) (a, b expr, ok bool) {
	if degree(factors) != 2 || factors[0].power != math.Trunc(factors[0].power) || len(factors) > 2 {
		return a, b, false
	}
	last := factors[len(factors)-1]
	return factors[0].expr, last.expr, factors[0].power > 0 && last.power > 0
}

// total sums the product of the factors over k, to a number.
func (p *Printer) total(factors []factor, k index) phrase {
	axes := []index{k}
	if a, b, ok := halves(factors); ok && a.Has(k) && b.Has(k) {
		if u, v := p.value(a, axes), p.value(b, axes); u.isBrief() && v.isBrief() {
			return dot(u, v)
		}
	}
	if f := factors[0]; len(factors) == 1 && f.power == 1 && !p.isShared(f.expr) {
		if f.Op == symbolic.OpSum {
			inner, bound := f.Open()
			axes, factors = append(axes, bound...), []factor{{inner[0], 1}}
		} else if len(f.At) == 2 && f.At[0] == k && f.At[1] == k && f.Shape[0] == k.Size && f.Shape[1] == k.Size {
			all := symbolic.NewIndices(f.Shape)
			return trace(p.value(expr{Node: f.Node, At: all}, all))
		}
	}
	return p.reduction("sum", p.within(axes, func() phrase { return p.product(1, factors, axes) }), axes...)
}

// matrixTimesVector sums over k the product of the factors that depend on i, and of the rest.
func (p *Printer) matrixTimesVector(matrix, rest []factor, i, k index) phrase {
	f := matrix[0]
	if len(matrix) == 1 && f.Op == symbolic.OpDelta && slices.Contains(f.At, i) && f.Has(k) && !slices.ContainsFunc(f.At, index.Gathers) {
		// The adjoint of a slice puts its entries back in place.
		if from := f.At[1-slices.Index(f.At, i)].Offset; from >= 0 && from+k.Size <= i.Size {
			return concatenation(slices.Concat(p.zeros(from), []phrase{p.vector(rest, k)}, p.zeros(i.Size-from-k.Size)))
		}
	}
	return matMul(p.product(1, matrix, []index{i, k}), p.vector(rest, k))
}

func (p *Printer) zeros(count int) []phrase {
	switch count {
	case 0:
		return nil
	case 1:
		return []phrase{literal("0")}
	}
	return []phrase{filled("zeros", []phrase{p.count(count)})}
}
