package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"msd"
	"msd/internal/atomicfile"
	"msd/internal/infer"
)

type influenceCommand struct {
	problemArgs
	Top        int `default:"10" placeholder:"N" help:"How many of the most influential rows to list (default 10)."`
	Coordinate int `placeholder:"J" help:"The coordinate of the data along which the curve runs, from 1."`

	methodFlags `group:"Method"`
	searchFlags `group:"Search"`
	readFlags   `group:"Data"`
	tableFlags  `group:"Output"`
	Curve       string `group:"Output" placeholder:"FILE.csv" help:"Save the influence curves too, as CSV."`
}

func (c *influenceCommand) Help() string {
	return `The model is fitted first. One more observation among n moves an estimate by about its influence / n. --csv and --json give the influence of every row on every parameter. Examples:

	msdc influence model.msd data.csv
	msdc influence model.msd data.csv --method dksd -o rows.csv --plot influence.svg`
}

func (c *influenceCommand) Run(e *env) error {
	j, err := e.open(c.Model, c.Data, c.readFlags, c.apply(c.options()))
	if err != nil {
		return err
	}
	if err := checkPlot(c.Plot); err != nil {
		return err
	}
	j.options.StdErr = msd.Yes
	var fit *msd.Fit
	influence, err := run(j, []string{c.Curve, c.Output, c.Plot}, func(options msd.Options) (_ *msd.Influence, err error) {
		if fit, err = j.model.Fit(e.ctx, j.data, options); err != nil {
			return nil, err
		}
		return fit.Influence(e.ctx, msd.InfluenceOptions{Top: c.Top, Coordinate: c.Coordinate})
	})
	if reason, ok := errors.AsType[infer.Unavailable](err); ok {
		return fmt.Errorf("influence needs valid standard errors, and this fit has none: %w", reason)
	} else if err != nil {
		return err
	}
	e.warn(fit.Warnings...)
	err = c.print(j, rowsOfInfluence{influence, e.ctx})
	if err == nil && c.Curve != "" {
		err = atomicfile.Write(c.Curve, j.inputs, influence.WriteCurves)
	}
	if err == nil && c.Plot != "" {
		err = writePlot(c.Plot, influence.Section().Figure, j.inputs)
	}
	return err
}

// rowsOfInfluence is an Influence with the context in which it computes every row.
type rowsOfInfluence struct {
	*msd.Influence
	ctx context.Context
}

func (r rowsOfInfluence) WriteJSON(w io.Writer) error { return r.Influence.WriteJSON(r.ctx, w) }
func (r rowsOfInfluence) WriteCSV(w io.Writer) error  { return r.Influence.WriteCSV(r.ctx, w) }
