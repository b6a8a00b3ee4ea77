package present

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"

	"msd/diag"
	"msd/internal/infer"
	"msd/internal/minimise"
	"msd/internal/report"
	"msd/runtime/objective"
)

// A report looks at the influence of as many rows as about a second allows.
const (
	reportWork = 2e10 // multiplications, of which a row takes the square of the number of parameters
	leastWidth = 1000 // below this many parameters, a row's gradient costs more than that product
)

// A Fitted is a Fit that still has its data.
type Fitted struct {
	Fit
	Problem   *objective.Problem
	Estimator objective.Estimator
	Loss      objective.Objective
	Search    *minimise.Result
	Place     func(row int) string
	Analyse   func(context.Context) (*infer.Analysis, error)
}

// Report returns a page on the fit, with figures of the density, the loss, the influence and the search.
func (f *Fitted) Report(ctx context.Context) (*report.Page, error) {
	page, err := f.page()
	if err != nil {
		return nil, err
	}
	density, err := report.Density(ctx, f.Problem, f.Search.Theta)
	if err != nil {
		return nil, err
	}
	loss, err := report.Loss(ctx, f.Problem, f.Estimator, f.Loss, f.Search.Theta, f.limits)
	if err != nil {
		return nil, err
	}
	influence, err := f.influenceSection(ctx)
	page.Sections = []report.Section{density, loss, influence, report.Path(f.Problem.Layout, f.Search)}
	return page, err
}

// page returns the text of a report.
func (f *Fitted) page() (*report.Page, error) {
	estimates := f.estimates()
	page := &report.Page{
		Title: "Fit of " + filepath.Base(f.Model.Name), Summary: strings.Split(f.heading(), "\n"),
		Failure: f.Failure, Warnings: f.Warnings, Estimates: report.Table{Rows: estimates.rows},
		Sources: []report.Source{report.Source(f.Model)}, Footer: "Written by msd " + f.Version + ".",
	}
	if f.Reason != "" && !f.Problem.Model.HasKernel {
		page.Summary = append(page.Summary, f.Reason)
	}
	if estimates.omitted > 0 {
		page.Estimates.Caption = f.sprintf("There are %d more entries, which %v gives.", estimates.omitted, diag.Option("json"))
	}
	for _, imported := range f.Imports {
		page.Sources = append(page.Sources, report.Source(imported))
	}
	if f.Path != nil {
		page.Sources = append(page.Sources, report.Source{Name: "The penalty's path", Text: pathTable(f.Path)})
	}
	settings, err := json.Marshal(f.Settings)
	page.Sources = append(page.Sources, report.Source{Name: "Settings", Text: string(settings)})
	return page, err
}

// limits returns the 95% interval of θ[position], or nil.
func (f *Fitted) limits(position int) []float64 {
	if f.StdErr == nil {
		return nil
	}
	entry := f.Entries(f.Problem.Layout)[position]
	return []float64{entry.Low, entry.High}
}

func (f *Fitted) influenceSection(ctx context.Context) (report.Section, error) {
	if f.StdErr == nil {
		return report.NoInfluence("Influence is measured with the standard errors, and this fit has none."), nil
	}
	size := float64(f.Problem.Layout.Size())
	maxRows := 1 + int(reportWork/size/max(size, leastWidth))
	influence, err := f.Influence(ctx, defaultTop, maxRows, 0)
	if reason, ok := errors.AsType[infer.Unavailable](err); ok {
		return report.NoInfluence(f.Spelling.Text(reason)), nil
	} else if err != nil {
		return report.Section{}, err
	}
	return influence.Section(), nil
}
