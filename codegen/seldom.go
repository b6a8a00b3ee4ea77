package codegen

import (
	"slices"

	"msd/symbolic"
)

// A shortcut is a set of formulas with their Seldom tests taken to fail. Only tests that are the same in all rows count.
// Most runs then skip the branches that those select, and the whole formulas are compiled only if a test ever holds.
type shortcut struct {
	outputs []symbolic.Tensor
	tests   pool[*symbolic.Evaluator]
}

// findShortcut returns nil if the formulas have no such test.
func findShortcut(outputs []symbolic.Tensor) *shortcut {
	isSeldom := func(n *symbolic.Node) bool { return n.Op == symbolic.OpCall && n.Primitive.Seldom && !n.Varies }
	bodies := make([]symbolic.Expr, len(outputs))
	for k, t := range outputs {
		bodies[k] = t.Body
	}
	var tests []symbolic.Tensor
	for _, n := range symbolic.Nodes(func(n *symbolic.Node) bool { return n.Parametric }, bodies...) {
		if isSeldom(n) {
			tests = append(tests, n.Tensor())
		}
	}
	if tests == nil {
		return nil
	}
	fail := symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		if e.Parametric && isSeldom(e.Node) {
			return symbolic.Num(0)
		}
		return r.Descend(e)
	})
	s := &shortcut{}
	for _, t := range outputs {
		s.outputs = append(s.outputs, t.Map(fail.Rewrite))
	}
	s.tests.fresh = func() *symbolic.Evaluator { return symbolic.NewEvaluator(tests...) }
	return s
}

// misses reports whether there is a shortcut that does not serve these values.
func (s *shortcut) misses(values symbolic.Values) bool {
	if s == nil {
		return false
	}
	tests := s.tests.get()
	defer s.tests.put(tests)
	return slices.ContainsFunc(tests.Run(values), func(entries []float64) bool { return slices.Contains(entries, 1) })
}
