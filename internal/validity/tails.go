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
		f, g := newFormula(data.Var, symbolic.Scalar(c.model.LogP), data.Tensor()), c.domain()
		for _, k := range spaced(len(faces), affordable(thoroughBudget/2, 2*f.cost, 2, len(faces))) {
			if power, _ := g.approach(f, at, g.testPoints[0], faces[k]); power <= -1 {
				return diag.Errorf("the fitted density grows too fast towards %s"+ending, faces[k].name)
			}
		}
	}
	if data.Space.Chart != nil || data.Space.Period != 0 || c.domain().bounded() {
		return nil
	}
	t := tail{c.domain(), at, newFormula(data.Var, symbolic.Scalar(c.model.LogDensity()), symbolic.Gradient(c.model.LogP, data.Var)[0])}
	if direction := t.rising(); direction != nil {
		return diag.Errorf("the fitted density does not decay %s"+ending, t.describe(direction))
	}
	if !c.method.matchesScores() || !c.method.ownDiffusion || c.model.Diffusion == nil {
		return nil
	}
	if direction := t.lastingFlux(c.operatorWith(true).op().Flux()); direction != nil {
		return diag.Errorf("the diffusion grows too fast for the fitted tails: the boundary term p m mᵀs does not vanish %s, "+
			"so %s may be biased: write a diffusion that grows more slowly", t.describe(direction), c.method.name)
	}
	return nil
}

// A tail is logp far from the data. Its directions have length 1, in the data's units.
type tail struct {
	*domain
	guess *guess
	logp  *formula // with the score
}

const (
	// tailRadius is in spreads: far enough for the leading term of logp to prevail.
	tailRadius = 1e6
	// tailRatio is that of the two radii between which a power is measured.
	tailRatio = 100
	// powerError is added to a measured power, so that a density on the edge of integrability is warned of.
	powerError = 1e-3
	// lightTail is a power below which a density is taken to fall exponentially.
	lightTail = -100
	// maxDirections are tried at random, besides the axes.
	maxDirections = 32
)

// rising returns a direction in which the density decays too slowly to be integrated, if it finds one.
func (t tail) rising() []float64 {
	d, random := t.x.Size(), rand.New(rand.NewPCG(0, 6))
	for _, direction := range t.axes() {
		if t.rises(direction) {
			return direction
		}
	}
	var best []float64
	highest, slowest, fastest := math.Inf(-1), math.Inf(-1), 0.0
	for range min(affordable(thoroughBudget, 2*t.logp.cost, 1, maxDirections), 2*d*(d-1)) {
		direction := make([]float64, d)
		for i := range direction {
			direction[i] = math.Abs(signed(random))
			_, high := t.space.Bounds(i)
			if random.IntN(2) == 0 && t.faces(i) == 0 || float.Finite(high) {
				direction[i] = -direction[i]
			}
		}
		t.project(direction)
		power, height := t.decay(direction, tailRadius)
		if math.IsNaN(power) { // logp has overflowed
			power = math.Inf(-1)
		}
		slowest, fastest = max(slowest, power), min(fastest, power)
		if height > highest {
			best, highest = direction, height
		}
	}
	if best == nil || fastest >= -t.dimension() { // a shell's area grows like radius^(dimension-1)
		return best
	}
	if slowest < lightTail*float64(d) { // logarithmic tails hide no narrow cone
		best = t.climb(best)
	}
	if !t.rises(best) {
		return nil
	}
	return best
}

// dimension counts the coordinates that are unbounded.
func (t tail) dimension() (count float64) {
	for k := range t.x.Size() {
		if t.faces(k) < 2 {
			count++
		}
	}
	return count
}

// axes returns the directions in the domain of as many coordinates as the budget allows.
func (t tail) axes() (directions [][]float64) {
	d := t.x.Size()
	for _, k := range spaced(d, affordable(thoroughBudget/2, 4*t.logp.cost, 0, d)) {
		for _, sign := range []float64{1, -1} {
			direction := make([]float64, d)
			direction[k] = sign
			if t.project(direction) {
				directions = append(directions, direction)
			}
		}
	}
	return directions
}

