package validity

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/diag"
	"msd/symbolic"
)

// warnOfDegrees notices angles that span more than two turns.
func (c *Checker) warnOfDegrees() *diag.Message {
	data := c.model.Data
	if data.Space.Period == 0 || c.problem.Sample.N == 0 {
		return nil
	}
	for k, column := range c.domain().rows.Columns[data.Name] {
		low, high := slices.Min(column), slices.Max(column)
		if high-low > 2*data.Space.Period {
			return diag.Errorf("%s runs from %.4g to %.4g, more than two turns: angles are in radians, so if these are degrees, "+
				"convert them, as in %v", entryName(data.Var, k), low, high, diag.Set("bind", data.Name+"=degrees * pi / 180"))
		}
	}
	return nil
}

// warnOfSteps notices a score matching objective that is not continuous.
func (c *Checker) warnOfSteps() *diag.Message {
	if !c.method.matchesScores() {
		return nil
	}
	rough := c.Smoothness(nil).Rough
	if len(rough) == 0 {
		return nil
	}
	return diag.Errorf("the score's derivative is not continuous at a point that moves with %s, "+
		"so %s is imprecise here: %v has a continuous objective, and standard errors", join(rough), c.method.name, c.choose(method.usesKernel))
}

// finiteVariance is a Hölder exponent of the score under which the square of its derivative has no mean: 1/2, less a margin.
const finiteVariance = 0.45

// warnOfRoughness notices a score that is valid at the estimate, but too rough for standard errors.
func (c *Checker) warnOfRoughness(s *survey) *diag.Message {
	if c.method.matchesScores() && s.faults[flux] == nil && s.exponent < finiteVariance {
		return diag.Errorf("the fitted score is so steep %s that the terms of %s have infinite variance "+
			"and the estimate and its standard errors are unreliable: use %v",
			c.where(&fault{root: s.steepest}), c.method.name, c.choose(method.usesKernel))
	}
	return nil
}

// warnOfScale notices a kernel that measures columns of very different spreads with one scale.
func (c *Checker) warnOfScale() *diag.Message {
	data := c.model.Data
	if !c.method.usesKernel() || data.Size() == 1 || data.Space.Embed != nil || c.problem.Sample.N == 0 {
		return nil
	}
	const (
		unequal                       = 10 // times the spread, at which a column has 1% of the squared distance
		numbers, fewestRows, mostRows = 16384, 100, 1000
	)
	spreads := make([]float64, data.Size())
	for k, column := range c.problem.Sample.Subsample(affordable(numbers, data.Size(), fewestRows, mostRows), 1).Columns[data.Name] {
		spreads[k] = spread(column)
	}
	wide := floats.MaxIdx(spreads)
	narrow := wide
	for k, spread := range spreads {
		if spread > 0 && spread < spreads[narrow] {
			narrow = k
		}
	}
	if !(spreads[wide] > unequal*spreads[narrow]) || c.model.HasKernel && !c.treatsAlike(wide, narrow, spreads[wide]) {
		return nil
	}
	return diag.Errorf("the kernel has one scale for all columns, but the spread of %s is %.3g times that of %s, which it will hardly see: "+
		"give a scale for each column, as in const spread = sd(%s) and kernel(u, v) = imq(u, v, scale = spread)",
		entryName(data.Var, wide), spreads[wide]/spreads[narrow], entryName(data.Var, narrow), data.Name)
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
		if !(math.Abs(at(a, step)-at(b, step)) <= kernelNoise*math.Abs(at(a, step)-at(a, 0))) {
			return false
		}
	}
	return true
}
