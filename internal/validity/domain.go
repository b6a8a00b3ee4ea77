package validity

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/float"
	"msd/lang"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A domain is the data's space as the checks explore it: a few points near the data, and a unit for each coordinate.
type domain struct {
	x       *symbolic.Var
	space   lang.Space
	chart   lang.Chart
	u       *symbolic.Var // the chart's coordinates
	point   *symbolic.Evaluator
	support *formula // whether a point is in the model's; nil if it has none

	rows       objective.Sample // a small subsample
	units      []float64        // the spread of each coordinate of x, but never 0
	reaches    []float64        // how far a line goes from its test point in each coordinate, in the chart's units
	testPoints []*testPoint
}

// A testPoint is a point in general position near a row of the data, with that row's covariates.
type testPoint struct {
	u, x       []float64
	chartUnits []float64 // the unit of each coordinate of u
	units      []float64 // and of x
	given      symbolic.Values
	line       [][]float64 // see domain.line
	seed       uint64
}

const (
	testPointCount = 6
	// offset is how far a test point lies from its row, in the chart's units, since rows are often round numbers.
	offset = 0.1
	// It is halved at most so many times to stay within a fixed support.
	maxHalvings = 20
	// largeData is a size of data beside which the numbers written in a formula look like 0.
	largeData = 100
	// Units are measured on about so many numbers, from between minRows and maxRows rows.
	unitBudget, minRows, maxRows = 1024, 16, 128
)

// The reach of a line in each kind of space. Near a face other than 0 the digits run out, and with them the meaning of a sign.
const (
	lineReach     = 1e18 // spreads
	halfLineReach = 45   // logarithms, which span as much
	intervalReach = 22   // log-odds, which with maxLogOdds leave four digits of the distance from an end
	simplexReach  = 9    // fewer, since two coordinates move apart
	closedReach   = 100  // enough to come round to the far side of a sphere
	maxLogOdds    = 6    // of a test point, so that its line reaches both ends
)

func newDomain(problem *objective.Problem) *domain {
	data := problem.Model.Data
	size := data.Size()
	d := &domain{
		x: data.Var, space: data.Space, chart: data.Space.Coordinates(),
		u:     &symbolic.Var{Name: "chart coordinates", Shape: data.Shape, Role: symbolic.Row},
		rows:  problem.Sample.Subsample(affordable(unitBudget, size, minRows, maxRows), 1),
		units: slices.Repeat([]float64{1}, size),
	}
	d.point = symbolic.NewEvaluator(d.chart.Point(d.u.Tensor()))
	for k, column := range d.rows.Columns[data.Name] {
		if d.rows.N > 0 {
			d.units[k] = cmp.Or(spread(column), math.Abs(column[0]), 1)
		}
	}
	if problem.Model.Support != nil {
		d.support = newFormula(d.x, symbolic.Scalar(problem.Model.InSupport()))
	}
	d.reaches = make([]float64, size)
	limits, chartUnits := make([]float64, size), make([]float64, size)
	for k := range size {
		limits[k], chartUnits[k], d.reaches[k] = d.extent(k)
	}
	for k := range testPointCount {
		d.testPoints = append(d.testPoints, d.newTestPoint(problem.Model, k, limits, chartUnits))
	}
	return d
}

// extent returns, for one of the chart's coordinates, the largest size of a test point, the unit, and the reach of a line.
func (d *domain) extent(k int) (limit, unit, reach float64) {
	faces, curved, unlimited := d.faces(k), d.space.Chart != nil, math.Inf(1)
	switch {
	case curved && faces == 0:
		return unlimited, 1, closedReach
	case curved:
		return maxLogOdds, 1, simplexReach
	case faces == 2:
		return maxLogOdds, 1, intervalReach
	case faces == 1:
		return unlimited, 1, halfLineReach
	case d.space.Period != 0:
		return unlimited, 1, d.space.Period
	}
	return unlimited, d.units[k], lineReach
}

// spread is the MAD, or the standard deviation if most values are tied.
func spread(column []float64) float64 {
	if len(column) < 2 {
		return 0
	}
	if mad := stats.MAD(column, nil); mad > 0 {
		return mad
	}
	return stats.SD(column, nil)
}

// newTestPoint makes the k-th test point, with coordinates no larger than the limits.
func (d *domain) newTestPoint(model *lang.Model, k int, limits, chartUnits []float64) *testPoint {
	given := model.Given
	p := &testPoint{u: make([]float64, d.x.Size()), chartUnits: chartUnits, units: d.units, given: symbolic.Values{}, seed: uint64(k)}
	row := d.rows.N * k / testPointCount
	if len(given) > 0 && k > 0 && d.rows.N > 0 { // extreme covariates switch on what typical ones may leave off
		columns := d.rows.Columns[given[k%len(given)].Name]
		column := columns[len(columns)-1-(k-1)/2%len(columns)]
		row = floats.MaxIdx(column)
		if k%2 == 0 {
			row = floats.MinIdx(column)
		}
	}
	for _, v := range given {
		for j := range v.Size() {
			low, high := v.Space.Bounds(j)
			p.given[v.Name] = append(p.given[v.Name], min(max(0.5, low), high))
		}
		if d.rows.N > 0 {
			readRow(p.given[v.Name], d.rows.Columns[v.Name], row)
		}
	}
	if d.rows.N > 0 {
		d.chart.Free(p.u, readRow(make([]float64, len(p.u)), d.rows.Columns[d.x.Name], row))
	}
	random := rand.New(rand.NewPCG(p.seed, 1))
	aside := make([]float64, len(p.u))
	for i, u := range p.u {
		if !float.Finite(u) {
			u = math.Log(d.units[i])
		}
		p.u[i], aside[i] = min(max(u, -limits[i]), limits[i]), offset*chartUnits[i]*signed(random)
	}
	floats.Add(p.u, aside)
	p.x = d.at(p.u)
	for halvings := 0; halvings < maxHalvings && !model.SupportMoves() && !d.supports(known(nil), p, p.x); halvings++ {
		floats.Scale(0.5, aside)
		floats.Sub(p.u, aside)
		p.x = d.at(p.u)
	}
	return p
}

