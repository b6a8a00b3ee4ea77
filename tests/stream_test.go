package tests

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd"
)

// sortedFiles writes several chunks' worth of positive rows, in order and over two files, with a column of weights.
func sortedFiles(t *testing.T, change func(x []float64)) []string {
	random, x := rand.New(rand.NewPCG(1, 2)), make([]float64, 160_000)
	for row := range x {
		x[row] = math.Exp(0.5 * random.NormFloat64())
	}
	slices.Sort(x)
	change(x)
	var paths []string
	for part := range slices.Chunk(x, 90_000) {
		text := []byte("x,w\n")
		for row, value := range part {
			text = append(strconv.AppendFloat(text, value, 'g', -1, 64), ',', byte('1'+row%3), '\n')
		}
		paths = append(paths, filepath.Join(t.TempDir(), fmt.Sprint("part", len(paths)+1, ".csv")))
		require.NoError(t, os.WriteFile(paths[len(paths)-1], text, 0o600))
	}
	return paths
}

// fitCountingPasses also returns how often the files were read through.
func fitCountingPasses(t *testing.T, source string, d msd.Data, options msd.Options) (fit *msd.Fit, passes int, err error) {
	model, err := msd.Compile("model.msd", source)
	require.NoError(t, err)
	options.Progress = func(e msd.Event) { _, _ = fmt.Sscanf(e.Stage, "pass %d", &passes) }
	fit, err = model.Fit(t.Context(), d, options)
	return fit, passes, err
}

const (
	streamedNormal = "data x: real\nparam mu: real = m\nparam s: positive = sd(x)\nconst m = median(x)\nlogp = -((x - mu) / s)^2 / 2\n"
	streamedGamma  = "data x: positive\nparam a: real\nparam b: real\nlogp = (a - 1) * log(x) - b * x\n"
)

func TestStreamedFitsEqualThoseInMemory(t *testing.T) {
	plain := sortedFiles(t, func([]float64) {})
	for _, c := range []struct {
		name, source, weights string
		paths                 []string
		passes                int // at most
	}{
		{"curved family", streamedNormal, "", plain, 2},
		{"linear family", streamedGamma + "method = dsm", "", plain, 2},
		{"weights", streamedGamma + "method = dsm", "w", plain, 3},
		{"likelihood", streamedGamma, "w", plain, 10},
		{"no family", "data x: real\nparam mu: real\nparam s: positive\nlogp = -3 * log(1 + ((x - mu) / s)^2 / 5)", "", plain, 10},
		{"constant first rows", streamedNormal, "", sortedFiles(t, func(x []float64) { clear(x[:70_000]) }), 3},
		{"a late zero", streamedGamma, "", sortedFiles(t, func(x []float64) { x[150_000] = 0 }), 4},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := msd.Files(c.paths...)
			d.Weights = c.weights
			want, passes, err := fitCountingPasses(t, c.source, d, msd.Options{})
			require.NoError(t, err)
			require.Zero(t, passes)
			got, passes, err := fitCountingPasses(t, c.source, d, msd.Options{Stream: msd.Yes})
			require.NoError(t, err)
			assert.Positive(t, passes)
			assert.LessOrEqual(t, passes, c.passes)
			assert.Equal(t, want.N, got.N)
			assert.Equal(t, want.Data, got.Data)
			assert.InEpsilon(t, float64(want.Objective), float64(got.Objective), 1e-9)
			for name, stderr := range want.StdErr {
				assert.InDelta(t, want.Estimate[name].Float(), got.Estimate[name].Float(), 2e-3*stderr.Float())
				assert.InEpsilon(t, stderr.Float(), got.StdErr[name].Float(), 1e-4)
			}
		})
	}
	_, passes, err := fitCountingPasses(t, streamedNormal, msd.Files(plain...), msd.Options{Stream: msd.Yes, StdErr: msd.No})
	require.NoError(t, err)
	assert.Equal(t, 1, passes)
}

func TestStreamsRefuse(t *testing.T) {
	d := msd.Files(sortedFiles(t, func(x []float64) { x[150_000] = -1 })...)
	for source, says := range map[string]string{
		streamedGamma: "part2.csv line 60002: x = -1 is outside",
		strings.Replace(streamedNormal, "mu: real", "mu: interval(-9, max(x))", 1): "statistic of the rows in a type",
		streamedNormal + "method = ksd":                                            "compares pairs of rows",
		strings.Replace(streamedNormal, "x - mu", "x - m - mu", 1):                 `Set: "m=`,
		streamedNormal + "report shift = mu - m":                                   "m is a statistic of all the rows",
	} {
		_, _, err := fitCountingPasses(t, source, d, msd.Options{Stream: msd.Yes})
		assert.ErrorContains(t, err, says)
	}
}
