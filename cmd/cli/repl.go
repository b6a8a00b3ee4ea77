package cli

import (
	"context"
	"errors"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"

	"msd/cmd/repl"
	"msd/internal/saved"
)

type replCommand struct {
	Model string       `arg:"" optional:"" help:"A .msd file or a saved fit to start from."`
	Data  filePatterns `arg:"" optional:"" help:"Its data."`

	readFlags `group:"Data"`
}

func (c *replCommand) Help() string {
	return `Type help at the prompt. Piped input runs as a script, without prompts. Examples:

	msdc repl model.msd data.csv
	echo 'diff(logp, x)' | msdc repl model.msd`
}

func (c *replCommand) Run(e *env) error {
	session, err := repl.NewSession(e.stdout, e.stderr, e.plugins...)
	if err != nil {
		return err
	}
	if c.Model != "" {
		load := loadCommand{append([]string{c.Model}, c.Data...), c.readFlags}
		if err := load.Run(e.ctx, session); err != nil {
			return err
		}
	}
	return repl.Run(session, kong.Embed(&sharedCommands{}), kong.PostBuild(withoutFiles),
		kong.BindToProvider(func(ctx context.Context) (*env, error) {
			return &env{ctx: ctx, plugins: e.plugins, stdout: e.stdout, stderr: e.stderr, session: session, reached: e.reached}, nil
		}))
}

// sharedCommands are the REPL's commands that have the command line's flags.
type sharedCommands struct {
	Load      loadCommand        `cmd:"" help:"Replace the model by a .msd file, and the data by any files after it; or restore a saved fit."`
	Data      dataCommand        `cmd:"" help:"Load data, or choose other columns and rows of it."`
	Fit       fitCommand         `cmd:"" aliases:"refit" help:"Estimate the parameters. Flags hold for this fit alone."`
	Eval      valuesCommand      `cmd:"" aliases:"evaluate" help:"Print the objective and its gradient, at the estimate or at given values."`
	Explain   explainCommand     `cmd:"" help:"Show the score, the objective, and the method and solver that a fit would use."`
	Sample    sampleCommand      `cmd:"" help:"Draw from the model, at the estimate or at given values."`
	Test      testCommand        `cmd:"" help:"Test whether the data could have come from the model."`
	Predict   replPredictCommand `cmd:"" help:"Give logp, the score and any conditional mean of each row, at the estimate or at given values."`
	Compare   compareCommand     `cmd:"" help:"Rank the model among others in .msd files."`
	Posterior posteriorCommand   `cmd:"" help:"Combine the prior with the objective, for a generalised Bayesian posterior."`
	Influence influenceCommand   `cmd:"" help:"Fit, and show how each row moves the estimate."`
	Compile   compileCommand     `cmd:"" help:"Write the model and its objective as a Go package."`
}

// withoutFiles takes MODEL and DATA from the commands, since the session has both.
func withoutFiles(parser *kong.Kong) error {
	for _, command := range parser.Model.Children {
		if len(command.Positional) > 0 && command.Positional[0].Name == "model" {
			command.Positional, command.Detail = nil, ""
		}
	}
	return nil
}

func (f readFlags) given() bool { return !reflect.ValueOf(f).IsZero() }

type loadCommand struct {
	Files     filePatterns `arg:"" sep:"none" help:"A model, which ends in .msd; a saved fit; data; or several of those, in that order."`
	readFlags `group:"Data"`
}

func (c *loadCommand) Run(ctx context.Context, session *repl.Session) error {
	model, files := "", c.Files
	if isModel(files[0]) {
		model, files = files[0], files[1:]
	}
	fit := ""
	if len(files) > 0 && saved.Holds(files[0]) {
		fit, files = files[0], files[1:]
	}
	if len(files) == 0 && c.given() {
		return errors.New("these flags choose from the data: name a data file too")
	}
	return session.Load(ctx, model, fit, c.data(files))
}

type dataCommand struct {
	Files     filePatterns `arg:"" optional:"" sep:"none" help:"The data, in any format that msdc reads. Without files, the flags change how the loaded ones are read."`
	readFlags `group:"Data"`
}

func (c *dataCommand) Run(ctx context.Context, session *repl.Session) error {
	switch {
	case len(c.Files) > 0:
		return session.Load(ctx, "", "", c.data(c.Files))
	case c.given() && len(session.Data().Files) > 0:
		return session.Load(ctx, "", "", c.over(session.Data()))
	}
	return session.ShowData(ctx)
}

// A valuesCommand is eval, whose values are optional in the REPL.
type valuesCommand struct {
	Values []string `arg:"" optional:"" sep:"none" help:"Such as mu = 1, b = [0, 2]. Parameters that are left out are at the estimate."`
	At     string   `placeholder:"VALUES" help:"The same as a JSON object, or the path of a saved fit."`

	methodFlags `group:"Method"`
	readFlags   `group:"Data"`
	outputFlags
}

func (c *valuesCommand) Run(e *env) error {
	at := strings.TrimPrefix(strings.Join(c.Values, " "), "at ")
	if at != "" && c.At != "" {
		return errors.New("give the values or --at, and not both")
	}
	return (&evalCommand{At: at + c.At, methodFlags: c.methodFlags, readFlags: c.readFlags, outputFlags: c.outputFlags}).Run(e)
}
