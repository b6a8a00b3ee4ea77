package fit

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/diagnose"
	"msd/internal/factor"
	"msd/internal/saved"
	"msd/internal/value"
	"msd/symbolic"
)

// Record returns the fit by the parameters' names, with its messages in the words of the front end.
func (f *Fit) Record() *saved.Fit {
	record := &saved.Fit{
		Format: saved.Format, Method: f.Name, Note: f.Note, Reason: f.Reason, Solver: f.Search.Solver, N: int(f.Sample.Total()),
		Converged: f.Search.Converged(), Failure: f.failure(f.Search.Verdict), Objective: value.Real(f.Search.Objective), Evaluations: f.Search.Evaluations,
		Estimate: value.Unpack(f.Layout, f.Search.Theta), Path: f.recordPath(), Warnings: f.Options.Spelling.Texts(f.Warnings), Consts: value.Values{},
		Names: f.Model.Names,
	}
	for _, param := range f.Model.Declared {
		record.Parameters = append(record.Parameters, saved.Declaration{Name: param.Name, Type: param.Type.Kind})
	}
	for _, file := range f.File.Imports {
		record.Imports = append(record.Imports, saved.Source{Name: file.Path, Text: file.Text})
	}
	for _, c := range f.Model.Consts {
		if c.FromData {
			record.Consts[c.Name] = value.Value{Shape: c.Value.Shape(), Data: symbolic.Evaluate(c.Value, nil)}
		}
	}
	for _, r := range f.Reports {
		reported := saved.Quantity{Name: r.Name, Estimate: value.Value{Shape: r.Shape, Data: r.Value}}
		if r.Debiased != nil {
			reported.Debiased = value.Value{Shape: r.Shape, Data: r.Debiased}
		}
		if r.StdErr != nil {
			reported.StdErr, reported.Interval = value.Value{Shape: r.Shape, Data: r.StdErr}, intervals(r.Shape, r.Low, r.High)
			reported.Z, reported.PValue = tests(reported, r.PValue)
		}
		record.Reports = append(record.Reports, reported)
	}
	for _, row := range f.traits().Discounted {
		record.Discounted = append(record.Discounted, f.Place(row))
	}
	if t := f.Trained; t != nil {
		record.Training = &saved.Training{HeldOut: value.Real(t.HeldOut), HeldRows: t.HeldRows, Steps: t.Steps, Batch: t.Batch}
	}
	if f.Stability != nil {
		record.Selected = f.selected()
	}
	if f.Uncertainty != nil {
		f.recordUncertainty(record)
	}
	return record
}

// Settings returns the options with the choices that the objective made, which repeating the fit needs.
func (f *Fit) Settings() Options {
	options, traits := f.Options, f.traits()
	options.Levels = f.Summary.Levels
	if traits.Statistic != "" {
		options.Statistic, options.KernelScales = traits.Statistic, traits.KernelScales
	}
	return options
}

func (f *Fit) failure(verdict diagnose.Verdict) string {
	if verdict.Converged() {
		return ""
	}
	return f.Options.Spelling.Text(verdict.Failure)
}

func (f *Fit) recordUncertainty(record *saved.Fit) {
	u := f.Uncertainty
	record.StdErr, record.Interval, record.Covariance = value.UnpackChanges(f.Layout, u.StdErr), value.Values{}, value.Matrix(factor.Dense(u.Covariance))
	if f.Options.Debias {
		record.Debiased = value.Unpack(f.Layout, u.Centre)
	}
	high := value.Unpack(f.Layout, u.High)
	for name, low := range value.Unpack(f.Layout, u.Low) {
		record.Interval[name] = intervals(low.Shape, low.Data, high[name].Data)
		for k, x := range record.StdErr[name].Data { // Half of a skew matrix has the other sign.
			record.StdErr[name].Data[k] = math.Abs(x)
		}
	}
	record.Level, record.Lags, record.Z, record.PValue = u.Level, u.Lags, value.Values{}, value.Values{}
	for name, pValues := range value.UnpackChanges(f.Layout, u.PValue) {
		record.Z[name], record.PValue[name] = tests(record.Parameter(name), pValues.Data)
	}
	for _, h := range u.Hypotheses {
		record.Hypotheses = append(record.Hypotheses, saved.Hypothesis{Name: h.Name, Statistic: value.Real(h.Statistic), DF: h.Rank, PValue: value.Real(h.PValue)})
	}
	for k := range f.Layout.Size() {
		record.Labels = append(record.Labels, f.Layout.LabelBy(nil, k))
	}
}

// selected returns the share of the halves that select each entry, or NaN for one that is fixed or not penalised.
func (f *Fit) selected() value.Values {
	shares, free := value.UnpackChanges(f.Layout, f.Stability.Shares), value.UnpackChanges(f.Layout, slices.Repeat([]float64{1}, f.Layout.Size()))
	for name, v := range shares {
		floats.Div(v.Data, free[name].Data) // which is -1 in half of a skew matrix, and 0 where an entry is fixed
	}
	return shares
}

// tests returns the z and the p-value of each entry, which are NaN for one that is fixed or is not tested.
func tests(q saved.Quantity, pValues []float64) (z, p value.Value) {
	z.Shape, p.Shape = q.Estimate.Shape, q.Estimate.Shape
	for k, stderr := range q.StdErr.Data {
		ratio, pValue := q.Centre().Data[k]/stderr, math.Abs(pValues[k]) // Half of a skew matrix has the other sign.
		if !(stderr > 0) || math.IsNaN(pValue) {
			ratio, pValue = math.NaN(), math.NaN()
		}
		z.Data, p.Data = append(z.Data, ratio), append(p.Data, pValue)
	}
	return z, p
}

// intervals returns a value with [low, high] in place of each entry.
func intervals(shape []int, low, high []float64) value.Value {
	both := value.Value{Shape: slices.Concat(shape, []int{2})}
	for k := range low {
		both.Data = append(both.Data, min(low[k], high[k]), max(low[k], high[k]))
	}
	return both
}

func (f *Fit) recordPath() *saved.Path {
	if f.Path == nil {
		return nil
	}
	record := &saved.Path{Const: f.Path.Const, Criterion: string(f.Path.Criterion), Chosen: f.Path.Steps[f.Path.Chosen].Value}
	for _, step := range f.Path.Steps {
		kept := saved.Step{Value: step.Value, Objective: value.Real(step.Objective), NonZero: step.Free, Score: value.Real(step.Score), Failure: f.failure(step.Verdict)}
		if step.Converged() && f.Layout.Size() <= MaxStdErr {
			kept.Estimate = value.Unpack(f.Layout, step.Theta)
		}
		record.Steps = append(record.Steps, kept)
	}
	return record
}
