package gof

import (
	"context"
	"errors"
	"iter"
	"math"

	"msd/codegen"
	"msd/diag"
	"msd/internal/fit"
	"msd/internal/mcmc"
	"msd/internal/parallel"
	"msd/runtime/objective"
)

// enough is the number of replicates that must reach the statistic for the test to stop early.
// The p-value of this rule, Besag and Clifford's, is exact.
const enough = 20

// A bootstrap makes replicates of a test with estimated parameters.
type bootstrap struct {
	test
	estimate fit.Estimate
	rows     codegen.Rows // whose covariates every replicate keeps
	mixed    bool         // whether all the draws so far came from chains that agree
}

// fitted tests an estimate by the parametric bootstrap: each replicate is drawn from the fitted model, and fitted in the same way.
// Each statistic is divided by the size of one row's term, so that an error in a fitted scale hardly moves their distribution.
//
// Projecting the wild bootstrap off the parameters' directions would be cheaper, but those hold most of
// the statistic's variance, and terms of second order dominate the rest unless rows far outnumber parameters.
func fitted(ctx context.Context, estimate fit.Estimate) (*Result, error) {
	const spareFailures, failuresEach = 50, 3 // for each replicate that is fitted
	t, err := newTest(ctx, estimate.Input, estimate.Search.Theta)
	if err != nil {
		return nil, err
	}
	b := &bootstrap{test: t, estimate: estimate, rows: t.Sample.Observations(maxRows, t.Seed), mixed: true}
	unit, err := t.Objective.On(objective.Sample{Rows: b.rows}).Scale(ctx, t.theta)
	if err != nil {
		return nil, err
	}
	if !(unit > 0) || math.IsInf(unit, 0) {
		return nil, errors.New("the Stein kernel of a row with itself is 0 or not finite, so there is no p-value: use a smoother logp or kernel")
	}
	limit := t.statistic / unit * t.Sample.Count() / float64(b.rows.N)
	result, reached, failed := t.result(), 0, 0
	result.Method = estimate.Name
	for value, err := range b.replicates(ctx) {
		switch {
		case err != nil:
			return nil, err
		case math.IsNaN(value): // The data's own fit succeeded, so it is compared with the replicates whose fit does.
			failed++
		case value >= limit:
			reached++
			result.Replicates++
		default:
			result.Replicates++
		}
		if failed > spareFailures+failuresEach*result.Replicates {
			return nil, diag.Errorf("most samples from the fitted model cannot be fitted, so there is no p-value: give more rows, or try another %v", diag.Option("method"))
		}
		if reached == enough || result.Replicates == b.wanted() {
			break
		}
	}
	result.PValue = float64(reached+1) / float64(result.Replicates+1)
	if reached == enough {
		result.PValue = enough / float64(result.Replicates)
	}
	if !b.mixed {
		result.Warnings = append(result.Warnings, diag.Errorf("the p-value may be wrong, because draws from the fitted model mix poorly: sample from it to see how"))
	}
	return result, nil
}

// wanted returns the number of replicates, which is smaller where each is costly.
func (b *bootstrap) wanted() int {
	const fewReplicates, manyNumbers, manyParameters = 199, 2 * maxRows, 20
	if b.rows.N*b.Model.Data.Size() > manyNumbers || len(b.theta) > manyParameters {
		return fewReplicates
	}
	return maxReplicates
}

// replicates yields statistics without end. It draws for ever more of them at a time, since most tests stop early.
func (b *bootstrap) replicates(ctx context.Context) iter.Seq2[float64, error] {
	const firstDraws, growth, maxNumbers, together = 63, 3, 1 << 24, 8
	return func(yield func(float64, error) bool) {
		for round, done := 0, 0; ; round++ {
			count := min(max(firstDraws, growth*done), max(together, b.wanted()-done), max(1, maxNumbers/(b.rows.N*b.Model.Data.Size())))
			draws, err := b.draw(ctx, count, round)
			for first := 0; first < count; first += together {
				values := make([]float64, min(together, count-first))
				if err == nil {
					err = parallel.For(ctx, len(values), func(k int) (err error) {
						values[k], err = b.replicate(ctx, draws, first+k)
						return err
					})
				}
				for _, value := range values {
					if !yield(value, err) {
						return
					}
				}
			}
			done += count
		}
	}
}

// draw returns columns with count draws for each row in turn.
func (b *bootstrap) draw(ctx context.Context, count, round int) ([][]float64, error) {
	given := codegen.Rows{N: count * b.rows.N}
	if len(b.Model.Given) > 0 {
		repeats := make([]int, given.N)
		for k := range repeats {
			repeats[k] = k / count
		}
		given = b.rows.Pick(repeats)
	}
	draws, err := mcmc.Sample(ctx, b.Model, mcmc.Request{Values: b.Layout.Values(b.theta), Given: given, Seed: b.Seed + uint64(round+1)<<32})
	if err != nil {
		return nil, err
	}
	b.mixed = b.mixed && draws.Mixed
	return draws.Columns, nil
}

// replicate returns the statistic, in its unit, of the k-th sample among the draws, or NaN if it cannot be fitted.
// A sample takes draws that lie far apart, so that they are independent.
func (b *bootstrap) replicate(ctx context.Context, draws [][]float64, k int) (float64, error) {
	count, x := len(draws[0])/b.rows.N, codegen.NewColumns(len(draws), b.rows.N)
	for j, column := range x {
		for row := range column {
			column[row] = draws[j][row*count+k]
		}
	}
	sample := objective.Sample{Rows: b.rows.Slice(0, b.rows.N)}
	sample.Columns[b.Model.Data.Name] = x
	theta, err := b.estimate.Repeat(ctx, sample)
	if theta == nil {
		return math.NaN(), err
	}
	discrepancy := b.Objective.On(sample)
	statistic, err := discrepancy.Evaluate(ctx, theta, nil)
	if err != nil {
		return math.NaN(), err
	}
	unit, err := discrepancy.Scale(ctx, theta)
	return statistic / unit, err
}
