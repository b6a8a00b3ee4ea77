// Package data reads observations from files as people save them, and matches
// their columns to a model's variables.
//
// A file of any format becomes a table of named columns (open.go, and package table). The
// first table decides which columns or formulas each variable takes (match.go).
// Blocks of rows are then decoded, filtered and checked in parallel (plan.go),
// and gathered in the order of the file (load.go), so that the result never
// depends on the number of threads.
package data

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"msd/diag"
	"msd/internal/celltext"
	"msd/internal/expression"
	"msd/runtime/data/table"
)

// The settings that messages name most often.
var (
	bindOption     = diag.Option("bind")
	whereOption    = diag.Option("where")
	weightsOption  = diag.Option("weights")
	samplingOption = diag.Option("sampling-weights")
	clusterOption  = diag.Option("cluster")
	dropOption     = diag.Option("drop-missing")
)

// maxSkipLast bounds the lines that are held in memory until the end of a file is seen.
const maxSkipLast = 10_000

// A Variable is a name that a model expects values for.
type Variable struct {
	Name   string
	Size   int // the number of columns; 0 takes it from the data
	Scalar bool

	wholeTable bool // it takes every column, whatever its name
}

// A Request says what to take from the files. Formulas are expr-lang
// expressions over the columns.
type Request struct {
	Variables   []Variable        `json:"-"`                      // the data variable, then each given variable
	Formats     []Format          `json:"-"`                      // those that the files may be in
	Bind        map[string]string `json:"bind,omitempty"`         // a formula, or a list [a, b] of them, by variable
	Where       string            `json:"where,omitempty"`        // keeps the rows for which it is true
	Weights     string            `json:"weights,omitempty"`      // how many times each row counts
	DropMissing bool              `json:"drop_missing,omitempty"` // skip rows with missing values

	SamplingWeights string `json:"sampling_weights,omitempty"` // how much of the population each row stands for
	Cluster         string `json:"cluster,omitempty"`          // a label that rows share if they may depend on one another
	// Levels gives those of each factor, by its argument, with the reference first. Others are found in the rows.
	Levels map[string][]string `json:"-"`

	// Earlier gives the columns that each variable took in another reading. Unless it is bound, it takes them again, or else those of its name.
	Earlier map[string][]string `json:"-"`
	// ForPrediction lists the rows that are left out. If there are covariates, it also lets the data variable be absent, or NaN where it is missing.
	ForPrediction bool `json:"-"`

	// These settle ambiguous files. Left empty, each is worked out from the file.
	Sheet     string `json:"sheet,omitempty"`     // a name, or a number from 1
	Separator string `json:"separator,omitempty"` // one character, "tab", "space" or "none"
	Decimal   string `json:"decimal,omitempty"`   // "." or ","
	Header    string `json:"header,omitempty"`    // "yes" or "no"
	Skip      int    `json:"skip,omitempty"`      // lines above the table
	SkipLast  int    `json:"skip_last,omitempty"` // lines below the table
	Comments  string `json:"comments,omitempty"`  // "yes" or "no": whether a line that holds data but starts with # is a comment

	KeepSummaries bool `json:"keep_summaries,omitempty"` // fit rows that seem to sum up the others

	settled      bool // see Settle
	meanWeight   float64
	clusters     []string // the labels of all the parts, so that each numbers them alike
	part, census bool     // see ForParts and ForCensus
}

// Equal reports whether two requests ask for the same rows. Formats are compared by name.
func (r Request) Equal(other Request) bool {
	sameFormats := slices.Equal(r.formatNames(), other.formatNames())
	r.Formats, other.Formats = nil, nil
	return sameFormats && reflect.DeepEqual(r, other)
}

func (r Request) formulas() []string {
	return append(slices.Collect(maps.Values(r.Bind)), r.Where, r.Weights, r.SamplingWeights, r.Cluster)
}

// A Set holds observations, all of them finite.
type Set struct {
	N        int
	Values   map[string][][]float64 // each variable's columns, of length N
	Weights  []float64              // nil, positive whole numbers, or sampling weights over their mean
	Clusters []float64              // nil, or the number of each row's cluster, from 0
	Summary  Summary

	// These two are for a prediction.
	LeftOut []int // the rows of the files that the set lacks, counted from 0
	Absence error // why the data variable has no columns, if it has none

	places places
}

// Place says where a row, counted from 0, came from: "prices.csv line 14".
func (s *Set) Place(row int) string { return s.places.find(row) }

func (r Request) validate() error {
	switch {
	case len(r.Variables) == 0:
		return errors.New("no variable to read data for")
	case !slices.Contains([]string{"", ".", ","}, r.Decimal):
		return diag.Errorf(`%v must be "." or ",", not %q`, diag.Option("decimal"), r.Decimal)
	case !slices.Contains([]string{"", "yes", "no"}, r.Header):
		return diag.Errorf("%v must be yes or no, not %q", diag.Option("header"), r.Header)
	case !slices.Contains([]string{"", "yes", "no"}, r.Comments):
		return diag.Errorf("%v must be yes or no, not %q", diag.Option("comments"), r.Comments)
	case r.Weights != "" && r.SamplingWeights != "":
		return diag.Errorf("%v counts repeats of a row, and %v weighs single rows, so they cannot be joined: write the repeats out as rows", weightsOption, samplingOption)
	case r.Skip < 0:
		return diag.Errorf("%v must be 0 or more, not %d", diag.Option("skip"), r.Skip)
	case r.SkipLast < 0 || r.SkipLast > maxSkipLast:
		return diag.Errorf("%v must be from 0 to %d, not %d", diag.Option("skip-last"), maxSkipLast, r.SkipLast)
	}
	for _, factor := range slices.Sorted(maps.Keys(r.Levels)) {
		if celltext.CountDistinct(r.Levels[factor]) < len(r.Levels[factor]) {
			return diag.Errorf("%v has a level of %s twice: list each once", diag.Option("levels"), factor)
		}
	}
	var names []string
	for _, v := range r.Variables {
		names = append(names, v.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Bind)) {
		if !slices.Contains(names, name) {
			return diag.Errorf("%v: the model has no data or given variable %s; it has %s", diag.Set("bind", name+"=..."), name, strings.Join(names, ", "))
		}
	}
	return nil
}

func (r Request) options() table.Options {
	return table.Options{
		Separator: r.Separator, Decimal: r.Decimal, Header: r.Header, Comments: r.Comments,
		Skip: r.Skip, SkipLast: r.SkipLast, Sheet: r.Sheet, Wanted: r.mentions,
	}
}

// mentions reports whether the request seems to look for a column of this name.
func (r Request) mentions(name string) bool {
	for _, v := range r.Variables {
		_, numbered := indexIn(name, v.Name, strings.EqualFold)
		if numbered || strings.EqualFold(name, v.Name) {
			return true
		}
	}
	for _, formula := range r.formulas() {
		for _, token := range expression.Tokens(formula) {
			if strings.EqualFold(strings.Trim(token, "`"), name) {
				return true
			}
		}
	}
	return false
}
