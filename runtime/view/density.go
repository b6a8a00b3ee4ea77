package view

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/internal/mcmc"
	"msd/internal/parallel"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// MaxCovariateRows is the most rows whose conditional densities are averaged.
const MaxCovariateRows = 400

// sampleKnots is the number of observations that show the quadrature where the mass may be.
const sampleKnots = 200

// A Density is a fitted density of one coordinate, beside a histogram of the data on the same scale.
// With covariates it is the mean of the conditional densities of some rows.
type Density struct {
	Histogram
	// Curve holds the mean density over each cell of a grid, at the cell's centre.
	Curve

	// Improper says that the density has no finite integral. The Curve then has the Histogram's area.
	Improper bool
	// Ranks holds, for a continuous model with covariates, the fitted chance of a value
	// below that of each of those rows. They are uniform if the model is right.
	Ranks []float64
}

// NewDensity normalises the model at theta by quadrature, and returns it on a grid of so many cells.
func NewDensity(ctx context.Context, p *objective.Problem, theta []float64, cells int) (*Density, error) {
	data := p.Model.Data
	if data.Size() != 1 {
		return nil, fmt.Errorf("a density is plotted for one coordinate, and %s has %d", data.Name, data.Size())
	}
	logp, err := codegen.CompileMap(symbolic.Scalar(mcmc.CovariatesAsInputs(p.Model)(p.Model.LogDensity())))
	if err != nil {
		return nil, err
	}
	x, weights := p.Sample.Columns[data.Name][0], p.Sample.Weights()
	frame := NewFrame(data.Space, x, weights)
	d := &Density{Histogram: frame.Histogram(x, weights, 0)}
	if data.Space.Discrete {
		cells = frame.bins
	}
	g := grid{model: p.Model, logp: logp, values: p.Layout.Values(theta), edges: floats.Span(make([]float64, cells+1), frame.Low, frame.High)}
	if data.Space.Discrete {
		g.runs = frame.runs()
	}
	g.knots = slices.Concat(g.edges, frame.Wrap(p.Sample.Observations(sampleKnots, p.Seed).Columns[data.Name][0]), frame.tails())

	rows := p.Sample.Observations(1, p.Seed)
	if len(p.Model.Given) > 0 {
		rows = p.Sample.Observations(MaxCovariateRows, p.Seed)
	}
	own, parts := frame.Wrap(rows.Columns[data.Name][0]), make([]conditional, rows.N)
	err = parallel.For(ctx, rows.N, func(k int) error {
		parts[k] = g.conditional(rows.Slice(k, k+1), own[k])
		return nil
	})
	if err != nil {
		return nil, err
	}
	d.average(g.edges, parts)
	if len(p.Model.Given) == 0 || data.Space.Discrete || d.Improper {
		d.Ranks = nil
	}
	if math.IsNaN(floats.Sum(d.Y)) {
		return nil, errors.New("the density is zero or does not exist over the range of the data, at these values")
	}
	return d, nil
}

func (d *Density) average(edges []float64, parts []conditional) {
	width := edges[1] - edges[0]
	d.Curve = Histogram{Edges: edges, Heights: make([]float64, len(edges)-1)}.Outline()
	for _, part := range parts {
		area := 1.0
		if part.improper {
			d.Improper, area = true, 1-d.Outside
		}
		floats.AddScaled(d.Y, area/width/float64(len(parts)), part.masses)
		d.Ranks = append(d.Ranks, part.rank)
	}
}

// tails returns points that lead from the frame to each end of the space, in geometric steps.
func (f Frame) tails() (points []float64) {
	if f.space.Period > 0 {
		return nil
	}
	for k := range 60 {
		for side, end := range []float64{f.space.Low, f.space.High} {
			if math.IsInf(end, 0) {
				points = append(points, []float64{f.Low, f.High}[side]+math.Copysign(math.Ldexp(f.High-f.Low, k-8), end))
			} else {
				points = append(points, end+math.Ldexp((f.Low+f.High)/2-end, -2*k-1))
			}
		}
	}
	return points
}

// A grid cuts a frame into cells.
type grid struct {
	model        *lang.Model
	logp         *codegen.Map
	values       symbolic.Values // of the parameters
	edges, knots []float64
	runs         runs // of a discrete space
}

// A conditional is the distribution for one row's covariates.
type conditional struct {
	masses   []float64 // of each cell; if improper, as shares of the frame's mass
	rank     float64   // the mass below the row's own value
	improper bool
}

func (g grid) conditional(row codegen.Rows, own float64) conditional {
	data, bound := g.model.Data, g.logp.Bind(mcmc.WithCovariates(g.model, mcmc.Request{Values: g.values, Given: row}, 0))
	logp := func(x []float64) []float64 {
		out := codegen.NewColumns(1, len(x))
		bound.RunRange(codegen.Rows{N: len(x), Columns: map[string][][]float64{data.Name: {x}}}, 0, len(x), out)
		return out[0]
	}
	if data.Space.Discrete {
		return conditional{masses: g.runs.masses(logp, len(g.edges)-1)}
	}
	knots, c := append(slices.Clone(g.knots), own), conditional{}
	q := integrate(logp, knots)
	c.improper = data.Space.Period == 0 && q.diverges()
	if c.improper {
		q = integrate(logp, slices.DeleteFunc(knots, func(x float64) bool { return x < g.edges[0] || x > g.edges[len(g.edges)-1] }))
	}
	for k, edge := range g.edges[1:] {
		c.masses = append(c.masses, q.below(edge)-q.below(g.edges[k]))
	}
	c.rank = q.below(own)
	return c
}
