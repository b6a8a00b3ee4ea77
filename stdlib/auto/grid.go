package auto

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/float"
	"msd/lang"
	"msd/runtime/objective"
)

// everyState is the design whose set is the whole of a small discrete space.
type everyState struct {
	x          lang.Variable
	forEachRow bool
}

func (everyState) random() bool { return false }

func (e everyState) shared() bool { return !e.forEachRow }

func (e everyState) states() int { return int(math.Pow(e.x.Space.Levels(), float64(e.x.Size()))) }

func (e everyState) describe() string {
	return fmt.Sprintf("maximum likelihood, by summing over all %d values of %s", e.states(), e.x.Name)
}

func (e everyState) sets(_ context.Context, rows codegen.Rows, _ []float64) (*sets, error) {
	count := 1
	if e.forEachRow {
		count = rows.N
	}
	s, levels, stride := newSets(e.x.Size(), count, e.states()), int(e.x.Space.Levels()), 1
	for _, column := range s.points {
		for k := range column {
			column[k] = e.x.Space.Low + e.x.Space.Spacing()*float64(k/stride%levels)
		}
		stride *= levels
	}
	return s, nil
}

// A quadrature is the design for one coordinate without covariates. It cuts the line into cells, in the space's chart,
// that are narrow where the rows are dense and grow steadily away from them, and puts Gauss and Legendre's nodes in each.
type quadrature struct {
	*programs
	values     []float64 // of u in some rows, in order
	resolution resolution
}

// A resolution says how fine and how long a mesh is.
type resolution struct {
	nodes     int     // in each cell
	reach     float64 // of the tails, in multiples of the range of the rows
	chartEdge float64 // the largest coordinate in a chart that takes logarithms
	lastCount float64 // where a sum ends, unless the rows come near. Far beyond, a difference of two lgammas is only rounding.
}

var (
	// usualMesh integrates a normal density to about eight digits, and holds all but a millionth of a Student-t's with ν = 1/2.
	usualMesh = resolution{nodes: 4, reach: 1e12, chartEdge: 350, lastCount: 1e10}
	// finerMesh checks it. The chart's edge is near where exponentials overflow.
	finerMesh = resolution{nodes: 7, reach: 1e24, chartEdge: 700, lastCount: 1e12}
)

func newQuadrature(p *objective.Problem, code *programs) quadrature {
	const placingRows = 4096
	rows := p.Sample.Pilot().Observations(placingRows, p.Seed)
	values := slices.DeleteFunc(code.coordinates(rows.Columns[p.Model.Data.Name])[0], func(u float64) bool { return !float.Finite(u) })
	if len(values) == 0 {
		values = []float64{0}
	}
	slices.Sort(values)
	return quadrature{code, values, usualMesh}
}

// forKinks returns the quadrature with enough nodes for a kink that moves, in a fit of so many observations.
// As the kink passes a node, the gradient jumps by that node's probability, and may leave a minimum on either side.
// So the probability must be a small share of the gradient's standard error, 1 / √n.
func (q quadrature) forKinks(observations float64) quadrature {
	const share, mostNodes = 0.01, 1024
	cells := max(leastCells, float64(len(q.values))/rowsInCell)
	needed := math.Sqrt(observations) / share / cells
	q.resolution.nodes = max(q.resolution.nodes, int(min(needed, mostNodes)))
	return q
}

func (quadrature) random() bool { return false }

func (quadrature) shared() bool { return true }

func (q quadrature) describe() string {
	if q.model.Data.Space.Discrete {
		return "maximum likelihood, by summing over " + q.model.Data.Name
	}
	return "maximum likelihood, by quadrature"
}

func (q quadrature) sets(_ context.Context, _ codegen.Rows, pilot []float64) (*sets, error) {
	var u, weights []float64
	nodes, shares := make([]float64, q.resolution.nodes), make([]float64, q.resolution.nodes)
	quad.Legendre{}.FixedLocations(nodes, shares, 0, 1)
	space, knots := q.model.Data.Space, q.withEdges(q.knots(), pilot)
	for k, right := range knots[1:] {
		left, width := knots[k], right-knots[k]
		const summed = 64 // values in a cell, beyond which their sum is as good as an integral
		if space.Discrete && width <= summed*space.Spacing() {
			for x := left + space.Spacing()/2; x < right; x += space.Spacing() {
				u, weights = append(u, x), append(weights, space.Spacing())
			}
			continue
		}
		for j, node := range nodes {
			u, weights = append(u, left+width*node), append(weights, width*shares[j])
		}
	}
	s := &sets{size: len(u)}
	s.points, s.logWeight = q.points([][]float64{u})
	if space.Period == 0 && (!space.Discrete || !float.Finite(space.High)) {
		const outerCells = 4 // which hold most of a flat density
		s.far[1] = outerCells * len(nodes)
		if !space.Discrete {
			s.far[0] = s.far[1]
		}
	}
	for k, weight := range weights {
		s.logWeight[k] += math.Log(weight)
	}
	return s, nil
}

