// Package sparse fits large and penalised models.
//
// The objective of a linear family is a quadratic whose matrix is a sum of small blocks, one for
// each coordinate of the data. It is solved by conjugate gradients, which need only those blocks.
//
// A penalty is split into a smooth part, which joins the objective, and kinks: absolute values
// and norms. A quadratic plus kinks is minimised by coordinate descent, which gives exact zeros;
// any other objective by a series of such problems (the proximal Newton method). Follow repeats
// this along a path of penalties, and chooses one.
package sparse

import (
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/float"
	"msd/internal/transform"
	"msd/lang"
	"msd/runtime/objective"
	"msd/runtime/solve"
	"msd/symbolic"
)

// The solvers of objectives with kinks.
const (
	CoordinateDescent = "coordinate-descent"
	ProximalNewton    = "proximal-newton"
)

// maxDense is the most parameters of a linear family that are left to a dense factorisation.
const maxDense = 500

// Coordinate descent ends when a sweep moves θ by this share of its size.
const (
	exactly = 1e-12
	closely = 1e-6 // enough to compare the steps of a path
)

// Plan returns the solver that Minimise will use, or why it will refuse.
func Plan(p *objective.Problem, obj objective.Objective, opts solve.Options) (string, error) {
	pen, err := newSplitter(p).split(p.Model)
	if err != nil {
		return "", err
	}
	f := &fitter{Problem: p, Options: opts, plain: obj}
	f.use(pen.smooth)
	return f.plan(pen)
}

// Minimise is solve.Minimise for a model of any size, with its penalty added to the objective.
func Minimise(ctx context.Context, p *objective.Problem, obj objective.Objective, opts solve.Options) (*solve.Result, error) {
	pen, err := newSplitter(p).split(p.Model)
	if err != nil {
		return nil, err
	}
	f, err := newFitter(ctx, p, obj, opts, p.Model.Penalty)
	if err != nil {
		return nil, err
	}
	result, err := f.fit(ctx, pen, nil, exactly)
	if err == nil {
		f.centring.restore(result)
	}
	return result, err
}

// A fitter minimises one objective under one penalty after another, and keeps what they share.
type fitter struct {
	*objective.Problem
	solve.Options
	plain    objective.Objective
	centring *centring // nil if the problem is in the declared parameters

	formula symbolic.Expr       // the smooth part of the latest penalty
	smooth  objective.Objective // plain plus formula

	descent *descent  // on the quadratic of smooth, or nil
	held    []bool    // the positions that it keeps for kinks
	slope   []float64 // of the quadratic at 0
}

func (f *fitter) use(formula symbolic.Expr) {
	if f.smooth == nil || !formula.Same(f.formula) {
		f.formula, f.smooth, f.descent = formula, f.plain, nil
		if !formula.Is(0) {
			f.smooth = newTerm(f.Layout, formula).addTo(f.plain)
		}
	}
}

func (f *fitter) plan(pen penalty) (string, error) {
	if pen.empty() {
		return solve.Plan(f.Problem, f.smooth, f.Options), nil
	}
	curved := slices.IndexFunc(f.Model.Params, func(p lang.Param) bool { return p.Type.Kind == lang.Sphere || p.Type.Kind == lang.Simplex })
	_, linear := f.smooth.(objective.Linear)
	const remedy = "or smooth the penalty, with sqrt(a^2 + 1e-6) for abs(a)"
	switch span := f.Model.Spans["penalty"]; {
	case f.Named || f.Batch != 0 || f.Rate != 0:
		return "", errors.New("a penalty with abs or norm has its own solver, which finds exact zeros: leave out --optimizer, --batch and --step")
	case curved >= 0:
		p := f.Model.Params[curved]
		return "", span.Errorf("abs and norm cannot be minimised beside %s, which lies on a %s: declare it as real and normalise it in logp, %s", p.Name, p.Type.Kind, remedy)
	case len(f.Rough) > 0:
		return "", span.Errorf("abs and norm cannot be minimised where the objective is a staircase, as it is in %s: use a smooth logp, %s", f.Rough[0], remedy)
	case linear:
		return CoordinateDescent, nil
	case f.Layout.Size() > maxNewton:
		return "", span.Errorf("abs and norm beyond %d parameters need a logp that is linear in them and a quadratic for the rest of the penalty: "+
			"use fewer parameters, %s", maxNewton, remedy)
	}
	return ProximalNewton, nil
}

// fit minimises the objective plus the penalty, from guess unless that is nil.
func (f *fitter) fit(ctx context.Context, pen penalty, guess []float64, tolerance float64) (result *solve.Result, err error) {
	f.use(pen.smooth)
	solver, err := f.plan(pen)
	switch {
	case err != nil:
		return nil, err
	case solver == CoordinateDescent:
		return f.descend(ctx, pen.kinks, guess, tolerance)
	case solver == ProximalNewton:
		return f.newton(ctx, pen.kinks, guess)
	case solver == solve.ClosedForm && f.Layout.Size() > maxDense && f.Batch == 0 && f.Rate == 0:
		result, err = f.closedForm(ctx)
	default:
		result, err = solve.Minimise(ctx, f.startingAt(guess), f.smooth, f.Options)
	}
	if err == nil {
		result.Objective += pen.constant
	}
	return result, err
}

