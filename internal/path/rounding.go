package path

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"msd/diag"
	"msd/internal/diagnose"
	"msd/internal/minimise"
	"msd/lang/stats"
	"msd/runtime/objective"
)

// judgePlunge returns the verdict on a minimum, given that of the step before. Rows that summed to 0 before they were
// written with a few digits leave the objective bounded, but only by their rounding: it plunges to a minimum that
// describes nothing else. Such a gain is lost if the digits that were cut off are made up.
func judgePlunge(ctx context.Context, task minimise.Task, before, now *minimise.Result) (diagnose.Verdict, error) {
	const plunge, rows = 100, 200 // times the objective's size and a row's term, which no step of a grid otherwise comes near
	gain := before.Objective - now.Objective
	if gain < plunge*math.Abs(before.Objective) || task.Model.Data.Space.Discrete {
		return now.Verdict, nil
	}
	sample := task.Sample.Subsample(rows, task.Seed)
	written := task.Objective.On(sample)
	scale, err := written.Scale(ctx, before.Theta)
	if err != nil || gain < plunge*scale {
		return now.Verdict, err
	}
	own, err := written.Evaluate(ctx, now.Theta, nil)
	if err != nil {
		return now.Verdict, err
	}
	other, err := task.Objective.On(unrounded(sample, task.Model.Data.Name)).Evaluate(ctx, now.Theta, nil)
	if !(other-own > gain/2) {
		return now.Verdict, err
	}
	return diagnose.Verdict{Cause: diagnose.Runaway, Failure: diag.Errorf("only the rounding of the data bounds the objective, " +
		"as when each row sums to a constant or a column repeats another: use a stronger penalty, or drop a column")}, err
}

// unrounded returns the sample with random digits after the last that each column of a variable usually has.
func unrounded(sample objective.Sample, name string) objective.Sample {
	random, columns := rand.New(rand.NewPCG(1, 2)), slices.Clone(sample.Columns[name])
	for k, column := range columns {
		columns[k] = make([]float64, len(column))
		for row, x := range column {
			columns[k][row] = lastPlace(x)
		}
		place := stats.Median(columns[k], nil)
		for row, x := range column {
			columns[k][row] = x + place*(random.Float64()-0.5)
		}
	}
	sample.Columns = maps.Clone(sample.Columns)
	sample.Columns[name] = columns
	return sample
}

// lastPlace returns the value of the last decimal place of x, such as 0.01 for 3.14.
func lastPlace(x float64) float64 {
	_, decimals, _ := strings.Cut(strconv.FormatFloat(x, 'f', -1, 64), ".")
	return math.Pow10(-len(decimals))
}
