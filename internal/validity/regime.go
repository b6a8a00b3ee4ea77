package validity

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"msd/runtime/stein"
	"msd/symbolic"
)

// A condition is something that must hold at every site.
type condition int

const (
	logpExists condition = iota
	diffusionExists
	density   // p is continuous
	diffusion // m is continuous
	flux      // m mᵀs is continuous, as score matching needs
	drift     // mᵀs + ∇·m is continuous, or else a kernel objective may not be
	loss      // ∇·(m mᵀs) is continuous, or else a score matching objective may not be
	bend      // and so is its gradient, or else the rows' Hessians miss some of the objective's curvature

	conditionCount
)

// A fault is a condition that fails, and where.
type fault struct {
	condition condition
	behaviour behaviour
	site      site // without a break if the fault is at a base
}

// A regime is the model under one diffusion: the file's or the domain's own.
type regime struct {
	*subject
	useDiffusion bool
	op           func() stein.Operator
	field        *field
	probe        func() *formula // logp, m, the flux, the drift, the loss and its gradient, all without logp's smooth terms
	surveys      []*survey       // at the first guesses
	boundaries   map[bool]*boundary
}

func (c *subject) regime(useDiffusion bool) *regime {
	model := c.model
	useDiffusion = useDiffusion && model.Diffusion != nil
	if c.regimes[useDiffusion] != nil {
		return c.regimes[useDiffusion]
	}
	r := &regime{subject: c, useDiffusion: useDiffusion, field: &field{}, boundaries: map[bool]*boundary{}}
	c.regimes[useDiffusion] = r
	r.op = sync.OnceValue(func() stein.Operator { return stein.NewOperator(model, useDiffusion) })

	x, bounds, roots := model.Data.Var, newRanges(model, true), []symbolic.Expr{model.LogP}
	if useDiffusion {
		roots = append(roots, model.Diffusion.Body)
	}
	if r.field.breaks = bounds.breaksOf(x, roots...); len(r.field.breaks) > 0 {
		r.field.ground, r.field.bases = c.ground(), c.ground().searchBases()
	}
	r.probe = sync.OnceValue(func() *formula {
		rough := termsOf(model.LogP, func(term symbolic.Expr) bool { return len(bounds.breaksOf(x, term)) > 0 })
		op, written := r.op(), symbolic.Scalar(symbolic.Num(1))
		if op.Score = symbolic.Gradient(rough, x)[0].Vector(); useDiffusion {
			written = *model.Diffusion
		}
		tensors := []symbolic.Tensor{symbolic.Scalar(rough), written, op.Flux()}
		if r.hasMovingBreak() {
			divergence := symbolic.Divergence(op.Flux(), x)
			tensors = append(tensors, op.Drift(), divergence, symbolic.Gradient(divergence.Body, x)[0])
		}
		return newFormula(x, tensors...)
	})
	return r
}

func (r *regime) hasMovingBreak() bool {
	return slices.ContainsFunc(r.field.breaks, func(b *brk) bool { return b.Body.Parametric })
}

// A survey is what holds at one guess.
type survey struct {
	faults   [conditionCount]*fault // the first of each
	met      map[*brk]bool
	movers   [conditionCount][]string // the parameters that move a fault of the drift, the loss or the bend
	steepest site                     // where the flux is least smooth
	exponent float64                  // the flux's Hölder exponent there
}

func (r *regime) survey(g *guess) *survey {
	s := &survey{exponent: math.Inf(1)}
	if len(r.field.breaks) == 0 {
		return s
	}
	for _, b := range r.field.bases[:fits(thoroughBudget, r.probe().cost, 1, len(r.field.bases))] {
		out := r.probe().run(g, b, b.x)
		for k, q := range []condition{logpExists, diffusionExists} {
			if slices.ContainsFunc(out[k], math.IsNaN) {
				s.faults[q] = &fault{q, missing, site{base: b, x: b.x}}
				return s
			}
		}
	}
	s.met = r.field.search(g, func(search *search, at site) { s.judge(search, at, search.profiles(r.probe(), at)) })
	return s
}

