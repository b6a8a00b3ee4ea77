package validity

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"msd/diag"
	"msd/internal/float"
	"msd/symbolic"
)

// warnOfTails notices a fitted density that cannot be normalised, or whose tails are too heavy for the diffusion.
func (c *Checker) warnOfTails(at *guess) *diag.Message {
	const ending = ", so it cannot be normalised: the model may not suit the data, or a parameter may need a type such as positive or spd"
	data := c.model.Data
	if faces := c.allFaces(); len(faces) > 0 && !c.smoothOnBoundary() {
		f, g := newFormula(data.Var, symbolic.Scalar(c.model.LogP), data.Tensor()), c.ground()
		for _, k := range spaced(len(faces), fits(thoroughBudget/2, 2*f.cost, 2, len(faces))) {
			if power, _ := g.approach(f, at, g.bases[0], faces[k]); power <= -1 {
				return diag.Errorf("the fitted density grows too fast towards %s"+ending, faces[k].name)
			}
		}
	}
	if space := data.Space; space.Chart != nil || space.Period != 0 || float.Finite(space.Low) && float.Finite(space.High) {
		return nil
	}
	h := horizon{c.ground(), at, newFormula(data.Var, symbolic.Scalar(c.model.LogP), symbolic.Gradient(c.model.LogP, data.Var)[0])}
	if direction := h.rising(); direction != nil {
		return diag.Errorf("the fitted density does not decay %s"+ending, h.describe(direction))
	}
	if !c.method.matchesScores() || !c.method.ownDiffusion || c.model.Diffusion == nil {
		return nil
	}
	if direction := h.leaking(c.regime(true).op().Flux()); direction != nil {
		return diag.Errorf("the diffusion grows too fast for the fitted tails: the boundary term p m mᵀs does not vanish %s, "+
			"so %s may be biased: write a diffusion that grows more slowly", h.describe(direction), c.method.name)
	}
	return nil
}

// A horizon is logp far from the data. Its directions have length 1, in the data's units.
type horizon struct {
	*ground
	guess *guess
	logp  *formula // with the score
}

// horizonRadius is in spreads: far enough for the leading term of logp to prevail.
const horizonRadius = 1e6

// rising returns a direction in which the density decays too slowly to be integrated, if it finds one.
func (h horizon) rising() []float64 {
	d, random := h.x.Size(), rand.New(rand.NewPCG(0, 6))
	for _, direction := range h.axes() {
		if h.rises(direction) {
			return direction
		}
	}
	var best []float64
	highest, slowest, fastest := math.Inf(-1), math.Inf(-1), 0.0
	for range min(fits(thoroughBudget, 2*h.logp.cost, 1, 32), 2*d*(d-1)) {
		direction := make([]float64, d)
		for i := range direction {
			direction[i] = math.Abs(signed(random))
			if random.IntN(2) == 0 && len(h.ends()) == 0 || float.Finite(h.space.High) {
				direction[i] = -direction[i]
			}
		}
		h.project(direction)
		power, height := h.decay(direction, horizonRadius)
		if math.IsNaN(power) { // logp has overflowed
			power = math.Inf(-1)
		}
		if slowest, fastest = max(slowest, power), min(fastest, power); height > highest {
			best, highest = direction, height
		}
	}
	if best == nil || fastest >= -float64(d) { // a shell's area grows like radius^(d-1)
		return best
	}
	if slowest < -100*float64(d) { // logarithmic tails hide no narrow cone
		best = h.climb(best)
	}
	if !h.rises(best) {
		return nil
	}
	return best
}

// axes returns the directions in the domain of as many coordinates as the budget allows.
func (h horizon) axes() (directions [][]float64) {
	d := h.x.Size()
	for _, k := range spaced(d, fits(thoroughBudget/2, 4*h.logp.cost, 0, d)) {
		for _, sign := range []float64{1, -1} {
			direction := make([]float64, d)
			if direction[k] = sign; h.project(direction) {
				directions = append(directions, direction)
			}
		}
	}
	return directions
}

