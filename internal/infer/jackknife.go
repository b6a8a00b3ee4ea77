package infer

// With few clusters a sandwich is too small, because the fit has moved towards each of them, and an estimate such as a scale
// is biased. The jackknife mends both, from the change in the estimate when a group of rows is left out.
//
// No group is refitted: deletion.go finds each change by Newton's method. Where even that would cost too much,
// a group's information is taken to be its share w of the weight, so that the change is H⁻¹ t / (1 - w) for its total gradient t.

import (
	"context"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/dependence"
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
	groups, err := a.design.Groups(ctx, a.gradients())
	if err != nil {
		return nil, err
	}
	j := &jackknife{Groups: groups, changes: product(a.bread, mat.DenseCopyOf(groups.Totals.T()))}
	j.changes.Apply(func(_, g int, change float64) float64 { return change / (1 - groups.Shares[g]) }, j.changes)
	count, size := float64(len(groups.Shares)), float64(len(a.Theta))
	if count > mostMeasured || count*size*size*size > mostProducts || a.design.Numbers() == nil {
		return j, nil
	}
	return j, a.newDeletion(groups).measure(ctx, j)
}

// setPivots gives each quantity the jackknife's scale, freedom and correction. See probe for quantities and directions.
func (j *jackknife) setPivots(sizes []effectiveSize, quantities, directions *mat.Dense, clusters bool) {
	changes, count := j.changes, float64(len(j.Shares))
	if quantities != nil {
		changes = product(quantities, changes)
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
		if j.refined {
			size.jackknife.correction = -floats.Sum(changes.RawRowView(k)) * (count - 1) / count
		}
		groups := dependence.Effective(shares)
		if clusters && groups < fewestRows {
			size.rows = groups
		}
	}
}

// covariance returns the jackknife's, of some quantities.
func (j *jackknife) covariance(quantities *mat.Dense) *mat.SymDense {
	var covariance mat.SymDense
	covariance.SymOuterK(1-1/float64(len(j.Shares)), product(quantities, j.changes))
	return &covariance
}
