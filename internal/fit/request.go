package fit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"msd/diag"
	"msd/internal/float"
	"msd/internal/parts"
	"msd/internal/path"
	"msd/internal/suggest"
	"msd/internal/value"
	"msd/lang"
	"msd/plugin"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// A Request is what a user asked for.
type Request struct {
	File     *lang.File
	Registry *plugin.Registry
	Data     Data
	Options  Options
}

// Data says where the rows are.
type Data struct {
	Request data.Request
	// Files may be read in passes. It is empty if the rows are in memory already.
	Files []string
	// Load reads all the rows. It is nil if there are none.
	Load func(context.Context, data.Request) (*data.Set, error)
	// Parts, if set, stands for rows on other machines.
	Parts *parts.Source
}

// Options are those of package msd, which documents them.
type Options struct {
	Method       string
	Statistic    objective.Statistic
	Robust       bool
	Set          map[string]string
	Start        map[string]string
	StartAt      value.Values
	KernelScales []float64
	Levels       map[string][]string
	Optimizer    string
	Batch        int
	Step         float64
	Seed         uint64
	TimeLimit    time.Duration
	Path         string
	Select       path.Criterion
	Stability    bool
	Debias       bool
	Stream       Choice
	StdErr       Choice
	Lags         string
	Level        float64
	NoChecks     bool
	Spelling     diag.Spelling
	Progress     func(Event)
}

// A Choice is Yes, No or, by default, left to msd.
type Choice string

// The explicit choices.
const (
	Yes Choice = "yes"
	No  Choice = "no"
)

// An Event is a step in the progress of a fit.
type Event struct {
	Stage   string // what is being done now
	Notice  string // if not empty, something to tell the user at once
	Reached bool   // whether the fit has a point to return, if it is stopped now
}

// Stagef tells of a stage that has begun.
func (o Options) Stagef(format string, args ...any) {
	o.tell(Event{Stage: fmt.Sprintf(format, args...)})
}

func (o Options) tell(event Event) {
	if o.Progress != nil {
		o.Progress(event)
	}
}

// leastLevel keeps a test's level, such as 0.05, from being taken for that of an interval.
const leastLevel = 0.5

// Check refuses options that no model could take.
func (o Options) Check() error {
	statistics := []objective.Statistic{"", objective.U, objective.V, objective.Incomplete}
	choices := []Choice{"", Yes, No}
	switch {
	case !slices.Contains(statistics, o.Statistic):
		return fmt.Errorf("there is no statistic %q: use u, v or incomplete", o.Statistic)
	case o.Select != "" && o.Path == "":
		return diag.Errorf("%v chooses among the steps of a path: name its const too, as in %v", diag.Option("select"), diag.Set("path", "lambda"))
	case o.Debias && o.StdErr == No:
		return diag.Errorf("%v gives standard errors, and %v declines them: leave out one", askToDebias, diag.Option("no-stderr"))
	case !slices.Contains(choices, o.StdErr) || !slices.Contains(choices, o.Stream):
		return errors.New("the options StdErr and Stream must each be msd.Yes, msd.No or empty")
	case slices.ContainsFunc(o.KernelScales, func(scale float64) bool { return !(scale > 0) || !float.Finite(scale) }):
		return fmt.Errorf("the kernel scales %v are impossible: give positive numbers, or none", o.KernelScales)
	case o.Level != 0 && !(o.Level >= leastLevel && o.Level < 1):
		return diag.Errorf("%v must be at least %v and under 1, such as 0.9, and not %v", diag.Option("level"), leastLevel, o.Level)
	case o.TimeLimit < 0:
		return fmt.Errorf("a time limit of %v is impossible: give a positive one, or none", o.TimeLimit)
	case o.Batch < 0:
		return fmt.Errorf("a batch of %d rows is impossible: give a positive number", o.Batch)
	case o.Step < 0 || !float.Finite(o.Step):
		return fmt.Errorf("a step of %g is impossible: give a positive number", o.Step)
	}
	_, err := o.lags()
	return cmp.Or(err, o.StartAt.Check())
}

// Inputs returns what to elaborate the model with, for a sample that may be empty.
func (o Options) Inputs(sample objective.Sample, read data.Summary) lang.Inputs {
	return lang.Inputs{
		Columns: sample.Columns, Shapes: read.Shapes(), ColumnNames: read.ColumnNames(), Weights: sample.Weights(),
		Set: o.Set, Start: o.Start, StartAt: o.StartAt.Tensors(), KernelScales: o.KernelScales,
	}
}

// Find returns the plugin with the given name, in any case, or an error that lists those of its kind.
func Find[T plugin.Plugin](registry *plugin.Registry, name string) (T, error) {
	found, ok := plugin.Find[T](registry, name)
	if !ok {
		found, ok = plugin.Find[T](registry, strings.ToLower(name))
	}
	if !ok {
		names := plugin.Names[T](registry)
		return found, fmt.Errorf("there is no %s %q: use one of %s%s", found.About().Kind, name, strings.Join(names, ", "), suggest.Hint(name, names))
	}
	return found, nil
}
