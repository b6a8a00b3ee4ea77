package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"msd/diag"
	"msd/internal/parallel"
	"msd/internal/saved"
	"msd/internal/simulate"
	"msd/internal/value"
	"msd/lang"
	"msd/runtime/objective"
)

// A Subject is a model, with the means of fitting it.
type Subject struct {
	File  *lang.File
	Set   map[string]string // overrides of consts
	Truth value.Values      // true values, to which the Design's are added
	Seed  uint64

	// Spelling writes the settings that the Result names.
	Spelling diag.Spelling
	// Fit runs one trial, and may be called concurrently. Its error, unless it is a Refusal, ends
	// the study in the first replicate and counts as a failure in later ones.
	Fit func(ctx context.Context, trial Trial) (Outcome, error)
	// Progress, if set, is told how many of the samples are done.
	Progress func(done, total int)
}

// A Trial is one method on one sample.
type Trial struct {
	Method string // empty for the default
	Set    map[string]string
	Sample simulate.Sample // shared by the methods, so not to be changed
	Seed   uint64
	Batch  int     // the swept size of a minibatch, or 0
	Step   float64 // the swept step size, or 0
}

// An Outcome is the result of a Trial.
type Outcome struct {
	Method string
	// Entries holds each entry of θ and then of each report, or nothing after a failure.
	Entries []saved.Entry
	// Cause is a word or two for the kind of failure, and Failure says it in full.
	Cause, Failure string
	Warnings       []string
}

// OutcomeOf returns the outcome of a fit. The cause is why its search failed, if it did.
func OutcomeOf(fit *saved.Fit, layout *objective.Layout, cause string) Outcome {
	if !fit.Converged {
		return Outcome{Method: fit.Method, Cause: cmp.Or(cause, "invalid at the estimate"), Failure: fit.Failure}
	}
	entries := fit.Entries(layout)
	for _, report := range fit.Reports {
		for k := range report.Estimate.Data {
			entries = append(entries, report.Entry(k))
		}
	}
	return Outcome{Method: fit.Method, Warnings: fit.Warnings, Entries: entries}
}

// A Refusal is the error of a method that is invalid for the model. The other methods go on.
type Refusal struct{ Reason string }

func (r Refusal) Error() string { return r.Reason }

// A cell holds the replicates of one method at one setting.
type cell struct {
	method   string
	refusal  string
	outcomes []Outcome
}

type runner struct {
	Subject
	settings []*setting
	cells    [][]cell // by setting and method

	mutex       sync.Mutex
	done, total int
}

// Run carries out a study.
func Run(ctx context.Context, subject Subject, design Design) (*Result, error) {
	r := &runner{Subject: subject}
	if err := r.prepare(design); err != nil {
		return nil, err
	}
	// The first replicate goes ahead, to find mistakes and refusals quickly.
	if err := r.run(ctx, 0, 1); err != nil {
		return nil, err
	}
	result := r.newResult(design)
	if !slices.ContainsFunc(slices.Concat(r.cells...), func(c cell) bool { return c.refusal == "" }) {
		return nil, errors.New(strings.Join(r.Spelling.Texts(result.Notes()), "\n"))
	}
	if err := r.run(ctx, 1, design.Replicates); err != nil {
		return nil, err
	}
	result.summarise()
	return result, nil
}

// Sample returns the data of one replicate, counted from 1, of a study that has a single setting.
func Sample(ctx context.Context, subject Subject, design Design, replicate int) (simulate.Sample, error) {
	r := &runner{Subject: subject}
	switch err := r.prepare(design); {
	case err != nil:
		return simulate.Sample{}, err
	case replicate < 1:
		return simulate.Sample{}, diag.Errorf("%v takes the number of a replicate, from 1, not %d", diag.Option("sample"), replicate)
	case len(r.settings) > 1:
		return simulate.Sample{}, diag.Errorf("%v gives the data at one setting: give each sweep one value, as in %v", diag.Option("sample"), diag.Set("sweep", "n=100"))
	}
	rows, err := r.settings[0].sample(ctx, r.Seed, replicate-1)
	return simulate.Sample{Variables: r.settings[0].variables(), Rows: rows}, err
}

