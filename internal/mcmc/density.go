package mcmc

import (
	"context"
	"math"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/lang"
	"msd/symbolic"
)

// coordinates names the Row variable that holds the chains' positions.
const coordinates = "chart coordinates"

// A continuousTarget is a model on a continuous space, as a density of the chart's coordinates u.
type continuousTarget struct {
	data      lang.Variable
	logp      *codegen.Map // the log-density, then its gradient
	point     *codegen.Map // x(u)
	modeHints [][]float64  // places that the formula hints at
	backend   vector.Backend
	guides    *guides // nil unless the model has a support
}

func newContinuousTarget(data lang.Variable, logp symbolic.Expr, modeHints [][]float64) (c *continuousTarget, err error) {
	c = &continuousTarget{data: data, modeHints: modeHints}
	if c.backend, err = vector.Default(); err != nil {
		return nil, err
	}
	if c.point, err = codegen.CompileMap(data.Space.Coordinates().Point(position(data).Tensor())); err != nil {
		return nil, err
	}
	c.logp, err = compileWithGradient(data, logDensityInChart(data, logp))
	return c, err
}

// position returns the variable u.
func position(data lang.Variable) *symbolic.Var {
	return &symbolic.Var{Name: coordinates, Shape: data.Shape, Role: symbolic.Row}
}

// inChart returns a formula of x as one of u.
func inChart(data lang.Variable, e symbolic.Expr) symbolic.Expr {
	x := data.Space.Coordinates().Point(position(data).Tensor())
	return symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		if e.Op == symbolic.OpVar && e.Var.Name == data.Name {
			return x.At(e.At...)
		}
		return reflectSigmoid(r.Descend(e))
	}).Rewrite(e)
}

func logDensityInChart(data lang.Variable, logp symbolic.Expr) symbolic.Expr {
	return symbolic.Add(inChart(data, logp), data.Space.Coordinates().LogJacobian(position(data).Tensor()))
}

func compileWithGradient(data lang.Variable, e symbolic.Expr) (*codegen.Map, error) {
	return codegen.CompileMap(symbolic.Scalar(e), symbolic.Gradient(e, position(data))[0])
}

// reflectSigmoid writes c - c·sigmoid(u), the distance to an interval's upper end, as c·sigmoid(-u),
// which does not round to 0.
func reflectSigmoid(e symbolic.Expr) symbolic.Expr {
	if e.Op == symbolic.OpAdd && len(e.Args) == 1 && math.Abs(e.Offset+e.Weights[0]) <= rounding*math.Abs(e.Offset) {
		call := e.Operands()[0]
		if call.Op == symbolic.OpCall && len(call.Args) == 1 {
			u := call.Operands()[0]
			if symbolic.Sigmoid(u).Same(call) {
				return symbolic.Scale(e.Offset, symbolic.Sigmoid(symbolic.Neg(u)))
			}
		}
	}
	return e
}

func (c *continuousTarget) observe(ctx context.Context, columns [][]float64) ([][]float64, error) {
	return c.point.Run(ctx, nil, codegen.Rows{N: len(columns[0]), Columns: map[string][][]float64{coordinates: columns}})
}

// A density is a continuousTarget at fixed parameters and covariates.
type density struct {
	*continuousTarget
	values symbolic.Values
	bound  evaluator
	dim    int
	period float64 // 0 unless coordinates wrap around
}

// bounded reports whether the chart squeezes large values of a coordinate against a boundary.
func (p *density) bounded(j int) bool {
	low, high := p.data.Space.Bounds(j)
	return p.data.Space.Chart != nil || !math.IsInf(low, -1) || !math.IsInf(high, 1)
}

// wrap returns the equivalent of a coordinate, or of a difference, that is nearest to 0.
func (p *density) wrap(u float64) float64 {
	if p.period == 0 {
		return u
	}
	return u - p.period*math.RoundToEven(u/p.period)
}

// evaluate wraps the positions, and fills in the log-densities and gradients. Where the density does not exist, the log-density is -Inf.
func (p *density) evaluate(at *points) {
	if p.period > 0 {
		for k, u := range at.u.Data {
			at.u.Data[k] = p.wrap(u)
		}
	}
	p.bound.RunRange(at.input, 0, len(at.logDensity), at.output)
	ruleOutUndefined(at.logDensity)
}

// ruleOutUndefined replaces log-densities that are NaN or +Inf by -Inf.
func ruleOutUndefined(logDensities []float64) {
	for k, logDensity := range logDensities {
		if !(logDensity <= math.MaxFloat64) {
			logDensities[k] = math.Inf(-1)
		}
	}
}

// A block has a row for each coordinate and a column for each chain.
type block struct {
	vector.Matrix
	rows [][]float64
}

func newBlock(dim, n int) block {
	m := codegen.NewBlock(dim, n)
	return block{m, codegen.RowsOf(m)}
}

func (b block) column(k int) []float64 {
	column := make([]float64, len(b.rows))
	for j, row := range b.rows {
		column[j] = row[k]
	}
	return column
}

func (b block) setColumn(k int, column []float64) {
	for j, row := range b.rows {
		row[k] = column[j]
	}
}

// take copies the listed columns from another block.
func (b block) take(from block, columns []int) {
	for j, row := range b.rows {
		source := from.rows[j]
		for _, k := range columns {
			row[k] = source[k]
		}
	}
}

// squares sets out to the squared length of each column.
func (b block) squares(out []float64) {
	clear(out)
	for _, row := range b.rows {
		for k, v := range row {
			out[k] += v * v
		}
	}
}

// points are positions, with the log-density and its gradient at each.
type points struct {
	u, gradient block
	logDensity  []float64

	input  codegen.Rows
	output [][]float64
}

func newPoints(dim, n int) *points {
	at := &points{u: newBlock(dim, n), gradient: newBlock(dim, n), logDensity: make([]float64, n)}
	at.input = codegen.Rows{N: n, Columns: map[string][][]float64{coordinates: at.u.rows}}
	at.output = append([][]float64{at.logDensity}, at.gradient.rows...)
	return at
}

func (at *points) set(from *points) {
	copy(at.u.Data, from.u.Data)
	copy(at.gradient.Data, from.gradient.Data)
	copy(at.logDensity, from.logDensity)
}

// take copies the listed points from another set.
func (at *points) take(from *points, which []int) {
	at.u.take(from.u, which)
	at.gradient.take(from.gradient, which)
	for _, k := range which {
		at.logDensity[k] = from.logDensity[k]
	}
}
