package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExperimentsWithOneReplicate(t *testing.T) {
	for name, want := range map[string]struct{ figure, text string }{
		"rough":  {"bessel.svg", `sm fits failed`},
		"tails":  {"descent.svg", `natural +\d+ +1 of 1`},
		"robust": {"gengamma.svg", `theta +2 +1 +sm +0 +2\.\d\d `}, // the mean, about 8 × 80/300
	} {
		var out strings.Builder
		l := lab{t.Context(), &out, t.TempDir(), 1}
		require.NoError(t, experiments[name](l), name)
		assert.Regexp(t, want.text, out.String())
		assert.FileExists(t, filepath.Join(l.folder, want.figure))
	}
}
