package symbolic

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A line computes an operation along the innermost loop. Its operands are as long as that loop, and it does not change them.
type line func(out []float64, args [][]float64)

func copyLine(out []float64, args [][]float64) { copy(out, args[0]) }

func lineOf(n *Node) line {
	switch n.Op {
	case OpAdd:
		return func(out []float64, args [][]float64) {
			floats.ScaleTo(out, n.Weights[0], args[0])
			for a, arg := range args[1:] {
				floats.AddScaled(out, n.Weights[a+1], arg)
			}
			if n.Offset != 0 {
				floats.AddConst(n.Offset, out)
			}
		}
	case OpMul:
		return productLine(n)
	case OpWhere:
		return func(out []float64, args [][]float64) {
			for k, test := range args[0] {
				if test != 0 {
					out[k] = args[1][k]
				} else {
					out[k] = args[2][k]
				}
			}
		}
	default:
		numbers := make([]float64, len(n.Args))
		return func(out []float64, args [][]float64) {
			for k := range out {
				for a, arg := range args {
					numbers[a] = arg[k]
				}
				out[k] = n.Primitive.Eval(numbers)
			}
		}
	}
}

func productLine(n *Node) line {
	return func(out []float64, args [][]float64) {
		for k := range out {
			out[k] = 1
		}
		for a, arg := range args {
			switch p := n.Weights[a]; p {
			case 1:
				floats.Mul(out, arg)
			case -1:
				floats.Div(out, arg)
			default:
				for k, x := range arg {
					out[k] *= power(x, p)
				}
			}
		}
		for a, arg := range args {
			if n.Args[a].Op == OpDelta && n.Weights[a] == 1 {
				for k, x := range arg {
					if x == 0 {
						out[k] = 0 // even against NaN
					}
				}
			}
		}
	}
}

// power is math.Pow, and ten times as quick for the small whole powers that derivatives are full of.
func power(x, p float64) float64 {
	const largest = 32
	exponent := int(p)
	if float64(exponent) != p || max(exponent, -exponent) > largest {
		return math.Pow(x, p)
	}
	if exponent < 0 {
		x, exponent = 1/x, -exponent
	}
	result := 1.0
	for ; exponent > 0; exponent >>= 1 {
		if exponent&1 == 1 {
			result *= x
		}
		x *= x
	}
	return result
}

// summed returns the line whose one result is the sum of f's.
func summed(f line, length int) line {
	terms := make([]float64, length)
	return func(out []float64, args [][]float64) {
		f(terms, args)
		out[0] = floats.Sum(terms)
	}
}

func sumOfProducts(product *Node, length int) line {
	if product.Sparse() || !slices.Equal(product.Weights, []float64{1, 1}) {
		return summed(productLine(product), length)
	}
	return func(out []float64, args [][]float64) { out[0] = floats.Dot(args[0], args[1]) }
}
