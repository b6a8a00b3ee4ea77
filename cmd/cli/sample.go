package cli

import (
	"errors"

	"msd"
)

type sampleCommand struct {
	Model string       `arg:"" help:"The .msd file."`
	Data  filePatterns `arg:"" optional:"" help:"The covariates, if the model has any."`

	At    string      `default:"{}" placeholder:"VALUES" help:"The parameters: a JSON object such as '{\"mu\": 1}', or the path of a saved fit."`
	Draws *int        `short:"n" placeholder:"N" help:"The number of draws. By default, as many as the data has rows."`
	Set   assignments `placeholder:"c=EXPR" help:"Override a const, or give a size."`
	Seed  uint64      `placeholder:"S" help:"The seed (default 0)."`

	readFlags `group:"Data"`
	outputFlags
}

func (c *sampleCommand) Help() string {
	return `Examples:

	msdc sample model.msd --at '{"mu": 0, "sigma": 2}' -n 1000 > draws.csv
	msdc sample regression.msd covariates.csv --at fit.json`
}

func (c *sampleCommand) Run(e *env) error {
	n := 0
	if c.Draws != nil {
		n = *c.Draws
	}
	j, err := e.open(c.Model, c.Data, c.readFlags, msd.Options{Set: c.Set, Seed: c.Seed})
	if err != nil {
		return err
	}
	if n == 0 && (c.Draws != nil || len(j.data.Files) == 0) {
		return errors.New("give the number of draws, as in -n 1000")
	}
	at, err := j.at(c.At)
	if err != nil {
		return err
	}
	draws, err := run(j, []string{c.Output}, func(options msd.Options) (*msd.Draws, error) {
		return j.model.Sample(e.ctx, j.data, at, n, options)
	})
	if draws == nil {
		return err
	}
	draws.Warnings = append(draws.Warnings, j.cautions...)
	e.warn(draws.Warnings...)
	return errors.Join(c.print(j, draws), err)
}
