package lang_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/lang"
)

func page(t *testing.T, name string) string {
	text, err := os.ReadFile("../docs/" + name)
	require.NoError(t, err)
	return string(text)
}

func TestManualExamples(t *testing.T) {
	examples := regexp.MustCompile("(?s)```msd(.*?)```").FindAllStringSubmatch(page(t, "language.md")+page(t, "library.md"), -1)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		f := parse(t, example[1])
		columns := [][]float64{{1, 2, 4, 8}, {3, 1, 0, 5}, {2, 7, 1, 0}, {6, 2, 3, 1}}[:1<<len(f.SizeNames())]
		m, err := f.Elaborate(lang.Inputs{Columns: map[string][][]float64{"x": columns}, Shapes: map[string][]int{"x": {2, 2}}})
		require.NoError(t, err)
		_, err = m.Kernel()
		assert.NoError(t, err)
	}
}

func TestManualListsTheLibrary(t *testing.T) {
	library := page(t, "library.md")
	for _, entry := range lang.Catalogue(registry(t)) {
		assert.NotEmpty(t, entry.Doc, entry.Name)
		assert.Contains(t, library, "`"+entry.Signature+"`")
	}
}
