// Package sparse minimises quadratics, alone or with the kinks of a penalty.
//
// The objective of a linear family is a quadratic whose matrix is a sum of small blocks, one for each coordinate
// of the data. Positions that only one block holds are eliminated exactly, which solves a small model outright,
// and conjugate gradients find the rest. A quadratic plus kinks is minimised by coordinate descent, which gives
// exact zeros, and any other objective plus kinks by a series of such problems (the proximal Newton method).
package sparse

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/float"
	"msd/internal/penalty"
	"msd/internal/search"
	"msd/internal/transform"
	"msd/runtime/objective"
)

// Tolerances. Coordinate descent ends when a sweep moves θ by this share of its size. A minimum
// is checked to be the only one just if it is found Exactly.
const (
	Exactly = 1e-12
	Closely = 1e-6 // enough to compare the steps of a path
)

// A Quadratic is a linear family's objective, prepared for penalties that hold the same positions.
type Quadratic struct {
	problem   *objective.Problem
	objective objective.Linear
	reduced   *reduction
	slope     []float64 // at 0
	held      []bool
	descent   *descent // made on first use
}

// NewQuadratic sums the objective, and eliminates what it can of the positions that no kink holds.
func NewQuadratic(ctx context.Context, p *objective.Problem, obj objective.Linear, kinks *penalty.Kinks) (*Quadratic, error) {
	sums, err := obj.Quadratic(ctx)
	if err != nil {
		return nil, err
	}
	m := newMatrix(sums)
	if !float.Finite(floats.Sum(m.diagonal) + floats.Sum(sums.Linear) + sums.Constant) {
		return nil, search.ErrNoValue
	}
	reduced, err := reduce(ctx, m, kinks.Holds)
	return &Quadratic{problem: p, objective: obj, reduced: reduced, slope: sums.Linear, held: kinks.Held()}, err
}

// Serves reports whether the quadratic was prepared for kinks on the same positions.
func (q *Quadratic) Serves(kinks *penalty.Kinks) bool { return slices.Equal(q.held, kinks.Held()) }

// ClosedForm solves 2Aθ + v = 0. The objective's own gradient has digits that A and v
// have lost, so the solution is refined by Newton's steps on that, for as long as they gain.
func (q *Quadratic) ClosedForm(ctx context.Context) (*search.Trace, error) {
	const (
		tolerance, maxSteps = 1e-12, 20_000 // of conjugate gradients
		glimpse             = 20            // steps, where there may be no solution to converge to, or only rounding to chase
		refinements         = 3
		solved              = 1e-22 // a decrement, as a share of the first, that the tolerance explains
	)
	inverse, err := q.reduced.inverse(ctx)
	if err != nil {
		return nil, err
	}
	s, steps := system{matrix: q.reduced.matrix, free: q.reduced.kept, inverse: inverse}, maxSteps
	var stop breakdown
	if inverse == nil || !q.reduced.covered() {
		stop = s.probe(ctx)
	}
	if stop.kind != search.None {
		steps = glimpse
	}
	theta, gradient := make([]float64, len(q.slope)), slices.Clone(q.slope)
	first, value := q.decrement(s, gradient), 0.0
	for round := range 1 + refinements {
		step, failed := s.conjugateGradients(ctx, q.reduced.narrow(gradient), tolerance, steps)
		q.reduced.widen(step, gradient)
		floats.AddScaled(theta, -0.5, step)
		if round == 0 && stop.kind == search.None {
			stop = failed
		}
		if value, err = q.objective.Evaluate(ctx, theta, gradient); err != nil {
			return nil, err
		}
		if stop.kind != search.None || failed.kind != search.None || !(q.decrement(s, gradient) > solved*first) {
			break
		}
		steps = glimpse
	}
	return q.conclude(ctx, theta, value, &penalty.Kinks{}, stop)
}

// decrement returns about gᵀA⁻¹g, by the preconditioner.
func (q *Quadratic) decrement(s system, gradient []float64) float64 {
	step := make([]float64, len(gradient))
	s.precondition(step, q.reduced.narrow(gradient))
	q.reduced.widen(step, gradient)
	return math.Abs(floats.Dot(step, gradient))
}

// CoordinateDescent minimises the quadratic plus kinks, from a guess or else from 0.
func (q *Quadratic) CoordinateDescent(ctx context.Context, kinks *penalty.Kinks, guess []float64, tolerance float64) (*search.Trace, error) {
	if q.descent == nil {
		q.descent = newDescent(q.reduced)
	}
	origin := make([]float64, len(q.slope))
	if guess == nil {
		guess = origin
	}
	theta, stop, err := q.descent.minimise(ctx, kinks, origin, q.slope, guess, tolerance)
	if err != nil {
		return q.reached(ctx, theta, kinks), err
	}
	if stop.kind == search.None && tolerance == Exactly {
		stop = q.descent.examine(ctx, q.objective.Traits().Unbiased)
	}
	value, err := q.objective.Evaluate(ctx, theta, nil)
	if err != nil {
		return nil, err
	}
	return q.conclude(ctx, theta, value, kinks, stop)
}

// reached returns the trace of a descent whose context has ended, or nil if its point is of no use.
func (q *Quadratic) reached(ctx context.Context, theta []float64, kinks *penalty.Kinks) *search.Trace {
	value, err := q.objective.Evaluate(context.WithoutCancel(ctx), theta, nil)
	if err != nil || !inside(q.problem, theta) {
		return nil
	}
	return &search.Trace{Theta: theta, Objective: value + kinks.Value(theta)}
}

// conclude returns the trace for the minimum of a quadratic. That is convex, so if its
// minimum lies outside the parameters' types, the best value within them is on their edge.
func (q *Quadratic) conclude(ctx context.Context, theta []float64, value float64, kinks *penalty.Kinks, stop breakdown) (*search.Trace, error) {
	trace := &search.Trace{Theta: theta, Objective: value, Stationary: true, Defect: q.reduced.defect(stop), Evaluations: 1, Passes: 1}
	err := ctx.Err()
	if err == nil && !inside(q.problem, theta) {
		start := q.problem.Start()
		trace.Theta = edge(q.problem, start, theta)
		trace.Objective, err = q.objective.Evaluate(ctx, trace.Theta, nil)
		if stop.kind == search.None {
			stopAtEdge(trace, start, trace.Theta)
		}
	}
	trace.Objective += kinks.Value(trace.Theta)
	return trace, err
}

func stopAtEdge(trace *search.Trace, inner, edge []float64) {
	trace.Defect, trace.Rounds = search.NewDefect(search.Outside), []search.Round{{Theta: inner}, {Theta: edge}}
}

func inside(p *objective.Problem, theta []float64) bool {
	return transform.Inside(p.Model.Params, p.Layout, theta)
}

// edge returns the last point within the types on the way from a point inside them to one outside.
func edge(p *objective.Problem, inner, outer []float64) []float64 {
	const bisections = 20
	for range bisections {
		middle := Between(inner, outer, 0.5)
		if inside(p, middle) {
			inner = middle
		} else {
			outer = middle
		}
	}
	return inner
}

// Between returns the point at a share of the way from one point to another. A share of 1 gives the second exactly.
func Between(from, to []float64, share float64) []float64 {
	point := slices.Clone(to)
	for k := range point {
		point[k] += (1 - share) * (from[k] - to[k])
	}
	return point
}
