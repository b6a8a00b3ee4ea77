package msd

import (
	"cmp"
	"context"
	"errors"
	"io"

	"gonum.org/v1/gonum/mat"

	"msd/internal/fit"
	"msd/internal/guard"
	"msd/internal/mcmc"
	"msd/internal/present"
	"msd/internal/simulate"
	"msd/internal/table"
	"msd/runtime/objective"
	"msd/runtime/study"
)

// ErrPoorMixing reports draws whose chains disagree. The Draws that come with it may not follow the model.
var ErrPoorMixing = errors.New("the draws are not to be trusted")

// Draws are observations from a model.
type Draws struct {
	Names            []string    `json:"names"`   // those by which a fit finds the columns: the data's, then the covariates'
	Columns          [][]float64 `json:"columns"` // one for each name
	Warnings         []string    `json:"warnings"`
	mcmc.Diagnostics `json:"-"`
}

func drawsOf(sample simulate.Sample) *Draws {
	names, columns := sample.Columns()
	return &Draws{Names: names, Columns: columns}
}

// Data returns the draws as data to fit.
func (d *Draws) Data() Data { return FromMatrix(d.Dense(), d.Names...) }

// Dense returns a copy of the draws, one in each row.
func (d *Draws) Dense() *mat.Dense {
	m := mat.NewDense(len(d.Columns[0]), len(d.Columns), nil)
	for j, column := range d.Columns {
		m.SetCol(j, column)
	}
	return m
}

// WriteCSV writes the draws under a header, with every digit that they have.
func (d *Draws) WriteCSV(w io.Writer) error { return table.WriteColumns(w, d.Names, d.Columns) }

// Sample returns n nearly independent draws from the model at the given values. Of the options it reads Set and Seed.
//
// The Data may be empty unless the model has covariates, or a logp that uses statistics of the sample.
// Draws take the rows of covariates in turn, and n = 0 asks for one for each row.
// If the error is ErrPoorMixing, the Draws are there too.
func (m *Model) Sample(ctx context.Context, d Data, at Values, n int, options Options) (_ *Draws, err error) {
	defer guard.Recover(&err)
	reading, err := m.request(d, options.Set)
	if err != nil {
		return nil, err
	}
	request := simulate.Request{File: m.file, Set: options.Set, At: at, N: n, Seed: options.Seed, Reading: reading}
	if d.Matrix != nil || len(d.Files) > 0 {
		request.Load = d.load
	}
	fit.Options(options).Stagef("sampling")
	sample, diagnostics, err := simulate.Draw(ctx, request)
	if err != nil {
		return nil, err
	}
	draws := drawsOf(sample)
	draws.Diagnostics, draws.Warnings = diagnostics, append([]string{}, diagnostics.Warnings(sample.Rows.N)...)
	if !draws.Mixed {
		return draws, ErrPoorMixing
	}
	return draws, nil
}

// A StudyResult is a study.Result that prints as a table, and has the methods Notes, WriteCSV, WriteEstimates and Figure.
type StudyResult = present.Study

// Study simulates data at the true values and fits it, many times over, to measure the bias, error and coverage
// of estimators. The design may add to the true values or replace them. The options apply to every fit.
func (m *Model) Study(ctx context.Context, truth Values, design study.Design, options Options) (_ *StudyResult, err error) {
	defer guard.Recover(&err)
	if err := fit.Options(options).Check(); err != nil {
		return nil, err
	}
	if len(design.Methods) == 0 && options.Method != "" {
		design.Methods = []string{options.Method}
	}
	for _, method := range design.Methods {
		if _, err := fit.Find[objective.Estimator](m.registry, method); err != nil {
			return nil, err
		}
	}
	result, err := study.Run(ctx, m.subject(truth, options), design)
	if err != nil {
		return nil, err
	}
	return &StudyResult{Result: result, Spelling: options.Spelling}, nil
}

// StudySample returns the data that Study fits in one replicate, counted from 1. The design must have a single setting.
func (m *Model) StudySample(ctx context.Context, truth Values, design study.Design, options Options, replicate int) (_ *Draws, err error) {
	defer guard.Recover(&err)
	sample, err := study.Sample(ctx, m.subject(truth, options), design, replicate)
	if err != nil {
		return nil, err
	}
	return drawsOf(sample), nil
}

func (m *Model) subject(truth Values, options Options) study.Subject {
	return study.Subject{
		File: m.file, Set: options.Set, Truth: truth, Seed: options.Seed, Spelling: options.Spelling,
		Fit:      func(ctx context.Context, t study.Trial) (study.Outcome, error) { return m.trial(ctx, t, options) },
		Progress: func(done, total int) { fit.Options(options).Stagef("sample %d of %d", done, total) },
	}
}

// trial fits one sample of a study, just as Fit would. An error that goes away without the checks is a refusal of the method.
func (m *Model) trial(ctx context.Context, t study.Trial, options Options) (study.Outcome, error) {
	d := drawsOf(t.Sample).Data()
	options.Method, options.Set, options.Seed, options.Progress = t.Method, t.Set, t.Seed, nil
	options.Batch, options.Step = cmp.Or(t.Batch, options.Batch), cmp.Or(t.Step, options.Step)
	p, err := m.Prepare(ctx, d, options)
	if err != nil && !options.NoChecks {
		options.NoChecks = true
		if unchecked, other := m.Prepare(ctx, d, options); other == nil {
			return study.Outcome{Method: unchecked.Estimator.Name}, study.Refusal{Reason: options.Spelling.Text(err)}
		}
	}
	if err != nil {
		return study.Outcome{}, err
	}
	f, err := p.Fit(ctx)
	if f == nil {
		return study.Outcome{}, err
	}
	return study.OutcomeOf(f.record(), p.Layout, string(f.Search.Cause)), nil
}
