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
	"msd/internal/fit"
	"msd/internal/parallel"
	"msd/internal/saved"
	"msd/internal/simulate"
	"msd/internal/value"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// An Outcome is the result of one method on one sample.
type Outcome struct {
	// Entries holds each entry of θ and then of each report, or nothing after a failure.
	Entries []saved.Entry
	// Cause is a word or two for the kind of failure, and Failure says it in full.
	Cause, Failure string
	Warnings       []string
}

type runner struct {
	fit.Request
	settings []*setting
	cells    [][]Cell // those of the Result, by setting

	mutex       sync.Mutex
	done, total int
}

// Run carries out a study of the request's model, whose options apply to every fit. The design adds to the true values.
func Run(ctx context.Context, request fit.Request, truth value.Values, design Design) (*Result, error) {
	r, result, err := begin(ctx, request, truth, design)
	if err != nil {
		return nil, err
	}
	if err := r.run(ctx, 1, design.Replicates); err != nil {
		return nil, err
	}
	result.summarise()
	return result, nil
}

// begin returns a study that has run its first replicate.
func begin(ctx context.Context, request fit.Request, truth value.Values, design Design) (*runner, *Result, error) {
	if len(design.Methods) == 0 && request.Options.Method != "" {
		design.Methods = []string{request.Options.Method}
	}
	for _, method := range design.Methods {
		if _, err := fit.Find[objective.Estimator](request.Registry, method); err != nil {
			return nil, nil, err
		}
	}
	settings, err := design.settings(request, truth)
	if err != nil {
		return nil, nil, err
	}
	result := newResult(design, request.Options.Seed, settings)
	r := &runner{Request: request, settings: settings, total: len(settings) * design.Replicates}
	r.cells = slices.Collect(slices.Chunk(result.Cells, len(result.Cells)/len(settings)))
	// The first replicate goes ahead, to find mistakes and refusals quickly.
	if err := r.run(ctx, 0, 1); err != nil {
		return nil, nil, err
	}
	if allRefused(result.Cells) {
		return nil, nil, errors.New(strings.Join(r.Options.Spelling.Texts(result.Notes()), "\n"))
	}
	return r, result, nil
}

func allRefused(cells []Cell) bool {
	return !slices.ContainsFunc(cells, func(c Cell) bool { return c.Refused == "" })
}

// Sample returns the data of one replicate, counted from 1, of a study that has a single setting.
func Sample(ctx context.Context, request fit.Request, truth value.Values, design Design, replicate int) (simulate.Draws, error) {
	settings, err := design.settings(request, truth)
	switch {
	case err != nil:
		return simulate.Draws{}, err
	case replicate < 1:
		return simulate.Draws{}, diag.Errorf("%v takes the number of a replicate, from 1, not %d", diag.Option("sample"), replicate)
	case len(settings) > 1:
		return simulate.Draws{}, diag.Errorf("%v gives the data at one setting: give each sweep one value, as in %v", diag.Option("sample"), diag.Set("sweep", "n=100"))
	}
	rows, err := settings[0].sample(ctx, request.Options.Seed, replicate-1)
	return simulate.NewDraws(settings[0].model, rows.Columns), err
}

// run does some replicates at every setting. Jobs start in order, so the first error is the same on any number of cores.
func (r *runner) run(ctx context.Context, from, to int) error {
	errs := make([]error, (to-from)*len(r.settings))
	err := parallel.For(ctx, len(errs), func(job int) error {
		k, replicate := job%len(r.settings), from+job/len(r.settings)
		if err := r.replicate(ctx, k, replicate); err != nil {
			errs[job] = fmt.Errorf("%s: %w", r.settings[k].place(replicate+1), err)
		}
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.done++
		r.Options.Stagef("sample %d of %d", r.done, r.total)
		return errs[job]
	})
	return cmp.Or(ctx.Err(), cmp.Or(errs...), err)
}

