//go:build unix

package repl_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/cmd/cli"
	"msd/runtime/objective"
)

func TestMain(m *testing.M) {
	endless := objective.Estimator{Name: "endless", Objective: func(ctx context.Context, _ *objective.Problem) (objective.Objective, error) {
		fmt.Println("begun")
		<-ctx.Done()
		return nil, ctx.Err()
	}}
	faulty := objective.Estimator{Name: "faulty", Objective: func(context.Context, *objective.Problem) (objective.Objective, error) {
		panic("oops")
	}}
	testscript.Main(m, map[string]func(){"msdc": func() { cli.Main(endless, faulty) }})
}

const ctrlC, ctrlD, up = "\x03", "\x04", "\x1b[A"

// A terminal is a pseudo-terminal that runs the REPL, and answers no escape code.
type terminal struct {
	*testing.T
	command      *exec.Cmd
	tty          *os.File
	output       chan string
	seen, unseen string
}

// start runs the REPL on a model of a mean, with data whose mean is 3.
func start(t *testing.T, folder string, columns uint16) *terminal {
	require.NoError(t, os.WriteFile(filepath.Join(folder, "mean.msd"), []byte("data x: real\nparam centre: real\nlogp = -(x - centre)^2"), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "rows.csv"), []byte("x\n1\n2\n6\n"), 0o644))
	command := exec.CommandContext(t.Context(), "msdc", "repl", "mean.msd", "rows.csv")
	command.Dir, command.Env = folder, append(os.Environ(), "TERM=xterm", "MSD_HISTORY=history")
	tty, err := pty.StartWithSize(command, &pty.Winsize{Rows: 24, Cols: columns})
	require.NoError(t, err)
	t.Cleanup(func() { _ = tty.Close() })
	term := &terminal{T: t, command: command, tty: tty, output: make(chan string, 1<<12)}
	go func() {
		defer close(term.output)
		for buffer := make([]byte, 1<<12); ; {
			n, err := tty.Read(buffer)
			if err != nil {
				return
			}
			term.output <- string(buffer[:n])
		}
	}()
	term.press("", "msd> ")
	return term
}

// press types keys, and waits for each of the texts in turn.
func (t *terminal) press(keys string, texts ...string) {
	t.Helper()
	_, err := t.tty.WriteString(keys)
	require.NoError(t, err)
	for _, text := range texts {
		for !strings.Contains(t.unseen, text) {
			select {
			case more, open := <-t.output:
				require.True(t, open, "ended before %q, after %q", text, t.seen)
				t.seen, t.unseen = t.seen+more, t.unseen+more
			case <-time.After(time.Minute):
				require.Fail(t, "stuck", "no %q in %q", text, t.unseen)
			}
		}
		_, t.unseen, _ = strings.Cut(t.unseen, text)
	}
}

func TestEditing(t *testing.T) {
	folder := t.TempDir()
	term := start(t, folder, 80)
	term.press("laplac\t(logp, x)\r", "\n-2\r\n", "msd> ")
	term.press("(20 + # twenty\r", "...> ")
	term.press("22)\r", "\n42\r\n", "msd> ")
	term.press("[1,", "[1,")
	term.press(ctrlC, "^C", "msd> ")
	term.press("nope\r", "error: unknown name", "msd> ")
	term.press(up+up+" / 2\r", "\n21\r\n", "msd> ")
	term.press(ctrlD)
	require.NoError(t, term.command.Wait(), "an error at a prompt does not change the exit status")

	term = start(t, folder, 80)
	term.press(up+"\r", "\n21\r\n", "msd> ")
	require.NoError(t, term.command.Process.Signal(syscall.SIGTERM))
	assert.Error(t, term.command.Wait())
}

func TestCtrlCStopsAFitAndKeepsTheState(t *testing.T) {
	for _, columns := range []uint16{80, 0} {
		term := start(t, t.TempDir(), columns)
		term.press("fit\r", "closed-form", "msd> ")
		for range 2 {
			term.press("fit --method endless\r", "begun")
			term.press(ctrlC, "interrupted", "msd> ")
		}
		term.press("fit --method faulty\r", "oops", "msd> ")
		term.press("centre\r", "= 3 at the estimate", "msd> ")
		term.press("quit\r")
		assert.NoError(t, term.command.Wait())
	}
}

func TestTerminalWithoutASize(t *testing.T) {
	term := start(t, t.TempDir(), 0)
	term.press("(1 +\r", "...> ")
	term.press(ctrlC, "msd> ")
	term.press("6 * 7\r", "\n42\r\n", "msd> ")
	term.press(ctrlD)
	assert.NoError(t, term.command.Wait())
	assert.NotContains(t, term.seen, "\x1b")
}
