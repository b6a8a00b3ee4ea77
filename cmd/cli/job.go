package cli

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"msd"
	"msd/cmd/internal/flags"
	"msd/cmd/repl"
	"msd/runtime/data"
)

// A job is what one command works on.
type job struct {
	*env
	model   *msd.Model
	data    msd.Data
	options msd.Options
	inputs  []string // the files that no output may replace

	saved    *msd.Fit // the fit that --at names, if it does
	cautions []string // the ways in which that may not suit the data
}

// open starts a job on the model and the data that a command names. In the REPL they are the session's, under the flags.
func (e *env) open(path string, files []string, read readFlags, options msd.Options) (j *job, err error) {
	options.Spelling = flags.Spelling
	j = &job{env: e, options: options}
	misplaced := slices.IndexFunc(files, isModel)
	switch {
	case e.session != nil:
		j.model, j.data = e.session.Model(), read.over(e.session.Data())
	case misplaced >= 0 && !isModel(path):
		return nil, fmt.Errorf("the model comes before the data: write %s %s", files[misplaced], path)
	default:
		j.data = read.data(files)
		if j.model, err = msd.Open(path, e.plugins...); err != nil {
			return nil, err
		}
	}
	j.inputs = append(repl.Inputs(j.model, j.data), j.model.File().Name)
	return j, nil
}

func isModel(path string) bool { return strings.EqualFold(filepath.Ext(path), ".msd") }

// values reads those of --at, which in the REPL default to the estimate. A saved fit completes the options.
func (j *job) values(text string) (values msd.Values, err error) {
	if j.session != nil && repl.IsPoint(text) {
		values, j.options, err = j.session.At(text, j.options)
		return values, err
	}
	j.inputs = append(j.inputs, text)
	values, j.saved, err = msd.ReadValues(text)
	if j.saved == nil {
		return values, err
	}
	var changes []string
	if j.options, changes, err = j.model.Replay(j.saved, j.options); err != nil {
		return nil, fmt.Errorf("%s: %w", text, err)
	}
	for _, change := range changes {
		j.cautions = append(j.cautions, text+": "+change)
	}
	if j.saved.Failure != "" {
		j.cautions = append(j.cautions, text+" holds no estimate, only the values that a failed search reached")
	}
	return values, nil
}

// at is values, for a command that does not take a saved fit's bindings.
func (j *job) at(text string) (msd.Values, error) {
	values, err := j.values(text)
	if err != nil || j.saved == nil {
		return values, err
	}
	bind := j.saved.Reading.Bind
	for _, name := range slices.Sorted(maps.Keys(bind)) {
		if _, bound := j.data.Bind[name]; !bound && len(j.data.Files) > 0 {
			j.cautions = append(j.cautions, fmt.Sprintf("%s was fitted with --bind '%s=%s': repeat that if these files need it too", text, name, bind[name]))
		}
	}
	return values, nil
}

// run does the long part of a job under a progress bar, unless one of the outputs could not be written afterwards.
func run[T any](j *job, outputs []string, work func(msd.Options) (*T, error)) (*T, error) {
	if err := checkOutputs(j.inputs, outputs); err != nil {
		return nil, err
	}
	bar, options := newProgress(j.stderr), j.options
	options.Progress = func(event msd.Event) {
		if event.Reached {
			j.reached.Store(true)
		}
		bar.show(event)
	}
	result, err := work(options)
	bar.clear()
	if result == nil { // They may be why.
		j.warn(j.cautions...)
	}
	return result, err
}

// conclude prints a result after its warnings. It repeats the choices made in reading the data, unless the table will show them.
func (j *job) conclude(o outputFlags, r result, read data.Summary, warnings []string) error {
	if o.JSON || o.Output != "" {
		j.note(read.Notes...)
	}
	j.warn(warnings...)
	return o.print(j, r)
}
