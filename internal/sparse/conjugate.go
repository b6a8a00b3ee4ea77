package sparse

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/runtime/solve"
)

// A snag is why a quadratic problem has no single minimum. The zero snag is none.
type snag struct {
	cause     solve.Cause
	direction []float64 // in which the trouble lies, if that is known
}

// A system is (A + diag(extra)) x = b, among the free positions.
type system struct {
	*matrix
	free    []bool
	extra   []float64 // may be nil
	inverse *matrix   // the preconditioner, or nil for the diagonal
}

func (s system) precondition(z, r []float64) {
	if s.inverse != nil {
		s.inverse.mul(z, r)
	}
	for k, free := range s.free {
		switch {
		case !free:
			z[k] = 0
		case s.inverse != nil:
		case s.extra != nil:
			z[k] = r[k] / (max(s.diagonal[k], flat*s.unit[k]) + s.extra[k])
		case s.diagonal[k] > flat*s.unit[k]:
			z[k] = r[k] / s.diagonal[k]
		default:
			z[k] = r[k] / s.unit[k]
		}
	}
}

// conjugateGradients shrinks the residual by the tolerance. It stops short at a direction
// without upward curvature, after limit steps, and on cancellation, which the caller must check.
func (s system) conjugateGradients(ctx context.Context, b []float64, tolerance float64, limit int) ([]float64, snag) {
	x, residual, z, image := make([]float64, len(b)), slices.Clone(b), make([]float64, len(b)), make([]float64, len(b))
	s.precondition(z, residual)
	direction, left := slices.Clone(z), floats.Dot(residual, z)
	for target := tolerance * tolerance * left; !(left <= target); limit-- {
		if limit == 0 || ctx.Err() != nil {
			return x, snag{cause: solve.Stalled}
		}
		s.mul(image, direction)
		for k, extra := range s.extra {
			image[k] += extra * direction[k]
		}
		curvature := floats.Dot(direction, image)
		if cause := s.bend(direction, curvature); cause != "" {
			return x, snag{cause, direction}
		}
		floats.AddScaled(x, left/curvature, direction)
		floats.AddScaled(residual, -left/curvature, image)
		s.precondition(z, residual)
		before := left
		left = floats.Dot(residual, z)
		floats.AddScaledTo(direction, z, left/before, direction)
	}
	return x, snag{}
}

// bend judges the curvature vᵀAv along v.
func (m *matrix) bend(v []float64, curvature float64) solve.Cause {
	switch noise := flat * m.size(v); {
	case curvature > noise:
		return ""
	case curvature < -noise:
		return solve.Saddle
	}
	return solve.Unidentified
}

// nullPart looks for a direction without upward curvature in v, by taking away all that A can see of it.
func (s system) nullPart(ctx context.Context, v []float64, limit int) snag {
	image := make([]float64, len(v))
	s.mul(image, v)
	seen, stop := s.conjugateGradients(ctx, image, 1e-10, limit)
	if stop.cause == solve.Saddle {
		return stop
	}
	rest := floats.SubTo(seen, v, seen)
	s.mul(image, rest)
	if cause := s.bend(rest, floats.Dot(rest, image)); cause != "" && s.size(rest) > 1e-14*s.size(v) {
		return snag{cause, rest}
	}
	return snag{}
}

// probe looks for a singular or indefinite matrix, from a random vector, which has a part in every direction.
func (s system) probe(ctx context.Context, limit int) snag {
	random, v := rand.New(rand.NewPCG(1, 2)), make([]float64, len(s.free))
	for k, free := range s.free {
		if free {
			v[k] = random.NormFloat64() / math.Sqrt(s.unit[k])
		}
	}
	return s.nullPart(ctx, v, limit)
}

// solve returns the x with A x = b, to full accuracy.
func (r *reduction) solve(ctx context.Context, b []float64) ([]float64, snag, error) {
	const tolerance, limit, glimpse = 1e-12, 20_000, 20
	inverse, err := r.inverse(ctx)
	if err != nil {
		return nil, snag{}, err
	}
	s, steps := system{matrix: r.matrix, free: r.kept, inverse: inverse}, limit
	var trouble snag
	if inverse == nil || !r.covered() {
		if trouble = s.probe(ctx, limit/10); trouble.cause != "" {
			steps = glimpse // there may be no solution to converge to
		}
	}
	x, stop := s.conjugateGradients(ctx, r.narrow(b), tolerance, steps)
	if r.widen(x, b); trouble.cause == "" {
		trouble = stop
	}
	return x, trouble, ctx.Err()
}

// covered reports whether A is just its blocks, and they hold every position: it is then positive definite if they are.
func (r *reduction) covered() bool {
	for k, count := range r.memberships() {
		if r.kept[k] && (count == 0 || r.ridge[k] != 0) {
			return false
		}
	}
	return true
}
