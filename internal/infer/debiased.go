package infer

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/dependence"
	"msd/internal/factor"
	"msd/runtime/objective"
)

// A Debiasing takes a point θ that is no minimum to θ - M g, for the objective's gradient g there.
// M stands for H⁻¹, also in the covariance M C Mᵀ / n, and need not be symmetric.
type Debiasing struct {
	Inverse    *mat.Dense // M
	Fitted     []int      // the entries in which the point is a minimum
	Confounded []bool     // the entries that cannot be told from others, whose rows of M are 0
	Bias       []float64  // to be taken from each entry as well, or nil
	Inflation  []float64  // a factor for the standard error of each entry, or nil
}

// debias sets the bread, and what else differs from the analysis of a minimum.
func (a *Analysis) debias(ctx context.Context) (err error) {
	gradient := make([]float64, len(a.Theta))
	if _, err := a.obj.Evaluate(ctx, a.Theta, gradient); err != nil {
		return err
	}
	a.bread, a.fitted = a.Debiasing.Inverse, len(a.Debiasing.Fitted)
	a.centre = floats.SubTo(gradient, a.Theta, factor.Times(a.bread, gradient))
	if a.Debiasing.Bias != nil {
		floats.Sub(a.centre, a.Debiasing.Bias)
	}
	a.gradients, err = dependence.CentredGradients(ctx, a.obj, a.problem.Sample, a.Theta)
	return err
}

// known returns values with NaN for the confounded entries, so that no function of them has a value. It takes a nil Debiasing.
func (d *Debiasing) known(values []float64) []float64 {
	values = slices.Clone(values)
	for k := range values {
		if d != nil && d.Confounded[k] {
			values[k] = math.NaN()
		}
	}
	return values
}

// inflate applies the Inflation to a covariance. It takes a nil Debiasing.
func (d *Debiasing) inflate(covariance *mat.SymDense) {
	for r := 0; d != nil && r < len(d.Inflation); r++ {
		for c := r; c < len(d.Inflation); c++ {
			covariance.SetSym(r, c, d.Inflation[r]*d.Inflation[c]*covariance.At(r, c))
		}
	}
}

// unfitted reports whether the k-th quantity is of entries that the point was not fitted in.
// The fit has then not moved towards the rows that bear on it, so that however few they are, they show their own noise.
func (p *probe) unfitted(k int) bool {
	switch {
	case p.Debiasing == nil:
		return false
	case p.quantities == nil:
		return !slices.Contains(p.Debiasing.Fitted, k)
	}
	return !slices.ContainsFunc(p.Debiasing.Fitted, func(entry int) bool { return p.quantities.At(k, entry) != 0 })
}

// form returns the inner product in which hypotheses are reduced: see linearise.
// A debiased fit has no constraint across which it must be singular, so there the diagonal serves.
func (a *Analysis) form() *mat.SymDense {
	if a.Debiasing == nil {
		return objective.Symmetrise(mat.DenseCopyOf(a.bread))
	}
	diagonal := mat.NewSymDense(len(a.Theta), nil)
	for k := range a.Theta {
		diagonal.SetSym(k, k, a.bread.At(k, k))
	}
	return diagonal
}
