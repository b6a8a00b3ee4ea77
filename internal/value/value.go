// Package value holds the numbers, vectors and matrices that users give and get, and their JSON.
package value

import (
	"iter"
	"math"
	"reflect"

	"gonum.org/v1/gonum/mat"

	"msd/lang"
)

// A Value is a number, a vector, a matrix or an array of matrices. In JSON it is a number
// or nested lists, with null for an entry that is not finite.
type Value struct {
	Shape []int
	Data  []float64 // row by row
}

// Values holds values by name.
type Values map[string]Value

// Number returns x as a Value.
func Number(x float64) Value { return Value{Data: []float64{x}} }

// Vector returns the entries as a Value.
func Vector(entries ...float64) Value { return Value{[]int{len(entries)}, entries} }

// Matrix returns a copy of m as a Value.
func Matrix(m mat.Matrix) Value {
	if IsNil(m) {
		return Value{Shape: []int{0, 0}}
	}
	rows, columns := m.Dims()
	return Value{[]int{rows, columns}, mat.DenseCopyOf(m).RawMatrix().Data}
}

// IsNil reports whether m is nil, or a nil pointer such as a *mat.Dense that was never set.
func IsNil(m mat.Matrix) bool {
	v := reflect.ValueOf(m)
	return m == nil || v.Kind() == reflect.Pointer && v.IsNil()
}

// whole reports whether Data has as many entries as Shape calls for.
func (v Value) whole() bool {
	size := 1
	for _, n := range v.Shape {
		size *= max(n, 0)
	}
	return len(v.Data) == size
}

// Float returns a number, or the first entry of anything else. It is NaN for the zero Value.
func (v Value) Float() float64 {
	if len(v.Data) == 0 {
		return math.NaN()
	}
	return v.Data[0]
}

// Row returns the k-th number of a vector, row of a matrix or matrix of an array, which shares its Data.
func (v Value) Row(k int) Value {
	size := len(v.Data) / v.Shape[0]
	return Value{v.Shape[1:], v.Data[k*size:][:size]}
}

// Dense returns v as a matrix that shares its Data. A vector is one column.
// The matrix is empty if Data does not fill the Shape.
func (v Value) Dense() *mat.Dense {
	switch {
	case len(v.Data) == 0 || !v.whole():
		return &mat.Dense{}
	case len(v.Shape) == 0:
		return mat.NewDense(1, 1, v.Data)
	}
	return mat.NewDense(v.Shape[0], len(v.Data)/v.Shape[0], v.Data)
}

// Labels yields the label of each entry by its numbers, such as "K[2, 1]", with its place in Data.
func (v Value) Labels(name string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for k := range v.Data {
			if !yield(lang.Names{}.Label(name, v.Shape, k), k) {
				return
			}
		}
	}
}
