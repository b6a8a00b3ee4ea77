// Package limit rewrites formulas so that they, and all their derivatives, take their limits
// where the written form is 0/0, ∞ - ∞ or 0 · ∞, and keep their digits close by.
//
// A denominator names the points at which it vanishes (point.go). About such a point, at a distance t, a product or
// a sum is written as tᵏ times a formula that is smooth there (laurent.go). If k is not negative the pole was only
// apparent, and the new form replaces the old. It is an identity, and does not change the model.
// The same factoring keeps the digits of a formula that vanishes on a face of the domain (face.go).
//
// Powers such as z^h have no such series at z = 0. There a formula in covariates is replaced by the limit of its
// leading term (leading.go). A formula that has no singular point comes back as it was.
package limit

import (
	"math"
	"slices"

	"msd/symbolic"
)

type expr = symbolic.Expr

var zero = symbolic.Num(0)

const (
	// maxSize is the most operations in a formula that is expanded. With maxPoles, it keeps the time linear in the model's size.
	maxSize = 2000
	// maxPoles is the most denominators that are followed up through sums and products.
	maxPoles = 8
	// guardWidth is the largest c for which abs(x) < c is taken for a way to write x == 0.
	guardWidth = 1e-6
)

// A remover takes the removable singularities out of formulas.
type remover struct {
	data  *symbolic.Var
	sizes sizes
	poles map[symbolic.ID][]pole
}

// Remove returns the map that takes the removable singularities out of a formula, such as that of sin(x) / x.
// It also drops a where that only guards one point of a parameter or of data, which is nil unless it is continuous.
func Remove(data *symbolic.Var) func(expr) expr {
	m := &remover{data, sizes{}, map[symbolic.ID][]pole{}}
	return symbolic.NewRewriter(func(r *symbolic.Rewriter, written expr) expr {
		return withOwnIndices(r.Descend(written), func(e expr) expr {
			switch e.Op {
			case symbolic.OpMul:
				return m.product(e)
			case symbolic.OpAdd:
				return m.sum(e)
			case symbolic.OpWhere:
				return m.unguard(e, e.ID != written.ID)
			default:
				return e
			}
		})
	}).Rewrite
}

// withOwnIndices applies f to e in indices that nothing beneath it uses.
func withOwnIndices(e expr, f func(expr) expr) expr {
	from := e.Indices()
	if len(from) == 0 {
		return f(e)
	}
	own := symbolic.NewIndices(symbolic.Tensor{Axes: from}.Shape())
	renamed := e.Rename(from, own)
	result := f(renamed)
	if result.Same(renamed) {
		return e
	}
	return result.Rename(own, from)
}

// A pole is a formula that is divided by, or whose square root is.
type pole struct {
	expr
	underRoot bool
}

func (p pole) same(q pole) bool { return p.Same(q.expr) }

// polesOf returns the denominators in e that may vanish, and that lie beneath sums and products alone.
func (m *remover) polesOf(e expr) []pole {
	if e.Op != symbolic.OpMul && e.Op != symbolic.OpAdd {
		return nil
	}
	general, ok := m.poles[e.ID]
	if !ok {
		for k, arg := range e.Args {
			found := m.polesOf(arg)
			if power := e.Weights[k]; e.Op == symbolic.OpMul && power < 0 && len(arg.Vars) > 0 && m.sizes.small(arg) && !arg.Positive {
				found = append(found, pole{arg, power != math.Trunc(power)})
			}
			for _, p := range found {
				if len(general) < maxPoles && !slices.ContainsFunc(general, p.same) {
					general = append(general, p)
				}
			}
		}
		m.poles[e.ID] = general
	}
	var poles []pole
	for _, p := range general {
		poles = append(poles, pole{p.Rename(e.Entry().At, e.At), p.underRoot})
	}
	return poles
}

// product cancels the poles of a product against its zeros.
func (m *remover) product(e expr) expr {
	for _, p := range m.polesOf(e) {
		if slices.ContainsFunc(m.polesOf(e), p.same) {
			e = m.cancel(e, p)
		}
	}
	return e
}

