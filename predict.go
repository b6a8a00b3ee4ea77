package msd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	"msd/internal/guard"
	"msd/internal/predict"
	"msd/internal/table"
	"msd/runtime/data"
)

// A Prediction has a row for each row of the data, in order, even for one that was skipped. A number that does not exist is NaN.
//
// Its columns are logp and score, if the data has the observations; log_density, which is logp normalised, if those have
// one coordinate; and mean, lower and upper, if the model has covariates. Those of a vector are numbered, as in score1.
type Prediction struct {
	Names    []string     `json:"names"`
	Columns  [][]float64  `json:"-"` // one for each name
	Level    float64      `json:"level"`
	Warnings []string     `json:"warnings"`
	Data     data.Summary `json:"data"`
}

// Predict evaluates the model at each row, at the given values. With covariates, the data need have no observations.
// Of the options it reads Set, Levels, Level and Seed. If the error is ErrPoorMixing, the Prediction is there too.
func (m *Model) Predict(ctx context.Context, d Data, at Values, options Options) (_ *Prediction, err error) {
	defer guard.Recover(&err)
	request, err := m.newRequest(d, options)
	if err != nil {
		return nil, err
	}
	t, err := predict.Run(ctx, request, at)
	if err != nil {
		return nil, err
	}
	prediction := &Prediction{t.Names, t.Columns, t.Level, options.Spelling.Texts(t.Warnings), t.Data}
	if !t.Mixed {
		return prediction, ErrPoorMixing
	}
	return prediction, nil
}

// PredictFrom is Predict at the estimate of a fit, with that fit's columns, levels and consts.
func (m *Model) PredictFrom(ctx context.Context, d Data, f *Fit, options Options) (*Prediction, error) {
	if f == nil {
		return nil, errors.New("there is no fit to predict from")
	}
	options, changes, err := m.Replay(f, options)
	if err != nil {
		return nil, err
	}
	prediction, err := m.Predict(ctx, f.Alike(d), f.Estimate, options)
	if prediction != nil {
		prediction.Warnings = append(prediction.Warnings, changes...)
	}
	return prediction, err
}

// Alike returns other data, whose variables take the columns and formulas that they took in the fit, unless it binds them itself.
// It does not repeat the fit's choice of rows.
func (f *Fit) Alike(d Data) Data {
	bind := map[string]string{}
	maps.Copy(bind, f.Reading.Bind)
	maps.Copy(bind, d.Bind)
	d.Bind, d.Earlier = bind, map[string][]string{}
	for _, v := range f.Data.Variables {
		d.Earlier[v.Name] = v.Columns
	}
	if f.Data.Skipped.NoLag > 0 { // A lag stays within a cluster.
		d.Cluster = cmp.Or(d.Cluster, f.Reading.Cluster)
	}
	return d
}

// Column returns the column of that name, or nil.
func (p *Prediction) Column(name string) []float64 {
	k := slices.Index(p.Names, name)
	if k < 0 {
		return nil
	}
	return p.Columns[k]
}

// Table returns the columns, which it shares.
func (p *Prediction) Table() Table { return table.Of(p.Names, p.Columns) }

// WriteCSV writes the columns under a header, with every digit. A number that does not exist is left empty.
func (p *Prediction) WriteCSV(w io.Writer) error { return table.WriteColumns(w, p.Names, p.Columns) }

// MarshalJSON implements json.Marshaler. A number that is not finite is null.
func (p Prediction) MarshalJSON() ([]byte, error) {
	type plain Prediction
	columns := make([]Value, len(p.Columns))
	for k, column := range p.Columns {
		columns[k] = Vector(column...)
	}
	return json.Marshal(struct {
		plain
		Columns []Value `json:"columns"`
	}{plain(p), columns})
}
