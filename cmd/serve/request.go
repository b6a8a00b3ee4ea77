package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"msd"
	"msd/diag"
)

// A request is the header of a client's frame.
type request struct {
	Command   string `json:"command"`
	Directory string `json:"directory"` // that paths are relative to
	Release   []int  `json:"release"`   // handles that are no longer needed
	Keep      bool   `json:"keep"`      // whether to give the result a handle

	Handle  int                        `json:"handle"`
	Model   *modelSource               `json:"model"`
	Models  []modelSource              `json:"models"`
	Fit     *fitSource                 `json:"fit"`
	Data    *dataSource                `json:"data"`
	At      map[string]json.RawMessage `json:"at"`
	Options map[string]json.RawMessage `json:"options"`

	Coordinates *array `json:"coordinates"` // unconstrained, in place of At

	Path   string `json:"path"`   // to save to
	Format string `json:"format"` // of figures

	spreading
}

// A modelSource is a Path, or a Text and its Name.
type modelSource struct {
	Path string `json:"path"`
	Name string `json:"name"`
	Text string `json:"text"`
}

// A fitSource is the Path of a saved fit, or the JSON and the Covariance of an earlier reply.
type fitSource struct {
	Path       string `json:"path"`
	JSON       string `json:"json"`
	Covariance *array `json:"covariance"`
}

// A dataSource is Files or Columns.
type dataSource struct {
	Files   []string `json:"files"`
	Columns []struct {
		array
		Name     string   `json:"name"`
		Boolean  bool     `json:"boolean"`
		Levels   []string `json:"levels"`
		Ordered  bool     `json:"ordered"`
		Withheld bool     `json:"withheld"`
	} `json:"columns"`
}

// A subject is what a command works on, and what a handle keeps. Any part may be missing.
type subject struct {
	model   *msd.Model
	data    msd.Data
	fit     *msd.Fit
	problem *msd.Problem
	parts   *msd.Parts
}

// A call is one request on its way to a reply.
type call struct {
	request
	numbers   buffers
	malformed error

	*server
	ctx    context.Context
	cancel context.CancelFunc
	watch  watch

	subject
	options msd.Options
	reply   reply
}

// open finds the subject: that of the handle, with whatever the request gives in its place.
// It then reads the options, which may also be fields of the structs that more points to.
func (c *call) open(more ...any) (err error) {
	if c.Handle != 0 {
		kept, known := c.kept[c.Handle]
		if !known {
			return fmt.Errorf("there is no handle %d", c.Handle)
		}
		c.subject = *kept
	}
	if c.Fit != nil {
		if c.fit, err = c.readFit(*c.Fit); err != nil {
			return err
		}
	}
	if c.Model != nil {
		if c.model, err = c.compile(*c.Model); err != nil {
			return err
		}
	}
	if c.Data != nil {
		if c.data, err = c.readData(*c.Data); err != nil {
			return err
		}
	}
	c.options = msd.Options{Spelling: c.language.spell, Progress: c.watch.tell}
	return c.readOptions(append([]any{&c.options, &c.data.Request}, more...))
}

// openModel is open for a command that needs a model, which may be that of a fit.
func (c *call) openModel(more ...any) error {
	err := c.open(more...)
	switch {
	case err != nil || c.model != nil:
		return err
	case c.fit == nil:
		return errors.New("the request has no model")
	}
	c.model, err = msd.CompileWith(c.fit.Model.Name, c.fit.Model.Text, c.fit.Imports, c.plugins...)
	return err
}

// openAt is openModel for a command at given values: those of the request, or else a fit's, with its consts and columns. They may be nil.
func (c *call) openAt(more ...any) (msd.Values, error) {
	if err := c.openModel(more...); err != nil {
		return nil, err
	}
	if c.fit == nil {
		return c.values()
	}
	options, changes, err := c.model.Replay(c.fit, c.options)
	c.options, c.data = options, c.fit.Alike(c.data)
	c.reply.Warnings = changes
	if c.fit.Failure != "" {
		c.reply.Warnings = append(c.reply.Warnings, "the fit holds no estimate, only the values that its search reached")
	}
	if err != nil || c.At == nil {
		return c.fit.Estimate, err
	}
	return c.values()
}

// values reads those of At.
func (c *call) values() (msd.Values, error) {
	if c.At == nil {
		return nil, nil
	}
	values := msd.Values{}
	for name, raw := range c.At {
		value, err := c.value(raw)
		if err != nil {
			return nil, diag.Errorf("%v: %w", diag.Set("at", name), err)
		}
		values[name] = value
	}
	return values, nil
}

// value reads an array, a number, or nested lists of numbers.
func (c *call) value(raw json.RawMessage) (value msd.Value, err error) {
	var a array
	if raw[0] == '{' && json.Unmarshal(raw, &a) == nil && a.Shape != nil {
		return c.numbers.value(a)
	}
	err = json.Unmarshal(raw, &value)
	return value, err
}

func (c *call) compile(source modelSource) (*msd.Model, error) {
	if source.Path != "" {
		return msd.Open(source.Path, c.plugins...)
	}
	return msd.Compile(cmp.Or(source.Name, "model"), source.Text, c.plugins...)
}

func (c *call) readFit(source fitSource) (fit *msd.Fit, err error) {
	text := []byte(source.JSON)
	if source.Path != "" {
		if text, err = os.ReadFile(source.Path); err != nil {
			return nil, err
		}
	}
	if fit, err = msd.ReadFit(text); err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(source.Path, "the fit"), err)
	}
	fit.Settings.Spelling = c.language.spell
	if source.Covariance != nil {
		fit.Covariance, err = c.numbers.value(*source.Covariance)
	}
	return fit, err
}

// A withheldError asks for the text of a column, counted from 1. Most identifiers and times are never read, and would take far longer to send than the numbers.
type withheldError struct {
	name   string
	column int
}

func (e withheldError) Error() string {
	return fmt.Sprintf("the fit did not keep the column %s, which it did not use: give the data again", e.name)
}

func (c *call) readData(source dataSource) (msd.Data, error) {
	if slices.Contains(source.Files, "-") {
		return msd.Data{}, errors.New("the data cannot come from standard input: give a path or a data frame")
	}
	if source.Columns != nil && len(source.Columns) == 0 {
		return msd.Data{}, errors.New("the data has no columns")
	}
	d := msd.Files(source.Files...)
	for k, column := range source.Columns {
		value, err := c.numbers.value(column.array)
		if err != nil {
			return d, err
		}
		rowShape := value.Shape[min(1, len(value.Shape)):]
		d.Arrays = append(d.Arrays, msd.Array{
			Name: column.Name, Shape: rowShape, Numbers: value.Data, Boolean: column.Boolean, Levels: column.Levels, Ordered: column.Ordered,
		})
		if column.Withheld {
			d.Arrays[k].Withheld = withheldError{column.Name, k + 1}
		}
	}
	return d, nil
}
