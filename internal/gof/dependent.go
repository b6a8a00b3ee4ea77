package gof

// Draws from the model are independent, so they cannot show how a statistic varies among rows that are not, or that have
// sampling weights. But each statistic is a quadratic form in totals of features whose mean is 0 under the model. A replicate
// then gives every independent group of rows, a cluster or a block of a series, a random sign: a dependent wild bootstrap.
// The pairs within a group add the same to every replicate, so their dependence does no harm.
//
// If the parameters were estimated, the features are first regressed on the scores, as in the comparison with draws.

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd/codegen"
	"msd/diag"
	"msd/internal/dependence"
	"msd/internal/dksd"
	"msd/internal/factor"
	"msd/internal/fit"
	"msd/internal/float"
	"msd/internal/mcmc"
	"msd/internal/value"
	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/symbolic"
)

const (
	// Groups past mostGroups share their signs, which saves time and costs next to no power.
	mostGroups = 256
	// Fewer than fewestGroups have too few patterns of signs for the joint p-value to fall under 0.05.
	fewestGroups = 7
)

// A grouping gives each row its group and its weight.
type grouping struct {
	groups  []int
	count   int
	weights []float64
}

// newGrouping serves the rows that have draws.
func newGrouping(ctx context.Context, h hypothesis, d mcmc.Replicates) (*grouping, error) {
	p := *h.Problem
	p.Sample = objective.Sample{Rows: d.Rows}
	if p.Lags > 0 { // The rows may be a part of the series.
		p.Lags = max(1, int(float64(p.Lags)*p.Sample.Total()/h.Sample.Total()))
	}
	design, err := dependence.New(ctx, &p, dependence.Held(p.Sample, residuals(h, d)))
	if err != nil {
		return nil, err
	}
	g, places := &grouping{weights: p.Sample.Weights()}, map[int]int{}
	for _, number := range design.Numbers() {
		if _, known := places[number]; !known {
			places[number] = len(places) % mostGroups
		}
		g.groups = append(g.groups, places[number])
	}
	g.count = min(len(places), mostGroups)
	if g.weights == nil {
		g.weights = slices.Repeat([]float64{1}, d.Rows.N)
	}
	if g.count < fewestGroups {
		return nil, diag.Errorf("a test needs at least %d independent rows or clusters to be able to reject a model, and there are %d: give more", fewestGroups, g.count)
	}
	return g, nil
}

// residuals returns the share of a row's draws that lie under each of its coordinates, less the mean share.
func residuals(h hypothesis, d mcmc.Replicates) *mat.Dense {
	observed := d.Rows.Columns[h.Model.Data.Name]
	all := mat.NewDense(d.Rows.N, len(observed), nil)
	for j, column := range observed {
		shares := make([]float64, len(column))
		for row, x := range column {
			for _, draw := range d.Columns[j][row*d.Count:][:d.Count] {
				shares[row] += float64(1+cmp.Compare(x, draw)) / float64(2*d.Count)
			}
		}
		floats.AddConst(-stat.Mean(shares, objective.Sample{Rows: d.Rows}.Weights()), shares)
		all.SetCol(j, shares)
	}
	return all
}

// flip finds how often random signs make a statistic as large as it is with none changed.
func (g *grouping) flip(ctx context.Context, seed uint64, statistic func(signs []float64) float64) (*Part, error) {
	signs, random := slices.Repeat([]float64{1}, g.count), rand.New(rand.NewPCG(seed, 4))
	observed := statistic(signs)
	part := &Part{Statistic: value.Real(observed)}
	for range maxReplicates {
		for k := range signs {
			signs[k] = float64(2*random.IntN(2) - 1)
		}
		if part.add(statistic(signs) >= observed) || ctx.Err() != nil {
			break
		}
	}
	return part, ctx.Err()
}

// flipped is the comparison for rows in groups. Each view's counts are split into the groups' parts of them.
func (c *comparison) flipped(ctx context.Context, g *grouping, seed uint64) (*Part, error) {
	excesses := mat.NewDense(len(c.views)*len(cuts), g.count, nil)
	unit := math.Sqrt(floats.Dot(g.weights, g.weights) / float64(c.sets))
	for set, group := range g.groups {
		scores := c.scoresAt(set * c.size)
		for k := range c.views {
			v := &c.views[k]
			var counts histogram
			counts[v.bins[set*c.size]] = 1
			for _, bin := range v.bins[set*c.size:][:c.size] {
				counts[bin] -= 1 / float64(c.size)
			}
			for cut, count := range counts.under() {
				excess := count - floats.Dot(v.slopes[cut], scores)
				excesses.RawRowView(k*len(cuts) + cut)[group] += g.weights[set] / unit * excess
			}
		}
	}
	return g.flip(ctx, seed, func(signs []float64) (largest float64) {
		for k := range c.views {
			var excess [len(cuts)]float64
			for cut := range excess {
				excess[cut] = floats.Dot(excesses.RawRowView(k*len(cuts)+cut), signs)
			}
			largest = max(largest, c.views[k].distance(excess))
		}
		return largest
	})
}

