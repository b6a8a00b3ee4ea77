package cli

import (
	"reflect"

	"msd"
)

type testCommand struct {
	problemArgs
	At string `placeholder:"VALUES" help:"Fix the parameters: a JSON object, or the path of a fit to other data. Without it they are estimated."`

	methodFlags `group:"Method"`
	Start       assignments `group:"Method" placeholder:"a=EXPR" help:"Override a parameter's starting value."`
	readFlags   `group:"Data"`
	outputFlags
}

func (c *testCommand) Help() string {
	return `A small p-value is evidence against the model. Examples:

	msdc test model.msd data.csv
	msdc test model.msd data.csv --at '{"mu": 0, "sigma": 1}'`
}

func (c *testCommand) Run(e *env) error {
	model, d, err := e.open(c.Model, c.Data, c.readFlags)
	if err != nil {
		return err
	}
	read := append(inputs(model, d.Files...), c.At)
	if err := c.check(read); err != nil {
		return err
	}
	var at msd.Values
	options := c.options()
	if options.Start = c.Start; c.At != "" {
		if at, options, err = model.At(c.At, options); err != nil {
			return err
		}
	}
	bar := newProgress(e.stderr)
	options.Progress = bar.show
	test, err := model.Test(e.ctx, d, at, options)
	if bar.clear(); err != nil {
		return err
	}
	test.Warnings = append(test.Warnings, cautions(c.At, d)...)
	if fit := savedFit(c.At); fit != nil && reflect.DeepEqual(fit.Data, test.Data) {
		test.Warnings = append(test.Warnings, c.At+" was fitted to these same rows, which makes the p-value too large: leave out --at")
	}
	c.mention(e, test.Data)
	e.warn(test.Warnings...)
	return c.print(e, test, read)
}
