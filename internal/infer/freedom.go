package infer

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
)

// A sandwich variance is itself a mean over rows, of the squares of their influence. If that has kurtosis κ, it is as noisy as a χ² with
// 2n / (κ - 1) degrees of freedom (Satterthwaite), so an interval takes Student's quantile for so many. For the mean of a normal
// that is the usual t interval. The influence on a scale has long tails, and far fewer degrees of freedom than there are rows.
// The variance is also too small, by about the mean leverage: the number of parameters over that of the observed values.

// setFreedoms sets the degrees of freedom along each of the directions. It leaves zeros, which stand for
// infinitely many, if the rows are so many that the quantile hardly differs from the normal's, or the parameters too many to afford.
func (a *Analysis) setFreedoms(ctx context.Context, sizes []effectiveSize, quantities, directions *mat.Dense) error {
	if a.jackknife != nil {
		a.jackknife.setPivots(sizes, quantities, directions, a.problem.Sample.Clusters() != nil)
		return nil
	}
	const mostRows, mostProducts = 10_000, 1e8
	sample := a.problem.Sample
	wide := a.Debiasing != nil && sample.N < len(a.Theta) // Its covariance has cost more.
	if a.count > mostRows || sample.Stream != nil || !wide && float64(sample.N)*float64(len(sizes)*len(a.Theta)) > mostProducts {
		return nil
	}
	gradients, err := a.obj.RowGradients(ctx, a.Theta, nil)
	if err != nil {
		return err
	}
	influence, weights := factor.Product(directions, mat.DenseCopyOf(gradients.T())), sample.Frequencies()
	sampling := sample.SamplingWeights()
	const mostLeverage = 0.75 // beyond which the count of few rows takes over
	leverage := min(mostLeverage, float64(a.fitted)/(a.count*float64(a.problem.Model.Data.Size())))
	for k := range sizes {
		squares, fourths := 0.0, 0.0
		for row, x := range influence.RawRowView(k) {
			x *= weightOf(sampling, row)
			squares += weightOf(weights, row) * x * x
			fourths += weightOf(weights, row) * x * x * x * x
		}
		kurtosis := a.count * fourths / squares / squares
		if kurtosis > 0 {
			sizes[k].freedom, sizes[k].leverage = min(a.count-1, 2*a.count/max(0, kurtosis-1)), leverage
		}
	}
	return nil
}
