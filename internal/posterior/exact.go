package posterior

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
	"msd/internal/transform"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

const (
	// exactChains are as many as other programs expect, though independent draws need none.
	exactChains = 4
	// The sampler takes over once the types have rejected maxRejected draws for each that they admit, after a fair trial.
	maxRejected, fairTrial = 10, 20
)

// isNormal reports whether the posterior is a normal, apart from the bounds of the parameters' types.
func (t *target) isNormal() bool {
	_, quadratic := t.loss.(objective.Linear)
	curved := func(slope symbolic.Tensor) bool {
		_, linear := symbolic.SeparateLinear(slope.Body)
		return slope.Body.Parametric && !linear
	}
	switches := func(n *symbolic.Node) bool { return n.Op == symbolic.OpWhere && n.Args[0].Parametric } // which a gradient may not show
	if t.Model.Prior != nil && slices.ContainsFunc(symbolic.Nodes(func(*symbolic.Node) bool { return true }, *t.Model.Prior), switches) {
		return false
	}
	return quadratic && !slices.ContainsFunc(t.slopes, curved) && !slices.ContainsFunc(t.Model.Params, func(p lang.Param) bool { return !p.Type.Convex })
}

// exact draws from a normal posterior, and rejects the draws that break a type. It returns nil for any other posterior.
func (t *target) exact(ctx context.Context, draws int) (*Posterior, error) {
	if !t.isNormal() {
		return nil, nil
	}
	centre, dim := t.chart.Centre(), t.chart.Dim()
	basis := mat.NewDense(dim, dim, nil) // θ = centre + basis · v
	for k := range dim {
		basis.SetCol(k, centre.Push(mat.Col(nil, k, t.root)))
	}
	at := func(v []float64) []float64 {
		return floats.AddTo(make([]float64, dim), centre.Theta, factor.Times(basis, v))
	}
	precision, slope, err := secants(func(v, gradient []float64) (_ float64, err error) {
		theta, ofLoss, ofPrior := at(v), make([]float64, dim), make([]float64, dim)
		t.logPrior(theta, ofPrior)
		if t.Calibration != None {
			floats.SubTo(gradient, v, factor.Times(basis.T(), ofPrior))
			return 0, nil
		}
		_, err = t.loss.Evaluate(ctx, theta, ofLoss)
		floats.Scale(t.Beta*t.Sample.Total(), ofLoss)
		copy(gradient, factor.Times(basis.T(), floats.SubTo(ofLoss, ofLoss, ofPrior)))
		return 0, err
	}, slices.Repeat([]float64{1}, dim))
	if err != nil {
		return nil, err
	}
	root := factor.Regular(precision)
	switch {
	case root == nil && slices.Min(t.bounds) == math.Inf(1):
		return nil, improper("in some direction neither the loss nor the prior falls off")
	case root == nil:
		return nil, nil
	}
	mean := root.Solve(slope)
	floats.Scale(-1, mean)

	random, noise, rejected := rand.New(rand.NewPCG(t.Seed, 0)), make([]float64, dim), 0
	var thetas [][]float64
	for len(thetas) < (draws+exactChains-1)/exactChains*exactChains && ctx.Err() == nil {
		for k := range noise {
			noise[k] = random.NormFloat64()
		}
		theta := at(floats.AddTo(noise, mean, root.Colour(noise)))
		if transform.Inside(t.Model.Params, t.Layout, theta) {
			thetas = append(thetas, theta)
			continue
		}
		rejected++
		if rejected > maxRejected*(len(thetas)+fairTrial) {
			return nil, nil
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	result := t.summarise(thetas, exactChains)
	result.Exact = true
	if t.Calibration != None {
		result.Calibration = Curvature // A quadratic that is stretched is still a quadratic.
	}
	if rejected == 0 {
		result.setNormal(at(mean), transform.Congruent(root.Inverse(), func(v []float64) []float64 { return factor.Times(basis, v) }))
	}
	return result, nil
}
