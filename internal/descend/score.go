package descend

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"msd/internal/factor"
	"msd/runtime/objective"
)

// setDistance makes the score test, given the root of the spread C of the rows' gradients and Newton's decrement for
// the curvature B. Where all directions are alike C = 2 · scale · B, which gives the unit for those in which the gradient lies.
// The distance that the decrement gave stands if it is larger, since the test cannot see a direction in which no row pulls.
func (at *survey) setDistance(spread *factor.Root, decrement, count float64) {
	score := floats.Norm(spread.Whiten(at.slope), 2)
	at.distance = max(at.distance, score*math.Sqrt(count))
	unit := decrement / (2 * score * score)
	if unit > 0 && unit < at.scale {
		at.unit = unit
	}
}

// scoreTest uses the whole of C.
func (d *descent) scoreTest(at *survey, decrement float64) bool {
	spread := d.matrix(d.part.Spread, at.theta)
	if spread == nil {
		return false
	}
	at.spread = at.withoutFrozen(at.centre.PullForm(spread))
	for k := range at.slope {
		at.variances = append(at.variances, at.spread.At(k, k))
	}
	root := factor.Damped(at.spread, 0)
	if root == nil {
		return false
	}
	at.setDistance(root, decrement, d.count)
	return true
}

// assumeSpread takes C from the metric. At a minimum the rows' gradients sum to 0,
// so no more rows than parameters, as in one field, cannot measure it.
func (d *descent) assumeSpread(at *survey, _ float64) bool {
	for k := range at.slope {
		at.variances = append(at.variances, 4*at.scale*at.metric.At(k, k))
	}
	return true
}

// diagonalScoreTest uses the diagonal of C, which needs few rows. That misses
// a narrow valley, so the decrement, against one column's share of the scale, has a say too.
func (d *descent) diagonalScoreTest(at *survey, decrement float64) bool {
	for d.spreadRows = max(d.spreadRows, gradientBlock); ; d.spreadRows *= partGrowth {
		var fourths []float64
		at.variances, fourths = d.moments(at)
		if at.variances == nil {
			return false
		}
		if d.spreadRows >= d.Sample.N || !at.restsOnUnseen(fourths, float64(d.spreadRows)) {
			break
		}
	}
	at.distance *= math.Sqrt(float64(d.Model.Data.Size()))
	at.setDistance(factor.Diagonal(at.variances), decrement, d.count)
	return true
}

// restsOnUnseen reports whether most of the score test comes from coordinates that hardly any of some rows bear on, such as
// those of a rare covariate or a small component. Their variances may then be far too small.
// The rows that count are (Σg²)² / Σg⁴, and a mean square over all rows could not be under the squared mean.
func (at *survey) restsOnUnseen(fourths []float64, rows float64) bool {
	const fewest = 2
	var seen, unseen float64
	for _, k := range at.moving {
		variance, slope := at.variances[k], at.slope[k]
		switch {
		case slope == 0:
		case rows*variance*variance > fewest*fourths[k] && variance >= slope*slope:
			seen += slope * slope / variance
		default:
			unseen += slope * slope / variance
		}
	}
	return unseen > seen
}

// gradientBlock is the most rows whose gradients are held at once.
const gradientBlock = 200

// moments returns the means of the square and the fourth power of each coordinate's gradient over some rows, or nil on an error.
func (d *descent) moments(at *survey) (variances, fourths []float64) {
	const fewestRows, mostNumbers = 16, 1 << 22 // of a block
	few := d.Sample.Subsample(d.spreadRows, d.Seed+1)
	variances, fourths = make([]float64, len(at.slope)), make([]float64, len(at.slope))
	size := min(gradientBlock, max(fewestRows, mostNumbers/len(at.theta)))
	blocks := (few.N + size - 1) / size
	for b := range blocks {
		block := objective.Sample{Rows: few.Slice(b*few.N/blocks, (b+1)*few.N/blocks)}
		rows, err := d.Objective.On(block).RowGradients(d.ctx, at.theta, nil)
		if !d.ok(err) {
			return nil, nil
		}
		for r := range block.N {
			g := at.centre.Pull(rows.RawRowView(r))
			for _, k := range at.moving {
				square := g[k] * g[k]
				variances[k] += square / float64(few.N)
				fourths[k] += square * square / float64(few.N)
			}
		}
	}
	return variances, fourths
}
