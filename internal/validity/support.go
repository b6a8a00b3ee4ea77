package validity

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/diag"
	"msd/lang"
	"msd/symbolic"
)

// firstOutside returns the first row that is not in the support at the given parameters, or -1.
func firstOutside(ctx context.Context, model *lang.Model, values symbolic.Values, rows codegen.Rows) (int, error) {
	program, err := codegen.CompileMap(symbolic.Scalar(model.InSupport()))
	if err != nil {
		return 0, err
	}
	inside, err := program.Run(ctx, values, rows)
	if err != nil {
		return 0, err
	}
	return slices.Index(inside[0], 0), nil
}

func describeRow(v lang.Variable, rows codegen.Rows, row int) string {
	return describe(v.Var, readRow(make([]float64, v.Size()), rows.Columns[v.Name], row))
}

// admitToSupport refuses the first row outside a fixed support.
func admitToSupport(ctx context.Context, model *lang.Model, rows codegen.Rows, place func(int) string) error {
	if model.Support == nil || model.SupportMoves() || rows.N == 0 {
		return nil
	}
	row, err := firstOutside(ctx, model, nil, rows)
	if err != nil || row < 0 {
		return err
	}
	return diag.Errorf("%s: %s is not inside the support at %v, so its density is 0: correct the row, leave it out with %v, or widen the support",
		place(row), describeRow(model.Data, rows, row), model.Spans["support"], diag.Option("where"))
}

// checkRowsAt fails if a support that moves leaves out a row at theta.
func (c *Checker) checkRowsAt(theta []float64) error {
	if !c.model.SupportMoves() || c.sample.N == 0 {
		return nil
	}
	row, err := firstOutside(context.Background(), c.model, c.problem.Layout.Values(theta), c.sample.Rows)
	if err != nil || row < 0 {
		return err
	}
	return fmt.Errorf("at the estimate, the row with %s is outside the support: give starts at which every row is inside", describeRow(c.model.Data, c.sample.Rows, row))
}

// checkSupport refuses a Stein method whose diffusion cannot be made to vanish on the boundary of the support.
func (c *Checker) checkSupport() error {
	if c.model.Support == nil || !c.method.integratesByParts() {
		return nil
	}
	span := c.model.Spans["support"]
	if c.model.SupportMoves() {
		return span.Errorf("the support depends on %s, so no fixed diffusion vanishes on its boundary and %s would be biased: use %v, which is the default",
			join(parameters(c.model.Support.Body)), c.method.name, diag.Set("method", "auto"))
	}
	if x := c.abruptEnd(); x != nil {
		return span.Errorf("the support ends near %s without falling to 0, so the diffusion cannot vanish there and %s would be biased: "+
			"write it as a continuous formula that is 0 on the boundary, such as 1 - sum(x^2), or as comparisons", describe(c.model.Data.Var, root{x: x}.rounded()), c.method.name)
	}
	return nil
}

// abruptEnd returns a point where a line leaves the support although the taper is not falling to 0, or nil.
func (c *Checker) abruptEnd() []float64 {
	const (
		// The boundary is located to 2^-bisections of the way between two points, and the taper is compared
		// at that distance and at 2^-outer. One that goes like a tenth power of the distance falls by 4 times.
		bisections, outer = 40, 20
		leastFall         = 2
	)
	g, fixed := c.domain(), known(nil)
	taper := newFormula(g.x, symbolic.Scalar(c.model.Taper))
	for _, p := range g.startingPoints() {
		line := g.line(p)
		for k, next := range outwards(len(line)) {
			in, out := line[k], line[next]
			if in == nil || out == nil || g.supports(fixed, p, in) == g.supports(fixed, p, out) {
				continue
			}
			if g.supports(fixed, p, out) {
				in, out = out, in
			}
			chord := floats.SubTo(make([]float64, len(in)), out, in)
			reached := 0.0
			for step := 1.0; step > 1.0/(1<<bisections); {
				step /= 2
				if g.supports(fixed, p, g.move(in, reached+step, chord)) {
					reached += step
				}
			}
			edge := g.move(in, reached, chord)
			atEdge := taper.run(fixed, p, edge)[0][0]
			if leastFall*atEdge > taper.run(fixed, p, g.move(in, reached-1.0/(1<<outer), chord))[0][0] && reached > 1.0/(1<<outer) {
				return edge
			}
		}
	}
	return nil
}
