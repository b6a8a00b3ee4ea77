// Package estimators registers the four minimum Stein discrepancy methods.
package estimators

import (
	"context"

	"msd/internal/dksd"
	"msd/plugin"
	"msd/runtime/objective"
	"msd/runtime/stein"
)

// Plugins returns sm, dsm, ksd and dksd.
func Plugins() []plugin.Plugin {
	return []plugin.Plugin{
		method("sm", "Score matching, with the domain's own diffusion.", false, false),
		method("dsm", "Diffusion score matching, with the model's diffusion.", false, true),
		method("ksd", "Kernel Stein discrepancy, with the domain's own diffusion.", true, false),
		method("dksd", "Diffusion kernel Stein discrepancy, with the model's diffusion.", true, true),
	}
}

func method(name, doc string, kernel, diffusion bool) objective.Estimator {
	build := stein.ScoreMatching
	if kernel {
		build = dksd.New
	}
	return objective.Estimator{
		Name: name, Doc: doc, Stein: true, UsesKernel: kernel, UsesDiffusion: diffusion,
		Objective: func(ctx context.Context, p *objective.Problem) (objective.Objective, error) {
			return build(ctx, p, stein.NewOperator(p.Model, diffusion))
		},
	}
}
