// Package float holds what package math lacks.
package float

import (
	"math"
	"slices"
)

// Finite reports whether x is neither infinite nor NaN.
func Finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// AllFinite reports whether every number is Finite.
func AllFinite(xs []float64) bool {
	return !slices.ContainsFunc(xs, func(x float64) bool { return !Finite(x) })
}
