package tests

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// R CMD build copies the engine's source into a tarball by following these links. One link to the root would be a cycle.
func TestRPackageLinksToTheWholeEngine(t *testing.T) {
	want := map[string]bool{"go.mod": true, "go.sum": true, "cmd": true}
	for name, file := range sources(t) {
		if !strings.Contains(name, "/") {
			want[name] = true
		}
		for _, spec := range file.Imports {
			rest, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "msd/")
			if ours && !strings.HasPrefix(name, "bench/") && !strings.HasPrefix(name, "examples/") {
				top, _, _ := strings.Cut(rest, "/")
				want[top] = true
			}
		}
	}
	links, err := os.ReadDir("../bindings/r/tools/engine")
	require.NoError(t, err)
	for _, link := range links {
		assert.True(t, want[link.Name()], "run: git rm bindings/r/tools/engine/%s", link.Name())
		delete(want, link.Name())
	}
	for name := range want {
		assert.Fail(t, "a link is missing", "run: ln -s ../../../../%s bindings/r/tools/engine/", name)
	}
}
