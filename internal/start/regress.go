package start

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"msd/internal/descend"
	"msd/internal/search"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/runtime/solve"
	"msd/symbolic"
)

// A regression is a residual whose centre is a formula, with its mean square.
type regression struct {
	residual
	squares objective.Objective
}

// leastSquares returns the mean of ‖r‖².
func (g *guesser) leastSquares(r symbolic.Tensor) objective.Objective {
	loss := symbolic.Dot(r, r)
	if r.Rank() > 1 {
		var entries []symbolic.Tensor
		for at := range symbolic.Positions(r.Shape()) {
			entries = append(entries, symbolic.Scalar(entryAt(r, at)))
		}
		r = symbolic.List(entries...)
	}
	return objective.Mean(g.Problem, loss, r)
}

// entryAt returns one entry of t.
func entryAt(t symbolic.Tensor, positions []int) symbolic.Expr {
	indices := make([]symbolic.Index, len(positions))
	for axis, k := range positions {
		indices[axis] = symbolic.Position(k)
	}
	return t.At(indices...)
}

// fitCentres fits the regressions, and sizes the other parameters again by the residuals that they leave.
func (g *guesser) fitCentres(d *draft) error {
	if len(g.regressions) == 0 {
		return nil
	}
	fits := g.ontoClusters()
	if fits == nil {
		for _, r := range g.regressions {
			fits = append(fits, r.squares)
		}
	}
	before := slices.Clone(d.settled)
	for _, squares := range fits {
		if err := g.fit(d, squares, d.exact); err != nil {
			return err
		}
	}
	// Units say little about the size of a coefficient, so the first trials try the fit as it is.
	const plainTrials = 2
	if d.trial < plainTrials && !g.multimodal() {
		d.exact = slices.Clone(d.exact)
		for k, was := range before {
			d.exact[k] = d.exact[k] || d.settled[k] && !was
		}
	}
	return g.setSizes(d)
}

// fitExponentials gives its size to each exponential that stands for a scale, such as exp(s), unless that is near 1.
func (g *guesser) fitExponentials(d *draft) error {
	if len(g.units.exponentials) == 0 {
		return nil
	}
	references, err := g.references(d)
	for k := 0; k < len(g.units.exponentials) && err == nil; k++ {
		n := g.units.exponentials[k]
		logs := g.units.logSizes(len(g.Model.Params)+k, n.Shape, false, references)
		if floats.Norm(logs, math.Inf(1)) > 1 {
			miss := symbolic.Zip(symbolic.Add, n.Tensor().Map(symbolic.Log), symbolic.Constant(n.Shape, logs).Map(symbolic.Neg))
			err = g.fit(d, g.leastSquares(miss), d.exact)
		}
	}
	return err
}

// fit moves the entries that a least-squares objective depends on towards its minimum, and settles them.
func (g *guesser) fit(d *draft, squares objective.Objective, frozen []bool) error {
	const rounding = 1e-12 // of a trip through a chart
	task := descend.Task{Problem: g.Problem, Objective: squares, Optimizer: gaussNewton, Frozen: frozen}
	trace, err := descend.Within(g.ctx, task, slices.Clone(d.theta), descend.Roughly)
	if errors.Is(err, search.ErrNoValue) {
		return nil
	}
	if err != nil {
		return err
	}
	for k, x := range trace.Theta {
		if math.Abs(x-d.theta[k]) > rounding*math.Abs(x) {
			d.theta[k], d.settled[k] = x, true
		}
	}
	return nil
}

// gaussNewton takes one step of the surveyed curvature, halved until it descends.
var gaussNewton = solve.Optimizer{Minimise: func(_ context.Context, f *solve.Function) ([]float64, error) {
	const maxHalvings = 20
	x := make([]float64, f.Dim)
	f.Evaluate(make([]float64, f.Dim), x)
	floats.Scale(-min(1, f.Reach(x)), x)
	for halvings := 0; halvings < maxHalvings && f.Evaluate(x, nil) >= 0; halvings++ {
		floats.Scale(0.5, x)
	}
	return x, nil
}}

// ontoClusters serves a mixture whose centres are formulas, such as mu - d and mu + d. Fitted one by one, they would all
// go to the mean. It returns one sum of squares that is least with each on a cluster, in a random order, or else none.
func (g *guesser) ontoClusters() []objective.Objective {
	const maxEntries = 64 // since each is written out
	hasCovariate := func(r residual) bool {
		return slices.ContainsFunc(r.centre, func(e symbolic.Expr) bool { return e.Varies })
	}
	if !g.multimodal() || slices.ContainsFunc(g.residuals, hasCovariate) {
		return nil
	}
	type entry struct {
		value             symbolic.Expr
		weight            float64
		column, component int
	}
	var entries []entry
	var features []feature
	var columns [][]float64
	var counts []int
	for _, r := range g.residuals {
		for at := range symbolic.Positions(r.Shape) {
			if len(entries) == maxEntries {
				return nil
			}
			f := r.featureAt(at)
			if !slices.Contains(features, f) {
				features, counts = append(features, f), append(counts, 0)
				columns = append(columns, f.values(g.Sample.Columns[g.Model.Data.Name]))
			}
			j := slices.Index(features, f)
			entries = append(entries, entry{entryAt(r.Tensor(), at), r.weight, j, counts[j]})
			counts[j]++
		}
	}
	if slices.Max(counts) < 2 {
		return nil
	}
	centres := stats.Clusters(columns, g.Sample.Weights(), slices.Max(counts), 1, g.random)
	g.shuffle(centres)
	misses := make([]symbolic.Tensor, len(entries))
	for k, e := range entries {
		offset := stat.Mean(columns[e.column], g.Sample.Weights()) - centres[e.component][e.column]
		misses[k] = symbolic.Scalar(symbolic.Sub(e.value, symbolic.Num(e.weight*offset)))
	}
	return []objective.Objective{g.leastSquares(symbolic.List(misses...))}
}
