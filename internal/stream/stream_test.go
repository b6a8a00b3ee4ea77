package stream_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/codegen"
	"msd/internal/stream"
	"msd/runtime/data"
	"msd/stdlib/formats/delimited"
)

func TestAFileThatChangesBetweenPassesIsRefused(t *testing.T) {
	const content = "x\n1.5\n2.5\n"
	path := filepath.Join(t.TempDir(), "d.csv")
	source := &stream.Source{
		Paths:   []string{path},
		Request: data.Request{Formats: []data.Format{delimited.Plugin()}, Variables: []data.Variable{{Name: "x", Scalar: true}}},
	}
	pass := func(content string) error {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return source.Batches(t.Context(), func(codegen.Rows) error { return nil })
	}
	require.NoError(t, pass(content))
	require.NoError(t, pass(content))
	for _, changed := range []string{"x\n1.5\n2.6\n", "x\n2.5\n1.5\n", "x\n1.5\n", content + "7.5\n"} {
		assert.ErrorContains(t, pass(changed), "the data changed during the fit")
	}
}

func TestMergedReservoirsGiveEveryRowTheSameChance(t *testing.T) {
	sizes, all := []int{2000, 0, 900_000, 40_000}, stream.NewReservoir(1, 0, 1)
	for k, size := range sizes {
		part := stream.NewReservoir(1, k+1, 0.25)
		part.Add(codegen.Rows{N: size, Columns: map[string][][]float64{"part": {slices.Repeat([]float64{float64(k)}, size)}}})
		all.Merge(part)
	}
	drawn := make([]float64, len(sizes))
	for _, part := range all.Rows.Columns["part"][0] {
		drawn[int(part)]++
	}
	for k, size := range sizes {
		expected := all.Chance * float64(size)
		assert.InDelta(t, expected, drawn[k], 4*math.Sqrt(expected))
	}
	assert.Greater(t, all.Rows.N, 16_000)
	assert.True(t, slices.IsSorted(all.Numbers))
}