// rises reports whether the density falls no faster than 1 / radius. A density far
// wider than most of the data seems to, so along an axis it must do so further out too.
func (t tail) rises(direction []float64) bool {
	power, _ := t.decay(direction, tailRadius)
	if !(power >= -1) || floats.Norm(direction, math.Inf(1)) < 1 {
		return power >= -1
	}
	power, _ = t.decay(direction, tailRadius*tailRadius)
	return !(power < -1)
}

// lastingFlux returns an axis along which p times the flux does not vanish, if it finds one.
func (t tail) lastingFlux(flux symbolic.Tensor) []float64 {
	f := newFormula(t.x, flux)
	for _, direction := range t.axes() {
		power, _ := t.decay(direction, tailRadius)
		outwards := func(radius float64) float64 {
			return math.Abs(floats.Dot(direction, f.run(t.guess, t.testPoints[0], t.far(direction, radius))[0]))
		}
		if power+math.Log(outwards(tailRadius)/outwards(tailRadius/tailRatio))/math.Log(tailRatio) > -vanishingPower {
			return direction
		}
	}
	return nil
}

// decay returns the power of the radius at which the density goes, and logp.
func (t tail) decay(direction []float64, radius float64) (power, height float64) {
	closer, _ := t.logpAt(direction, radius/tailRatio)
	height, _ = t.logpAt(direction, radius)
	if math.IsInf(height, 1) {
		return height, height
	}
	return (height-closer)/math.Log(tailRatio) + powerError, height
}

func (t tail) far(direction []float64, radius float64) []float64 {
	x := floats.MulTo(make([]float64, len(direction)), direction, t.units)
	return floats.AddScaledTo(x, t.testPoints[0].x, radius, x)
}

// logpAt returns logp at a distance in a direction, and its slope as the direction turns.
func (t tail) logpAt(direction []float64, radius float64) (height float64, slope []float64) {
	x := t.far(direction, radius)
	out := t.logp.run(t.guess, t.testPoints[0], x)
	slope = floats.MulTo(x, out[1], t.units)
	floats.AddScaled(slope, -floats.Dot(slope, direction), direction)
	return out[0][0], slope
}

// project makes a direction one that stays in the domain, of length 1, if it can.
func (t tail) project(direction []float64) bool {
	for k, step := range direction {
		low, high := t.space.Bounds(k)
		if step < 0 && float.Finite(low) || step > 0 && float.Finite(high) {
			direction[k] = 0
		}
	}
	length := floats.Norm(direction, 2)
	floats.Scale(1/length, direction)
	return length > 0 && float.Finite(length)
}

// climb turns the direction towards higher logp, by Barzilai and Borwein's steps. That
// finds the narrow cone in which a quadratic form with one wrong eigenvalue rises.
func (t tail) climb(direction []float64) []float64 {
	const (
		firstTurn, settled = 0.1, 1e-10 // radians
		minSteps, maxSteps = 8, 200
		stepsPerDimension  = 20
	)
	highest, slope := t.logpAt(direction, tailRadius)
	best, step := direction, firstTurn/floats.Norm(slope, 2)
	for range affordable(3*thoroughBudget, t.logp.cost, minSteps, min(stepsPerDimension*len(direction), maxSteps)) {
		next := floats.AddScaledTo(make([]float64, len(direction)), direction, step, slope)
		if !t.project(next) || floats.Distance(next, direction, 2) < settled {
			break
		}
		height, nextSlope := t.logpAt(next, tailRadius)
		if height > highest {
			best, highest = next, height
		}
		moved := floats.SubTo(make([]float64, len(next)), next, direction)
		step = math.Abs(floats.Dot(moved, moved) / (floats.Dot(moved, slope) - floats.Dot(moved, nextSlope)))
		direction, slope = next, nextSlope
	}
	return best
}

func (t tail) describe(direction []float64) string {
	if k := floats.MaxIdx(direction); direction[k] == 1 {
		return "as " + entryName(t.x, k) + " goes to infinity"
	}
	if k := floats.MinIdx(direction); direction[k] == -1 {
		return "as " + entryName(t.x, k) + " goes to minus infinity"
	}
	x := floats.MulTo(make([]float64, len(direction)), direction, t.units)
	largest := floats.Norm(x, math.Inf(1))
	for k := range x {
		x[k] = math.Round(100*x[k]/largest)/100 + 0 // without a negative zero
	}
	return "in the direction " + describe(t.x, x)
}
