package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	typed     = regexp.MustCompile(`(?m)^(?:msd|\.\.\.)> (.*\n)`)
	errorLine = regexp.MustCompile(`(?m)^error on line \d+:`)
	verdict   = regexp.MustCompile(`(?m)^msdc: .*the script.*\n`)
)

// TestTranscripts replays the REPL sessions in testdata/repl, each followed by its files, and the one in the manual.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/repl/*.txtar")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			require.NoError(t, err)
			folder := t.TempDir()
			require.NoError(t, txtar.Write(archive, folder))
			replay(t, folder, string(archive.Comment))
		})
	}
	t.Run("manual", func(t *testing.T) {
		page, err := os.ReadFile("../../docs/repl.md")
		require.NoError(t, err)
		folder, transcript := t.TempDir(), ""
		require.NoError(t, os.CopyFS(filepath.Join(folder, "examples"), os.DirFS("../../examples")))
		for _, block := range fenced.FindAllStringSubmatch(string(page), -1) {
			if typed.MatchString(block[2]) {
				transcript += block[2]
			}
		}
		replay(t, folder, transcript)
	})
}

// replay pipes in the lines after prompts, and expects the others, by the rules of TestDocs.
func replay(t *testing.T, folder, transcript string) {
	var script strings.Builder
	for _, line := range typed.FindAllStringSubmatch(transcript, -1) {
		script.WriteString(line[1])
	}
	require.NotZero(t, script.Len())
	command := exec.CommandContext(t.Context(), "msdc", "repl")
	command.Dir, command.Stdin = folder, strings.NewReader(script.String())
	output, err := command.CombinedOutput()
	want, got := typed.ReplaceAllString(transcript, ""), verdict.ReplaceAllString(errorLine.ReplaceAllString(string(output), "error:"), "")
	assert.Equal(t, strings.Contains(want, "error:"), err != nil, "exit status: %v", err)
	if !matches(lines(want), lines(got)) {
		assert.Equal(t, lines(want), lines(got)) // for its diff
	}
}
