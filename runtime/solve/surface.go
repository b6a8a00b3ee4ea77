package solve

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/float"
	"msd/runtime/objective"
)

// Distances to a stationary point, in standard errors.
const (
	exactly = 1e-6 // where passes are cheap
	closely = 1e-3 // where they are not
	nearly  = 0.05 // enough, if rounding allows no better
	roughly = 0.5  // for a start
)

// Numbers of parameters up to which each kind of curvature is worth its cost.
const (
	hessianLimit = 30
	denseLimit   = 1000
)

// A surface is the objective on some of the rows.
type surface struct {
	*search
	sample  objective.Sample
	obj     objective.Objective
	count   float64  // of observations
	whole   bool     // whether those are all there are
	silent  bool     // whether its steps stay out of the Path
	steps   int      // taken since a descent last made headway
	caution float64  // the damping of the next survey, which each round lessens
	rounds  int      // the most that a descent may take
	ruler   *guesser // which measures a staircase
	frozen  []bool   // the entries of θ that may not move, or nil

	// The guide is the objective on still fewer rows, which is enough to measure curvature.
	guide      objective.Objective
	guideRows  int
	spreadRows int // on which a large model measures its gradients' spread

	last evaluation
}

// An evaluation is the objective at one point. The value is +Inf unless it and the gradient are finite.
type evaluation struct {
	theta, gradient []float64
	value           float64
}

// enoughRows returns the size of a subsample on which a pass costs next to nothing.
func (s *search) enoughRows() int {
	if s.Estimator.UsesKernel {
		return 1000
	}
	return 2000
}

// surface returns the objective on a subsample, or on the whole sample, streamed or not.
func (s *search) surface(rows int, whole bool) *surface {
	f := &surface{search: s, sample: s.Sample, obj: s.objective, rounds: maxRounds, whole: whole || rows >= s.Sample.N && s.Sample.Stream == nil}
	if !f.whole {
		f.sample = s.Sample.Subsample(rows, s.Seed)
		f.obj = s.objective.On(f.sample)
	}
	f.count = f.sample.Count()
	if f.sample.Stream != nil {
		f.count = max(f.count, s.Count)
	}
	switch p := s.Layout.Size(); {
	case p > hessianLimit:
		f.guideOn(max(500, min(8*p/s.Model.Data.Size(), 8*denseLimit)))
	case f.sample.Stream != nil:
		f.guideOn(f.sample.N)
	case s.Estimator.UsesKernel:
		f.guideOn(s.enoughRows())
	default:
		f.guideOn(max(s.enoughRows(), f.sample.N/(8*p)))
	}
	return f
}

func (f *surface) guideOn(rows int) {
	f.guide, f.guideRows = f.obj, f.sample.N
	if 2*rows < f.sample.N || f.sample.Stream != nil {
		part := f.sample.Subsample(rows, f.Seed+1)
		f.guide, f.guideRows = f.obj.On(part), part.N
	}
}

// curvature returns the objective whose Hessian and Metric a survey uses, and whether it has all the rows.
func (f *surface) curvature() (obj objective.Objective, exact bool) {
	if f.onePass() {
		return f.obj, true
	}
	return f.guide, f.guideRows == f.sample.N && f.sample.Stream == nil
}

// widen gives the guide more rows, and reports whether there were any.
func (f *surface) widen() bool {
	if f.guideRows == f.sample.N || f.onePass() {
		return false
	}
	f.guideOn(8 * f.guideRows)
	return true
}

func (f *surface) tolerance() float64 {
	if f.onePass() || f.sample.N <= 10_000 && f.sample.Stream == nil && f.Layout.Size() <= 100 {
		return exactly
	}
	return closely * math.Sqrt(max(1, float64(f.Layout.Size())/10))
}

// evaluate remembers its last result, since a round starts where the one before ended.
func (f *surface) evaluate(theta []float64) evaluation {
	if !slices.Equal(theta, f.last.theta) {
		f.last = evaluation{theta: theta, gradient: make([]float64, len(theta))}
		f.last.value = f.value(theta, f.last.gradient)
		for k, frozen := range f.frozen {
			if frozen {
				f.last.gradient[k] = 0
			}
		}
		if !float.Finite(floats.Sum(f.last.gradient)) {
			f.last.value = math.Inf(1)
		}
	}
	return f.last
}

// value returns +Inf where the objective does not exist.
func (f *surface) value(theta, gradient []float64) float64 {
	if !f.ok(nil) || !float.Finite(floats.Sum(theta)) {
		return math.Inf(1)
	}
	f.result.Evaluations++
	if f.whole {
		f.result.Passes++
	}
	value, err := f.obj.Evaluate(f.ctx, theta, gradient)
	if !f.ok(err) || !float.Finite(value) {
		return math.Inf(1)
	}
	return value
}

// matrix calls an objective's Hessian, Metric or Spread. It returns nil on an error.
func (s *search) matrix(of func(context.Context, []float64) (*mat.SymDense, error), theta []float64) *mat.SymDense {
	if !s.ok(nil) {
		return nil
	}
	m, err := of(s.ctx, theta)
	if !s.ok(err) {
		return nil
	}
	return m
}

// scale returns an objective's Scale, or 1 where the model is so flat that it has none.
func (s *search) scale(obj objective.Objective, theta []float64) float64 {
	scale, err := obj.Scale(s.ctx, theta)
	if !s.ok(err) || !(scale > 0) || !float.Finite(scale) {
		return 1
	}
	return scale
}

func (f *surface) record(theta []float64, value float64) {
	if !f.silent {
		f.search.record(theta, value, f.sample.N)
	}
}
