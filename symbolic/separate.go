package symbolic

import "slices"

// A Term is the sum, over the indices Over, of Natural · Statistic.
// Natural is the same in every row, and Statistic is free of parameters.
type Term struct {
	Natural, Statistic Expr
	Over               []Index
}

// Separate writes e as a sum of Terms, if it can. A score separates just when its
// model is an exponential family.
//
// Multiplying out (x - mu)² loses every digit if x is far from 0. So centre, unless
// it is nil, gives a typical value c of each statistic t, which is split as (t - c) + c.
func Separate(e Expr, centre func(statistic Tensor) Tensor) ([]Term, bool) {
	s := separator{centre: centre, done: map[ID][]Term{}}
	terms := s.terms(e)
	return terms, !s.failed
}

// SeparateLinear is Separate for a formula that is linear in the parameters:
// each Natural is an entry of a parameter, or else 1.
func SeparateLinear(e Expr) ([]Term, bool) {
	s := separator{linear: true, done: map[ID][]Term{}}
	terms := s.terms(e)
	return terms, !s.failed
}

// Beyond these limits the separated form would cost more than it saves.
const (
	maxTerms  = 1 << 16
	maxDegree = 8
	maxOver   = 4
)

type separator struct {
	linear, failed bool
	centre         func(Tensor) Tensor
	done           map[ID][]Term // about each Node's general entry; Over follows its axes
}

func (s *separator) fail() []Term {
	s.failed = true
	return nil
}

func (s *separator) terms(e Expr) []Term {
	general, ok := s.done[e.ID]
	if !ok && !s.failed {
		general = s.merge(e.Shape, s.separate(e.Entry()))
		s.done[e.ID] = general
	}
	terms := make([]Term, len(general))
	for k, t := range general {
		over := NewIndices(sizes(t.Over))
		from, to := slices.Concat(axes(e.Shape), t.Over), slices.Concat(e.At, over)
		terms[k] = Term{t.Natural.Rename(from, to), t.Statistic.Rename(from, to), over}
	}
	return terms
}

// merge numbers each term's summed indices after the axes, and joins terms that then
// share a statistic or, in a linear separation, a parameter.
func (s *separator) merge(shape []int, terms []Term) []Term {
	var merged []Term
	place := map[ID]int{}
	for _, t := range terms {
		if len(t.Over) > maxOver {
			return s.fail()
		}
		names := without(Union(t.Statistic.Indices(), t.Over), axes(shape))
		over := axes(slices.Concat(shape, sizes(names)))[len(shape):]
		t = Term{t.Natural.Rename(names, over), t.Statistic.Rename(names, over), over}
		shared := t.Natural
		if !s.linear {
			c, statistic := t.Statistic.unscale()
			t.Natural, t.Statistic, shared = Scale(c, t.Natural), statistic, statistic
		}
		key := shared.Key().indices(over)
		switch k, seen := place[key]; {
		case seen && !s.linear:
			merged[k].Natural = Add(merged[k].Natural, t.Natural)
		case seen && !t.Statistic.Sparse() && !merged[k].Statistic.Sparse(): // a sum would hide their zeros
			merged[k].Statistic = Add(merged[k].Statistic, t.Statistic)
		default:
			place[key], merged = len(merged), append(merged, t)
		}
	}
	return slices.DeleteFunc(merged, func(t Term) bool { return t.Natural.Is(0) || t.Statistic.Is(0) })
}

