// Package validity decides whether an estimator can be trusted on a model.
//
// Stein methods rest on integration by parts, which needs a density that exists and is
// continuous throughout its domain, a flux that vanishes on the boundary, and a smooth kernel.
//
// A formula can fail to be smooth only where one of its breaks, such as the argument of abs or
// log, is zero. Ranges rule out most breaks (breaks.go). The zeros of the rest are sought along
// lines through the domain (search.go) and by descent (descend.go). At each zero, values at
// shrinking distances tell a limit from a jump or a pole, whatever the units (profile.go).
//
// The parameters are not known beforehand, so this is done at several guesses (guess.go).
// What fails at all of them is refused; the rest is checked again at the estimate.
package validity

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A Checker checks one problem, and shares work between its methods. It is not safe for
// concurrent use. The problem's sample may be empty.
type Checker struct {
	problem *objective.Problem
	model   *lang.Model
	ground  func() *ground
	guesses []*guess
	regimes map[bool]*regime // by whether the file's diffusion is used
	moved   []movedRow       // some of the rows that TakeLimits moved
	sound   codegen.Rows     // and some that it did not
}

// New returns a Checker for the problem.
func New(p *objective.Problem) *Checker {
	return &Checker{
		problem: p, model: p.Model,
		ground:  sync.OnceValue(func() *ground { return newGround(p) }),
		guesses: guesses(p.Model.Params),
		regimes: map[bool]*regime{},
	}
}

// Findings are what the checks learn of an estimator that they do not refuse.
type Findings struct {
	Warnings []string
	Rough    []string // see Checker.Rough
}

// DefaultMethod names the method for a model that names none. The reason is empty for dsm.
func (c *Checker) DefaultMethod() (name, reason string) {
	switch {
	case c.model.Data.Space.Discrete:
		return "mpf", "the data are discrete"
	case c.model.HasKernel:
		return "dksd", "the model has a kernel"
	case c.model.Diffusion != nil && c.model.Diffusion.Body.Parametric:
		return "dksd", "the diffusion depends on " + join(parameters(c.model.Diffusion.Body)) + ", which dsm does not allow"
	}
	r := c.regime(true)
	if f := r.possible(flux); f != nil {
		verb := f.verb()
		if r.certain(flux) == nil {
			verb += " for some parameter values"
		}
		return "dksd", fmt.Sprintf("the score %s %s, which dsm does not allow", verb, c.where(f))
	}
	if f := r.certain(loss); f != nil && f.behaviour == blowsUp && f.site.brk.Body.Parametric {
		return "dksd", "the score's derivative blows up " + c.where(f) + ", so the objective of dsm has a pole at every row"
	}
	if leak := r.boundary(false).certainLeak(); leak != nil {
		return "dksd", "the boundary term of dsm does not vanish at " + leak.name
	}
	return "dsm", ""
}

// Before refuses an estimator that is invalid for the model whatever the parameters.
func (c *Checker) Before(est objective.Estimator) (Findings, error) {
	for _, check := range []func(objective.Estimator) error{
		c.checkKind, c.checkExistence, c.checkPeriod, c.checkSmoothness, c.checkParameters, c.checkKernel, c.checkBoundary,
	} {
		if err := check(est); err != nil {
			return Findings{}, err
		}
	}
	findings := Findings{Warnings: append(c.warnOfDegrees(), c.warnOfScale(est)...), Rough: c.Rough(est)}
	if matchesScores(est) && len(findings.Rough) > 0 {
		findings.Warnings = append(findings.Warnings, fmt.Sprintf("the score's derivative is not continuous at a point that moves with %s, "+
			"so %s is imprecise here: --method ksd has a continuous objective, and standard errors", join(findings.Rough), est.Name))
	}
	return findings, nil
}

