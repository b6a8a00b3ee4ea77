package cli

import (
	"os"
	"os/signal"

	"msd/cmd/serve"
)

type serveCommand struct {
	Language string `enum:"python,r" default:"python" placeholder:"python|r" help:"The language in which messages spell settings."`
}

func (c *serveCommand) Run(e *env) error {
	signal.Ignore(os.Interrupt) // A terminal's Ctrl-C reaches the client too, which decides what to cancel.
	os.Stdout = os.Stderr       // What a plugin prints must not break a frame.
	return serve.Run(e.ctx, os.Stdin, e.stdout, serve.Language(c.Language), e.plugins...)
}
