package cli

import (
	"errors"
	"fmt"

	"msd"
	"msd/internal/sparse"
)

type fitCommand struct {
	problemArgs
	methodFlags `group:"Method"`

	searchFlags `group:"Search"`

	Path   string `group:"Penalty" placeholder:"c[=VALUES]" help:"Fit at many values of a const in the penalty, and choose one. Without values, on an automatic grid."`
	Select string `group:"Penalty" placeholder:"ebic|bic|cv" help:"How --path chooses: by extended BIC (the default for abs and norm), BIC or cross-validation."`

	readFlags `group:"Data"`

	Stderr *bool `group:"Output" negatable:"" help:"Compute standard errors, as is the default up to 2,000 parameters."`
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
	options.Path, options.Select, options.StdErr = c.Path, sparse.Criterion(c.Select), choice(c.Stderr)
	return options
}

func (c *fitCommand) Run(e *env) error {
	model, d, err := e.open(c.Model, c.Data, c.readFlags)
	if err != nil {
		return err
	}
	read := inputs(model, d.Files...)
	if err := c.checkReport(read, c.Output); err != nil {
		return err
	}
	options, bar := c.options(), newProgress(e.stderr)
	options.Progress = bar.show
	fit, err := model.Fit(e.ctx, d, options)
	bar.clear()
	if fit == nil {
		return err
	}
	if e.session != nil {
		e.session.Keep(fit)
	}
	if fit.Reason != "" && !fit.Problem.Model.HasKernel {
		fmt.Fprintln(e.stderr, "note:", fit.Reason)
	}
	c.mention(e, fit.Data)
	e.warn(fit.Warnings...)
	return errors.Join(c.print(e, fit, read), c.writeReport(e, fit, read), err)
}
