package cli

import (
	"errors"
	"strings"

	"msd"
)

type predictCommand struct {
	problemArgs
	predictFlags
}

type predictFlags struct {
	At    string      `default:"{}" placeholder:"VALUES" help:"The parameters: a JSON object such as '{\"mu\": 1}', or the path of a saved fit, whose columns and consts then hold too."`
	Level float64     `placeholder:"0.95" help:"The probability of each row's interval."`
	Set   assignments `placeholder:"c=EXPR" help:"Override a const, or give a size."`
	Seed  uint64      `placeholder:"S" help:"The seed of the sampler, which serves several coordinates (default 0)."`

	readFlags `group:"Data"`
	outputFlags
}

func (c *predictCommand) Help() string {
	return `Prints CSV with a row for each row of the data. With covariates, the data need have nothing else. Examples:

	msdc predict model.msd data.csv --at '{"mu": 0, "sigma": 2}'
	msdc predict regression.msd new.csv --at fit.json --level 0.9 -o predicted.csv`
}

func (c *predictCommand) Run(e *env) error { return c.predict(e, c.Model, c.Data) }

// A replPredictCommand is predict, on the session's data or on other files.
type replPredictCommand struct {
	Files filePatterns `arg:"" optional:"" sep:"none" help:"Other rows, with the same columns as the session's data."`
	predictFlags
}

func (c *replPredictCommand) Run(e *env) error { return c.predict(e, "", c.Files) }

func (f predictFlags) predict(e *env, model string, files []string) error {
	j, err := e.open(model, files, f.readFlags, msd.Options{Set: f.Set, Seed: f.Seed, Level: f.Level})
	if err != nil {
		return err
	}
	if e.session != nil && len(files) > 0 {
		other := msd.Files(files...)
		other.Bind, j.inputs = j.data.Bind, append(j.inputs, files...)
		j.data = f.over(other)
	}
	at, err := j.values(f.At)
	if err != nil {
		return err
	}
	if j.saved != nil {
		j.data = j.saved.Alike(j.data)
	}
	prediction, err := run(j, []string{f.Output}, func(options msd.Options) (*msd.Prediction, error) {
		return j.model.Predict(e.ctx, j.data, at, options)
	})
	if prediction == nil {
		return err
	}
	prediction.Warnings = append(prediction.Warnings, j.cautions...)
	e.note(strings.Split(prediction.Data.String(), "\n")...)
	e.warn(prediction.Warnings...)
	return errors.Join(f.print(j, prediction), err)
}
