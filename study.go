package msd

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"msd/codegen"
	"msd/lang"
	"msd/runtime/objective"
	"msd/runtime/study"
	"msd/runtime/study/formula"
)

// Study simulates data at the true values and fits it, many times over, to measure the bias, error and coverage
// of estimators. The design may add to the true values or replace them. The options apply to every fit.
func (m *Model) Study(ctx context.Context, truth Values, design study.Design, options Options) (*study.Result, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	if len(design.Methods) == 0 && options.Method != "" {
		design.Methods = []string{options.Method}
	}
	for _, method := range design.Methods {
		if _, err := find[objective.Estimator](m.registry, method); err != nil {
			return nil, err
		}
	}
	return study.Run(ctx, m.subject(truth, options), design)
}

// StudySample returns the data that Study fits in one replicate, counted from 1. The design must have a single setting.
func (m *Model) StudySample(ctx context.Context, truth Values, design study.Design, options Options, replicate int) (*Draws, error) {
	variables, rows, err := study.Sample(ctx, m.subject(truth, options), design, replicate)
	if err != nil {
		return nil, err
	}
	return drawsOf(variables, rows), nil
}

func drawsOf(variables []lang.Variable, rows codegen.Rows) *Draws {
	d := &Draws{}
	for _, v := range variables {
		d.Names, d.Columns = append(d.Names, columnNames(v)...), append(d.Columns, rows.Columns[v.Name]...)
	}
	return d
}

func (m *Model) subject(truth Values, options Options) study.Subject {
	subject := study.Subject{
		File: m.file, Set: options.Set, Truth: map[string]formula.Value{}, Seed: options.Seed,
		Pack: func(model *lang.Model, values map[string]formula.Value) ([]float64, error) {
			at := Values{}
			for name, value := range values {
				at[name] = Value(value)
			}
			return pack(model, at)
		},
		Fit:      func(ctx context.Context, t study.Trial) (study.Outcome, error) { return m.trial(ctx, t, options) },
		Progress: func(done, total int) { options.report(Event{Stage: fmt.Sprintf("sample %d of %d", done, total)}) },
	}
	for name, value := range truth {
		subject.Truth[name] = formula.Value(value)
	}
	return subject
}

// trial fits one sample of a study, just as Fit would.
func (m *Model) trial(ctx context.Context, t study.Trial, options Options) (study.Outcome, error) {
	d := drawsOf(t.Variables, t.Rows).Data()
	options.Method, options.Set, options.Seed, options.Progress = t.Method, t.Set, t.Seed, nil
	options.Batch, options.Step = cmp.Or(t.Batch, options.Batch), cmp.Or(t.Step, options.Step)
	p, err := m.Prepare(ctx, d, options)
	if err != nil && !options.NoChecks {
		options.NoChecks = true
		if unchecked, other := m.Prepare(ctx, d, options); other == nil {
			return study.Outcome{Method: unchecked.Estimator.Name}, study.Refusal{Reason: err.Error()}
		}
	}
	if err != nil {
		return study.Outcome{}, err
	}
	fit, err := p.Fit(ctx)
	switch {
	case fit == nil:
		return study.Outcome{}, err
	case !fit.Converged:
		return study.Outcome{Method: fit.Method, Cause: cmp.Or(string(fit.Search.Cause), "invalid at the estimate"), Failure: fit.Failure}, nil
	}
	outcome := study.Outcome{Method: fit.Method, Warnings: fit.Warnings, Entries: make([]study.Entry, p.Layout.Size())}
	for k, v := range p.Layout.Vars {
		entries := studyEntries(fit.Estimate[v.Name], fit.StdErr[v.Name], fit.Interval[v.Name])
		for entry, position := range p.Layout.Entries(k) {
			outcome.Entries[position] = entries[entry]
		}
	}
	for _, r := range fit.Reports {
		outcome.Entries = append(outcome.Entries, studyEntries(r.Estimate, r.StdErr, r.Interval)...)
	}
	return outcome, nil
}

func studyEntries(estimate, stderr, interval Value) []study.Entry {
	entries := make([]study.Entry, len(estimate.Data))
	for k, value := range estimate.Data {
		if entries[k] = (study.Entry{Estimate: value, StdErr: math.NaN(), Low: math.NaN(), High: math.NaN()}); stderr.Data != nil {
			entries[k].StdErr, entries[k].Low, entries[k].High = stderr.Data[k], interval.Data[2*k], interval.Data[2*k+1]
		}
	}
	return entries
}