// replicate fits one sample by every method. An error ends the study in the first replicate, and counts as a failure in later ones.
func (r *runner) replicate(ctx context.Context, k, replicate int) error {
	s, cells := r.settings[k], r.cells[k]
	if allRefused(cells) {
		return nil
	}
	rows, unmixed := s.sample(ctx, r.Options.Seed, replicate)
	if unmixed != nil && (replicate == 0 || !errors.Is(unmixed, errPoorMixing)) {
		return unmixed
	}
	for m := range cells {
		c := &cells[m]
		if c.Refused != "" {
			continue
		}
		if unmixed != nil {
			c.Outcomes[replicate] = Outcome{Cause: "poor mixing", Failure: r.Options.Spelling.Text(unmixed)}
			continue
		}
		outcome, err := c.fit(ctx, r.trial(s, simulate.NewDraws(s.model, rows.Columns), replicate), replicate == 0)
		switch {
		case err != nil && replicate == 0:
			return err
		case err != nil:
			outcome = Outcome{Cause: "refused", Failure: r.Options.Spelling.Text(err)}
		case outcome.Entries != nil && len(outcome.Entries) != len(s.targets):
			return diag.Errorf("a report uses a statistic of the sample, so it has no true value: give that const a value with %v", diag.Option("set"))
		}
		c.Outcomes[replicate] = outcome
	}
	return nil
}

// trial returns the request to fit one replicate's draws.
func (r *runner) trial(s *setting, draws simulate.Draws, replicate int) fit.Request {
	request := r.Request
	o := &request.Options
	o.Set, o.Seed, o.Progress = s.set, source(o.Seed, replicate, forFit).Uint64(), nil
	o.Batch, o.Step = cmp.Or(int(s.own["batch"]), o.Batch), cmp.Or(s.own["step"], o.Step)
	request.Data = fit.Data{Load: func(_ context.Context, reading data.Request) (*data.Set, error) {
		return data.FromMatrix(draws.Dense(), draws.Names, reading)
	}}
	for _, v := range s.variables {
		request.Data.Request.Variables = append(request.Data.Request.Variables, data.Variable{Name: v.Name, Size: v.Size(), Scalar: len(v.Shape) == 0})
	}
	return request
}

// fit fits one sample by the cell's method. The first sample settles the default method for all, and
// whether the method is refused: that is an error which goes away without the checks.
func (c *Cell) fit(ctx context.Context, request fit.Request, first bool) (Outcome, error) {
	request.Options.Method = c.Method
	plan, err := prepare(ctx, request)
	if err != nil && first && !request.Options.NoChecks {
		request.Options.NoChecks = true
		if unchecked, other := prepare(ctx, request); other == nil {
			c.Method, c.Refused = unchecked.Name, request.Options.Spelling.Text(err)
			return Outcome{}, nil
		}
	}
	if err != nil {
		return Outcome{}, err
	}
	found, err := fit.Run(ctx, plan)
	if err != nil {
		return Outcome{}, err
	}
	record := found.Record()
	if first {
		c.Method = record.Method
	}
	if !record.Converged {
		return Outcome{Cause: cmp.Or(string(found.Search.Cause), "invalid at the estimate"), Failure: record.Failure}, nil
	}
	entries := record.Entries(plan.Layout)
	for _, report := range record.Reports {
		for k := range report.Estimate.Data {
			entries = append(entries, report.Entry(k))
		}
	}
	return Outcome{Entries: entries, Warnings: record.Warnings}, nil
}

func prepare(ctx context.Context, request fit.Request) (fit.Plan, error) {
	if err := request.Options.Check(); err != nil {
		return fit.Plan{}, err
	}
	input, err := fit.Read(ctx, request)
	if err != nil {
		return fit.Plan{}, err
	}
	return fit.Prepare(ctx, input)
}

// place names a replicate, counted from 1, as in "n = 100, nu = 5, replicate 3".
func (s *setting) place(replicate int) string {
	return strings.TrimPrefix(fmt.Sprintf("%s, replicate %d", s, replicate), ", ")
}

// String returns the swept values, as in "n = 100, nu = 5".
func (s *setting) String() string {
	var parts []string
	for k, sweep := range s.sweep {
		parts = append(parts, fmt.Sprintf("%s = %.10g", sweep.name, s.values[k]))
	}
	return strings.Join(parts, ", ")
}