// Rough returns the parameters in which the objective is not continuous: those that move a jump
// or a pole of the score for a kernel method, or of its derivative for score matching.
func (c *Checker) Rough(est objective.Estimator) []string {
	if !est.Stein || c.model.Data.Space.Discrete {
		return nil
	}
	r, q := c.regime(est.UsesDiffusion), rowCondition(est)
	if !r.hasMovingBreak() || r.certain(q) == nil {
		return nil
	}
	var names []string
	for _, s := range r.surveys {
		names = append(names, s.movers[q]...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// HasMovingPole reports whether a kernel method's score blows up at a point that moves with a parameter, as that of
// -sqrt(abs(x - mu)) does: at theta, or for a nil theta whatever the parameters. The U-statistic then falls without
// bound beside every row, where the V-statistic rises.
func (c *Checker) HasMovingPole(est objective.Estimator, theta []float64) bool {
	if !est.Stein || !est.UsesKernel || !c.regime(est.UsesDiffusion).hasMovingBreak() {
		return false
	}
	r := c.regime(est.UsesDiffusion)
	f := r.certain(drift)
	if theta != nil {
		f = r.survey(known(c.problem.Layout.Values(theta))).faults[drift]
	}
	return f != nil && f.behaviour == blowsUp && f.site.brk.Body.Parametric && !f.site.isolated
}

// Smoothness names the parameters in which an objective is not smooth at one point.
type Smoothness struct {
	// Rough ones move a jump or a pole in the rows' terms, or under a kernel method a cusp that is all but a jump.
	Rough []string
	// Kinked ones move a kink in the terms of score matching. The kinks then hold part of the objective's
	// curvature, which no row's Hessian shows. A kernel method multiplies them by a discrepancy that vanishes.
	Kinked []string
}

// SmoothnessAt judges the objective at theta.
func (c *Checker) SmoothnessAt(est objective.Estimator, theta []float64) Smoothness {
	if !est.Stein || !c.regime(est.UsesDiffusion).hasMovingBreak() {
		return Smoothness{}
	}
	s := c.regime(est.UsesDiffusion).survey(known(c.problem.Layout.Values(theta)))
	found := Smoothness{Rough: c.Rough(est)}
	if len(found.Rough) == 0 {
		found.Rough = s.movers[rowCondition(est)]
	}
	if !est.UsesKernel {
		found.Kinked = s.movers[bend]
	} else if len(found.Rough) == 0 && s.exponent < barely {
		found.Rough = s.movers[loss]
	}
	return found
}

// After checks what depends on the parameters, at the estimate. With a failure, the estimate is not to be trusted.
func (c *Checker) After(est objective.Estimator, theta []float64) (warnings []string, failure error) {
	if c.model.Data.Space.Discrete {
		return nil, nil
	}
	at, r := known(c.problem.Layout.Values(theta)), c.regime(est.UsesDiffusion)
	s := r.survey(at)
	warnings = slices.Concat(c.warnOfTails(est, at), c.warnOfRoughness(est, s))
	for _, q := range conditions(est) {
		if f := s.faults[q]; f != nil {
			return warnings, c.explain(est, f, "at the estimate, ")
		}
	}
	if est.Stein {
		if err := c.checkBoundaryAt(est, at); err != nil {
			return warnings, err
		}
	}
	return warnings, c.checkMoved(est, theta)
}

// checkKind refuses what needs no look at the formulas' values.
func (c *Checker) checkKind(est objective.Estimator) error {
	data, m := c.model.Data, c.model.Diffusion
	switch {
	case est.Stein && data.Space.Discrete:
		return data.Span.Errorf("%s takes derivatives in %s, which %s data do not have: use --method mpf or --method cd",
			est.Name, data.Name, data.Space.Name)
	case matchesScores(est) && est.UsesDiffusion && m != nil && m.Body.Parametric:
		return c.model.Spans["diffusion"].Errorf("the diffusion depends on %s, and so would the term that %s drops from its objective: "+
			"use --method dksd, or write the diffusion with consts such as median(%s) and mad(%[3]s)",
			join(parameters(m.Body)), est.Name, data.Name)
	}
	return nil
}

// checkParameters names the parameters on which the method has no hold.
func (c *Checker) checkParameters(est objective.Estimator) error {
	x := c.model.Data.Var
	seen := termsOf(c.model.LogP, func(term symbolic.Expr) bool { return term.Uses(x) })
	if est.Stein {
		seen = c.regime(est.UsesDiffusion).op().Score.Body
	}
	lost := slices.DeleteFunc(slices.Clone(c.model.Params), func(p lang.Param) bool {
		return seen.Uses(p.Var) && !c.pointsAcross(est, p)
	})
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
// domain, as that of a * dot(x, x) does on a sphere. Its hold is then rounding error.
func (c *Checker) pointsAcross(est objective.Estimator, p lang.Param) bool {
	if !est.Stein || c.model.Data.Space.Adapt == nil {
		return false
	}
	op := c.regime(false).op()
	op.Score = op.Score.Map(symbolic.Tangent(map[string]symbolic.Tensor{p.Name: symbolic.Constant(p.Shape, generic(p.Size()))}))
	f, bases := newFormula(op.X, op.Score, op.Residual()), c.ground().bases
	return !slices.ContainsFunc(bases, func(b *base) bool {
		out := f.run(c.guesses[0], b, b.x)
		return !(floats.Norm(out[1], 2) < 1e-13*floats.Norm(out[0], 2))
	})
}

// rowCondition is the continuity of what the estimator takes from a row.
func rowCondition(est objective.Estimator) condition {
	if est.UsesKernel {
		return drift
	}
	return loss
}

func matchesScores(est objective.Estimator) bool { return est.Stein && !est.UsesKernel }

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
func join(names []string) string {
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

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
