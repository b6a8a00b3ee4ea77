package validity

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sync"

	"msd/runtime/stein"
	"msd/symbolic"
)

// A condition is something that must hold at every root.
type condition int

const (
	logpExists condition = iota
	diffusionExists
	density      // p is continuous
	diffusion    // m is continuous
	flux         // m mᵀs is continuous, or p times it falls to 0, as score matching needs
	drift        // mᵀs + ∇·m is continuous, or else a kernel objective may not be
	loss         // ∇·(m mᵀs) is continuous, or else a score matching objective may not be
	lossGradient // and so is its gradient, or else the rows' Hessians miss some of the objective's curvature

	conditionCount
)

// A fault is a condition that fails, and where.
type fault struct {
	condition condition
	behaviour behaviour
	root      root // without a break if the fault is at a test point
}

// An operator is the Stein operator of one diffusion, the file's or the domain's own, with what is known of it.
type operator struct {
	*shared
	useDiffusion bool
	op           func() stein.Operator
	breaks       []*breakFunc
	starts       []*testPoint    // for finding their roots
	probe        func() *formula // logp, m, the flux, the drift, the loss and its gradient, all without logp's smooth terms
	surveys      []*survey       // at the first guesses
	boundaries   map[bool]*boundary
}

func (c *shared) operatorWith(useDiffusion bool) *operator {
	model := c.model
	useDiffusion = useDiffusion && model.Diffusion != nil
	if c.operators[useDiffusion] != nil {
		return c.operators[useDiffusion]
	}
	r := &operator{shared: c, useDiffusion: useDiffusion, boundaries: map[bool]*boundary{}}
	c.operators[useDiffusion] = r
	r.op = sync.OnceValue(func() stein.Operator { return stein.NewOperator(model, useDiffusion) })

	x, bounds, roots := model.Data.Var, newRanges(model, true), []symbolic.Expr{model.LogP}
	if useDiffusion {
		roots = append(roots, model.Diffusion.Body)
	}
	if !model.SupportMoves() {
		for _, margin := range model.Margins() {
			roots = append(roots, margin.Body)
		}
	}
	r.breaks = bounds.breaksOf(x, roots...)
	if len(r.breaks) > 0 {
		r.starts = c.domain().startingPoints()
	}
	r.probe = sync.OnceValue(func() *formula {
		rough := termsOf(model.LogP, func(term symbolic.Expr) bool { return len(bounds.breaksOf(x, term)) > 0 })
		op, written := r.op(), symbolic.Scalar(symbolic.Num(1))
		op.Score = symbolic.Gradient(rough, x)[0].Vector()
		if useDiffusion {
			written = *model.Diffusion
		}
		written = written.Map(func(m symbolic.Expr) symbolic.Expr { return symbolic.Mul(model.Taper, m) })
		tensors := []symbolic.Tensor{symbolic.Scalar(rough), written, op.Flux()}
		if r.hasMovingBreak() {
			divergence := symbolic.Divergence(op.Flux(), x)
			tensors = append(tensors, op.Drift(), divergence, symbolic.Gradient(divergence.Body, x)[0])
		}
		return newFormula(x, tensors...)
	})
	return r
}

func (r *operator) hasMovingBreak() bool {
	return slices.ContainsFunc(r.breaks, func(b *breakFunc) bool { return b.Body.Parametric })
}

// A survey is what holds at one guess.
type survey struct {
	faults   [conditionCount]*fault // the first of each
	met      map[*breakFunc]bool
	movedBy  [conditionCount][]string // the parameters that move a fault of the drift, the loss or the lossGradient
	steepest root                     // where the flux is least smooth
	exponent float64                  // the flux's Hölder exponent there

	repulsions []repulsion // one for each break that has any
}

func (r *operator) survey(g *guess) *survey {
	s := &survey{exponent: math.Inf(1)}
	if len(r.breaks) == 0 {
		return s
	}
	for _, b := range r.starts[:affordable(thoroughBudget, r.probe().cost, 1, len(r.starts))] {
		if !r.domain().supports(g, b, b.x) {
			continue
		}
		out := r.probe().run(g, b, b.x)
		for k, q := range []condition{logpExists, diffusionExists} {
			if slices.ContainsFunc(out[k], math.IsNaN) {
				s.faults[q] = &fault{q, missing, root{testPoint: b, x: b.x}}
				return s
			}
		}
	}
	s.met = r.domain().findRoots(r.breaks, r.starts, g, func(finder *rootFinder, at root) {
		s.judge(finder, at, finder.profiles(r.probe(), at))
	})
	return s
}

