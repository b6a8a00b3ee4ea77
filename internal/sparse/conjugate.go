package sparse

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/search"
)

// A breakdown is why a quadratic problem has no single minimum. The zero breakdown is none.
type breakdown struct {
	kind      search.DefectKind
	direction []float64 // in which the trouble lies, if that is known
}

// defect returns a breakdown as the diagnosis reads it.
func (m *matrix) defect(stop breakdown) search.Defect {
	if stop.direction == nil {
		return search.NewDefect(stop.kind)
	}
	shares := make([]float64, len(stop.direction))
	var unread []int // the positions that the objective does not depend on at all
	for k, x := range stop.direction {
		shares[k] = x * math.Sqrt(m.unit[k])
		if x != 0 && m.diagonal[k] == 0 {
			unread = append(unread, k)
		}
	}
	if stop.kind == search.Flat && unread != nil {
		return search.Defect{Kind: search.Flat, Entries: unread, Directions: len(unread)}
	}
	return search.NewDefect(stop.kind, shares)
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
func (s system) conjugateGradients(ctx context.Context, b []float64, tolerance float64, limit int) ([]float64, breakdown) {
	x, residual, z, image := make([]float64, len(b)), slices.Clone(b), make([]float64, len(b)), make([]float64, len(b))
	s.precondition(z, residual)
	direction, left := slices.Clone(z), floats.Dot(residual, z)
	for target := tolerance * tolerance * left; !(left <= target); limit-- {
		if limit == 0 || ctx.Err() != nil {
			return x, breakdown{kind: search.Unfinished}
		}
		s.mul(image, direction)
		for k, extra := range s.extra {
			image[k] += extra * direction[k]
		}
		curvature := floats.Dot(direction, image)
		kind := s.classify(direction, curvature)
		if kind != search.None {
			return x, breakdown{kind, direction}
		}
		floats.AddScaled(x, left/curvature, direction)
		floats.AddScaled(residual, -left/curvature, image)
		s.precondition(z, residual)
		before := left
		left = floats.Dot(residual, z)
		floats.AddScaledTo(direction, z, left/before, direction)
	}
	return x, breakdown{}
}

// classify judges the curvature vᵀAv along v.
func (m *matrix) classify(v []float64, curvature float64) search.DefectKind {
	noise := flat * m.size(v)
	switch {
	case curvature > noise:
		return search.None
	case curvature < -noise:
		return search.Downward
	}
	return search.Flat
}

// probeSteps limits the iterations of a search for a defect.
const probeSteps = 1000

// nullPart looks for a direction without upward curvature in v, by taking away all that A can see of it.
func (s system) nullPart(ctx context.Context, v []float64) breakdown {
	const tolerance, leastShare = 1e-10, 1e-14 // a smaller share of v's squared size is what that tolerance leaves
	image := make([]float64, len(v))
	s.mul(image, v)
	seen, stop := s.conjugateGradients(ctx, image, tolerance, probeSteps)
	if stop.kind == search.Downward {
		return stop
	}
	rest := floats.SubTo(seen, v, seen)
	s.mul(image, rest)
	kind := s.classify(rest, floats.Dot(rest, image))
	if kind != search.None && s.size(rest) > leastShare*s.size(v) {
		return breakdown{kind, rest}
	}
	return breakdown{}
}

// probe looks for a singular or indefinite matrix, from a random vector, which has a part in every direction.
func (s system) probe(ctx context.Context) breakdown {
	random, v := rand.New(rand.NewPCG(1, 2)), make([]float64, len(s.free))
	for k, free := range s.free {
		if free {
			v[k] = random.NormFloat64() / math.Sqrt(s.unit[k])
		}
	}
	return s.nullPart(ctx, v)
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