// rises reports whether the density falls no faster than 1 / radius. A density far
// wider than most of the data seems to, so along an axis it must do so further out too.
func (h horizon) rises(direction []float64) bool {
	power, _ := h.decay(direction, horizonRadius)
	if !(power >= -1) || floats.Norm(direction, math.Inf(1)) < 1 {
		return power >= -1
	}
	power, _ = h.decay(direction, 1e6*horizonRadius)
	return !(power < -1)
}

// leaking returns an axis along which p times the flux does not vanish, if it finds one.
func (h horizon) leaking(flux symbolic.Tensor) []float64 {
	f := newFormula(h.x, flux)
	for _, direction := range h.axes() {
		power, _ := h.decay(direction, horizonRadius)
		if power < -100 {
			continue
		}
		outwards := func(radius float64) float64 {
			return math.Abs(floats.Dot(direction, f.run(h.guess, h.bases[0], h.far(direction, radius))[0]))
		}
		if power+math.Log(outwards(horizonRadius)/outwards(horizonRadius/100))/math.Log(100) > -vanishes {
			return direction
		}
	}
	return nil
}

// decay returns the power of the radius at which the density goes, a little more for doubt's sake, and logp.
func (h horizon) decay(direction []float64, radius float64) (power, height float64) {
	closer, _ := h.look(direction, radius/100)
	height, _ = h.look(direction, radius)
	if math.IsInf(height, 1) {
		return height, height
	}
	return (height-closer)/math.Log(100) + 1e-3, height
}

func (h horizon) far(direction []float64, radius float64) []float64 {
	x := floats.MulTo(make([]float64, len(direction)), direction, h.units)
	return floats.AddScaledTo(x, h.bases[0].x, radius, x)
}

// look returns logp at a distance in a direction, and its slope as the direction turns.
func (h horizon) look(direction []float64, radius float64) (height float64, slope []float64) {
	x := h.far(direction, radius)
	out := h.logp.run(h.guess, h.bases[0], x)
	slope = floats.MulTo(x, out[1], h.units)
	floats.AddScaled(slope, -floats.Dot(slope, direction), direction)
	return out[0][0], slope
}

// project makes a direction one that stays in the domain, of length 1, if it can.
func (h horizon) project(direction []float64) bool {
	for k, step := range direction {
		if step < 0 && float.Finite(h.space.Low) || step > 0 && float.Finite(h.space.High) {
			direction[k] = 0
		}
	}
	length := floats.Norm(direction, 2)
	floats.Scale(1/length, direction)
	return length > 0 && float.Finite(length)
}

// climb turns the direction towards higher logp, by Barzilai and Borwein's steps. That
// finds the narrow cone in which a quadratic form with one wrong eigenvalue rises.
func (h horizon) climb(direction []float64) []float64 {
	highest, slope := h.look(direction, horizonRadius)
	best, step := direction, 0.1/floats.Norm(slope, 2)
	for range fits(3*thoroughBudget, h.logp.cost, 8, min(20*len(direction), 200)) {
		next := floats.AddScaledTo(make([]float64, len(direction)), direction, step, slope)
		if !h.project(next) || floats.Distance(next, direction, 2) < 1e-10 {
			break
		}
		height, nextSlope := h.look(next, horizonRadius)
		if height > highest {
			best, highest = next, height
		}
		moved := floats.SubTo(make([]float64, len(next)), next, direction)
		step = math.Abs(floats.Dot(moved, moved) / (floats.Dot(moved, slope) - floats.Dot(moved, nextSlope)))
		direction, slope = next, nextSlope
	}
	return best
}

func (h horizon) describe(direction []float64) string {
	if k := floats.MaxIdx(direction); direction[k] == 1 {
		return "as " + entryName(h.x, k) + " goes to infinity"
	}
	if k := floats.MinIdx(direction); direction[k] == -1 {
		return "as " + entryName(h.x, k) + " goes to minus infinity"
	}
	x := floats.MulTo(make([]float64, len(direction)), direction, h.units)
	largest := floats.Norm(x, math.Inf(1))
	for k := range x {
		x[k] = math.Round(100*x[k]/largest)/100 + 0 // without a negative zero
	}
	return "in the direction " + describe(h.x, x)
}