// judge records what fails at a root, given the profiles of the probe.
func (s *survey) judge(finder *rootFinder, at root, profiles [][]profile) {
	note := func(q condition, b behaviour) {
		if b != regular && s.faults[q] == nil {
			s.faults[q] = &fault{q, b, at}
		}
	}
	ofDensity := densityBehaviour(profiles[0][0], profiles[1])
	ofDiffusion, _ := worst(profiles[1])
	switch {
	case ofDensity == missing:
		note(logpExists, missing)
		return
	case ofDiffusion == missing:
		note(diffusionExists, missing)
		return
	case !at.isolated: // integration by parts passes round a point
		note(density, ofDensity)
		note(diffusion, ofDiffusion)
	}
	ofFlux, exponent := worst(profiles[2])
	if ofFlux == jumps && finder.codimension(at) > 1 {
		ofFlux = regular // A bounded flux through a surface that shrinks to nothing.
	}
	if ofFlux != regular {
		if r, ok := finder.repels(at, profiles[0][0], profiles[2]); ok {
			ofFlux, exponent = regular, r.ofFlux+r.ofDensity/2 // p weighs the square of the flux's derivative
			if !slices.ContainsFunc(s.repulsions, func(known repulsion) bool { return known.root.of == at.of }) {
				s.repulsions = append(s.repulsions, r)
			}
		}
	}
	note(flux, ofFlux)
	if exponent < s.exponent && !at.isolated {
		s.steepest, s.exponent = at, exponent
	}
	for k, terms := range profiles[3:] {
		q := drift + condition(k)
		found, _ := worst(terms)
		if found == regular || at.isolated && (q == lossGradient || q == loss && found == jumps) { // no row crosses a point
			continue
		}
		note(q, found)
		for _, name := range parameters(at.of.Body) {
			if !slices.Contains(s.movedBy[q], name) && finder.moves(name, at) {
				s.movedBy[q] = append(s.movedBy[q], name)
			}
		}
	}
}

// roundedConstant is a step in logp, and a fraction of its change nearby, that is too small to bias anything.
const roundedConstant = 1e-3

// densityBehaviour judges p from the profiles of logp and m.
func densityBehaviour(logp profile, m []profile) behaviour {
	found := logp.behaviour()
	switch {
	case found == regular || found == missing:
		return found
	case found == jumps && logp.oscillation(closest) < roundedConstant*min(1, logp.oscillation(furthest)):
		return regular
	case logp.trend(0) < 0 && logp.trend(1) < 0:
		return regular // p falls to 0
	case logp.trend(0) <= 0 && logp.trend(1) <= 0:
		return jumps
	}
	for _, entry := range m { // a pole of p does no harm if p m falls to 0
		for side := range logp {
			logGrowth := logp[side][near] - logp[side][furthest] + math.Log(math.Abs(entry[side][near]/entry[side][furthest]))
			if logGrowth > -continuous*math.Log(zoom) {
				return blowsUp
			}
		}
	}
	return regular
}

// moves reports whether a change in the parameter takes the break's zero away from the root.
func (s *rootFinder) moves(name string, at root) bool {
	const change = 0.1 // relative, and less for each further entry so that no two cancel
	value := slices.Clone(s.guess.value(name))
	for k := range value {
		value[k] += change * cmp.Or(value[k], 1) / float64(k+1)
	}
	nearby := math.Abs(s.beside(at, 4))
	return math.Abs(at.of.formula.run(s.guess.with(name, value), at.testPoint, at.x)[0][at.entry]) > nearby
}

// all yields the surveys at the first count guesses, making each when it is first wanted.
func (r *operator) all(count int) iter.Seq[*survey] {
	return func(yield func(*survey) bool) {
		if len(r.breaks) == 0 {
			return
		}
		const costly, few = thoroughBudget / 16, 3 // a survey takes at least 16 evaluations
		if r.probe().cost > costly {
			count = few
		}
		for k, g := range r.guesses[:count] {
			if k == len(r.surveys) {
				r.surveys = append(r.surveys, r.survey(g))
			}
			if !yield(r.surveys[k]) {
				return
			}
		}
	}
}

// undefined reports whether the model does not exist at this guess, so that nothing else can be judged.
func (s *survey) undefined() bool {
	return s.faults[logpExists] != nil || s.faults[diffusionExists] != nil
}

// sees reports whether the survey can speak for the break. It cannot for a switch
// that this guess happens to put outside the domain.
func (s *survey) sees(b *breakFunc) bool { return s.met[b] || !b.isSwitch || !b.Body.Parametric }

func (s *survey) seesAll(breaks []*breakFunc) bool {
	return !slices.ContainsFunc(breaks, func(b *breakFunc) bool { return !s.sees(b) })
}

// alwaysUndefined returns a fault of existence if there is one at every guess.
func (r *operator) alwaysUndefined() (found *fault) {
	for s := range r.all(len(r.guesses)) {
		if !s.undefined() {
			return nil
		}
		for _, f := range s.faults[:density] {
			if found == nil {
				found = f
			}
		}
	}
	return found
}

// certain returns a fault of the condition if no guess is known to be free of it.
func (r *operator) certain(q condition) (found *fault) {
	var passed []*survey
	for s := range r.all(moderate) {
		switch {
		case s.undefined():
		case s.faults[q] == nil && s.seesAll(r.breaks):
			return nil
		case s.faults[q] == nil:
			passed = append(passed, s)
		case found == nil:
			found = s.faults[q]
		}
	}
	if found == nil || slices.ContainsFunc(passed, func(s *survey) bool { return s.sees(found.root.of) }) {
		return nil
	}
	return found
}

// movedBy returns the parameters that move a fault of the condition at any guess surveyed so far.
func (r *operator) movedBy(q condition) (names []string) {
	for _, s := range r.surveys {
		names = append(names, s.movedBy[q]...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// possible returns a fault of the condition at any guess that gives a proper density and diffusion.
func (r *operator) possible(q condition) *fault {
	for s := range r.all(moderate) {
		switch {
		case s.undefined() || s.faults[density] != nil || s.faults[diffusion] != nil:
		case s.faults[q] != nil:
			return s.faults[q]
		case len(s.met) == 0 && s.seesAll(r.breaks):
			return nil
		}
	}
	return nil
}
