package fit

import (
	"cmp"
	"context"
	"errors"

	"msd/codegen"
	"msd/internal/stream"
	"msd/internal/validity"
	"msd/lang"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// ErrNoData reports a request that has no rows.
var ErrNoData = errors.New("there is no data: give a file or a matrix")

// An Input is a model joined to rows that lie in its domains.
type Input struct {
	Request
	*objective.Problem
	Summary data.Summary

	// Place says where a row, counted from 0, came from, and placeInMemory does so for one of the Sample's Rows.
	Place, placeInMemory func(row int) string
	onBoundary           bool // whether a row lies on a face of the domain
	summed               summed
	head                 codegen.Rows // the first rows of a stream
}

// Read reads the rows, in passes if they are many and the fit allows it, and otherwise into memory.
func Read(ctx context.Context, r Request) (Input, error) {
	input, err := read(ctx, r)
	if err != nil {
		return Input{}, err
	}
	return input, input.checkDesign()
}

func read(ctx context.Context, r Request) (Input, error) {
	if r.Data.Parts != nil {
		return readInParts(ctx, r)
	}
	if r.Data.Load == nil {
		return Input{}, ErrNoData
	}
	if r.trains() {
		if err := r.checkTraining(); err != nil {
			return Input{}, err
		}
	}
	r.Options.Stagef("reading the data")
	if r.streams() && !r.trains() {
		input, err := readInPasses(ctx, r)
		if r.Options.Stream == Yes || !errors.Is(err, objective.ErrNeedsMemory) {
			return input, err
		}
	}
	set, err := r.Data.Load(ctx, r.Data.Request)
	if err != nil {
		return Input{}, err
	}
	input, err := r.join(objective.Sample{Rows: stream.Rows(set)}, set.Summary, set.Place)
	if err != nil {
		return Input{}, err
	}
	input.onBoundary, err = validity.Admit(ctx, input.Model, input.Sample.Rows, set.Place)
	return input, err
}

func (r Request) join(sample objective.Sample, read data.Summary, place func(row int) string) (Input, error) {
	input, err := r.elaborate(r.inputs(sample, read))
	if err != nil {
		return Input{}, err
	}
	input.Sample, input.Summary, input.Place, input.placeInMemory = sample, read, place, place
	return input, nil
}

// readOrElaborate serves a command that needs only formulas. It reads the rows into memory, or if there are none takes the given inputs.
func (r Request) readOrElaborate(ctx context.Context, inputs lang.Inputs) (Input, error) {
	if r.Data.Load == nil {
		return r.elaborate(inputs)
	}
	r.Options.Stream = No
	return Read(ctx, r)
}

func (r Request) elaborate(inputs lang.Inputs) (Input, error) {
	model, err := r.File.Elaborate(inputs)
	if err != nil {
		return Input{}, err
	}
	lags, err := r.Options.lags()
	return Input{Request: r, Problem: &objective.Problem{
		Model: model, Layout: objective.ModelLayout(model), Statistic: cmp.Or(r.Options.Statistic, objective.U), Seed: r.Options.Seed, Robust: r.Options.Robust,
		Lags: lags,
	}}, err
}

// Inputs returns what the model was elaborated with.
func (in Input) Inputs() lang.Inputs { return in.inputs(in.Sample, in.Summary) }

func (r Request) inputs(sample objective.Sample, read data.Summary) lang.Inputs {
	inputs := r.Options.Inputs(sample, read)
	if r.Data.Parts != nil {
		inputs.SumAll = r.Data.Parts.SumAll
	}
	return inputs
}

// Changed returns the input with a change made to a copy of its problem.
func (in Input) Changed(change func(*objective.Problem)) Input {
	in.Problem, in.summed = new(*in.Problem), summed{}
	change(in.Problem)
	return in
}
