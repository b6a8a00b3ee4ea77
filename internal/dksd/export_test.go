package dksd

import (
	"context"
	"time"

	"msd/runtime/objective"
)

// PassTime is passTime for an objective from New.
func PassTime(ctx context.Context, o objective.Objective, theta []float64) (time.Duration, error) {
	return objective.Direct(o).(*discrepancy).passTime(ctx, o, theta)
}
