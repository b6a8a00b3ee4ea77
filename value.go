package msd

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"
)

// A Value is a number, a vector or a matrix. In JSON it is a number, a list or a
// list of rows, with null for an entry that is not finite.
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
	if isNil(m) {
		return Value{Shape: []int{0, 0}}
	}
	rows, columns := m.Dims()
	return Value{[]int{rows, columns}, mat.DenseCopyOf(m).RawMatrix().Data}
}

// isNil reports whether m is nil, or a nil pointer such as a *mat.Dense that was never set.
func isNil(m mat.Matrix) bool {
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

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) { return v.appendJSON(nil), nil }

func (v Value) appendJSON(text []byte) []byte {
	if len(v.Shape) == 0 {
		return Real(v.Float()).appendJSON(text)
	}
	text = append(text, '[')
	for k := range v.Shape[0] {
		if k > 0 {
			text = append(text, ',')
		}
		size := len(v.Data) / v.Shape[0]
		text = Value{v.Shape[1:], v.Data[k*size:][:size]}.appendJSON(text)
	}
	return append(text, ']')
}

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(text []byte) error {
	const axes = 3 // of the intervals of a matrix
	return v.parse(text, axes)
}

func (v *Value) parse(text []byte, axes int) error {
	switch {
	case string(text) == "null":
		*v = Value{}
		return nil
	case axes == 0 || !bytes.HasPrefix(text, []byte("[")):
		var x float64
		if json.Unmarshal(text, &x) != nil {
			return errors.New("a value must be a finite number, a list of numbers or a list of rows")
		}
		*v = Number(x)
		return nil
	}
	var parts []json.RawMessage
	if err := json.Unmarshal(text, &parts); err != nil {
		return err
	}
	*v = Value{Shape: []int{len(parts)}}
	for k, text := range parts {
		var part Value
		if err := part.parse(text, axes-1); err != nil {
			return err
		}
		if part.Shape == nil {
			part = Number(part.Float())
		}
		if k > 0 && !slices.Equal(part.Shape, v.Shape[1:]) {
			return errors.New("the rows of a matrix must have the same length")
		}
		v.Shape, v.Data = append(v.Shape[:1], part.Shape...), append(v.Data, part.Data...)
	}
	return nil
}

// A Real is a number that JSON holds as null if it is not finite.
type Real float64

// MarshalJSON implements json.Marshaler.
func (x Real) MarshalJSON() ([]byte, error) { return x.appendJSON(nil), nil }

func (x Real) appendJSON(text []byte) []byte {
	if math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) {
		return append(text, "null"...)
	}
	return strconv.AppendFloat(text, float64(x), 'g', -1, 64)
}

// UnmarshalJSON implements json.Unmarshaler.
func (x *Real) UnmarshalJSON(text []byte) error {
	*x = Real(math.NaN())
	return json.Unmarshal(text, (*float64)(x))
}
