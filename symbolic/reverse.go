package symbolic

import (
	"maps"
	"slices"
)

// Gradient returns the derivatives of the scalar e by each variable, in one
// backward sweep (reverse mode). If e varies from row to row, so do they.
func Gradient(e Expr, vars ...*Var) []Tensor {
	s := backward(e, vars...)
	gradients := make([]Tensor, len(vars))
	for k, v := range vars {
		gradients[k] = Build(v.Shape, func(at ...Index) Expr { return gather(s.adjoints[v.Tensor().Body.ID], at) })
	}
	return gradients
}

// A sweep carries two sums down to each Node. Its adjoint is the derivative of the
// result by it. Its liveness is 0 where only untaken branches read it: there its
// adjoint is 0 but its own derivatives may be NaN, so their product is masked.
type sweep struct {
	perRow             bool
	active             func(*Node) bool
	adjoints, liveness map[ID][]flow
}

func backward(e Expr, vars ...*Var) *sweep {
	s := &sweep{perRow: e.Varies, adjoints: map[ID][]flow{}, liveness: map[ID][]flow{}}
	s.active = func(n *Node) bool {
		return slices.ContainsFunc(vars, n.Uses) && (n.Op != OpCall || n.Primitive.Derivative != nil)
	}
	s.send(e, nil, e.Varies, one, one)
	for _, n := range slices.Backward(Nodes(s.active, e)) {
		if n.Op != OpVar && len(s.adjoints[n.ID]) > 0 {
			s.propagate(n)
		}
	}
	return s
}

// A flow is one reader's contribution to the entries of a Node that it reads.
type flow struct {
	at    []Index // which entries; value depends on no other index
	value Expr
}

// at returns the two sums for the general entry of n, once all its readers have sent theirs.
func (s *sweep) at(n *Node) (adjoint, live Expr) {
	entry := n.Entry().At
	adjoint, live = gather(s.adjoints[n.ID], entry), one
	if !slices.ContainsFunc(s.liveness[n.ID], func(f flow) bool { return alwaysLive(f.value) }) {
		live = gather(s.liveness[n.ID], entry)
	}
	return adjoint, live
}

func (s *sweep) propagate(n *Node) {
	self, bound := n.Entry(), n.Binders()
	adjoint, live := s.at(n)
	loops, varies := slices.Concat(self.At, bound), n.Varies || n.Op == OpTotal
	for k, arg := range n.Args {
		if !s.active(arg.Node) {
			continue
		}
		switch n.Op {
		case OpAdd:
			s.send(arg, loops, varies, Scale(n.Weights[k], adjoint), live)
		case OpSum, OpTotal:
			s.send(arg, loops, varies, adjoint, live)
		case OpStack:
			s.send(arg, loops[1:], varies, adjoint.Replace(loops[0], Position(k)), live.Replace(loops[0], Position(k)))
		case OpWhere:
			if k > 0 {
				taken := func(e Expr) Expr {
					branches := []Expr{n.Args[0], zero, zero}
					branches[k] = e
					return self.With(branches, nil)
				}
				s.send(arg, loops, varies, taken(adjoint), taken(live))
			}
		case OpInverse: // -A⁻ᵀ adjoint A⁻ᵀ
			i, j := loops[0], loops[1]
			value := Neg(Sum(i, Mul(self.Replace(j, bound[0]), Sum(j, Mul(adjoint, self.Replace(i, bound[1]))))))
			anyLive := SumOver(self.At, live)
			s.send(arg, bound, varies, Where(anyLive, value, zero), anyLive)
		default:
			s.send(arg, loops, varies, Where(live, Mul(adjoint, partial(n, k)), zero), live)
		}
	}
}

// send passes a contribution to arg, summed over the loops, and rows, along which arg does not change.
func (s *sweep) send(arg Expr, loops []Index, varies bool, adjoint, live Expr) {
	reduce := func(e Expr) flow {
		f := flow{arg.At, SumOver(without(loops, arg.At), e)}
		if !varies || arg.Varies || s.perRow {
			return f
		}
		if arg.rereads() { // A few totals cost less than one for each turn.
			entry := NewIndices(arg.Shape)
			f = flow{entry, f.scatter(entry)}
		}
		return flow{f.at, Total(f.value)}
	}
	s.adjoints[arg.ID] = append(s.adjoints[arg.ID], reduce(adjoint))
	if alwaysLive(live) {
		s.liveness[arg.ID] = append(s.liveness[arg.ID], flow{arg.At, one})
	} else if arg.Op != OpVar {
		s.liveness[arg.ID] = append(s.liveness[arg.ID], reduce(live))
	}
}

// rereads reports whether e's indices come to each entry of its Node many times.
func (e Expr) rereads() bool {
	const many = 8
	return Elements(sizes(e.Indices())) >= many*Elements(e.Shape)
}

func alwaysLive(live Expr) bool {
	_, isNumber := live.Number()
	return isNumber
}

// gather returns the sum of the flows into the entry at the given indices.
func gather(flows []flow, at []Index) Expr {
	var terms []Expr
	single := map[int][]flow{} // by position, the flows that read one position of the first axis
	for _, f := range flows {
		if len(f.at) > 0 && f.at[0].Fixed() {
			single[f.at[0].Offset] = append(single[f.at[0].Offset], flow{f.at[1:], f.value})
		} else {
			terms = append(terms, f.scatter(at))
		}
	}
	const sparse = 64 // positions for each one that is read, beyond which a list of them all would cost more than the formula
	switch {
	case len(single) == 0:
	case sparse*len(single) < at[0].Size:
		for _, k := range slices.Sorted(maps.Keys(single)) {
			terms = append(terms, Mul(Delta(at[0], Position(k)), gather(single[k], at[1:])))
		}
	default:
		entries := make([]Expr, at[0].Size)
		for k := range entries {
			entries[k] = gather(single[k], at[1:])
		}
		terms = append(terms, Stack(at[0], entries...))
	}
	return Add(terms...)
}

func (f flow) scatter(at []Index) Expr {
	names := Union(nil, f.at)
	if slices.Equal(names, f.at) && slices.Equal(sizes(names), sizes(at)) {
		return f.value.Rename(names, at)
	}
	own := NewIndices(sizes(names))
	return SumOver(own, Mul(deltas(rename(f.at, names, own), at), f.value.Rename(names, own)))
}
