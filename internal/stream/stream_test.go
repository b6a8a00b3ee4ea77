package stream_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/codegen"
	"msd/internal/stream"
	"msd/runtime/data"
	"msd/runtime/objective"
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

func TestThePilotIsTheSameHoweverTheRowsAreHeld(t *testing.T) {
	const total, stretch = 942_003, 8 // the least power of two that leaves at most 131,072 rows
	numbers := make([]float64, total)
	for row := range numbers {
		numbers[row] = float64(row)
	}
	all := codegen.Rows{N: total, Columns: map[string][][]float64{"x": {numbers}}}
	want := objective.Sample{Rows: all}.Pilot()

	var streamed, merged stream.Reservoir
	cuts := []int{0, 2001, 2001, 2002, 140_001, 900_000, total}
	for k, to := range cuts[1:] {
		streamed.Add(all.Slice(cuts[k], to))
		part := stream.Reservoir{Next: cuts[k], Total: total}
		part.Add(all.Slice(cuts[k], to))
		merged.Merge(part)
	}
	assert.Equal(t, want, streamed.Sample(nil, 0))
	assert.Equal(t, want, merged.Sample(nil, 0))

	// Every stretch has a row, which is equally likely to be at any place in it.
	require.InDelta(t, total/stretch, want.N, 1)
	atPlace := make([]float64, stretch)
	for k, number := range want.Columns["x"][0] {
		require.Equal(t, k, int(number)/stretch)
		atPlace[int(number)%stretch]++
	}
	for _, count := range atPlace {
		assert.InEpsilon(t, want.N/stretch, count, 0.03) // four standard deviations
	}
}
