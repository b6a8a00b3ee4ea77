package pairs

import (
	"math"
	"slices"

	"msd/codegen/vector"
)

// A grid is a product of Chebyshev nodes, one set on each axis of a box.
type grid struct {
	nodes [][]float64 // the coordinates of every node, by column; the last axis runs fastest
	// For each axis: 4 / width, the nodes, and the reciprocal of each node's Lagrange product.
	uniforms []float64
}

// newGrid takes its Lagrange polynomials from the nodes as they were rounded, so a box far from 0 loses nothing.
func newGrid(low, high []float64, order int) *grid {
	g, count := &grid{}, int(math.Pow(float64(order), float64(len(low))))
	run := count
	for axis := range low {
		width := high[axis] - low[axis]
		nodes, weights := make([]float64, order), make([]float64, order)
		for k := range nodes {
			nodes[k] = low[axis] + width*(1-math.Cos(math.Pi*(float64(k)+0.5)/float64(order)))/2
		}
		for k, x := range nodes {
			product := 1.0
			for m, y := range nodes {
				if m != k {
					product *= (x - y) * (4 / width)
				}
			}
			weights[k] = 1 / product
		}
		run /= order
		column := make([]float64, count)
		for k := range column {
			column[k] = nodes[k/run%order]
		}
		g.nodes, g.uniforms = append(g.nodes, column), slices.Concat(g.uniforms, []float64{4 / width}, nodes, weights)
	}
	return g
}

// lagrange returns the Lagrange polynomials of the last axis at the coordinates in
// the first input columns, and those of the axis before it, or just 1.
func lagrange(b *vector.Builder, axes, order int) (outer, inner []vector.Value) {
	inner = []vector.Value{b.Const(1)}
	for axis := range axes {
		first := axis * (1 + 2*order)
		gaps, basis, product := make([]vector.Value, order), make([]vector.Value, order), b.Const(1)
		for k := range gaps {
			gaps[k] = b.Mul(b.Sub(b.Column(axis), b.Uniform(first+1+k)), b.Uniform(first))
			basis[k], product = b.Mul(product, b.Uniform(first+1+order+k)), b.Mul(product, gaps[k])
		}
		product = b.Const(1)
		for k, gap := range slices.Backward(gaps) {
			basis[k], product = b.Mul(basis[k], product), b.Mul(product, gap)
		}
		outer, inner = inner, basis
	}
	return outer, inner
}

// An interpolator moves columns between points and the nodes of a grid.
type interpolator struct{ up, down *program }

func newInterpolator(axes, order int) (in interpolator, err error) {
	b := vector.NewBuilder()
	outer, inner := lagrange(b, axes, order)
	for k := range outer {
		outer[k] = b.Mul(outer[k], b.Column(axes))
	}
	b.SumOuter(0, outer, inner)
	if in.up, err = newProgram(b, results{}); err != nil {
		return in, err
	}

	b = vector.NewBuilder()
	outer, inner = lagrange(b, axes, order)
	value := b.Const(0)
	for k, partial := range b.MatVec(axes*(1+2*order), len(outer), inner) {
		value = b.Add(value, b.Mul(outer[k], partial))
	}
	b.AddTo(0, value)
	in.down, err = newProgram(b, results{outputs: 1})
	return in, err
}

// anterpolate adds Σᵢ Lₖ(xᵢ) values[i] to the k-th of atNodes. It is the transpose of interpolate.
func (in interpolator) anterpolate(g *grid, atNodes []float64, coordinates [][]float64, values []float64) {
	runner := in.up.take()
	defer in.up.release(runner)
	runner.Run(0, len(values), append(slices.Clip(coordinates), values), g.uniforms, nil, atNodes)
}

// interpolate adds Σₖ Lₖ(xᵢ) atNodes[k] to the i-th of the values.
func (in interpolator) interpolate(g *grid, atNodes []float64, coordinates [][]float64, values []float64) {
	runner := in.down.take()
	defer in.down.release(runner)
	runner.Run(0, len(values), coordinates, slices.Concat(g.uniforms, atNodes), [][]float64{values}, nil)
}
