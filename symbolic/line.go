package symbolic

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
)

// A strided is an operand along the innermost loop.
type strided struct {
	data        []float64
	start, step int
}

func (s strided) at(k int) float64 { return s.data[s.start+k*s.step] }

// A line computes an operation along the innermost loop.
type line func(out []float64, args []strided)

func copyLine(out []float64, args []strided) {
	for k := range out {
		out[k] = args[0].at(k)
	}
}

func lineOf(n *Node) line {
	switch n.Op {
	case OpAdd:
		return func(out []float64, args []strided) {
			clear(out)
			for a, arg := range args {
				for k := range out {
					out[k] += n.Weights[a] * arg.at(k)
				}
			}
			for k := range out {
				out[k] += n.Offset
			}
		}
	case OpMul:
		return productLine(n)
	case OpWhere:
		return func(out []float64, args []strided) {
			for k := range out {
				if args[0].at(k) != 0 {
					out[k] = args[1].at(k)
				} else {
					out[k] = args[2].at(k)
				}
			}
		}
	default:
		numbers := make([]float64, len(n.Args))
		return func(out []float64, args []strided) {
			for k := range out {
				for a, arg := range args {
					numbers[a] = arg.at(k)
				}
				out[k] = n.Primitive.Eval(numbers)
			}
		}
	}
}

func productLine(n *Node) line {
	return func(out []float64, args []strided) {
		for k := range out {
			out[k] = 1
		}
		for a, arg := range args {
			switch p := n.Weights[a]; p {
			case 1:
				for k := range out {
					out[k] *= arg.at(k)
				}
			case 2:
				for k := range out {
					out[k] *= arg.at(k) * arg.at(k)
				}
			case -1:
				for k := range out {
					out[k] /= arg.at(k)
				}
			default:
				for k := range out {
					out[k] *= math.Pow(arg.at(k), p)
				}
			}
		}
		for a, arg := range args {
			if n.Args[a].Op == OpDelta && n.Weights[a] == 1 {
				for k := range out {
					if arg.at(k) == 0 {
						out[k] = 0 // even against NaN
					}
				}
			}
		}
	}
}

// summed returns the line whose one result is the sum of f's.
func summed(f line, length int) line {
	terms := make([]float64, length)
	return func(out []float64, args []strided) {
		f(terms, args)
		out[0] = floats.Sum(terms)
	}
}

func sumOfProducts(product *Node, length int) line {
	if product.Sparse() || !slices.Equal(product.Weights, []float64{1, 1}) {
		return summed(productLine(product), length)
	}
	return func(out []float64, args []strided) {
		out[0] = blas64.Dot(args[0].vector(length), args[1].vector(length))
	}
}

func (s strided) vector(length int) blas64.Vector {
	return blas64.Vector{N: length, Data: s.data[s.start:], Inc: s.step}
}
