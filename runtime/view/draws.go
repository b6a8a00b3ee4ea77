package view

import (
	"context"

	"msd/internal/mcmc"
	"msd/runtime/objective"
)

// A Comparison holds observations beside as many draws from the model, as a column for each coordinate.
type Comparison struct {
	Data, Draws [][]float64
	Frames      []Frame
	Warnings    []string // reasons to doubt the draws
}

// Compare returns at most n observations, and n draws from the model at theta. With covariates each
// row needs a sampler of its own, so there are fewer, with one draw for each observation's covariates.
func Compare(ctx context.Context, p *objective.Problem, theta []float64, n int) (*Comparison, error) {
	data := p.Model.Data
	if len(p.Model.Given) > 0 {
		n = min(n, MaxCovariateRows/2)
	}
	rows := p.Sample.Observations(n, p.Seed)
	c := &Comparison{Data: rows.Columns[data.Name]}
	if len(p.Model.Given) == 0 {
		rows.N = n
	}
	draws, err := mcmc.Sample(ctx, p.Model, mcmc.Request{Values: p.Layout.Values(theta), Given: rows, Seed: p.Seed})
	for j, column := range c.Data {
		c.Frames = append(c.Frames, NewFrame(data.Space.Along(j), column, nil))
		c.Data[j] = c.Frames[j].Wrap(column)
		if err == nil {
			c.Draws = append(c.Draws, c.Frames[j].Wrap(draws.Columns[j]))
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		c.Warnings = []string{"there are no draws from the model: " + err.Error()}
	default:
		c.Warnings = draws.Warnings(rows.N)
	}
	return c, nil
}

// Marginal returns the histogram of coordinate j of the data, and the outline of that of the draws, if there are any.
func (c *Comparison) Marginal(j int) (observed Histogram, model Curve) {
	observed = c.Frames[j].Histogram(c.Data[j], nil, 0)
	if c.Draws != nil {
		model = c.Frames[j].Histogram(c.Draws[j], nil, len(observed.Heights)).Outline()
	}
	return observed, model
}
