package validity

import (
	"slices"

	"msd/diag"
	"msd/lang"
	"msd/runtime/objective"
	"msd/runtime/stein"
)

// A method is an estimator as the checks see it.
type method struct {
	name string
	// conditions must hold throughout the domain, or else the estimate is biased.
	conditions []condition
	// terms is what it takes from a row: the drift, the loss, or just logp. Where that jumps, so does the objective.
	terms condition
	// ownDiffusion says that its operator has the file's diffusion, if there is one, and not the domain's.
	ownDiffusion bool
}

func methodOf(est objective.Estimator) method {
	m := method{name: est.Name, conditions: []condition{logpExists}, terms: logpExists, ownDiffusion: est.UsesDiffusion}
	if !est.Stein {
		return m
	}
	m.conditions = append(m.conditions, diffusionExists, density, diffusion)
	m.terms = drift
	if !est.UsesKernel {
		m.conditions = append(m.conditions, flux)
		m.terms = loss
	}
	return m
}

// Operator returns the Stein operator whose conditions are checked for the estimator, and whether the estimator rests on one.
func Operator(model *lang.Model, est objective.Estimator) (op stein.Operator, used bool) {
	m := methodOf(est)
	return stein.NewOperator(model, m.ownDiffusion), m.integratesByParts()
}

func (m method) needs(q condition) bool  { return slices.Contains(m.conditions, q) }
func (m method) integratesByParts() bool { return m.needs(density) }
func (m method) matchesScores() bool     { return m.terms == loss }
func (m method) usesKernel() bool        { return m.terms == drift }

// The kinds of method that a remedy may offer.
func (m method) avoidsParts() bool       { return !m.integratesByParts() }
func (m method) takesDiffusion() bool    { return m.integratesByParts() && m.ownDiffusion }
func (m method) takesAnyDiffusion() bool { return m.usesKernel() && m.ownDiffusion }

// names returns those of the registered methods of a kind.
func (c *Checker) names(kind func(method) bool) (names []string) {
	for _, m := range c.registered {
		if kind(m) {
			names = append(names, m.name)
		}
	}
	return names
}

// anyOf lists the registered methods of a kind, as in "a or b".
func (c *Checker) anyOf(kind func(method) bool) string { return diag.List("or", c.names(kind)) }

// choose lists the settings that choose a method of a kind.
func (c *Checker) choose(kind func(method) bool) *diag.Message {
	names := c.names(kind)
	if len(names) == 0 {
		return diag.Errorf("another %v", diag.Option("method"))
	}
	choices := diag.Errorf("%v", diag.Set("method", names[0]))
	for _, name := range names[1:] {
		choices = diag.Errorf("%v or %v", choices, diag.Set("method", name))
	}
	return choices
}
