package validity

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"msd/symbolic"
)

// The heights of a descent are fractions of the one at its start.
const (
	// belowZero is a height that rounding cannot explain, so the function has changed sign.
	belowZero = -1e-12
	// nearZero is a height at which a minimum may be a zero, and is worth a closer look.
	nearZero = 1e-6
	// atZero ends a descent: even a zero of the tenth order is then located to twelve digits.
	atZero = 1e-120
	// patience is the most evaluations that may pass without halving the height.
	patience = 30
	// memory is the number of steps that L-BFGS remembers.
	memory = 8
)

// descend follows a break function from x towards 0. That finds the zeros
// that lines miss: a point such as that of norm(x - mu), or a small region.
func (s *rootFinder) descend(at root, x []float64) {
	lowest, height := s.minimise(at, x)
	at.x = lowest
	if !s.space.Interior(at.x) {
		return
	}
	heading := floats.SubTo(make([]float64, len(x)), x, lowest)
	switch {
	case height < belowZero:
		s.bracket(at, x, lowest)
	case height <= 0:
		s.confirm(at, heading, maxWidenings)
	case height < nearZero:
		s.confirm(at, heading, 1)
	}
}

// minimise runs L-BFGS on the height, in the chart's coordinates and units. It steps the
// method itself, since it wants the first height under 0 and not a minimum.
func (s *rootFinder) minimise(at root, x []float64) (lowest []float64, height float64) {
	f, start, units := s.withGradient(at), s.value(at, x), at.testPoint.chartUnits
	origin, u := make([]float64, len(x)), make([]float64, len(x))
	s.chart.Free(origin, x)
	here := &optimize.Location{X: make([]float64, len(x)), Gradient: make([]float64, len(x))}
	evaluate := func() {
		floats.MulTo(u, here.X, units)
		floats.Add(u, origin)
		out := s.run(f, at.testPoint, u)
		here.F = out[0][0] / start
		floats.MulTo(here.Gradient, out[1], units)
		floats.Scale(1/start, here.Gradient)
	}
	evaluate()
	best, height := slices.Clone(u), 1.0
	if !(floats.Norm(here.Gradient, 2) > 0) {
		return x, height
	}
	lbfgs := optimize.LinesearchMethod{NextDirectioner: &optimize.LBFGS{Store: memory}, Linesearcher: &optimize.MoreThuente{}}
	next, stuck := lbfgs.Init(here)
	idle, halved := 0, height
	for stuck == nil && height > atZero && idle < patience && s.work < searchBudget {
		if next != optimize.MajorIteration {
			evaluate()
			idle++
		}
		if here.F < height {
			height = here.F
			copy(best, u)
		}
		if height < halved/2 {
			idle, halved = 0, height
		}
		next, stuck = lbfgs.Iterate(here)
	}
	return s.at(best), height
}

// withGradient returns one entry of a break function, and its gradient, as formulas in the chart's coordinates.
func (s *rootFinder) withGradient(at root) *formula {
	if at.of.gradients[at.entry] == nil {
		positions, rest := make([]symbolic.Index, at.of.Rank()), at.entry
		for axis, size := range slices.Backward(at.of.Shape()) {
			positions[axis] = symbolic.Position(rest % size)
			rest /= size
		}
		height := symbolic.Substitution(map[string]symbolic.Tensor{s.x.Name: s.chart.Point(s.u.Tensor())})(at.of.At(positions...))
		at.of.gradients[at.entry] = newFormula(s.u, symbolic.Scalar(height), symbolic.Gradient(height, s.u)[0])
	}
	return at.of.gradients[at.entry]
}
