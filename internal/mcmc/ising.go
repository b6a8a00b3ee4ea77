package mcmc

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/lang"
	"msd/symbolic"
)

// Where logp is quadratic in coordinates of two values, as in an Ising model, the log-odds of one coordinate are linear
// in its neighbours. A sweep then costs as much as one evaluation of logp, and not one for each coordinate.

// A site gives the log-odds of a coordinate's higher value: field + Σ coupling · x[neighbour].
type site struct {
	field      float64
	neighbours []int
	couplings  []float64
}

// findSites reads the coefficients off the gradient of logp, at 0 and at each unit vector.
func findSites(ctx context.Context, data lang.Variable, gradient codegen.BoundMap) ([]site, error) {
	const together = 127 // unit vectors in a batch, whose last row is 0
	d, space := data.Size(), data.Space
	x, slopes := codegen.NewColumns(d, together+1), codegen.NewColumns(d, together+1)
	rows, sites := codegen.Rows{N: together + 1, Columns: map[string][][]float64{data.Name: x}}, make([]site, d)
	for first := 0; first < d; first += together {
		units := x[first:min(first+together, d)]
		for k, column := range units {
			column[k] = 1
		}
		if err := gradient.RunAll(ctx, rows, slopes); err != nil {
			return nil, err
		}
		for j, slope := range slopes {
			s := &sites[j]
			for k := range units {
				curvature := slope[k] - slope[together]
				switch {
				case first+k == j: // A quadratic rises by its slope at the midpoint.
					s.field = space.Spacing() * (slope[together] + curvature*(space.Low+space.High)/2)
				case curvature != 0:
					s.neighbours, s.couplings = append(s.neighbours, first+k), append(s.couplings, space.Spacing()*curvature)
				}
			}
		}
		for k, column := range units {
			column[k] = 0
		}
	}
	return sites, nil
}

// compileSlopes returns the gradient of logp if it has sites, and otherwise nil.
func compileSlopes(data lang.Variable, logp symbolic.Expr) (*codegen.Map, error) {
	if data.Space.Levels() != 2 || symbolic.Degree(logp, data.Var) > 2 {
		return nil, nil
	}
	return codegen.CompileMap(symbolic.Gradient(logp, data.Var)[0])
}

// redrawSites draws each coordinate in turn, given the others.
func (c *discreteChains) redrawSites() {
	x, _ := c.state()
	logOdds := c.next
	for j, s := range c.sites {
		clear(logOdds)
		for k, neighbour := range s.neighbours {
			floats.AddScaled(logOdds, s.couplings[k], x[neighbour])
		}
		for chain, sum := range logOdds {
			x[j][chain] = c.data.Space.Low
			if c.random.Float64()*(1+math.Exp(-s.field-sum)) < 1 {
				x[j][chain] = c.data.Space.High
			}
		}
	}
	c.evaluate(c.logDensity)
}
