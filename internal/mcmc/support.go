package mcmc

import (
	"context"
	"slices"

	"msd/codegen"
	"msd/lang"
	"msd/symbolic"
)

// Guides lead the search for modes when the model has a support. Chance would seldom put a start inside a small one,
// and a peak is often pressed against its boundary, where no width can be measured. The chains themselves never see them.
type guides struct {
	entry   *codegen.Map // the shortfall
	barrier *codegen.Map // the log-density plus a term that falls without bound towards the boundary
}

func newGuides(model *lang.Model, withInputs func(symbolic.Expr) symbolic.Expr) (g *guides, err error) {
	var barriers []symbolic.Expr
	for _, margin := range model.Margins() {
		// Far from the boundary, log log grows too slowly to outweigh a tail.
		barriers = append(barriers, margin.Map(symbolic.Log1p).Map(symbolic.Log).Sum())
	}
	data, g := model.Data, &guides{}
	if g.entry, err = compileWithGradient(data, inChart(data, withInputs(shortfall(model)))); err != nil {
		return nil, err
	}
	g.barrier, err = compileWithGradient(data, logDensityInChart(data, withInputs(symbolic.Add(append(barriers, model.LogDensity())...))))
	return g, err
}

// shortfall returns the sum of the negative margins, which rises to 0 towards the support.
func shortfall(model *lang.Model) symbolic.Expr {
	var terms []symbolic.Expr
	for _, margin := range model.Margins() {
		terms = append(terms, margin.Map(func(e symbolic.Expr) symbolic.Expr { return symbolic.Min(e, symbolic.Num(0)) }).Sum())
	}
	return symbolic.Add(terms...)
}

// guided returns p with a guide in the place of its log-density.
func (p *density) guided(guide *codegen.Map) *density {
	other := *p
	other.bound = guide.Bind(p.values)
	return &other
}

// climbInside is climb, which with a support first enters it and then keeps clear of its boundary.
func (p *density) climbInside(ctx context.Context, at *points, step block) bool {
	if p.guides == nil {
		return p.climb(ctx, at, step)
	}
	first := slices.Clone(step.Data)
	p.guided(p.guides.entry).climb(ctx, at, step)
	for k, size := range first {
		step.Data[k] = min(step.Data[k], size)
	}
	converged := p.guided(p.guides.barrier).climb(ctx, at, step)
	p.evaluate(at)
	return converged
}

// refineInside is refine, which keeps clear of the boundary of a support.
func (p *density) refineInside(m *mode) {
	if p.guides == nil {
		p.refine(m)
		return
	}
	barrier := p.guided(p.guides.barrier)
	m.logDensity = barrier.logDensityAt(m.at)
	barrier.refine(m)
	m.logDensity = p.logDensityAt(m.at)
}

func (p *density) logDensityAt(u []float64) float64 {
	at := newPoints(p.dim, 1)
	at.u.setColumn(0, u)
	p.evaluate(at)
	return at.logDensity[0]
}
