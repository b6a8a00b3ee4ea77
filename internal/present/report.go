package present

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"msd/internal/chart"
	"msd/internal/fit"
	"msd/internal/saved"
)

// A Fitted is a Fit that still has its data.
type Fitted struct {
	Fit
	Found fit.Estimate
}

// Report returns a page on the fit, with figures of its matrices, the penalty, the density, the loss, the influence and the search.
func (f *Fitted) Report(ctx context.Context) (*Page, error) {
	page, err := f.page()
	if err != nil {
		return nil, err
	}
	loss, err := f.lossSection(ctx)
	if err != nil {
		return nil, err
	}
	influence, err := f.influenceSection(ctx)
	page.Sections = slices.DeleteFunc([]Section{f.networkSection(), f.heatSection(), f.penaltySection()}, func(s Section) bool { return s.Figure.Panels == nil })
	page.Sections = append(page.Sections, f.densitySection(ctx), loss, influence, f.pathSection())
	return page, cmp.Or(ctx.Err(), err)
}

// page returns the text of a report.
func (f *Fitted) page() (*Page, error) {
	estimates := f.atAGlance()
	page := &Page{
		Title: "Fit of " + filepath.Base(f.Model.Name), Summary: strings.Split(f.heading(), "\n"),
		Failure: f.Failure, Warnings: f.Warnings, Estimates: []Table{{Rows: estimates.rows}},
		Sources: append([]saved.Source{f.Model}, f.Imports...), Footer: "Written by msd " + f.Version + ".",
	}
	if f.Reason != "" && !f.Found.Model.HasKernel {
		page.Summary = append(page.Summary, f.Reason)
	}
	for _, matrix := range estimates.matrices {
		page.Estimates = append(page.Estimates, Table{Rows: matrix})
	}
	if estimates.omitted > 0 {
		estimates.notes = append(estimates.notes, fmt.Sprintf("There are %d more entries.", estimates.omitted))
	}
	if estimates.notes != nil || estimates.matrices != nil {
		page.Estimates[len(page.Estimates)-1].Caption = strings.Join(estimates.notes, " ")
		page.Entries.Rows = f.everyEntry().rows
	}
	if f.Hypotheses != nil {
		page.Estimates = append(page.Estimates, Table{Rows: f.hypotheses()})
	}
	if f.Path != nil {
		page.Sources = append(page.Sources, saved.Source{Name: "The penalty's path", Text: pathTable(f.Path)})
	}
	settings, err := json.Marshal(f.Settings)
	page.Sources = append(page.Sources, saved.Source{Name: "Settings", Text: string(settings)})
	return page, err
}

// A Page is a report. All its strings are plain text. It has the same small size for any number of
// rows: it plots a few of the parameters and coordinates, and summaries or subsamples of the rows.
type Page struct {
	Title   string
	Summary []string // lines on the data and the method
	Failure string   // why the values are no estimate

	Warnings  []string
	Estimates []Table
	Entries   Table // all of them, if Estimates does not list them
	Sections  []Section
	Sources   []saved.Source
	Footer    string
}

// A Table has a header, then rows. A row with one cell is a heading.
type Table struct {
	Rows    [][]string
	Caption string
}

// A Section is one topic of a page. Any part of it may be empty.
type Section struct {
	Name, Title string // Name is one of SectionNames
	Notes       []string
	Figure      chart.Figure
	Tables      []Table
}

func (s *Section) notef(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// SectionNames lists the sections that a page may have, in order.
var SectionNames = []string{"network", "matrix", "penalty", "density", "loss", "influence", "path"}

//go:embed page.html
var pageText string

var pageTemplate = sync.OnceValue(func() *template.Template {
	// A chart escapes its own text.
	svg := func(f chart.Figure) template.HTML { return template.HTML(f.SVG()) }
	return template.Must(template.New("page").Funcs(template.FuncMap{"svg": svg}).Parse(pageText))
})

// WriteHTML writes the page, which has no scripts and refers to no other file.
func (p *Page) WriteHTML(w io.Writer) error { return pageTemplate().Execute(w, p) }
