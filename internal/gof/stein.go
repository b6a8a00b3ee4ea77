package gof

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/internal/dksd"
	"msd/internal/fit"
	"msd/internal/mcmc"
	"msd/internal/value"
	"msd/runtime/objective"
	"msd/runtime/stein"
)

// discrepancy is the statistic, as a method whose conditions can be checked.
var discrepancy = objective.Estimator{
	Name: "the test", Stein: true, UsesKernel: true, UsesDiffusion: true,
	Objective: func(ctx context.Context, p *objective.Problem) (objective.Objective, error) {
		return dksd.New(ctx, p, stein.NewOperator(p.Model, true))
	},
}

// A steinTest holds the U-statistic of the diffusion kernel Stein discrepancy, whose mean is 0 if
// the model is right and positive if not. Under the model, n times the statistic has a limiting
// distribution, so replicates of a few thousand rows serve for a sample of any size.
type steinTest struct {
	fit.Plan
	theta     []float64
	statistic float64
}

// newSteinTest returns nil where the Stein identity fails, unless the file asks for it by a kernel or a diffusion.
func newSteinTest(ctx context.Context, h hypothesis) (*steinTest, error) {
	if h.Model.Data.Space.Discrete || h.Sample.Observed() < 2 {
		return nil, nil
	}
	asked := h.Model.HasKernel || h.Model.Diffusion != nil
	invalid := func(reason error) (*steinTest, error) {
		if asked {
			return nil, reason
		}
		return nil, nil
	}
	input := h.Changed(func(p *objective.Problem) {
		p.Statistic, p.Model = objective.U, new(*p.Model)
		p.Model.Penalty = nil
		if !asked {
			removeUnits(p)
			p.CovariateAxes = maxAxes // since each replicate pays for each of them in every pair
		}
	})
	method, err := fit.Check(input.With(discrepancy))
	if err != nil {
		return invalid(err)
	}
	plan, err := fit.Build(ctx, method)
	if err != nil {
		return nil, err
	}
	statistic, plan, err := plan.Evaluate(ctx, h.theta, nil)
	if err != nil {
		return nil, err
	}
	warnings, err := plan.CheckAt(h.theta)
	if err != nil {
		return invalid(err)
	}
	plan.Warnings = slices.Concat(plan.Warnings, warnings)
	return &steinTest{plan, h.theta, statistic}, nil
}

func (t *steinTest) run(ctx context.Context, s *simulator, first mcmc.Replicates) (*Part, error) {
	if s.grouping != nil {
		return t.flipped(ctx, s, first)
	}
	if s.estimate == nil {
		return t.wild(ctx)
	}
	return t.parametric(ctx, s, first)
}

// wild tests values that were not chosen by looking at the data, by the wild bootstrap.
// Each replicate is Σ wᵢ wⱼ k⁰(xᵢ, xⱼ) over i ≠ j, for random signs w.
func (t *steinTest) wild(ctx context.Context) (*Part, error) {
	const (
		batch    = maxReplicates / 9
		rounding = 1e-6 // A replicate that flips no sign, or all, must count as reaching the statistic.
	)
	few := *t.Problem
	few.Sample = objective.Sample{Rows: few.Sample.Observations(maxRows, few.Seed)}
	gram, err := dksd.NewGram(ctx, &few, stein.NewOperator(t.Model, true), t.theta)
	if err != nil {
		return nil, err
	}
	signs, random := codegen.NewBlock(batch, few.Sample.N), rand.New(rand.NewPCG(few.Seed, 2))
	limit := t.statistic * t.Sample.Count() * float64(few.Sample.N-1)
	limit -= rounding * math.Abs(limit)
	part := &Part{Statistic: value.Real(t.statistic)}
	for range maxReplicates / batch {
		for k := range signs.Data {
			signs.Data[k] = float64(2*random.IntN(2) - 1)
		}
		sums, err := gram.Apply(ctx, signs)
		if err != nil {
			return nil, err
		}
		w := codegen.RowsOf(signs)
		for r, sum := range codegen.RowsOf(sums) {
			if part.add(floats.Dot(w[r], sum) >= limit) {
				return part, nil
			}
		}
	}
	return part, nil
}
