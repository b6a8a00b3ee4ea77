package cli

import (
	"os"
	"reflect"

	"msd"
)

type testCommand struct {
	problemArgs
	At string `placeholder:"VALUES" help:"Fix the parameters: a JSON object, or the path of a fit to other data. Without it they are estimated."`

	methodFlags `group:"Method"`
	Start       map[string]string `group:"Method" placeholder:"a=EXPR" mapsep:"none" help:"Override a parameter's starting value."`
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
	if fittedTo(c.At, test) {
		test.Warnings = append(test.Warnings, c.At+" was fitted to these same rows, which makes the p-value too large: leave out --at")
	}
	e.warn(test.Warnings...)
	return c.print(e, test, read)
}

// fittedTo reports whether a path holds a saved fit to the data of the test.
func fittedTo(path string, test *msd.Test) bool {
	content, err := os.ReadFile(path)
	if err != nil {
		return false
	}
	fit, err := msd.ReadFit(content)
	return err == nil && reflect.DeepEqual(fit.Data, test.Data)
}
