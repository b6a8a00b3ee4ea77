package validity

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/float"
)

// A root is a zero of one entry of a break function, with a way to approach it.
type root struct {
	of        *breakFunc
	entry     int
	testPoint *testPoint // from which it was found
	x         []float64
	direction []float64 // about one length in each coordinate
	step      float64   // the smallest multiple of direction that rounding leaves clear of the zero
	isolated  bool      // whether it is a point in a space of more dimensions, such as a zero of norm(x)
}

// Budgets count operations on entries. They keep the checks of a large model to milliseconds.
const (
	// Past thoroughBudget, a search takes only a sample of what it would otherwise visit in full.
	thoroughBudget = 60_000
	// Past searchBudget it stops.
	searchBudget = 3_000_000
)

// The size of that sample, and limits that hold within the budget too.
const (
	fewRoots        = 2 // of a break function on a line
	maxRootsOfEntry = 5 // on a line, since a periodic function has zeros without end
	maxDescents     = 4 // entries of a break function that are followed downhill
	maxLocalMinima  = 3 // of an entry on a line, that are followed downhill
)

// A rootFinder looks for the zeros of break functions, at one guess of the parameters.
// It brackets the changes of sign along a line through each starting point, and then descends to the zeros that have none.
type rootFinder struct {
	*domain
	guess *guess
	visit func(*rootFinder, root)
	met   map[*breakFunc]bool // those that were seen to vanish
	work  int
}

// findRoots calls visit at the roots that it finds, those nearest the data first. It returns the functions that have any.
func (d *domain) findRoots(breaks []*breakFunc, starts []*testPoint, g *guess, visit func(*rootFinder, root)) map[*breakFunc]bool {
	s := &rootFinder{domain: d, guess: g, visit: visit, met: map[*breakFunc]bool{}}
	for k, start := range starts {
		for _, f := range breaks {
			if s.work > searchBudget || k > 0 && s.work > thoroughBudget {
				return s.met
			}
			s.scan(f, start)
		}
	}
	return s.met
}

// run evaluates a formula, and counts the work.
func (s *rootFinder) run(f *formula, p *testPoint, x []float64) [][]float64 {
	s.work += f.cost
	return f.run(s.guess, p, x)
}

func (s *rootFinder) value(at root, x []float64) float64 {
	return s.run(at.of.formula, at.testPoint, x)[0][at.entry]
}

// beside returns the value some steps from the root.
func (s *rootFinder) beside(at root, steps float64) float64 {
	return s.value(at, s.move(at.x, steps*at.step, at.direction))
}

// scan finds the zeros of one function from one starting point.
func (s *rootFinder) scan(f *breakFunc, start *testPoint) {
	if f.formula == nil {
		f.formula, f.gradients = newFormula(s.x, f.Tensor), map[int]*formula{}
	}
	line := s.line(start)
	if f.formula.cost*len(line) > thoroughBudget {
		const bulk = 5 // the point that lies 2 units out
		middle := len(line) / 2
		line = [][]float64{line[0], line[middle-bulk], line[middle], line[middle+bulk], line[2*middle]}
	}
	values := make([][]float64, len(line))
	for k, x := range line {
		if x != nil {
			values[k] = slices.Clone(s.run(f.formula, start, x)[0])
		}
	}
	changes := s.bracketChanges(root{of: f, testPoint: start}, line, values)
	for k, entry := range spaced(f.Size(), maxDescents) {
		at := root{of: f, entry: entry, testPoint: start}
		switch {
		case k > 0 && s.work > thoroughBudget:
			return
		case len(start.x) == 1:
			s.descendFromMinima(at, line, values)
		case changes[entry] == 0:
			s.descend(at, start.x)
		}
	}
}

// bracketChanges closes in on the changes of sign along a line, and counts those of each entry.
func (s *rootFinder) bracketChanges(at root, line, values [][]float64) (changes []int) {
	changes = make([]int, at.of.Size())
	found := 0
	for k, outer := range outwards(len(line)) {
		for entry := range min(len(values[k]), len(values[outer])) {
			if !opposite(values[k][entry], values[outer][entry]) {
				continue
			}
			changes[entry]++
			if changes[entry] <= maxRootsOfEntry && (found < fewRoots || s.work < thoroughBudget) {
				found++
				at.entry = entry
				s.bracket(at, line[k], line[outer])
			}
		}
	}
	return changes
}

