package data_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/runtime/data"
)

// longFile spans many blocks, with quotes and line breaks for them to end in.
// It returns the values of x that are not missing, and their lines.
func longFile(rows int) (content string, values []float64, lines []int) {
	rng := rand.New(rand.NewPCG(1, 2))
	notes := []string{"plain", "\"two\nlines\"", "\"a \"\"b\"\", c\"", "plain\n", "plain\n# remark"}
	var b strings.Builder
	b.WriteString("x,note\n")
	for line := 2; rows > 0; rows-- {
		v, note := rng.NormFloat64(), notes[rng.IntN(len(notes))]
		if rng.IntN(10) == 0 {
			b.WriteString("NA")
		} else {
			b.WriteString(strconv.FormatFloat(v, 'g', -1, 64))
			values, lines = append(values, v), append(lines, line)
		}
		b.WriteString("," + note + "\n")
		line += 1 + strings.Count(note, "\n")
	}
	return b.String(), values, lines
}

func TestLoadAndScanAgreeOnAnyNumberOfThreads(t *testing.T) {
	content, values, lines := longFile(80_000)
	req := scalar
	req.DropMissing = true
	paths := []string{save(t, content), saveAs(t, "e.gz", gzipped(content))}
	want := slices.Repeat(values, 2)
	place := func(row int) string { return fmt.Sprint(paths[row/len(lines)], " line ", lines[row%len(lines)]) }
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, threads := range []int{1, 5} {
		runtime.GOMAXPROCS(threads)
		set, err := data.Load(t.Context(), paths, req)
		require.NoError(t, err)
		require.Equal(t, want, set.Values["x"][0])
		assert.Equal(t, 160_000-len(want), set.Summary.Skipped.Missing)
		for row := 0; row < set.N; row += 97 {
			require.Equal(t, place(row), set.Place(row))
		}

		var got []float64
		var sizes []int
		summary, err := data.Scan(t.Context(), paths, req, func(chunk *data.Set) error {
			assert.Equal(t, place(len(got)+chunk.N-1), chunk.Place(chunk.N-1))
			got, sizes = append(got, chunk.Values["x"][0]...), append(sizes, chunk.N)
			return nil
		})
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, []int{1 << 16, 1 << 16, len(want) - 1<<17}, sizes)
		assert.Equal(t, set.Summary, summary)
	}
}

func TestLargeArrayClosesUpInPlace(t *testing.T) {
	const rows = 60_000
	var values []float64
	want := make([][]float64, 2)
	for i := range rows {
		v, weight := float64(i), float64(i%3)
		if values = append(values, v, -v, weight); weight > 0 {
			want[0], want[1] = append(want[0], -v), append(want[1], 2*v)
		}
	}
	req := bind("[col2, 2 * col1]")
	req.Weights = "col3"
	set := mustLoad(t, npy("<f8", "False", fmt.Sprint(rows, ", 3"), values...), req)
	assert.Equal(t, want, set.Values["x"])
	assert.Equal(t, "d.csv row 60000", set.Place(set.N-1))
}

func TestTheFirstFaultIsTheOneReported(t *testing.T) {
	rows := strings.Repeat("1.5,2.5\n", 100_000)
	_, err := load(t, "a,b\n"+rows+"1,NA\n"+rows+"1\n", vector)
	assert.ErrorContains(t, err, "line 100002, column b")
}

func TestFilesAreMatchedByName(t *testing.T) {
	first := save(t, "a,b\n1.5,2\n")
	set, err := data.Load(t.Context(), []string{saveAs(t, "none", "a,b\n"), first, saveAs(t, "e", "B;c;A\n4;9;3,5\n")}, vector)
	require.NoError(t, err)
	assert.Equal(t, [][]float64{{1.5, 3.5}, {2, 4}}, set.Values["x"])
	assert.Equal(t, "e line 2", set.Place(1))

	for content, want := range map[string]string{"a,c\n1,2\n": "e has no column b, which d.csv supplied", "1,2\n": "e has no header"} {
		_, err = data.Load(t.Context(), []string{first, saveAs(t, "e", content)}, vector)
		assert.ErrorContains(t, err, want)
	}
	_, err = data.Load(t.Context(), []string{first, "absent"}, vector)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

// pipeIn makes standard input a pipe, and returns its other end.
func pipeIn(t *testing.T) *os.File {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	stdin := os.Stdin
	os.Stdin = r
	t.Cleanup(func() { os.Stdin, _, _ = stdin, w.Close(), r.Close() })
	return w
}

func TestStandardInput(t *testing.T) {
	for _, content := range []string{"1.5\n2\n", npy("<f8", "False", "2,", 1.5, 2)} {
		w := pipeIn(t)
		_, err := w.WriteString(content)
		require.NoError(t, errors.Join(err, w.Close()))
		set, err := data.Load(t.Context(), []string{"-"}, scalar)
		require.NoError(t, err)
		assert.Equal(t, [][]float64{{1.5, 2}}, set.Values["x"])
	}
	assert.False(t, data.Rereadable([]string{"-"}))
	assert.True(t, data.Rereadable([]string{save(t, "1")}))
}

func TestStopping(t *testing.T) {
	enough := errors.New("enough")
	_, err := data.Scan(t.Context(), []string{save(t, strings.Repeat("1.5\n", 1<<18))}, scalar, func(*data.Set) error { return enough })
	require.ErrorIs(t, err, enough)

	pipeIn(t)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = data.Load(ctx, []string{"-"}, scalar)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestColumns(t *testing.T) {
	names, err := data.Columns(t.Context(), save(t, "Title\n\nwho;p44/42\nAnn;1,5\n"), scalar)
	require.NoError(t, err)
	assert.Equal(t, []string{"who", "p44/42"}, names)
}

func benchmarkLoad(b *testing.B, content string) {
	paths := []string{save(b, content)}
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		_, err := data.Load(b.Context(), paths, vector)
		require.NoError(b, err)
	}
}

func BenchmarkCSV(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 2))
	var rows strings.Builder
	for range 10_000 {
		fmt.Fprintf(&rows, "%.6f,%.6f,%.6f,%.6f\n", rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64())
	}
	for _, n := range []int{10_000, 10_000_000} {
		b.Run(fmt.Sprint("rows=", n), func(b *testing.B) { benchmarkLoad(b, "a,b,c,d\n"+strings.Repeat(rows.String(), n/10_000)) })
	}
}

func BenchmarkNumPy(b *testing.B) {
	values := make([]float64, 1_280_000)
	for _, d := range []int{1, 16, 100} {
		b.Run(fmt.Sprint("columns=", d), func(b *testing.B) {
			benchmarkLoad(b, npy("<f8", "False", fmt.Sprint(len(values)/d, ", ", d), values...))
		})
	}
}
