package validity

import (
	"context"
	"fmt"
	"iter"
	"math"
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

// checkSupport refuses a boundary that no method can find, and a Stein method whose diffusion cannot be made to vanish on the boundary of the support.
func (c *Checker) checkSupport() error {
	if err := c.checkMovingEdge(c.guesses[:moderate]...); err != nil || c.model.Support == nil || !c.method.integratesByParts() {
		return err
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
	taper, fixed := newFormula(c.model.Data.Var, symbolic.Scalar(symbolic.Log(c.model.Taper))), known(nil)
	for e := range c.domain().edges(fixed) {
		if e.isAbrupt(taper, fixed) {
			return e.last
		}
	}
	return nil
}

// checkMovingEdge refuses a density that jumps to 0 on a boundary that parameters move, under every one of the guesses. The likelihood
// then rises until the boundary meets a row, and its slope there, from which the estimate and its error would come, means nothing.
func (c *Checker) checkMovingEdge(guesses ...*guess) error {
	if !c.model.SupportMoves() || c.model.Data.Space.Discrete {
		return nil
	}
	x, direction := c.model.Data.Var, map[string]symbolic.Tensor{}
	for _, p := range c.model.Params {
		direction[p.Name] = symbolic.Constant(p.Shape, generic(p.Size()))
	}
	var speeds []symbolic.Tensor
	for _, margin := range c.model.Margins() {
		speeds = append(speeds, margin.Map(symbolic.Tangent(direction)))
	}
	logp, margins, speed := newFormula(x, symbolic.Scalar(c.model.LogP)), newFormula(x, c.model.Margins()...), newFormula(x, speeds...)
	jumps := false
	for _, at := range guesses {
		moving := slices.DeleteFunc(slices.Collect(c.domain().edges(at)), func(e edge) bool {
			nearest := floats.MinIdx(slices.Concat(margins.run(at, e.from, e.last)...))
			return slices.Concat(speed.run(at, e.from, e.last)...)[nearest] == 0
		})
		if len(moving) > 0 && !slices.ContainsFunc(moving, func(e edge) bool { return e.isAbrupt(logp, at) }) {
			return nil
		}
		jumps = jumps || len(moving) > 0
	}
	if !jumps {
		return nil
	}
	return c.model.Spans["support"].Errorf("the density does not fall to 0 at an end of the support that depends on %s, so the best fit has that end "+
		"on the most extreme row, where standard errors do not hold: fix the end with a const, such as a little under min(%s) or over max(%[2]s)",
		join(parameters(c.model.Support.Body)), x.Name)
}

// An edge is where the line through a test point leaves the support.
type edge struct {
	from       *testPoint
	last, near []float64 // inside it, a million times closer and farther
}

// isAbrupt reports whether a function, given by its logarithm, fails to fall to 0 at the edge.
func (e edge) isAbrupt(logarithm *formula, at *guess) bool {
	const leastFall = math.Ln2 // A tenth power of the distance falls twice as much.
	last := logarithm.run(at, e.from, e.last)[0][0]
	return last+leastFall > logarithm.run(at, e.from, e.near)[0][0]
}

// edges finds them by bisection.
func (d *domain) edges(at *guess) iter.Seq[edge] {
	const precision, near = 1.0 / (1 << 40), 1.0 / (1 << 20) // shares of the way between two points of a line
	return func(yield func(edge) bool) {
		for _, p := range d.startingPoints() {
			line := d.line(p)
			for k, next := range outwards(len(line)) {
				in, out := line[k], line[next]
				if in == nil || out == nil || d.supports(at, p, in) == d.supports(at, p, out) {
					continue
				}
				if d.supports(at, p, out) {
					in, out = out, in
				}
				chord, reached := floats.SubTo(make([]float64, len(in)), out, in), 0.0
				for step := 0.5; step >= precision; step /= 2 {
					if d.supports(at, p, d.move(in, reached+step, chord)) {
						reached += step
					}
				}
				if reached > near && !yield(edge{p, d.move(in, reached, chord), d.move(in, reached-near, chord)}) {
					return
				}
			}
		}
	}
}
