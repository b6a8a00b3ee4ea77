package cli

import "msd"

type evalCommand struct {
	problemArgs
	At string `required:"" placeholder:"VALUES" help:"The parameters: a JSON object such as '{\"mu\": 1}', or the path of a saved fit."`

	methodFlags `group:"Method"`
	readFlags   `group:"Data"`
	outputFlags
}

func (c *evalCommand) Run(e *env) error {
	j, err := e.open(c.Model, c.Data, c.readFlags, c.options())
	if err != nil {
		return err
	}
	at, err := j.at(c.At)
	if err != nil {
		return err
	}
	evaluation, err := run(j, []string{c.Output}, func(options msd.Options) (*msd.Evaluation, error) {
		return j.model.Eval(e.ctx, j.data, at, options)
	})
	if err != nil {
		return err
	}
	evaluation.Warnings = append(evaluation.Warnings, j.cautions...)
	return j.conclude(c.outputFlags, evaluation, evaluation.Data, evaluation.Warnings)
}
