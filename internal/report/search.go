package report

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
	logRatio    = 1000 // values that differ by more need a logarithmic axis
)

// Loss returns the section with the objective along some entries of theta. interval gives an entry's 95% limits, or nil.
func Loss(ctx context.Context, p *objective.Problem, e objective.Estimator, obj objective.Objective, theta []float64,
	interval func(position int) []float64) (Section, error) {
	s := Section{Name: "loss", Title: "Loss curves"}
	loss, err := view.NewLoss(ctx, p, e, obj, theta)
	if err != nil {
		return s, err
	}
	s.notef("The objective along one parameter, with the others held where they are.")
	s.noteFeatured(p.Layout, maxFeatured)
	if loss.Rows < p.Sample.N || p.Sample.Stream != nil {
		s.notef("The curves may use a subsample, and then match the value and slope of the whole objective at the mark.")
	}
	for _, position := range view.Featured(p.Layout, maxFeatured) {
		curve, err := loss.Around(ctx, position, lossPoints)
		if err != nil {
			return s, err
		}
		here, err := loss.Along(ctx, position, theta[position], theta[position], 2)
		if err != nil {
			return s, err
		}
		panel := chart.Panel{X: chart.Axis{Label: p.Layout.Label(position)}, Y: chart.Axis{Label: e.Name + " objective"}, Layers: []chart.Layer{
			{Color: chart.Color(0), X: curve.X, Y: curve.Y},
			{Kind: chart.Marks, Name: "fit", Color: chart.Color(1), X: here.X[:1], Y: here.Y[:1]},
		}}
		limits := interval(position)
		if limits != nil {
			panel.Layers = append(panel.Layers, chart.Layer{Kind: chart.Rules, Name: "95% interval", Color: chart.Grey, X: limits})
		}
		s.Figure.Panels = append(s.Figure.Panels, panel)
	}
	return s, nil
}

func (s *Section) noteFeatured(layout *objective.Layout, shown int) {
	if layout.Size() > shown {
		s.notef("Of the %d parameters, %d are plotted.", layout.Size(), shown)
	}
}

// Path returns the section on the steps of a result.
func Path(layout *objective.Layout, result *minimise.Result) Section {
	s := Section{Name: "path", Title: "The optimiser's path"}
	switch {
	case result.Solver == minimise.ClosedForm:
		s.notef("The objective is quadratic in the parameters, so it was solved in closed form, with no result.")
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
		panel.Y.Log = slices.Min(y) > 0 && slices.Max(y) > logRatio*slices.Min(y)
		if len(steps) <= maxMarked {
			panel.Layers = append(panel.Layers, chart.Layer{Kind: chart.Marks, Color: chart.Color(0), X: steps, Y: y})
		}
		s.Figure.Panels = append(s.Figure.Panels, panel)
	}
	s.notef("%s took %d steps, and evaluated the objective %d times.", result.Solver, len(result.Path)-1, result.Evaluations)
	for _, step := range result.Path {
		if step.Rows != last.Rows {
			s.notef("Some steps saw only a part of the rows, so the objective may jump.")
			break
		}
	}
	add("objective", series(func(_ int, step search.Step) float64 { return step.Value }))
	if last.Theta == nil {
		return s
	}
	s.noteFeatured(layout, maxFeatured-1)
	for _, position := range view.Featured(layout, maxFeatured-1) {
		add(layout.Label(position), series(func(_ int, step search.Step) float64 {
			if step.Theta == nil {
				return math.NaN()
			}
			return step.Theta[position]
		}))
	}
	return s
}