// outwards yields each of n points with its neighbour further from the middle, starting there.
func outwards(n int) iter.Seq2[int, int] {
	return func(yield func(k, outer int) bool) {
		for k := n / 2; k < n-1; k++ {
			if !yield(k, k+1) || !yield(n-1-k, n-2-k) {
				return
			}
		}
	}
}

func opposite(a, b float64) bool { return a < 0 && b > 0 || a > 0 && b < 0 }

// descendFromMinima descends from the first few places on the line where the function turns back short of 0.
func (s *rootFinder) descendFromMinima(at root, line, values [][]float64) {
	left := maxLocalMinima
	for k, outer := range outwards(len(line)) {
		inner := 2*k - outer
		repeated := k == len(line)/2 && outer < k
		if left == 0 || repeated || values[inner] == nil || values[k] == nil || values[outer] == nil {
			continue
		}
		here := values[k][at.entry]
		if here != 0 && values[inner][at.entry]/here > 1 && values[outer][at.entry]/here >= 1 {
			left--
			s.descend(at, line[k])
		}
	}
}

// bracket closes in on the zero between a and b, by false position with every third step a bisection.
func (s *rootFinder) bracket(at root, a, b []float64) {
	const maxSteps = 300 // a hundred bisections, which take the longest line down to rounding
	heading := floats.SubTo(make([]float64, len(a)), b, a)
	chord := slices.Clone(heading)
	fa, fb := s.value(at, a), s.value(at, b)
	for step := 0; step < maxSteps && fa != 0 && fb != 0; step++ {
		lengths, width := s.lengths(at.testPoint, a), 0.0
		for k, gap := range floats.SubTo(chord, b, a) {
			width = max(width, math.Abs(gap)/lengths[k])
		}
		margin := resolution(a, lengths) / resolvedUlps / width // a step this long crosses a zero that is all but found
		if margin >= 0.5 {
			break
		}
		t := fa / (fa - fb)
		if step%3 == 2 || !float.Finite(t) {
			t = 0.5
		}
		x := s.move(a, min(max(t, margin), 1-margin), chord)
		fx := s.value(at, x)
		if opposite(fa, fx) {
			b, fb = x, fx
		} else {
			a, fa = x, fx
		}
	}
	at.x = a
	if math.Abs(fb) < math.Abs(fa) {
		at.x = b
	}
	s.confirm(at, heading, maxWidenings)
}

const (
	// clearance is how many times larger a function must be beside a root than at it.
	clearance = 16
	// To get clear of rounding, a root's step may widen by that factor so many times, up to maxStep lengths.
	maxWidenings, maxStep = 5, 1e-3
)

// surrounded reports whether the support holds both sides of a root.
func (s *rootFinder) surrounded(at root) bool {
	if s.support == nil {
		return true
	}
	reach := steps[furthest] * at.step
	return s.supports(s.guess, at.testPoint, s.move(at.x, -reach, at.direction)) && s.supports(s.guess, at.testPoint, s.move(at.x, reach, at.direction))
}

// confirm visits a root if the function is much further from 0 on both sides of it.
// That leaves out poles, near misses and zeros by underflow.
func (s *rootFinder) confirm(at root, heading []float64, widenings int) {
	lengths, random := s.lengths(at.testPoint, at.x), rand.New(rand.NewPCG(at.testPoint.seed, 3))
	at.step, at.direction = resolution(at.x, lengths), make([]float64, len(lengths))
	for k, length := range lengths {
		at.direction[k] = math.Copysign(length*signed(random), heading[k])
	}
	centre := math.Abs(s.value(at, at.x))
	for widened := 0; widened <= widenings && at.step < maxStep; widened++ {
		before, after := s.beside(at, -steps[closest]), s.beside(at, steps[closest])
		if min(math.Abs(before), math.Abs(after)) > clearance*centre {
			if !s.surrounded(at) {
				return
			}
			at.isolated = len(at.x) > 1 && !opposite(before, after)
			s.met[at.of] = true
			s.visit(s, at)
			return
		}
		at.step *= clearance
	}
}
