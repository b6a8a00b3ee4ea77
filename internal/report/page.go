// Package report turns a fit into one self-contained web page, and into figures.
//
// A page has the same small size for any number of rows or parameters: it plots
// a few of the parameters and coordinates, and summaries or subsamples of the rows.
package report

import (
	_ "embed"
	"html/template"
	"io"
	"sync"

	"msd/internal/chart"
)

// A Page is a report. All its strings are plain text.
type Page struct {
	Title   string
	Summary []string // lines on the data and the method
	Failure string   // why the values are no estimate

	Warnings  []string
	Estimates Table
	Sections  []Section
	Sources   []Source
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

// SectionNames lists the sections that a page may have, in order.
var SectionNames = []string{"density", "loss", "influence", "path"}

// A Source is a named text, which is shown as it is.
type Source struct{ Name, Text string }

//go:embed page.html
var pageText string

var pageTemplate = sync.OnceValue(func() *template.Template {
	// A chart escapes its own text.
	svg := func(f chart.Figure) template.HTML { return template.HTML(f.SVG()) }
	return template.Must(template.New("page").Funcs(template.FuncMap{"svg": svg}).Parse(pageText))
})

// WriteHTML writes the page, which has no scripts and refers to no other file.
func (p *Page) WriteHTML(w io.Writer) error { return pageTemplate().Execute(w, p) }
