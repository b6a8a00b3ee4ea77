package symbolic

import (
	"math"
	"slices"
)

// Degree bounds the degree of e as a polynomial in x. It is infinite if e is not one.
func Degree(e Expr, x *Var) float64 { return degree(e.Node, x, map[ID]float64{}) }

func degree(n *Node, x *Var, known map[ID]float64) float64 {
	if result, ok := known[n.ID]; ok || !n.Uses(x) {
		return result
	}
	degrees := make([]float64, len(n.Args))
	for k, arg := range n.Args {
		degrees[k] = degree(arg.Node, x, known)
	}
	result := 0.0
	switch n.Op {
	case OpVar:
		result = 1
	case OpAdd, OpSum, OpStack:
		result = slices.Max(degrees)
	case OpMul:
		for k, power := range n.Weights {
			if degrees[k] > 0 && (power < 0 || power != math.Round(power)) {
				power = math.Inf(1)
			}
			result += power * degrees[k]
		}
	default:
		result = math.Inf(1)
	}
	known[n.ID] = result
	return result
}
