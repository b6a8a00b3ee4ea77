package validity

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/float"
	"msd/symbolic"
)

// A foothold is a point of a descent. Its slope is by the coordinates of u in strides.
type foothold struct {
	u, slope []float64
	height   float64
}

// descend follows a break from x towards 0 by conjugate gradients. That finds
// the zeros that lines miss: a point such as that of norm(x - mu), or a small region.
func (s *search) descend(at site, x []float64) {
	origin := make([]float64, len(x))
	s.chart.Free(origin, x)
	f, sign := s.slopeOf(at), math.Copysign(1, s.value(at, x))
	stand := func(u []float64) foothold {
		out := s.run(f, at.base, u)
		slope := floats.MulTo(make([]float64, len(u)), out[1], at.base.strides)
		floats.Scale(sign, slope)
		return foothold{u, slope, sign * out[0][0]}
	}
	start := stand(origin)
	here, direction := start, floats.ScaleTo(make([]float64, len(x)), -1, start.slope)
	patience, mark := 0, start.height
	for here.height > 1e-120*start.height && patience < min(len(x), 8)+3 && s.work < searchBudget {
		next := s.stepDown(here, direction, at.base.strides, stand)
		if !(next.height < here.height) || s.strays(next.u, at.base) {
			break
		}
		if patience++; next.height < mark/2 {
			patience, mark = 0, next.height
		}
		// Polak and Ribière's rule, with a restart if it points uphill.
		floats.Scale(max(0, (floats.Dot(next.slope, next.slope)-floats.Dot(next.slope, here.slope))/floats.Dot(here.slope, here.slope)), direction)
		if floats.Sub(direction, next.slope); !(floats.Dot(direction, next.slope) < 0) {
			floats.ScaleTo(direction, -1, next.slope)
		}
		here = next
	}
	switch at.x = s.at(here.u); {
	case !s.inside(at.x) || !(start.height > 0):
	case here.height < -1e-12*start.height:
		s.cross(at, x, at.x)
	case here.height <= 0:
		s.confirm(at, start.slope, 5)
	case here.height < 1e-6*start.height:
		s.confirm(at, start.slope, 1)
	}
}

// stepDown returns a lower point along the direction, if it finds one.
// Its step is exact for a quadratic, and its first trial for one whose least value is 0.
func (s *search) stepDown(here foothold, direction, strides []float64, stand func(u []float64) foothold) foothold {
	heading, rate := floats.MulTo(make([]float64, len(direction)), direction, strides), floats.Dot(here.slope, direction)
	along := func(t float64) foothold {
		return stand(floats.AddScaledTo(make([]float64, len(heading)), here.u, t, heading))
	}
	t := -2 * here.height / rate
	if s.reach < flat { // a chart bends within a few strides
		t = min(t, 2/floats.Norm(direction, math.Inf(1)))
	}
	if !(t > 0) || !float.Finite(t) {
		return here
	}
	for range 12 {
		trial := along(t)
		if trial.height <= 0 {
			return trial
		}
		if turn := floats.Dot(trial.slope, direction); turn > rate {
			t *= min(rate/(rate-turn), 2)
			if fitted := along(t); fitted.height < trial.height {
				trial = fitted
			}
		}
		if trial.height < here.height {
			return trial
		}
		if trial.height == here.height {
			break
		}
		t /= 4
	}
	return here
}

// strays reports whether u is beyond the reach of the search from b.
func (s *search) strays(u []float64, b *base) bool {
	for k := range u {
		if !(math.Abs(u[k]-b.u[k]) <= s.reach*b.strides[k]) {
			return true
		}
	}
	return false
}

// slopeOf returns one entry of a break, and its gradient, as formulas in the chart's coordinates.
func (s *search) slopeOf(at site) *formula {
	if at.brk.slopes[at.entry] == nil {
		positions, rest := make([]symbolic.Index, at.brk.Rank()), at.entry
		for axis, size := range slices.Backward(at.brk.Shape()) {
			positions[axis], rest = symbolic.Position(rest%size), rest/size
		}
		height := symbolic.Substitution(map[string]symbolic.Tensor{s.x.Name: s.chart.Point(s.u.Tensor())})(at.brk.At(positions...))
		at.brk.slopes[at.entry] = newFormula(s.u, symbolic.Scalar(height), symbolic.Gradient(height, s.u)[0])
	}
	return at.brk.slopes[at.entry]
}
