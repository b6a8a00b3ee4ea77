// Package transform joins the parameters' patches into one chart of unconstrained coordinates.
//
// A Chart is centred on a point: u = 0 there, and any u names a legal value. It has one
// coordinate for each degree of freedom, so a sphere or a simplex has one fewer than
// its entries. Coordinates of constrained types have no units.
package transform

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/lang"
	"msd/runtime/objective"
)

// A Chart maps unconstrained coordinates u to packed parameters θ.
type Chart struct {
	params  []lang.Param
	layout  *objective.Layout
	patches []lang.Patch
	offsets []int // of each parameter in u
}

// New returns the chart centred on theta, which must respect the types.
func New(params []lang.Param, layout *objective.Layout, theta []float64) *Chart {
	c := &Chart{params: params, layout: layout, offsets: []int{0}}
	for k, p := range params {
		from, to := layout.Range(k)
		patch := p.Type.Patch(slices.Clone(theta[from:to]))
		c.patches = append(c.patches, patch)
		c.offsets = append(c.offsets, c.Dim()+patch.Dim())
	}
	return c
}

// Dim returns the number of coordinates.
func (c *Chart) Dim() int { return c.offsets[len(c.offsets)-1] }

// Position returns the entry of θ that a coordinate chiefly moves.
func (c *Chart) Position(coordinate int) int {
	k, _ := slices.BinarySearch(c.offsets, coordinate+1)
	from, _ := c.layout.Range(k - 1)
	return from + c.patches[k-1].Entry(coordinate-c.offsets[k-1])
}

// Unitless reports, for each coordinate, whether 1 is a large step whatever the units of the data.
func (c *Chart) Unitless() []bool {
	unitless := make([]bool, 0, c.Dim())
	for k, p := range c.params {
		for range c.offsets[k+1] - c.offsets[k] {
			unitless = append(unitless, p.Type.Unitless)
		}
	}
	return unitless
}

// Limit says where a parameter is heading from theta as a coordinate rises or falls,
// such as "S becomes singular" or "nu grows", and whether that is a finite edge of its type.
func (c *Chart) Limit(coordinate int, rising bool, theta []float64) (words string, finite bool) {
	position := c.Position(coordinate)
	owner := c.layout.Owner(position)
	from, to := c.layout.Range(owner)
	limit := c.params[owner].Type.Limit(theta[from:to], position-from, rising)
	label := c.layout.Label(from + limit.Entry)
	switch {
	case limit.Words != "":
		return c.params[owner].Name + " " + limit.Words, true
	case math.IsInf(limit.Bound, 1):
		return label + " grows", false
	case math.IsInf(limit.Bound, -1):
		return label + " decreases", false
	}
	return fmt.Sprintf("%s tends to %v", label, limit.Bound), true
}

// parts returns the k-th parameter's share of vectors shaped like θ and like u.
func (c *Chart) parts(k int, theta, u []float64) (_, _ []float64) {
	from, to := c.layout.Range(k)
	return theta[from:to], u[c.offsets[k]:c.offsets[k+1]]
}

// Locate returns the coordinates of theta.
func (c *Chart) Locate(theta []float64) []float64 {
	u := make([]float64, c.Dim())
	for k, p := range c.patches {
		values, coordinates := c.parts(k, theta, u)
		p.Locate(coordinates, values)
	}
	return u
}

// A Point is a value of the parameters, with the chart's derivatives there. J is ∂θ/∂u.
type Point struct {
	Theta    []float64
	chart    *Chart
	tangents []lang.Tangent
}

// At returns the point with coordinates u.
func (c *Chart) At(u []float64) *Point {
	p := &Point{Theta: make([]float64, c.layout.Size()), chart: c}
	for k, patch := range c.patches {
		p.tangents = append(p.tangents, patch.At(c.parts(k, p.Theta, u)))
	}
	return p
}

// Centre returns the point u = 0.
func (c *Chart) Centre() *Point { return c.At(make([]float64, c.Dim())) }

// Push returns J du, the change in θ for a small change in u.
func (p *Point) Push(du []float64) []float64 {
	out := make([]float64, len(p.Theta))
	for k, t := range p.tangents {
		t.Push(p.chart.parts(k, out, du))
	}
	return out
}

// Pull turns a gradient by θ into the gradient by u.
func (p *Point) Pull(gradient []float64) []float64 {
	out := make([]float64, p.chart.Dim())
	for k, t := range p.tangents {
		byTheta, byU := p.chart.parts(k, gradient, out)
		t.Pull(byU, byTheta)
	}
	return out
}

// PullForm returns Jᵀ A J, as for a metric or a covariance of gradients.
func (p *Point) PullForm(a *mat.SymDense) *mat.SymDense { return Congruent(a, p.Pull) }

// PushForm returns J A Jᵀ, as for a covariance of coordinates.
func (p *Point) PushForm(a *mat.SymDense) *mat.SymDense { return Congruent(a, p.Push) }

// Hessian turns the Hessian and the gradient by θ into the Hessian by u.
func (p *Point) Hessian(hessian *mat.SymDense, gradient []float64) *mat.SymDense {
	h := p.PullForm(hessian)
	for k, t := range p.tangents {
		from, to := p.chart.layout.Range(k)
		first := p.chart.offsets[k]
		t.Curve(gradient[from:to], func(r, c int, x float64) {
			h.SetSym(first+r, first+c, h.At(first+r, first+c)+x)
		})
	}
	return h
}

// Congruent returns M A Mᵀ, where apply multiplies a vector by M.
func Congruent(a *mat.SymDense, apply func([]float64) []float64) *mat.SymDense {
	half, column := make([][]float64, a.SymmetricDim()), make([]float64, a.SymmetricDim())
	for r := range half {
		for c := range column {
			column[c] = a.At(r, c)
		}
		half[r] = apply(column)
	}
	n := len(half[0])
	data := make([]float64, 0, n*n)
	for c := range n {
		for r := range half {
			column[r] = half[r][c]
		}
		data = append(data, apply(column)...)
	}
	return mat.NewSymDense(n, data)
}

// Inside reports whether theta respects the types of the parameters.
func Inside(params []lang.Param, layout *objective.Layout, theta []float64) bool {
	values := layout.Values(theta)
	return !slices.ContainsFunc(params, func(p lang.Param) bool { return p.Admit(values[p.Name]) != nil })
}

// Interval returns the ends of value ± margin for one entry of a parameter, built
// on a scale on which they cannot leave the entry's range. Entries count row by row.
func Interval(p lang.Param, entry int, value, margin float64) (low, high float64) {
	return p.Type.Interval(entry, value, margin)
}

// Wrap moves every periodic entry of theta to within half a period of 0.
func Wrap(params []lang.Param, layout *objective.Layout, theta []float64) {
	for k, p := range params {
		if p.Type.Period > 0 {
			for from, to := layout.Range(k); from < to; from++ {
				theta[from] = math.Remainder(theta[from], p.Type.Period)
			}
		}
	}
}
