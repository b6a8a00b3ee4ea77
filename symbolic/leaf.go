package symbolic

import "slices"

// A Role says how a variable gets its value.
type Role uint8

// The roles of variables.
const (
	Input     Role = iota // one value for all rows, and not estimated
	Parameter             // one value for all rows, estimated
	Row                   // a value in each row of the data
)

// A Var is a named tensor. Within one formula, a name means one variable.
type Var struct {
	Name        string
	Shape       []int
	Role        Role
	NonNegative bool
	Symmetric   bool // a matrix that equals its transpose

	// Unread marks the entries, row by row, that no formula reads. It is nil if there are none. They all equal Fixed.
	Unread []bool
	Fixed  float64
}

// Size returns the number of entries.
func (v *Var) Size() int { return Elements(v.Shape) }

// At returns an entry of v.
func (v *Var) At(at ...Index) Expr {
	n := &Node{
		Op: OpVar, Shape: v.Shape, Var: v, Vars: []*Var{v},
		Varies: v.Role == Row, Parametric: v.Role == Parameter, NonNegative: v.NonNegative,
	}
	return n.seal().at(slices.Clone(at))
}

// Tensor returns all of v.
func (v *Var) Tensor() Tensor { return Build(v.Shape, v.At) }

// Num returns the number x.
func Num(x float64) Expr {
	if x == 0 {
		x = 0 // one zero, without a sign
	}
	return Expr{Node: (&Node{Op: OpConst, Data: []float64{x}, NonNegative: x >= 0}).seal()}
}

var zero, one = Num(0), Num(1)

// Number returns e's value, if it is a plain number.
func (e Expr) Number() (float64, bool) {
	if e.Op != OpConst || len(e.Shape) > 0 {
		return 0, false
	}
	return e.Data[0], true
}

// Is reports whether e is the plain number x.
func (e Expr) Is(x float64) bool {
	value, ok := e.Number()
	return ok && value == x
}

// Constant returns the tensor with the given entries, row by row. It keeps data.
func Constant(shape []int, data []float64) Tensor {
	return Build(shape, func(at ...Index) Expr {
		if !slices.ContainsFunc(data, func(x float64) bool { return x != data[0] }) {
			return Num(data[0])
		}
		n := &Node{Op: OpConst, Shape: shape, Data: data, NonNegative: slices.Min(data) >= 0}
		return n.seal().at(at)
	})
}

// Delta returns 1 where i and j agree, and otherwise 0. Its zeros are structural:
// their product with anything, even NaN, is 0.
func Delta(i, j Index) Expr {
	switch {
	case i == j:
		return one
	case i.Offset >= j.end(), j.Offset >= i.end(), i.id == j.id && !meet(i, j):
		return zero
	case i.Size == 1 && j.Size == 1:
		return one
	case i.id < j.id:
		i, j = j, i
	}
	size := max(i.end(), j.end())
	n := &Node{Op: OpDelta, Shape: []int{size, size}, NonNegative: true, tied: 0b11}
	return Expr{n.seal(), []Index{i, j}}
}

// meet reports whether two different indices that move together are ever at one position.
func meet(i, j Index) bool {
	for turn := 0; turn < i.Size && i.table != j.table; turn++ {
		if i.Turn(turn) == j.Turn(turn) {
			return true
		}
	}
	return false
}
