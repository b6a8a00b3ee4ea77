package msd

import (
	"context"
	"errors"
	"fmt"

	"msd/diag"
	"msd/internal/fit"
	"msd/internal/guard"
	"msd/internal/parts"
	"msd/plugin"
	"msd/runtime/data"
)

// ErrUnmixedParts is wrapped by a kernel method's refusal of parts that are not like random draws from all the rows.
var ErrUnmixedParts = parts.ErrUnmixed

// partsTask is all that another machine needs to repeat a fit.
type partsTask struct {
	Version string
	Model   Source
	Imports []Source
	Reading data.Request
	Options Options
}

// Split begins a fit of rows that are in parts on other machines, and returns its first request. See Parts.
func (m *Model) Split(ctx context.Context, names []string, reading data.Request, options Options) (_ []byte, err error) {
	defer guard.Recover(&err)
	task := partsTask{Version: Version, Model: Source{Name: m.name, Text: m.source}, Reading: reading, Options: options}
	for _, file := range m.file.Imports {
		task.Imports = append(task.Imports, Source{Name: file.Path, Text: file.Text})
	}
	first, err := parts.Begin(names, task)
	if err != nil {
		return nil, err
	}
	trial, err := openParts(first, options.Spelling, func(partsTask) (*Model, error) { return m, nil })
	if err != nil {
		return nil, err
	}
	defer trial.Close()
	_, err = trial.replica.Advance(ctx) // to refuse what needs no rows to be refused
	return first, err
}

// Parts is one machine's copy of a fit in parts, which goes in rounds. In each, whoever holds a part calls Sum, and one
// machine calls Merge on the answers. That gives the Fit, or the next request, which the others Add.
// It is not safe for concurrent use, and is spent once a call is cancelled.
type Parts struct {
	replica *parts.Replica
	fit     *Fit
}

// OpenParts returns a copy of the fit that Split began. Its warnings have the given spelling.
func OpenParts(first []byte, spelling diag.Spelling, plugins ...plugin.Plugin) (_ *Parts, err error) {
	defer guard.Recover(&err)
	return openParts(first, spelling, func(task partsTask) (*Model, error) {
		return CompileWith(task.Model.Name, task.Model.Text, task.Imports, plugins...)
	})
}

func openParts(first []byte, spelling diag.Spelling, compile func(partsTask) (*Model, error)) (_ *Parts, err error) {
	p := &Parts{}
	p.replica, err = parts.Open(first, func(ctx context.Context, task partsTask, replica *parts.Replica) error {
		if task.Version != Version {
			return fmt.Errorf("this fit was begun by msd %s, and this is msd %s: use one release on every machine", task.Version, Version)
		}
		model, err := compile(task)
		if err != nil {
			return err
		}
		d := Data{Request: task.Reading, parts: parts.NewSource(replica)}
		task.Options.Spelling = spelling
		p.fit, err = model.Fit(ctx, d, task.Options)
		if d.parts.Again() {
			p.fit, err = model.Fit(ctx, d, task.Options)
		}
		return err
	})
	return p, err
}

// Names returns those of the parts.
func (p *Parts) Names() []string { return p.replica.Names }

// Round returns the number of requests so far.
func (p *Parts) Round() int { return p.replica.Round() }

// Add takes the next request.
func (p *Parts) Add(request []byte) error { return p.replica.Add(request) }

// Close frees a fit that has not ended.
func (p *Parts) Close() { p.replica.Close() }

// Sum answers the last request for a part, counted from 0, whose rows are in d. Its Request is not used, and empty Data is an empty part.
func (p *Parts) Sum(ctx context.Context, part int, d Data) (answer []byte, err error) {
	defer guard.Recover(&err)
	return p.replica.Answer(ctx, part, d.asPart())
}

// Merge takes each part's answer, in the order of the Names. It returns the next request, or else what Model.Fit would.
func (p *Parts) Merge(ctx context.Context, answers [][]byte) (next []byte, _ *Fit, err error) {
	defer guard.Recover(&err)
	if next, err = p.replica.Merge(ctx, answers); err != nil {
		return nil, nil, err
	}
	ended, err := p.replica.Advance(ctx)
	if ended {
		return nil, p.fit, err
	}
	return next, nil, err
}

func (d Data) asPart() parts.Part {
	return func(ctx context.Context, request data.Request, whole bool, yield func(*data.Set) error) (data.Summary, error) {
		if len(d.Files) > 0 && !whole {
			return data.Scan(ctx, d.Files, request, yield)
		}
		set, err := d.load(ctx, request)
		switch {
		case errors.Is(err, fit.ErrNoData):
			return data.Summary{}, nil
		case err != nil:
			return data.Summary{}, err
		}
		return set.Summary, yield(set)
	}
}
