// Package validity decides whether an estimator can be trusted on a model.
//
// Stein methods rest on integration by parts, which needs a density that exists and is
// continuous throughout its domain, a flux that vanishes on the boundary, and a smooth kernel.
//
// A formula can fail to be smooth only where one of its break functions, such as the argument of abs or log, is
// zero. Interval arithmetic rules out most of them (breaks.go). The zeros of the rest are sought along lines
// through the domain (roots.go) and by descent (descend.go). At each zero, values at shrinking distances tell
// a limit from a jump or a pole, whatever the units (profile.go), for each condition in turn (operator.go).
//
// The parameters are not known beforehand, so this is done at several guesses (guesses.go).
// What fails at all of them is refused; the rest is checked again at the estimate.
package validity

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/diag"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A Checker checks one estimator on one problem, whose sample may be empty. No call changes what another
// returns, but work is kept between calls, so a Checker and those made from it are not safe for concurrent use.
type Checker struct {
	*shared
	method     method
	registered []method

	sample  objective.Sample // the problem's, after TakeLimits
	moved   []movedRow       // some of the rows that TakeLimits moved
	regular codegen.Rows     // and some that it did not
}

// shared is a problem, with the work on it that serves all estimators.
type shared struct {
	problem   *objective.Problem
	model     *lang.Model
	domain    func() *domain
	guesses   []*guess
	operators map[bool]*operator // by whether the file's diffusion is used
}

// Check returns the Checker of an estimator on a problem. Its remedies name others from all.
func Check(p *objective.Problem, est objective.Estimator, all []objective.Estimator) *Checker {
	c := &Checker{method: methodOf(est), sample: p.Sample, shared: &shared{
		problem: p, model: p.Model,
		domain:    sync.OnceValue(func() *domain { return newDomain(p) }),
		guesses:   guesses(p.Model.Params),
		operators: map[bool]*operator{},
	}}
	for _, other := range all {
		c.registered = append(c.registered, methodOf(other))
	}
	return c
}

// For returns the Checker of another estimator on the same problem. The two share their work.
func (c *Checker) For(est objective.Estimator) *Checker {
	other := *c
	other.method = methodOf(est)
	return &other
}

// operator returns the model under the method's diffusion.
func (c *Checker) operator() *operator { return c.operatorWith(c.method.ownDiffusion) }

// Doubt says why the estimator is invalid, or is for some values of the parameters, where another
// may be valid. It returns "" if it knows no such reason. Before may still refuse the model itself.
func (c *Checker) Doubt() string {
	name := c.method.name
	switch {
	case !c.method.integratesByParts():
		return ""
	case c.model.Data.Space.Discrete:
		return "the data are discrete"
	case c.dropsParameters():
		return fmt.Sprintf("the diffusion depends on %s, which %s does not allow", join(parameters(c.model.Diffusion.Body)), name)
	}
	if doubt := c.doubtScore(); doubt != "" {
		return doubt
	}
	if f := c.boundary().alwaysNonzero(); f != nil {
		return fmt.Sprintf("the boundary term of %s does not vanish at %s", name, f.name)
	}
	return ""
}

// doubtScore says how the score may be too rough for score matching.
func (c *Checker) doubtScore() string {
	if !c.method.matchesScores() {
		return ""
	}
	r := c.operator()
	if f := r.possible(flux); f != nil {
		verb := f.verb()
		if r.certain(flux) == nil {
			verb += " for some parameter values"
		}
		return fmt.Sprintf("the score %s %s, which %s does not allow", verb, c.where(f), c.method.name)
	}
	if f := r.certain(loss); f.isMovingPole() {
		return fmt.Sprintf("the score's derivative blows up %s, so the objective of %s has a pole at every row", c.where(f), c.method.name)
	}
	return ""
}

func (f *fault) isMovingPole() bool {
	return f != nil && f.behaviour == blowsUp && f.root.of.Body.Parametric
}

// Before refuses an estimator that is invalid for the model whatever the parameters.
func (c *Checker) Before() (warnings []*diag.Message, err error) {
	for _, check := range []func() error{
		c.checkKind, c.checkCoarseness, c.checkSupport, c.checkExistence, c.checkPeriod, c.checkSmoothness, c.checkParameters, c.checkKernel, c.checkBoundary,
	} {
		if err := check(); err != nil {
			return nil, err
		}
	}
	return present(c.warnOfDegrees(), c.warnOfScale(), c.warnOfSteps()), nil
}

