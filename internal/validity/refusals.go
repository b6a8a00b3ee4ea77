package validity

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"msd/symbolic"
)

func (c *Checker) checkExistence() error {
	if c.model.Data.Space.Discrete {
		return nil
	}
	if f := c.operator().alwaysUndefined(); f != nil {
		return c.explain(f, "")
	}
	return nil
}

func (c *Checker) checkSmoothness() error {
	for _, q := range c.method.conditions {
		if q < density {
			continue
		}
		if f := c.operator().certain(q); f != nil {
			return c.explain(f, "")
		}
	}
	return nil
}

// explain says what a fault is, why it matters and what to write instead.
func (c *Checker) explain(f *fault, when string) error {
	logp, m, data, where := c.model.Spans["logp"], c.model.Spans["diffusion"], c.model.Data, c.where(f)
	if f.behaviour == missing && f.root.of != nil {
		where = "on one side of " + where[len("at "):]
	}
	if !c.operator().useDiffusion { // only the taper can then be at fault
		m = c.model.Spans["support"]
	}
	switch f.condition {
	case logpExists:
		remedy := fmt.Sprintf("declare the set on which it does, as in data %s: positive or data %[1]s: interval(a, b)", data.Name)
		if f.root.of != nil && f.root.of.Body.Parametric {
			remedy = "say where it does with a support statement, which may use parameters, or give the parameters types that keep logp finite"
		}
		return logp.Errorf("%slogp does not exist %s, inside the domain %s: %s", when, where, data.Space.Name, remedy)
	case diffusionExists:
		return m.Errorf("%sthe diffusion does not exist %s, inside the domain %s: write one that does, or declare a smaller domain such as positive",
			when, where, data.Space.Name)
	case density:
		if f.behaviour == blowsUp {
			return logp.Errorf("%sthe density blows up %s, where integration by parts fails, so %s would be biased: "+
				"make logp continuous, or use %s with a diffusion that is 0 there", when, where, c.method.name, c.anyOf(method.takesAnyDiffusion))
		}
		return logp.Errorf("%slogp jumps %s, and integration by parts misses the step, so %s would all be biased: "+
			"make logp continuous, as with a sigmoid for the step", when, where, join(c.names(method.integratesByParts)))
	case diffusion:
		return m.Errorf("%sthe diffusion %s %s, where integration by parts fails, so %s would be biased: write a continuous one",
			when, f.verb(), where, c.method.name)
	default:
		return logp.Errorf("%sthe score %s %s, so %s would drop a term and be biased: "+
			"use %v, which need no second derivative", when, f.verb(), where, c.method.name, c.choose(method.usesKernel))
	}
}

func (f *fault) verb() string {
	if f.behaviour == blowsUp {
		return "blows up"
	}
	return "jumps"
}

// where names the place of a fault.
func (c *Checker) where(f *fault) string {
	at := f.root
	if at.of != nil && at.of.Body.Parametric {
		return fmt.Sprintf("at a value of %s that depends on %s", c.model.Data.Name, join(parameters(at.of.Body)))
	}
	return "at " + describe(c.model.Data.Var, at.rounded())
}

// rounded returns the root's point without the digits that the search cannot vouch for.
func (at root) rounded() []float64 {
	x := slices.Clone(at.x)
	for k := range x {
		if at.direction != nil && math.Abs(x[k]) < math.Abs(at.step*at.direction[k]) {
			x[k] = 0
		}
		if math.Abs(x[k]) < 1e6 {
			x[k], _ = strconv.ParseFloat(fmt.Sprintf("%.6g", x[k]), 64)
		}
	}
	return x
}

// checkPeriod refuses a logp or a diffusion that tells an angle from the same angle one turn on.
func (c *Checker) checkPeriod() error {
	data := c.model.Data
	if data.Space.Period == 0 {
		return nil
	}
	names, tensors := []string{"logp"}, []symbolic.Tensor{symbolic.Scalar(c.model.LogP)}
	if c.method.ownDiffusion && c.model.Diffusion != nil {
		names, tensors = append(names, "diffusion"), append(tensors, *c.model.Diffusion)
	}
	for k, t := range tensors {
		if coordinate := c.aperiodic(newFormula(data.Var, t)); coordinate >= 0 {
			return c.model.Spans[names[k]].Errorf("%s is not periodic: it changes when %s grows by %.6g, which is the same point of the domain %s: "+
				"write it with cos and sin of whole multiples of %[2]s, in radians, or declare the domain real or interval(a, b)",
				names[k], entryName(data.Var, coordinate), data.Space.Period, data.Space.Name)
		}
	}
	return nil
}

// aperiodic returns a coordinate in which f is not periodic, or else -1.
func (c *Checker) aperiodic(f *formula) int {
	const (
		partTurn         = 0.3         // no small multiple of it is a whole turn
		ofChange, ofSize = 1e-6, 1e-12 // what rounding may leave after a whole turn
	)
	g := c.domain()
	d := g.x.Size()
	for _, b := range g.testPoints[:affordable(thoroughBudget, 3*d*f.cost, 1, len(g.testPoints))] {
		change := func(k int, by float64) (difference, size float64) {
			x := slices.Clone(b.x)
			here := slices.Clone(f.run(c.guesses[0], b, x)[0])
			x[k] += by
			return floats.Distance(here, f.run(c.guesses[0], b, x)[0], 1), floats.Norm(here, 1)
		}
		for _, k := range spaced(d, affordable(searchBudget/4, 4*f.cost, 2, d)) {
			turn, size := change(k, g.space.Period)
			part, _ := change(k, partTurn*g.space.Period)
			if turn > ofChange*part+ofSize*size {
				return k
			}
		}
	}
	return -1
}
