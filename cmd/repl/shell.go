package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/peterh/liner"

	"msd"
	"msd/cmd/internal/flags"
	"msd/internal/guard"
	"msd/internal/suggest"
	"msd/lang/syntax"
)

const (
	typed          = "input" // the name of the source that is typed
	prompt         = "msd> "
	continuePrompt = "...> "

	// patience is how long work may ignore Ctrl-C before another ends the process.
	patience = 2 * time.Second
)

var (
	errQuit = errors.New("quit")
	// ErrFitInterrupted reports a fit that Ctrl-C stopped when it had a point to show.
	ErrFitInterrupted = errors.New("interrupted; the result is the best point so far")

	errInterrupted = errors.New("interrupted; the model and the last fit are as they were")
	errTerminated  = fmt.Errorf("terminated: %w", context.Canceled)
)

// A shell feeds lines to a session.
type shell struct {
	session *Session
	parser  *kong.Kong
	reader  *reader
	signals chan os.Signal

	lines    int    // how many have been read
	ahead    string // a line that was read but belongs to the next input
	comments string // the comment lines since the last input
}

// Run reads standard input into the session, until it ends or says quit. The options add
// commands to the REPL's own; their Run methods may take the Session and a context.
//
// At a terminal it prompts. Otherwise it runs a script, and returns an error if any input failed.
func Run(session *Session, options ...kong.Option) error {
	sh, err := newShell(session, options...)
	if err != nil {
		return err
	}
	signal.Notify(sh.signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(sh.signals)
	sh.reader = newReader(sh.complete)
	defer sh.reader.close()
	if sh.reader.interactive {
		fmt.Fprintf(session.stderr, "msdc %s. Type a statement, an expression or help; Ctrl-D leaves.\n", msd.Version)
	}
	return sh.loop()
}

func newShell(session *Session, options ...kong.Option) (*shell, error) {
	sh := &shell{session: session, signals: make(chan os.Signal, 1)}
	own := []kong.Option{kong.Name(""), kong.NoDefaultHelp(), kong.WithHyphenPrefixedParameters(true), kong.Writers(session.stdout, session.stderr), kong.Bind(session, sh)}
	var err error
	sh.parser, err = kong.New(&commands{}, append(own, options...)...)
	return sh, err
}

func (sh *shell) loop() error {
	var failed []int // lines
	onlySearches := true
	for {
		line := sh.lines + 1
		input, err := sh.read()
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err == nil {
			err = sh.interruptibly(func(ctx context.Context) error { return sh.execute(ctx, input) })
		}
		switch {
		case err == nil:
		case errors.Is(err, errTerminated):
			return err
		case errors.Is(err, io.EOF) && input == "" || errors.Is(err, errQuit):
			return verdict(failed, onlySearches)
		case sh.reader.interactive:
			fmt.Fprintln(sh.session.stderr, "error:", flags.Spelling.Text(err))
		default:
			fmt.Fprintf(sh.session.stderr, "error on line %d: %s\n", line, flags.Spelling.Text(err))
			failed, onlySearches = append(failed, line), onlySearches && errors.Is(err, msd.ErrNoEstimate)
		}
	}
}

// verdict returns the error of a script that failed on the given lines.
func verdict(failed []int, onlySearches bool) error {
	switch {
	case len(failed) == 0:
		return nil
	case onlySearches:
		return fmt.Errorf("line %d of the script found %w", failed[0], msd.ErrNoEstimate)
	case len(failed) == 1:
		return fmt.Errorf("the script had an error on line %d", failed[0])
	}
	return fmt.Errorf("the script had %d errors, the first on line %d", len(failed), failed[0])
}

// read returns the next input: one line, or as many as its brackets and operators call for.
func (sh *shell) read() (string, error) {
	var input strings.Builder
	for ask := prompt; ; ask = continuePrompt {
		line, err := sh.readLine(ask)
		switch {
		case errors.Is(err, liner.ErrPromptAborted):
			return "", nil
		case errors.Is(err, io.EOF) && input.Len() > 0: // what is missing will be reported
			return strings.TrimSpace(input.String()), nil
		case err != nil:
			return "", err
		case input.Len() > 0 && sh.beginsInput(line): // so an open bracket costs one error, and not the rest of a script
			sh.ahead = line
			return strings.TrimSpace(input.String()), nil
		}
		sh.lines++
		start, goesOn := strings.CutSuffix(line, `\`)
		if goesOn && !strings.Contains(line, "#") {
			input.WriteString(start + " ")
			continue
		}
		input.WriteString(line)
		_, isCommand := sh.commandIn(input.String())
		if !isCommand {
			if _, _, err := parseLine(input.String()); syntax.IsIncomplete(err) {
				input.WriteString("\n")
				continue
			}
		}
		sh.reader.remember(input.String())
		return input.String(), nil
	}
}

// readLine waits for a line or a signal.
func (sh *shell) readLine(ask string) (string, error) {
	line := sh.ahead
	sh.ahead = ""
	if line != "" {
		return line, nil
	}
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = sh.reader.line(ask)
		done <- err
	}()
	for {
		select {
		case err := <-done:
			return line, err
		case received := <-sh.signals:
			if received != os.Interrupt || !sh.reader.interactive {
				return "", errTerminated
			}
			sh.reader.abort()
		}
	}
}

// interruptibly runs work with a context that Ctrl-C ends.
func (sh *shell) interruptibly(work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() { done <- err }()
		defer guard.Recover(&err) // The model may exist nowhere else.
		err = work(ctx)
	}()
	var stuck <-chan time.Time
	for warned := false; ; {
		select {
		case err := <-done:
			if errors.Is(err, context.Canceled) {
				return errInterrupted
			}
			return err
		case <-stuck:
			fmt.Fprintln(sh.session.stderr, "still stopping; another Ctrl-C ends msdc")
			warned = true
		case received := <-sh.signals:
			if received != os.Interrupt || warned {
				return errTerminated
			}
			cancel()
			if stuck == nil {
				stuck = time.After(patience)
			}
		}
	}
}

// execute carries out one input.
func (sh *shell) execute(ctx context.Context, input string) error {
	text := strings.TrimSpace(input)
	switch {
	case text == "":
		return nil
	case strings.HasPrefix(text, "#"):
		sh.comments += text + "\n"
		return nil
	}
	comments := sh.comments
	sh.comments = ""
	if command, ok := sh.commandIn(input); ok {
		return sh.run(ctx, command)
	}
	statements, at, err := parseLine(sh.withKeyword(input))
	if err == nil && len(statements) > 0 {
		err = sh.enter(ctx, statements, at, comments)
	}
	if fault, ok := errors.AsType[*syntax.Error](err); ok && fault.Span.Source != nil && fault.Span.Source.Name == typed {
		return sh.withCommandHint(input, unplaced(err))
	}
	return err
}

// enter defines a line's statements together, and then prints its expressions.
func (sh *shell) enter(ctx context.Context, statements []*syntax.Statement, at *point, comments string) error {
	isBare := func(s *syntax.Statement) bool { return s.Keyword == syntax.Bare }
	definitions := slices.DeleteFunc(slices.Clone(statements), isBare)
	if len(definitions) > 0 {
		if err := sh.session.define(ctx, definitions, comments); err != nil {
			return err
		}
	}
	for _, statement := range statements {
		if isBare(statement) {
			if err := sh.session.print(statement, at); err != nil {
				return err
			}
		}
	}
	return nil
}

// withCommandHint adds to the error of a line whose first word is a misspelt command.
func (sh *shell) withCommandHint(input string, err error) error {
	word := strings.Fields(input)[0]
	known := slices.Contains(sh.session.model.File().Names(), word) || slices.Contains(syntax.Keywords, syntax.Keyword(word))
	if command, ok := suggest.Closest(word, sh.commandNames()); ok && !known && command != word {
		return fmt.Errorf("%w\nor did you mean the command %q?", err, command)
	}
	return err
}

func (sh *shell) run(ctx context.Context, command string) error {
	words, err := split(command)
	if err != nil {
		return err
	}
	if len(words) == 0 {
		return errors.New("a command must follow the colon: help lists them")
	}
	if sh.command(words[0]) == nil {
		return fmt.Errorf("there is no command %q (help lists them)%s", words[0], suggest.Hint(words[0], sh.commandNames()))
	}
	if slices.Contains(words, "--help") || slices.Contains(words, "-h") {
		return sh.help(words[0])
	}
	parsed, err := sh.parser.Parse(shieldSigns(sh.command(words[0]), words))
	if err != nil {
		return fmt.Errorf("%w (see help %s)", err, words[0])
	}
	parsed.BindTo(ctx, (*context.Context)(nil))
	if err = parsed.Run(); errors.Is(err, msd.ErrNoData) {
		return errNoData
	}
	return err
}

// command returns the command with a name or alias, or nil.
func (sh *shell) command(name string) *kong.Node {
	for _, node := range sh.parser.Model.Children {
		if node.Name == name || slices.Contains(node.Aliases, name) {
			return node
		}
	}
	return nil
}

func (sh *shell) commandNames() (names []string) {
	for _, node := range sh.parser.Model.Children {
		names = append(names, node.Name)
	}
	return names
}
