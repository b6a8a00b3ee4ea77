package cli

import (
	"errors"
	"slices"

	"msd"
	"msd/cmd/repl"
)

type compareCommand struct {
	Files filePatterns `arg:"" sep:"none" help:"The models, which end in .msd, and then the data. In the REPL, only the models to compare with the session's."`

	methodFlags `group:"Method"`
	Start       assignments `group:"Method" placeholder:"a=EXPR" help:"Override a parameter's starting value."`
	readFlags   `group:"Data"`
	outputFlags
}

func (c *compareCommand) Help() string {
	return `Each model is fitted as its file asks, and all are scored alike. Example:

	msdc compare normal.msd student.msd data.csv`
}

func (c *compareCommand) Run(e *env) error {
	paths := slices.DeleteFunc(slices.Clone(c.Files), func(path string) bool { return !isModel(path) })
	files, first := slices.DeleteFunc(slices.Clone(c.Files), isModel), ""
	switch {
	case e.session != nil && len(files) > 0:
		return errors.New("name only the other models, which end in .msd: the data is the session's")
	case e.session == nil && (len(paths) < 2 || len(files) == 0):
		return errors.New("name at least two models, which end in .msd, and then the data, as in msdc compare a.msd b.msd data.csv")
	case e.session == nil:
		first, paths = paths[0], paths[1:]
	}
	j, err := e.open(first, files, c.readFlags, c.options())
	if err != nil {
		return err
	}
	j.options.Start = c.Start
	models := []*msd.Model{j.model}
	for _, path := range paths {
		model, err := msd.Open(path, e.plugins...)
		if err != nil {
			return err
		}
		models, j.inputs = append(models, model), append(append(j.inputs, path), repl.Inputs(model, j.data)...)
	}
	comparison, err := run(j, []string{c.Output}, func(options msd.Options) (*msd.Comparison, error) {
		return msd.Compare(e.ctx, models, j.data, options)
	})
	if err != nil {
		return err
	}
	return j.conclude(c.outputFlags, comparison, comparison.Data, comparison.Warnings)
}
