package sparse

// This file gives the proximal Newton method a curvature that needs no p × p matrix.
//
// The change in the gradient over a step is the product of the Hessian with that step, and costs nothing more. BFGS's
// updates join the last few such secants to the diagonal of the metric, which gives a diagonal plus a part of low rank.
// Only a working set moves: the positions that are off their kinks, and those that would gain most by leaving them.

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/internal/factor"
	"msd/internal/penalty"
)

// memory is the number of secants that are kept.
const memory = 20

// Secants are the last few steps on one objective, each with its change in the gradient. They serve the next penalty too.
type Secants struct {
	steps, changes [][]float64
	diagonal       []float64 // about that of the metric; 0 where the objective shows no curvature
	uses, due      int       // how many steps this search has made, and after how many the diagonal is next measured
	settled        int       // the steps in a row that have gained little
}

// add keeps a step if the objective curves upwards along it. It does nothing to nil secants.
func (s *Secants) add(from, to point) {
	if s == nil {
		return
	}
	step := floats.SubTo(make([]float64, len(to.theta)), to.theta, from.theta)
	change := floats.SubTo(make([]float64, len(to.theta)), to.gradient, from.gradient)
	if floats.Dot(step, change) > 0 {
		first := max(0, len(s.steps)+1-memory)
		s.steps, s.changes = append(s.steps[first:], step), append(s.changes[first:], change)
	}
}

// forget reports whether there were any steps to forget.
func (s *Secants) forget() bool {
	if s == nil || len(s.steps) == 0 {
		return false
	}
	s.steps, s.changes = nil, nil
	return true
}

// settles takes whether a step's gain is small, and reports whether enough in a row have been. One alone may only have missed a valley.
func (s *Secants) settles(small bool) bool {
	const enough = 3
	s.settled++
	if !small {
		s.settled = 0
	}
	return s.settled >= enough
}

// secantTarget minimises the kinks plus the secants' quadratic model, among the working set.
func (n *newton) secantTarget(ctx context.Context, at point) (_ []float64, err error) {
	const (
		firstUses, growth = 8, 4 // after which the diagonal is measured again, and the factor by which they then grow
		precision         = 0.02 // of the target, as a share of a step
	)
	s := n.secants
	if s.uses == s.due {
		s.due = max(firstUses, growth*s.uses)
		if s.diagonal, err = Diagonal(ctx, n.smooth, n.Sample, at.theta); err != nil {
			return nil, err
		}
	}
	s.uses++
	diagonal := positive(s.diagonal)
	working, pull := n.workingSet(at, diagonal)
	target := slices.Clone(at.theta)
	if pull == 0 {
		return target, nil
	}
	m, origin := s.model(working, subset(diagonal, working)), subset(at.theta, working)
	d := newDescent(&reduction{matrix: m, kept: slices.Repeat([]bool{true}, len(working))})
	tolerance := precision * math.Sqrt(pull/(pull+m.size(origin)))
	moved, _, err := d.minimise(ctx, n.Among(working), origin, subset(at.gradient, working), origin, tolerance)
	for j, k := range working {
		target[k] = moved[j]
	}
	return target, err
}

func subset(x []float64, positions []int) []float64 {
	some := make([]float64, len(positions))
	for j, k := range positions {
		some[j] = x[k]
	}
	return some
}

// positive returns a diagonal with the mean in place of each entry that is unknown.
func positive(diagonal []float64) []float64 {
	known, mean := slices.Clone(diagonal), floats.Sum(diagonal)/float64(len(diagonal))
	for k, x := range known {
		if !(x > 0) {
			known[k] = cmp.Or(mean, 1)
		}
	}
	return known
}

// workingSet returns the positions that may move, in order, and what they would gain if the diagonal were all the curvature.
// A position enters only if it would gain much more than the free ones do, and no more enter than are free already.
// Otherwise the errors of a few entries would pull in all that are correlated with them, only to let them go again.
func (n *newton) workingSet(at point, diagonal []float64) (working []int, pull float64) {
	const leastEntering, lead = 100, 3
	gains := n.gains(at, diagonal)
	pinned, free, gained := n.Pinned(at.theta), 0, 0.0
	for k, gain := range gains {
		if !pinned[k] {
			free, gained = free+1, gained+gain
		}
	}
	least := max(math.SmallestNonzeroFloat64, lead*gained/float64(max(1, free)))
	var waiting []float64
	for k, gain := range gains {
		if pinned[k] && gain >= least {
			waiting = append(waiting, gain)
		}
	}
	entering := max(leastEntering, free)
	if len(waiting) > entering {
		slices.Sort(waiting)
		least = waiting[len(waiting)-entering]
	}
	moves := make([]bool, len(gains))
	for k, gain := range gains {
		moves[k] = !pinned[k] || gain >= least
	}
	for _, step := range n.secants.steps {
		for k, x := range step {
			moves[k] = moves[k] || x != 0
		}
	}
	for _, g := range n.Groups {
		whole := slices.ContainsFunc(g.Index, func(k int) bool { return moves[k] })
		for _, k := range g.Index {
			moves[k] = whole
		}
	}
	for k, gain := range gains {
		if moves[k] {
			working, pull = append(working, k), pull+gain
		}
	}
	return working, pull
}

// gains returns the squared length of each position's move, under a diagonal curvature.
func (n *newton) gains(at point, diagonal []float64) []float64 {
	next := make([]float64, len(diagonal))
	for k, x := range at.theta {
		next[k] = penalty.Shrink(n.At[k], x, at.gradient[k], diagonal[k])
	}
	for _, g := range n.Groups {
		pull := make([]float64, len(g.Index))
		for j, k := range g.Index {
			pull[j] = 2 * diagonal[k] * next[k]
		}
		g.Shrink(pull, subset(diagonal, g.Index))
		for j, k := range g.Index {
			next[k] = pull[j]
		}
	}
	for k, x := range at.theta {
		next[k] = diagonal[k] * (next[k] - x) * (next[k] - x)
	}
	return next
}

// model returns half the curvature among the working set. It starts from a multiple of the diagonal that suits the last
// step, and for each step s and change y in turn takes away (As)(As)ᵀ / sᵀAs and adds y yᵀ / 2sᵀy.
func (s *Secants) model(working []int, diagonal []float64) *matrix {
	if last := len(s.steps) - 1; last >= 0 {
		step, change := s.steps[last], s.changes[last]
		squares := 0.0
		for j, k := range working {
			if step[k] != 0 {
				squares += change[k] * change[k] / diagonal[j]
			}
		}
		floats.Scale(squares/(2*floats.Dot(step, change)), diagonal)
	}
	columns := codegen.NewBlock(2*len(s.steps), len(working))
	var signs []float64
	for j := range s.steps {
		step, change := subset(s.steps[j], working), subset(s.changes[j], working)
		image := floats.MulTo(columns.Row(len(signs)), diagonal, step)
		for c, sign := range signs {
			floats.AddScaled(image, sign*floats.Dot(columns.Row(c), step), columns.Row(c))
		}
		curvature := floats.Dot(image, step)
		if curvature > 0 {
			floats.Scale(1/math.Sqrt(curvature), image)
			floats.ScaleTo(columns.Row(len(signs)+1), 1/math.Sqrt(2*floats.Dot(step, change)), change)
			signs = append(signs, -1, 1)
		}
	}
	m := &matrix{backend: factor.Backend(), ridge: diagonal, unit: diagonal, lowRank: lowRank{codegen.NewBlock(len(working), len(signs)), signs}}
	m.lowRank.factors.SetTransposed(columns.Part(0, 0, len(signs), len(working)))
	m.prepare()
	return m
}
