package repl

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/peterh/liner"
	"golang.org/x/term"
)

// errAborted reports Ctrl-C at a prompt.
var errAborted = liner.ErrPromptAborted

// A reader yields the lines of standard input.
type reader interface {
	line(prompt string) (string, error)
	// abort tells of an interrupt signal while line waits.
	abort()
	remember(input string)
	interactive() bool
	close()
}

// newReader edits lines where the terminal can, and otherwise sends it no escape codes.
func newReader(complete liner.WordCompleter) reader {
	typing := term.IsTerminal(int(os.Stdin.Fd()))
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	if typing && width > 0 && liner.TerminalSupported() {
		return newEditor(complete)
	}
	r := &plainReader{in: bufio.NewReader(os.Stdin)}
	if typing {
		r.prompts = os.Stderr
	}
	return r
}

// A plainReader reads a script, or a terminal that edits lines by itself.
type plainReader struct {
	in      *bufio.Reader
	prompts io.Writer // nil for a script

	aborted atomic.Bool
	ahead   string // the line that was typed after Ctrl-C
}

func (r *plainReader) line(prompt string) (line string, err error) {
	line, r.ahead = r.ahead, ""
	if line == "" {
		if r.interactive() {
			fmt.Fprint(r.prompts, prompt)
		}
		if line, err = r.in.ReadString('\n'); line == "" {
			return "", err
		}
	}
	if r.aborted.Swap(false) {
		r.ahead = line
		return "", errAborted
	}
	return strings.TrimPrefix(strings.TrimRight(line, "\r\n"), "\ufeff"), nil
}

// abort prompts again: the terminal has dropped the line itself.
func (r *plainReader) abort() {
	r.aborted.Store(true)
	fmt.Fprint(r.prompts, "\n"+prompt)
}

func (r *plainReader) interactive() bool { return r.prompts != nil }
func (r *plainReader) remember(string)   {}
func (r *plainReader) close()            {}

// An editor reads a terminal, with history and completion.
type editor struct {
	state   *liner.State
	history io.WriteCloser // nil if it cannot be kept
}

func newEditor(complete liner.WordCompleter) *editor {
	e := &editor{state: liner.NewLiner()}
	e.state.SetCtrlCAborts(true)
	e.state.SetMultiLineMode(true)
	e.state.SetTabCompletionStyle(liner.TabPrints)
	e.state.SetWordCompleter(complete)
	if err := e.openHistory(); err != nil {
		fmt.Fprintln(os.Stderr, "warning: the history will not be kept (MSD_HISTORY names its file):", err)
	}
	return e
}

// openHistory recalls earlier sessions. Each input is then appended at once, so that sessions can share the file.
func (e *editor) openHistory() error {
	path := os.Getenv("MSD_HISTORY")
	if path == "" {
		folder, err := os.UserConfigDir()
		if err != nil {
			return err
		}
		path = filepath.Join(folder, "msd", "history")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	e.history = file
	text, err := io.ReadAll(file)
	for line := range strings.Lines(string(text)) {
		e.state.AppendHistory(strings.TrimSpace(line))
	}
	return err
}

func (e *editor) line(prompt string) (string, error) {
	line, err := e.state.Prompt(prompt)
	if errors.Is(err, io.EOF) {
		fmt.Println()
	}
	return line, err
}

func (e *editor) remember(input string) {
	input = oneLine(input)
	if input == "" {
		return
	}
	if e.state.AppendHistory(input); e.history != nil {
		fmt.Fprintln(e.history, input)
	}
}

// oneLine joins the lines of an input, without the comments that would swallow those after them.
func oneLine(input string) string {
	lines := strings.Split(input, "\n")
	for k, line := range lines {
		if k < len(lines)-1 {
			line, _, _ = strings.Cut(line, "#")
		}
		lines[k] = strings.TrimSpace(line)
	}
	return strings.Join(lines, " ")
}

// abort has nothing to do: at the editor's prompt Ctrl-C is a key, and no signal.
func (e *editor) abort() {}

func (e *editor) interactive() bool { return true }

func (e *editor) close() {
	_ = e.state.Close()
	if e.history != nil {
		_ = e.history.Close()
	}
}
