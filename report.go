package msd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"msd/internal/infer"
	"msd/internal/report"
)

// reportWork bounds the multiplications that a report spends on the influence of rows.
const reportWork = 2e10

// Report returns a page on the fit, which need not have converged, with figures of the density,
// the loss, the influence and the search.
func (f *Fit) Report(ctx context.Context) (*report.Page, error) {
	p := f.Problem
	if p == nil {
		return nil, errors.New("a report needs the data, which a saved fit does not hold: fit the model again")
	}
	page, err := f.page()
	if err != nil {
		return nil, err
	}
	density, err := report.Density(ctx, p.Problem, f.Search.Theta)
	if err != nil {
		return nil, err
	}
	loss, err := report.Loss(ctx, p.Problem, p.Estimator, p.Objective, f.Search.Theta, f.limits)
	if err != nil {
		return nil, err
	}
	influence, err := f.influenceSection(ctx)
	page.Sections = []report.Section{density, loss, influence, report.Path(p.Layout, f.Search)}
	return page, err
}

// page returns the text of a report.
func (f *Fit) page() (*report.Page, error) {
	page := &report.Page{
		Title:   "Fit of " + filepath.Base(f.Model.Name),
		Summary: append(strings.Split(strings.TrimSpace(f.Data.String()), "\n"), fmt.Sprintf("%s, objective %.7g", f.how(), f.Objective)),
		Failure: f.Failure, Warnings: f.Warnings,
		Sources: []report.Source{report.Source(f.Model)}, Footer: "Written by msd " + f.Version + ".",
	}
	if f.Reason != "" && !f.Problem.Model.HasKernel {
		page.Summary = append(page.Summary, f.Reason)
	}
	var omitted int
	if page.Estimates.Rows, omitted = f.table(); omitted > 0 {
		page.Estimates.Caption = fmt.Sprintf("There are %d more entries, which --json gives.", omitted)
	}
	for _, imported := range f.Imports {
		page.Sources = append(page.Sources, report.Source(imported))
	}
	if f.Path != nil {
		page.Sources = append(page.Sources, report.Source{Name: "The penalty's path", Text: f.Path.String()})
	}
	settings, err := json.Marshal(f.Settings)
	page.Sources = append(page.Sources, report.Source{Name: "Settings", Text: string(settings)})
	return page, err
}

// limits returns the 95% interval of θ[position], or nil.
func (f *Fit) limits(position int) []float64 {
	layout := f.Problem.Layout
	k := layout.Owner(position)
	both := f.Interval[layout.Vars[k].Name].Data
	for entry, at := range layout.Entries(k) {
		if at == position && both != nil {
			return both[2*entry:][:2]
		}
	}
	return nil
}

func (f *Fit) influenceSection(ctx context.Context) (report.Section, error) {
	if f.StdErr == nil {
		return report.NoInfluence("Influence is measured with the standard errors, and this fit has none."), nil
	}
	size := float64(f.Problem.Layout.Size())
	influence, err := f.influence(ctx, InfluenceOptions{}, 1+int(reportWork/size/max(size, 1000)))
	if reason, ok := errors.AsType[infer.Unavailable](err); ok {
		return report.NoInfluence(string(reason)), nil
	} else if err != nil {
		return report.Section{}, err
	}
	return influence.Section(), nil
}
