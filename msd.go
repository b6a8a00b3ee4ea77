// Package msd fits models whose normalising constant cannot be computed, by minimum
// Stein discrepancy: score matching, diffusion score matching and their kernel versions.
//
// Compile or Open a model, then call Fit with some Data. The msdc command and its
// REPL use nothing else. A Model is immutable, so goroutines may share it.
package msd

import (
	"context"
	"slices"

	"msd/internal/guard"
	"msd/internal/saved"
	"msd/lang"
	"msd/plugin"
	"msd/runtime/data"
	"msd/stdlib"
)

// A Model is a parsed .msd file, ready to meet data.
type Model struct {
	name, source string
	file         *lang.File
	registry     *plugin.Registry
}

// NewRegistry returns the standard library together with the given plugins.
func NewRegistry(plugins ...plugin.Plugin) (*plugin.Registry, error) {
	return plugin.NewRegistry(slices.Concat(stdlib.Plugins(), plugins)...)
}

// Compile reads the text of a model, which may use the standard library and the given
// plugins. Errors call it by name, and it imports and reads files relative to that name.
func Compile(name, source string, plugins ...plugin.Plugin) (*Model, error) {
	return CompileWith(name, source, nil, plugins...)
}

// CompileWith is Compile with the Imports of a Fit in place of the files that they were read from.
func CompileWith(name, source string, imports []Source, plugins ...plugin.Plugin) (_ *Model, err error) {
	defer guard.Recover(&err)
	registry, err := NewRegistry(plugins...)
	if err != nil {
		return nil, err
	}
	readTable := func(path string, maxEntries int) ([][]float64, error) {
		return data.Whole(context.Background(), path, plugin.All[data.Format](registry), maxEntries)
	}
	file, err := lang.ParseWith(registry, readTable, name, []byte(source), saved.Imported(imports)...)
	if err != nil {
		return nil, err
	}
	return &Model{name, source, file, registry}, nil
}

// Open is Compile for a file.
func Open(path string, plugins ...plugin.Plugin) (*Model, error) {
	source, err := lang.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Compile(path, string(source), plugins...)
}

// File returns the parsed file, for tools that work on its statements.
func (m *Model) File() *lang.File { return m.file }
