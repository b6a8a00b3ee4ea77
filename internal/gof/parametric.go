package gof

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/internal/basis"
	"msd/internal/mcmc"
	"msd/internal/parallel"
	"msd/internal/sparse"
	"msd/runtime/objective"
	"msd/runtime/solve"
)

// enough is the number of replicates that must reach the statistic for the test to stop early.
// The p-value of this rule, Besag and Clifford's, is exact.
const enough = 20

// A Fitting is how the parameters were estimated.
type Fitting struct {
	Objective objective.Objective
	Options   solve.Options
}

// parametric is the parametric bootstrap: each replicate is drawn from the fitted model, and fitted in the same way.
// Each statistic is divided by the size of one row's term, so that an error in a fitted scale hardly moves their distribution.
//
// Projecting the wild bootstrap off the parameters' directions would be cheaper, but those hold most of
// the statistic's variance, and terms of second order dominate the rest unless rows far outnumber parameters.
func (t Test) parametric(ctx context.Context, fitting Fitting) (*Result, error) {
	b, err := t.newBootstrap(ctx, fitting)
	if err != nil {
		return nil, err
	}
	unit, err := t.Discrepancy.On(objective.Sample{Rows: b.rows}).Scale(ctx, t.Theta)
	if err != nil {
		return nil, err
	}
	if !(unit > 0) || math.IsInf(unit, 0) {
		return nil, errors.New("the Stein kernel of a row with itself is 0 or not finite, so there is no p-value: use a smoother logp or kernel")
	}
	result, limit, reached, failed := &Result{}, t.Statistic/unit*t.Problem.Sample.Count()/float64(b.rows.N), 0, 0
	for round := 0; result.Replicates < b.replicates; round++ {
		count := min(max(63, 3*result.Replicates), b.replicates-result.Replicates, max(1, 1<<24/(b.rows.N*t.Problem.Model.Data.Size())))
		draws, err := b.draw(ctx, count, round)
		if err != nil {
			return nil, err
		}
		if !draws.Mixed && result.Warnings == nil {
			result.Warnings = []string{"the p-value may be wrong, because draws from the fitted model mix poorly: see what `msdc sample` reports"}
		}
		for first := 0; first < count; first += 8 {
			values := make([]float64, min(8, count-first))
			if err := parallel.For(ctx, len(values), func(k int) (err error) {
				values[k], err = b.replicate(ctx, draws.Columns, first+k)
				return err
			}); err != nil {
				return nil, err
			}
			for _, value := range values {
				// The data's own fit succeeded, so it is compared with the replicates whose fit does.
				if math.IsNaN(value) {
					if failed++; failed > 50+3*result.Replicates {
						return nil, errors.New("most samples from the fitted model cannot be fitted, so there is no p-value: give more rows, or try another --method")
					}
					continue
				}
				if result.Replicates++; value >= limit {
					reached++
				}
				if reached == enough {
					result.PValue = enough / float64(result.Replicates)
					return result, nil
				}
			}
		}
	}
	result.PValue = float64(reached+1) / float64(result.Replicates+1)
	return result, nil
}

// A bootstrap makes replicates of a test with estimated parameters.
type bootstrap struct {
	Test
	Fitting
	start      objective.Problem // with the estimate for its starting values
	change     *basis.Change     // to the parameters that start and the Objective are written in, or nil
	rows       codegen.Rows      // whose covariates every replicate keeps
	replicates int
}

func (t Test) newBootstrap(ctx context.Context, fitting Fitting) (b *bootstrap, err error) {
	b = &bootstrap{Test: t, Fitting: fitting, start: *t.Problem, change: basis.Find(t.Problem), replicates: maxReplicates}
	b.Options.Progress, b.Options.Count = nil, 0
	estimate := slices.Clone(t.Theta)
	if b.change != nil {
		// The matrix is a shear: however large its condition number, it has an inverse.
		_ = mat.NewVecDense(len(estimate), estimate).SolveVec(b.change.Matrix, mat.NewVecDense(len(estimate), t.Theta))
		changed := *t.Problem
		changed.Model, b.start.Model = b.change.Model, b.change.Model
		if b.Objective, err = b.Options.Estimator.Objective(ctx, &changed); err != nil {
			return nil, err
		}
	}
	model, values := *b.start.Model, t.Problem.Layout.Values(estimate)
	model.Params = slices.Clone(model.Params)
	for k, param := range model.Params {
		model.Params[k].Start, model.Params[k].HasStart = values[param.Name], true
	}
	b.start.Model = &model
	b.rows = t.Problem.Sample.Observations(maxRows, t.Problem.Seed)
	if d := model.Data.Size(); b.rows.N*d > 2*maxRows || len(t.Theta) > 20 {
		b.replicates = 199
	}
	return b, nil
}

// draw returns count draws for each row in turn.
func (b *bootstrap) draw(ctx context.Context, count, round int) (*mcmc.Draws, error) {
	given := codegen.Rows{N: count * b.rows.N}
	if len(b.Problem.Model.Given) > 0 {
		repeats := make([]int, given.N)
		for k := range repeats {
			repeats[k] = k / count
		}
		given = b.rows.Pick(repeats)
	}
	request := mcmc.Request{Values: b.Problem.Layout.Values(b.Theta), Given: given, Seed: b.Problem.Seed + uint64(round+1)<<32}
	return mcmc.Sample(ctx, b.Problem.Model, request)
}

// replicate returns the statistic, in its unit, of the k-th sample among the draws, or NaN if it cannot be fitted.
// A sample takes draws that lie far apart, so that they are independent.
func (b *bootstrap) replicate(ctx context.Context, draws [][]float64, k int) (float64, error) {
	p, count := b.start, len(draws[0])/b.rows.N
	x := codegen.NewColumns(len(draws), b.rows.N)
	for j, column := range x {
		for row := range column {
			column[row] = draws[j][row*count+k]
		}
	}
	p.Sample = objective.Sample{Rows: b.rows.Slice(0, b.rows.N)}
	p.Sample.Columns[p.Model.Data.Name] = x
	fit, err := sparse.Minimise(ctx, &p, b.Objective.On(p.Sample), b.Options)
	switch {
	case errors.Is(err, solve.ErrNoValue), err == nil && !fit.Converged:
		return math.NaN(), nil
	case err != nil:
		return math.NaN(), err
	}
	if b.change != nil {
		fit.Theta = b.change.Declared(fit.Theta)
	}
	discrepancy := b.Discrepancy.On(p.Sample)
	statistic, err := discrepancy.Evaluate(ctx, fit.Theta, nil)
	if err != nil {
		return math.NaN(), err
	}
	unit, err := discrepancy.Scale(ctx, fit.Theta)
	return statistic / unit, err
}