func (r *runner) prepare(design Design) error {
	variables, err := r.File.Variables(r.Set)
	if err != nil {
		return err
	}
	p, err := design.compile(variables[0].Name)
	if err != nil {
		return err
	}
	grid, err := p.grid()
	if err != nil {
		return err
	}
	methods, estimates := design.Methods, 0
	if len(methods) == 0 {
		methods = []string{""}
	}
	for _, values := range grid {
		s, err := newSetting(r.Subject, p, values)
		if err != nil {
			return err
		}
		const overhead = 3 // an Outcome takes the room of this many more estimates
		estimates += (len(s.targets) + overhead) * len(methods) * design.Replicates
		if estimates > MaxEstimates {
			return fmt.Errorf("the study is past the limit of %d estimates: give fewer replicates, settings or methods", MaxEstimates)
		}
		r.settings = append(r.settings, s)
	}
	for range r.settings {
		var cells []cell
		for _, method := range methods {
			cells = append(cells, cell{method: method, outcomes: make([]Outcome, design.Replicates)})
		}
		r.cells = append(r.cells, cells)
	}
	r.total = len(grid) * design.Replicates
	return nil
}

// run does some replicates at every setting. Jobs start in order, so the first error is the same on any number of cores.
func (r *runner) run(ctx context.Context, from, to int) error {
	errs := make([]error, (to-from)*len(r.settings))
	err := parallel.For(ctx, len(errs), func(job int) error {
		k, replicate := job%len(r.settings), from+job/len(r.settings)
		if err := r.replicate(ctx, k, replicate); err != nil {
			errs[job] = fmt.Errorf("%s%w", prefix(r.settings[k].String(), fmt.Sprintf("replicate %d", replicate+1)), err)
		}
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.done++
		if r.Progress != nil {
			r.Progress(r.done, r.total)
		}
		return errs[job]
	})
	return cmp.Or(ctx.Err(), cmp.Or(errs...), err)
}

func (r *runner) replicate(ctx context.Context, k, replicate int) error {
	s, cells := r.settings[k], r.cells[k]
	if !slices.ContainsFunc(cells, func(c cell) bool { return c.refusal == "" }) {
		return nil
	}
	rows, unmixed := s.sample(ctx, r.Seed, replicate)
	if unmixed != nil && (replicate == 0 || !errors.Is(unmixed, errPoorMixing)) {
		return unmixed
	}
	for m := range cells {
		c := &cells[m]
		if c.refusal != "" {
			continue
		}
		if unmixed != nil {
			c.outcomes[replicate] = Outcome{Cause: "poor mixing", Failure: r.Spelling.Text(unmixed)}
			continue
		}
		outcome, err := r.Fit(ctx, Trial{
			Method: c.method, Set: s.set, Sample: simulate.Sample{Variables: s.variables(), Rows: rows},
			Seed: source(r.Seed, replicate, forFit).Uint64(), Batch: int(s.own["batch"]), Step: s.own["step"],
		})
		if replicate == 0 {
			// All replicates use the default method of the first.
			c.method = cmp.Or(outcome.Method, c.method)
			if refusal, ok := errors.AsType[Refusal](err); ok {
				c.refusal = refusal.Reason
			} else if err != nil {
				return err
			}
		} else if err != nil {
			outcome = Outcome{Cause: "refused", Failure: r.Spelling.Text(err)}
		}
		if outcome.Entries != nil && len(outcome.Entries) != len(s.targets) {
			return diag.Errorf("a report uses a statistic of the sample, so it has no true value: give that const a value with %v", diag.Option("set"))
		}
		c.outcomes[replicate] = outcome
	}
	return nil
}

// String returns the swept values, as in "n = 100, nu = 5".
func (s *setting) String() string {
	var parts []string
	for k, sweep := range s.sweep {
		parts = append(parts, fmt.Sprintf("%s = %.10g", sweep.name, s.values[k]))
	}
	return strings.Join(parts, ", ")
}

// prefix joins the parts that are not empty, for the start of a message.
func prefix(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ") + ": "
}
