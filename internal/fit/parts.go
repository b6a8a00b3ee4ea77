package fit

import (
	"cmp"
	"context"

	"msd/codegen"
	"msd/diag"
	"msd/internal/validity"
	"msd/runtime/objective"
)

// readInParts leaves the rows where they are. Only a random pilot comes here, for starts and checks.
func readInParts(ctx context.Context, r Request) (Input, error) {
	if err := r.checkParts(); err != nil {
		return Input{}, err
	}
	source := r.Data.Parts
	survey, err := source.Survey(r.Data.Request)
	if err != nil {
		return Input{}, err
	}
	pilot := survey.Pilot.Sample(source, survey.Count)
	pilot.Mixed = source.Mixed
	input, err := r.join(pilot, survey.Summary, survey.PlaceInPilot)
	if err != nil {
		return Input{}, err
	}
	if use := input.Model.SampleStatistic; use != nil {
		return Input{}, needsAllRows(use, diag.Errorf("fit on one machine"))
	}
	source.Admit = func(ctx context.Context, rows codegen.Rows, place func(int) string) (bool, error) {
		return validity.Admit(ctx, input.Model, rows, place)
	}
	onBoundary, err := source.Admit(ctx, pilot.Rows, survey.PlaceInPilot)
	source.OnBoundary = source.OnBoundary || onBoundary
	input.Statistic = cmp.Or(r.Options.Statistic, objective.Incomplete)
	input.Place, input.onBoundary, input.head = survey.Place, source.OnBoundary, survey.Head
	return input, err
}

// checkParts refuses the options that no sums over parts can serve.
func (r Request) checkParts() error {
	lags, err := r.Options.lags()
	switch {
	case lags != 0:
		return diag.Errorf("a series runs on from one part into the next, so a fit in parts cannot take %v: fit on one machine, which streams files of any size", lagsOption)
	case r.Options.Robust:
		return diag.Errorf("%v keeps a weight for each row, which a fit in parts cannot: use dsm with a diffusion that decays", diag.Option("robust"))
	case r.Options.Stability:
		return diag.Errorf("%v draws its halves from rows in memory, so it cannot fit in parts: use %v, or fit on one machine", askForStability, askToDebias)
	case r.Options.TimeLimit != 0:
		return diag.Errorf("a fit in parts must take the same course on every machine, so it cannot have %v: leave it out", diag.Option("time-limit"))
	case r.trains():
		return diag.Errorf("training takes its minibatches from rows in memory, so it cannot fit in parts: leave out %v, or fit on one machine", diag.Option("optimizer"))
	}
	return err
}