// After checks what depends on the parameters, at the estimate. With a failure, the estimate is not to be trusted.
func (c *Checker) After(theta []float64) (warnings []*diag.Message, failure error) {
	if err := c.checkRowsAt(theta); err != nil || c.model.Data.Space.Discrete {
		return nil, err
	}
	at := known(c.problem.Layout.Values(theta))
	if err := c.checkMovingEdge(at); err != nil {
		return nil, err
	}
	s := c.operator().survey(at)
	warnings = present(c.warnOfTails(at), c.warnOfRoughness(s))
	for _, q := range c.method.conditions {
		if f := s.faults[q]; f != nil {
			return warnings, c.explain(f, "at the estimate, ")
		}
	}
	if err := c.checkRepulsions(s, at); err != nil {
		return warnings, err
	}
	if err := c.checkBoundaryAt(at); err != nil {
		return warnings, err
	}
	return warnings, c.checkMoved(theta)
}

// present returns the warnings that are not nil.
func present(warnings ...*diag.Message) []*diag.Message {
	return slices.DeleteFunc(warnings, func(warning *diag.Message) bool { return warning == nil })
}

// Smoothness says how an objective fails to be smooth in the parameters.
type Smoothness struct {
	// Rough parameters move a jump or a pole in the rows' terms, or under a kernel method a cusp that is all but a jump.
	Rough []string
	// Kinked ones move a kink in the terms of score matching. The kinks then hold part of the objective's
	// curvature, which no row's Hessian shows. A kernel method multiplies them by a discrepancy that vanishes.
	Kinked []string
	// Pole says that a kernel method's score blows up at a point that moves with a parameter, as that of
	// -sqrt(abs(x - mu)) does. The U-statistic then falls without bound beside every row, where the V-statistic rises.
	Pole bool
}

// Smoothness judges the objective at theta. For a nil theta it finds what holds whatever the parameters, which leaves Kinked empty.
func (c *Checker) Smoothness(theta []float64) (found Smoothness) {
	if !c.method.integratesByParts() || c.model.Data.Space.Discrete || !c.operator().hasMovingBreak() {
		return found
	}
	r, terms := c.operator(), c.method.terms
	worst := r.certain(terms)
	if worst != nil {
		found.Rough = r.movedBy(terms)
	}
	if theta != nil {
		s := r.survey(known(c.problem.Layout.Values(theta)))
		worst = s.faults[terms]
		if len(found.Rough) == 0 {
			found.Rough = s.movedBy[terms]
		}
		if c.method.matchesScores() {
			found.Kinked = s.movedBy[lossGradient]
		} else if len(found.Rough) == 0 && s.exponent < finiteVariance {
			found.Rough = s.movedBy[loss]
		}
	}
	found.Pole = c.method.usesKernel() && worst.isMovingPole() && !worst.root.isolated
	return found
}

// Switches returns the parameters that move a switch in logp, such as abs, max or a comparison, across the rows.
// The objective may have a kink in them, even where the score has none.
func (c *Checker) Switches() []string {
	return c.movingSwitches(func(symbolic.Tensor) bool { return true })
}

// Crossed returns those of the Switches that have rows on both sides at theta. A power's test of its base has none.
func (c *Checker) Crossed(theta []float64) []string {
	const rows = 1000
	few, values := c.sample.Subsample(rows, 1).Rows, c.problem.Layout.Values(theta)
	return c.movingSwitches(func(argument symbolic.Tensor) bool {
		program, err := codegen.CompileMap(argument)
		if err != nil {
			return true
		}
		columns, _ := program.Run(context.Background(), values, few) // which fails only if it is cancelled
		return slices.ContainsFunc(columns, func(column []float64) bool { return slices.Min(column) <= 0 && slices.Max(column) >= 0 })
	})
}