// knots returns the ends of the cells, in order. In a discrete space they lie half-way between values.
func (q quadrature) knots() []float64 {
	space, last := q.model.Data.Space, len(q.values)-1
	span := q.values[last] - q.values[0]
	if span == 0 {
		span = max(1, math.Abs(q.values[0]))
	}
	values, low, high := q.values, q.values[0]-q.resolution.reach*span, q.values[last]+q.resolution.reach*span
	switch {
	case space.Period > 0:
		low, high = -space.Period/2, space.Period/2
		values = slices.Concat(shifted(values, -space.Period), values, shifted(values, space.Period))
	case space.Discrete:
		const nearness = 1e-7 // of the last count, so that the sum goes a thousand times as far as the rows
		high = q.resolution.lastCount * max(space.Spacing(), nearness*math.Abs(values[last]))
		low, high = space.Low-space.Spacing()/2, min(high, space.High+space.Spacing()/2)
	case float.Finite(space.Low) || float.Finite(space.High):
		low, high = -q.resolution.chartEdge, q.resolution.chartEdge
	}
	knots := gradedMesh(values, cellWidths(values, span), low, high)
	if space.Discrete {
		for k, knot := range knots {
			knots[k] = low + space.Spacing()*math.Round((knot-low)/space.Spacing())
		}
	}
	return slices.Compact(knots)
}

// withEdges adds a knot at each edge of a fixed support, found by bisection.
// In the middle of a cell, the jump would bias the estimate by as much for any number of rows.
func (q quadrature) withEdges(knots, theta []float64) []float64 {
	if q.model.Support == nil || q.model.SupportMoves() || q.model.Data.Space.Discrete {
		return knots
	}
	logp := q.logp.Bind(q.layout.Values(theta))
	inside := func(u float64) bool {
		x, _ := q.points([][]float64{{u}})
		values, _ := run(logp, rowsOf(q.model.Data.Var, x...), &vector.Matrix{})
		return float.Finite(values[0])
	}
	all := slices.Clone(knots)
	for k, high := range knots[1:] {
		const halvings = 50 // which leave only rounding
		low, side := knots[k], inside(knots[k])
		if inside(high) == side {
			continue
		}
		for range halvings {
			middle := (low + high) / 2
			if inside(middle) == side {
				low = middle
			} else {
				high = middle
			}
		}
		all = append(all, high)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func shifted(values []float64, by float64) []float64 {
	moved := slices.Clone(values)
	floats.AddConst(by, moved)
	return moved
}

// growth is how much wider a cell may be for each unit of its distance from a narrower one.
const growth = 0.5

// A cell holds about rowsInCell of the values, or fewer if that would leave under leastCells.
const rowsInCell, leastCells = 8, 16

// cellWidths returns the width of a cell at each of the sorted values: enough to hold a few of them.
// So a small cluster that lies far from the rest gets cells of its own size.
func cellWidths(values []float64, span float64) []float64 {
	const shareOfGap = 0.5
	n := len(values)
	rows := min(rowsInCell, float64(n)/leastCells)
	widths := make([]float64, n)
	for k, value := range values {
		// Ties say only that the density is no finer than the gap to the next value.
		first, _ := slices.BinarySearch(values, value)
		after, _ := slices.BinarySearch(values, math.Nextafter(value, math.Inf(1)))
		from, to := max(0, min(first-1, k-rowsInCell/2)), min(n-1, max(after, k+rowsInCell/2))
		widths[k] = cmp.Or(values[to]-values[from], span) * max(rows/float64(max(1, to-from)), shareOfGap/4)
	}
	for k := 1; k < n; k++ {
		widths[k] = min(widths[k], widths[k-1]+growth*(values[k]-values[k-1]))
	}
	for k := n - 2; k >= 0; k-- {
		widths[k] = min(widths[k], widths[k+1]+growth*(values[k+1]-values[k]))
	}
	return widths
}

// gradedMesh steps from low to high, by the width that the values on either side allow.
func gradedMesh(values, widths []float64, low, high float64) []float64 {
	knots := []float64{low}
	for u, next := low, 0; u < high; knots = append(knots, u) {
		for next < len(values) && values[next] <= u {
			next++
		}
		width := math.Inf(1)
		if next > 0 {
			width = widths[next-1] + growth*(u-values[next-1])
		}
		if next < len(values) { // as it will be at the end of the step
			width = min(width, (widths[next]+growth*(values[next]-u))/(1+growth))
		}
		u = min(high, max(u+width, math.Nextafter(u, high)))
	}
	return knots
}
