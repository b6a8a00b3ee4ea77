package infer

// With few clusters a sandwich is too small, because the fit has moved towards each of them, and an estimate such as a scale
// is biased. The jackknife mends both, from the change in the estimate when a group of rows is left out.
//
// No group is refitted: deletion.go finds each change by Newton's method. Where even that would cost too much,
// a group's information is taken to be its share w of the weight, so that the change is H⁻¹ t / (1 - w) for its total gradient t.

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd/internal/dependence"
	"msd/internal/factor"
)

// Up to mostMeasured groups have their information measured, if their factorisations take under mostProducts.
const mostMeasured, mostProducts = 500, 2e9

// A jackknife holds what leaving out each group does to the estimate.
type jackknife struct {
	dependence.Groups
	changes     *mat.Dense      // a row for each entry of θ, and a column for each group
	information []*mat.SymDense // of each group, or nil
	refined     bool            // whether the changes are exact enough to show the bias
}

func (a *Analysis) newJackknife(ctx context.Context) (*jackknife, error) {
	groups, err := a.design.Groups(ctx, a.gradients)
	if err != nil {
		return nil, err
	}
	j := &jackknife{Groups: groups, changes: factor.Product(a.bread, mat.DenseCopyOf(groups.Totals.T()))}
	j.changes.Apply(func(_, g int, change float64) float64 { return change / (1 - groups.Shares[g]) }, j.changes)
	count, size := float64(len(groups.Shares)), float64(len(a.Theta))
	if count > mostMeasured || count*size*size*size > mostProducts || a.design.Numbers() == nil || a.Debiasing != nil {
		return j, nil
	}
	return j, a.newDeletion(groups).measure(ctx, j)
}

// Changes returns what leaving out each group of a design of the same rows does to the declared parameters, in a row for each.
func (a Analysis) Changes(ctx context.Context, design dependence.Design) (*mat.Dense, error) {
	a.design = design
	a.design.Sample = a.problem.Sample
	j, err := a.newJackknife(ctx)
	if err != nil {
		return nil, err
	}
	if a.basis != nil {
		j.changes = factor.Product(a.basis, j.changes)
	}
	return mat.DenseCopyOf(j.changes.T()), nil
}

// setPivots gives each quantity the jackknife's scale, freedom and correction. See probe for quantities and directions.
func (j *jackknife) setPivots(sizes []effectiveSize, quantities, directions *mat.Dense, clusters bool) {
	changes, count := j.changes, float64(len(j.Shares))
	if quantities != nil {
		changes = factor.Product(quantities, changes)
	}
	for k := range sizes {
		shares := j.Shares
		if j.information != nil {
			shares = make([]float64, len(j.information))
			for g, information := range j.information {
				shares[g] = quadraticForm(information, directions.RawRowView(k))
			}
		}
		if !(floats.Sum(shares) > 0) { // It is a constant.
			continue
		}
		size := &sizes[k]
		size.jackknife.scale, size.jackknife.freedom = dependence.Jackknife(changes.RawRowView(k), shares)
		size.jackknife.skewness = -skewnessOfSum(changes.RawRowView(k), j.Shares)
		if j.refined {
			size.jackknife.correction = -floats.Sum(changes.RawRowView(k)) * (count - 1) / count
		}
		groups := dependence.Effective(shares)
		if clusters && groups < fewestRows {
			size.rows = groups
		}
	}
}

// skewnessOfSum returns that of the sum of the groups' terms. The few large groups that decide it seldom show their long tail,
// so all are taken to have one shape, in units that follow their shares of the weight.
func skewnessOfSum(terms, shares []float64) float64 {
	const (
		power = 0.75 // of the share, in a term's unit: between 1/2 for independent rows and 1 for identical ones
		most  = 1.0  // beyond which a correction of first order means nothing
	)
	shape, squares, cubes := make([]float64, len(terms)), 0.0, 0.0
	for g, share := range shares {
		unit := math.Pow(share, power)
		shape[g] = terms[g] / unit
		squares, cubes = squares+unit*unit, cubes+unit*unit*unit
	}
	skewness := stat.Moment(3, shape, nil) / math.Pow(stat.Moment(2, shape, nil), 1.5) * cubes / math.Pow(squares, 1.5)
	if math.IsNaN(skewness) {
		return 0
	}
	return max(-most, min(skewness, most))
}

// covariance returns the jackknife's, of some quantities.
func (j *jackknife) covariance(quantities *mat.Dense) *mat.SymDense {
	var covariance mat.SymDense
	covariance.SymOuterK(1-1/float64(len(j.Shares)), factor.Product(quantities, j.changes))
	return &covariance
}
