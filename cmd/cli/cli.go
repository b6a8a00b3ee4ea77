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
	args := os.Args[1:]
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help", args[0] == "version":
		args = append(args[1:], "--"+args[0])
	}
	command, err := parserFor(args[0]).Parse(args)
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
