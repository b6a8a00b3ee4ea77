package symbolic_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"msd/codegen"
	sym "msd/symbolic"
)

func TestValuesAndDerivativesAtHardPoints(t *testing.T) {
	v := &sym.Var{Name: "v", Role: sym.Row}
	z, one := v.At(), sym.Num(1)
	bump := func(at float64) sym.Expr { return sym.Exp(sym.Scale(-0.5, sym.Pow(sym.Sub(z, sym.Num(at)), 2))) }
	for _, c := range []struct {
		name string
		e    sym.Expr
		at   float64
		want [3]float64 // the value and two derivatives
	}{
		{"log(1 + exp(v))", sym.Log(sym.Add(one, sym.Exp(z))), 1e4, [3]float64{1e4, 1, 0}},
		{"log(1 + exp(v))", sym.Log(sym.Add(one, sym.Exp(z))), -1e4, [3]float64{0, 0, 0}},
		{"log(1 + exp(v))", sym.Log(sym.Add(one, sym.Exp(z))), 0, [3]float64{math.Ln2, 0.5, 0.25}},
		{"log(1 / (1 + exp(v)))", sym.Log(sym.Pow(sym.Add(one, sym.Exp(z)), -1)), 1e4, [3]float64{-1e4, -1, 0}},
		{"far components", sym.Log(sym.Add(bump(-100), bump(100))), 0, [3]float64{math.Ln2 - 5000, 0, 1e4 - 1}},
		{"sqrt(v²)²", sym.Pow(sym.Sqrt(sym.Pow(z, 2)), 2), 0, [3]float64{0, 0, 2}},
		{"|v|^2.875", sym.Pow(sym.Abs(z), 2.875), 0, [3]float64{0, 0, 0}},
		{"untaken root", sym.Where(sym.Less(z, one), sym.Pow(z, 2), sym.Sqrt(z)), -2, [3]float64{4, -4, 2}},
		{"offset", sym.Pow(sym.Scale(0.1, sym.Sub(z, sym.Num(1e15))), 2), 1e15 + 1, [3]float64{0.01, 0.02, 0.02}},
	} {
		at := sym.Values{"v": {c.at}}
		for order, t0 := range []sym.Tensor{sym.Scalar(c.e), sym.Gradient(c.e, v)[0], sym.Scalar(sym.Laplacian(c.e, v))} {
			assert.InDelta(t, c.want[order], sym.Evaluate(t0, at)[0], 1e-12*math.Abs(c.want[order]), "%s at %g, order %d", c.name, c.at, order)
		}
	}
}

// The Laplacian of Σₖ f(wₖ·x) is Σₖ f″(wₖ·x) ‖wₖ‖²: one product with W in each row, on a graph that ignores d.
func TestLaplacianOfRidgeFunctionsIsCheap(t *testing.T) {
	nodes := map[int]bool{}
	for _, d := range []int{30, 300} {
		point, weights := &sym.Var{Name: "x", Shape: []int{d}, Role: sym.Row}, &sym.Var{Name: "W", Shape: []int{d, d}, Role: sym.Parameter}
		laplacian := sym.Laplacian(sym.MatMul(weights.Tensor(), point.Tensor()).Map(sym.Softplus).Sum(), point)
		instructions, products := codegen.Cost(sym.Scalar(laplacian))
		assert.Equal(t, d*d, products)
		assert.Less(t, instructions, 20*d)
		nodes[len(sym.Nodes(func(*sym.Node) bool { return true }, laplacian))] = true
	}
	assert.Len(t, nodes, 1)
}

func TestDerivativesOfARecurrenceGrowWithItsSteps(t *testing.T) {
	for _, shape := range [][]int{{1}, {3}} {
		point := &sym.Var{Name: "x", Shape: shape, Role: sym.Row}
		weights := &sym.Var{Name: "W", Shape: slices.Concat(shape, shape), Role: sym.Parameter}
		perStep := func(steps int) int {
			y := point.Tensor()
			for range steps {
				y = sym.Zip(sym.Add, y, sym.MatMul(weights.Tensor(), y).Map(sym.Softplus))
			}
			instructions, _ := codegen.Cost(sym.Gradient(sym.Laplacian(sym.Dot(y, y), point), weights)...)
			return instructions / steps
		}
		assert.LessOrEqual(t, perStep(80), perStep(20), shape)
	}
}
