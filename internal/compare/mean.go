package compare

// The terms of a difference have long tails wherever one model finds a row far less likely than the other does. A t test then fails in
// both directions: a few such rows swell its standard error and hide a clear difference, and a sample that lacks them shows a false one.
// Flipping the terms' signs is exact if they are symmetric, whatever their tails, and Hall's transformation allows for their skew.
// The p-value is the larger of the two.

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// testMean returns the two-sided p-value of a positive excess, given each group's part of its noise.
func (g grouping) testMean(d Difference, noise []float64, freedom float64) float64 {
	skewed := 0.0
	if d.StdErr > 0 {
		skewed = distuv.StudentsT{Sigma: 1, Nu: freedom}.Survival(withoutSkew(d.Excess/d.StdErr, noise))
	}
	totals := floats.AddScaledTo(make([]float64, len(noise)), noise, d.Excess, g.shares)
	return min(1, 2*max(skewed, signFlipTail(totals)))
}

// withoutSkew is Hall's (1992) transformation of the t ratio of a sum of totals, given their deviations.
func withoutSkew(t float64, deviations []float64) float64 {
	length, skewness := floats.Norm(deviations, 2), 0.0
	for _, x := range deviations {
		share := x / length
		skewness += share * share * share
	}
	return t + skewness*t*t/3 + skewness*skewness*t*t*t/27 + skewness/6
}

// signFlipTail returns the chance that the totals, with random signs, add up to as much as they do, which must be positive.
// It is Barndorff-Nielsen's saddlepoint approximation, for the cumulant function K(s) = Σ log cosh(s · total).
func signFlipTail(totals []float64) float64 {
	const steps, close, central = 100, 1e-9, 0.01 // Within central of the middle, the formula loses its digits.
	sum, least := floats.Sum(totals), math.Pow(0.5, float64(len(totals)))
	if sum >= floats.Norm(totals, 1)*(1-close) {
		return least
	}
	var s, cumulant, curvature float64
	for range steps { // K′ is concave, so Newton's steps rise steadily to where it equals the sum.
		slope := 0.0
		cumulant, curvature = 0, 0
		for _, total := range totals {
			t := math.Abs(s * total)
			tanh := math.Tanh(t)
			cumulant += t - math.Log1p(tanh)
			slope += math.Abs(total) * tanh
			curvature += total * total * (1 - tanh*tanh)
		}
		if sum-slope <= close*sum {
			break
		}
		s += (sum - slope) / curvature
	}
	w := math.Sqrt(2 * (s*sum - cumulant))
	if !(w > central) {
		return 0.5
	}
	return max(least, distuv.UnitNormal.Survival(w+math.Log(s*math.Sqrt(curvature)/w)/w))
}
