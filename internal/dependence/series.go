package dependence

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/runtime/objective"
)

// eachWindow passes to use the total of every window of so many rows, with those that overhang either end of the series.
// Two rows at a distance k share length - k windows.
func eachWindow(ctx context.Context, values Values, length int, use func(totals *mat.Dense)) error {
	var window *mat.Dense // the last rows, in a ring
	var total []float64
	seen := 0
	slide := func(rows *mat.Dense) {
		for row := range rows.RawMatrix().Rows {
			entering, leaving := rows.RawRowView(row), window.RawRowView(seen%length)
			floats.Sub(total, leaving)
			floats.Add(total, entering)
			copy(leaving, entering)
			copy(entering, total)
			seen++
		}
		use(rows)
	}
	err := values(ctx, func(rows objective.Sample, block *mat.Dense) error {
		if window == nil {
			total = make([]float64, block.RawMatrix().Cols)
			window = mat.NewDense(length, len(total), nil)
		}
		slide(scaled(block, rows.Weights()))
		return nil
	})
	if err == nil {
		slide(mat.NewDense(length-1, len(total), nil))
	}
	return err
}

// chooseLags returns the number of lags that is best for the most persistent column, if that is an autoregression of order 1
// (Andrews, 1991). It is at least Newey and West's 4 (n / 100)^(2/9), for the dependence that the first lag does not show.
func chooseLags(ctx context.Context, n float64, values Values) (int, error) {
	const mostOfSample = 0.25 // past which the windows are too few to measure a variance
	var previous, squares, products []float64
	err := values(ctx, func(rows objective.Sample, block *mat.Dense) error {
		if previous == nil {
			width := block.RawMatrix().Cols
			previous, squares, products = make([]float64, width), make([]float64, width), make([]float64, width)
		}
		weighted := scaled(block, rows.Weights())
		for row := range rows.N {
			for k, x := range weighted.RawRowView(row) {
				squares[k] += x * x
				products[k] += x * previous[k]
				previous[k] = x
			}
		}
		return nil
	})
	lags := 4 * math.Pow(n/100, 2.0/9)
	for k, square := range squares {
		rho := products[k] / square
		slope := 2 * rho / (1 - rho*rho)
		if square > 0 {
			lags = max(lags, 1.1447*math.Cbrt(slope*slope*n))
		}
	}
	return int(max(1, min(lags, mostOfSample*n))), err
}

// countBlocks returns how many blocks a series is cut into. The lags that are best for a variance leave a bias that an interval
// cannot afford, so a block is twice as long as their window, and at least 2.5 n^(1/3) (Lazarus, Lewis, Stock and Watson, 2018).
func countBlocks(n float64, lags int) int {
	const (
		fewest = 8   // for which Student's quantile is a fifth larger than the normal's
		most   = 400 // past which more would hardly shorten an interval
	)
	length := max(2*float64(lags+1), 2.5*math.Cbrt(n))
	return int(min(n, max(fewest, min(most, n/length))))
}
