package cli

type evalCommand struct {
	problemArgs
	At string `required:"" placeholder:"VALUES" help:"The parameters: a JSON object such as '{\"mu\": 1}', or the path of a saved fit."`

	methodFlags `group:"Method"`
	readFlags   `group:"Data"`
	outputFlags
}

func (c *evalCommand) Run(e *env) error {
	model, d, err := e.open(c.Model, c.Data, c.readFlags)
	if err != nil {
		return err
	}
	read := append(inputs(model, d.Files...), c.At)
	if err := c.check(read); err != nil {
		return err
	}
	at, options, err := e.at(model, c.At, c.options())
	if err != nil {
		return err
	}
	bar := newProgress(e.stderr)
	options.Progress = bar.show
	evaluation, err := model.Eval(e.ctx, d, at, options)
	if bar.clear(); err != nil {
		return err
	}
	evaluation.Warnings = append(evaluation.Warnings, cautions(c.At, d)...)
	c.mention(e, evaluation.Data)
	e.warn(evaluation.Warnings...)
	return c.print(e, evaluation, read)
}
