package repl

import (
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd"
	"msd/lang/syntax"
	"msd/runtime/view"
)

func shellWith(t *testing.T, out io.Writer, inputs ...string) *shell {
	session, err := NewSession(out, out)
	require.NoError(t, err)
	sh, err := newShell(session)
	require.NoError(t, err)
	for _, input := range inputs {
		require.NoError(t, sh.execute(t.Context(), input))
	}
	return sh
}

func TestSplit(t *testing.T) {
	for command, want := range map[string][]string{
		`data C:\my\file.csv  # comment`:           {"data", `C:\my\file.csv`},
		`data "my file.csv" --where 'kind == "a"'`: {"data", "my file.csv", "--where", `kind == "a"`},
		`fit --bind x=[a, log(b)] --where ''`:      {"fit", "--bind", "x=[a, log(b)]", "--where", ""},
		`eval --at {"mu": [1, 2]} -o a#b`:          {"eval", "--at", `{"mu": [1, 2]}`, "-o", "a#b"},
	} {
		words, err := split(command)
		require.NoError(t, err)
		assert.Equal(t, want, words)
	}
	_, err := split(`save "open`)
	assert.ErrorContains(t, err, "never closed")
}

func TestCommandsGiveWayToTheModel(t *testing.T) {
	sh := shellWith(t, io.Discard, "const show = 1")
	for line, want := range map[string]bool{
		"plot": true, "plot -x": true, "exit()": true, ":show": true, "show logp": true,
		"show": false, "show - 1": false, "show at x = 1": false, "plot = 2": false, "plotted": false,
	} {
		_, isCommand := sh.commandIn(line)
		assert.Equal(t, want, isCommand, line)
	}
	for rest, want := range map[string]bool{
		"a.csv": true, `C:\a`: true, "dir/a": true, "--where x": true, `"a b"`: true,
		"x: real": false, "x:interval(0.5, 1/2)": false, "x : real": false, "x real": false,
	} {
		assert.Equal(t, want, fileOrFlag.MatchString(rest), rest)
	}
}

func TestCompletion(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("models", 0o755))
	sh := shellWith(t, io.Discard, "param θ1: real")
	for line, want := range map[string][]string{
		"und":          {"undo"},
		":re":          {":remove", ":reset"},
		"1 + θ":        {"1 + θ1"},
		"param a: pos": {"param a: positive"},
		"method = dk":  {"method = dksd"},
		`import "den`:  {`import "densities`},
		"help matern":  {"help matern52"},
		"save mo":      {"save models" + string(filepath.Separator)},
		"save a --fo":  {"save a --force"},
		"  ":           nil,
	} {
		head, words, tail := sh.complete(line+")", len([]rune(line)))
		var got []string
		for _, word := range words {
			got = append(got, head+word)
		}
		assert.Equal(t, want, got, line)
		assert.Equal(t, ")", tail)
	}
}

func TestHelpOnEveryTopic(t *testing.T) {
	var out strings.Builder
	sh := shellWith(t, &out)
	for _, topic := range sh.topics() {
		out.Reset()
		require.NoError(t, sh.help(topic))
		assert.Contains(t, out.String(), topic)
	}
	for _, keyword := range syntax.Keywords {
		assert.NotEmpty(t, statementHelp[keyword], keyword)
	}
}

func TestHeldRowsSurviveAFit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rows.csv")
	require.NoError(t, os.WriteFile(path, []byte("x1,x2\n1.0005,0\n0,1\n0.6,0.8\n"), 0o644))
	var out strings.Builder
	sh := shellWith(t, &out, "data x: sphere[2]; param b: real[2]; logp = dot(b, x)")
	require.NoError(t, sh.session.Load(t.Context(), "", "", msd.Files(path)))
	require.NoError(t, os.Remove(path))
	_, err := sh.session.Model().Fit(t.Context(), sh.session.Data(), msd.Options{}) // which puts its rows on the sphere
	require.NoError(t, err)
	out.Reset()
	require.NoError(t, sh.execute(t.Context(), "max(x[1])"))
	assert.Equal(t, "1.0005\n", out.String())
}

func TestChart(t *testing.T) {
	c := chart{
		title: "a step", mark: new(1.5),
		curve: view.Curve{X: []float64{0, 0.9, 1.5, 2.1, 4}, Y: []float64{0, 0, math.NaN(), 2, 2}},
		bars:  view.Histogram{Edges: []float64{0, 2, 4}, Heights: []float64{0, 1}},
	}
	want := "a step\n2 ┤    ⠉⠉⠉⠉\n" + strings.Repeat("  │\n", 6) + strings.Repeat("  │    ░░░░\n", 6) +
		"0 ┤⣀⣀  ░░░░\n  └───┴────\n   0  2   4\n"
	assert.Equal(t, want, c.draw(8))
}

func TestFormatValue(t *testing.T) {
	assert.Equal(t, "1000000025.045", formatValue(msd.Number(1e9+25.04495), estimateDigits, ""))
	assert.Equal(t, "0", formatValue(msd.Number(math.Copysign(0, -1)), exactDigits, ""))
	long := msd.Vector(make([]float64, 1000)...)
	assert.Equal(t, "["+strings.Repeat("0, ", 97)+"… 901 more …, 0, 0]", formatValue(long, exactDigits, ""))
}
