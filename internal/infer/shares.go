package infer

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/dependence"
	"msd/internal/factor"
	"msd/runtime/objective"
)

// A tally sums a number from each row.
type tally struct{ count, sum, sizes, squares float64 }

// add takes a weight for so many repeats of x, unless it is a sampling weight.
func (t *tally) add(x, weight float64, sampled bool) {
	if sampled {
		x, weight = x*weight, 1
	}
	t.count += weight
	t.sum += weight * x
	t.sizes += weight * math.Abs(x)
	t.squares += weight * x * x
}

// rows returns the effective number of rows.
func (t *tally) rows() float64 { return t.sizes * t.sizes / t.squares }

// exact reports whether shares of the curvature add up to it.
func (t *tally) exact() bool { return math.Abs(t.sum/t.count-1) < 0.01 }

// leastMean returns the mean less three standard errors.
func (t *tally) leastMean() float64 { return (t.sum - 3*math.Sqrt(t.squares)) / t.count }

// A tallyList is a codegen.Tally.
type tallyList []tally

func (l tallyList) Take() (taken []float64) {
	for _, t := range l {
		taken = append(taken, t.count, t.sum, t.sizes, t.squares)
	}
	clear(l)
	return taken
}

func (l tallyList) Merge(taken []float64) {
	for k, t := range l {
		l[k], taken = tally{t.count + taken[0], t.sum + taken[1], t.sizes + taken[2], t.squares + taken[3]}, taken[4:]
	}
}

// shares tallies vᵀHᵢu / aᵀu, whose mean is 1, for each of the quantities and a step u in all their directions.
// The step begins away from the estimate, which may lie on a kink. So many rows at a time are pooled, and count as one.
func (p *probe) shares(ctx context.Context, sample objective.Sample, quantities []int, stretch float64, pooled int) ([]tally, error) {
	step, directions := make([]float64, len(p.Theta)), codegen.NewBlock(len(p.Theta), len(quantities))
	for _, k := range quantities {
		floats.AddScaled(step, (1+p.random.Float64())*stretch*p.lengths[k], p.directions.RawRowView(k))
	}
	factor.EachPanel(len(quantities), func(from, to int) {
		scaled := codegen.NewBlock(to-from, len(step))
		for c, k := range quantities[from:to] {
			floats.ScaleTo(scaled.Row(c), 1/p.change(k, step), p.directions.RawRowView(k))
		}
		directions.Part(0, from, len(step), to-from).SetTransposed(scaled)
	})
	near := floats.AddTo(make([]float64, len(step)), p.Theta, step)
	far := floats.AddTo(make([]float64, len(step)), near, step)
	tallies, shares := make(tallyList, len(quantities)), vector.Matrix{}
	err := dependence.EachBlock(codegen.Tallying(ctx, codegen.Noisy{Tally: tallies}), sample, len(p.Theta), func(block objective.Sample) error {
		before, err := p.terms.RowGradients(ctx, near, &block)
		if err != nil {
			return err
		}
		after, err := p.terms.RowGradients(ctx, far, &block)
		if err != nil {
			return err
		}
		for row := range block.N {
			floats.Sub(after.RawRowView(row), before.RawRowView(row))
		}
		changes, weights, sampled := vector.View(after), block.Weights(), block.SamplingWeights() != nil
		if pooled > 1 {
			changes, weights = pool(changes, pooled)
		}
		if shares.Rows < changes.Rows {
			shares = codegen.NewBlock(changes.Rows, len(quantities))
		}
		factor.Mul(factor.Backend(), shares.Part(0, 0, changes.Rows, shares.Cols), changes, directions)
		factor.EachPanel(len(quantities), func(from, to int) {
			for row := range changes.Rows {
				for c, share := range shares.Row(row)[from:to] {
					tallies[from+c].add(share, weightOf(weights, row), sampled)
				}
			}
		})
		return nil
	})
	return tallies, err
}

// pool overwrites a matrix with the means of its rows, so many at a time. Each has the weight 1, unless it has fewer.
func pool(m vector.Matrix, size int) (means vector.Matrix, weights []float64) {
	pools := (m.Rows + size - 1) / size
	for k := range pools {
		first, count := k*size, min(size, m.Rows-k*size)
		copy(m.Row(k), m.Row(first))
		for row := first + 1; row < first+count; row++ {
			floats.Add(m.Row(k), m.Row(row))
		}
		floats.Scale(1/float64(count), m.Row(k))
		weights = append(weights, float64(count)/float64(size))
	}
	return m.Part(0, 0, pools, m.Cols), weights
}

func weightOf(weights []float64, row int) float64 {
	if weights == nil {
		return 1
	}
	return weights[row]
}
