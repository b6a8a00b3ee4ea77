package posterior

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
	"msd/internal/fit"
	"msd/internal/mcmc"
	"msd/internal/penalty"
	"msd/internal/transform"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// reach bounds a coordinate that is a logarithm: a factor of 5e8 from the centre, well before the loss overflows.
const reach = 20

// A target is a posterior in coordinates v. Those of the parameters' chart are u = root · v.
type target struct {
	Posterior
	loss   objective.Objective // D, with any penalty
	prior  *symbolic.Evaluator // its value, then its gradient by each parameter
	mutex  sync.Mutex          // guards prior
	slopes []symbolic.Tensor   // that gradient

	chart  *transform.Chart // centred on the estimate, or else on the start
	bounds []float64        // of each |u|

	// If whitened, root is that of the estimate's covariance, and otherwise the identity.
	root     *mat.Dense
	whitened bool
	// The loss is read at u = stretch · v. It is root unless the loss is calibrated.
	stretch *mat.Dense
}

func newTarget(found *fit.Fit, beta float64) *target {
	t := &target{Posterior: Posterior{Plan: found.Plan, Beta: beta, Calibration: None}}
	t.loss = penalty.Add(t.Objective, t.Layout, t.Model.Penalty)
	prior := symbolic.Num(0)
	if t.Model.Prior != nil {
		prior = *t.Model.Prior
	}
	t.slopes = symbolic.Gradient(prior, t.Layout.Vars...)
	t.prior = symbolic.NewEvaluator(append([]symbolic.Tensor{symbolic.Scalar(prior)}, t.slopes...)...)
	centre := t.Start()
	if found.Search.Converged() {
		centre = found.Search.Theta
	}
	t.chart = transform.New(t.Model.Params, t.Layout, centre)
	for k := range t.chart.Dim() {
		kind, bound := t.typeOf(k), math.Inf(1)
		if kind.Period > 0 {
			bound = kind.Period
		} else if kind.Unitless && !kind.Compact {
			bound = reach
		}
		t.bounds = append(t.bounds, bound)
	}
	t.root = t.covarianceRoot(found)
	t.whitened = t.root != nil
	if !t.whitened {
		t.root = mat.DenseCopyOf(mat.NewDiagDense(t.chart.Dim(), slices.Repeat([]float64{1}, t.chart.Dim())))
	}
	t.stretch = t.root
	return t
}

// typeOf returns the type of the parameter that a coordinate moves.
func (t *target) typeOf(coordinate int) lang.Type {
	return t.Model.Params[t.Layout.Owner(t.chart.Position(coordinate))].Type
}

// unwind spreads each angle over two turns, with the weight cos²(πu / 2 period). The two weights of a direction add up to 1,
// and they fall smoothly to 0, so the chains meet no wall. It returns their logarithm, and adds its gradient.
func (t *target) unwind(u, gradient []float64) (logWeight float64) {
	for k := range u {
		period := t.typeOf(k).Period
		if period > 0 {
			rate := math.Pi / (2 * period)
			logWeight += 2 * math.Log(math.Cos(rate*u[k]))
			gradient[k] -= 2 * rate * math.Tan(rate*u[k])
		}
	}
	return logWeight
}

// logPrior returns the prior at theta, with any angles between -π and π, and fills its gradient.
func (t *target) logPrior(theta, gradient []float64) float64 {
	theta = slices.Clone(theta)
	transform.Wrap(t.Model.Params, t.Layout, theta)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	results := t.prior.Run(t.Layout.Values(theta))
	t.Layout.Fold(gradient, results[1:])
	return results[0][0]
}

// A loss is what a posterior takes from the data, as a function of v. It fills its gradient.
type loss = mcmc.Function

// normalLoss is that of a standard normal.
func normalLoss(v, gradient []float64) (float64, error) {
	copy(gradient, v)
	return floats.Dot(v, v) / 2, nil
}

// dataLoss returns β n D.
func (t *target) dataLoss(ctx context.Context, beta float64) loss {
	weight := beta * t.Sample.Total()
	return func(v, gradient []float64) (float64, error) {
		point, slope := t.chart.At(factor.Times(t.stretch, v)), make([]float64, t.Layout.Size())
		value, err := t.loss.Evaluate(ctx, point.Theta, slope)
		floats.ScaleTo(gradient, weight, factor.Times(t.stretch.T(), point.Pull(slope)))
		return weight * value, err
	}
}

// logDensity returns that of v: the prior, plus the logarithm of the chart's volume, less the loss.
func (t *target) logDensity(l loss) mcmc.Function {
	return func(v, gradient []float64) (float64, error) {
		u := factor.Times(t.root, v)
		for k, bound := range t.bounds {
			if !(math.Abs(u[k]) <= bound) {
				return math.Inf(-1), nil
			}
		}
		point, byTheta := t.chart.At(u), make([]float64, t.Layout.Size())
		prior := t.logPrior(point.Theta, byTheta)
		volume, byU := point.LogVolume()
		volume += t.unwind(u, byU)
		floats.Add(byU, point.Pull(byTheta))
		value, err := l(v, gradient)
		floats.SubTo(gradient, factor.Times(t.root.T(), byU), gradient)
		return prior + volume - value, err
	}
}