// startingPoints returns the test points to search from. If the data are large numbers, one more lies
// near the origin, where the small numbers written in a formula put their breaks.
func (d *domain) startingPoints() []*testPoint {
	testPoints, first := d.testPoints, d.testPoints[0]
	if len(first.x) == 1 && len(first.given) == 0 {
		testPoints = testPoints[:1]
	}
	if max(floats.Norm(first.x, math.Inf(1)), slices.Max(d.units)) < largeData || d.bounded() {
		return testPoints
	}
	ones := slices.Repeat([]float64{1}, len(first.x))
	origin := &testPoint{u: generic(len(ones)), chartUnits: ones, units: ones, given: first.given}
	origin.x = d.at(origin.u)
	return slices.Insert(slices.Clone(testPoints), 1, origin)
}

// at returns x(u).
func (d *domain) at(u []float64) []float64 {
	return slices.Clone(d.point.Run(symbolic.Values{d.u.Name: u})[0])
}

// faces counts the finite bounds of a coordinate.
func (d *domain) faces(k int) int {
	low, high := d.space.Bounds(k)
	return floats.Count(float.Finite, []float64{low, high})
}

// bounded reports whether every coordinate has two faces.
func (d *domain) bounded() bool { return float.Finite(d.space.Low) && float.Finite(d.space.High) }

// supports reports whether x is in the model's support, with p's covariates.
func (d *domain) supports(at *guess, p *testPoint, x []float64) bool {
	return d.support == nil || d.support.run(at, p, x)[0][0] != 0
}

// move returns x + t · direction, brought back onto a curved space.
func (d *domain) move(x []float64, t float64, direction []float64) []float64 {
	return d.retract(floats.AddScaledTo(make([]float64, len(x)), x, t, direction))
}

func (d *domain) retract(x []float64) []float64 {
	if d.space.Chart == nil {
		return x
	}
	u := make([]float64, len(x))
	d.chart.Free(u, x)
	return d.at(u)
}

// distances are those of a line's points from its test point, in the chart's units.
var distances = [...]float64{0.25, 0.5, 1, 1.5, 2, 3, 4.5, 6.2, 9, 14, 22, 45, 100, 300, 1e3, 1e4, 1e5, 1e6, 1e8, 1e10, 1e12, 1e15, lineReach}

// line returns points along a line through p that crosses the whole domain. The middle one is p's own.
// Those that rounding puts on the boundary are nil.
func (d *domain) line(p *testPoint) [][]float64 {
	if p.line != nil {
		return p.line
	}
	random, direction := rand.New(rand.NewPCG(p.seed, 2)), make([]float64, len(p.u))
	for k := range direction {
		direction[k] = signed(random) * p.chartUnits[k]
	}
	count, u := 0, make([]float64, len(p.u))
	for count < len(distances) && distances[count] <= slices.Max(d.reaches) {
		count++
	}
	p.line = make([][]float64, 2*count+1)
	p.line[count] = p.x
	for k, t := range distances[:count] {
		for _, side := range []int{-1, 1} {
			for i, reach := range d.reaches {
				u[i] = p.u[i] + float64(side)*min(t, reach)*direction[i]
			}
			x := d.at(u)
			if d.space.Interior(x) {
				p.line[count+side*(k+1)] = x
			}
		}
	}
	return p.line
}

// lengths returns, for each coordinate of x, a distance over which a formula is expected to change:
// the data's spread, more far from the test point, and less near the boundary.
func (d *domain) lengths(p *testPoint, x []float64) []float64 {
	const widening = 1e-3 // of the distance from the test point
	lengths := make([]float64, len(x))
	for k := range x {
		low, high := d.space.Bounds(k)
		lengths[k] = min(max(p.units[k], widening*math.Abs(x[k]-p.x[k])), x[k]-low, high-x[k])
	}
	return lengths
}

const (
	epsilon = 0x1p-52
	// resolvedUlps is the least move that keeps two digits of its length.
	resolvedUlps = 256
	// finestStep, in lengths, leaves five digits for the rounding of the formula itself.
	finestStep = 1e-11
)

// resolution returns the least fraction of the lengths by which x can move and keep a few digits of the move.
func resolution(x, lengths []float64) float64 {
	h := finestStep
	for k := range x {
		h = max(h, resolvedUlps*epsilon*math.Abs(x[k])/lengths[k])
	}
	return h
}
