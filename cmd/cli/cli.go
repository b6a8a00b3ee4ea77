// Package cli is the msdc command line: flags and printing, over package msd.
// A program whose main calls Main with its own plugins is an msdc that has them.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"msd"
	"msd/cmd/internal/flags"
	"msd/cmd/repl"
	"msd/internal/hugepage"
	"msd/plugin"
)

// The exit statuses.
const (
	exitRefused     = 1
	exitNoEstimate  = 3
	exitUnfinished  = 4
	exitInterrupted = 130
)

// grace is how long a command with nothing to show has to stop by itself after Ctrl-C. Algebra and blocked reads do not look at the context.
const grace = 500 * time.Millisecond

const description = `Fit a model whose normalising constant cannot be computed, by minimum Stein discrepancy.

Write a log-density in a .msd file, then:  msdc fit model.msd data.csv

Results go to standard output; progress and warnings to standard error. The exit status is 0 on success, 1 if the model, data or flags were refused, and 3 if a search found no estimate to trust.`

type commands struct {
	Fit       fitCommand       `cmd:"" help:"Estimate a model's parameters, with standard errors."`
	Eval      evalCommand      `cmd:"" help:"Print the objective and its gradient at given values."`
	Explain   explainCommand   `cmd:"" help:"Show the score, the objective, and the method and solver that a fit would use."`
	Compile   compileCommand   `cmd:"" help:"Write the model and its objective as a Go package."`
	Sample    sampleCommand    `cmd:"" help:"Draw from a model at given values, as CSV."`
	Test      testCommand      `cmd:"" help:"Test whether a model fits the data."`
	Predict   predictCommand   `cmd:"" help:"Give logp and the score of each row, and with covariates its mean and an interval, as CSV."`
	Compare   compareCommand   `cmd:"" help:"Rank models of the same data, with a standard error for each difference."`
	Posterior posteriorCommand `cmd:"" help:"Combine a prior with the objective, for a generalised Bayesian posterior."`
	Influence influenceCommand `cmd:"" help:"Show how each row moves the estimate, and whether an outlier's pull is bounded."`
	Study     studyCommand     `cmd:"" help:"Compare methods on simulated data: bias, RMSE and coverage."`
	Sum       sumCommand       `cmd:"" help:"Sum one file of a fit that was begun with fit --parts."`
	Merge     mergeCommand     `cmd:"" help:"Merge the sums of such a fit, and finish it or ask for another round."`
	Repl      replCommand      `cmd:"" help:"Write a model, fit it and look at it, line by line."`
	Serve     serveCommand     `cmd:"" help:"Be the engine of the Python and R packages, on standard input and output."`
	Plugins   pluginsCommand   `cmd:"" help:"List the functions, kernels, domains, estimators and optimisers."`

	Version kong.VersionFlag `help:"Print the version."`
}

// An env is what every command runs in.
type env struct {
	ctx            context.Context // ended by Ctrl-C
	plugins        []plugin.Plugin
	stdout, stderr *os.File
	session        *repl.Session // nil outside the REPL
	reached        *atomic.Bool  // whether a fit has a point that is worth waiting for after Ctrl-C
}

// Main runs msdc with the standard library and the given plugins, and exits.
func Main(plugins ...plugin.Plugin) {
	go hugepage.AdviseHeap()
	parser := kong.Must(&commands{}, kong.Name("msdc"), kong.Description(description),
		kong.WithHyphenPrefixedParameters(true), kong.Vars{"version": "msdc " + msd.Version}, kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	args := os.Args[1:]
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help", args[0] == "version":
		args = append(args[1:], "--"+args[0])
	}
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "msdc: %v\nRun \"msdc --help\" or \"msdc COMMAND --help\" for the usage.\n", err)
		os.Exit(exitRefused)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	e := &env{ctx: ctx, plugins: plugins, stdout: os.Stdout, stderr: os.Stderr, reached: new(atomic.Bool)}
	if command.Selected().Name != "repl" { // which outlives a Ctrl-C
		context.AfterFunc(ctx, func() {
			time.Sleep(grace)
			if !e.reached.Load() {
				os.Exit(e.status(context.Canceled))
			}
			e.note("stopping at the best point so far; another Ctrl-C quits at once")
		})
	}
	os.Exit(e.status(command.Run(e)))
}

// status reports an error, and returns the exit status for it.
func (e *env) status(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(e.stderr, "msdc: interrupted")
		return exitInterrupted
	case errors.Is(err, errAnotherRound):
		fmt.Fprintln(e.stderr, err)
		return exitUnfinished
	case errors.Is(err, repl.ErrFitInterrupted):
		fmt.Fprintln(e.stderr, "msdc:", err)
		return exitInterrupted
	}
	fmt.Fprintln(e.stderr, "msdc:", flags.Spelling.Text(err))
	if errors.Is(err, msd.ErrNoEstimate) || errors.Is(err, msd.ErrPoorMixing) {
		return exitNoEstimate
	}
	return exitRefused
}

func (e *env) warn(warnings ...string) {
	for _, warning := range warnings {
		fmt.Fprintln(e.stderr, "warning:", warning)
	}
}

func (e *env) note(notes ...string) {
	for _, note := range notes {
		fmt.Fprintln(e.stderr, "note:", note)
	}
}
