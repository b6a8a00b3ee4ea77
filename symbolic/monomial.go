package symbolic

import "slices"

// Derivatives by a matrix are often sums of outer products, such as a[i] b[j] + δᵢⱼ c. Kept as one tensor, such a sum is
// written out in full, and its product with a matrix costs d³. Multiplied out, each term meets the matrix in d² operations.

// maxProducts limits the terms into which one formula is multiplied out.
const maxProducts = 128

// A Factoriser writes formulas as sums of products of tensors that are smaller than the whole.
type Factoriser struct {
	sums  *Rewriter
	split map[ID][]Expr // the terms of each Node's general entry, if it is a sum of such products
}

// NewFactoriser returns one that remembers its work. It is not safe for concurrent use.
func NewFactoriser() *Factoriser {
	f := &Factoriser{split: map[ID][]Expr{}}
	f.sums = NewRewriter(func(r *Rewriter, e Expr) Expr {
		var terms []Expr
		switch {
		case e.Op == OpSum:
			for _, term := range f.products(r.Rewrite(e.Args[0])) {
				terms = append(terms, Sum(e.Binders()[0], term))
			}
		case e.Op == OpWhere && !e.Args[0].Varies && len(e.Args[0].At) > 0:
			test := e.Args[0]
			for _, term := range f.products(r.Rewrite(e.Args[1])) {
				terms = append(terms, masked(test, term, func(a Expr) Expr { return Where(test, a, zero) }))
			}
			for _, term := range f.products(r.Rewrite(e.Args[2])) {
				terms = append(terms, masked(test, term, func(b Expr) Expr { return Where(test, zero, b) }))
			}
		default:
			return r.Descend(e)
		}
		return Add(terms...)
	})
	return f
}

// masked applies a mask, such as that of a triangle, to those factors of a term that have all its indices. Only they can fail to exist just where it is 0.
func masked(test, term Expr, mask func(Expr) Expr) Expr {
	under, rest := term.Partition(func(factor Expr) bool { return len(without(test.At, factor.At)) == 0 })
	return Mul(mask(under), rest)
}

// Rewrite returns e with its Sums taken term by term, wherever those are such products.
func (f *Factoriser) Rewrite(e Expr) Expr { return f.sums.Rewrite(e) }

// Terms returns products that add up to e.
func (f *Factoriser) Terms(e Expr) (terms []Expr) {
	for _, term := range f.eachTerm(f.Rewrite(e)) {
		terms = append(terms, AlongDeltas(term))
	}
	return terms
}

// eachTerm is products for each term of a sum.
func (f *Factoriser) eachTerm(e Expr) (terms []Expr) {
	if e.Op != OpAdd {
		return f.products(e)
	}
	for k, arg := range e.Operands() {
		for _, term := range f.products(arg) {
			terms = append(terms, Scale(e.Weights[k], term))
		}
	}
	if e.Offset != 0 {
		terms = append(terms, Num(e.Offset))
	}
	return terms
}

// products multiplies out those factors of e that split.
func (f *Factoriser) products(e Expr) []Expr {
	const maxPower = 2
	terms, whole := []Expr{one}, []weighted(nil)
	for _, factor := range e.factors() {
		parts := f.parts(factor.Expr)
		if parts == nil || factor.weight != 1 && factor.weight != maxPower {
			whole = append(whole, factor)
			continue
		}
		for range int(factor.weight) {
			if len(terms)*len(parts) > maxProducts {
				return []Expr{e}
			}
			var longer []Expr
			for _, term := range terms {
				for _, part := range parts {
					longer = append(longer, Mul(term, part))
				}
			}
			terms = longer
		}
	}
	rest := product(whole)
	for k, term := range terms {
		terms[k] = Mul(term, rest)
	}
	return terms
}

// parts returns the terms of a sum, if each factor of each is less work than the sum. A difference such as
// x[i] - mu[k] stays whole, since its terms may be far larger than it is.
func (f *Factoriser) parts(e Expr) []Expr {
	if e.Op != OpAdd || len(e.Shape) < 2 {
		return nil
	}
	general, ok := f.split[e.ID]
	if !ok {
		general = f.eachTerm(e.Entry())
		size := work(e.Varies, e.Entry().At)
		large := func(factor weighted) bool { return factor.Op != OpDelta && work(factor.Varies, factor.At) >= size }
		holdsLarge := func(term Expr) bool { return slices.ContainsFunc(term.factors(), large) }
		isDifference := !e.Sparse() && (slices.ContainsFunc(e.Args, isVar) || !slices.ContainsFunc(general, isProduct))
		if isDifference || len(general) > maxProducts || slices.ContainsFunc(general, holdsLarge) {
			general = nil
		}
		f.split[e.ID] = general
	}
	var parts []Expr
	for _, term := range general {
		parts = append(parts, term.in(e))
	}
	return parts
}

func isVar(e Expr) bool { return e.Op == OpVar }

func isProduct(e Expr) bool {
	_, rest := e.unscale()
	return rest.Op == OpMul
}

// Factors returns the number and the powers whose product is e.
func (e Expr) Factors() (coefficient float64, powers []Expr) {
	coefficient = 1
	for _, f := range e.factors() {
		if x, ok := f.Number(); ok {
			coefficient *= x
		} else {
			powers = append(powers, Pow(f.Expr, f.weight))
		}
	}
	return coefficient, powers
}
