package validity

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"

	"msd/codegen"
	"msd/symbolic"
)

// A formula evaluates tensors at one point after another.
// Work on the parameters alone, such as an inverse, is done once for each guess.
type formula struct {
	cost int // of one evaluation, in operations on entries

	x               string
	parameters      []string
	hoisted         []string
	shared, perCall *symbolic.Evaluator
	values          symbolic.Values
	guess           *guess
	testPoint       *testPoint
}

// nodeCost is the cost of visiting a node, apart from its entries.
const nodeCost = 6

// newFormula prepares tensors in x, the covariates and the parameters.
func newFormula(x *symbolic.Var, tensors ...symbolic.Tensor) *formula {
	f := &formula{x: x.Name, values: symbolic.Values{}}
	var shared []symbolic.Tensor
	hoist := symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		switch {
		case !e.Parametric || e.Op == symbolic.OpVar:
			return e
		case e.Varies || e.Sparse() || len(e.Shape)+len(e.Bound) == 0:
			return r.Descend(e)
		}
		v := &symbolic.Var{Name: fmt.Sprint("shared ", len(shared)), Shape: e.Shape, NonNegative: e.NonNegative}
		f.hoisted, shared = append(f.hoisted, v.Name), append(shared, symbolic.Tensor{Axes: e.At, Body: e})
		return v.At(e.At...)
	})
	rest, bodies := make([]symbolic.Tensor, len(tensors)), make([]symbolic.Expr, len(tensors))
	for k, t := range tensors {
		f.parameters = append(f.parameters, parameters(t.Body)...)
		rest[k] = t.Map(hoist.Rewrite)
		bodies[k] = rest[k].Body
		f.cost += t.Size()
	}
	for _, n := range symbolic.Nodes(func(*symbolic.Node) bool { return true }, bodies...) {
		if n.Op != symbolic.OpVar && n.Op != symbolic.OpConst && n.Op != symbolic.OpDelta {
			f.cost += nodeCost + symbolic.Elements(n.Shape)
		}
	}
	f.shared, f.perCall = codegen.NewEvaluator(shared...), codegen.NewEvaluator(rest...)
	return f
}

// run returns the entries of each tensor at x, with b's covariates. The next run overwrites them.
func (f *formula) run(g *guess, b *testPoint, x []float64) [][]float64 {
	if g != f.guess {
		f.guess = g
		for _, name := range f.parameters {
			f.values[name] = g.value(name)
		}
		for k, value := range f.shared.Run(f.values) {
			f.values[f.hoisted[k]] = value
		}
	}
	if b != f.testPoint {
		f.testPoint = b
		maps.Copy(f.values, b.given)
	}
	f.values[f.x] = x
	return f.perCall.Run(f.values)
}

// termsOf returns the sum of those terms of e that pass the test.
func termsOf(e symbolic.Expr, test func(term symbolic.Expr) bool) symbolic.Expr {
	terms, weights := []symbolic.Expr{e}, []float64{1}
	if e.Op == symbolic.OpAdd {
		terms, weights = e.Operands(), e.Weights
	}
	var kept []symbolic.Expr
	for k, term := range terms {
		if test(term) {
			kept = append(kept, symbolic.Scale(weights[k], term))
		}
	}
	return symbolic.Add(kept...)
}

// affordable returns how many jobs of one cost fit a budget, but at least least and at most most.
func affordable(budget, cost, least, most int) int { return min(max(budget/max(cost, 1), least), most) }

// spaced returns count of the numbers 0, ..., n-1, evenly spaced and with both ends.
func spaced(n, count int) []int {
	picks := make([]int, min(n, count))
	for k := range picks {
		picks[k] = k * (n - 1) / max(len(picks)-1, 1)
	}
	return picks
}

// generic returns n fixed numbers between 1/2 and 1, in general position.
func generic(n int) []float64 {
	random, numbers := rand.New(rand.NewPCG(0, 4)), make([]float64, n)
	for k := range numbers {
		numbers[k] = math.Abs(signed(random))
	}
	return numbers
}

// mixEntries returns a weighted sum of t's entries, in which a fault of any of them shows.
func mixEntries(t symbolic.Tensor) symbolic.Expr {
	return symbolic.Dot(t, symbolic.Constant(t.Shape(), generic(t.Size())))
}
