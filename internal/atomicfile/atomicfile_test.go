package atomicfile

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

// inFolder moves to a new folder that holds the file "old".
func inFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("old", []byte("before"), 0o600))
}

func assertFolder(t *testing.T, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	got := map[string]string{}
	for _, e := range entries {
		content, err := os.ReadFile(e.Name())
		require.NoError(t, err)
		got[e.Name()] = string(content)
	}
	assert.Equal(t, want, got)
}

func needUnix(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix links, devices and signals")
	}
}

func TestWriteCreatesAndReplaces(t *testing.T) {
	inFolder(t)
	require.NoError(t, Check("unwritten", nil))
	require.NoError(t, Write("new", []string{"old", "absent"}, text("a")))
	require.NoError(t, Write("old", nil, text("b")))
	assertFolder(t, map[string]string{"new": "a", "old": "b"})
}

func TestFailureKeepsTheOldFile(t *testing.T) {
	inFolder(t)
	failure := errors.New("no more")
	err := Write("old", nil, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<20))
		return failure
	})
	require.ErrorIs(t, err, failure)
	assertFolder(t, map[string]string{"old": "before"})
}

func TestRefusals(t *testing.T) {
	inFolder(t)
	for path, want := range map[string]string{
		"./old":                       "it is the input old",
		".":                           "it is a folder",
		filepath.Join("absent", "to"): "the folder absent does not exist",
		"":                            "empty",
	} {
		assert.ErrorContains(t, Check(path, []string{"old"}), want)
		assert.ErrorContains(t, Write(path, []string{"old"}, text("x")), want)
	}
	assertFolder(t, map[string]string{"old": "before"})
}

func TestLinks(t *testing.T) {
	needUnix(t)
	inFolder(t)
	require.NoError(t, os.Symlink("old", "soft"))
	require.NoError(t, os.Link("old", "hard"))
	require.NoError(t, os.Symlink("new", "dangling"))
	assert.ErrorContains(t, Check("soft", []string{"old"}), "is the input")
	assert.ErrorContains(t, Check("hard", []string{"soft"}), "is the input")

	require.NoError(t, Write("soft", nil, text("a")))
	require.NoError(t, Write("dangling", nil, text("b")))
	assertFolder(t, map[string]string{"old": "a", "soft": "a", "hard": "before", "new": "b", "dangling": "b"})
	info, err := os.Stat("old")
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestRedirectedStandardOutputIsAppendedTo(t *testing.T) {
	inFolder(t)
	f, err := os.OpenFile("old", os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	stdout := os.Stdout
	os.Stdout = f
	err = Write("old", nil, text(" and after"))
	os.Stdout = stdout
	require.NoError(t, errors.Join(err, f.Close()))
	assertFolder(t, map[string]string{"old": "before and after"})
}

func TestInterruptLeavesNothing(t *testing.T) { signalLeavesNothing(t, os.Interrupt) }

func TestHangUpLeavesNothing(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) {
		t.Skip("runs under nohup")
	}
	signalLeavesNothing(t, syscall.SIGHUP)
}

func signalLeavesNothing(t *testing.T, sent os.Signal) {
	needUnix(t)
	inFolder(t)
	self, err := os.FindProcess(os.Getpid())
	require.NoError(t, err)
	err = Write("old", nil, func(w io.Writer) error {
		require.NoError(t, self.Signal(sent))
		for range 5000 {
			if _, err := w.Write(make([]byte, 1<<16)); err != nil {
				return err
			}
			time.Sleep(time.Millisecond)
		}
		return nil
	})
	require.ErrorIs(t, err, context.Canceled)
	assertFolder(t, map[string]string{"old": "before"})
}
