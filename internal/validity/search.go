package validity

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/float"
)

// A field is a set of breaks on a ground.
type field struct {
	*ground
	breaks []*brk
	bases  []*base // each has one line to search
}

// A site is a zero of a break, with a way to approach it.
type site struct {
	brk       *brk
	entry     int
	base      *base
	x         []float64
	direction []float64 // about one length in each coordinate
	step      float64   // the smallest multiple of direction that rounding leaves clear of the zero
	isolated  bool      // whether it is a point in a space of more dimensions, such as a zero of norm(x)
}

// Budgets for one search, in operations on entries: past the first it looks at no more
// than two zeros of each break on one line, and past the second it stops.
const (
	thoroughBudget = 60_000
	searchBudget   = 3_000_000
)

// A search looks for a field's sites at one guess.
type search struct {
	*field
	guess *guess
	visit func(*search, site)
	met   map[*brk]bool // the breaks that were seen to vanish
	work  int
}

// search calls visit at the sites that it finds, those nearest the data first.
func (f *field) search(g *guess, visit func(*search, site)) map[*brk]bool {
	s := &search{field: f, guess: g, visit: visit, met: map[*brk]bool{}}
	for k, b := range f.bases {
		for _, brk := range f.breaks {
			if s.work > searchBudget || k > 0 && s.work > thoroughBudget {
				return s.met
			}
			s.scan(brk, b)
		}
	}
	return s.met
}

// run evaluates a formula, and counts the work.
func (s *search) run(f *formula, b *base, x []float64) [][]float64 {
	s.work += f.cost
	return f.run(s.guess, b, x)
}

func (s *search) value(at site, x []float64) float64 {
	return s.run(at.brk.formula, at.base, x)[0][at.entry]
}

// scan finds the zeros of one break: where it changes sign along b's line, and then by descent.
func (s *search) scan(brk *brk, b *base) {
	if brk.formula == nil {
		brk.formula, brk.slopes = newFormula(s.x, brk.Tensor), map[int]*formula{}
	}
	line := s.line(b)
	if brk.formula.cost*len(line) > thoroughBudget { // keep the middle and the ends
		half := len(line) / 2
		line = [][]float64{line[0], line[half-5], line[half], line[half+5], line[2*half]}
	}
	values := make([][]float64, len(line))
	for k, x := range line {
		if x != nil {
			values[k] = slices.Clone(s.run(brk.formula, b, x)[0])
		}
	}
	const perEntry = 6 // a periodic break has zeros without end
	crossings, found := make([]int, brk.Size()), 0
	for k, outer := range outwards(len(line)) {
		if values[k] == nil || values[outer] == nil {
			continue
		}
		for entry, count := range crossings {
			if !opposite(values[k][entry], values[outer][entry]) {
				continue
			}
			if crossings[entry]++; count < perEntry && (found < 2 || s.work < thoroughBudget) {
				found++
				s.cross(site{brk: brk, entry: entry, base: b}, line[k], line[outer])
			}
		}
	}
	for k, entry := range spaced(brk.Size(), 4) {
		if k > 0 && s.work > thoroughBudget {
			break
		}
		if at := (site{brk: brk, entry: entry, base: b}); len(b.x) == 1 {
			s.descendDips(at, line, values)
		} else if crossings[entry] == 0 {
			s.descend(at, b.x)
		}
	}
}

// outwards yields each of n points with its neighbour further from the middle, starting there.
func outwards(n int) func(yield func(k, outer int) bool) {
	return func(yield func(k, outer int) bool) {
		for k := n / 2; k < n-1; k++ {
			if !yield(k, k+1) || !yield(n-1-k, n-2-k) {
				return
			}
		}
	}
}

func opposite(a, b float64) bool { return a < 0 && b > 0 || a > 0 && b < 0 }

// descendDips descends from the first few places where the break turns back short of 0.
func (s *search) descendDips(at site, line, values [][]float64) {
	left := 3
	for k, outer := range outwards(len(line)) {
		inner := 2*k - outer
		if left == 0 || values[inner] == nil || values[k] == nil || values[outer] == nil || k == len(line)/2 && outer < k {
			continue
		}
		if here := values[k][at.entry]; here != 0 && values[inner][at.entry]/here > 1 && values[outer][at.entry]/here >= 1 {
			left--
			s.descend(at, line[k])
		}
	}
}

// cross closes in on the zero between a and b, by secant steps with every third a bisection.
func (s *search) cross(at site, a, b []float64) {
	heading := floats.SubTo(make([]float64, len(a)), b, a)
	chord := slices.Clone(heading)
	fa, fb := s.value(at, a), s.value(at, b)
	for iteration := 0; iteration < 300 && fa != 0 && fb != 0; iteration++ {
		lengths, width := s.lengths(at.base, a), 0.0
		for k, gap := range floats.SubTo(chord, b, a) {
			width = max(width, math.Abs(gap)/lengths[k])
		}
		margin := resolution(a, lengths) / 256 / width // a step this long crosses a zero that is all but found
		if margin >= 0.5 {
			break
		}
		t := fa / (fa - fb)
		if iteration%3 == 2 || !float.Finite(t) {
			t = 0.5
		}
		x := s.move(a, min(max(t, margin), 1-margin), chord)
		if fx := s.value(at, x); opposite(fa, fx) {
			b, fb = x, fx
		} else {
			a, fa = x, fx
		}
	}
	if at.x = a; math.Abs(fb) < math.Abs(fa) {
		at.x = b
	}
	s.confirm(at, heading, 5)
}

// confirm visits a site if the break is much further from 0 a step away on both sides. That leaves
// out poles, near misses and zeros by underflow. The step may grow so many times to get clear of rounding.
func (s *search) confirm(at site, heading []float64, growths int) {
	lengths, random := s.lengths(at.base, at.x), rand.New(rand.NewPCG(at.base.seed, 3))
	at.step, at.direction = resolution(at.x, lengths), make([]float64, len(lengths))
	for k, length := range lengths {
		at.direction[k] = math.Copysign(length*signed(random), heading[k])
	}
	centre := math.Abs(s.value(at, at.x))
	for growth := 0; growth <= growths && at.step < 1e-3; growth++ {
		before, after := s.value(at, s.move(at.x, -at.step/4, at.direction)), s.value(at, s.move(at.x, at.step/4, at.direction))
		if min(math.Abs(before), math.Abs(after)) > 16*centre {
			if growth > 0 {
				at.step = min(16*at.step, 1e-3)
			}
			if !s.growsSteadily(at) {
				return
			}
			at.isolated = len(at.x) > 1 && !opposite(before, after)
			s.met[at.brk] = true
			s.visit(s, at)
			return
		}
		at.step *= 16
	}
}

// growsSteadily reports whether the break keeps moving away from 0 over the span of a profile.
// If not, as for sin(x) where x is huge, the profile would straddle other zeros.
func (s *search) growsSteadily(at site) bool {
	for _, step := range []float64{-at.step, at.step} {
		size := func(steps float64) float64 { return math.Abs(s.value(at, s.move(at.x, steps*step, at.direction))) }
		if middle := size(zoom / 4); middle < 12*size(1) || size(zoom) < 3.5*middle {
			return false
		}
	}
	return true
}
