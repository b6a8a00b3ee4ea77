package infer

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/lang"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/symbolic"
)

const (
	// nearBoundary is the coordinate that stands for a row on the boundary: within exp(-10) of it.
	nearBoundary = 10
	// maxCentreRows is enough rows to find a central one, and the data's spread.
	maxCentreRows = 10_000
	// maxAxes limits the cost of Bounded in many dimensions.
	maxAxes = 30
	// An influence is bounded if it grows by less than boundedGrowth from far points to
	// the farthest, or is there a negligible share of its size near the centre.
	boundedGrowth, negligibleShare = 1.5, 0.01
)

// A Curve is the influence of a point that moves along one coordinate of the
// data, while its other coordinates and covariates are those of a central row.
type Curve struct {
	X         []float64
	Influence *mat.Dense // a row for each X, and a column for each entry of θ
}

// Curves returns the influence at n points along each of the coordinates, which count from 0.
// All are found together, since a kernel method pays a pass over the data for any number of points.
func (a *Analysis) Curves(ctx context.Context, coordinates []int, n int) (curves []*Curve, err error) {
	data, r := a.problem.Model.Data, a.newRays()
	var places [][]float64
	for _, coordinate := range coordinates {
		if coordinate < 0 || coordinate >= data.Size() || n < 2 {
			return nil, fmt.Errorf("an influence curve needs two points or more, along one of the %d coordinates of %s", data.Size(), data.Name)
		}
		places = append(places, r.along(coordinate, n)...)
	}
	points := r.points(places)
	influence, err := a.Influence(ctx, &points)
	if err != nil {
		return nil, err
	}
	for k, coordinate := range coordinates {
		own := influence.Slice(k*n, (k+1)*n, 0, influence.RawMatrix().Cols)
		curves = append(curves, &Curve{points.Columns[data.Name][coordinate][k*n : (k+1)*n], mat.DenseCopyOf(own)})
	}
	return curves, nil
}

// along returns n places, which span the data and half as much again on each side.
// They thin out away from the centre, so that long tails do not take them all.
func (r rays) along(coordinate, n int) [][]float64 {
	data := r.model.Data
	low, high := r.low[coordinate], r.high[coordinate]
	margin := max(high-low, r.spread[coordinate]) / 2
	if data.Space.Chart != nil || data.Space.Along(coordinate).HasFaces() {
		margin = min(margin, 1)
	}
	centre, spread := r.centre[coordinate], r.spread[coordinate]
	along := floats.Span(make([]float64, n), math.Asinh((low-margin-centre)/spread), math.Asinh((high+margin-centre)/spread))
	for k, t := range along {
		along[k] = centre + spread*math.Sinh(t)
	}
	period := data.Space.Period
	if period > 0 {
		floats.Span(along, (low+high-period)/2, (low+high+period)/2)
	}
	var places [][]float64
	for _, u := range along {
		places = append(places, slices.Clone(r.centre))
		places[len(places)-1][coordinate] = u
	}
	return places
}

// Bounded reports, for each entry of θ, whether a point's influence stays bounded as the point
// goes to infinity or to the edge of the domain. It compares far points with much farther
// ones, along some axes and along diagonals, with the covariates of a central row.
func (a *Analysis) Bounded(ctx context.Context) ([]bool, error) {
	r := a.newRays()
	reaches := []float64{1, 12, 24}
	if r.straight {
		reaches = []float64{1, 1e3, 1e7}
	}
	var places [][]float64
	for _, direction := range r.directions() {
		for _, reach := range reaches {
			places = append(places, floats.AddScaledTo(make([]float64, len(direction)), r.centre, reach, direction))
		}
	}
	points := r.points(places)
	influence, err := a.Influence(ctx, &points)
	if err != nil {
		return nil, err
	}
	bounded := make([]bool, len(a.Theta))
	for k := range bounded {
		var largest [3]float64 // near, far and farthest
		for row := range places {
			largest[row%3] = max(largest[row%3], math.Abs(influence.At(row, k)))
		}
		bounded[k] = a.problem.Model.Data.Space.Period > 0 && !math.IsNaN(largest[2]) ||
			largest[2] <= boundedGrowth*largest[1] || largest[2] <= negligibleShare*largest[0]
	}
	return bounded, nil
}

// rays leads from a central row through the domain, in its unconstrained coordinates.
type rays struct {
	model    *lang.Model
	chart    lang.Chart
	values   symbolic.Values // the estimate
	row      codegen.Rows
	straight bool // whether the coordinates are the data's own

	centre, spread, low, high []float64
}

