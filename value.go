package msd

import (
	"gonum.org/v1/gonum/mat"

	"msd/internal/value"
)

type (
	// A Value is a number, a vector or a matrix: a Shape, and its Data row by row. Its method Float
	// returns a number, and Dense a matrix. In JSON it is a number, a list or a list of rows.
	Value = value.Value
	// Values holds values by name.
	Values = value.Values
	// A Real is a float64 that JSON holds as null if it is not finite.
	Real = value.Real
)

// Number returns x as a Value.
func Number(x float64) Value { return value.Number(x) }

// Vector returns the entries as a Value.
func Vector(entries ...float64) Value { return value.Vector(entries...) }

// Matrix returns a copy of m as a Value.
func Matrix(m mat.Matrix) Value { return value.Matrix(m) }
