package repl

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"msd/cmd/internal/flags"
	"msd/internal/fit"
	"msd/internal/suggest"
	"msd/lang"
	"msd/lang/syntax"
	"msd/runtime/objective"
)

// A model is edited as text, so that its comments and layout survive.

// define enters statements all at once, each in place of the one that it redefines.
// The comments go above the first.
func (s *Session) define(ctx context.Context, typed []*syntax.Statement, comments string) error {
	text := s.text
	for _, statement := range typed {
		if err := s.checkMethod(statement); err != nil {
			return err
		}
		existing, err := syntax.Parse(s.name, []byte(text))
		if err != nil {
			return unplaced(err)
		}
		k := slices.IndexFunc(existing, func(old *syntax.Statement) bool { return redefines(statement, old) })
		if k >= 0 {
			text = replace(text, existing[k], comments+keepComment(statement.Text, existing[k].Text))
		} else {
			text = endLine(text) + comments + statement.Text + "\n"
		}
		comments = ""
	}
	return s.rewrite(ctx, text, typed)
}

// checkMethod refuses a method statement that names no estimator, which otherwise only a fit would notice.
func (s *Session) checkMethod(statement *syntax.Statement) error {
	if statement.Keyword != syntax.Method {
		return nil
	}
	name := statement.Value.(*syntax.Name)
	if _, err := fit.Find[objective.Estimator](s.registry, name.Text); err != nil {
		return name.Errorf("%w", err)
	}
	return nil
}

// remove takes out the statements that define the names, all at once. A keyword stands for each statement of its kind.
func (s *Session) remove(ctx context.Context, names []string) error {
	known := s.names()
	named := func(statement *syntax.Statement, name string) bool {
		return name == statement.Name.Text || name == string(statement.Keyword) && !slices.Contains(known, name)
	}
	doomed := map[*syntax.Statement]bool{}
	for k := 0; k < len(names); k++ {
		name, keyword := strings.TrimSuffix(names[k], ","), syntax.Bare
		if k+1 < len(names) && slices.ContainsFunc(s.statements(), func(statement *syntax.Statement) bool {
			return string(statement.Keyword) == name && statement.Name.Text == names[k+1]
		}) { // as in "remove fn f"
			k, name, keyword = k+1, names[k+1], syntax.Keyword(name)
		}
		found := false
		for _, statement := range s.statements() {
			if named(statement, name) && (keyword == syntax.Bare || keyword == statement.Keyword) {
				doomed[statement], found = true, true
			}
		}
		if !found {
			return fmt.Errorf("no statement defines %q (show lists them)%s", name, suggest.Hint(name, known))
		}
	}
	text := s.text
	for _, statement := range slices.Backward(s.statements()) {
		if doomed[statement] {
			text = replace(text, statement, "")
		}
	}
	return s.rewrite(ctx, text, nil)
}

// rewrite changes the model's text, unless that would break it.
func (s *Session) rewrite(ctx context.Context, text string, typed []*syntax.Statement) error {
	next := s.state
	next.text = text
	next, err := s.build(ctx, next)
	if err == nil {
		s.commit(next)
		return nil
	}
	fault, ok := errors.AsType[*syntax.Error](err)
	if !ok || fault.Span.Source == nil || fault.Span.Source.Name != s.name {
		return err
	}
	statements, _ := syntax.Parse(s.name, []byte(text))
	for _, statement := range slices.Backward(statements) {
		if statement.Offset > fault.Span.Offset {
			continue
		}
		if !slices.ContainsFunc(typed, func(own *syntax.Statement) bool { return redefines(own, statement) }) {
			return fmt.Errorf("that would break another statement, so the model stays as it was: %w", unplaced(err))
		}
		break
	}
	return unplaced(err)
}

// unplaced drops the file and line from an error about text that is in no file. Its excerpt and caret remain.
func unplaced(err error) error {
	if fault, ok := errors.AsType[*syntax.Error](err); ok && fault.Span.Source != nil {
		return errors.New(strings.Replace(flags.Spelling.Text(err), fault.Span.String()+": ", "", 1))
	}
	return err
}

// redefines reports whether a takes the place of b. A const may replace a parameter, but a function only a function.
func redefines(a, b *syntax.Statement) bool {
	values := []syntax.Keyword{syntax.Data, syntax.Given, syntax.Param, syntax.Const, syntax.Let}
	if a.Name.Text != b.Name.Text {
		return a.Keyword == syntax.Data && b.Keyword == syntax.Data
	}
	return a.Keyword == b.Keyword || slices.Contains(values, a.Keyword) && slices.Contains(values, b.Keyword)
}

// replace puts other lines, or none, in place of a statement.
func replace(text string, old *syntax.Statement, lines string) string {
	before, after := text[:old.Offset], strings.TrimLeft(text[old.Offset+len(old.Text):], " \t")
	rest, shared := strings.CutPrefix(after, ";")
	if shared { // a comment must not swallow the next statement
		after = "\n" + strings.TrimLeft(rest, " \t")
	}
	if lines != "" {
		return before + lines + after
	}
	before = strings.TrimRight(before, " \t;")
	if before == endLine(before) {
		after = strings.TrimPrefix(after, "\n")
	}
	return before + after
}

// keepComment gives a statement the comment that ended the old one, unless it has its own.
func keepComment(statement, old string) string {
	last := old[strings.LastIndexByte(old, '\n')+1:]
	code, _, commented := strings.Cut(last, "#")
	if !commented || strings.Contains(statement, "#") {
		return statement
	}
	return statement + last[len(strings.TrimRight(code, " \t")):]
}

func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// textFor returns the model's text for a file at path, from which its imports and tables must still be found.
func (s *Session) textFor(path string) (string, error) {
	from, err := filepath.Abs(filepath.Dir(s.name))
	if err != nil {
		return "", err
	}
	to, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	moved := func(written string) string {
		path, _ := lang.ImportPath(written)
		if filepath.IsAbs(path) || from == to {
			return written
		}
		path = filepath.Join(from, path)
		if relative, err := filepath.Rel(to, path); err == nil { // there is none to another drive
			path = relative
		}
		if filepath.Base(path) == path {
			path = "./" + path
		}
		return filepath.ToSlash(path)
	}
	text := s.text
	for _, statement := range slices.Backward(s.statements()) {
		for _, file := range slices.Backward(filesIn(statement)) {
			text = text[:file.Offset] + strings.Replace(text[file.Offset:], file.Text, moved(file.Text), 1)
		}
	}
	return endLine(text), nil
}

// filesIn returns the paths that a statement imports or reads, in order, each at its opening quote.
func filesIn(statement *syntax.Statement) (files []syntax.Name) {
	_, isFile := lang.ImportPath(statement.Name.Text)
	if statement.Keyword == syntax.Import && isFile {
		files = append(files, statement.Name)
	}
	for _, table := range lang.TablesIn(statement) {
		files = append(files, table.Path)
	}
	slices.SortFunc(files, func(a, b syntax.Name) int { return a.Offset - b.Offset })
	return files
}
