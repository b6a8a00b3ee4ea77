package msd

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"msd/internal/basis"
	"msd/internal/sparse"
	"msd/internal/validity"
	"msd/runtime/objective"
	"msd/runtime/solve"
	"msd/stdlib/optimizers"
)

func (p *Problem) searchOptions() (solve.Options, error) {
	optimizer, err := find[solve.Optimizer](p.source.registry, cmp.Or(p.options.Optimizer, optimizers.Default))
	steps := 0
	return solve.Options{
		Optimizer: optimizer, Named: p.options.Optimizer != "", Estimator: p.Estimator,
		Batch: p.options.Batch, Rate: p.options.Step, Rough: p.rough, Count: p.Count(),
		Progress: func(step solve.Step) {
			steps++
			p.options.report(Event{Stage: fmt.Sprintf("step %d, objective %.7g", steps, step.Value)})
		},
	}, err
}

func (p *Problem) minimise(ctx context.Context) (*search, error) {
	options, err := p.searchOptions()
	if err != nil {
		return nil, err
	}
	p.options.report(Event{Stage: "fitting"})
	if p.options.Path != "" {
		result, err := p.follow(ctx, options)
		return &search{problem: p.Problem, objective: p.Objective, result: result}, err
	}
	s := &search{problem: p.Problem, objective: p.Objective, change: basis.Find(p.Problem)}
	if s.change != nil {
		s.problem = new(*p.Problem)
		s.problem.Model = s.change.Model
		if s.objective, err = p.Estimator.Objective(ctx, s.problem); err != nil {
			return nil, err
		}
	}
	s.result, err = sparse.Minimise(ctx, s.problem, s.objective, options)
	return s, err
}

// A search is a minimisation in the parameters that suit it, which need not be the declared ones.
type search struct {
	problem    *objective.Problem
	objective  objective.Objective
	change     *basis.Change // nil if they are
	result     *solve.Result
	smoothness validity.Smoothness // at the result
}

// declared returns the result in the declared parameters.
func (s *search) declared() *solve.Result {
	if s.change == nil {
		return s.result
	}
	result := *s.result
	result.Theta, result.Hessian, result.Path = s.change.Declared(result.Theta), nil, slices.Clone(result.Path)
	for k, step := range result.Path {
		result.Path[k].Theta = s.change.Declared(step.Theta)
	}
	return &result
}
