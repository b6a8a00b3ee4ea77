package fit

import (
	"context"
	"fmt"

	"msd/codegen"
	"msd/diag"
	"msd/internal/stream"
	"msd/internal/validity"
	"msd/lang"
	"msd/runtime/data"
	"msd/runtime/objective"
	"msd/symbolic"
)

const (
	// MaxLoad is the most bytes of numbers that are read into memory unasked.
	MaxLoad = 256 << 20
	// maxKept is the most numbers that are kept from the first pass over larger files, to spare the others.
	maxKept = 40 << 20
)

// summed is an objective that has taken its sums already.
type summed struct {
	method    string
	objective objective.Objective
}

func (r Request) streams() bool {
	files := r.Data.Files
	if r.Options.Stream != "" {
		return r.Options.Stream == Yes && len(files) > 0
	}
	return data.Size(files, r.Data.Request) > MaxLoad && data.Rereadable(files)
}

// readInPasses leaves the rows in their files. One pass surveys them, and keeps a random part for starts and checks.
func readInPasses(ctx context.Context, r Request) (Input, error) {
	if r.Options.Stability {
		return Input{}, diag.Errorf("the halves of %v %w: leave out %v", askForStability, objective.ErrNeedsMemory, diag.Option("stream"))
	}
	if !data.Rereadable(r.Data.Files) {
		return Input{}, diag.Errorf("standard input or a pipe %w, since it can be read only once: save it to a file, or leave out %v", objective.ErrNeedsMemory, diag.Option("stream"))
	}
	settled, err := data.Settle(ctx, r.Data.Files, r.Data.Request)
	if err != nil {
		return Input{}, err
	}
	source := &stream.Source{Paths: r.Data.Files, Request: settled, Progress: func(pass, rows int) {
		r.Options.Stagef("pass %d over the data, row %d", pass, rows)
	}}
	sums, err := sumWhileSurveying(ctx, r, source)
	if err != nil {
		return Input{}, err
	}
	survey, err := source.Survey(ctx)
	if err != nil {
		return Input{}, err
	}
	input, err := r.joinStream(ctx, source, survey.Pilot.Rows, survey.Summary, survey.PlaceInPilot)
	if err != nil {
		return Input{}, err
	}
	input.Sample, input.Place = survey.Pilot.Sample(source, survey.Count), survey.Place
	input.onBoundary, input.summed, input.head = survey.OnBoundary, sums, survey.Head
	// A method that needs all rows at once says so when its objective is built.
	_, err = draft(ctx, input)
	return input, err
}

// joinStream joins the model to some rows of a source, which from then on admits every chunk to the model's domains.
func (r Request) joinStream(ctx context.Context, source *stream.Source, rows codegen.Rows, read data.Summary, place func(int) string) (Input, error) {
	input, err := r.join(objective.Sample{Rows: rows, Stream: source}, read, place)
	if err != nil {
		return Input{}, err
	}
	if use := input.Model.SampleStatistic; use != nil {
		return Input{}, needsAllRows(use, diag.Errorf("leave out %v", diag.Option("stream")))
	}
	source.Admit = func(ctx context.Context, rows codegen.Rows, place func(int) string) (bool, error) {
		return validity.Admit(ctx, input.Model, rows, place)
	}
	_, err = source.Admit(ctx, rows, place)
	return input, err
}

// sumWhileSurveying drafts the objective on the first chunk of rows. If that sums its data only once, as that of an
// exponential family does, it does so now, so that the survey needs no pass of its own.
func sumWhileSurveying(ctx context.Context, r Request, source *stream.Source) (summed, error) {
	first, err := source.First(ctx)
	if err != nil {
		return summed{}, err
	}
	if _, err := r.join(objective.Sample{Rows: stream.Rows(first)}, first.Summary, first.Place); err != nil {
		return summed{}, nil // These rows do not serve, as when a start is their sd of 0.
	}
	input, err := r.joinStream(ctx, source, stream.Rows(first), first.Summary, first.Place)
	if err != nil {
		return summed{}, err
	}
	plan, err := draft(ctx, input)
	if err != nil {
		return summed{}, err
	}
	_, onePass := plan.Objective.(objective.OnePass)
	onePass = onePass && !input.Model.Taper.Varies // which the pilot must scale, and not the first chunk
	if (!onePass || r.Options.StdErr != No) && r.Options.Stream != Yes {
		source.Keep = maxKept
	}
	if !onePass {
		return summed{}, nil
	}
	_, err = plan.Objective.Evaluate(ctx, plan.Start(), nil)
	return summed{plan.Estimator.Name, plan.Objective}, err
}

// draft builds the objective without any checks.
func draft(ctx context.Context, input Input) (Plan, error) {
	method, err := Choose(input.Changed(func(p *objective.Problem) { p.FormOnly = true }))
	if err != nil {
		return Plan{}, err
	}
	method.Options.NoChecks, method.onBoundary = true, false
	return Build(ctx, method)
}

// needsAllRows refuses a statistic of the sample. The way to have all the rows in memory is its second remedy.
func needsAllRows(use *lang.SampleUse, inMemory *diag.Message) error {
	if use.Const == "" {
		return use.Span.Errorf("a model with a statistic of the rows in a type %w: put a number in its place, or %v", objective.ErrNeedsMemory, inMemory)
	}
	example, remark := "VALUE", ""
	if use.Value.Rank() == 0 {
		example, remark = fmt.Sprintf("%.4g", symbolic.Evaluate(use.Value, nil)[0]), " (its value on some of the rows)"
	}
	return diag.Errorf("%w\nthis model %w as it is: give the const, as in %v%s, or %v",
		use.Span.Errorf("%s is a statistic of all the rows, which are never in memory together", use.Const),
		objective.ErrNeedsMemory, diag.Set("set", use.Const+"="+example), remark, inMemory)
}
