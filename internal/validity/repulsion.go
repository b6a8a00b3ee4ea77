package validity

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A repulsion is a root at which the flux is not continuous, but p falls to 0 so fast that p times the flux does too.
// That product is the term that score matching drops. Each number is a power of the distance from the root.
type repulsion struct {
	root                       root
	ofBreak, ofDensity, ofFlux float64
}

// power returns the least power of the distance, over the two sides, at which the exponential of a profile goes.
func (p profile) power() float64 {
	return min(p[0][furthest]-p[0][near], p[1][furthest]-p[1][near]) / math.Log(steps[furthest]/steps[near])
}

func (p profile) logSize() profile {
	for side := range p {
		for distance, value := range p[side] {
			p[side][distance] = math.Log(math.Abs(value))
		}
	}
	return p
}

// repels reports whether p times the flux falls to 0 at a root, given the profiles of logp and of the flux.
func (s *rootFinder) repels(at root, logp profile, flux []profile) (repulsion, bool) {
	r := repulsion{root: at, ofDensity: logp.power()}
	for _, entry := range flux {
		if entry.behaviour() != regular {
			r.ofFlux = min(r.ofFlux, entry.logSize().power())
		}
	}
	r.ofBreak = s.powerOfBreak(at)
	return r, r.ofDensity+r.ofFlux > continuous
}

// checkRepulsions asks the data whether the dropped term vanishes, as the fitted model says that it does.
func (c *Checker) checkRepulsions(s *survey, at *guess) error {
	if !c.method.matchesScores() {
		return nil
	}
	for _, r := range s.repulsions {
		ofTerm := r.ofDensity + r.ofFlux
		if ofTerm < 1-r.ofFlux && crowded(c.distancesFrom(r, at), ofTerm, r.ofFlux) { // no bias takes a fit further than that
			return c.explain(&fault{flux, blowsUp, r.root}, "for data that lie as close to the pole as these, ")
		}
	}
	return nil
}

// distancesFrom returns how far some of the rows lie from the nearest zero of the break, up to a factor.
func (c *Checker) distancesFrom(r repulsion, at *guess) (distances []float64) {
	f := r.root.of.formula
	for _, row := range spaced(c.sample.N, affordable(searchBudget, f.cost, tooFewForHill, enoughForHill)) {
		values := c.sample.Row(row)
		sizes := f.run(at, &testPoint{given: values}, values[c.model.Data.Name])[0]
		sizes = slices.DeleteFunc(slices.Clone(sizes), func(size float64) bool { return size == 0 })
		if len(sizes) > 0 {
			nearest := slices.MinFunc(sizes, func(a, b float64) int { return cmp.Compare(math.Abs(a), math.Abs(b)) })
			distances = append(distances, math.Pow(math.Abs(nearest), 1/r.ofBreak))
		}
	}
	return distances
}

// isThin reports whether a root lies on a set of codimension 2 or more, as the meeting of two particles in a plane does.
// Beside it the break is a power of a quadratic form, whose rank is that codimension.
func (s *rootFinder) isThin(at root) bool {
	const tries, independent = 3, 1e-3 // the least squared sine between two steps, in that form
	power, random := s.powerOfBreak(at), rand.New(rand.NewPCG(at.testPoint.seed, 5))
	form := func(direction []float64) float64 {
		at.direction = direction
		return math.Pow(math.Abs(s.beside(at, steps[furthest])), 2/power)
	}
	u := at.direction
	for range tries {
		v := make([]float64, len(u))
		for k := range v {
			v[k] = u[k] * random.NormFloat64()
		}
		uu, vv := form(u), form(v)
		uv := (form(floats.AddTo(make([]float64, len(u)), u, v)) - uu - vv) / 2
		if 1-uv*uv/(uu*vv) > independent {
			return true
		}
	}
	return false
}

// powerOfBreak returns the power of the distance at which a break leaves its root.
func (s *rootFinder) powerOfBreak(at root) float64 {
	return math.Log(math.Abs(s.beside(at, steps[furthest])/s.beside(at, steps[near]))) / math.Log(steps[furthest]/steps[near])
}
