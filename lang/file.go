// Package lang gives a .msd file its meaning.
//
// Parse reads a file and its imports and checks every name, which needs no data.
// Elaborate then turns the statements into symbolic tensors. Definitions may come
// in any order: each is elaborated once, when first needed. Consts become numbers,
// functions are expanded at each call, and a loop becomes one indexed formula
// wherever it can; see comprehension.
package lang

import (
	"cmp"

	"msd/lang/syntax"
	"msd/plugin"
	"msd/symbolic"
)

// A File is a parsed model, perhaps still incomplete, whose names are all
// defined. It is immutable and safe for concurrent use.
type File struct {
	Name       string
	Statements []*syntax.Statement
	Imports    []Import // the files that it reads, directly or not

	registry      *plugin.Registry
	main, prelude *unit
	definitions   []*definition              // one for each statement
	tables        map[string]symbolic.Tensor // by path
}

// An Import is a file that a model reads. The Text of a table is its numbers as CSV, whatever its format.
type Import struct {
	Path, Text string
}

// A unit is the names that one file can see. Values and functions are apart,
// so that a parameter may be called beta and the function beta still be used.
type unit struct {
	values, functions map[string]*definition
	library           bool // whether it is a Module, whose text the user does not see
}

func newUnit(library bool) *unit {
	return &unit{map[string]*definition{}, map[string]*definition{}, library}
}

// A definition is a statement, and the unit in which its names are looked up.
type definition struct {
	*syntax.Statement
	unit *unit
}

// size is the keyword of the definition that "data x: real[d]" makes for d.
const size syntax.Keyword = "size"

// Parse reads a model. Its name is shown in errors, and files are imported relative to it.
func Parse(registry *plugin.Registry, name string, source []byte) (*File, error) {
	return ParseWith(registry, nil, name, source)
}

// ParseWith is Parse for a model that may read tables. The given Imports, of an earlier File, stand for their files.
func ParseWith(registry *plugin.Registry, read TableReader, name string, source []byte, given ...Import) (*File, error) {
	statements, err := syntax.Parse(name, source)
	if err != nil {
		return nil, err
	}
	f := &File{Name: name, Statements: statements, registry: registry, main: newUnit(false), tables: map[string]symbolic.Tensor{}}
	l := newLoader(f, read, given)
	if err := l.loadPrelude(); err != nil {
		return nil, err
	}
	if err := f.define(l); err != nil {
		return nil, err
	}
	f.defineImplied()
	for _, d := range f.definitions {
		if err := l.complete(d); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// Settable reports whether Inputs.Set may give the name a value: whether it is a const or a size.
func (f *File) Settable(name string) bool {
	d := f.main.values[name]
	return d != nil && (d.Keyword == syntax.Const || d.Keyword == size)
}

// define enters the statements of the main file.
func (f *File) define(l *loader) error {
	once, results, hypotheses := map[string]*definition{}, map[string]*definition{}, map[string]*definition{}
	for _, s := range f.Statements {
		d := &definition{s, f.main}
		f.definitions = append(f.definitions, d)
		var err error
		switch s.Keyword {
		case syntax.Import:
			err = l.importInto(f.main, s)
		case syntax.Data:
			first := f.find(syntax.Data)
			if first != d {
				return s.Errorf("a model has one data variable, and %s is declared at %s: make it a vector, as in real[2], or declare covariates with given", first.Name.Text, first.Span)
			}
			err = f.main.add(d, s.Name.Span)
		case syntax.Param:
			err = cmp.Or(f.main.add(d, s.Name.Span), enter(results, d, s.Name.Span))
		case syntax.Report:
			err = enter(results, d, s.Name.Span)
		case syntax.Hypothesis:
			err = enter(hypotheses, d, s.Name.Span)
		case syntax.Given, syntax.Const, syntax.Let, syntax.Fn:
			err = f.main.add(d, s.Name.Span)
		default:
			err = enter(once, d, s.Name.Span)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// defineImplied enters the names that give way to any other definition: the
// sizes that come from the data, reports, and statements such as logp.
func (f *File) defineImplied() {
	for _, d := range f.definitions {
		switch d.Keyword {
		case syntax.Data, syntax.Given:
			for _, name := range d.sizeNames() {
				if f.main.values[name.Text] == nil {
					f.main.values[name.Text] = &definition{&syntax.Statement{Span: name.Span, Keyword: size, Name: *name}, f.main}
				}
			}
		case syntax.LogP, syntax.Support, syntax.Diffusion, syntax.Penalty, syntax.Prior, syntax.Report, syntax.Kernel:
			names := f.main.namesOf(d)
			if names[d.Name.Text] == nil {
				names[d.Name.Text] = d
			}
		}
	}
}

func (u *unit) namesOf(d *definition) map[string]*definition {
	if d.Keyword == syntax.Fn || d.Keyword == syntax.Kernel {
		return u.functions
	}
	return u.values
}

func (u *unit) add(d *definition, at syntax.Span) error { return enter(u.namesOf(d), d, at) }

func enter(names map[string]*definition, d *definition, at syntax.Span) error {
	first := names[d.Name.Text]
	switch {
	case first == nil || first == d:
		names[d.Name.Text] = d
		return nil
	case at != d.Name.Span:
		return at.Errorf("this import brings %q (%s), which clashes with the one at %s: rename one of them", d.Name.Text, d.Name.Span, first.Name.Span)
	case first.Source != d.Source:
		return at.Errorf("%q clashes with the one imported from %s: rename it", d.Name.Text, first.Name.Span)
	default:
		return at.Errorf("%q is already defined at %s: remove or rename one of them", d.Name.Text, first.Name.Span)
	}
}

// find returns the first statement of a kind, or nil.
func (f *File) find(keyword syntax.Keyword) *definition {
	for _, d := range f.definitions {
		if d.Keyword == keyword {
			return d
		}
	}
	return nil
}

// all returns the statements of the given kinds, kind by kind.
func (f *File) all(keywords ...syntax.Keyword) []*definition {
	var found []*definition
	for _, keyword := range keywords {
		for _, d := range f.definitions {
			if d.Keyword == keyword {
				found = append(found, d)
			}
		}
	}
	return found
}

func (f *File) value(u *unit, name string) *definition {
	return cmp.Or(u.values[name], f.prelude.values[name])
}

func (f *File) function(u *unit, name string) *definition {
	return cmp.Or(u.functions[name], f.prelude.functions[name])
}
