package auto

// A chain learns the weights of a mixture only by jumping between its components, and needs more states the more of
// those there are. But if each has a known integral, the normalising constant Z is their sum, and no sets are needed.

import (
	"context"
	"math"

	"gonum.org/v1/gonum/mat"

	"msd/internal/float"
	"msd/internal/mixture"
	"msd/runtime/objective"
	"msd/symbolic"
)

// An exact likelihood is the mean of log Z - logp.
type exact struct {
	objective.Objective
	excess   objective.Objective // how much lower logp is at the rows than the model expects
	layout   *objective.Layout
	sample   objective.Sample
	blocks   *blocks
	definite []symbolic.Tensor // Z is finite only where all these are positive definite
}

// exactOrBySets prefers the exact likelihood, unless the integrals diverge at the start.
func exactOrBySets(ctx context.Context, p *objective.Problem) (objective.Objective, error) {
	const rows = 100
	e, known := newExact(p)
	if !known {
		return build(ctx, p)
	}
	start := p.Start()
	value, err := e.On(p.Sample.Subsample(rows, p.Seed)).Evaluate(ctx, start, make([]float64, len(start))) // A search compiles the gradient anyway.
	if err != nil || !float.Finite(value) {
		return build(ctx, p)
	}
	return e, nil
}

// newExact reports whether the model is a mixture whose components have known integrals. It leaves a robust fit,
// which cuts the density off, to the sets, and one coordinate to its quadrature, which costs as little.
func newExact(p *objective.Problem) (_ exact, known bool) {
	x := p.Model.Data
	penalised := p.Model.Penalty != nil && p.Model.Penalty.Parametric
	if p.Robust || penalised || x.Size() > maxCoordinates || x.Size() == 1 && len(p.Model.Given) == 0 {
		return exact{}, false
	}
	e := exact{layout: p.Layout, sample: p.Sample}
	terms := mixture.Components(p.Model)
	var logMasses, peaks []symbolic.Tensor
	for _, term := range terms {
		whole, known := integrate(term, p.Model)
		if !known {
			return exact{}, false
		}
		logMasses = append(logMasses, symbolic.Scalar(whole.logMass))
		peaks = append(peaks, symbolic.Scalar(at(term, x.Var, whole.centre)))
		if whole.definite != nil {
			e.definite = append(e.definite, *whole.definite)
		}
	}
	if logMasses == nil {
		return exact{}, false
	}
	masses := symbolic.List(logMasses...)
	logZ := symbolic.Log(masses.Map(symbolic.Exp).Sum())
	shares := masses.Map(func(logMass symbolic.Expr) symbolic.Expr { return symbolic.Exp(symbolic.Sub(logMass, logZ)) })
	// A log-concave density has a mean logp within d of its peak.
	expected := symbolic.Sub(symbolic.Dot(shares, symbolic.List(peaks...)), symbolic.Num(float64(x.Size())))
	loss := symbolic.Sub(logZ, p.Model.LogP)
	e.Objective = objective.Mean(p, loss) // without a residual, since the Metric and the Scale are its own
	e.excess = objective.Mean(p, symbolic.Sub(expected, p.Model.LogP))
	e.blocks = newBlocks(p, terms, logZ)
	return e, true
}

func (e exact) isDefinite(theta []float64) bool {
	var root mat.Cholesky
	for k, entries := range symbolic.NewEvaluator(e.definite...).Run(e.layout.Values(theta)) {
		if !root.Factorize(mat.NewSymDense(e.definite[k].Axes[0].Size, entries)) {
			return false
		}
	}
	return true
}

func (e exact) Evaluate(ctx context.Context, theta, gradient []float64) (float64, error) {
	value, err := e.Objective.Evaluate(ctx, theta, gradient)
	if !e.isDefinite(theta) {
		value = math.NaN()
	}
	return value, err
}

// Hessian goes by blocks, unless each of their passes would read a stream again.
func (e exact) Hessian(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	if e.sample.Stream != nil {
		return e.Objective.Hessian(ctx, theta)
	}
	return e.blocks.hessian(ctx, e.sample, theta)
}

// Scale is 1/2 near the estimate, as for any likelihood, and farther away grows with the excess.
func (e exact) Scale(ctx context.Context, theta []float64) (float64, error) {
	excess, err := e.excess.Evaluate(ctx, theta, nil)
	if !float.Finite(excess) {
		excess = 0
	}
	return 0.5 + max(0, excess), err
}

// Metric takes Fisher's information from the rows' gradients. Their spread grows with the Scale where the model fits badly.
func (e exact) Metric(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	scale, err := e.Scale(ctx, theta)
	if err != nil {
		return nil, err
	}
	spread, err := e.Spread(ctx, theta)
	if err == nil {
		spread.ScaleSym(1/(4*scale), spread)
	}
	return spread, err
}

func (e exact) On(sample objective.Sample) objective.Objective {
	e.Objective, e.excess, e.sample = e.Objective.On(sample), e.excess.On(sample), sample
	return e
}

func (e exact) Traits() objective.Traits {
	return objective.Traits{Note: "maximum likelihood, from the integral of each component", Likelihood: true, Secant: true}
}
