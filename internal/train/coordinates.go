package train

import (
	"maps"
	"math"

	"gonum.org/v1/gonum/floats"

	"msd/internal/float"
	"msd/internal/transform"
	"msd/symbolic"
)

// coordinates are those in which a step of 1 is large for every parameter. They are a linear map of a chart's.
type coordinates struct {
	chart  *transform.Chart
	sizes  []float64
	shifts []shift // between the chart's coordinates
}

// newCoordinates returns coordinates whose origin is the draft. Where the formula does not show a size,
// it takes the one at which a step of 1 changes logp by about 1 from row to row.
func newCoordinates(d *draft) (c *coordinates, start []float64) {
	c = &coordinates{chart: transform.New(d.Model.Params, d.Layout, d.theta)}
	coordinateOf := make([]int, len(d.theta))
	for k := range c.chart.Dim() {
		position := c.chart.Position(k)
		coordinateOf[position], c.sizes = k, append(c.sizes, d.sizes[position])
	}
	for _, s := range d.shifts {
		c.shifts = append(c.shifts, shift{coordinateOf[s.bias], coordinateOf[s.weight], s.factor})
	}
	start = make([]float64, len(c.sizes))
	spreads, unitless := c.sensitivities(d), c.chart.Unitless()
	for k, spread := range spreads {
		if c.sizes[k] == 0 {
			c.sizes[k] = otherSize(d, c.chart.Position(k), spread, unitless[k])
		}
	}
	for _, u := range d.outputs {
		effect := 0.0
		for _, position := range u.weights {
			k := coordinateOf[position]
			effect = math.Hypot(effect, c.sizes[k]*spreads[k])
		}
		if effect == 0 || !float.Finite(effect) {
			continue
		}
		if u.bias >= 0 {
			c.sizes[coordinateOf[u.bias]] /= math.Pow(effect, u.share)
		}
		for _, position := range u.weights {
			k := coordinateOf[position]
			c.sizes[k] /= effect
			if !d.Model.Params[d.Layout.Owner(position)].HasStart { // so that the start shrinks with the size
				start[k] = d.theta[position] * (1/effect - 1) / c.sizes[k]
			}
		}
	}
	return c, start
}

// otherSize returns the size of a coordinate outside the layers, given the spread of the slope of logp along it.
func otherSize(d *draft, position int, spread float64, unitless bool) float64 {
	size, shape := 1/spread, d.Model.Params[d.Layout.Owner(position)].Shape
	if !float.Finite(size) || size == 0 || unitless && size > 1 {
		size = 1
	}
	if len(shape) > 1 { // The entries of a row add up.
		size /= math.Sqrt(float64(shape[len(shape)-1]))
	}
	return size
}

// sensitivities returns the standard deviation, over the rows, of the slope of logp along each shifted coordinate of the chart.
// It leaves at 0 those of parameters whose sizes are known.
func (c *coordinates) sensitivities(d *draft) []float64 {
	unknown := make([]bool, len(d.Layout.Vars))
	for position, size := range d.sizes {
		if size == 0 {
			unknown[d.Layout.Owner(position)] = true
		}
	}
	for _, u := range d.outputs {
		for _, position := range u.weights {
			unknown[d.Layout.Owner(position)] = true
		}
	}
	for _, s := range d.shifts {
		if unknown[d.Layout.Owner(s.weight)] {
			unknown[d.Layout.Owner(s.bias)] = true
		}
	}
	slopes := symbolic.Gradient(d.Model.LogP, d.Layout.Vars...)
	for k := range slopes {
		if !unknown[k] {
			slopes[k].Body = symbolic.Num(0)
		}
	}
	evaluator, values, centre := symbolic.NewEvaluator(slopes...), d.Layout.Values(d.theta), c.chart.Centre()
	gradient, means, squares := make([]float64, len(d.theta)), make([]float64, len(c.sizes)), make([]float64, len(c.sizes))
	for row := range d.Sample.N {
		maps.Copy(values, d.Sample.Row(row))
		d.Layout.Fold(gradient, evaluator.Run(values))
		for k, slope := range c.shifted(centre.Pull(gradient)) { // Welford's update
			change := slope - means[k]
			means[k] += change / float64(row+1)
			squares[k] += change * (slope - means[k])
		}
	}
	for k, sum := range squares {
		squares[k] = math.Sqrt(sum / float64(d.Sample.N))
	}
	return squares
}

// at returns the parameters at y.
func (c *coordinates) at(y []float64) *transform.Point {
	u := floats.MulTo(make([]float64, len(y)), c.sizes, y)
	for _, s := range c.shifts {
		u[s.bias] += s.factor * u[s.weight]
	}
	return c.chart.At(u)
}

// pull turns a gradient by θ into the gradient by y.
func (c *coordinates) pull(point *transform.Point, gradient []float64) []float64 {
	slope := c.shifted(point.Pull(gradient))
	floats.Mul(slope, c.sizes)
	return slope
}

// shifted adds to the slope of each weight what the shift of its bias brings.
func (c *coordinates) shifted(slope []float64) []float64 {
	for _, s := range c.shifts {
		slope[s.weight] += s.factor * slope[s.bias]
	}
	return slope
}
