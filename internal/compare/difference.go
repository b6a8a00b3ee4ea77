package compare

// If two models tend to different densities, the difference of their scores is a mean over rows, and is normal (Vuong, 1989). A row's
// term includes its influence on the estimates, since those need not minimise the score.
//
// If they tend to the same density, as when the smaller of two nested ones is true, that term vanishes and the ratio to its standard
// error is not normal. So that case is tested first. The rows' differences are then only the noise of the estimates, and their mean
// square is a weighted sum of χ² variables. A p-value is the larger of the two, so it holds its level in either case.
// Where the better model contains the other, the first test is enough: if they differ at all, the smaller is wrong.

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat"

	"msd/internal/dependence"
)

// A Difference says how much worse a model scores than the best.
type Difference struct {
	Excess, StdErr, PValue float64
	Nested                 bool // whether the best contains it
}

func difference(ctx context.Context, best, other *candidate) (Difference, error) {
	gaps := floats.SubTo(make([]float64, len(best.losses)), other.losses, best.losses)
	terms := floats.AddTo(make([]float64, len(gaps)), gaps, other.throughEstimate())
	floats.Sub(terms, best.throughEstimate())
	average, err := dependence.Mean(ctx, &best.observations, terms)
	if err != nil {
		return Difference{}, err
	}
	d := Difference{Excess: other.Score - best.Score, StdErr: average.StdErr}
	if d.PValue, err = testSameDensity(ctx, best, other, gaps, average.Freedom); err != nil {
		return d, err
	}
	if d.Nested, err = best.contains(ctx, other); err != nil || d.Nested || d.PValue == 1 {
		return d, err
	}
	pValue, err := best.testMean(ctx, terms, average, d.Excess)
	d.PValue = max(d.PValue, pValue)
	return d, err
}

// throughEstimate returns what each row adds to the mean score by its influence on the estimate, and to the correction.
func (c *candidate) throughEstimate() []float64 {
	slope, terms := c.means(c.gradient), make([]float64, len(c.losses))
	for row := range terms {
		influence := c.influence.RawRowView(row)
		terms[row] = floats.Dot(influence, slope) - floats.Dot(influence, c.gradient.RawRowView(row))/c.rows().Total()
	}
	return terms
}

// testSameDensity compares the mean square of the gaps with δᵀMδ, where δ is the error of both estimates and M the mean square of the gaps'
// gradients. The weights of its χ² variables are the eigenvalues of M Cov(δ). One χ² with the same three moments stands for their sum
// (Imhof, 1961), and becomes an F to allow for the noise in that covariance.
func testSameDensity(ctx context.Context, a, b *candidate, gaps []float64, freedom float64) (float64, error) {
	const searchNoise = 1e-3 // n times the mean square of the gaps between two fits of one model; any parameter adds about 1
	weights := a.rows().Weights()
	square := stat.MomentAbout(2, gaps, 0, weights)
	if square*a.rows().Total() < searchNoise {
		return 1, nil
	}
	covariance, err := a.covariance(ctx, a.influence, b.influence)
	if err != nil {
		return 0, err
	}
	var opposite, slopes mat.Dense
	opposite.Scale(-1, a.gradient)
	slopes.Augment(&opposite, b.gradient)
	for row, weight := range weights {
		floats.Scale(math.Sqrt(weight), slopes.RawRowView(row))
	}
	var moments mat.SymDense
	moments.SymOuterK(1/a.rows().Count(), slopes.T())
	var first, second, third mat.Dense
	first.Mul(&moments, covariance)
	second.Mul(&first, &first)
	third.Mul(&second, &first)
	mean, halfVariance, skew := mat.Trace(&first), mat.Trace(&second), mat.Trace(&third)
	if !(halfVariance > 0 && skew > 0) { // Nothing was estimated, so the gaps are real.
		return 0, nil
	}
	degrees := halfVariance * halfVariance * halfVariance / (skew * skew)
	ratio := 1 + (square-mean)/math.Sqrt(halfVariance*degrees)
	if ratio <= 0 {
		return 1, nil
	}
	return mathext.RegIncBeta(freedom/2, degrees/2, freedom/(freedom+degrees*ratio)), nil // the upper tail of F
}
