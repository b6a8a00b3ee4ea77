package format

import (
	"cmp"
	"hash/fnv"
	"math"
	"slices"

	"msd/symbolic"
)

// A factor is a base with its exponent, or a term with its coefficient.
type factor struct {
	expr
	power float64
}

func operandsOf(e expr) []factor {
	var list []factor
	for k, arg := range e.Operands() {
		if e.Op == symbolic.OpMul && arg.Op == symbolic.OpMul && e.Weights[k] == 1 { // a long product is nested
			list = append(list, operandsOf(arg)...)
		} else {
			list = append(list, factor{arg, e.Weights[k]})
		}
	}
	return list
}

func isScaled(e expr) bool { return e.Op == symbolic.OpAdd && len(e.Args) == 1 && e.Offset == 0 }

// factorsOf returns e as a number times a product of powers.
func factorsOf(e expr) (float64, []factor) {
	if x, ok := e.Number(); ok {
		return x, nil
	}
	switch {
	case isScaled(e):
		c, factors := factorsOf(e.Operands()[0])
		return c * e.Weights[0], factors
	case e.Op == symbolic.OpMul:
		return 1, operandsOf(e)
	}
	return 1, []factor{{e, 1}}
}

// traits order formulas by their look. Unlike an ID, they do not change with the sizes of axes.
type traits struct {
	size     int    // of the formula written out in full
	name     string // the first, alphabetically, of its variables
	position int    // the least fixed position that it reads
	digest   uint64
}

func (p *Printer) traitsOf(n *symbolic.Node) traits {
	t, ok := p.traits[n.ID]
	if ok {
		return t
	}
	t = traits{size: 1, position: math.MaxInt, digest: uint64(n.Op)}
	if len(n.Vars) > 0 {
		t.name = n.Vars[0].Name
	}
	label := fnv.New64a()
	if n.Op == symbolic.OpCall {
		label.Write([]byte(n.Primitive.Name))
	}
	label.Write([]byte(t.name))
	for _, arg := range printedParts(n) {
		part := p.entryTraits(arg)
		t.size, t.position = min(t.size+part.size, math.MaxInt32), min(t.position, part.position)
		t.digest += part.digest * part.digest
	}
	t.digest ^= label.Sum64()
	p.traits[n.ID] = t
	return t
}

func (p *Printer) entryTraits(e expr) traits {
	t := p.traitsOf(e.Node)
	for _, i := range e.At {
		if i.Fixed() {
			t.position = min(t.position, i.Offset)
		}
	}
	return t
}

// stage is 0 for constants, 1 for functions of the parameters, and 2 for those of the data.
func stage(e expr) int {
	switch {
	case e.Varies:
		return 2
	case e.Parametric:
		return 1
	}
	return 0
}

func (p *Printer) compare(a, b factor) int {
	s, t := p.entryTraits(a.expr), p.entryTraits(b.expr)
	return cmp.Or(cmp.Compare(s.size, t.size), cmp.Compare(s.name, t.name), cmp.Compare(s.position, t.position),
		cmp.Compare(s.digest, t.digest), cmp.Compare(b.power, a.power),
		slices.CompareFunc(a.At, b.At, func(i, j index) int { return cmp.Compare(i.Offset, j.Offset) }))
}

// sortTerms puts the data before the parameters, as in x - mu, and short terms first.
// A positive term opens the sum, unless that would put it before a matrix product of the data.
func (p *Printer) sortTerms(terms []factor) {
	slices.SortStableFunc(terms, func(a, b factor) int { return cmp.Or(stage(b.expr)-stage(a.expr), p.compare(a, b)) })
	k := slices.IndexFunc(terms, func(f factor) bool { return f.power > 0 })
	if k > 0 && (terms[0].Op != symbolic.OpSum || stage(terms[k].expr) == stage(terms[0].expr)) {
		first := terms[k]
		copy(terms[1:], terms[:k])
		terms[0] = first
	}
}

// sortFactors puts names before formulas, and parameters before the data, as in rate * x.
func (p *Printer) sortFactors(factors []factor) {
	slices.SortStableFunc(factors, func(a, b factor) int { return cmp.Or(stage(a.expr)-stage(b.expr), p.compare(a, b)) })
}
