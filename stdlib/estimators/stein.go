// Package estimators registers the four minimum Stein discrepancy methods.
package estimators

import (
	"context"

	"msd/internal/dksd"
	"msd/lang"
	"msd/plugin"
	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/symbolic"
)

// Plugins returns sm, dsm, ksd and dksd.
func Plugins() []plugin.Plugin {
	dsm := matching("dsm", "Diffusion score matching, with the model's diffusion.", true)
	dsm.Default = offerMatching
	dksd := discrepancy("dksd", "Diffusion kernel Stein discrepancy, with the model's diffusion.", true)
	dksd.Default = offerDiscrepancy
	return []plugin.Plugin{
		matching("sm", "Score matching, with the domain's own diffusion.", false), dsm,
		discrepancy("ksd", "Kernel Stein discrepancy, with the domain's own diffusion.", false), dksd,
	}
}

// Score matching is offered first, since it takes linear time. A kernel method is valid for more models.
const matchingRank, discrepancyRank = 20, 10

func offerMatching(model *lang.Model) (rank int, reason string) {
	if model.Data.Space.Discrete || model.HasKernel {
		return 0, ""
	}
	return matchingRank, ""
}

func offerDiscrepancy(model *lang.Model) (rank int, reason string) {
	switch {
	case model.Data.Space.Discrete:
		return 0, ""
	case model.HasKernel:
		return discrepancyRank, "the model has a kernel"
	}
	return discrepancyRank, ""
}

func matching(name, doc string, diffusion bool) objective.Estimator {
	return objective.Estimator{
		Name: name, Doc: doc, Stein: true, UsesDiffusion: diffusion,
		Formulas: objective.Formulas{
			Notation: stein.MatchingNotation,
			Loss:     func(model *lang.Model) symbolic.Expr { return stein.NewOperator(model, diffusion).Loss() },
		},
		Objective: func(ctx context.Context, p *objective.Problem) (objective.Objective, error) {
			return stein.ScoreMatching(ctx, p, stein.NewOperator(p.Model, diffusion))
		},
	}
}

func discrepancy(name, doc string, diffusion bool) objective.Estimator {
	return objective.Estimator{
		Name: name, Doc: doc, Stein: true, UsesKernel: true, UsesDiffusion: diffusion,
		Formulas: objective.Formulas{
			Notation: dksd.Notation,
			Pairs: func(p *objective.Problem) (objective.PairKernel, error) {
				return dksd.PairKernel(p, stein.NewOperator(p.Model, diffusion))
			},
		},
		Objective: func(ctx context.Context, p *objective.Problem) (objective.Objective, error) {
			if err := dksd.Admit(name, p); err != nil {
				return nil, err
			}
			return dksd.New(ctx, p, stein.NewOperator(p.Model, diffusion))
		},
	}
}
