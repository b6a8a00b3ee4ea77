package cli

import (
	"errors"
	"path/filepath"
	"strings"

	"msd"
)

type posteriorCommand struct {
	problemArgs
	Beta  *float64 `placeholder:"B" help:"Use exactly exp(prior - B n objective). By default the loss is calibrated so that intervals cover."`
	Draws int      `short:"n" placeholder:"N" help:"The number of draws (default 4,000). An output whose name ends in .csv gets them."`
	Level float64  `placeholder:"0.95" help:"The level of the intervals."`

	methodFlags `group:"Method"`
	Start       assignments `group:"Method" placeholder:"a=EXPR" help:"Override a parameter's starting value."`
	readFlags   `group:"Data"`
	outputFlags
}

func (c *posteriorCommand) Help() string {
	return `The prior is the model's statement prior = ..., or else flat. Examples:

	msdc posterior model.msd data.csv -o draws.csv
	msdc posterior model.msd data.csv --method ksd --beta 0.5`
}

func (c *posteriorCommand) Run(e *env) error {
	settings := msd.PosteriorOptions{Draws: c.Draws}
	if c.Beta != nil {
		settings.Beta = *c.Beta
	}
	if c.Beta != nil && settings.Beta == 0 {
		return errors.New("--beta must be a positive number, not 0")
	}
	j, err := e.open(c.Model, c.Data, c.readFlags, c.options())
	if err != nil {
		return err
	}
	j.options.Start, j.options.Level = c.Start, c.Level
	posterior, err := run(j, []string{c.Output}, func(options msd.Options) (*msd.Posterior, error) {
		return j.model.Posterior(e.ctx, j.data, settings, options)
	})
	if posterior == nil {
		return err
	}
	summary := c.outputFlags
	if strings.EqualFold(filepath.Ext(c.Output), ".csv") {
		summary.Output, err = "", errors.Join(writeOutput(e, c.Output, j.inputs, posterior.WriteCSV), err)
	}
	return errors.Join(j.conclude(summary, posterior, posterior.Data, posterior.Warnings), err)
}
