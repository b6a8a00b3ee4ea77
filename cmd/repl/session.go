// Package repl is msdc's interactive prompt, over package msd.
//
// A Session is the text of a model, its data and its last fit. Every change builds a new
// state and replaces the old one only if it is sound, so that no error loses anything.
// Run reads statements, expressions and commands into a Session.
package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"msd"
	"msd/cmd/internal/flags"
	"msd/internal/present"
	"msd/internal/value"
	"msd/lang"
	"msd/lang/syntax"
	"msd/plugin"
	"msd/runtime/data"
)

const (
	untitled = "untitled" // the name of a model that came from no file
	maxUndo  = 100
)

// A Session is a model being written. It is not safe for concurrent use.
type Session struct {
	state
	earlier []state  // for undo, oldest first
	opened  []string // the model files that were loaded

	plugins        []plugin.Plugin
	registry       *plugin.Registry
	catalogue      msd.Catalogue
	stdout, stderr io.Writer
}

// A state is all that undo restores. Nothing that it refers to is ever changed.
type state struct {
	name, text string
	imports    []msd.Source // those of a saved fit, which stand for the files
	model      *msd.Model

	data   msd.Data
	rows   *data.Set // nil while there is no data, or no data statement to take it
	unread error     // why the data does not suit the model, if it does not

	last, converged *msd.Fit // the latest fit, and the latest that found an estimate
}

// NewSession returns a session with an empty model.
func NewSession(stdout, stderr io.Writer, plugins ...plugin.Plugin) (*Session, error) {
	registry, err := msd.NewRegistry(plugins...)
	if err != nil {
		return nil, err
	}
	s := &Session{plugins: plugins, registry: registry, catalogue: present.NewCatalogue(registry), stdout: stdout, stderr: stderr}
	s.state, err = s.build(context.Background(), state{name: untitled})
	return s, err
}

// build compiles a state's text, reads the rows that it asks for, and checks all that can be checked so far.
func (s *Session) build(ctx context.Context, next state) (_ state, err error) {
	if next.model, err = msd.CompileWith(next.name, next.text, next.imports, s.plugins...); err != nil {
		return next, err
	}
	file := next.model.File()
	if len(file.Statements) > 0 {
		next.text = file.Statements[0].Source.Text // decoded, as the statements' offsets count it
	}
	next.rows, next.unread = nil, nil
	if len(next.data.Files) > 0 && next.declaresData() {
		next.data, next.rows, next.unread = next.model.Hold(ctx, next.data)
	}
	if err := ctx.Err(); err != nil {
		return next, err
	}
	_, err = file.Draft(next.inputs())
	return next, err
}

// commit makes a built state current, and says what became of the data.
func (s *Session) commit(next state) {
	switch {
	case next.unread != nil && (s.unread == nil || s.unread.Error() != next.unread.Error()):
		fmt.Fprintln(s.stderr, "warning: the data does not suit this model:", flags.Spelling.Text(next.unread))
	case next.rows != nil && next.rows != s.rows:
		fmt.Fprintln(s.stdout, strings.TrimSpace(next.rows.Summary.String()))
	}
	s.earlier = append(s.earlier, s.state)
	s.earlier = slices.Delete(s.earlier, 0, max(0, len(s.earlier)-maxUndo))
	s.state = next
}

func (st state) statements() []*syntax.Statement { return st.model.File().Statements }

// names returns those that the statements define.
func (st state) names() (names []string) {
	for _, statement := range st.statements() {
		names = append(names, statement.Name.Text)
	}
	return names
}

func (st state) declaresData() bool {
	return slices.ContainsFunc(st.statements(), func(s *syntax.Statement) bool { return s.Keyword == syntax.Data })
}

func (st state) inputs() lang.Inputs {
	if st.rows == nil {
		return lang.Inputs{}
	}
	return lang.Inputs{Columns: st.rows.Values, Shapes: st.rows.Summary.Shapes(), Weights: st.rows.Weights}
}

// listColumns describes data that waits for a data statement.
func (s *Session) listColumns(ctx context.Context, d msd.Data) error {
	const shown = 12
	d.Formats = plugin.All[data.Format](s.registry)
	names, err := data.Columns(ctx, d.Files[0], d.Request)
	if err != nil {
		return err
	}
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	fmt.Fprintf(s.stdout, "%s has the columns %s; it will be read once the model has a data statement\n", d.Files[0], strings.Join(names, ", "))
	return nil
}

// Model returns the model as it stands.
func (s *Session) Model() *msd.Model { return s.model }

// Data returns the data, which has no Files if none was loaded.
func (s *Session) Data() msd.Data { return s.data }

// Inputs lists the data's files and the files that the model imports or reads, which no output may replace.
func Inputs(model *msd.Model, d msd.Data) []string {
	paths := slices.Clone(d.Files)
	for _, imported := range model.File().Imports {
		paths = append(paths, imported.Path)
	}
	return paths
}

// Keep makes fit the last fit of the model as it stands.
func (st *state) Keep(fit *msd.Fit) {
	st.last = fit
	if fit.Converged {
		st.converged = fit
	}
}

// current returns the fit, unless its objective has been redefined since.
func (st state) current(fit *msd.Fit) (*msd.Fit, error) {
	if fit == nil {
		return nil, errors.New("there is no estimate yet: type fit")
	}
	if _, changes, err := st.model.Replay(fit, msd.Options{}); err != nil || len(changes) > 0 {
		return nil, errors.New("the model has changed since it was fitted: type fit, or undo")
	}
	return fit, nil
}

func (st state) lastFit() (*msd.Fit, error)  { return st.current(st.last) }
func (st state) estimate() (*msd.Fit, error) { return st.current(st.converged) }

// inputsOf returns what a current fit was elaborated with. A saved one has no rows, and takes the session's.
func (st state) inputsOf(fit *msd.Fit) lang.Inputs {
	inputs := st.inputs()
	if fit.Problem != nil {
		inputs = fit.Inputs()
	}
	options, _, _ := st.model.Replay(fit, msd.Options{}) // which a current fit passes
	inputs.Set, inputs.KernelScales = options.Set, options.KernelScales
	inputs.Sizes = st.model.File().SizesFrom(fit.Estimate.Shapes(), options.Set)
	return inputs
}

// problemOf returns the problem of a current fit, and its estimate in that. A saved one is joined to the session's data.
func (st state) problemOf(ctx context.Context, fit *msd.Fit) (*msd.Problem, []float64, error) {
	if fit.Problem != nil {
		return fit.Problem, fit.Search.Theta, nil
	}
	if len(st.data.Files) == 0 {
		return nil, nil, errNoData
	}
	options, _, _ := st.model.Replay(fit, msd.Options{Spelling: flags.Spelling}) // which a current fit passes
	p, err := st.model.Prepare(ctx, st.data, options)
	if err != nil {
		return nil, nil, err
	}
	theta, err := value.Pack(p.Model, fit.Estimate)
	return p, theta, err
}
