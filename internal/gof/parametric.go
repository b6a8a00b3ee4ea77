package gof

import (
	"context"
	"errors"
	"iter"
	"math"

	"msd/diag"
	"msd/internal/mcmc"
	"msd/internal/parallel"
	"msd/internal/value"
	"msd/runtime/objective"
)

// firstReplicates are drawn for at the start. They are all that a third of right models need.
const firstReplicates = 63

// parametric tests an estimate by the parametric bootstrap: each replicate is drawn from the fitted model, and fitted in the same way.
// Each statistic is divided by the size of one row's term, so that an error in a fitted scale hardly moves their distribution.
//
// Projecting the wild bootstrap off the parameters' directions would be cheaper, but those hold most of
// the statistic's variance, and terms of second order dominate the rest unless rows far outnumber parameters.
func (t *steinTest) parametric(ctx context.Context, s *simulator, first mcmc.Replicates) (*Part, error) {
	const spareFailures, failuresEach = 50, 3 // for each replicate that is fitted
	unit, err := objective.Direct(t.Objective).On(objective.Sample{Rows: s.rows}).Scale(ctx, t.theta)
	if err != nil {
		return nil, err
	}
	if !(unit > 0) || math.IsInf(unit, 0) {
		return nil, errors.New("the Stein kernel of a row with itself is 0 or not finite, so there is no p-value: use a smoother logp or kernel")
	}
	limit := t.statistic / unit * t.Sample.Count() / float64(s.rows.N)
	part, failed := &Part{Statistic: value.Real(t.statistic)}, 0
	for replicate, err := range t.replicates(ctx, s, first) {
		if err != nil {
			return nil, err
		}
		if math.IsNaN(replicate) { // The data's own fit succeeded, so it is compared with the replicates whose fit does.
			failed++
		} else if part.add(replicate >= limit) || part.Replicates == s.wanted() {
			break
		}
		if failed > spareFailures+failuresEach*part.Replicates {
			return nil, diag.Errorf("most samples from the fitted model cannot be fitted, so there is no p-value: give more rows, or try another %v", diag.Option("method"))
		}
	}
	return part, nil
}

// wanted returns the number of replicates to fit, which is smaller where each is costly.
func (s *simulator) wanted() int {
	const fewReplicates, manyNumbers, manyParameters = 199, 2 * maxRows, 20
	if s.rows.N*s.Model.Data.Size() > manyNumbers || len(s.theta) > manyParameters {
		return fewReplicates
	}
	return maxReplicates
}

// replicates yields statistics without end. It draws for ever more of them at a time, since most tests stop early.
func (t *steinTest) replicates(ctx context.Context, s *simulator, d mcmc.Replicates) iter.Seq2[float64, error] {
	const growth, together = 3, 8
	return func(yield func(float64, error) bool) {
		for done := 0; ; {
			for first := 0; first < d.Count; first += together {
				values := make([]float64, min(together, d.Count-first))
				err := parallel.For(ctx, len(values), func(k int) (err error) {
					values[k], err = t.replicate(ctx, s, objective.Sample{Rows: d.Sample(first + k)})
					return err
				})
				for _, replicate := range values {
					if !yield(replicate, err) {
						return
					}
				}
			}
			done += d.Count
			var err error
			if d, err = s.draw(ctx, min(growth*done, max(together, s.wanted()-done))); err != nil {
				yield(0, err)
				return
			}
		}
	}
}

// replicate returns the statistic of a sample, in its unit, or NaN if the sample cannot be fitted.
func (t *steinTest) replicate(ctx context.Context, s *simulator, sample objective.Sample) (float64, error) {
	theta, err := s.estimate.Repeat(ctx, sample)
	if theta == nil {
		return math.NaN(), err
	}
	discrepancy := objective.Direct(t.Objective).On(sample) // One value does not repay the sums that a family takes for many.
	statistic, err := discrepancy.Evaluate(ctx, theta, nil)
	if err != nil {
		return math.NaN(), err
	}
	unit, err := discrepancy.Scale(ctx, theta)
	return statistic / unit, err
}
