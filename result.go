package msd

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"msd/runtime/data"
	"msd/runtime/solve"
)

// FormatVersion is the version of a Fit's JSON. Every later release reads every earlier version.
const FormatVersion = 1

// A Fit is the result of fitting a model. Its JSON is a saved fit.
type Fit struct {
	Format    int    `json:"format"`
	Method    string `json:"method"`
	Reason    string `json:"reason,omitempty"` // why that method, if none was named
	Solver    string `json:"solver"`           // "closed-form", or the optimiser
	N         int    `json:"n"`                // the number of observations
	Converged bool   `json:"converged"`
	Failure   string `json:"failure,omitempty"` // why not
	Objective Real   `json:"objective"`

	Estimate Values `json:"estimate"`
	// StdErr, Interval and Covariance are empty if they were not computed or would not be
	// valid. Interval holds the 95% limits as a pair [low, high] in place of each entry.
	StdErr   Values `json:"stderr"`
	Interval Values `json:"interval"`
	// Covariance has a row and a column for each of Labels, such as "K[2, 1]".
	Covariance Value    `json:"covariance"`
	Labels     []string `json:"labels,omitempty"`

	Path     *Path      `json:"path,omitempty"` // if one was asked for
	Reports  []Reported `json:"reports,omitempty"`
	Warnings []string   `json:"warnings"`

	Evaluations int `json:"evaluations"` // of the objective, by the search

	// The rest is what repeating the fit needs.
	Parameters []Declaration `json:"parameters"`
	Model      Source        `json:"model"`
	Imports    []Source      `json:"imports,omitempty"`
	Consts     Values        `json:"consts,omitempty"` // those computed from the sample
	Data       data.Summary  `json:"data"`
	Reading    data.Request  `json:"reading"`
	Settings   Options       `json:"settings"`
	Version    string        `json:"version"` // of msd

	// Problem and Search are for looking further. A saved fit has neither.
	Problem *Problem      `json:"-"`
	Search  *solve.Result `json:"-"`
	found   *search
}

// A Declaration is a parameter's name and type.
type Declaration struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// A Source is the text of a file.
type Source struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Reported is the value of a report statement, with delta-method errors if the fit has a covariance.
type Reported struct {
	Name     string `json:"name"`
	Estimate Value  `json:"estimate"`
	StdErr   Value  `json:"stderr"`
	Interval Value  `json:"interval"`
}

// ReadFit reads a saved fit.
func ReadFit(saved []byte) (*Fit, error) {
	var version struct{ Format int }
	saved, err := readJSON(bytes.NewReader(saved))
	if err == nil {
		err = json.Unmarshal(saved, &version)
	}
	if err != nil {
		return nil, fmt.Errorf("this is not a saved fit, which `msdc fit --json` writes: %w", err)
	}
	if version.Format > FormatVersion {
		return nil, fmt.Errorf("this fit was saved in format %d, and this release reads up to %d: upgrade msd", version.Format, FormatVersion)
	}
	fit := &Fit{}
	if err := cmp.Or(json.Unmarshal(saved, fit), fit.checkSaved()); err != nil {
		return nil, fmt.Errorf("this saved fit is damaged, so fit the model again: %w", err)
	}
	return fit, nil
}

// checkSaved makes sure that there is an estimate, and that its errors, if any, match it in size.
func (f *Fit) checkSaved() error {
	if len(f.Estimate) == 0 {
		return errors.New("it has no estimate")
	}
	for name, value := range f.Estimate {
		if size := len(f.StdErr[name].Data); size > 0 && (len(value.Data) != size || len(f.Interval[name].Data) != 2*size) {
			return fmt.Errorf("the errors of %s do not match its estimate", name)
		}
	}
	return nil
}