func (c *Checker) movingSwitches(counts func(argument symbolic.Tensor) bool) (names []string) {
	variesByRow := func(n *symbolic.Node) bool { return n.Varies }
	for _, b := range newRanges(c.model, true).breaksWhere(variesByRow, c.model.LogP) {
		if b.isSwitch && b.Body.Parametric && counts(b.Tensor) {
			names = append(names, parameters(b.Body)...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// checkKind refuses what needs no look at the formulas' values.
func (c *Checker) checkKind() error {
	data := c.model.Data
	switch {
	case c.method.integratesByParts() && data.Space.Discrete:
		return data.Span.Errorf("%s takes derivatives in %s, which %s data do not have: use %v",
			c.method.name, data.Name, data.Space.Name, c.choose(method.avoidsParts))
	case c.dropsParameters():
		return c.model.Spans["diffusion"].Errorf("the diffusion depends on %s, and so would the term that %s drops from its objective: "+
			"use %v, or write the diffusion with consts such as median(%s) and mad(%[4]s)",
			join(parameters(c.model.Diffusion.Body)), c.method.name, c.choose(method.takesAnyDiffusion), data.Name)
	}
	return nil
}

// dropsParameters reports whether the term that score matching takes to be constant depends on the parameters.
func (c *Checker) dropsParameters() bool {
	m := c.model.Diffusion
	return c.method.matchesScores() && c.method.ownDiffusion && m != nil && m.Body.Parametric
}

// checkParameters names the parameters that the method cannot determine.
func (c *Checker) checkParameters() error {
	x := c.model.Data.Var
	seen := termsOf(c.model.LogP, func(term symbolic.Expr) bool { return term.Uses(x) })
	if c.method.integratesByParts() {
		seen = c.operator().op().Score.Body
	}
	lost := slices.DeleteFunc(slices.Clone(c.model.Params), func(p lang.Param) bool {
		return seen.Uses(p.Var) && !c.pointsAcross(p)
	})
	if c.model.Support != nil {
		lost = slices.DeleteFunc(lost, func(p lang.Param) bool { return c.model.Support.Body.Uses(p.Var) })
	}
	if len(lost) == 0 {
		return nil
	}
	names := make([]string, len(lost))
	for k, p := range lost {
		names[k] = p.Name
	}
	verb, pronoun := "drops", "it"
	if len(lost) > 1 {
		verb, pronoun = "drop", "them"
	}
	return lost[0].Span.Errorf("%s %s out of the score, the slope of logp in %s, so no data can determine %s: "+
		"logp is needed only up to a constant, so remove %[4]s or use const", join(names), verb, x.Name, pronoun)
}

// pointsAcross reports whether a parameter changes the score only across a curved
// domain, as that of a * dot(x, x) does on a sphere. Along the domain, its effect is then rounding error.
func (c *Checker) pointsAcross(p lang.Param) bool {
	if c.model.Data.Space.Adapt == nil {
		return false
	}
	const rounding = 1e-13
	op := c.operatorWith(false).op()
	op.Score = op.Score.Map(symbolic.Tangent(map[string]symbolic.Tensor{p.Name: symbolic.Constant(p.Shape, generic(p.Size()))}))
	f, testPoints := newFormula(op.X, op.Score, op.Residual()), c.domain().testPoints
	return !slices.ContainsFunc(testPoints, func(b *testPoint) bool {
		out := f.run(c.guesses[0], b, b.x)
		return !(floats.Norm(out[1], 2) < rounding*floats.Norm(out[0], 2))
	})
}

// parameters returns the names of the parameters in e.
func parameters(e symbolic.Expr) (names []string) {
	for _, v := range e.Vars {
		if v.Role == symbolic.Parameter {
			names = append(names, v.Name)
		}
	}
	return names
}

// join lists names as a sentence would.
func join(names []string) string { return diag.List("and", names) }

// describe writes "x = 2" or "x = [1, 2, 3, ...]".
func describe(v *symbolic.Var, x []float64) string {
	const shown = 6
	var entries []string
	for _, entry := range x[:min(len(x), shown)] {
		entries = append(entries, fmt.Sprintf("%.10g", entry+0))
	}
	if len(v.Shape) == 0 {
		return v.Name + " = " + entries[0]
	}
	if len(x) > shown {
		entries = append(entries, "...")
	}
	return v.Name + " = [" + strings.Join(entries, ", ") + "]"
}

// entryName writes "x" or "x[2]" for the k-th coordinate.
func entryName(v *symbolic.Var, k int) string {
	if len(v.Shape) == 0 {
		return v.Name
	}
	return fmt.Sprintf("%s[%d]", v.Name, k+1)
}
