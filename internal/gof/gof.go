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

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/internal/dksd"
	"msd/runtime/objective"
	"msd/runtime/stein"
)

const (
	maxReplicates = 999
	maxRows       = 2000 // in one replicate
)

// A Test is a model and its data, at values of the parameters.
type Test struct {
	Problem     *objective.Problem
	Theta       []float64
	Operator    stein.Operator
	Discrepancy objective.Objective // dksd's for the Operator, as a U-statistic
	Statistic   float64             // its value at Theta
}

// A Result is the outcome of a test.
type Result struct {
	PValue     float64
	Replicates int
	Warnings   []string
}

// Run returns the p-value. The fitting is nil for parameters that were not chosen by looking at the data.
func (t Test) Run(ctx context.Context, fitting *Fitting) (*Result, error) {
	if fitting == nil {
		return t.wild(ctx)
	}
	return t.parametric(ctx, *fitting)
}

// wild is the wild bootstrap, in which each replicate is Σ wᵢ wⱼ k⁰(xᵢ, xⱼ) over i ≠ j, for random signs w.
func (t Test) wild(ctx context.Context) (*Result, error) {
	part := *t.Problem
	part.Sample = objective.Sample{Rows: part.Sample.Observations(maxRows, part.Seed)}
	gram, err := dksd.NewGram(ctx, &part, t.Operator, t.Theta)
	if err != nil {
		return nil, err
	}
	const batch = maxReplicates / 3
	signs, random := codegen.NewBlock(batch, part.Sample.N), rand.New(rand.NewPCG(part.Seed, 2))
	// A replicate that flips no sign, or all, must count as reaching the statistic in spite of rounding.
	limit := t.Statistic * t.Problem.Sample.Count() * float64(part.Sample.N-1)
	limit -= 1e-6 * math.Abs(limit)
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
	return &Result{PValue: float64(reached+1) / (maxReplicates + 1), Replicates: maxReplicates}, nil
}