// judge records what fails at a site, given the profiles of the probe.
func (s *survey) judge(search *search, at site, profiles [][]profile) {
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
	if note(flux, ofFlux); exponent < s.exponent && !at.isolated {
		s.steepest, s.exponent = at, exponent
	}
	for k, terms := range profiles[3:] {
		q := drift + condition(k)
		found, _ := worst(terms)
		if found == regular || at.isolated && (q == bend || q == loss && found == jumps) { // no row crosses a point
			continue
		}
		note(q, found)
		for _, name := range parameters(at.brk.Body) {
			if !slices.Contains(s.movers[q], name) && search.moves(name, at) {
				s.movers[q] = append(s.movers[q], name)
			}
		}
	}
}

// densityBehaviour judges p from the profiles of logp and m.
func densityBehaviour(logp profile, m []profile) behaviour {
	found := logp.behaviour()
	switch {
	case found == regular || found == missing:
		return found
	case found == jumps && logp.swing(closest) < 1e-3*min(1, logp.swing(furthest)):
		return regular // a rounded constant, too small a step to bias anything
	case logp.trend(0) < 0 && logp.trend(1) < 0:
		return regular // p falls to 0
	case logp.trend(0) <= 0 && logp.trend(1) <= 0:
		return jumps
	}
	for _, entry := range m { // a pole of p does no harm if p m falls to 0
		for side := range logp {
			if logp[side][near]-logp[side][furthest]+math.Log(math.Abs(entry[side][near]/entry[side][furthest])) > -continuous*math.Log(zoom) {
				return blowsUp
			}
		}
	}
	return regular
}

// moves reports whether a change in the parameter takes the break's zero away from the site.
func (s *search) moves(name string, at site) bool {
	value := slices.Clone(s.guess.value(name))
	for k := range value {
		value[k] += 0.1 * cmp.Or(value[k], 1) / float64(k+1)
	}
	nearby := math.Abs(s.value(at, s.move(at.x, 4*at.step, at.direction)))
	return math.Abs(at.brk.formula.run(s.guess.with(name, value), at.base, at.x)[0][at.entry]) > nearby
}

// all yields the surveys at the first count guesses, making each when it is first wanted.
func (r *regime) all(count int) func(yield func(*survey) bool) {
	return func(yield func(*survey) bool) {
		if len(r.field.breaks) == 0 {
			return
		}
		if r.probe().cost > thoroughBudget/16 {
			count = 3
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

// holed reports whether the model does not exist at this guess, so that nothing else can be judged.
func (s *survey) holed() bool { return s.faults[logpExists] != nil || s.faults[diffusionExists] != nil }

// sees reports whether the survey can speak for the break. It cannot for a switch
// that this guess happens to put outside the domain.
func (s *survey) sees(b *brk) bool { return s.met[b] || !b.sharp || !b.Body.Parametric }

func (s *survey) seesAll(breaks []*brk) bool {
	return !slices.ContainsFunc(breaks, func(b *brk) bool { return !s.sees(b) })
}

// certainHole returns a fault of existence if there is one at every guess.
func (r *regime) certainHole() (found *fault) {
	for s := range r.all(len(r.guesses)) {
		if !s.holed() {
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
func (r *regime) certain(q condition) (found *fault) {
	var passed []*survey
	for s := range r.all(moderate) {
		switch {
		case s.holed():
		case s.faults[q] == nil && s.seesAll(r.field.breaks):
			return nil
		case s.faults[q] == nil:
			passed = append(passed, s)
		case found == nil:
			found = s.faults[q]
		}
	}
	if found == nil || slices.ContainsFunc(passed, func(s *survey) bool { return s.sees(found.site.brk) }) {
		return nil
	}
	return found
}

// movers returns the parameters that move a fault of the condition at any guess surveyed so far.
func (r *regime) movers(q condition) (names []string) {
	for _, s := range r.surveys {
		names = append(names, s.movers[q]...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// possible returns a fault of the condition at any guess that gives a proper density and diffusion.
func (r *regime) possible(q condition) *fault {
	for s := range r.all(moderate) {
		switch {
		case s.holed() || s.faults[density] != nil || s.faults[diffusion] != nil:
		case s.faults[q] != nil:
			return s.faults[q]
		case len(s.met) == 0 && s.seesAll(r.field.breaks):
			return nil
		}
	}
	return nil
}
