package present

import (
	"context"
	"math"
	"slices"

	"msd/internal/chart"
	"msd/internal/minimise"
	"msd/internal/search"
	"msd/runtime/objective"
	"msd/runtime/view"
)

const (
	maxFeatured = 6    // entries of θ that get a panel
	maxSteps    = 300  // of a path, in one panel
	maxMarked   = 40   // steps that get a mark each, before the marks would touch
	lossPoints  = 61   // enough for a smooth curve at a panel's width
	logSteps    = 1000 // steps whose values differ by a larger factor need a logarithmic axis
)

// Each point of a loss curve evaluates the whole objective, so a model with very many parameters gets coarser curves.
const hugeModel, fewLossPoints = 5000, 13

// lossSection shows the objective along some entries of θ.
func (f *Fitted) lossSection(ctx context.Context) (Section, error) {
	s, p, theta := Section{Name: "loss", Title: "Loss curves"}, f.Found, f.Found.Search.Theta
	loss, err := view.NewLoss(ctx, p.Problem, p.Estimator, p.Objective, theta)
	if err != nil {
		return s, err
	}
	s.notef("The objective along one parameter, with the others held where they are.")
	positions, entries := s.feature(p.Layout, maxFeatured), f.Entries(p.Layout)
	if loss.Rows < p.Sample.N || p.Sample.Stream != nil {
		s.notef("The curves may use a subsample, and then match the value and slope of the whole objective at the mark.")
	}
	points := lossPoints
	if p.Layout.Size() > hugeModel {
		points = fewLossPoints
	}
	for _, position := range positions {
		curve, err := loss.Around(ctx, position, points)
		if err != nil {
			return s, err
		}
		here, err := loss.Along(ctx, position, theta[position], theta[position], 2)
		if err != nil {
			return s, err
		}
		panel := chart.Panel{X: chart.Axis{Label: p.Layout.Label(position)}, Y: chart.Axis{Label: f.Method + " objective"}, Layers: []chart.Layer{
			{Color: chart.Color(0), X: curve.X, Y: curve.Y},
			{Kind: chart.Marks, Name: "fit", Color: chart.Color(1), X: here.X[:1], Y: here.Y[:1]},
		}}
		if !math.IsNaN(entries[position].StdErr) {
			limits := []float64{entries[position].Low, entries[position].High}
			panel.Layers = append(panel.Layers, chart.Layer{Kind: chart.Rules, Name: percent(f.IntervalLevel()) + " interval", Color: chart.Grey, X: limits})
		}
		s.Figure.Panels = append(s.Figure.Panels, panel)
	}
	return s, nil
}

// feature is featured, with a note if it leaves some entries out.
func (s *Section) feature(layout *objective.Layout, n int) []int {
	if layout.Size() > n {
		s.notef("Of the %d parameters, %d are plotted.", layout.Size(), n)
	}
	return featured(layout, n)
}

// featured returns at most n entries of θ for plots and tables, in order, shared out among the parameters.
func featured(layout *objective.Layout, n int) (positions []int) {
	for round := 0; len(positions) < min(n, layout.Size()); round++ {
		for k := range layout.Vars {
			from, to := layout.Range(k)
			if from+round < to && len(positions) < n {
				positions = append(positions, from+round)
			}
		}
	}
	slices.Sort(positions)
	return positions
}

// pathSection shows the steps of the search.
func (f *Fitted) pathSection() Section {
	s, layout, result := Section{Name: "path", Title: "The optimiser's path"}, f.Found.Layout, f.Found.Search
	switch {
	case result.Solver == minimise.ClosedForm:
		s.notef("The objective is quadratic in the parameters, so it was solved in closed form, with no search.")
		return s
	case len(result.Path) < 2:
		s.notef("The solver, %s, recorded no steps.", result.Solver)
		return s
	}
	series := func(value func(k int, step search.Step) float64) []float64 {
		values := make([]float64, len(result.Path))
		for k, step := range result.Path {
			values[k] = value(k, step)
		}
		return thin(values, maxSteps)
	}
	steps, last := series(func(k int, _ search.Step) float64 { return float64(k) }), result.Path[len(result.Path)-1]
	add := func(label string, y []float64) {
		panel := chart.Panel{X: chart.Axis{Label: "step", Whole: true}, Y: chart.Axis{Label: label}, Layers: []chart.Layer{{Color: chart.Color(0), X: steps, Y: y}}}
		panel.Y.Log = slices.Min(y) > 0 && slices.Max(y) > logSteps*slices.Min(y)
		if len(steps) <= maxMarked {
			panel.Layers = append(panel.Layers, chart.Layer{Kind: chart.Marks, Color: chart.Color(0), X: steps, Y: y})
		}
		s.Figure.Panels = append(s.Figure.Panels, panel)
	}
	s.notef("%s took %d steps, and evaluated the objective %d times.", result.Solver, len(result.Path)-1, result.Evaluations)
	if slices.ContainsFunc(result.Path, func(step search.Step) bool { return step.Rows != last.Rows }) {
		s.notef("Some steps saw only a part of the rows, so the objective may jump.")
	}
	add("objective", series(func(_ int, step search.Step) float64 { return step.Value }))
	if last.Theta == nil {
		return s
	}
	for _, position := range s.feature(layout, maxFeatured-1) {
		add(layout.Label(position), series(func(_ int, step search.Step) float64 {
			if step.Theta == nil {
				return math.NaN()
			}
			return step.Theta[position]
		}))
	}
	return s
}
