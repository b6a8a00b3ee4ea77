package symbolic_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	sym "msd/symbolic"
)

// Each run changes one factor or none, so that the evaluator reuses some of its work.
func TestEvaluatorFollowsChangesInLargeProducts(t *testing.T) {
	const rows, depth, columns = 20, 30, 25
	random := rand.New(rand.NewPCG(1, 2))
	left, right := &sym.Var{Name: "left", Shape: []int{rows, depth}}, &sym.Var{Name: "right", Shape: []int{depth, columns}}
	squares := right.Tensor().Map(func(e sym.Expr) sym.Expr { return sym.Pow(e, 2) })
	product := sym.MatMul(left.Tensor(), squares)
	for _, evaluator := range []*sym.Evaluator{sym.NewEvaluator(product), codegen.NewEvaluator(product)} {
		at := sym.Values{"left": make([]float64, rows*depth), "right": make([]float64, depth*columns)}
		for _, changed := range []string{"", "left", "right", "", "left"} {
			for k := range at[changed] {
				at[changed][k] = random.NormFloat64()
			}
			var squared, want mat.Dense
			squared.MulElem(mat.NewDense(depth, columns, at["right"]), mat.NewDense(depth, columns, at["right"]))
			want.Mul(mat.NewDense(rows, depth, at["left"]), &squared)
			got := evaluator.Run(at)[0]
			assert.InDeltaSlice(t, want.RawMatrix().Data, got, 1e-12)
			clear(got)
		}
	}
}
