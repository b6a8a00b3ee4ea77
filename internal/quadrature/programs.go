package quadrature

import (
	"math"
	"slices"
	"strconv"

	"msd/codegen"
	"msd/internal/mcmc"
	"msd/lang"
	"msd/symbolic"
)

const (
	// maxPoints is the most that a program takes at once: a whole ladder.
	maxPoints = 2*rungs + 8
	// maxRoots bounds the work on a formula with very many terms, such as a spline.
	maxRoots = 64
	// The line ends at realEdge, whose square is still a number, and a chart that takes logarithms at chartEdge, for the same reason.
	realEdge, chartEdge = 1e150, 300
	// lastCount ends a sum. Far beyond, a difference of two lgammas is only rounding.
	lastCount = 1e12
)

// shift is taken from the log-density, so that its exponential does not overflow.
var shift = &symbolic.Var{Name: "log-density at the peak", Role: symbolic.Row}

// programs are a model compiled at fixed parameters.
type programs struct {
	space     lang.Space
	chart     lang.Chart
	low, high float64 // the range of u
	u         *symbolic.Var
	features  []*symbolic.Var // which stand for the parts that depend on the covariates alone
	moments   int             // x; or cos x and sin x

	perRow    codegen.BoundMap // the features, then the roots as values of x, then those as values of u
	rootsInX  int
	height    codegen.BoundMap // the log-density of u, and x
	integrand codegen.BoundMap // the density of u, then its products with the moments and the statistics
}

func compile(model *lang.Model, values symbolic.Values, statistics []symbolic.Tensor) (*programs, error) {
	data := model.Data
	p := &programs{space: data.Space.Along(0), chart: data.Space.Coordinates(), low: -realEdge, high: realEdge}
	var inU func(symbolic.Expr) symbolic.Expr
	var logDensity symbolic.Expr
	if p.space.Discrete {
		p.u, p.low, p.high = &symbolic.Var{Name: "steps", Shape: data.Shape, Role: symbolic.Row}, 0, min(p.space.Levels()-1, lastCount)
		inU = symbolic.Substitution(map[string]symbolic.Tensor{data.Name: p.u.Tensor().Map(func(u symbolic.Expr) symbolic.Expr {
			return symbolic.Add(symbolic.Num(p.space.Low), symbolic.Scale(p.space.Spacing(), u))
		})})
		logDensity = inU(model.LogDensity())
	} else {
		p.u, inU, logDensity = mcmc.InChart(data, model.LogDensity())
	}
	if p.logarithmic() {
		p.low, p.high = -chartEdge, chartEdge
	}
	x := inU(data.Tensor().Sum())
	factors := []symbolic.Tensor{symbolic.Scalar(symbolic.Num(1)), symbolic.Scalar(x)}
	if p.space.Period > 0 {
		factors = slices.Repeat(factors[:1], 3) // See evaluateIntegrand.
	}
	p.moments = len(factors) - 1
	for _, t := range statistics {
		factors = append(factors, t.Map(inU))
	}

	var perRow []symbolic.Tensor
	hoist := symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		if e.Uses(p.u) {
			return r.Descend(e)
		}
		if !e.Varies {
			return e
		}
		feature := &symbolic.Var{Name: "feature " + strconv.Itoa(len(perRow)), Shape: e.Shape, Role: symbolic.Row}
		p.features, perRow = append(p.features, feature), append(perRow, e.Tensor())
		return feature.At(e.At...)
	}).Rewrite
	height := hoist(logDensity)
	density := symbolic.Exp(symbolic.Sub(height, shift.At()))
	for k, t := range factors {
		factors[k] = t.Map(func(e symbolic.Expr) symbolic.Expr { // Where the density is 0 or does not exist, a statistic need not exist.
			return symbolic.Where(symbolic.Less(symbolic.Num(0), density), symbolic.Mul(density, hoist(e)), symbolic.Num(0))
		})
	}

	formulas := []symbolic.Expr{model.LogP}
	for _, margin := range model.Margins() {
		formulas = append(formulas, margin.Body)
	}
	for _, root := range roots(data.Var, formulas...) {
		perRow, p.rootsInX = append(perRow, root), p.rootsInX+root.Size()
	}
	if p.logarithmic() {
		perRow = append(perRow, roots(p.u, inU(model.LogP))...)
	}
	perRow = append(perRow, symbolic.Scalar(symbolic.Num(math.NaN()))) // no root, but a program needs an output

	for bound, outputs := range map[*codegen.BoundMap][]symbolic.Tensor{
		&p.perRow: perRow, &p.height: {symbolic.Scalar(height), symbolic.Scalar(x)}, &p.integrand: factors,
	} {
		program, err := codegen.CompileMap(outputs...)
		if err != nil {
			return nil, err
		}
		*bound = program.Bind(values)
	}
	return p, nil
}

