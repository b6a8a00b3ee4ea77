package lang

import (
	"cmp"
	"math"

	"msd/symbolic"
)

// The values of a discrete space are Low, Low + Step, and so on up to High. Neighbours are one step
// apart. A finite range wraps round, so that High is next to Low; an endless one has nothing below Low.

// Spacing returns the distance between successive values of a discrete space.
func (s Space) Spacing() float64 { return cmp.Or(s.Step, s.High-s.Low) }

// Levels returns the number of values of a discrete space, which may be infinite.
func (s Space) Levels() float64 { return math.Round((s.High-s.Low)/s.Spacing()) + 1 }

// Nearest returns the value of one coordinate that is closest to x.
func (s Space) Nearest(x float64) float64 {
	if s.Discrete && x != s.High {
		x = s.Low + s.Spacing()*math.Round((x-s.Low)/s.Spacing())
	}
	return min(max(x, s.Low), s.High)
}

// Holds reports whether one coordinate may take the value x.
func (s Space) Holds(x float64) bool { return !math.IsInf(x, 0) && s.Nearest(x) == x }

// Directions returns the ways to a value's distinct neighbours: +1 for up and -1 for down.
func (s Space) Directions() []float64 {
	if s.Levels() == 2 {
		return []float64{1}
	}
	return []float64{1, -1}
}

// ends returns the last value in a direction, and the one that follows it.
func (s Space) ends(direction float64) (last, next float64) {
	switch {
	case direction > 0:
		return s.High, s.Low
	case math.IsInf(s.High, 1):
		return s.Low, s.Low
	}
	return s.Low, s.High
}

// Next returns the neighbour of x in a direction, or x itself if there is none.
func (s Space) Next(x, direction float64) float64 {
	last, next := s.ends(direction)
	if x == last {
		return next
	}
	return x + direction*s.Spacing()
}

// HasNext returns 1 if x has a neighbour in a direction, and otherwise 0.
func (s Space) HasNext(x symbolic.Expr, direction float64) symbolic.Expr {
	if direction < 0 && math.IsInf(s.High, 1) {
		return symbolic.Less(symbolic.Num(s.Low), x)
	}
	return symbolic.Num(1)
}

// StepFrom returns Next(x, direction) - x as a formula, where HasNext holds.
func (s Space) StepFrom(x symbolic.Expr, direction float64) symbolic.Expr {
	last, next := s.ends(direction)
	step := symbolic.Num(direction * s.Spacing())
	switch {
	case s.Levels() == 2:
		return symbolic.Linear(s.Low+s.High, []float64{-2}, []symbolic.Expr{x})
	case math.IsInf(s.High, 1):
		return step
	}
	hasRoom := symbolic.Less(symbolic.Scale(direction, x), symbolic.Num(direction*last))
	return symbolic.Where(hasRoom, step, symbolic.Num(next-last))
}
