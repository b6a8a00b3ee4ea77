package mixture

import "math"

// The numbers in the data that a component holds, for each of its parameters.
const (
	fittedExactly = 2 // so few that it can shrink onto them, however far they are from the rest
	fewNumbers    = 6 // so few that chance may have put them close together
)

// A Size is the parameters of an average component, and the coordinates of a row.
type Size struct{ Parameters, Coordinates float64 }

// SizeOf returns that of a mixture with so many of each.
func SizeOf(parameters, components, coordinates int) Size {
	return Size{float64(parameters) / float64(components), float64(coordinates)}
}

// EnoughRows returns the fewest that no component holds by chance.
func (s Size) EnoughRows() float64 { return fewNumbers * s.Parameters / s.Coordinates }

// ByChance reports whether chance may explain a component that holds some of all the rows, and gains so much in the sum of logp.
func (s Size) ByChance(rows, gain, all float64) bool {
	return rows*s.Coordinates < fittedExactly*s.Parameters || rows < s.EnoughRows() && gain < s.Parameters*math.Log(all)
}
