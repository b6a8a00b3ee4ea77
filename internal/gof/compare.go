package gof

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/internal/float"
	"msd/internal/mcmc"
	"msd/internal/parallel"
	"msd/internal/value"
	"msd/runtime/objective"
	"msd/symbolic"
)

// cuts are the quantiles of a view under which points are counted. They crowd towards the tails, as Anderson and Darling's weights do.
var cuts = [...]float64{0.02, 0.05, 0.11, 0.2, 0.31, 0.44, 0.56, 0.69, 0.8, 0.89, 0.95, 0.98}

const (
	// A row has leastRivals draws beside it, whose noise costs a sixteenth of the information. A few rows have more,
	// up to leastPoints in all, so that there are enough ways to choose among them.
	leastRivals, leastPoints = 15, 1000

	// A count's variance is taken to include keptShare of what the scores explain, which they do only to first order,
	// and leastVariance besides, so that a count of one or two points cannot decide the test.
	keptShare, leastVariance = 0.05, 0.25
)

// rivals returns the number of draws with which each of n rows is compared.
func rivals(n int) int { return max(leastRivals, leastPoints/n) }

// mostComparedRows keeps the coordinates and scores of all points within a share of maxNumbers.
func mostComparedRows(h hypothesis) int {
	return max(1, maxNumbers/4/(leastRivals+1)/(h.Model.Data.Size()+len(h.theta)))
}

// compare tests whether the rows can be told from draws with the same covariates.
//
// Each row and its draws form a set of points, which are exchangeable if the model is right. So a replicate is a point
// chosen at random from each set. A view gives each point a number, and its distance is the mean square of the standardised
// counts of chosen points under its cuts. The statistic is the largest distance in any view.
//
// If the parameters were estimated, each count is first regressed on the scores ∇_θ log p. To first order, what is
// left does not depend on the estimate (Neyman), so no replicate need be fitted.
func compare(ctx context.Context, h hypothesis, d mcmc.Replicates, groups *grouping) (*Part, error) {
	c := &comparison{sets: min(d.Rows.N, mostComparedRows(h)), size: 1 + min(d.Count, rivals(d.Rows.N))}
	points := c.points(h.Model.Data.Name, d)
	logp, err := logDensities(ctx, h, points)
	if err != nil {
		return nil, err
	}
	if h.estimate != nil {
		basis, err := c.orthonormalScores(ctx, h, points)
		if err != nil {
			return nil, err
		}
		c.setScores(basis)
	}
	numbers := views(h.Model, points, logp)
	c.views = make([]view, len(numbers))
	err = parallel.For(ctx, len(numbers), func(k int) error {
		c.views[k] = c.newView(numbers[k]())
		return nil
	})
	if err != nil {
		return nil, err
	}
	chosen, random := make([]int, c.sets), rand.New(rand.NewPCG(h.Seed, 3))
	for set := range chosen {
		chosen[set] = set * c.size
	}
	statistic := c.statistic(chosen)
	switch {
	case slices.ContainsFunc(chosen, func(row int) bool { return math.IsInf(logp[row], -1) }):
		statistic = math.Inf(1) // The model rules a row out.
	case groups != nil:
		return c.flipped(ctx, groups, h.Seed)
	}
	part := &Part{Statistic: value.Real(statistic)}
	for range maxReplicates {
		for set := range chosen {
			chosen[set] = set*c.size + random.IntN(c.size)
		}
		if part.add(c.statistic(chosen) >= statistic) || ctx.Err() != nil {
			break
		}
	}
	return part, ctx.Err()
}

// A comparison describes sets of points of one size. They lie set after set, and the first of each is a row.
type comparison struct {
	sets, size int
	scoreCount int
	scores     []float64 // for each point in turn. Their totals over a replicate have mean 0 and variance 1, and are uncorrelated
	views      []view
}

// A view holds the moments of the number of a replicate's points under each cut.
type view struct {
	bins           []uint8 // for each point, the first cut that it lies under
	mean, variance [len(cuts)]float64
	slopes         [len(cuts)][]float64 // on the scores
}

// points returns the sets of rows that are spread evenly through the sample.
func (c *comparison) points(name string, d mcmc.Replicates) codegen.Rows {
	owners := make([]int, c.sets*c.size)
	for k := range owners {
		owners[k] = k / c.size * d.Rows.N / c.sets
	}
	points := d.Rows.Pick(owners)
	for j, column := range points.Columns[name] {
		for first := 0; first < len(column); first += c.size {
			copy(column[first+1:first+c.size], d.Columns[j][owners[first]*d.Count:])
		}
	}
	return points
}

