package cli

import (
	"errors"

	"msd"
)

type sampleCommand struct {
	Model string   `arg:"" help:"The .msd file."`
	Data  []string `arg:"" optional:"" help:"The covariates, if the model has any."`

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
	model, d, err := e.open(c.Model, c.Data, c.readFlags)
	if err != nil {
		return err
	}
	if n == 0 && (c.Draws != nil || len(d.Files) == 0) {
		return errors.New("give the number of draws, as in -n 1000")
	}
	read := append(inputs(model, d.Files...), c.At)
	if err := c.check(read); err != nil {
		return err
	}
	at, options, err := e.at(model, c.At, msd.Options{Set: c.Set, Seed: c.Seed})
	if err != nil {
		return err
	}
	bar := newProgress(e.stderr)
	options.Progress = bar.show
	draws, err := model.Sample(e.ctx, d, at, n, options)
	if bar.clear(); draws == nil {
		return err
	}
	draws.Warnings = append(draws.Warnings, cautions(c.At, d)...)
	e.warn(draws.Warnings...)
	if c.wantsJSON() {
		return errors.Join(writeOutput(e, c.Output, read, asJSON(draws)), err)
	}
	return errors.Join(writeOutput(e, c.Output, read, draws.WriteCSV), err)
}
