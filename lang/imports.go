package lang

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"msd/internal/suggest"
	"msd/lang/syntax"
	"msd/plugin"
)

// A Module is a set of functions and consts written in .msd. It is a plugin.
// The comment above each definition is its documentation.
type Module struct {
	Name, Doc, Source string
	Prelude           bool // whether it is in scope without an import
}

// About implements plugin.Plugin.
func (m Module) About() plugin.Info { return plugin.Info{Kind: "module", Name: m.Name, Doc: m.Doc} }

// parsedModules maps a Module to its statements, which are never changed.
var parsedModules sync.Map

func (m Module) parse() ([]*syntax.Statement, error) {
	if statements, ok := parsedModules.Load(m); ok {
		return statements.([]*syntax.Statement), nil
	}
	statements, err := syntax.Parse("<"+m.Name+">", []byte(m.Source))
	if err == nil {
		parsedModules.Store(m, statements)
	}
	return statements, err
}

// A loader reads each imported file or module once.
type loader struct {
	file    *File
	read    TableReader
	exports map[string][]*definition // by module name or by canonical path
	loading []string                 // the chain of imports that led here
	given   []Import
	bytes   int
}

func newLoader(f *File, read TableReader, given []Import) *loader {
	return &loader{file: f, read: read, given: given, exports: map[string][]*definition{}, loading: []string{canonical(f.Name)}}
}

func canonical(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return path
}

func (l *loader) loadPrelude() error {
	l.file.prelude = newUnit(true)
	var all []*syntax.Statement
	for _, m := range plugin.All[Module](l.file.registry) {
		if m.Prelude {
			statements, err := m.parse()
			if err != nil {
				return err
			}
			all, l.exports[m.Name] = append(all, statements...), nil
		}
	}
	for _, s := range all {
		if _, taken := plugin.Find[Function](l.file.registry, s.Name.Text); taken && s.Keyword == syntax.Fn {
			return s.Name.Errorf("a plugin also registers a function called %q: rename it", s.Name.Text)
		}
	}
	_, err := l.fill(l.file.prelude, all)
	return err
}

// fill enters the statements of an imported file, and returns its own
// definitions. What it imports in turn is not passed on.
func (l *loader) fill(u *unit, statements []*syntax.Statement) (own []*definition, err error) {
	for _, s := range statements {
		switch s.Keyword {
		case syntax.Import:
			err = l.importInto(u, s)
		case syntax.Fn, syntax.Const:
			own = append(own, &definition{s, u})
			err = u.add(own[len(own)-1], s.Name.Span)
		default:
			err = s.Errorf("an imported file may hold only fn, const and import: move this %s into the model", s.Keyword)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, d := range own {
		if err := l.complete(d); err != nil {
			return nil, err
		}
	}
	return own, nil
}

// complete checks the names in a statement, and reads its tables.
func (l *loader) complete(d *definition) error {
	if err := l.file.resolveStatement(d); err != nil {
		return err
	}
	for _, table := range TablesIn(d.Statement) {
		if err := l.loadTable(table); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) importInto(u *unit, s *syntax.Statement) error {
	exports, err := l.load(s)
	if err != nil {
		return err
	}
	for _, d := range exports {
		if err := u.add(d, s.Name.Span); err != nil {
			return err
		}
	}
	return nil
}

// ImportPath returns the path that an import names, and whether it names a file and not a Module.
func ImportPath(name string) (path string, isFile bool) {
	path = filepath.FromSlash(strings.ReplaceAll(name, `\`, "/"))
	return path, strings.HasSuffix(path, ".msd") || strings.ContainsRune(path, filepath.Separator)
}

// beside resolves a path that is written in a source.
func beside(source *syntax.Source, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(source.Name), path)
}

func (l *loader) load(s *syntax.Statement) ([]*definition, error) {
	key := s.Name.Text
	path, isFile := ImportPath(key)
	if isFile {
		path = beside(s.Source, path)
		key = canonical(path)
	}
	first := slices.Index(l.loading, key)
	if first >= 0 {
		var cycle []string
		for _, name := range append(l.loading[first:], key) {
			cycle = append(cycle, filepath.Base(name))
		}
		return nil, s.Name.Errorf("these imports form a cycle: %s; move what they share into a file of its own", strings.Join(cycle, " imports "))
	}
	if exports, done := l.exports[key]; done {
		return exports, nil
	}
	var statements []*syntax.Statement
	var err error
	if isFile {
		statements, err = l.parseFile(s.Name.Span, path)
	} else {
		statements, err = l.parseModule(s.Name)
	}
	if err != nil {
		return nil, err
	}
	l.loading = append(l.loading, key)
	l.exports[key], err = l.fill(newUnit(!isFile), statements)
	l.loading = l.loading[:len(l.loading)-1]
	return l.exports[key], err
}

func (l *loader) parseModule(name syntax.Name) ([]*syntax.Statement, error) {
	if m, ok := plugin.Find[Module](l.file.registry, name.Text); ok {
		return m.parse()
	}
	var names []string
	for _, m := range plugin.All[Module](l.file.registry) {
		if !m.Prelude {
			names = append(names, m.Name)
		}
	}
	hint := suggest.Hint(name.Text, names)
	if module := l.file.moduleWith(name.Text); module != "" {
		hint = fmt.Sprintf("; the function %s comes with import %q", name.Text, module)
	}
	return nil, name.Errorf("there is no module %q (the library has: %s; a file is written \"./%[1]s.msd\")%[3]s", name.Text, strings.Join(names, ", "), hint)
}

func (l *loader) parseFile(at syntax.Span, path string) ([]*syntax.Statement, error) {
	text, err := l.readModel(path)
	if err != nil {
		return nil, at.Errorf("%w (a path is relative to the file that imports it)", err)
	}
	l.file.Imports = append(l.file.Imports, Import{path, string(text)})
	l.bytes += len(text)
	if l.bytes > syntax.MaxFileSize || len(l.file.Imports) > MaxImports {
		return nil, at.Errorf("a model may import at most %d files, of %d MiB in all: import only what it uses", MaxImports, syntax.MaxFileSize>>20)
	}
	return syntax.Parse(path, text)
}

// givenText returns the text that stands for a file, if any does.
func (l *loader) givenText(path string) (text string, ok bool) {
	for _, file := range l.given {
		if written, _ := ImportPath(file.Path); written == path {
			return file.Text, true
		}
	}
	return "", false
}

func (l *loader) readModel(path string) ([]byte, error) {
	if text, ok := l.givenText(path); ok {
		return []byte(text), nil
	}
	return ReadFile(path)
}

// ReadFile returns the decoded text of a model. Of a file past the limit on size, it reads only enough to refuse it.
func ReadFile(path string) (text []byte, err error) {
	file, err := os.Open(path)
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(file, syntax.MaxFileSize+1))
		err = errors.Join(err, file.Close())
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	source, err := syntax.NewSource(path, text)
	if err != nil {
		return nil, err
	}
	return []byte(source.Text), nil
}
