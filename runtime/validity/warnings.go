package validity

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/runtime/objective"
	"msd/symbolic"
)

// warnOfDegrees notices angles that span more than two turns.
func (c *Checker) warnOfDegrees() []string {
	data := c.model.Data
	if data.Space.Period == 0 || c.problem.Sample.N == 0 {
		return nil
	}
	for k, column := range c.ground().rows.Columns[data.Name] {
		if low, high := slices.Min(column), slices.Max(column); high-low > 2*data.Space.Period {
			return []string{fmt.Sprintf("%s runs from %.4g to %.4g, more than two turns: angles are in radians, so if these are degrees, "+
				"convert them, as in --bind '%s=degrees * pi / 180'", entryName(data.Var, k), low, high, data.Name)}
		}
	}
	return nil
}

// warnOfRoughness notices a score that is valid at the estimate, but too rough for standard errors.
func (c *Checker) warnOfRoughness(est objective.Estimator, s *survey) []string {
	switch {
	case matchesScores(est) && s.faults[flux] == nil && s.exponent < 0.45: // the square of its derivative has no mean
		return []string{fmt.Sprintf("the fitted score is barely continuous %s, so the terms of %s have infinite variance "+
			"and the estimate and its standard errors are unreliable: use --method ksd or --method dksd",
			c.where(&fault{site: s.steepest}), est.Name)}
	case est.Stein && est.UsesKernel && len(s.movers) > 0 && len(c.Rough(est)) == 0:
		return []string{fmt.Sprintf("the fitted score %s %s, so the objective is not smooth and the standard errors are unreliable",
			s.faults[drift].verb(), c.where(s.faults[drift]))}
	}
	return nil
}

// warnOfScale notices a kernel that measures columns of very different spreads with one scale.
func (c *Checker) warnOfScale(est objective.Estimator) []string {
	data := c.model.Data
	if !est.UsesKernel || data.Size() == 1 || data.Space.Embed != nil {
		return nil
	}
	spreads := c.ground().spreads
	wide := floats.MaxIdx(spreads)
	narrow := wide
	for k, spread := range spreads {
		if spread > 0 && spread < spreads[narrow] {
			narrow = k
		}
	}
	if !(spreads[wide] > 10*spreads[narrow]) || c.model.HasKernel && !c.treatsAlike(wide, narrow, spreads[wide]) {
		return nil
	}
	return []string{fmt.Sprintf("the kernel has one scale for all columns, but the spread of %s is %.3g times that of %s, which it will hardly see: "+
		"give a scale for each column, as in const spread = sd(%s) and kernel(u, v) = imq(u, v, scale = spread)",
		entryName(data.Var, wide), spreads[wide]/spreads[narrow], entryName(data.Var, narrow), data.Name)}
}

// treatsAlike reports whether the kernel changes equally with the same step in either of two columns.
func (c *Checker) treatsAlike(a, b int, step float64) bool {
	kernel, err := c.model.Kernel()
	if err != nil {
		return false
	}
	total, origin := symbolic.NewEvaluator(symbolic.Scalar(kernel.Value.Sum())), make([]float64, kernel.U.Size())
	at := func(column int, step float64) float64 {
		v := slices.Clone(origin)
		v[column] = step
		return total.Run(symbolic.Values{kernel.U.Name: origin, kernel.V.Name: v})[0][0]
	}
	for _, step := range []float64{step, step / 30, step / 1000} { // one may be past the kernel's reach
		if !(math.Abs(at(a, step)-at(b, step)) <= 1e-6*math.Abs(at(a, step)-at(a, 0))) {
			return false
		}
	}
	return true
}

