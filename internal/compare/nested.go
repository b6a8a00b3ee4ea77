package compare

import (
	"context"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
	"msd/internal/float"
	"msd/internal/transform"
)

// contains reports whether c has more parameters than another model, and values of them that give that model's fitted density.
// It seeks those by Gauss and Newton's method, on ratios of densities at pairs of rows. A limit, such as the normal among
// Student's densities, is reached too slowly to count. The theory above does not hold there.
func (c *candidate) contains(ctx context.Context, smaller *candidate) (bool, error) {
	const steps, vanished, ridge = 8, 1e-10, 1e-12 // vanished is a share of the first sum of squares
	if c.Parameters <= smaller.Parameters || c.Model.Data.Space.Name != smaller.Model.Data.Space.Name {
		return false, nil
	}
	ofSmaller, err := smaller.logRatios(ctx)
	if err != nil {
		return false, err
	}
	target, err := ofSmaller(smaller.theta)
	if err != nil {
		return false, err
	}
	ofLarger, err := c.logRatios(ctx)
	if err != nil {
		return false, err
	}
	theta, first := c.theta, 0.0
	for range steps {
		ratios, err := ofLarger(theta)
		if err != nil {
			return false, err
		}
		residuals, slopes := make([]float64, len(target[0])), mat.NewDense(len(theta), len(target[0]), nil)
		for row, wanted := range target[0] {
			if !float.Finite(wanted) && !float.Finite(ratios[0][row]) { // The pair is outside both supports.
				continue
			}
			residuals[row] = wanted - ratios[0][row]
			for k, column := range ratios[1:] {
				slopes.Set(k, row, column[row])
			}
		}
		squares := floats.Dot(residuals, residuals)
		first = max(first, squares)
		if !float.Finite(squares) || squares <= vanished*first {
			return float.Finite(squares), nil
		}
		var normal mat.SymDense
		normal.SymOuterK(1, slopes)
		chart := transform.New(c.Model.Params, c.Layout, theta)
		root := factor.Damped(chart.Centre().PullForm(&normal), ridge)
		if root == nil {
			break
		}
		theta = chart.At(root.Solve(chart.Centre().Pull(factor.Times(slopes, residuals)))).Theta
		if !transform.Inside(c.Model.Params, c.Layout, theta) {
			break
		}
	}
	return false, nil
}

// logRatios returns the function that gives, for each row's covariates, the log-density of an observation half the
// sample away less that of its own, and then the slopes of that.
func (c *candidate) logRatios(ctx context.Context) (func(theta []float64) ([][]float64, error), error) {
	program, err := c.compile()
	rows, name := c.rows().Rows, c.Model.Data.Name
	swapped := rows.Slice(0, rows.N)
	for j, column := range rows.Columns[name] {
		swapped.Columns[name][j] = append(append([]float64{}, column[rows.N/2:]...), column[:rows.N/2]...)
	}
	return func(theta []float64) ([][]float64, error) {
		own, err := program.Run(ctx, c.Layout.Values(theta), rows)
		if err != nil {
			return nil, err
		}
		ratios, err := program.Run(ctx, c.Layout.Values(theta), swapped)
		for k := range ratios {
			floats.Sub(ratios[k], own[k])
		}
		return ratios, err
	}, err
}
