package msd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"msd/diag"
	"msd/internal/float"
	"msd/internal/sparse"
	"msd/internal/suggest"
	"msd/plugin"
	"msd/runtime/objective"
)

// Options are the settings of a fit. The zero value is right for most models.
type Options struct {
	// Method overrides the file's. With neither, it is dksd if the file has
	// a kernel or if score matching would be invalid, and otherwise dsm.
	Method string `json:"method,omitempty"`
	// Statistic is how a kernel method averages over pairs; objective.U by default.
	Statistic objective.Statistic `json:"statistic,omitempty"`

	// Set replaces consts, and Start starting values, by expressions of the model language.
	Set   map[string]string `json:"set,omitempty"`
	Start map[string]string `json:"start,omitempty"`
	// KernelScales replaces the kernel's default scales by those of an earlier fit.
	KernelScales []float64 `json:"kernel_scales,omitempty"`

	// Optimizer names the search. Naming one also replaces a closed form.
	Optimizer string `json:"optimizer,omitempty"`
	// Batch is the number of rows in a minibatch, and Step a constant step size; 0 leaves each to the optimiser.
	Batch int     `json:"batch,omitempty"`
	Step  float64 `json:"step,omitempty"`
	Seed  uint64  `json:"seed"`

	// Path names a const of the penalty, to be chosen from an automatic grid, or from values
	// given as in "lambda=[1, 0.5, 0.1]". Select is how: by default ebic, or cv for a smooth penalty.
	Path   string           `json:"path,omitempty"`
	Select sparse.Criterion `json:"select,omitempty"`
	// Stream says whether to read the files in passes and not into memory. By default those beyond MaxLoad are, if the fit allows.
	Stream Choice `json:"stream,omitempty"`

	// StdErr asks for standard errors or declines them. By default they are given up to MaxStdErr parameters.
	StdErr Choice `json:"stderr,omitempty"`
	// NoChecks skips the checks that the method is valid for the model.
	NoChecks bool `json:"no_checks,omitempty"`

	// Spelling writes the settings that warnings and failures name. By default they are these fields.
	Spelling diag.Spelling `json:"-"`
	// Progress, if set, is told what a long fit is doing.
	Progress func(Event) `json:"-"`
}

// MaxStdErr is the most parameters for which standard errors are given unasked.
const MaxStdErr = 2000

// MaxCovariance is the most for which they can be asked.
const MaxCovariance = 6000

// A Choice is Yes, No or, by default, left to msd.
type Choice string

// The explicit choices.
const (
	Yes Choice = "yes"
	No  Choice = "no"
)

func (c Choice) valid() bool { return c == "" || c == Yes || c == No }

// An Event is a step in the progress of a fit.
type Event struct {
	Stage  string // what is being done now
	Notice string // if not empty, something to tell the user at once
}

func (o Options) report(event Event) {
	if o.Progress != nil {
		o.Progress(event)
	}
}

func (o Options) check() error {
	statistics := []objective.Statistic{"", objective.U, objective.V, objective.Incomplete}
	switch {
	case !slices.Contains(statistics, o.Statistic):
		return fmt.Errorf("there is no statistic %q: use u, v or incomplete", o.Statistic)
	case o.Select != "" && o.Path == "":
		return errors.New("--select chooses among the steps of a path: name its const too, as in --path lambda")
	case !o.StdErr.valid() || !o.Stream.valid():
		return errors.New("the options StdErr and Stream must each be msd.Yes, msd.No or empty")
	case slices.ContainsFunc(o.KernelScales, func(scale float64) bool { return !(scale > 0) || !float.Finite(scale) }):
		return fmt.Errorf("the kernel scales %v are impossible: give positive numbers, or none", o.KernelScales)
	case o.Batch < 0:
		return fmt.Errorf("a batch of %d rows is impossible: give a positive number", o.Batch)
	case o.Step < 0 || !float.Finite(o.Step):
		return fmt.Errorf("a step of %g is impossible: give a positive number", o.Step)
	}
	return nil
}

// find returns the plugin with the given name, or an error that lists those of its kind.
func find[T plugin.Plugin](registry *plugin.Registry, name string) (T, error) {
	found, ok := plugin.Find[T](registry, strings.ToLower(name))
	if !ok {
		found, ok = plugin.Find[T](registry, name)
	}
	if !ok {
		names := plugin.Names[T](registry)
		return found, fmt.Errorf("there is no %s %q: use one of %s%s", found.About().Kind, name, strings.Join(names, ", "), suggest.Hint(name, names))
	}
	return found, nil
}