// logarithmic reports whether u is the logarithm of a distance from an end, or of a ratio of two.
func (p *programs) logarithmic() bool { return !p.space.Discrete && p.space.HasFaces() }

// roots returns -a / b for each sum a + b·x within the formulas.
func roots(x *symbolic.Var, formulas ...symbolic.Expr) (all []symbolic.Tensor) {
	count := 0
	for _, n := range symbolic.Nodes(func(n *symbolic.Node) bool { return n.Uses(x) }, formulas...) {
		sum := n.Tensor()
		if isLinearSum(sum.Body, x) && count+sum.Size() <= maxRoots {
			all = append(all, sum.Map(func(e symbolic.Expr) symbolic.Expr { return root(e, x) }))
			count += sum.Size()
		}
	}
	return all
}

func isLinearSum(e symbolic.Expr, x *symbolic.Var) bool {
	return e.Op == symbolic.OpAdd && symbolic.Degree(e, x) == 1
}

func root(linear symbolic.Expr, x *symbolic.Var) symbolic.Expr {
	return symbolic.Neg(symbolic.Div(symbolic.Substitution(filled(x, 0))(linear), symbolic.Tangent(filled(x, 1))(linear)))
}

// filled returns a value for every entry of x.
func filled(x *symbolic.Var, value float64) map[string]symbolic.Tensor {
	return map[string]symbolic.Tensor{x.Name: x.Tensor().Map(func(symbolic.Expr) symbolic.Expr { return symbolic.Num(value) })}
}

// A workspace evaluates the density of one row after another, among a few.
type workspace struct {
	*programs
	ofRows [][]float64 // what perRow gave
	roots  []float64   // of the present row, as values of u

	input                codegen.Rows
	points, shifts       []float64
	repeated             [][]float64 // the features of the present row, for each point
	heights, xs          []float64
	heightOut, integrals [][]float64
}

func (p *programs) newWorkspace(rows codegen.Rows) *workspace {
	w := &workspace{programs: p, ofRows: codegen.NewColumns(p.perRow.Width, rows.N), input: codegen.Rows{N: maxPoints, Columns: map[string][][]float64{}}}
	p.perRow.RunRange(rows, 0, rows.N, w.ofRows)
	for _, v := range append(slices.Clip(p.features), p.u, shift) {
		w.input.Columns[v.Name] = codegen.NewColumns(v.Size(), maxPoints)
	}
	for _, v := range p.features {
		w.repeated = append(w.repeated, w.input.Columns[v.Name]...)
	}
	w.points, w.shifts = w.input.Columns[p.u.Name][0], w.input.Columns[shift.Name][0]
	w.heightOut, w.integrals = codegen.NewColumns(2, maxPoints), codegen.NewColumns(p.integrand.Width, maxPoints)
	w.heights, w.xs = w.heightOut[0], w.heightOut[1]
	return w
}

func (w *workspace) moveTo(row int) {
	for j, column := range w.repeated {
		fill(column, w.ofRows[j][row])
	}
	w.roots = w.roots[:0]
	for _, column := range w.ofRows[len(w.repeated):] {
		w.roots = append(w.roots, column[row])
	}
	for k := range w.rootsInX {
		if w.space.Discrete {
			w.roots[k] = math.Round((w.roots[k] - w.space.Low) / w.space.Spacing())
		} else {
			w.chart.Free(w.roots[k:k+1], w.roots[k:k+1])
		}
	}
	w.roots = slices.DeleteFunc(w.roots, func(u float64) bool { return !(w.low <= u && u <= w.high) })
}

// evaluate sets the heights and xs of the first n points. Where the density does not exist its height is -Inf.
func (w *workspace) evaluate(n int) {
	w.height.RunRange(w.input, 0, n, w.heightOut)
	for k, height := range w.heights[:n] {
		if !(height <= math.MaxFloat64) {
			w.heights[k] = math.Inf(-1)
		}
	}
}

// evaluateIntegrand sets the integrals at the first n points.
func (w *workspace) evaluateIntegrand(n int) {
	w.integrand.RunRange(w.input, 0, n, w.integrals)
	for k := 0; k < n && w.space.Period > 0; k++ {
		sin, cos := math.Sincos(2 * math.Pi * w.points[k] / w.space.Period)
		w.integrals[1][k] *= cos
		w.integrals[2][k] *= sin
	}
}

func fill(column []float64, value float64) {
	for k := range column {
		column[k] = value
	}
}
