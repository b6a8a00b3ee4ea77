package msd

import (
	"bytes"
	"cmp"
	"io"
	"maps"

	"msd/internal/guard"
	"msd/internal/saved"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// FormatVersion is the version of a Fit's JSON. Every later release reads every earlier version.
const FormatVersion = saved.Format

// WriteJSON saves the fit.
func (f *Fit) WriteJSON(w io.Writer) error { return f.record().Write(w) }

// MarshalJSON implements json.Marshaler.
func (f Fit) MarshalJSON() ([]byte, error) {
	var text bytes.Buffer
	err := f.WriteJSON(&text)
	return text.Bytes(), err
}

// UnmarshalJSON implements json.Unmarshaler.
func (f *Fit) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	record, err := saved.Parse(text)
	if err == nil {
		*f = *restore(record)
	}
	return err
}

// ReadFit reads a saved fit.
func ReadFit(text []byte) (*Fit, error) {
	record, err := saved.Read(bytes.NewReader(text))
	return restore(record), err
}

// ReadValues reads values of parameters: a JSON object such as {"mu": 1}, or the path of a file
// that holds one or a saved fit. The Fit is nil unless the values are its estimate.
func ReadValues(text string) (Values, *Fit, error) {
	values, record, err := saved.ReadValues("at", text)
	return values, restore(record), err
}

// At is ReadValues and then Replay, without the list of changes.
func (m *Model) At(text string, options Options) (Values, Options, error) {
	values, fit, err := ReadValues(text)
	if err == nil {
		options, _, err = m.Replay(fit, options)
	}
	return values, options, err
}

// Replay adds a saved fit's consts, levels and method to the options, so that its values mean what they meant in it. A nil fit adds nothing.
// It refuses a fit of a model with another density, however that is written, and lists any other changes to the model.
func (m *Model) Replay(fit *Fit, options Options) (_ Options, changes []string, err error) {
	defer guard.Recover(&err)
	if fit == nil {
		return options, nil, nil
	}
	match, err := fit.record().Match(m.registry, m.file, m.source, options.Set)
	if err != nil {
		return options, nil, err
	}
	if match.SameMethod {
		options.Method = cmp.Or(options.Method, fit.Method)
		options.Robust = options.Robust || fit.Settings.Robust && options.Method == fit.Method
		options.Statistic = cmp.Or(options.Statistic, fit.Settings.Statistic)
		if options.Statistic == objective.Incomplete { // whose pairs the seed chooses
			options.Seed = cmp.Or(options.Seed, fit.Settings.Seed)
		}
		if options.KernelScales == nil && len(options.Set) == 0 {
			options.KernelScales = fit.Settings.KernelScales
		}
	}
	if options.Levels == nil {
		options.Levels = fit.Settings.Levels
	}
	maps.Copy(match.Set, options.Set)
	options.Set = match.Set
	return options, match.Changes, nil
}

// record returns the fit in the types of the saved format. It shares their numbers.
func (f *Fit) record() *saved.Fit {
	d, r, o := f.Data, f.Reading, f.Settings
	record := &saved.Fit{
		Format: f.Format, Version: f.Version, Method: f.Method, Reason: f.Reason, Note: f.Note, Discounted: f.Discounted, Solver: f.Solver, N: f.N,
		Converged: f.Converged, Failure: f.Failure, Objective: f.Objective, Evaluations: f.Evaluations, Warnings: f.Warnings,
		Estimate: f.Estimate, StdErr: f.StdErr, Interval: f.Interval, Covariance: f.Covariance, Labels: f.Labels, Reports: f.Reports, Path: f.Path,
		Selected: f.Selected, Debiased: f.Debiased,
		Z: f.Z, PValue: f.PValue, Level: f.Level, Lags: f.Lags, Hypotheses: f.Hypotheses, Training: f.Training, Names: f.Axes,
		Parameters: f.Parameters, Model: f.Model, Imports: f.Imports, Consts: f.Consts,
		Data: saved.Data{
			Files: d.Files, Where: d.Where, Weights: d.Weights, Rows: d.Rows, Skipped: saved.Skipped(d.Skipped), Notes: d.Notes,
			SamplingWeights: d.SamplingWeights, EffectiveRows: d.EffectiveRows, Cluster: d.Cluster, Clusters: d.Clusters,
		},
		Reading: saved.Reading{
			Bind: r.Bind, Where: r.Where, Weights: r.Weights, DropMissing: r.DropMissing, SamplingWeights: r.SamplingWeights, Cluster: r.Cluster,
			Sheet: r.Sheet, Separator: r.Separator, Decimal: r.Decimal, Header: r.Header, Skip: r.Skip,
			SkipLast: r.SkipLast, Comments: r.Comments, KeepSummaries: r.KeepSummaries,
		},
		Settings: saved.Settings{
			Method: o.Method, Robust: o.Robust, Statistic: string(o.Statistic), Set: o.Set, Start: o.Start, StartAt: o.StartAt, KernelScales: o.KernelScales,
			Optimizer: o.Optimizer, Batch: o.Batch, Step: o.Step, Seed: o.Seed, Path: o.Path, Select: string(o.Select),
			Stream: string(o.Stream), StdErr: string(o.StdErr), NoChecks: o.NoChecks, Levels: o.Levels, Lags: o.Lags, Level: o.Level,
			Stability: o.Stability, Debias: o.Debias,
		},
	}
	if f.byDefault && o.Method == f.Method {
		record.Settings.Method = ""
	}
	for _, binding := range d.Variables {
		record.Data.Variables = append(record.Data.Variables, saved.Binding(binding))
	}
	return record
}

