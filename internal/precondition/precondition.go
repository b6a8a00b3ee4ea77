// Package precondition restates a badly scaled problem as a well scaled one that has the same estimate.
//
// In a + b·t with t a timestamp, a and b can barely be told apart, and their Hessian loses twice as many digits
// as t has to spare. In a′ + b·(t - t̄) nothing is lost. The powers of a polynomial are alike in the same way. So a fit
// works in parameters φ, with θ = φ + C φ for a nilpotent C. Only free parameters, which have no constraint and no penalty,
// take in others. Every other parameter is the same in φ as in θ, so it keeps its type, and a penalty keeps its meaning.
//
// Columns in very different units need no other parameters, but other weights: see Balance.
package precondition

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// maxDense is the most parameters for which C is a dense matrix.
const maxDense = 500

// A Change is a change of parameters. A nil Change leaves them as they are.
type Change struct {
	layout   *objective.Layout
	declared map[string]symbolic.Tensor // the free parameters of θ, as formulas in φ under the same names

	basis   *mat.Dense // I + C, if C is dense
	changed int        // the number of its columns that are not those of I
}

// Find returns the change that the problem needs, or nil.
func Find(p *objective.Problem) *Change {
	const brief = 100 // features of a row, which cost next to nothing to examine
	size, far := p.Layout.Size(), farFromZero(p.Sample)
	switch {
	case far && size > maxDense:
		return centredIntercept(p)
	case far, size*p.Model.Data.Size() <= brief && size > 1:
		return orthogonalFeatures(p, far)
	}
	return nil
}

func isFree(model *lang.Model, p lang.Param) bool {
	return !p.Type.Unitless && !p.Symmetric && (model.Penalty == nil || !model.Penalty.Uses(p.Var))
}

// fewRows is enough for a median and a rough spread.
const fewRows = 31

// farFromZero reports whether some column varies, but little for its size.
func farFromZero(sample objective.Sample) bool {
	const far = 10 // times the range of the middle 80% of its values
	for _, columns := range sample.Subsample(fewRows, 0).Columns {
		for _, column := range columns {
			sorted := slices.Sorted(slices.Values(column))
			n := len(sorted)
			if sorted[0] < sorted[n-1] && math.Abs(sorted[n/2]) > far*(sorted[n-1-n/10]-sorted[n/10]) {
				return true
			}
		}
	}
	return false
}

// Rewrite returns the problem in φ. Its reports keep their values, and its given starts their meaning.
func (c *Change) Rewrite(p *objective.Problem) *objective.Problem {
	if c == nil {
		return p
	}
	substitute, model := symbolic.Substitution(c.declared), *p.Model
	if model.Support != nil {
		model.Support = new(model.Support.Map(substitute))
	}
	model.LogP = mapPredictors(func(t symbolic.Tensor) symbolic.Tensor { return c.predictor(t, substitute) }, substitute)(model.LogP)
	model.Reports = slices.Clone(model.Reports)
	if model.Diffusion != nil {
		model.Diffusion = new(model.Diffusion.Map(substitute))
	}
	for k, report := range model.Reports {
		model.Reports[k].Value = report.Value.Map(substitute)
	}
	rewritten := *p
	rewritten.Model = model.StartingAt(c.starts(p))
	return &rewritten
}

// predictor returns one in φ. It has new features, unless they are too many to write out.
func (c *Change) predictor(t symbolic.Tensor, substitute func(symbolic.Expr) symbolic.Expr) symbolic.Tensor {
	const maxWritten = 64
	if c.basis == nil || t.Rank() > 1 || t.Size()*c.changed > maxWritten {
		return t.Map(substitute)
	}
	var parts []symbolic.Tensor
	for _, entry := range entries(t) {
		parts = append(parts, symbolic.Scalar(inNewFeatures(c.layout, c.basis, entry)))
	}
	if t.Rank() == 0 {
		return parts[0]
	}
	return symbolic.List(parts...)
}

// starts returns the starts that the model gives, in φ. A first guess is better left as one of φ.
func (c *Change) starts(p *objective.Problem) symbolic.Values {
	theta := p.Start()
	phi := slices.Clone(theta)
	for range min(len(phi), maxDense) { // C is nilpotent, so φ ← θ - Cφ settles within one round for each entry that takes in others.
		before, declared := slices.Clone(phi), c.Declared(phi)
		for k := range phi {
			if p.Model.Params[c.layout.Owner(k)].HasStart {
				phi[k] += theta[k] - declared[k]
			}
		}
		if slices.Equal(phi, before) || len(phi) > maxDense {
			break
		}
	}
	starts := c.layout.Values(phi)
	for _, param := range p.Model.Params {
		if !param.HasStart {
			delete(starts, param.Name)
		}
	}
	return starts
}

// Declared returns θ for φ.
func (c *Change) Declared(phi []float64) []float64 {
	if c == nil || phi == nil {
		return phi
	}
	own, values := c.layout.Values(phi), c.layout.Values(phi)
	for name, formula := range c.declared {
		values[name] = symbolic.Evaluate(formula, own)
	}
	return c.layout.Pack(values)
}

// Jacobian returns ∂θ/∂φ, or nil for a nil Change.
func (c *Change) Jacobian() *mat.Dense {
	if c == nil {
		return nil
	}
	size := c.layout.Size()
	jacobian, unit := mat.NewDense(size, size, nil), make([]float64, size)
	origin := c.Declared(unit)
	for k := range unit {
		unit[k] = 1
		column := c.Declared(unit)
		floats.Sub(column, origin)
		jacobian.SetCol(k, column)
		unit[k] = 0
	}
	return jacobian
}
