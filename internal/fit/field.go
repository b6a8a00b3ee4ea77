package fit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"msd/diag"
	inference "msd/internal/infer"
	"msd/internal/mcmc"
	"msd/internal/parallel"
	"msd/runtime/objective"
)

const (
	// A sandwich of fewer than sandwichRows covers under 90%.
	sandwichRows = 10
	// A row with fieldCoordinates for each parameter can determine them by itself.
	fieldCoordinates = 5
	// fieldReplicates gives a standard error to within 5%.
	fieldReplicates = 200
	// Past maxFieldSize coordinates the draws take minutes and gigabytes, so they must be asked for.
	maxFieldSize = 10_000
)

// isField reports whether the rows are too few for a sandwich, and each is long enough to stand for many: a chain or a lattice.
func (in Input) isField() bool {
	return in.Sample.Total() < sandwichRows && in.Model.Data.Size() >= fieldCoordinates*in.Layout.Size()
}

// withBootstrap gives a field's estimate the errors of a parametric bootstrap, which fits samples from the fitted model.
func withBootstrap(ctx context.Context, e Estimate) (*Fit, error) {
	const leastFitted = fieldReplicates * 3 / 4 // The rest would lie farthest out, so that errors without them are too small.
	unavailable := func(format string, args ...any) error {
		return inference.Unavailable("so few rows have standard errors only from a parametric bootstrap, and " + fmt.Sprintf(format, args...))
	}
	if e.Model.Data.Size() > maxFieldSize && e.Options.StdErr != Yes {
		e.Method = e.warned(diag.Errorf("so few rows have standard errors only from a parametric bootstrap, which is slow past %d coordinates: ask for it with %v", maxFieldSize, askForStdErr))
		return &Fit{Estimate: e, Reports: inference.Reports(e.Problem, e.Search.Theta)}, nil
	}
	rows := e.Sample.Observations(sandwichRows, e.Seed)
	request := mcmc.Request{Values: e.Layout.Values(e.Search.Theta), Seed: e.Seed}
	draws, err := mcmc.Replicate(ctx, e.Model, request, rows, fieldReplicates)
	switch {
	case errors.Is(err, mcmc.ErrImproper):
		return nil, unavailable("at the estimate %v", err)
	case err != nil:
		return nil, err
	case !draws.Mixed:
		return nil, unavailable("draws from the fitted model mix poorly: give at least %d rows", sandwichRows)
	}
	estimates := make([][]float64, draws.Count)
	err = parallel.For(ctx, len(estimates), func(k int) (err error) {
		estimates[k], err = e.Repeat(ctx, objective.Sample{Rows: draws.Sample(k)})
		return err
	})
	if err != nil {
		return nil, err
	}
	estimates = slices.DeleteFunc(estimates, func(theta []float64) bool { return theta == nil })
	if len(estimates) < leastFitted {
		return nil, unavailable("only %d of its %d samples have an estimate: give more rows, or longer ones", len(estimates), draws.Count)
	}
	uncertainty, err := inference.Bootstrap(ctx, e.Problem, e.Search.Theta, estimates, e.Options.Level)
	if err != nil {
		return nil, err
	}
	e.Method = e.warned(diag.Errorf("with so few rows, the standard errors come from a parametric bootstrap of %d samples, and assume that the model is right", len(estimates)))
	return &Fit{e, uncertainty, uncertainty.Reports}, nil
}