// sum cancels the poles of a sum's terms against one another, as in 1 / tanh(x) - 1 / x.
func (m *remover) sum(e expr) expr {
	if len(e.Args) < 2 {
		return e
	}
	for _, p := range m.polesOf(e) {
		var singular []expr
		others := []expr{symbolic.Num(e.Offset)}
		for k, term := range e.Operands() {
			if slices.ContainsFunc(m.polesOf(term), p.sharesVariable) {
				singular = append(singular, symbolic.Scale(e.Weights[k], term))
			} else {
				others = append(others, symbolic.Scale(e.Weights[k], term))
			}
		}
		if len(singular) < 2 {
			continue
		}
		together := symbolic.Add(singular...)
		cancelled := m.cancel(together, p)
		if !cancelled.Same(together) {
			return symbolic.Add(append(others, cancelled)...)
		}
	}
	return e
}

func (p pole) sharesVariable(q pole) bool { return slices.ContainsFunc(p.Vars, q.Uses) }

// cancel returns e without the pole, if that is removable.
func (m *remover) cancel(e expr, p pole) expr {
	if !m.sizes.small(e) {
		return e
	}
	for _, at := range zerosOf(p) {
		series, ok := expand(at.enter(e), at.t)
		if ok && series.order >= 0 {
			return at.leave(series.value(at.t))
		}
	}
	return e
}

// unguard returns the general branch of a where whose other branch holds at one point only. The slopes of that
// other branch say nothing of the formula's. A density does not depend on its value at one point, so a guard on
// the data always goes. One on a parameter, or one of some width, goes if the general branch has been made smooth there.
func (m *remover) unguard(e expr, rewritten bool) expr {
	args := e.Operands()
	g, ok := guardOf(args[0])
	if !ok || !m.sizes.small(g.gap) || !smooth(g.gap) {
		return e
	}
	general := args[2]
	if g.inverted {
		general = args[1]
	}
	onData := m.data != nil && g.gap.Uses(m.data)
	if onData && g.exact {
		return general
	}
	if !rewritten || !onData && !g.gap.Parametric || !m.sizes.small(general) {
		return e
	}
	for _, at := range zerosOf(pole{expr: g.gap}) {
		if near := at.enter(general); near.Uses(at.t) && analytic(near, at.t) {
			return general
		}
	}
	return e
}

// A guard is a test that holds where gap is 0, or if inverted, everywhere else.
type guard struct {
	gap             expr
	inverted, exact bool
}

func guardOf(test expr) (guard, bool) {
	if !test.Calls("equal", "less", "lessEq") {
		return guard{}, false
	}
	sides := test.Operands()
	left, right := sides[0], sides[1]
	switch {
	case test.Calls("equal") && right.Is(0) && left.Calls("equal", "less", "lessEq"):
		g, ok := guardOf(left)
		g.inverted = !g.inverted
		return g, ok
	case test.Calls("equal"):
		return guard{gap: withoutAbs(symbolic.Sub(left, right)), exact: true}, true
	}
	bound, inverted := left.Number()
	size := right
	if !inverted {
		var ok bool
		if bound, ok = right.Number(); !ok {
			return guard{}, false
		}
		size = left
	}
	separates := bound > 0 || inverted == test.Calls("less") // unlike x < 0 and 0 ≤ x
	return guard{withoutAbs(size), inverted, bound == 0}, size.NonNegative && 0 <= bound && bound <= guardWidth && separates
}

func withoutAbs(e expr) expr {
	if e.Calls("abs") {
		return e.Operands()[0]
	}
	return e
}

// sizes counts the operations in formulas, as if nothing were shared, up to just past maxSize.
type sizes map[symbolic.ID]int

func (s sizes) small(e expr) bool { return s.of(e.Node) <= maxSize }

func (s sizes) of(n *symbolic.Node) int {
	size, ok := s[n.ID]
	if !ok {
		size = 1
		for _, arg := range n.Args {
			size = min(size+s.of(arg.Node), maxSize+1)
		}
		s[n.ID] = size
	}
	return size
}