// startingAt returns the problem with theta as its start, unless that is nil.
func (f *fitter) startingAt(theta []float64) *objective.Problem {
	if theta == nil {
		return f.Problem
	}
	p, model, values := *f.Problem, *f.Model, f.Layout.Values(theta)
	p.Model, model.Params = &model, slices.Clone(model.Params)
	for k, param := range model.Params {
		model.Params[k].Start, model.Params[k].HasStart = values[param.Name], true
	}
	return &p
}

func (f *fitter) start() []float64 {
	values := symbolic.Values{}
	for _, param := range f.Model.Params {
		values[param.Name] = param.Start
	}
	return f.Layout.Pack(values)
}

func (f *fitter) inside(theta []float64) bool {
	return transform.Inside(f.Model.Params, f.Layout, theta)
}

// quadratic returns the matrix of the smooth objective, which must be Linear, and its slope at 0.
func (f *fitter) quadratic(ctx context.Context) (*matrix, []float64, error) {
	q, err := f.smooth.(objective.Linear).Quadratic(ctx)
	if err != nil {
		return nil, nil, err
	}
	m, err := newMatrix(q)
	if err == nil && !float.Finite(floats.Sum(m.diagonal)+floats.Sum(q.Linear)+q.Constant) {
		err = solve.ErrNoValue
	}
	return m, q.Linear, err
}

// closedForm solves 2Aθ + v = 0.
func (f *fitter) closedForm(ctx context.Context) (*solve.Result, error) {
	m, slope, err := f.quadratic(ctx)
	if err != nil {
		return nil, err
	}
	r, err := reduce(ctx, m, func(int) bool { return false })
	if err != nil {
		return nil, err
	}
	theta, trouble, err := r.solve(ctx, floats.ScaleTo(make([]float64, len(slope)), -0.5, slope))
	if err != nil {
		return nil, err
	}
	return f.conclude(ctx, solve.ClosedForm, theta, &kinks{}, f.explain(trouble, m.unit))
}

// descend minimises a quadratic plus kinks.
func (f *fitter) descend(ctx context.Context, ks *kinks, guess []float64, tolerance float64) (*solve.Result, error) {
	if held := ks.held(); f.descent == nil || !slices.Equal(held, f.held) {
		m, slope, err := f.quadratic(ctx)
		if err != nil {
			return nil, err
		}
		r, err := reduce(ctx, m, ks.holds)
		if err != nil {
			return nil, err
		}
		f.descent, f.held, f.slope = newDescent(r), held, slope
	}
	origin := make([]float64, len(f.slope))
	if guess == nil {
		guess = origin
	}
	theta, trouble, err := f.descent.minimise(ctx, ks, origin, f.slope, guess, tolerance)
	if err != nil {
		return nil, err
	}
	if trouble.cause == "" && tolerance == exactly {
		trouble = f.descent.examine(ctx, f.unbiased())
	}
	return f.conclude(ctx, CoordinateDescent, theta, ks, f.explain(trouble, f.descent.unit))
}

// conclude returns the result for the minimum of a quadratic. That is convex, so if its
// minimum lies outside the parameters' types, the best value within them is on their edge.
func (f *fitter) conclude(ctx context.Context, solver string, theta []float64, ks *kinks, end verdict) (*solve.Result, error) {
	if !f.inside(theta) {
		if end.cause == "" {
			end = f.outside(theta)
		}
		theta = f.edge(f.start(), theta)
	}
	value, err := f.smooth.Evaluate(ctx, theta, nil)
	result := f.result(solver, theta, value+ks.value(theta), end)
	result.Evaluations, result.Passes = 1, 1
	return result, err
}

func (f *fitter) result(solver string, theta []float64, value float64, end verdict) *solve.Result {
	transform.Wrap(f.Model.Params, f.Layout, theta)
	return &solve.Result{Theta: theta, Objective: value, Solver: solver, Converged: end.cause == "", Cause: end.cause, Failure: end.words}
}

// edge returns the last point within the types on the way from a point inside them to one outside.
func (f *fitter) edge(inside, outside []float64) []float64 {
	for range 20 {
		if middle := between(inside, outside, 0.5); f.inside(middle) {
			inside = middle
		} else {
			outside = middle
		}
	}
	return inside
}

// between returns the point at a share of the way from one point to another.
func between(from, to []float64, share float64) []float64 {
	point := slices.Clone(to)
	for k := range point {
		point[k] += (1 - share) * (from[k] - to[k])
	}
	return point
}