// flipped is the Stein test for rows in groups.
func (t *steinTest) flipped(ctx context.Context, s *simulator, d mcmc.Replicates) (*Part, error) {
	few := *t.Problem
	few.Sample = s.part(t.Sample) // These are the simulator's rows, moved where their terms are limits.
	gram, err := dksd.NewGram(ctx, &few, stein.NewOperator(t.Model, true), t.theta)
	if err != nil {
		return nil, err
	}
	multipliers := codegen.NewBlock(s.grouping.count, few.Sample.N)
	columns := codegen.RowsOf(multipliers)
	for row, group := range s.grouping.groups {
		columns[group][row] = s.grouping.weights[row]
	}
	if s.estimate != nil {
		if err := removeScores(ctx, s, d, columns); err != nil {
			return nil, err
		}
	}
	sums, err := gram.Apply(ctx, multipliers)
	if err != nil {
		return nil, err
	}
	own, err := gram.Diagonal(ctx)
	if err != nil {
		return nil, err
	}
	form := mat.NewSymDense(len(columns), nil)
	for r, sum := range codegen.RowsOf(sums) {
		floats.Add(sum, floats.MulTo(make([]float64, len(own)), own, columns[r]))
		for c := range r { // A group with itself adds the same for any signs.
			form.SetSym(r, c, floats.Dot(sum, columns[c]))
		}
	}
	part, err := s.grouping.flip(ctx, s.Seed, func(signs []float64) float64 {
		vector := mat.NewVecDense(len(signs), signs)
		return mat.Inner(vector, form, vector)
	})
	part.Statistic = value.Real(t.statistic)
	return part, err
}

// removeScores takes from each column of multipliers what the scores explain. Their sums with any feature
// of the rows are then those of its residual from a weighted regression on the scores.
func removeScores(ctx context.Context, s *simulator, d mcmc.Replicates, multipliers [][]float64) error {
	scores, err := centredScores(ctx, s.hypothesis, d)
	if err != nil {
		return err
	}
	var weighted, square mat.Dense
	weighted.Apply(func(row, _ int, x float64) float64 { return s.grouping.weights[row] * x }, scores)
	square.Mul(scores.T(), &weighted)
	const ridge = 1e-10 // for scores that repeat others, as those of a simplex do
	root := factor.Damped(objective.Symmetrise(&square), ridge)
	if root == nil {
		return errors.New("the derivatives of logp by the parameters are too large to square, so there is no p-value: put the columns in smaller units")
	}
	for _, column := range multipliers {
		floats.Sub(column, factor.Times(&weighted, root.Solve(factor.Times(scores.T(), column))))
	}
	return nil
}

// centredScores returns ∇_θ log p for each row, less its mean over the row's draws, or without covariates over all draws.
func centredScores(ctx context.Context, h hypothesis, d mcmc.Replicates) (*mat.Dense, error) {
	logp := objective.Mean(h.Problem, h.Model.LogP, symbolic.Scalar(h.Model.LogP))
	at := func(rows codegen.Rows) (*mat.Dense, error) {
		gradients, err := logp.RowGradients(ctx, h.theta, &objective.Sample{Rows: rows})
		for k := 0; err == nil && k < len(gradients.RawMatrix().Data); k++ {
			if !float.Finite(gradients.RawMatrix().Data[k]) {
				gradients.RawMatrix().Data[k] = 0
			}
		}
		return gradients, err
	}
	means := mat.NewDense(d.Rows.N, len(h.theta), nil)
	for k := range d.Count {
		gradients, err := at(d.Sample(k))
		if err != nil {
			return nil, err
		}
		floats.AddScaled(means.RawMatrix().Data, 1/float64(d.Count), gradients.RawMatrix().Data)
	}
	for k := 0; k < len(h.theta) && len(h.Model.Given) == 0; k++ {
		means.SetCol(k, slices.Repeat([]float64{stat.Mean(mat.Col(nil, k, means), nil)}, d.Rows.N))
	}
	scores, err := at(d.Rows)
	if err == nil {
		scores.Sub(scores, means)
	}
	return scores, err
}

// checkOrder warns if the rows were taken to be independent, and the first of them plainly are not.
// If the draws serve only scattered rows it needs more, which only a small p-value is worth.
func (s *simulator) checkOrder(ctx context.Context, d mcmc.Replicates, pValue value.Real) ([]*diag.Message, error) {
	const small = 0.1
	scattered := s.rows.N < s.Sample.N
	if !s.AssumesIndependence() || d.Draws == nil || scattered && pValue > small {
		return nil, nil
	}
	if scattered {
		first := *s
		first.rows = s.Sample.Slice(0, min(s.Sample.N, dependence.SerialRows))
		var err error
		if d, err = first.draw(ctx, leastRivals); err != nil {
			return nil, err
		}
	}
	if !dependence.LooksSerial(s.Model, d.Rows, residuals(s.hypothesis, d)) {
		return nil, nil
	}
	return []*diag.Message{fit.WarnOfOrder("the p-value is probably too small")}, nil
}
