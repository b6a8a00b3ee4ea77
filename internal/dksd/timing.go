package dksd

import (
	"context"
	"math"
	"slices"
	"time"

	"msd/diag"
	"msd/runtime/objective"
)

const (
	// longWait is the time of a fit from which the user is told of it.
	longWait = 10 * time.Second
	// slowestPair is the most nanoseconds that one coordinate of one pair takes. Fits that are quick at this rate are not timed.
	slowestPair = 2.5
	// timedRows take some milliseconds. Where more would be interpolated, exactRows are timed instead.
	timedRows, exactRows = 3000, 1000
)

// announce says how long the passes of obj, which is d or its reduction, will take, if that is long.
func (d *discrepancy) announce(ctx context.Context, p *objective.Problem, obj objective.Objective) error {
	passes, need := 10.0, "a search needs ten or more"
	if _, ok := obj.(objective.OnePass); ok {
		passes, need = 2, "a fit needs one and its standard errors another"
	}
	n := float64(p.Sample.N)
	if passes*n*n/2*float64(p.Model.Data.Size())*slowestPair < float64(longWait) {
		return nil
	}
	pass, err := d.passTime(ctx, obj, p.Start())
	if passes*float64(pass) > float64(longWait) {
		p.Notify(diag.Errorf("a pass over all pairs of rows will take about %v, and %s; %v is a less precise estimator in linear time",
			pass.Round(time.Second), need, diag.Set("statistic", string(objective.Incomplete))))
	}
	return err
}

// passTime foresees how long o takes over all pairs of rows, by timing it at theta on a few. It returns 0 if passes take linear time.
func (d *discrepancy) passTime(ctx context.Context, o objective.Objective, theta []float64) (time.Duration, error) {
	if d.blocks != nil {
		return 0, nil
	}
	_, onePass := o.(objective.OnePass)
	plan, err := d.pairing.getPlan(ctx)
	if err != nil || plan.Interpolates() {
		return 0, err
	}
	rows := timedRows
	if d.kernel.space != nil {
		rows = exactRows
	}
	few, nearby := d.given.Subsample(min(rows, d.given.N-1), d.seed), slices.Clone(theta)
	for k, x := range nearby {
		nearby[k] = math.Nextafter(x, math.Inf(1))
	}
	// The first try compiles. A search's first pass also sums what is free of θ, so its second is timed.
	least := time.Duration(math.MaxInt64)
	for range 3 {
		trial := o.On(few)
		if !onePass {
			if _, err := trial.Evaluate(ctx, nearby, nil); err != nil {
				return 0, err
			}
		}
		start := time.Now()
		if _, err := trial.Evaluate(ctx, theta, nil); err != nil {
			return 0, err
		}
		least = min(least, time.Since(start))
	}
	return time.Duration(float64(least) * math.Pow(float64(d.given.N)/float64(few.N), 2)), nil
}
