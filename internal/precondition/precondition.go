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

	features func(old []symbolic.Expr) []symbolic.Expr // of a predictor in φ, if C is dense
	sums     int                                       // the number of them that are sums of old ones

	next *Change // that φ needs in its turn
}

// newChange returns the change θ = Tφ.
func newChange(p *objective.Problem, t *mat.Dense, sums int, features func([]symbolic.Expr) []symbolic.Expr) *Change {
	c := &Change{layout: p.Layout, declared: map[string]symbolic.Tensor{}, features: features, sums: sums}
	for k, param := range p.Model.Params {
		if isFree(p.Model, param) {
			c.declared[param.Name] = combination(p.Layout, t, k)
		}
	}
	return c
}

// Find returns the change that the problem needs, or nil.
func Find(p *objective.Problem) *Change {
	const brief = 100 // features of a row, which cost next to nothing to examine
	size, far := p.Layout.Size(), farFromZero(p.Sample)
	small := size > 1 && size*p.Model.Data.Size() <= brief
	if small {
		c := centredPowers(p)
		if c != nil {
			c.next = Find(c.Rewrite(p))
			return c
		}
	}
	switch {
	case far && size > maxDense:
		return centredIntercept(p)
	case far || small:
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
	const far = 10 // spreads
	for _, columns := range sample.Subsample(fewRows, 0).Columns {
		for _, column := range columns {
			_, distance := offset(column)
			if distance > far {
				return true
			}
		}
	}
	return false
}

// offset returns the median of a column, and its distance from 0 in ranges of the middle 80% of the values. That is 0 for a constant.
func offset(column []float64) (median, distance float64) {
	sorted, n := slices.Sorted(slices.Values(column)), len(column)
	if sorted[0] == sorted[n-1] || sorted[n/2] == 0 {
		return sorted[n/2], 0
	}
	return sorted[n/2], math.Abs(sorted[n/2]) / (sorted[n-1-n/10] - sorted[n/10])
}

// Rewrite returns the problem in φ. Its reports and hypotheses keep their values, and its given starts their meaning.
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
	model.Hypotheses = slices.Clone(model.Hypotheses)
	for k, hypothesis := range model.Hypotheses {
		model.Hypotheses[k].Value = hypothesis.Value.Map(substitute)
	}
	rewritten := *p
	rewritten.Model = model.StartingAt(c.starts(p))
	return c.next.Rewrite(&rewritten)
}

// predictor returns one in φ. It has new features, unless they are too many to write out.
func (c *Change) predictor(t symbolic.Tensor, substitute func(symbolic.Expr) symbolic.Expr) symbolic.Tensor {
	const maxWritten = 64
	if c.features == nil || t.Rank() > 1 || t.Size()*c.sums > maxWritten {
		return t.Map(substitute)
	}
	var parts []symbolic.Tensor
	for _, at := range indices(t.Shape()) {
		entry := t.At(at...)
		parts = append(parts, symbolic.Scalar(withFeatures(c.layout, entry, c.features(featuresOf(c.layout, entry)))))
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
		before, declared := slices.Clone(phi), c.undo(phi)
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
	return c.undo(c.next.Declared(phi))
}

// undo is Declared without the next change.
func (c *Change) undo(phi []float64) []float64 {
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
