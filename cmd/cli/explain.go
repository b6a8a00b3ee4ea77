package cli

import (
	"errors"
	"path/filepath"
	"strings"

	"msd/internal/atomicfile"
)

// modelArgs name a model and, if there is any, its data.
type modelArgs struct {
	Model string       `arg:"" help:"The .msd file."`
	Data  filePatterns `arg:"" optional:"" help:"The data, which gives sizes such as d, statistics of the sample and default kernel scales."`
}

type explainCommand struct {
	modelArgs
	methodFlags `group:"Method"`
	readFlags   `group:"Data"`

	LaTeX bool `name:"latex" group:"Output" help:"Print a LaTeX document, as -o does for a name that ends in .tex."`
	outputFlags
}

func (c *explainCommand) Help() string {
	return `Examples:

	msdc explain model.msd
	msdc explain model.msd data.csv --method ksd
	msdc explain model.msd -o derivation.tex`
}

func (c *explainCommand) Run(e *env) error {
	extension := strings.ToLower(filepath.Ext(c.Output))
	if c.LaTeX && (c.JSON || extension == ".json") {
		return errors.New("choose LaTeX or JSON: the JSON already has each formula in LaTeX too")
	}
	j, err := e.open(c.Model, c.Data, c.readFlags, c.options())
	if err != nil {
		return err
	}
	derivation, err := j.model.Explain(e.ctx, j.data, j.options)
	if err != nil {
		return err
	}
	if c.LaTeX || extension == ".tex" && !c.JSON {
		return writeOutput(e, c.Output, j.inputs, atomicfile.Text(derivation.LaTeX()))
	}
	return c.printText(e, derivation, j.inputs)
}
