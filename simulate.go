package msd

import (
	"context"
	"errors"

	"msd/internal/fit"
	"msd/internal/guard"
	"msd/internal/present"
	"msd/internal/simulate"
	"msd/internal/table"
	"msd/runtime/study"
)

// ErrPoorMixing reports draws whose chains disagree. The Draws that come with it may not follow the model.
var ErrPoorMixing = errors.New("the draws are not to be trusted")

// Draws are observations from a model: Columns, with the Names by which a fit finds them, and any Warnings.
// Their method Dense returns them as a matrix, and WriteCSV writes them.
type Draws struct{ simulate.Draws }

// Data returns the draws as data to fit.
func (d *Draws) Data() Data { return FromMatrix(d.Dense(), d.Names...) }

// Table returns the columns, which it shares.
func (d *Draws) Table() Table { return table.Of(d.Names, d.Columns) }

// Sample returns n nearly independent draws from the model at the given values. Of the options it reads Set and Seed.
//
// The Data may be empty unless the model has covariates, or a logp that uses statistics of the sample.
// Draws take the rows of covariates in turn, and n = 0 asks for one for each row.
// If the error is ErrPoorMixing, the Draws are there too.
func (m *Model) Sample(ctx context.Context, d Data, at Values, n int, options Options) (_ *Draws, err error) {
	defer guard.Recover(&err)
	request, err := m.newRequest(d, options)
	if err != nil {
		return nil, err
	}
	draws, err := simulate.Draw(ctx, request, at, n)
	switch {
	case err != nil:
		return nil, err
	case !draws.Mixed:
		return &Draws{draws}, ErrPoorMixing
	}
	return &Draws{draws}, nil
}

// A StudyResult is a study.Result that prints as a table, and has the methods Notes, Table, WriteCSV, WriteEstimates and Figure.
type StudyResult = present.Study

// Study simulates data at the true values and fits it, many times over, to measure the bias, error and coverage
// of estimators. The design may add to the true values or replace them. The options apply to every fit.
func (m *Model) Study(ctx context.Context, truth Values, design study.Design, options Options) (_ *StudyResult, err error) {
	defer guard.Recover(&err)
	request, err := m.newRequest(Data{}, options)
	if err != nil {
		return nil, err
	}
	result, err := study.Run(ctx, request, truth, design)
	if err != nil {
		return nil, err
	}
	return &StudyResult{Result: result, Spelling: options.Spelling}, nil
}

// StudyShare runs the k-th of so many shares of a Study's replicates, counted from 0, so that machines can divide the work.
func (m *Model) StudyShare(ctx context.Context, truth Values, design study.Design, options Options, k, shares int) (_ study.Share, err error) {
	defer guard.Recover(&err)
	request, err := m.newRequest(Data{}, options)
	if err != nil {
		return study.Share{}, err
	}
	return study.RunShare(ctx, request, truth, design, k, shares)
}

// MergeStudy returns what Study would, given each StudyShare in order.
func (m *Model) MergeStudy(ctx context.Context, truth Values, design study.Design, options Options, shares []study.Share) (_ *StudyResult, err error) {
	defer guard.Recover(&err)
	request, err := m.newRequest(Data{}, options)
	if err != nil {
		return nil, err
	}
	result, err := study.Merge(ctx, request, truth, design, shares)
	if err != nil {
		return nil, err
	}
	return &StudyResult{Result: result, Spelling: options.Spelling}, nil
}

// StudySample returns the data that Study fits in one replicate, counted from 1. The design must have a single setting.
func (m *Model) StudySample(ctx context.Context, truth Values, design study.Design, options Options, replicate int) (_ *Draws, err error) {
	defer guard.Recover(&err)
	draws, err := study.Sample(ctx, fit.Request{File: m.file, Options: fit.Options(options)}, truth, design, replicate)
	if err != nil {
		return nil, err
	}
	return &Draws{draws}, nil
}
