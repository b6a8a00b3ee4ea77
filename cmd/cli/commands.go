package cli

import (
	"slices"

	"github.com/alecthomas/kong"

	"msd"
)

const description = `Fit a model whose normalising constant cannot be computed, by minimum Stein discrepancy.

Write a log-density in a .msd file, then:  msdc fit model.msd data.csv

Results go to standard output; progress and warnings to standard error. The exit status is 0 on success, 1 if the model, data or flags were refused, and 3 if a search found no estimate to trust.`

// A runner is a command's flags and arguments, which kong fills in.
type runner interface{ Run(*env) error }

type command struct {
	name   string
	runner runner
	help   string
}

func commands() []command {
	return []command{
		{"fit", &fitCommand{}, "Estimate a model's parameters, with standard errors."},
		{"eval", &evalCommand{}, "Print the objective and its gradient at given values."},
		{"explain", &explainCommand{}, "Show the score, the objective, and the method and solver that a fit would use."},
		{"compile", &compileCommand{}, "Write the model and its objective as a Go package."},
		{"sample", &sampleCommand{}, "Draw from a model at given values, as CSV."},
		{"test", &testCommand{}, "Test whether a model fits the data."},
		{"predict", &predictCommand{}, "Give logp and the score of each row, and with covariates its mean and an interval, as CSV."},
		{"compare", &compareCommand{}, "Rank models of the same data, with a standard error for each difference."},
		{"posterior", &posteriorCommand{}, "Combine a prior with the objective, for a generalised Bayesian posterior."},
		{"influence", &influenceCommand{}, "Show how each row moves the estimate, and whether an outlier's pull is bounded."},
		{"study", &studyCommand{}, "Compare methods on simulated data: bias, RMSE and coverage."},
		{"sum", &sumCommand{}, "Sum one file of a fit that was begun with fit --parts."},
		{"merge", &mergeCommand{}, "Merge the sums of such a fit, and finish it or ask for another round."},
		{"repl", &replCommand{}, "Write a model, fit it and look at it, line by line."},
		{"serve", &serveCommand{}, "Be the engine of the Python and R packages, on standard input and output."},
		{"plugins", &pluginsCommand{}, "List the functions, kernels, domains, estimators and optimisers."},
	}
}

// parserFor returns the parser of the named command, or of all if there is no such command.
// Reading the flags of all would take a quarter of the time of a small fit.
func parserFor(name string) *kong.Kong {
	var root struct {
		Version kong.VersionFlag `help:"Print the version."`
	}
	options := []kong.Option{
		kong.Name("msdc"), kong.Description(description), kong.Vars{"version": "msdc " + msd.Version},
		kong.WithHyphenPrefixedParameters(true), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
	}
	wanted := commands()
	if k := slices.IndexFunc(wanted, func(c command) bool { return c.name == name }); k >= 0 {
		wanted = wanted[k : k+1]
	}
	for _, c := range wanted {
		options = append(options, kong.DynamicCommand(c.name, c.help, "", c.runner))
	}
	return kong.Must(&root, options...)
}
