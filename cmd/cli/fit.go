package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"msd"
	"msd/cmd/repl"
	"msd/internal/diagnose"
)

type fitCommand struct {
	problemArgs
	methodFlags `group:"Method"`

	searchFlags `group:"Search"`
	TimeLimit   time.Duration `group:"Search" placeholder:"TIME" help:"Stop after so long, such as 30s, 5m or 1h, at the best point so far."`

	Path   string `group:"Penalty" placeholder:"c[=VALUES]" help:"Fit at many values of a const in the penalty, and choose one. Without values, on an automatic grid."`
	Select string `group:"Penalty" placeholder:"ebic|bic|cv" help:"How --path chooses: by extended BIC (the default for abs and norm), BIC or cross-validation."`

	Stability bool `group:"Penalty" help:"Count how often each entry is selected, over 100 halves of the rows."`
	Debias    bool `group:"Penalty" help:"Give each entry a value without the penalty's bias, with a standard error, an interval and a test."`

	readFlags `group:"Data"`
	Parts     string `group:"Data" placeholder:"FOLDER" help:"Only begin the fit, in a new folder, so that a job for each file can sum it: see msdc sum."`

	Stderr *bool   `group:"Output" negatable:"" help:"Compute standard errors, as is the default up to 2,000 parameters."`
	Level  float64 `group:"Output" placeholder:"0.95" help:"The level of the intervals."`
	outputFlags
	reportFlags `group:"Output"`
}

func (c *fitCommand) Help() string {
	return `Examples:

	msdc fit model.msd data.csv
	msdc fit model.msd prices.csv --bind 'x=log(price)' --where 'year > 2010'
	msdc fit model.msd data.csv --method ksd --set nu=3 -o fit.json --report fit.html`
}

func (c *fitCommand) options() msd.Options {
	options := c.apply(c.methodFlags.options())
	options.Path, options.Select, options.StdErr = c.Path, msd.Criterion(c.Select), choice(c.Stderr)
	options.Level, options.Stability, options.Debias = c.Level, c.Stability, c.Debias
	options.TimeLimit = c.TimeLimit
	return options
}

func (c *fitCommand) Run(e *env) error {
	j, err := e.open(c.Model, c.Data, c.readFlags, c.options())
	if err != nil {
		return err
	}
	if c.Parts != "" {
		return c.split(j)
	}
	if err := checkPlot(c.Plots); err != nil {
		return err
	}
	fit, err := run(j, append(c.paths(), c.Output), func(options msd.Options) (*msd.Fit, error) {
		return j.model.Fit(e.ctx, j.data, options)
	})
	if fit == nil {
		return err
	}
	if e.session != nil {
		e.session.Keep(fit)
	}
	if fit.Search.Cause == diagnose.Unfinished && !c.wantsJSON() {
		e.rescue(fit)
	}
	if e.ctx.Err() != nil {
		return cmp.Or(j.conclude(c.outputFlags, fit, fit.Data, fit.Warnings), repl.ErrFitInterrupted)
	}
	if fit.Reason != "" && !fit.Problem.Model.HasKernel {
		e.note(fit.Reason)
	}
	return errors.Join(j.conclude(c.outputFlags, fit, fit.Data, fit.Warnings), c.writeReport(j, fit), err)
}

// rescue saves an unfinished fit to a temporary file, since no fit can start from a table.
func (e *env) rescue(fit *msd.Fit) {
	file, err := os.CreateTemp("", "msdc-*.json")
	if err == nil {
		err = errors.Join(fit.WriteJSON(file), file.Close())
	}
	if err != nil {
		e.warn(fmt.Sprintf("the values could not be saved: %v", err))
		return
	}
	e.note("to go on from these values, give --start " + file.Name())
}
