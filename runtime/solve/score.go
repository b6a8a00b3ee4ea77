package solve

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/factor"
	"msd/runtime/objective"
)

// test sets the distance by the score test, given the root of the spread C of the rows' gradients,
// and gain = gᵀB⁻¹g for the curvature B. Where all directions are alike C = 2 · size · B,
// which gives the unit for those in which the gradient lies.
func (at *site) test(spread *factor.Root, gain, count float64) {
	score := floats.Norm(spread.Whiten(at.slope), 2)
	at.distance = score * math.Sqrt(count)
	if unit := gain / (2 * score * score); unit > 0 && unit < at.size {
		at.unit = unit
	}
}

// testFully makes the score test with the whole of C.
func (f *surface) testFully(at *site, gain float64) bool {
	spread := f.matrix(f.guide.Spread, at.theta)
	if spread == nil {
		return false
	}
	at.spread = at.free(at.centre.PullForm(spread))
	for k := range at.slope {
		at.spreads = append(at.spreads, at.spread.At(k, k))
	}
	root := factor.Regular(at.spread)
	blind := root == nil && len(at.moving) == len(at.slope)
	if root == nil {
		if root = factor.Damped(at.spread, 0); root == nil {
			return false
		}
	}
	// The test cannot see every direction of a singular spread, so the search must go on until it comes to rest.
	if at.test(root, gain, f.count); blind {
		at.distance = max(at.distance, nearly)
	}
	return true
}

// testEach makes it with the diagonal of C, which needs few rows. That misses
// a narrow valley, so the gain, against one column's share of the size, has a say too.
func (f *surface) testEach(at *site, gain float64) bool {
	for f.spreadRows = max(f.spreadRows, spreadBlock); ; f.spreadRows *= 8 {
		if at.spreads = f.spreads(at); at.spreads == nil {
			return false
		}
		// A rare covariate may be 0 in all of the few rows.
		unseen := slices.ContainsFunc(at.moving, func(k int) bool { return at.spreads[k] == 0 && at.slope[k] != 0 })
		if !unseen || f.spreadRows >= f.sample.N {
			break
		}
	}
	at.test(factor.Diagonal(at.spreads), gain, f.count)
	at.distance = max(at.distance, math.Sqrt(f.count*gain*float64(f.Model.Data.Size())/(2*at.size)))
	return true
}

// spreadBlock is the number of rows whose gradients are held at once.
const spreadBlock = 200

// spreads returns the mean square of each coordinate's gradient over some rows, or nil on an error.
func (f *surface) spreads(at *site) []float64 {
	few, spreads := f.sample.Subsample(f.spreadRows, f.Seed+1), make([]float64, len(at.slope))
	blocks := (few.N + spreadBlock - 1) / spreadBlock
	for b := range blocks {
		block := objective.Sample{Rows: few.Slice(b*few.N/blocks, (b+1)*few.N/blocks)}
		rows, err := f.obj.On(block).RowGradients(f.ctx, at.theta, nil)
		if !f.ok(err) {
			return nil
		}
		for r := range block.N {
			g := at.centre.Pull(rows.RawRowView(r))
			for _, k := range at.moving {
				spreads[k] += g[k] * g[k] / float64(few.N)
			}
		}
	}
	return spreads
}
