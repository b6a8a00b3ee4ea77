package repl

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"msd/internal/atomicfile"
	"msd/internal/suggest"
)

// commands are those that exist only in the REPL.
type commands struct {
	Show   showCommand   `cmd:"" help:"Print the model, its data or its last fit."`
	Remove removeCommand `cmd:"" aliases:"delete,rm" help:"Take statements out of the model."`
	Undo   undoCommand   `cmd:"" help:"Take back the last change to the model or the data."`
	Reset  resetCommand  `cmd:"" help:"Start again, with no model and no data."`
	Save   saveCommand   `cmd:"" help:"Write the model, with its comments, to a .msd file."`
	Plot   plotCommand   `cmd:"" help:"Draw the fitted density over the data, or a loss curve."`
	Help   helpCommand   `cmd:"" help:"Describe a command, a statement, a function or any other plugin."`
	Quit   quitCommand   `cmd:"" aliases:"exit,q" help:"Leave, as Ctrl-D does."`
}

type showCommand struct {
	What string `arg:"" optional:"" help:"model (the default), data, fit, or a name, for the statement that defines it."`
}

func (c *showCommand) Run(ctx context.Context, s *Session) error {
	switch c.What {
	case "", "model":
		if strings.TrimSpace(s.text) == "" {
			fmt.Fprintln(s.stdout, "the model is empty: type a statement such as data x: real, or load a file")
		}
		fmt.Fprint(s.stdout, endLine(s.text))
		return nil
	case "data":
		return s.ShowData(ctx)
	case "fit":
		fit, err := s.lastFit()
		if err == nil {
			fmt.Fprint(s.stdout, fit)
		}
		return err
	}
	known := append([]string{"model", "data", "fit"}, s.names()...)
	for _, statement := range s.statements() {
		if statement.Name.Text == c.What {
			fmt.Fprintln(s.stdout, statement.Text)
		}
	}
	if !slices.Contains(known, c.What) {
		return fmt.Errorf("no statement defines %q%s", c.What, suggest.Hint(c.What, known))
	}
	return nil
}

var errNoData = errors.New("there is no data yet: load it with data FILE")

// ShowData says which columns and rows are in use.
func (s *Session) ShowData(ctx context.Context) error {
	switch {
	case len(s.data.Files) == 0:
		return errNoData
	case s.unread != nil:
		return s.unread
	case s.rows == nil:
		return s.listColumns(ctx, s.data)
	}
	fmt.Fprintln(s.stdout, strings.TrimSpace(s.rows.Summary.String()))
	return nil
}

type removeCommand struct {
	Names []string `arg:"" sep:"none" help:"What the statements define, such as sigma or diffusion. Where a name is used twice, put its keyword first: fn beta."`
}

func (c *removeCommand) Run(ctx context.Context, s *Session) error { return s.remove(ctx, c.Names) }

type undoCommand struct{}

func (undoCommand) Run(s *Session) error {
	last := len(s.earlier) - 1
	if last < 0 {
		return errors.New("there is nothing to undo")
	}
	s.state, s.earlier = s.earlier[last], s.earlier[:last]
	return nil
}

type resetCommand struct{}

func (resetCommand) Run(ctx context.Context, s *Session) error {
	empty, err := s.build(ctx, state{name: untitled})
	if err == nil {
		s.commit(empty)
	}
	return err
}

type saveCommand struct {
	File  string `arg:"" help:"Where to write. A name without an extension gets .msd."`
	Force bool   `short:"f" help:"Replace a model that was loaded."`
}

func (c *saveCommand) Run(s *Session) error {
	path := c.File
	if filepath.Ext(path) == "" {
		path += ".msd"
	}
	switch {
	case len(s.statements()) == 0:
		return errors.New("the model is empty, so there is nothing to save")
	case !strings.EqualFold(filepath.Ext(path), ".msd"):
		return fmt.Errorf("save writes the model, so its file must end in .msd, unlike %s; fit -o FILE saves a fit", path)
	}
	inputs := Inputs(s.model, s.data)
	if err := atomicfile.Check(path, inputs); err != nil {
		return err
	}
	if !c.Force && atomicfile.Check(path, s.opened) != nil {
		return fmt.Errorf("%s is a model that was loaded: choose another name, or replace it with save --force", path)
	}
	text, err := s.textFor(path)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(path, inputs, atomicfile.Text(text)); err != nil {
		return err
	}
	fmt.Fprintln(s.stdout, "wrote", path)
	return nil
}

type quitCommand struct{}

func (quitCommand) Run() error { return errQuit }
