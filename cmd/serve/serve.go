// Package serve is msdc as a long-lived engine on a pipe, for packages in other languages. docs/protocol.md gives the frames.
//
// One goroutine reads frames, so that a cancellation or the end of the input is seen in the middle of a command.
// Another runs the command, through package msd. Only the loop in Run writes.
package serve

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"msd"
	"msd/internal/guard"
	"msd/plugin"
)

// pulse is the time between progress frames. A client that blocks on reading can look for Ctrl-C so often.
const pulse = 200 * time.Millisecond

// A server holds what outlives a command.
type server struct {
	language Language
	plugins  []plugin.Plugin
	kept     map[int]*subject // by handle
	handles  int              // how many have been given out
}

// Run answers the frames of in on out. It returns as soon as in ends, even if a command is running.
func Run(ctx context.Context, in io.Reader, out io.Writer, language Language, plugins ...plugin.Plugin) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	calls := make(chan *call)
	go func() { end(readCalls(ctx, bufio.NewReader(in), calls)) }()

	s, w := &server{language: language, plugins: plugins, kept: map[int]*subject{}}, bufio.NewWriter(out)
	for ctx.Err() == nil {
		select {
		case c := <-calls:
			if err := s.answer(ctx, c, w); err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return nil
}

// readCalls passes on each request until the input ends. A cancel frame ends the context of the one before it.
func readCalls(ctx context.Context, in io.Reader, calls chan<- *call) error {
	latest := &call{cancel: func() {}}
	for {
		header, numbers, err := readFrame(in)
		if err != nil {
			return err
		}
		c := &call{numbers: numbers}
		c.malformed = json.Unmarshal(header, &c.request)
		if c.Command == "cancel" {
			latest.cancel()
			continue
		}
		c.ctx, c.cancel = context.WithCancel(ctx)
		latest = &call{cancel: c.cancel}
		select {
		case calls <- c:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// answer runs a command, and writes its progress and then its reply.
func (s *server) answer(ctx context.Context, c *call, w *bufio.Writer) error {
	defer c.cancel()
	c.server = s
	done := make(chan error, 1)
	go func() { done <- c.run() }()
	ticker := time.NewTicker(pulse)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if err := writeFrame(w, map[string]progress{"progress": c.watch.take()}, nil); err != nil {
				return err
			}
		case err := <-done:
			c.reply.Notes = append(c.watch.take().Notes, c.reply.Notes...)
			c.reply.Error = newFailure(err, s.language)
			return writeFrame(w, c.reply, c.reply.numbers)
		case <-ctx.Done():
			return nil
		}
	}
}

func (c *call) run() (err error) {
	defer guard.Recover(&err)
	if c.malformed != nil {
		return fmt.Errorf("the request is malformed: %w", c.malformed)
	}
	for _, handle := range c.Release {
		if kept := c.kept[handle]; kept != nil && kept.parts != nil {
			kept.parts.Close()
		}
		delete(c.kept, handle)
	}
	command, known := commands[c.Command]
	if !known {
		return fmt.Errorf("there is no command %q", c.Command)
	}
	if c.Directory != "" {
		if err := os.Chdir(c.Directory); err != nil {
			return err
		}
	}
	return command(c)
}

// progress is the header of a frame that comes before the reply.
type progress struct {
	Stage   string   `json:"stage"`
	Notes   []string `json:"notes,omitempty"`
	Reached bool     `json:"reached"`
}

// A watch gathers the events of a command between pulses.
type watch struct {
	mutex  sync.Mutex
	latest progress
}

func (w *watch) tell(event msd.Event) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.latest.Reached = w.latest.Reached || event.Reached
	switch {
	case event.Notice != "":
		w.latest.Notes = append(w.latest.Notes, event.Notice)
	case event.Stage != "":
		w.latest.Stage = event.Stage
	}
}

func (w *watch) take() progress {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	taken := w.latest
	w.latest.Notes = nil
	return taken
}
