package msd

import (
	"context"
	"errors"
	"io"

	"msd/diag"
	"msd/internal/fit"
	"msd/internal/guard"
	"msd/internal/minimise"
	"msd/internal/present"
	"msd/internal/saved"
	"msd/internal/table"
	"msd/lang"
	"msd/runtime/data"
)

// A Fit is the result of fitting a model. Its JSON is a saved fit.
type Fit struct {
	Format    int // the version of the JSON
	Method    string
	Reason    string // why that method, if none was named
	Note      string // what the method did, if it had a choice
	Solver    string // "closed-form", or the optimiser
	N         int    // the number of observations
	Converged bool
	Failure   string // why not
	Objective Real

	Estimate Values
	// Selected is the share of halves of the rows in which a penalty leaves each entry off its kink, or NaN for an entry that has none.
	// Debiased is the estimate without the penalty's bias. All errors, intervals and tests are then of it. Each is empty unless it was asked for.
	Selected, Debiased Values
	// StdErr, Interval and Covariance are empty if they were not computed or would not be
	// valid. Interval holds the limits, at the Level, as a pair [low, high] in place of each entry.
	StdErr   Values
	Interval Values
	Level    float64
	// Z is the estimate over its standard error, and PValue is under 1 - Level just where the interval leaves out 0.
	// Both are NaN for an entry that cannot be 0, such as a scale.
	Z, PValue Values
	Lags      int // that the errors allow for
	// Covariance has a row and a column for each of Labels, such as "K[2, 1]".
	Covariance Value
	Labels     []string
	// Axes holds the names along each axis of each parameter or report that runs along named columns.
	Axes Names

	Path       *Path     // if one was asked for
	Training   *Training // if the optimiser trains
	Discounted []string  // the places of the rows that a robust fit all but left out
	Reports    []Reported
	Hypotheses []Hypothesis
	Warnings   []string
	// Diagnostics are the Warnings before they were worded. A saved fit has none.
	Diagnostics []*diag.Message

	Evaluations int // of the objective, by the search

	// The rest is what repeating the fit needs.
	Parameters []Declaration
	Model      Source
	Imports    []Source
	Consts     Values // those computed from the sample
	Data       data.Summary
	Reading    data.Request
	Settings   Options
	Version    string // of msd

	// Problem and Search are for looking further. A saved fit has neither.
	Problem  *Problem         `json:"-"`
	Search   *minimise.Result `json:"-"`
	estimate fit.Estimate

	byDefault bool // whether a saved fit named no method, though its Settings now do
}

type (
	// Names holds, by the name of a value, a list of names for each of its axes, or nil for one that keeps its numbers.
	// Its method Label names an entry.
	Names = lang.Names
	// A Table is a list of columns of one length. It has the methods Len, Column, WriteCSV, WriteMarkdown and WriteLaTeX.
	Table = table.Table
	// A Column has a Name, and either Text or Numbers, which are NaN where there is none.
	Column = table.Column
	// A Declaration is a parameter's Name and Type.
	Declaration = saved.Declaration
	// A Path is a series of fits, at values of a Const in the penalty, from which the Criterion has Chosen one.
	Path = saved.Path
	// A PathStep is one of its Steps.
	PathStep = saved.Step
	// A Training is the objective, without the penalty, on the HeldRows that were HeldOut from so many Steps on a Batch of rows each.
	Training = saved.Training
	// A Source is the Name and Text of a file.
	Source = saved.Source
	// Reported is a report statement's Name and Estimate, with its StdErr, Interval, Z and PValue if the fit has a covariance.
	Reported = saved.Quantity
	// A Hypothesis is the Name of one, with its Wald Statistic, the number DF of its independent restrictions, and its PValue.
	Hypothesis = saved.Hypothesis
	// An Influence says how observations move an estimate: one more among n moves it by about its influence / n.
	// It prints as tables, and has the methods Table, EachRow, WriteCSV, WriteCurves and WriteJSON.
	Influence = present.Influence
)

// InfluenceOptions say how much of the influence to sum up.
type InfluenceOptions struct {
	Top        int // the number of most influential rows; 10 by default
	Coordinate int // the one coordinate, from 1, along which to follow a curve; by default each of the first 8
}

// String returns the fit as a table, under a few lines on how it was found.
func (f *Fit) String() string { return f.shown().String() }

// WriteText writes what String returns, but with a row for every entry.
func (f *Fit) WriteText(w io.Writer) error {
	_, err := io.WriteString(w, f.shown().Whole())
	return err
}

// Table returns a row for each entry of each parameter and report, with the columns term, estimate, std.error, statistic, p.value,
// conf.low and conf.high. A symmetric pair of entries has one row. Hypotheses follow, with their Wald statistics and a further column, df.
func (f *Fit) Table() Table { return f.shown().Table() }

// Influence finds the most influential rows and the influence curves, and whether those stay bounded.
// It needs a fit that has its data and standard errors.
func (f *Fit) Influence(ctx context.Context, options InfluenceOptions) (_ *Influence, err error) {
	defer guard.Recover(&err)
	if f.Problem == nil {
		return nil, errors.New("influence needs the data, which a saved fit does not hold: fit the model again")
	}
	return f.shownWithData().Influence(ctx, options.Top, 0, options.Coordinate)
}

// Report returns a page on the fit, which need not have converged, with figures of the density,
// the loss, the influence and the search. Its method WriteHTML writes it.
func (f *Fit) Report(ctx context.Context) (_ *present.Page, err error) {
	defer guard.Recover(&err)
	if f.Problem == nil {
		return nil, errors.New("a report needs the data, which a saved fit does not hold: fit the model again")
	}
	return f.shownWithData().Report(ctx)
}

// Inputs returns the rows and the consts of a fit that has its data, for evaluating formulas as it would.
func (f *Fit) Inputs() lang.Inputs { return fit.Options(f.Settings).Inputs(f.Problem.Sample, f.Data) }

func (f *Fit) shown() present.Fit {
	return present.Fit{Fit: f.record(), DataText: f.Data.String(), Spelling: f.Settings.Spelling}
}

func (f *Fit) shownWithData() *present.Fitted {
	return &present.Fitted{Fit: f.shown(), Found: f.estimate}
}