func (s *separator) separate(e Expr) []Term {
	switch {
	case !e.Parametric:
		return s.statistic(e)
	case e.Op == OpVar, !s.linear && !e.Varies && !e.Sparse():
		return []Term{{Natural: e, Statistic: one}}
	}
	var terms []Term
	switch e.Op {
	case OpAdd:
		terms = s.terms(Num(e.Offset))
		for k, arg := range e.Args {
			terms = append(terms, s.times(s.terms(Num(e.Weights[k])), s.terms(arg))...)
		}
	case OpMul:
		return s.product(e)
	case OpStack:
		for k, arg := range e.Args {
			terms = append(terms, s.times([]Term{{Natural: one, Statistic: Delta(e.At[0], Position(k))}}, s.terms(arg))...)
		}
	case OpSum:
		for _, t := range s.terms(e.Args[0]) {
			terms = append(terms, s.sum(e.Binders()[0], t))
		}
	case OpWhere:
		if e.Args[0].Parametric {
			return s.fail()
		}
		for _, t := range s.terms(e.Args[1]) {
			terms = append(terms, Term{t.Natural, Where(e.Args[0], t.Statistic, zero), t.Over})
		}
		for _, t := range s.terms(e.Args[2]) {
			terms = append(terms, Term{t.Natural, Where(e.Args[0], zero, t.Statistic), t.Over})
		}
	case OpCall:
		return s.call(e)
	default:
		return s.fail()
	}
	return terms
}

// statistic separates a formula that is free of parameters.
func (s *separator) statistic(e Expr) []Term {
	deltas, rest := e.splitDeltas()
	switch {
	case s.linear || rest.Sparse():
	case !rest.Varies:
		return []Term{{Natural: rest, Statistic: deltas}}
	case s.centre != nil:
		c := s.centre(Tensor{rest.Indices(), rest}).At(rest.Indices()...)
		return []Term{{Natural: one, Statistic: Mul(deltas, Sub(rest, c))}, {Natural: c, Statistic: deltas}}
	}
	return []Term{{Natural: one, Statistic: e}}
}

func (s *separator) product(e Expr) []Term {
	fixed, rest := e.Partition(func(base Expr) bool { return !base.Parametric })
	terms := s.terms(fixed)
	for _, f := range rest.factors() {
		if !s.linear && !f.Varies && !(f.Sparse() && f.weight == 1) {
			terms = s.times(terms, []Term{{Natural: Pow(f.Expr, f.weight), Statistic: one}})
			continue
		}
		if !whole(f.weight) || f.weight < 0 || f.weight > maxDegree {
			return s.fail()
		}
		for range int(f.weight) {
			terms = s.refresh(e, s.times(terms, s.terms(f.Expr)))
		}
	}
	return terms
}

// refresh merges the terms of a partial product, keeping their summed indices distinct from all others.
func (s *separator) refresh(e Expr, terms []Term) []Term {
	terms = s.merge(e.Shape, terms)
	for k, t := range terms {
		over := NewIndices(sizes(t.Over))
		terms[k] = Term{t.Natural.Rename(t.Over, over), t.Statistic.Rename(t.Over, over), over}
	}
	return terms
}

func (s *separator) times(as, bs []Term) []Term {
	if len(as)*len(bs) > maxTerms || min(len(as), len(bs)) > 1 && len(as)*len(bs) > maxTerms/64 {
		return s.fail()
	}
	var terms []Term
	for _, a := range as {
		for _, b := range bs {
			if s.linear && a.Natural.Parametric && b.Natural.Parametric {
				return s.fail()
			}
			terms = append(terms, Term{Mul(a.Natural, b.Natural), Mul(a.Statistic, b.Statistic), slices.Concat(a.Over, b.Over)})
		}
	}
	return terms
}

func (s *separator) sum(i Index, t Term) Term {
	switch {
	case !t.Natural.Has(i):
		t.Statistic = Sum(i, t.Statistic)
	case !t.Statistic.Has(i) && !s.linear:
		t.Natural = Sum(i, t.Natural)
	default:
		t.Over = append(slices.Clip(t.Over), i)
	}
	return t
}

// call separates f(u(θ) + t(x)) by f's addition formula.
func (s *separator) call(e Expr) []Term {
	if s.linear || e.Primitive.Addition == nil {
		return s.fail()
	}
	var natural, statistic []Expr
	for _, t := range s.terms(e.Args[0]) {
		switch term := SumOver(t.Over, Mul(t.Natural, t.Statistic)); {
		case !term.Varies:
			natural = append(natural, term)
		case !term.Parametric:
			statistic = append(statistic, term)
		default:
			return s.fail()
		}
	}
	return s.terms(e.Primitive.Addition(Add(natural...), Add(statistic...)))
}
