package auto

import (
	"math"
	"slices"
	"sync"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
	"msd/symbolic/limit"
)

var (
	// argument is the input of the programs that take exponentials and logarithms.
	argument = &symbolic.Var{Name: "argument", Role: symbolic.Row}
	// coefficient multiplies a point's logp in the Hessian.
	coefficient = &symbolic.Var{Name: "coefficient", Role: symbolic.Row}
)

// programs are a model, compiled for points that are laid out as rows.
type programs struct {
	model   *lang.Model
	layout  *objective.Layout
	backend vector.Backend
	chart   lang.Chart
	free    *symbolic.Var // the chart's coordinates u

	logp     *codegen.Map
	gradient *codegen.Map        // logp, and then its derivatives by θ
	weighted objective.Objective // the mean of coefficient · logp, for its Hessian
	place    codegen.BoundMap    // x(u), and then the chart's log-Jacobian
	exp, log codegen.BoundMap

	workers sync.Pool
}

// withLimits returns the model with the limit of logp at rows of 0, as of abs(x)^beta. It has no derivative by x there.
func withLimits(p *objective.Problem) *lang.Model {
	model := *p.Model
	if !slices.ContainsFunc(p.Sample.Columns[model.Data.Name], func(column []float64) bool { return slices.Contains(column, 0) }) {
		return &model
	}
	var covariates []*symbolic.Var // which have their limits already
	for _, z := range model.Given {
		covariates = append(covariates, z.Var)
	}
	model.LogP = limit.AtZeros(covariates...)(model.LogP)
	return &model
}

func compile(p *objective.Problem) (*programs, error) {
	model := withLimits(p)
	x, logp := model.Data, model.LogDensity()
	c := &programs{model: p.Model, layout: p.Layout, chart: chartOf(x.Space), free: &symbolic.Var{Name: "free coordinates", Shape: x.Shape, Role: symbolic.Row}}
	c.workers.New = func() any { return &worker{programs: c} }
	c.weighted = objective.Mean(p, symbolic.Mul(coefficient.At(), model.LogP), symbolic.Scalar(symbolic.Num(0)))
	var err error
	program := func(outputs ...symbolic.Tensor) (m *codegen.Map) {
		if err == nil {
			m, err = codegen.CompileMap(outputs...)
		}
		return m
	}
	c.logp = program(symbolic.Scalar(logp))
	c.gradient = program(append([]symbolic.Tensor{symbolic.Scalar(logp)}, p.Layout.Packed(symbolic.Gradient(model.LogP, p.Layout.Vars...))...)...)
	place := program(c.chart.Point(c.free.Tensor()), symbolic.Scalar(c.chart.LogJacobian(c.free.Tensor())))
	exp, log := program(argument.Tensor().Map(symbolic.Exp)), program(argument.Tensor().Map(symbolic.Log))
	if err != nil {
		return nil, err
	}
	c.place, c.exp, c.log = place.Bind(nil), exp.Bind(nil), log.Bind(nil)
	c.backend, err = vector.Default()
	return c, err
}

// chartOf returns the space's coordinates. Those of a discrete space are its values.
func chartOf(space lang.Space) lang.Chart {
	if space.Discrete {
		space = lang.Space{Low: math.Inf(-1), High: math.Inf(1)}
	}
	return space.Coordinates()
}

func rowsOf(v *symbolic.Var, columns ...[]float64) codegen.Rows {
	return codegen.Rows{N: len(columns[0]), Columns: map[string][][]float64{v.Name: columns}}
}

// points returns x(u), and the log-Jacobian there. That is -Inf where rounding has put x on the boundary.
func (c *programs) points(u [][]float64) (x [][]float64, logJacobian []float64) {
	n, d := len(u[0]), len(u)
	out := codegen.NewColumns(d+1, n)
	c.place.RunRange(rowsOf(c.free, u...), 0, n, out)
	space, point := c.model.Data.Space, make([]float64, d)
	for k := 0; k < n && !space.Discrete; k++ {
		if !space.Interior(column(point, out[:d], k)) {
			out[d][k] = math.Inf(-1)
		}
	}
	return out[:d], out[d]
}

// coordinates returns u for each row of x. On the boundary they may be infinite.
func (c *programs) coordinates(x [][]float64) [][]float64 {
	u := codegen.NewColumns(len(x), len(x[0]))
	point, free := make([]float64, len(x)), make([]float64, len(x))
	for k := range x[0] {
		c.chart.Free(free, column(point, x, k))
		for j := range u {
			u[j][k] = c.wrap(free[j])
		}
	}
	return u
}

// wrap returns the equivalent of a coordinate that is nearest to 0.
func (c *programs) wrap(u float64) float64 {
	period := c.model.Data.Space.Period
	if period == 0 {
		return u
	}
	return u - period*math.RoundToEven(u/period)
}

// column copies the k-th entry of each of the columns into point.
func column(point []float64, columns [][]float64, k int) []float64 {
	for j := range point {
		point[j] = columns[j][k]
	}
	return point
}