// warnOfGrowth notices a fitted density that cannot be normalised.
func (c *Checker) warnOfGrowth(at *guess) []string {
	const ending = ", so it cannot be normalised: the model may not suit the data, or a parameter may need a type such as positive or spd"
	data := c.model.Data
	if faces := c.allFaces(); len(faces) > 0 && !c.smoothOnBoundary() {
		f, g := newFormula(data.Var, symbolic.Scalar(c.model.LogP), data.Tensor()), c.ground()
		for _, k := range spaced(len(faces), fits(4*thoroughBudget, 2*f.cost, 2, len(faces))) {
			if power, _ := g.approach(f, at, g.bases[0], faces[k]); power <= -1 {
				return []string{"the fitted density grows too fast towards " + faces[k].name + ending}
			}
		}
	}
	if space := data.Space; space.Chart != nil || space.Period != 0 || finite(space.Low) && finite(space.High) {
		return nil
	}
	h := horizon{c.ground(), at, newFormula(data.Var, symbolic.Scalar(c.model.LogP), symbolic.Gradient(c.model.LogP, data.Var)[0])}
	if direction := h.rising(); direction != nil {
		return []string{"the fitted density does not decay " + h.describe(direction) + ending}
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
	var best []float64
	highest, heavy := math.Inf(-1), true
	for k := range fits(thoroughBudget, 2*h.logp.cost, 1, 2*d*d) {
		direction := make([]float64, d)
		for i := range direction {
			direction[i] = math.Abs(signed(random))
			if d > 1 && random.IntN(2) == 0 && len(h.ends()) == 0 || d == 1 && k == 1 || finite(h.space.High) {
				direction[i] = -direction[i]
			}
		}
		if !h.project(direction) {
			continue
		}
		power, height := h.decay(direction)
		if heavy = heavy && power >= -float64(d); power >= -1 {
			return direction
		}
		if height > highest {
			best, highest = direction, height
		}
	}
	if best == nil || heavy { // a shell's area grows like radius^(d-1)
		return best
	}
	if best = h.climb(best); d > 1 {
		if power, _ := h.decay(best); power >= -1 {
			return best
		}
	}
	return nil
}

// decay returns the power of the radius at which the density goes, and logp on the horizon.
func (h horizon) decay(direction []float64) (power, height float64) {
	closer, _ := h.look(direction, horizonRadius/100)
	height, _ = h.look(direction, horizonRadius)
	if math.IsInf(height, 1) {
		return height, height
	}
	return (height-closer)/math.Log(100) + 1e-3, height
}

// look returns logp at a distance in a direction, and its slope as the direction turns.
func (h horizon) look(direction []float64, radius float64) (height float64, slope []float64) {
	b := h.bases[0]
	x := floats.MulTo(make([]float64, len(direction)), direction, h.units)
	out := h.logp.run(h.guess, b, floats.AddScaledTo(x, b.x, radius, x))
	slope = floats.MulTo(x, out[1], h.units)
	floats.AddScaled(slope, -floats.Dot(slope, direction), direction)
	return out[0][0], slope
}

// project makes a direction one that stays in the domain, of length 1, if it can.
func (h horizon) project(direction []float64) bool {
	for k, step := range direction {
		if step < 0 && finite(h.space.Low) || step > 0 && finite(h.space.High) {
			direction[k] = 0
		}
	}
	length := floats.Norm(direction, 2)
	floats.Scale(1/length, direction)
	return length > 0 && finite(length)
}

// climb turns the direction towards higher logp, by Barzilai and Borwein's steps. That
// finds the narrow cone in which a quadratic form with one wrong eigenvalue rises.
func (h horizon) climb(direction []float64) []float64 {
	highest, slope := h.look(direction, horizonRadius)
	best, step := direction, 0.1/floats.Norm(slope, 2)
	for range fits(3*thoroughBudget, h.logp.cost, 8, min(20*len(direction), 200)) {
		next := floats.AddScaledTo(make([]float64, len(direction)), direction, step, slope)
		if !h.project(next) || floats.Distance(next, direction, 2) < 1e-6 {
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
	if len(direction) == 1 {
		return fmt.Sprintf("as %s goes to %s", h.x.Name, map[bool]string{true: "infinity", false: "minus infinity"}[direction[0] > 0])
	}
	x := floats.MulTo(make([]float64, len(direction)), direction, h.units)
	largest := floats.Norm(x, math.Inf(1))
	for k := range x {
		x[k] = math.Round(100*x[k]/largest)/100 + 0 // without a negative zero
	}
	return "in the direction " + describe(h.x, x)
}
