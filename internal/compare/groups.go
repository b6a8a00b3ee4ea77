package compare

import (
	"context"
	"errors"
	"fmt"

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

func (c *candidate) chart() *transform.Chart { return transform.New(c.Model.Params, c.Layout, c.theta) }

// perRow returns zeros, with a row for each observation and a column for each parameter, or one if there are none.
func (c *candidate) perRow() *mat.Dense { return mat.NewDense(c.rows().N, max(1, len(c.theta)), nil) }

// linearise sets each observation's influence on each estimate. A fit with a penalty or a staircase has no formula for that.
// It is then measured by leaving out folds, which take the place of clusters for all the models.
func linearise(ctx context.Context, candidates []*candidate) error {
	var refitted []*candidate
	for _, c := range candidates {
		c.influence = c.perRow()
		if c.estimate == nil {
			continue
		}
		analysis, err := c.estimate.Analyse(ctx)
		if _, unavailable := errors.AsType[infer.Unavailable](err); unavailable {
			refitted = append(refitted, c)
			continue
		}
		if err != nil {
			return c.named(err)
		}
		ofRows, err := analysis.Influence(ctx, nil)
		if err != nil {
			return c.named(err)
		}
		for k, row := range c.origins {
			c.influence.SetRow(k, ofRows.RawRowView(row))
		}
	}
	if refitted == nil {
		return nil
	}
	folds, count := cutIntoFolds(refitted[0].observations)
	for _, c := range refitted {
		if err := c.jackknife(ctx, folds, count); err != nil {
			return c.named(err)
		}
	}
	for _, c := range candidates {
		c.observations.Lags, c.observations.Sample.Rows = 0, c.rows().Slice(0, c.rows().N)
		c.rows().Columns[objective.Cluster.Name] = [][]float64{folds}
	}
	return nil
}

// cutIntoFolds returns the fold of each row. Clusters stay whole, and a series is cut into stretches.
func cutIntoFolds(p objective.Problem) (folds []float64, count int) {
	for row, number := range (dependence.Design{Sample: p.Sample}).Numbers() {
		fold := number % maxFolds
		if p.Lags != 0 {
			fold = row * min(maxFolds, p.Sample.N) / p.Sample.N
		}
		folds, count = append(folds, float64(fold)), max(count, fold+1)
	}
	return folds, count
}

// jackknife gives the rows of each fold the influence that explains how the estimate moves without them.
func (c *candidate) jackknife(ctx context.Context, folds []float64, count int) error {
	chart := c.chart()
	return parallel.For(ctx, count, func(fold int) error {
		var inside, outside []int
		for row, own := range folds {
			if int(own) == fold {
				inside = append(inside, row)
			} else {
				outside = append(outside, row)
			}
		}
		rest := objective.Sample{Rows: c.rows().Pick(outside)}
		theta, err := c.estimate.Repeat(ctx, rest)
		if err != nil {
			return err
		}
		if theta == nil {
			return fmt.Errorf("%w: the allowance for its parameters needs fits that leave out some rows, and one of those failed", fit.ErrNoEstimate)
		}
		change := chart.Centre().Push(chart.Locate(theta))
		floats.Scale(-rest.Count()/(c.rows().Count()-rest.Count()), change)
		for _, row := range inside {
			c.influence.SetRow(row, change)
		}
		return nil
	})
}
