package compare

// If two models tend to different densities, the difference of their scores is a mean over rows, and is normal (Vuong, 1989).
//
// If they tend to the same density, as when the smaller of two nested ones is true, its terms vanish and the ratio to its standard
// error is not normal. So that case is tested first. The rows' differences are then only the noise of the estimates, and their mean
// square is a weighted sum of χ² variables. A p-value is the larger of the two, so it holds its level in either case.
// Where the better model contains the other, the first test is enough: if they differ at all, the smaller is wrong.

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat"

	"msd/internal/dependence"
	"msd/internal/factor"
	"msd/lang/stats"
)

// A Difference says how much worse a model scores than the best.
type Difference struct {
	Excess, StdErr, PValue float64
	Nested                 bool // whether the best contains it
}

func (g grouping) difference(ctx context.Context, best, other *candidate) (d Difference, err error) {
	noise := floats.SubTo(make([]float64, len(g.shares)), other.noise, best.noise)
	changes := make([]float64, len(noise))
	for k, share := range g.shares {
		changes[k] = noise[k] / (1 - share)
	}
	d.Excess = other.Score - best.Score
	var freedom float64
	d.StdErr, freedom = g.jackknife(changes)
	d.PValue = g.testSameDensity(best, other)
	if d.Nested, err = best.contains(ctx, other); err != nil || d.Nested || d.PValue == 1 {
		return d, err
	}
	d.PValue = max(d.PValue, g.testMean(d, noise, freedom))
	return d, nil
}

// jackknife returns the standard error that some changes give, and its degrees of freedom.
func (g grouping) jackknife(changes []float64) (stderr, freedom float64) {
	stderr, freedom = dependence.Jackknife(changes, g.shares)
	if !g.Grouped() && g.Sample.SamplingWeights() == nil { // Each test allows for the long tails of such rows in its own way.
		freedom = float64(len(g.shares) - 1)
	}
	return stderr, freedom
}

// testSameDensity compares the mean square of the gaps with δᵀMδ, where δ is the error of both estimates and M the mean square of the gaps'
// gradients. The weights of its χ² variables are the eigenvalues of M Cov(δ). One χ² with the same three moments stands for their sum
// (Imhof, 1961), and becomes an F to allow for the noise in that covariance.
func (g grouping) testSameDensity(a, b *candidate) float64 {
	const searchNoise = 1e-3 // n times the mean square of the gaps between two fits of one model; any parameter adds about 1
	gaps := b.gapsFrom(a)
	if stat.MomentAbout(2, gaps, 0, a.rows().Weights())*a.rows().Total() < searchNoise {
		return 1
	}
	var opposite mat.Dense
	opposite.Scale(-1, a.gradient)
	slopes, changes := beside(&opposite, b.gradient), beside(a.changes, b.changes)
	covariance := gram(1-1/float64(len(g.shares)), changes)
	for row, weight := range evenWeights(quadraticForms(covariance, slopes), a.rows().Weights()) {
		gaps[row] *= math.Sqrt(weight)
		floats.Scale(math.Sqrt(weight), slopes.RawRowView(row))
	}
	square, moments := floats.Dot(gaps, gaps), gram(1, slopes)
	sizes := quadraticForms(moments, changes)
	for k, size := range sizes {
		sizes[k] = math.Sqrt(max(0, size))
	}
	_, freedom := g.jackknife(sizes)
	first := factor.Product(moments, covariance)
	second := factor.Product(first, first)
	mean, halfVariance, skew := mat.Trace(first), mat.Trace(second), mat.Trace(factor.Product(second, first))
	if !(halfVariance > 0 && skew > 0) { // Nothing was estimated, so the gaps are real.
		return 0
	}
	degrees := halfVariance * halfVariance * halfVariance / (skew * skew)
	ratio := 1 + (square-mean)/math.Sqrt(halfVariance*degrees)
	if ratio <= 0 {
		return 1
	}
	return mathext.RegIncBeta(freedom/2, degrees/2, freedom/(freedom+degrees*ratio)) // the upper tail of F
}

// evenWeights returns the rows' weights, cut so that no gap has more than a typical variance. Otherwise the noise
// in the gaps of a few outliers would hide that the models differ at all the other rows.
func evenWeights(variances, sampling []float64) []float64 {
	const usual = 0.75 // the share of the rows that are taken to be no outliers
	weights := slices.Repeat([]float64{1}, len(variances))
	copy(weights, sampling)
	positive := slices.DeleteFunc(slices.Clone(variances), func(v float64) bool { return v <= 0 })
	if len(positive) == 0 {
		return weights
	}
	typical := stats.Quantile(positive, nil, usual)
	for row, variance := range variances {
		weights[row] *= typical / max(variance, typical)
	}
	return weights
}

// gram returns scale · AᵀA.
func gram(scale float64, a *mat.Dense) *mat.Dense {
	product := factor.Product(mat.DenseCopyOf(a.T()), a)
	product.Scale(scale, product)
	return product
}

// quadraticForms returns xᵀAx for each row x.
func quadraticForms(a, rows *mat.Dense) []float64 {
	images, forms := factor.Product(rows, a), make([]float64, rows.RawMatrix().Rows)
	for k := range forms {
		forms[k] = floats.Dot(images.RawRowView(k), rows.RawRowView(k))
	}
	return forms
}
