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
