// Package contrastive provides the estimators that take no derivative in x: contrastive divergence,
// minimum probability flow and, in fisher.go, the discrete Fisher divergence.
//
// The first two compare each row x with its neighbours x′ through Δ = log p(x′) - log p(x), in which the
// normalising constant cancels, and minimise the mean of some f(Δ). If being a neighbour is
// mutual and f′(Δ) = f′(-Δ) exp(Δ), detailed balance makes the expected gradient vanish at
// the truth. Neither integrates by parts, so kinks, jumps and boundaries do no harm.
package contrastive

import (
	"context"
	"math"

	"msd/lang"
	"msd/plugin"
	"msd/runtime/objective"
	"msd/symbolic"
)

// Divergence is the estimator cd.
var Divergence = objective.Estimator{
	Name: "cd", Objective: divergence.objective,
	Doc: "Contrastive divergence: one step of a Markov chain from each row, with the expected update taken exactly.",
}

// Plugins returns the estimators cd, mpf and dfd.
func Plugins() []plugin.Plugin {
	return []plugin.Plugin{
		Divergence,
		objective.Estimator{
			Name: "mpf", Objective: flow.objective, Default: offerForDiscrete,
			Doc: "Minimum probability flow: the rate at which probability leaves the rows for their neighbours.",
		},
		objective.Estimator{
			Name: "dfd", Objective: fisherObjective, Formulas: objective.Formulas{Notation: fisherNotation},
			Doc: "Discrete Fisher divergence: score matching for discrete data, with ratios of probabilities for derivatives.",
		},
	}
}

func offerForDiscrete(model *lang.Model) (rank int, reason string) {
	if !model.Data.Space.Discrete {
		return 0, ""
	}
	return 10, "the data are discrete"
}

// A contrast is a loss for each pair of a row and a neighbour.
type contrast struct {
	loss func(delta symbolic.Expr) symbolic.Expr
	// residual is 0 at Δ = 0, and the square of its slope is about half of the loss's curvature.
	residual func(delta symbolic.Expr) symbolic.Expr
	// reach is the typical distance to a neighbour, in standard deviations of the data.
	reach float64
}

// divergence is CD-1 for the chain that proposes a neighbour and moves with probability sigmoid(Δ).
// The expected update, -sigmoid(Δ) ∇Δ, is minus the gradient of softplus(Δ), so its fixed point is
// a minimum that needs no simulation. With single flips the chain is a Gibbs sampler.
var divergence = contrast{
	loss: symbolic.Softplus,
	residual: func(delta symbolic.Expr) symbolic.Expr {
		// Far from the fit the loss is nearly |Δ|, and a curvature of 1 / |Δ| keeps steps in proportion.
		return symbolic.Scale(math.Sqrt(0.125), symbolic.Mul(delta, symbolic.Pow(symbolic.Add(symbolic.Num(1), symbolic.Pow(delta, 2)), -0.25)))
	},
	reach: 1.5,
}

// flow is the rate exp(Δ / 2).
var flow = contrast{
	loss: func(delta symbolic.Expr) symbolic.Expr { return tamedExp.Of(symbolic.Scale(0.5, delta)) },
	residual: func(delta symbolic.Expr) symbolic.Expr {
		return symbolic.Scale(math.Sqrt2, symbolic.Sub(tamedRoot.Of(symbolic.Scale(0.5, delta)), symbolic.Num(1)))
	},
	reach: 1,
}

// knee is where exp gives way to its tangent, so that a poor start does not overflow.
// A mean flow is below 1 at its minimum, so no term is that large there.
var knee = symbolic.Num(30)

// The tamed functions are primitives, so that their branches stay out of the derivatives of Δ.
var (
	cappedExp = &symbolic.Primitive{
		Name: "capped exp", Arity: 1, NonNegative: true,
		Expand: func(t []symbolic.Expr) symbolic.Expr { return symbolic.Exp(symbolic.Min(t[0], knee)) },
		Derivative: func(t []symbolic.Expr, _ int) symbolic.Expr {
			return symbolic.Where(symbolic.Less(t[0], knee), symbolic.Exp(t[0]), symbolic.Num(0))
		},
	}
	tamedExp = &symbolic.Primitive{
		Name: "tamed exp", Arity: 1, NonNegative: true,
		Expand:     func(t []symbolic.Expr) symbolic.Expr { return symbolic.Mul(cappedExp.Of(t[0]), tangentFactor(t[0])) },
		Derivative: func(t []symbolic.Expr, _ int) symbolic.Expr { return cappedExp.Of(t[0]) },
	}
	// tamedRoot is the root of tamedExp.
	tamedRoot = &symbolic.Primitive{
		Name: "tamed root", Arity: 1, NonNegative: true,
		Expand: func(t []symbolic.Expr) symbolic.Expr { return symbolic.Sqrt(tamedExp.Of(t[0])) },
		Derivative: func(t []symbolic.Expr, _ int) symbolic.Expr {
			return symbolic.Scale(0.5, symbolic.Sqrt(symbolic.Div(cappedExp.Of(t[0]), tangentFactor(t[0]))))
		},
	}
)

func tangentFactor(t symbolic.Expr) symbolic.Expr {
	return symbolic.Add(symbolic.Num(1), symbolic.Max(symbolic.Sub(t, knee), symbolic.Num(0)))
}

func (c contrast) objective(_ context.Context, p *objective.Problem) (objective.Objective, error) {
	around, err := findNeighbours(p, c.reach)
	if err != nil {
		return nil, err
	}
	share := 1 / float64(len(around)*around[0].delta.Size())
	var losses []symbolic.Expr
	var residuals []symbolic.Tensor
	for _, n := range around {
		losses = append(losses, n.each(c.loss).Sum())
		residuals = append(residuals, n.each(func(delta symbolic.Expr) symbolic.Expr { return symbolic.Scale(math.Sqrt(share), c.residual(delta)) }))
	}
	obj := c.withBlocks(mean(p, symbolic.Scale(share, symbolic.Add(losses...)), residuals...), p, around, share)
	if crossFits(p) {
		return crossFitted{obj, p.Sample.Pilot().Thinning}.On(p.Sample), nil
	}
	return obj, nil
}

// mean returns the mean of a loss. It is infinite at parameters whose support leaves out a row.
func mean(p *objective.Problem, loss symbolic.Expr, residuals ...symbolic.Tensor) objective.Objective {
	if p.Model.SupportMoves() {
		loss = symbolic.Where(p.Model.InSupport(), loss, symbolic.Num(math.Inf(1)))
	}
	return objective.Mean(p, loss, residuals...)
}
