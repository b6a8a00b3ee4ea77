package validity

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/float"
)

// A repulsion is a root at which the flux is not continuous, but p falls to 0 so fast that p times the flux does too.
// That product is the term that score matching drops. Each number is a power of the distance from the root.
type repulsion struct {
	root                       root
	ofBreak, ofDensity, ofFlux float64
	thin                       bool // whether the term vanishes only because the surface round the root shrinks, which ofDensity then counts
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
	if r.ofDensity+r.ofFlux <= continuous {
		r.thin = true
		r.ofDensity += float64(s.codimension(at) - 1)
	}
	return r, r.ofDensity+r.ofFlux > continuous
}

// checkRepulsions asks the data whether the dropped term vanishes, as the fitted model says that it does.
func (c *Checker) checkRepulsions(s *survey, at *guess) error {
	if !c.method.matchesScores() {
		return nil
	}
	for _, r := range s.repulsions {
		ofTerm, ofFactor := r.ofDensity+r.ofFlux, r.ofFlux
		if r.thin { // Nothing keeps the rows away, so they must show that the square of the flux's derivative has a mean.
			ofTerm, ofFactor = 0, 2*r.ofFlux-1
		}
		if ofTerm < 1-ofFactor && crowded(c.distancesFrom(r, at), ofTerm, ofFactor) { // no bias takes a fit further than that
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

// codimension returns that of a root which no parameter moves, such as 3 where two particles meet in space, and otherwise 1:
// one that moved could fall on a row. Beside the root the break is a power of a quadratic form, whose rank this is.
func (s *rootFinder) codimension(at root) int {
	const tries, independent = 5, 1e-3 // the least eigenvalue of that form on random steps, beside the largest
	if !at.isolated || at.of.Body.Parametric {
		return 1
	}
	power, random := s.powerOfBreak(at), rand.New(rand.NewPCG(at.testPoint.seed, 5))
	moves := mat.NewDense(tries, len(at.direction), nil)
	moves.Apply(func(_, k int, _ float64) float64 { return math.Abs(at.direction[k]) * random.NormFloat64() }, moves)
	form := func(i int, sign float64, j int) float64 {
		at.direction = floats.AddScaledTo(make([]float64, len(at.direction)), moves.RawRowView(i), sign, moves.RawRowView(j))
		return math.Pow(math.Abs(s.beside(at, steps[furthest])), 2/power)
	}
	gram := mat.NewSymDense(tries, nil)
	for i := range tries {
		for j := range i + 1 {
			gram.SetSym(i, j, form(i, 1, j)-form(i, -1, j))
		}
	}
	var eigen mat.EigenSym
	if !float.Finite(mat.Sum(gram)) || !eigen.Factorize(gram, false) {
		return 1
	}
	values := eigen.Values(nil)
	return max(1, floats.Count(func(value float64) bool { return value > independent*values[tries-1] }, values))
}

// powerOfBreak returns the power of the distance at which a break leaves its root.
func (s *rootFinder) powerOfBreak(at root) float64 {
	return math.Log(math.Abs(s.beside(at, steps[furthest])/s.beside(at, steps[near]))) / math.Log(steps[furthest]/steps[near])
}