// logDensities returns logp at each point, and -∞ where the model has no density.
func logDensities(ctx context.Context, h hypothesis, points codegen.Rows) ([]float64, error) {
	program, err := codegen.CompileMap(symbolic.Scalar(h.Model.LogDensity()))
	if err != nil {
		return nil, err
	}
	columns, err := program.Run(ctx, h.Layout.Values(h.theta), points)
	if err != nil {
		return nil, err
	}
	return columns[0], nil
}

// orthonormalScores centres the scores within sets, which removes the normalising constant, and applies Gram and Schmidt.
func (c *comparison) orthonormalScores(ctx context.Context, h hypothesis, points codegen.Rows) (basis [][]float64, err error) {
	const dependent = 1e-11 // A score is rounding if no more than this share of it is new.
	gradients, err := objective.Mean(h.Problem, h.Model.LogP, symbolic.Scalar(h.Model.LogP)).RowGradients(ctx, h.theta, &objective.Sample{Rows: points})
	if err != nil {
		return nil, err
	}
	size := float64(c.size)
	for k := range h.theta {
		score := make([]float64, points.N)
		for point := range score {
			if x := gradients.At(point, k); float.Finite(x) {
				score[point] = x
			}
		}
		whole := floats.Norm(score, 2)
		for set := range slices.Chunk(score, c.size) {
			floats.AddConst(-floats.Sum(set)/size, set)
		}
		for _, earlier := range basis {
			floats.AddScaled(score, -floats.Dot(score, earlier)/size, earlier)
		}
		rest := floats.Norm(score, 2)
		if rest > dependent*whole {
			floats.Scale(math.Sqrt(size)/rest, score)
			basis = append(basis, score)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return basis, nil
}

func (c *comparison) newView(numbers []float64) view {
	v, size := view{bins: make([]uint8, len(numbers))}, float64(c.size)
	for point, rank := range ranks(numbers) {
		bin, _ := slices.BinarySearch(cuts[:], rank)
		v.bins[point] = uint8(bin)
	}
	for set := range slices.Chunk(v.bins, c.size) {
		var counts histogram
		for _, bin := range set {
			counts[bin]++
		}
		for cut, count := range counts.under() {
			v.mean[cut] += count / size
			v.variance[cut] += count / size * (1 - count/size)
		}
	}
	sums := codegen.NewColumns(len(histogram{}), c.scoreCount)
	for point, bin := range v.bins {
		floats.AddScaled(sums[bin], 1/size, c.scoresAt(point))
	}
	for cut := range cuts {
		v.slopes[cut] = sums[cut]
		floats.Add(sums[cut+1], sums[cut])
		v.variance[cut] -= (1 - keptShare) * floats.Dot(sums[cut], sums[cut])
	}
	return v
}

// setScores stores columns point by point, as every later pass reads them.
func (c *comparison) setScores(columns [][]float64) {
	c.scoreCount, c.scores = len(columns), make([]float64, len(columns)*c.sets*c.size)
	for k, column := range columns {
		for point, score := range column {
			c.scores[point*c.scoreCount+k] = score
		}
	}
}

func (c *comparison) scoresAt(point int) []float64 {
	return c.scores[point*c.scoreCount:][:c.scoreCount]
}

// A histogram holds a total for each bin.
type histogram [len(cuts) + 1]float64

// under returns the total under each cut.
func (h *histogram) under() (totals [len(cuts)]float64) {
	floats.CumSum(totals[:], h[:len(cuts)])
	return totals
}

func (c *comparison) statistic(chosen []int) (largest float64) {
	totals := make([]float64, c.scoreCount)
	for _, point := range chosen {
		floats.Add(totals, c.scoresAt(point))
	}
	for k := range c.views {
		v := &c.views[k]
		var counts histogram
		for _, point := range chosen {
			counts[v.bins[point]]++
		}
		excess := counts.under()
		for cut, count := range excess {
			excess[cut] = count - v.mean[cut] - floats.Dot(v.slopes[cut], totals)
		}
		largest = max(largest, v.distance(excess))
	}
	return largest
}

// distance returns the mean square of the standardised excess of the count under each cut.
func (v *view) distance(excesses [len(cuts)]float64) (distance float64) {
	for cut, excess := range excesses {
		distance += excess * excess / (v.variance[cut] + leastVariance) / float64(len(cuts))
	}
	return distance
}
