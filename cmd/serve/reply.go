package serve

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"

	"msd"
	"msd/diag"
	"msd/lang/syntax"
)

// A reply is the header of the last frame of a command. A failure may come with a result.
type reply struct {
	Error    *failure `json:"error,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	Handle   int      `json:"handle,omitempty"`
	Message  []byte   `json:"message,omitempty"` // for other engines
	Shuffle  bool     `json:"shuffle,omitempty"` // the parts, and begin again

	JSON  string `json:"json,omitempty"`
	Text  string `json:"text,omitempty"`
	HTML  string `json:"html,omitempty"`
	LaTeX string `json:"latex,omitempty"`

	Values     arraysByField `json:"values,omitempty"`
	Reports    arraysByField `json:"reports,omitempty"`
	Covariance *array        `json:"covariance,omitempty"`
	Objective  *array        `json:"objective,omitempty"`
	Table      []column      `json:"table,omitempty"`
	Draws      []column      `json:"draws,omitempty"`
	Figures    []figure      `json:"figures,omitempty"`

	Coordinates *array `json:"coordinates,omitempty"` // unconstrained, of the start
	Gradient    *array `json:"gradient,omitempty"`    // by those

	numbers buffers
}

// arraysByField holds arrays by a field, such as stderr, and then by the name of a parameter.
type arraysByField map[string]map[string]array

// A column is an array or Text.
type column struct {
	Name string `json:"name"`
	*array
	Text []string `json:"text,omitzero"`
}

type figure struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	SVG   string `json:"svg,omitempty"`
	PNG   []byte `json:"png,omitempty"`
}

type failure struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Column  int    `json:"column,omitempty"`

	Withheld int `json:"withheld,omitempty"` // the column to send whole, from 1
}

func newFailure(err error, language Language) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Kind: "refused", Message: diag.Spelling(language.spell).Text(err)}
	switch {
	case errors.Is(err, context.Canceled):
		f.Kind, f.Message = "interrupted", "interrupted"
	case errors.Is(err, msd.ErrNoEstimate):
		f.Kind = "no_estimate"
	case errors.Is(err, msd.ErrPoorMixing):
		f.Kind = "poor_mixing"
	}
	if withheld, ok := errors.AsType[withheldError](err); ok {
		f.Withheld = withheld.column
	}
	if fault, ok := errors.AsType[*syntax.Error](err); ok && fault.Span.Source != nil {
		f.File = fault.Span.Source.Name
		f.Line, f.Column = fault.Span.Position()
	}
	return f
}

// A result is what a command shows as text and as a table.
type result interface {
	String() string
	Table() msd.Table
}

// show puts every form of a result, which points to a struct, into the reply.
func (r *reply) show(result result, warnings []string) error {
	text, err := json.Marshal(result)
	table := result.Table()
	r.JSON, r.Text, r.Table = string(text), result.String(), r.columns(table)
	r.HTML = asHTML(r.Text)
	r.Warnings = append(r.Warnings, warnings...)
	r.addValues(result)
	return err
}

// addValues adds each field of the type Values, of the struct that result points to.
func (r *reply) addValues(result result) {
	r.Values = arraysByField{}
	for field, content := range reflect.ValueOf(result).Elem().Fields() {
		if field.Type != reflect.TypeFor[msd.Values]() || !field.IsExported() {
			continue
		}
		for name, value := range content.Interface().(msd.Values) {
			r.add(r.Values, field.Name, name, value)
		}
	}
}

func (r *reply) addReports(reports []msd.Reported) {
	r.Reports = arraysByField{}
	for _, report := range reports {
		for field, content := range reflect.ValueOf(report).Fields() {
			if value, ok := content.Interface().(msd.Value); ok {
				r.add(r.Reports, field.Name, report.Name, value)
			}
		}
	}
}

func (r *reply) add(arrays arraysByField, field, name string, value msd.Value) {
	if len(value.Data) == 0 {
		return
	}
	field = keyword(field)
	if arrays[field] == nil {
		arrays[field] = map[string]array{}
	}
	arrays[field][name] = r.numbers.add(value)
}

func (r *reply) columns(table msd.Table) []column {
	columns := make([]column, len(table))
	for k, c := range table {
		columns[k] = column{Name: c.Name, Text: c.Text}
		if c.Text == nil {
			columns[k].array = new(r.numbers.add(msd.Vector(c.Numbers...)))
		}
	}
	return columns
}
