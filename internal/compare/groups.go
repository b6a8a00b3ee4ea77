package compare

// All that is said of a score's bias and noise comes from leaving out each group of rows in turn. The groups are the same for all the
// models: the clusters, the blocks of a series, or else the rows themselves. A fit with a penalty or a staircase has no formula for
// what that does to its estimate. It is then fitted again, and the groups are merged into a few folds.

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/dependence"
	"msd/internal/fit"
	"msd/internal/infer"
	"msd/internal/parallel"
	"msd/internal/transform"
	"msd/runtime/objective"
)

// maxFolds give a variance to within a third, and a difference's test allows for that.
const maxFolds = 20

// A grouping is the groups of the observations.
type grouping struct {
	dependence.Design
	folded bool
	shares []float64 // of the weight
}

func (c *candidate) chart() *transform.Chart { return transform.New(c.Model.Params, c.Layout, c.theta) }

// perRow returns zeros, with a row for each observation and a column for each parameter, or one if there are none.
func (c *candidate) perRow() *mat.Dense { return mat.NewDense(c.rows().N, max(1, len(c.theta)), nil) }

// linearise sets the analysis and each observation's influence on the estimate, if there is a formula for that.
func (c *candidate) linearise(ctx context.Context) (err error) {
	c.influence = c.perRow()
	if c.estimate == nil {
		return nil
	}
	c.analysis, err = c.estimate.Analyse(ctx)
	if _, unavailable := errors.AsType[infer.Unavailable](err); unavailable {
		return nil
	}
	if err != nil {
		return err
	}
	ofRows, err := c.analysis.Influence(ctx, nil)
	if err != nil {
		return err
	}
	for k, row := range c.origins {
		c.influence.SetRow(k, ofRows.RawRowView(row))
	}
	return nil
}

func (c *candidate) needsRefits() bool { return c.estimate != nil && c.analysis == nil }

func newGrouping(ctx context.Context, candidates []*candidate) (g grouping, err error) {
	first := candidates[0]
	g.folded = slices.ContainsFunc(candidates, (*candidate).needsRefits)
	if g.folded {
		g.Sample = dependence.Clustered(first.rows(), dependence.Folds(&first.observations, maxFolds))
	} else if g.Design, err = dependence.New(ctx, &first.observations, seriesOf(candidates)); err != nil {
		return g, err
	}
	groups, err := g.Groups(ctx, dependence.Held(g.Sample, first.perRow()))
	g.shares = groups.Shares
	return g, err
}

// seriesOf returns the values whose dependence a block must span: each model's influences, and its losses less the first model's.
func seriesOf(candidates []*candidate) dependence.Values {
	return func(_ context.Context, yield func(objective.Sample, *mat.Dense) error) error {
		first := candidates[0]
		all := first.influence
		for _, c := range candidates[1:] {
			gaps := c.gapsFrom(first)
			floats.AddConst(-c.mean(gaps), gaps)
			all = beside(beside(all, c.influence), column(gaps))
		}
		return yield(first.rows(), all)
	}
}

// deviations returns each group's part of the mean of some values, less its share of that mean.
func (g grouping) deviations(ctx context.Context, values *mat.Dense) (*mat.Dense, error) {
	groups, err := g.Groups(ctx, dependence.Held(g.Sample, values))
	if err != nil {
		return nil, err
	}
	g.centre(groups.Totals)
	return groups.Totals, nil
}

// centre takes from each group's row its share of their sum.
func (g grouping) centre(totals *mat.Dense) {
	sum := make([]float64, totals.RawMatrix().Cols)
	for k := range g.shares {
		floats.Add(sum, totals.RawRowView(k))
	}
	for k, share := range g.shares {
		floats.AddScaled(totals.RawRowView(k), -share, sum)
	}
}

// changes returns what leaving out each group does to a model's estimate, in a row for each.
func (g grouping) changes(ctx context.Context, c *candidate) (*mat.Dense, error) {
	switch {
	case c.needsRefits():
		return g.refit(ctx, c)
	case c.analysis != nil && g.Grouped() && !g.folded: // Such a group may hold far more than its share of the information.
		return c.analysis.Changes(ctx, g.Design)
	}
	changes, err := g.deviations(ctx, c.influence)
	if err != nil {
		return nil, err
	}
	for k, share := range g.shares {
		floats.Scale(-1/(1-share), changes.RawRowView(k))
	}
	return changes, nil
}

func (g grouping) refit(ctx context.Context, c *candidate) (*mat.Dense, error) {
	chart, changes := c.chart(), mat.NewDense(len(g.shares), len(c.theta), nil)
	return changes, parallel.For(ctx, len(g.shares), func(fold int) error {
		theta, err := c.estimate.Repeat(ctx, dependence.Without(c.rows(), g.Numbers(), fold))
		if err != nil {
			return err
		}
		if theta == nil {
			return fmt.Errorf("%w: the allowance for its parameters needs fits that leave out some rows, and one of those failed", fit.ErrNoEstimate)
		}
		changes.SetRow(fold, chart.Centre().Push(chart.Locate(theta)))
		return nil
	})
}

func column(values []float64) *mat.Dense { return mat.NewDense(len(values), 1, values) }

func beside(a, b *mat.Dense) *mat.Dense {
	var both mat.Dense
	both.Augment(a, b)
	return &both
}
