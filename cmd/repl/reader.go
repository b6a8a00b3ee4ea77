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

// A reader yields the lines of standard input, which is a script or a terminal.
type reader struct {
	interactive bool

	editor  *liner.State // nil unless the terminal can edit lines, with history and completion
	history *os.File     // nil if it cannot be kept

	in      *bufio.Reader // without an editor
	aborted atomic.Bool   // whether Ctrl-C came while it waited
	ahead   string        // the line that was typed after that
}

// newReader edits lines where the terminal can, and otherwise sends it no escape codes.
func newReader(complete liner.WordCompleter) *reader {
	r := &reader{interactive: term.IsTerminal(int(os.Stdin.Fd())), in: bufio.NewReader(os.Stdin)}
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	if !r.interactive || width <= 0 || !liner.TerminalSupported() {
		return r
	}
	r.editor = liner.NewLiner()
	r.editor.SetCtrlCAborts(true)
	r.editor.SetMultiLineMode(true)
	r.editor.SetTabCompletionStyle(liner.TabPrints)
	r.editor.SetWordCompleter(complete)
	if err := r.openHistory(); err != nil {
		fmt.Fprintln(os.Stderr, "warning: the history will not be kept (MSD_HISTORY names its file):", err)
	}
	return r
}

// line returns the next line. Its error is liner.ErrPromptAborted after Ctrl-C.
func (r *reader) line(prompt string) (line string, err error) {
	if r.editor != nil {
		line, err = r.editor.Prompt(prompt)
		if errors.Is(err, io.EOF) {
			fmt.Println()
		}
		return line, err
	}
	line, r.ahead = r.ahead, ""
	if line == "" {
		if r.interactive {
			fmt.Fprint(os.Stderr, prompt)
		}
		line, err = r.in.ReadString('\n')
	}
	switch {
	case line == "":
		return "", err
	case r.aborted.Swap(false):
		r.ahead = line
		return "", liner.ErrPromptAborted
	}
	return strings.TrimPrefix(strings.TrimRight(line, "\r\n"), "\ufeff"), nil
}

// abort prompts again after an interrupt signal, at which the terminal has dropped the line. To the editor Ctrl-C is a key, and no signal.
func (r *reader) abort() {
	if r.editor == nil {
		r.aborted.Store(true)
		fmt.Fprint(os.Stderr, "\n"+prompt)
	}
}

// openHistory recalls earlier sessions. Each input is then appended at once, so that sessions can share the file.
func (r *reader) openHistory() error {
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
	r.history = file
	text, err := io.ReadAll(file)
	for line := range strings.Lines(string(text)) {
		r.editor.AppendHistory(strings.TrimSpace(line))
	}
	return err
}

func (r *reader) remember(input string) {
	input = oneLine(input)
	if r.editor != nil && input != "" {
		r.editor.AppendHistory(input)
		fmt.Fprintln(r.history, input) // A nil file takes nothing.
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

func (r *reader) close() {
	if r.editor != nil {
		_ = r.editor.Close()
		_ = r.history.Close()
	}
}
