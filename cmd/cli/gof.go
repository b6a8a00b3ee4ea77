package cli

import (
	"reflect"

	"msd"
)

type testCommand struct {
	problemArgs
	At string `placeholder:"VALUES" help:"Fix the parameters: a JSON object, or the path of a fit to other data. Without it they are estimated."`

	methodFlags `group:"Method"`
	Start       starts `group:"Method" placeholder:"a=EXPR|VALUES" help:"Override a starting value, or take them from JSON or a saved fit."`
	readFlags   `group:"Data"`
	outputFlags
}

func (c *testCommand) Help() string {
	return `A small p-value is evidence against the model. Examples:

	msdc test model.msd data.csv
	msdc test model.msd data.csv --at '{"mu": 0, "sigma": 1}'`
}

func (c *testCommand) Run(e *env) error {
	j, err := e.open(c.Model, c.Data, c.readFlags, c.options())
	if err != nil {
		return err
	}
	j.options.Start, j.options.StartAt = c.Start.expressions, c.Start.values
	var at msd.Values
	if c.At != "" {
		if at, err = j.at(c.At); err != nil {
			return err
		}
	}
	test, err := run(j, []string{c.Output}, func(options msd.Options) (*msd.Test, error) {
		return j.model.Test(e.ctx, j.data, at, options)
	})
	if err != nil {
		return err
	}
	test.Warnings = append(test.Warnings, j.cautions...)
	if j.saved != nil && reflect.DeepEqual(j.saved.Data, test.Data) {
		test.Warnings = append(test.Warnings, c.At+" was fitted to these same rows, which makes the p-value too large: leave out --at")
	}
	return j.conclude(c.outputFlags, test, test.Data, test.Warnings)
}
