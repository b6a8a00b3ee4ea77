package format

import (
	"math"
	"slices"

	"msd/symbolic"
)

// A settler works out what the graph leaves to be computed: an entry of a Jacobian at a fixed
// position, whose Deltas are then known, the sum of a short list, and formulas of constants.
type settler struct {
	done     map[symbolic.ID]expr
	contents map[symbolic.ID]contents
	standard map[[2]int]index // by place and size, so that entries that differ in their indices' names are settled once
}

func newSettler() *settler {
	return &settler{map[symbolic.ID]expr{}, map[symbolic.ID]contents{}, map[[2]int]index{}}
}

func (s *settler) settle(e expr) expr {
	if len(e.Vars) == 0 && len(e.Indices()) == 0 && len(e.Args) > 0 && !s.contains(e.Node).total {
		if x := symbolic.Evaluate(symbolic.Scalar(e), nil)[0]; (x != 0 || s.contains(e.Node).delta) && !math.IsInf(x, 0) {
			return symbolic.Num(x)
		}
	}
	if len(e.Args) == 0 {
		return e
	}
	// Each axis gets a standard index, but for the fixed positions that will settle something.
	var from, to []index
	general := expr{Node: e.Node, At: slices.Clone(e.At)}
	for k, i := range e.At {
		if !i.Fixed() || e.Op == symbolic.OpInverse || !s.contains(e.Node).delta {
			general.At[k] = s.index(k, e.Shape[k])
			from, to = append(from, general.At[k]), append(to, i)
		}
	}
	result, ok := s.done[general.Key()]
	if !ok {
		result = s.rebuild(general)
		s.done[general.Key()] = result
	}
	return result.Rename(from, to)
}

func (s *settler) index(place, size int) index {
	i, ok := s.standard[[2]int{place, size}]
	if !ok {
		i = symbolic.NewIndex(size)
		s.standard[[2]int{place, size}] = i
	}
	return i
}

// contents says what lies at or beneath a Node.
type contents struct{ delta, total bool }

func (s *settler) contains(n *symbolic.Node) contents {
	c, ok := s.contents[n.ID]
	if !ok {
		c = contents{n.Op == symbolic.OpDelta, n.Op == symbolic.OpTotal}
		for _, arg := range n.Args {
			inner := s.contains(arg.Node)
			c = contents{c.delta || inner.delta, c.total || inner.total}
		}
		s.contents[n.ID] = c
	}
	return c
}

func (s *settler) rebuild(e expr) expr {
	args, bound := e.Open()
	for k, arg := range args {
		args[k] = s.settle(arg)
	}
	if list := args[0]; e.Op == symbolic.OpSum && list.Op == symbolic.OpStack && list.At[0].Base() == bound[0] {
		var terms []expr
		for k := range bound[0].Size {
			if term := list.Replace(bound[0], symbolic.Position(k)); !term.Is(0) {
				terms = append(terms, term)
			}
		}
		if len(terms) <= maxListed {
			return symbolic.Add(terms...)
		}
	}
	return cancelSigns(e.With(args, bound))
}

// cancelSigns writes sign(x) (sign(x) a + sign(x) b) as a + b.
func cancelSigns(e expr) expr {
	if e.Op != symbolic.OpMul {
		return e
	}
	isSign := func(base expr) bool { return base.Calls("sign") }
	sign, _ := e.Partition(isSign)
	for _, f := range operandsOf(e) {
		if f.Op != symbolic.OpAdd || f.power != 1 || f.Offset != 0 || !isSign(sign) {
			continue
		}
		terms, cancels := f.Operands(), true
		for k, term := range terms {
			own, rest := term.Partition(isSign)
			terms[k], cancels = rest, cancels && own.Same(sign)
		}
		if cancels {
			_, others := e.Partition(func(base expr) bool { return isSign(base) || base.Same(f.expr) })
			return symbolic.Mul(others, symbolic.Linear(0, f.Weights, terms))
		}
	}
	return e
}
