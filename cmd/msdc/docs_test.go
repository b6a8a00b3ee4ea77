package main

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd"
	"msd/lang"
)

var (
	fenced   = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")
	fileName = regexp.MustCompile(`\A# (\S+\.msd)\n`)
	prompt   = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n`)
	number   = regexp.MustCompile(`-?\d+(?:\.(\d+))?(?:e([-+]\d+))?`)
	progress = regexp.MustCompile(`(?m)^progress: .*\n`) // which a slow machine prints
	complete = regexp.MustCompile(`(?ms)^data .*^logp`)
)

// TestDocs runs the manual's examples. An msd block that opens with "# name.msd" is saved
// under that name. In a console block, each "$ command" must print the lines under it, where
// "..." stands for any lines and a number may be off in its last digit.
func TestDocs(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("the examples need a POSIX shell")
	}
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "../../README.md") {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(page)
			require.NoError(t, err)
			folder := t.TempDir()
			require.NoError(t, os.CopyFS(filepath.Join(folder, "examples"), os.DirFS("../../examples")))
			for _, block := range fenced.FindAllStringSubmatch(string(text), -1) {
				switch block[1] {
				case "msd":
					checkModel(t, folder, block[2])
				case "console":
					checkCommands(t, folder, block[2])
				}
			}
		})
	}
}

func checkModel(t *testing.T, folder, source string) {
	if name := fileName.FindStringSubmatch(source); name != nil {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name[1]), []byte(source), 0o644))
	} else if complete.MatchString(source) {
		model, err := msd.Compile(filepath.Join(folder, "model.msd"), source)
		if assert.NoError(t, err) {
			_, err = model.File().Draft(lang.Inputs{})
			assert.NoError(t, err)
		}
	}
}

func checkCommands(t *testing.T, folder, block string) {
	outputs := prompt.Split(block, -1)[1:]
	for k, line := range prompt.FindAllStringSubmatch(block, -1) {
		command := exec.CommandContext(t.Context(), "sh", "-c", line[1])
		command.Dir = folder
		got, _ := command.CombinedOutput() // a refusal may be the example
		got = progress.ReplaceAll(got, nil)
		assert.True(t, matches(lines(outputs[k]), lines(string(got))), "$ %s\nwant:\n%s\ngot:\n%s", line[1], outputs[k], got)
	}
}

func lines(text string) []string {
	var kept []string
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			kept = append(kept, strings.Join(words, " "))
		}
	}
	return kept
}

func matches(want, got []string) bool {
	switch {
	case len(want) == 0:
		return len(got) == 0
	case want[0] == "...":
		return matches(want[1:], got) || len(got) > 0 && matches(want, got[1:])
	}
	return len(got) > 0 && sameLine(want[0], got[0]) && matches(want[1:], got[1:])
}

func sameLine(want, got string) bool {
	if number.ReplaceAllString(want, "0") != number.ReplaceAllString(got, "0") {
		return false
	}
	printed := number.FindAllString(got, -1)
	for k, parts := range number.FindAllStringSubmatch(want, -1) {
		a, _ := strconv.ParseFloat(parts[0], 64)
		b, _ := strconv.ParseFloat(printed[k], 64)
		exponent, _ := strconv.Atoi(parts[2])
		if a != b && (parts[1] == "" || math.Abs(a-b) > 9.5*math.Pow10(exponent-len(parts[1]))) {
			return false
		}
	}
	return true
}
