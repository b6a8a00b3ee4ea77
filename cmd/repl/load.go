package repl

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"msd"
	"msd/cmd/internal/flags"
	"msd/lang"
)

// Load replaces the model by the one at path, unless that is empty, and the data by d, unless it has no files.
// A saved fit, if one is named, becomes the last fit, and supplies what the others leave out.
// If anything is refused, all stays as it was.
func (s *Session) Load(ctx context.Context, path, fitPath string, d msd.Data) error {
	if slices.Contains(d.Files, "-") {
		return errors.New("standard input is where the REPL reads its lines, so it cannot hold the data too: name a file")
	}
	next, fit, err := s.withFit(fitPath)
	if err != nil {
		return err
	}
	if path != "" {
		text, err := lang.ReadFile(path)
		if err != nil {
			return err
		}
		next.name, next.text, next.imports = path, string(text), nil
	}
	if len(d.Files) > 0 {
		next.data = d
	}
	next, err = s.build(ctx, next)
	switch {
	case err != nil:
		return err
	case len(d.Files) > 0 && next.unread != nil:
		return next.unread
	case len(d.Files) > 0 && next.rows == nil:
		if err := s.listColumns(ctx, d); err != nil {
			return err
		}
	}
	if fit != nil {
		if next, err = s.restore(ctx, next, fit, fitPath); err != nil {
			return fmt.Errorf("%s: %w", fitPath, err)
		}
	}
	if path != "" || fit != nil {
		s.opened = append(s.opened, next.name)
	}
	s.commit(next)
	return nil
}

// withFit returns the state without a fit, and with the model and the data of the saved fit at path, unless that is empty.
func (s *Session) withFit(path string) (state, *msd.Fit, error) {
	next := s.state
	next.last, next.converged = nil, nil
	if path == "" {
		return next, nil, nil
	}
	_, fit, err := msd.ReadValues(path)
	if err != nil {
		return next, nil, err
	}
	if fit.Model.Text != "" {
		next.name, next.text, next.imports = fit.Model.Name, fit.Model.Text, fit.Imports
	}
	if len(fit.Data.Files) > 0 && !slices.Contains(fit.Data.Files, "-") {
		next.data = msd.Data{Files: fit.Data.Files, Request: fit.Reading}
	}
	return next, fit, nil
}

// restore makes a saved fit the last of a built state. Data that can no longer be read is left out.
func (s *Session) restore(ctx context.Context, next state, fit *msd.Fit, path string) (state, error) {
	_, changes, err := next.model.Replay(fit, msd.Options{})
	if err != nil {
		return next, err
	}
	if len(changes) > 0 {
		return next, fmt.Errorf("%s. Load it without %s", changes[0], next.name)
	}
	switch {
	case next.unread != nil:
		fmt.Fprintf(s.stderr, "warning: %s comes without its data, which you can load with data FILE: %s\n", path, flags.Spelling.Text(next.unread))
		next.data = msd.Data{}
		next, err = s.build(ctx, next)
	case next.rows != nil && next.rows.Summary.Rows != fit.Data.Rows:
		fmt.Fprintf(s.stderr, "warning: %s was fitted to %d rows, and the data has %d\n", path, fit.Data.Rows, next.rows.Summary.Rows)
	}
	if !fit.Converged {
		fmt.Fprintf(s.stderr, "warning: %s holds no estimate, only the values that a failed search reached\n", path)
	}
	next.Keep(fit)
	return next, err
}
