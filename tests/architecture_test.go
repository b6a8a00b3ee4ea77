package tests

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sources returns the project's Go files, other than tests, by their paths from its root.
func sources(t *testing.T) map[string]*ast.File {
	root, files := os.DirFS(".."), map[string]*ast.File{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go") {
			files[name], err = parser.ParseFile(token.NewFileSet(), "../"+name, nil, parser.SkipObjectResolution)
		}
		return err
	}))
	return files
}

// layers returns the patterns of packages in each row of the architecture's table.
func layers(t *testing.T) (rows [][]string) {
	page, err := os.ReadFile("../docs/architecture.md")
	require.NoError(t, err)
	_, table, _ := strings.Cut(string(page), "| layer | packages | job |")
	table, _, _ = strings.Cut(table, "##")
	for line := range strings.Lines(table) {
		cells := strings.Split(line, "|")
		if len(cells) > 2 && strings.Contains(cells[2], "`") {
			rows = append(rows, strings.Fields(strings.ReplaceAll(cells[2], "`", "")))
		}
	}
	return rows
}

func layerOf(rows [][]string, folder string) int {
	return slices.IndexFunc(rows, func(patterns []string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			top, below := strings.CutSuffix(pattern, "/...")
			return folder == top || below && strings.HasPrefix(folder, top+"/")
		})
	})
}

func TestImportsFollowTheArchitecture(t *testing.T) {
	rows := layers(t)
	for name, file := range sources(t) {
		own := layerOf(rows, path.Dir(name))
		require.GreaterOrEqual(t, own, 0, "%s is in no layer of docs/architecture.md", name)
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if rest, ours := strings.CutPrefix(imported+"/", "msd/"); ours {
				assert.LessOrEqual(t, layerOf(rows, path.Clean(rest)), own, "%s imports %s", name, imported)
			}
		}
	}
	for _, pattern := range slices.Concat(rows...) {
		assert.DirExists(t, "../"+strings.TrimSuffix(pattern, "/..."))
	}
}

func TestTheLibraryNamesNoFlag(t *testing.T) {
	flag := regexp.MustCompile(`(^"|[ (])--[a-z]`)
	for name, file := range sources(t) {
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.BasicLit); ok && !strings.HasPrefix(name, "cmd/") {
				assert.NotRegexp(t, flag, literal.Value, name)
			}
		}
	}
}

func TestOnlyTheChecksReadWhatAnEstimatorAssumes(t *testing.T) {
	for name, file := range sources(t) {
		for node := range ast.Preorder(file) {
			if selector, ok := node.(*ast.SelectorExpr); ok && name != "internal/validity/method.go" {
				assert.NotContains(t, []string{"Stein", "UsesKernel", "UsesDiffusion"}, selector.Sel.Name, name)
			}
		}
	}
}
