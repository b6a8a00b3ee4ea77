// Package gof is the kernel Stein test of goodness of fit.
//
// The statistic is the U-statistic of the diffusion kernel Stein discrepancy, whose mean is 0 if
// the model is right and positive if not. Under the model, n times the statistic has a limiting
// distribution, so replicates of a few thousand rows serve for a sample of any size.
package gof

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/diag"
	"msd/internal/dksd"
	"msd/internal/fit"
	"msd/internal/value"
	"msd/runtime/objective"
	"msd/runtime/stein"
)

const (
	maxReplicates = 999
	maxRows       = 2000 // in one replicate
)

// discrepancy is the statistic, as a method whose conditions can be checked.
var discrepancy = objective.Estimator{
	Name: "the test", Stein: true, UsesKernel: true, UsesDiffusion: true,
	Objective: func(ctx context.Context, p *objective.Problem) (objective.Objective, error) {
		return dksd.New(ctx, p, stein.NewOperator(p.Model, true))
	},
}

// A Result is the outcome of a test.
type Result struct {
	Input  fit.Input
	Method string // that estimated the parameters, or empty if they were given
	Theta  []float64

	Statistic, PValue float64
	Replicates        int
	Warnings          []*diag.Message
}

// A test is the discrepancy at values of the parameters.
type test struct {
	fit.Plan
	theta     []float64
	statistic float64
}

// Run tests the model at the given values, or for nil values at those that a fit finds.
func Run(ctx context.Context, request fit.Request, at value.Values) (*Result, error) {
	request.Options.StdErr, request.Options.Stream = fit.No, fit.No
	input, err := fit.Read(ctx, request)
	if err != nil {
		return nil, err
	}
	x := input.Model.Data
	if x.Space.Discrete {
		return nil, x.Span.Errorf("the test takes derivatives in %s, which %s data do not have", x.Name, x.Space.Name)
	}
	if at != nil || input.Layout.Size() == 0 {
		return fixed(ctx, input, at)
	}
	plan, err := fit.Prepare(ctx, input)
	if err != nil {
		return nil, err
	}
	found, err := fit.Run(ctx, plan)
	if err != nil {
		return nil, err
	}
	if err := found.Err(); err != nil {
		return nil, err
	}
	return fitted(ctx, found.Estimate)
}

// fixed tests values that were not chosen by looking at the data, by the wild bootstrap.
// Each replicate is Σ wᵢ wⱼ k⁰(xᵢ, xⱼ) over i ≠ j, for random signs w.
func fixed(ctx context.Context, input fit.Input, at value.Values) (*Result, error) {
	const (
		batch    = maxReplicates / 3
		rounding = 1e-6 // A replicate that flips no sign, or all, must count as reaching the statistic.
	)
	theta, err := value.Pack(input.Model, at)
	if err != nil {
		return nil, err
	}
	t, err := newTest(ctx, input, theta)
	if err != nil {
		return nil, err
	}
	part := *t.Problem
	part.Sample = objective.Sample{Rows: part.Sample.Observations(maxRows, part.Seed)}
	gram, err := dksd.NewGram(ctx, &part, stein.NewOperator(t.Model, true), theta)
	if err != nil {
		return nil, err
	}
	signs, random := codegen.NewBlock(batch, part.Sample.N), rand.New(rand.NewPCG(part.Seed, 2))
	limit := t.statistic * t.Sample.Count() * float64(part.Sample.N-1)
	limit -= rounding * math.Abs(limit)
	reached := 0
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
			if floats.Dot(w[r], sum) >= limit {
				reached++
			}
		}
	}
	result := t.result()
	result.PValue, result.Replicates = float64(reached+1)/(maxReplicates+1), maxReplicates
	return result, nil
}

func (t test) result() *Result {
	return &Result{Input: t.Input, Theta: t.theta, Statistic: t.statistic, Warnings: t.Warnings}
}

func newTest(ctx context.Context, input fit.Input, theta []float64) (test, error) {
	input = input.Changed(func(p *objective.Problem) {
		p.Statistic, p.Model = objective.U, new(*p.Model)
		p.Model.Penalty = nil
	})
	method, err := fit.Check(input.With(discrepancy))
	if err != nil {
		return test{}, err
	}
	plan, err := fit.Build(ctx, method)
	if err != nil {
		return test{}, err
	}
	statistic, plan, err := plan.Evaluate(ctx, theta, nil)
	if err != nil {
		return test{}, err
	}
	warnings, err := plan.CheckAt(theta)
	plan.Warnings = slices.Concat(plan.Warnings, warnings)
	plan.Options.Stagef("bootstrap")
	return test{plan, theta, statistic}, err
}
