package dksd

import (
	"context"
	"math"
	"slices"
	"time"

	"msd/runtime/objective"
)

// PassTime foresees how long an objective from New takes over all pairs of rows, by timing it at theta on a few.
// It returns 0 for any other objective, and for one whose passes take linear time.
func PassTime(ctx context.Context, o objective.Objective, theta []float64) (time.Duration, error) {
	direct := o
	reduced, onePass := o.(objective.OnePass)
	if onePass {
		direct = reduced.Direct()
	}
	d, ok := direct.(*discrepancy)
	if !ok || d.blocks != nil {
		return 0, nil
	}
	plan, err := d.pairing.getPlan(ctx)
	if err != nil || plan.Interpolates() {
		return 0, err
	}
	rows := 3000
	if d.kernel.space != nil {
		rows = 1000 // too few to interpolate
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
