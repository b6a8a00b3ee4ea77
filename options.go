package msd

import (
	"time"

	"msd/diag"
	"msd/internal/fit"
	"msd/internal/path"
	"msd/runtime/objective"
)

// Options are the settings of a fit. The zero value is right for most models.
type Options struct {
	// Method overrides the file's. With neither, msd chooses one that is valid for the model.
	Method string
	// Statistic is how a kernel method averages over pairs; objective.U by default.
	Statistic objective.Statistic
	// Robust bounds the influence of each row, and lists those that it discounts.
	Robust bool

	// Set replaces consts, and Start starting values, by expressions of the model language.
	Set   map[string]string
	Start map[string]string
	// StartAt gives starting values as numbers, such as the Estimate of an earlier fit. Start overrides it.
	StartAt Values
	// KernelScales replaces the kernel's default scales by those of an earlier fit.
	KernelScales []float64
	// Levels gives those of each factor in Data.Bind, by its argument and with the reference first, as an earlier fit found them.
	Levels map[string][]string

	// Optimizer names the search. Naming one also replaces a closed form.
	Optimizer string
	// Batch is the number of rows in a minibatch, and Step a constant step size; 0 leaves each to the optimiser.
	Batch int
	Step  float64
	Seed  uint64
	// TimeLimit, if not 0, stops a fit after so long, at the best point so far.
	TimeLimit time.Duration

	// Path names a const of the penalty, to be chosen from an automatic grid, or from values
	// given as in "lambda=[1, 0.5, 0.1]". Select is how: by default ebic, or cv for a smooth penalty.
	Path   string
	Select Criterion
	// Stability counts how often a penalty selects each entry, on halves of the rows that the Seed draws.
	Stability bool
	// Debias gives a penalised fit its Debiased values, and errors, intervals and tests that are theirs.
	Debias bool
	// Stream says whether to read the files in passes and not into memory. By default those beyond MaxLoad are, if the fit allows.
	Stream Choice

	// StdErr asks for standard errors or declines them. By default they are given up to MaxStdErr parameters.
	StdErr Choice
	// Lags says that the rows are a series, in which two may depend on each other up to so many rows apart: a number, or "auto".
	Lags string
	// Level is that of the intervals; 0.95 by default.
	Level float64
	// NoChecks skips the checks that the method is valid for the model.
	NoChecks bool

	// Spelling writes the settings that warnings and failures name. By default they are these fields.
	Spelling diag.Spelling
	// Progress, if set, is told what a long fit is doing.
	Progress func(Event)
}

const (
	// MaxStdErr is the most parameters for which standard errors are given unasked.
	MaxStdErr = fit.MaxStdErr
	// MaxCovariance is the most for which they can be asked.
	MaxCovariance = fit.MaxCovariance
	// MaxLoad is the most bytes of numbers that are read into memory unasked.
	MaxLoad = fit.MaxLoad
)

type (
	// A Choice is Yes, No or, by default, left to msd.
	Choice = fit.Choice
	// A Criterion chooses among the steps of a path: "ebic", "bic" or "cv".
	Criterion = path.Criterion
	// An Event is a step in the progress of a fit: the Stage that has begun, or a Notice to show at once.
	// Reached says that the fit has a point to return, if it is stopped.
	Event = fit.Event
)

// The explicit choices.
const (
	Yes = fit.Yes
	No  = fit.No
)

// newRequest returns what the pipeline starts from.
func (m *Model) newRequest(d Data, options Options) (fit.Request, error) {
	request := fit.Request{File: m.file, Registry: m.registry, Options: fit.Options(options)}
	if err := request.Options.Check(); err != nil {
		return request, err
	}
	if d.inMemory() || len(d.Files) > 0 {
		request.Data.Load = d.load
	}
	if !d.inMemory() && (d.held == nil || options.Stream == Yes) {
		request.Data.Files = d.Files
	}
	request.Data.Parts = d.parts
	var err error
	request.Data.Request, err = m.request(d, options.Set)
	if options.Levels != nil {
		request.Data.Request.Levels = options.Levels
	}
	return request, err
}
