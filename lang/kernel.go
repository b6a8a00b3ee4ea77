package lang

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"msd/lang/stats"
	"msd/lang/syntax"
	"msd/symbolic"
)

// A kernelState is a kernel under construction.
type kernelState struct {
	Kernel
	point    symbolic.Tensor   // the data's embedding, for which U and V stand
	measured []symbolic.Tensor // the points of each of Scales
	trial    bool              // whether to take 1 for every default scale
}

// lazyKernel checks the file's kernel at once, and leaves its default scales until they are wanted.
func (e *elaborator) lazyKernel(data Variable) (func() (Kernel, error), error) {
	d := e.find(syntax.Kernel)
	if d != nil {
		kernel, err := e.buildKernel(d, data, true)
		if err != nil && !errors.Is(err, ErrNoData) {
			return nil, err
		}
		if err != nil || len(kernel.Scales) == 0 {
			return func() (Kernel, error) { return kernel, err }, nil
		}
	}
	return sync.OnceValues(func() (Kernel, error) {
		e.spent = 0
		if d != nil {
			return e.buildKernel(d, data, false)
		}
		statements, err := syntax.Parse("the default kernel", []byte("kernel(u, v) = imq(u, v)"))
		if err != nil {
			return Kernel{}, err
		}
		fallback := &definition{statements[0], newUnit(false)}
		if err := e.resolveStatement(fallback); err != nil {
			return Kernel{}, err
		}
		return e.buildKernel(fallback, data, false)
	}), nil
}

func (e *elaborator) buildKernel(d *definition, data Variable, trial bool) (Kernel, error) {
	defer e.noteIn(e.kernelReads)()
	k := &kernelState{point: data.Tensor(), trial: trial}
	if data.Space.Embed != nil {
		k.point = data.Space.Embed(k.point)
	}
	point := func(name string) *symbolic.Var {
		for v := e.main.values[name]; v != nil && v.Type != nil; v = e.main.values[name] {
			name += "′" // no variable of the model can have this name
		}
		return &symbolic.Var{Name: name, Shape: k.point.Shape(), Role: symbolic.Row, NonNegative: k.point.Body.NonNegative}
	}
	k.U, k.V = point(d.Formals[0].Name.Text), point(d.Formals[1].Name.Text)
	u, v := k.U.Tensor(), k.V.Tensor()
	if d.unit == e.main && data.Space.Embed == nil { // The default kernel needs no shape.
		u, v = data.AsDeclared(u), data.AsDeclared(v)
	}
	e.kernel = k
	value, err := e.expand(d, []*symbolic.Tensor{&u, &v}, env{mode: statistics})
	e.kernel = nil
	if err != nil {
		return Kernel{}, err
	}
	for _, v := range value.Body.Vars {
		if v.Name != k.U.Name && v.Name != k.V.Name && v.Role != symbolic.Input {
			return Kernel{}, e.blame(d, v).Errorf("a kernel cannot depend on %s: write it in %s, %s and consts",
				describeVar(v), d.Formals[0].Name.Text, d.Formals[1].Name.Text)
		}
	}
	n := data.Size()
	k.Value = squeeze(value)
	if k.Value.Rank() > 0 && !slices.Equal(k.Value.Shape(), []int{n, n}) {
		return Kernel{}, d.Value.At().Errorf("the kernel is %s, but must be a number or a %d×%[2]d matrix: reduce it, as in sum((u - v)^2), or put it in diag()",
			Describe(value.Shape()), n)
	}
	return k.Kernel, checkDefined(d.Value.At(), "the kernel", k.Value)
}

// MedianDistance returns the median of the non-zero distances between the values
// that the first argument takes in the data. It is a kernel's default scale.
func (c *Call) MedianDistance() (symbolic.Expr, error) {
	if err := c.Unroll(0); err != nil {
		return symbolic.Expr{}, err
	}
	k, points := c.e.kernel, c.Args[0]
	inKernel := k != nil && (points.Body.Uses(k.U) || points.Body.Uses(k.V))
	if inKernel {
		points = points.Map(symbolic.Substitution(map[string]symbolic.Tensor{k.U.Name: k.point, k.V.Name: k.point}))
	}
	if !points.Body.Varies || points.Body.Parametric || !inKernel && c.env.mode == oneRow {
		return symbolic.Expr{}, c.span.Errorf("a default scale is only for points of the data, in a kernel or a const: give the scale, as in scale = 1")
	}
	if !inKernel {
		distance, err := c.measure(points)
		return symbolic.Num(distance), err
	}
	at := slices.IndexFunc(k.measured, func(t symbolic.Tensor) bool {
		return slices.Equal(t.Shape(), points.Shape()) && t.At(points.Axes...).Same(points.Body)
	})
	if at >= 0 {
		return k.scale(at), nil
	}
	scale, saved := 1.0, c.e.inputs.KernelScales
	var err error
	switch {
	case k.trial:
	case len(k.Scales) < len(saved):
		scale = saved[len(k.Scales)]
	case len(c.e.inputs.Columns) == 0:
		k.ScalesNeedData = true
	default:
		scale, err = c.measure(points)
	}
	k.measured, k.Scales = append(k.measured, points), append(k.Scales, scale)
	if c.e.inputs.NameScales {
		name := "scale"
		for n := 2; c.e.main.values[name] != nil || name == k.U.Name || name == k.V.Name ||
			slices.ContainsFunc(k.ScaleVars, func(v *symbolic.Var) bool { return v.Name == name }); n++ {
			name = fmt.Sprint("scale", n)
		}
		k.ScaleVars = append(k.ScaleVars, &symbolic.Var{Name: name, NonNegative: true})
	}
	return k.scale(len(k.Scales) - 1), err
}

// scale returns a default scale, by its name if it has one.
func (k *kernelState) scale(at int) symbolic.Expr {
	if k.ScaleVars != nil {
		return k.ScaleVars[at].At()
	}
	return symbolic.Num(k.Scales[at])
}

func (c *Call) measure(t symbolic.Tensor) (float64, error) {
	points, err := c.points(t)
	if err != nil {
		return 0, err
	}
	distance := stats.MedianDistance(c.e.rows(t), c.e.inputs.Weights, points)
	if distance == 0 || notFinite(distance) {
		if err := c.checkRows(points(nil), 0); err != nil {
			return 0, err
		}
		return 0, fmt.Errorf("it is %v, as when all rows are equal, so it gives no scale: check the data, or give the kernel one, as in scale = 1", distance)
	}
	return distance, nil
}
