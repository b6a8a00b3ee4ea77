package functions

import (
	"math"

	"msd/lang"
	"msd/symbolic"
)

// structure returns the functions with which lattices and particles are written.
func structure() []lang.Function {
	return []lang.Function{
		{
			Name: "roll", Args: []string{"x", "k", "axis = 1"}, Apply: roll,
			Doc: "x with its entries moved k places on along an axis, and those that pass the end brought round to the start.",
		},
		{
			Name: "reshape", Args: []string{"x", "n", "..."}, Apply: reshape,
			Doc: "The entries of x, row by row, as a vector of n; with a second size, as a matrix.",
		},
		{
			Name: "distances", Args: []string{"X"}, Apply: distances,
			Doc: "The distance between each pair of rows of X, or of entries of a vector, in the order (1, 2), (1, 3), ..., (2, 3), ...",
		},
		{
			Name: "mod", Args: []string{"a", "b"}, Doc: "The remainder of a divided by b, which has the sign of b.",
			Apply: func(c *lang.Call) (tensor, error) { return c.Zip(mod.Of) },
		},
	}
}

func roll(c *lang.Call) (tensor, error) {
	x := c.Args[0]
	by, err := c.Number(1)
	if err != nil {
		return none, err
	}
	axis, err := c.Size(2)
	switch {
	case err != nil:
		return none, err
	case by != math.Round(by):
		return none, c.Errorf(1, "roll moves entries by a whole number of places, not %v", by)
	case axis > x.Rank():
		return none, c.Errorf(2, "%s has no axis %d", lang.Describe(x.Shape()), axis)
	}
	i := x.Axes[axis-1]
	from := make([]int, i.Size)
	for k := range from {
		from[k] = int(remainder(float64(k)-remainder(by, float64(i.Size)), float64(i.Size)))
	}
	return symbolic.Build(x.Shape(), func(at ...symbolic.Index) expr {
		at[axis-1] = at[axis-1].Through(from)
		return x.At(at...)
	}), nil
}

func reshape(c *lang.Call) (t tensor, err error) {
	x, shape, entries := c.Args[0], make([]int, len(c.Args)-1), 1.0
	for k := range shape {
		if shape[k], err = c.Size(k + 1); err != nil {
			return none, err
		}
		entries *= float64(shape[k])
	}
	if entries != float64(x.Size()) {
		return none, c.Errorf(1, "these sizes hold %.0f entries, but x is %s", entries, lang.Describe(x.Shape()))
	}
	return x.Reshape(shape...), nil
}

func distances(c *lang.Call) (tensor, error) {
	x := c.Args[0]
	if x.Rank() == 0 || x.Rank() > 2 || x.Shape()[0] < 2 {
		return none, c.Errorf(0, "distances takes a matrix with a row for each of two or more points, or a vector, not %s", lang.Describe(x.Shape()))
	}
	points := x.Shape()[0]
	if entries := (points - 1) * x.Size() / 2; entries > lang.MaxEntries {
		return none, c.Errorf(0, "the pairs of %d points differ in %d coordinates, and the limit is %d", points, entries, lang.MaxEntries)
	}
	var first, second []int
	for i := range points {
		for j := i + 1; j < points; j++ {
			first, second = append(first, i), append(second, j)
		}
	}
	return symbolic.Build([]int{len(first)}, func(at ...symbolic.Index) expr {
		point := func(rows []int) expr { return x.Body.Replace(x.Axes[0], at[0].Through(rows)) }
		return symbolic.Sqrt(symbolic.SumOver(x.Axes[1:], square(symbolic.Sub(point(first), point(second)))))
	}), nil
}

func remainder(a, b float64) float64 { return a - b*math.Floor(a/b) }

var mod = &symbolic.Primitive{
	Name: "mod", Arity: 2,
	Eval:     func(x []float64) float64 { return remainder(x[0], x[1]) },
	Break:    func(x []expr) expr { return Sin.Of(symbolic.Scale(math.Pi, symbolic.Div(x[0], x[1]))) },
	GoSource: "func mod(a, b float64) float64 { return a - b*math.Floor(a/b) }",
}

func init() {
	mod.Derivative = func(x []expr, k int) expr {
		if k == 0 {
			return one
		}
		return symbolic.Div(symbolic.Sub(mod.Of(x...), x[0]), x[1]) // -floor(a / b)
	}
}
