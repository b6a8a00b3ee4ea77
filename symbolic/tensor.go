package symbolic

import "slices"

// A Tensor is a value with a shape: Body, as its Axes run over their positions.
type Tensor struct {
	Axes []Index
	Body Expr
}

// Scalar returns e, which must have no moving index, as a tensor of rank 0.
func Scalar(e Expr) Tensor { return Tensor{Body: e} }

// Build returns the tensor of the given shape with the given entries.
func Build(shape []int, entry func(at ...Index) Expr) Tensor {
	at := NewIndices(shape)
	return Tensor{at, entry(slices.Clone(at)...)}
}

// Shape returns the size of each axis.
func (t Tensor) Shape() []int { return sizes(t.Axes) }

// Rank returns the number of axes.
func (t Tensor) Rank() int { return len(t.Axes) }

// Size returns the number of entries.
func (t Tensor) Size() int { return Elements(t.Shape()) }

// At returns an entry. A tensor of rank 0 has its one value at any indices.
func (t Tensor) At(at ...Index) Expr { return t.Body.Rename(t.Axes, at) }

// Entry returns the general entry of t, indexed by axis numbers as a Node's Args are.
func (t Tensor) Entry() Expr { return Expr{t.Body.Node, rename(t.Body.At, t.Axes, axes(t.Shape()))} }

// Map applies f to each entry.
func (t Tensor) Map(f func(Expr) Expr) Tensor { return Tensor{t.Axes, f(t.Body)} }

// Sum returns the sum of all entries.
func (t Tensor) Sum() Expr { return SumOver(t.Axes, t.Body) }

// Zip applies f entry by entry to tensors that have one shape or are scalars.
func Zip(f func(entries ...Expr) Expr, tensors ...Tensor) Tensor {
	widest := slices.MaxFunc(tensors, func(a, b Tensor) int { return a.Rank() - b.Rank() })
	return Build(widest.Shape(), func(at ...Index) Expr {
		entries := make([]Expr, len(tensors))
		for k, t := range tensors {
			entries[k] = t.At(at...)
		}
		return f(entries...)
	})
}

// List joins tensors of one shape along a new first axis.
func List(parts ...Tensor) Tensor {
	return Build(append([]int{len(parts)}, parts[0].Shape()...), func(at ...Index) Expr {
		entries := make([]Expr, len(parts))
		for k, part := range parts {
			entries[k] = part.At(at[1:]...)
		}
		return Stack(at[0], entries...)
	})
}

// Vector returns a scalar as a vector of one entry, and a vector as it is.
func (t Tensor) Vector() Tensor {
	if t.Rank() == 0 {
		return Tensor{[]Index{NewIndex(1)}, t.Body}
	}
	return t
}

// Matrix returns the d×d matrix that t stands for: a scalar times I, a diagonal, or itself.
func (t Tensor) Matrix(d int) Tensor {
	if t.Rank() == 2 {
		return t
	}
	return Build([]int{d, d}, func(at ...Index) Expr { return Mul(Delta(at[0], at[1]), t.At(at[0])) })
}

// Transpose reverses the axes.
func (t Tensor) Transpose() Tensor {
	reversed := slices.Clone(t.Axes)
	slices.Reverse(reversed)
	return Tensor{reversed, t.Body}
}

// Dot returns the sum of the products of the entries of a and b.
func Dot(a, b Tensor) Expr { return Zip(Mul, a, b).Sum() }

// Outer returns the tensor of all products of an entry of a and one of b.
func Outer(a, b Tensor) Tensor {
	return Build(slices.Concat(a.Shape(), b.Shape()), func(at ...Index) Expr {
		return Mul(a.At(at[:a.Rank()]...), b.At(at[a.Rank():]...))
	})
}

// MatMul contracts the last axis of a with the first axis of b.
func MatMul(a, b Tensor) Tensor {
	kept := a.Rank() - 1
	return Build(slices.Concat(a.Shape()[:kept], b.Shape()[1:]), func(at ...Index) Expr {
		j := []Index{NewIndex(b.Axes[0].Size)}
		return Sum(j[0], Mul(a.At(slices.Concat(at[:kept], j)...), b.At(slices.Concat(j, at[kept:])...)))
	})
}

// Inverse returns the inverse of a square matrix whose only moving indices are its axes.
func Inverse(a Tensor) Tensor {
	return Build(a.Shape(), func(at ...Index) Expr {
		if diagonal, ok := a.diagonal(); ok {
			return Mul(Delta(at[0], at[1]), Pow(diagonal.At(at[0]), -1))
		}
		return (&Node{Op: OpInverse}).build([]Expr{a.Body}, at, a.Axes)
	})
}

// LogDet returns log |det a|, for a square matrix whose only moving indices are its axes.
func LogDet(a Tensor) Expr {
	if diagonal, ok := a.diagonal(); ok {
		return diagonal.Map(Abs).Map(Log).Sum()
	}
	return (&Node{Op: OpLogDet}).build([]Expr{a.Body}, nil, a.Axes)
}

// diagonal returns the diagonal of a matrix that is known to have nothing else.
func (t Tensor) diagonal() (Tensor, bool) {
	deltas, _ := t.Body.splitDeltas()
	if !deltas.Same(Delta(t.Axes[0], t.Axes[1])) {
		return t, false
	}
	return Build(t.Shape()[:1], func(at ...Index) Expr { return t.At(at[0], at[0]) }), true
}
