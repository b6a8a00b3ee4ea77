package noisy

import (
	"context"
	"math/rand/v2"

	"msd/lang"
	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/symbolic"
)

// sliced is sliced score matching with reduced variance (Song, Garg, Shi and Ermon, 2019). For a vector v of random signs,
// vᵀAv has the mean tr A. So one derivative along v stands in for the divergence in diffusion score matching,
// and the mean of the loss is exactly that method's, on every domain.
var sliced = objective.Estimator{
	Name: "sliced", Stein: true, UsesDiffusion: true, Objective: buildSliced,
	Doc: "Sliced score matching: dsm with one derivative along random signs in place of the divergence. For hundreds of dimensions.",
	Formulas: objective.Formulas{Notation: func(*lang.Model) objective.Notation {
		return objective.Notation{
			Text:   "‖$mᵀ$s‖² + 2 vᵀ∇($m $mᵀ$s) v",
			LaTeX:  `\lVert $m^{\top} $s \rVert^{2} + 2\,v^{\top} \nabla \left($m $m^{\top} $s\right) v`,
			Remark: "Each row has its own vector v of random signs.",
		}
	}},
}

func buildSliced(_ context.Context, p *objective.Problem) (objective.Objective, error) {
	op := stein.NewOperator(p.Model, true)
	signs := newNoise(p, func(random *rand.Rand) float64 { return float64(2*random.IntN(2) - 1) })
	along := symbolic.Tangent(map[string]symbolic.Tensor{op.X.Name: signs.Tensor()})
	residual := op.Residual()
	slice := along(symbolic.Dot(signs.Tensor().Vector(), op.Flux()))
	return newMean(p, signs, symbolic.Add(symbolic.Dot(residual, residual), symbolic.Scale(2, slice)), residual, "")
}