// restore is the inverse of record, and returns nil for nil.
func restore(f *saved.Fit) *Fit {
	if f == nil {
		return nil
	}
	d, r, o := f.Data, f.Reading, f.Settings
	fit := &Fit{
		Format: f.Format, Version: f.Version, Method: f.Method, Reason: f.Reason, Note: f.Note, Discounted: f.Discounted, Solver: f.Solver, N: f.N,
		Converged: f.Converged, Failure: f.Failure, Objective: f.Objective, Evaluations: f.Evaluations, Warnings: f.Warnings,
		Estimate: f.Estimate, StdErr: f.StdErr, Interval: f.Interval, Covariance: f.Covariance, Labels: f.Labels, Reports: f.Reports, Path: f.Path,
		Selected: f.Selected, Debiased: f.Debiased,
		Z: f.Z, PValue: f.PValue, Level: f.Level, Lags: f.Lags, Hypotheses: f.Hypotheses, Training: f.Training, Axes: f.Names,
		Parameters: f.Parameters, Model: f.Model, Imports: f.Imports, Consts: f.Consts,
		Data: data.Summary{
			Files: d.Files, Where: d.Where, Weights: d.Weights, Rows: d.Rows, Skipped: data.Skipped(d.Skipped), Notes: d.Notes,
			SamplingWeights: d.SamplingWeights, EffectiveRows: d.EffectiveRows, Cluster: d.Cluster, Clusters: d.Clusters,
		},
		Reading: data.Request{
			Bind: r.Bind, Where: r.Where, Weights: r.Weights, DropMissing: r.DropMissing, SamplingWeights: r.SamplingWeights, Cluster: r.Cluster,
			Sheet: r.Sheet, Separator: r.Separator, Decimal: r.Decimal, Header: r.Header, Skip: r.Skip,
			SkipLast: r.SkipLast, Comments: r.Comments, KeepSummaries: r.KeepSummaries,
		},
		Settings: Options{
			Method: o.Method, Robust: o.Robust, Statistic: objective.Statistic(o.Statistic), Set: o.Set, Start: o.Start, StartAt: o.StartAt, KernelScales: o.KernelScales,
			Optimizer: o.Optimizer, Batch: o.Batch, Step: o.Step, Seed: o.Seed, Path: o.Path, Select: Criterion(o.Select),
			Stream: Choice(o.Stream), StdErr: Choice(o.StdErr), NoChecks: o.NoChecks, Levels: o.Levels, Lags: o.Lags, Level: o.Level,
			Stability: o.Stability, Debias: o.Debias,
		},
	}
	fit.Data.Levels = o.Levels
	if o.Method == "" && f.Version != "" { // The default may have changed since, and must not change the fit that Settings repeat.
		fit.Settings.Method, fit.byDefault = f.Method, true
	}
	for _, binding := range d.Variables {
		fit.Data.Variables = append(fit.Data.Variables, data.Binding(binding))
	}
	return fit
}