func (a *Analysis) newRays() rays {
	model, sample := a.problem.Model, a.problem.Sample.Subsample(maxCentreRows, a.problem.Seed)
	space, columns := model.Data.Space, sample.Columns[model.Data.Name]
	r := rays{model: model, chart: space.Coordinates(), straight: space.Chart == nil && !space.HasFaces(), values: a.problem.Layout.Values(a.Theta)}
	free, x, u := codegen.NewColumns(len(columns), sample.N), make([]float64, len(columns)), make([]float64, len(columns))
	for row := range sample.N {
		for j := range x {
			x[j] = columns[j][row]
		}
		r.chart.Free(u, x)
		for j := range u {
			free[j][row] = u[j]
			if math.IsInf(u[j], 0) {
				free[j][row] = math.Copysign(nearBoundary, u[j])
			}
		}
	}
	distances := make([]float64, sample.N)
	for _, column := range free {
		median, spread := stats.Median(column, nil), stats.MAD(column, nil)
		if spread == 0 {
			spread = max(floats.Max(column)-floats.Min(column), math.SmallestNonzeroFloat64)
		}
		for row, value := range column {
			distances[row] += math.Abs(value-median) / spread
		}
		r.spread, r.low, r.high = append(r.spread, spread), append(r.low, floats.Min(column)), append(r.high, floats.Max(column))
	}
	central := floats.MinIdx(distances)
	for _, column := range free {
		r.centre = append(r.centre, column[central])
	}
	r.row = sample.Slice(central, central+1)
	return r
}

// directions returns both ways along some axes, the main diagonal and an alternating one.
func (r rays) directions() (directions [][]float64) {
	d, space := len(r.centre), r.model.Data.Space
	diagonal, alternating := slices.Repeat([]float64{1}, d), slices.Repeat([]float64{1, -0.7}, d)[:d]
	lines := [][]float64{diagonal, alternating}
	for j := 0; j < d; j += 1 + (d-1)/maxAxes {
		lines = append(lines, make([]float64, d))
		lines[len(lines)-1][j] = 1
	}
	for _, line := range lines {
		for j := range line {
			if space.Chart == nil && !space.Along(j).HasFaces() {
				line[j] *= r.spread[j]
			}
		}
		directions = append(directions, line, floats.ScaleTo(make([]float64, d), -1, line))
	}
	return directions
}

// points returns the observations at the given coordinates.
func (r rays) points(places [][]float64) objective.Sample {
	data := r.model.Data
	free := &symbolic.Var{Name: "free coordinates", Shape: data.Shape}
	point, rows := symbolic.NewEvaluator(r.chart.Point(free.Tensor())), r.row.Pick(make([]int, len(places)))
	delete(rows.Columns, objective.Weight.Name)
	at := func(u []float64) []float64 {
		x := point.Run(symbolic.Values{free.Name: u})[0]
		for j := 0; j < len(x) && data.Space.Discrete; j++ {
			x[j] = data.Space.Nearest(x[j])
		}
		return x
	}
	for row, u := range places {
		for j, x := range at(r.withinSupport(u, at)) {
			rows.Columns[data.Name][j][row] = x
		}
	}
	return objective.Sample{Rows: rows}
}

// withinSupport returns u if the support holds it, and otherwise a place on the way there from the centre that is just inside.
func (r rays) withinSupport(u []float64, at func(u []float64) []float64) []float64 {
	const closeness = 1e-6 // in spreads
	if r.model.Support == nil {
		return u
	}
	values, test := maps.Clone(r.values), symbolic.NewEvaluator(symbolic.Scalar(r.model.InSupport()))
	for _, z := range r.model.Given {
		values[z.Name] = slices.Concat(r.row.Columns[z.Name]...)
	}
	holds := func(u []float64) bool {
		values[r.model.Data.Name] = at(u)
		return test.Run(values)[0][0] != 0
	}
	if holds(u) {
		return u
	}
	inside, step := r.centre, floats.SubTo(make([]float64, len(u)), u, r.centre)
	for floats.Norm(floats.DivTo(make([]float64, len(u)), step, r.spread), math.Inf(1)) > closeness {
		floats.Scale(0.5, step)
		next := floats.AddTo(make([]float64, len(u)), inside, step)
		if holds(next) {
			inside = next
		}
	}
	return inside
}
