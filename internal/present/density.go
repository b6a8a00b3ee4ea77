package present

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"msd/internal/chart"
	"msd/lang"
	"msd/runtime/objective"
	"msd/runtime/view"
)

const (
	maxCoordinates = 4    // in a grid of pairs
	maxDots        = 400  // of each kind, in one panel
	maxDraws       = 2000 // enough for a histogram, and quick
	densityPoints  = 240  // enough for a smooth curve at a panel's width
	maxPeak        = 3    // the height at which a pole is cut off, in units of the tallest bar
)

// densitySection sets the data against the fitted model.
func (f *Fitted) densitySection(ctx context.Context) Section {
	s, p := Section{Name: "density", Title: "The data and the fitted density"}, f.Found.Problem
	add := s.addPairs
	if p.Model.Data.Size() == 1 {
		add = s.addCurve
	}
	if err := add(ctx, p, f.Found.Search.Theta); err != nil {
		s.notef("There is no plot: %v.", err)
	}
	if p.Sample.Stream != nil {
		s.notef("The data was read in passes, and a random %d of its rows stand for it here.", p.Sample.N)
	}
	return s
}

// densityPanel returns a histogram under the model's curve. A pole of the density is cut off.
func densityPanel(label string, h view.Histogram, model view.Curve, discrete bool) chart.Panel {
	tallest, peak := slices.Max(h.Heights), 0.0
	for _, y := range model.Y {
		peak = max(peak, y)
	}
	panel := chart.Panel{
		X: chart.Axis{Label: label, Low: h.Edges[0], High: h.Edges[len(h.Heights)], Whole: discrete},
		Y: chart.Axis{Label: "density", High: 1.06 * max(tallest, min(peak, maxPeak*tallest))},
		Layers: []chart.Layer{
			{Kind: chart.Bars, Name: "data", Color: chart.Color(0), X: h.Edges, Y: h.Heights},
			{Name: "model", Color: chart.Color(1), X: model.X, Y: model.Y},
		},
	}
	if discrete {
		panel.Y.Label, panel.Layers[1].Kind = "probability", chart.Marks
	}
	return panel
}

func (s *Section) addCurve(ctx context.Context, p *objective.Problem, theta []float64) error {
	d, err := view.NewDensity(ctx, p, theta, densityPoints)
	if err != nil {
		return err
	}
	data := p.Model.Data
	linear := densityPanel(data.Name, d.Histogram, d.Curve, data.Space.Discrete)
	s.Figure.Panels = []chart.Panel{linear}
	switch {
	case d.Improper:
		s.notef("The fitted density cannot be normalised, so its curve is only scaled to the area of the histogram.")
	case len(p.Model.Given) > 0:
		s.notef("The curve is the mean of the fitted densities at the covariates of up to %d rows.", view.MaxCovariateRows)
	case !data.Space.Discrete:
		s.notef("The density is normalised by quadrature. The logarithmic scale on the right shows its tails.")
	}
	if d.Ranks != nil {
		s.notef("On the right is each such row's fitted chance of a smaller value, which is uniform if the model is right.")
		ranks := view.NewHistogram(d.Ranks, nil, -1e-9, 1+1e-9, 10)
		s.Figure.Panels = append(s.Figure.Panels, densityPanel("chance of a smaller value", ranks, view.Curve{X: []float64{0, 1}, Y: []float64{1, 1}}, false))
	} else if !data.Space.Discrete {
		s.Figure.Panels = append(s.Figure.Panels, logPanel(linear, d.Histogram))
	}
	if d.Outside > 0 {
		s.notef("%.2g%% of the data lies beyond the plot.", 100*d.Outside)
	}
	return nil
}

// logPanel returns a density's panel on a logarithmic scale, with a mark for each bin that is not empty.
func logPanel(panel chart.Panel, h view.Histogram) chart.Panel {
	marks := chart.Layer{Kind: chart.Marks, Color: chart.Color(0), X: h.Outline().X, Y: h.Heights}
	panel.Y.Log, panel.Y.Low = true, panel.Y.High
	for _, height := range h.Heights {
		if height > 0 {
			panel.Y.Low = min(panel.Y.Low, height/4)
		}
	}
	peak := slices.Max(panel.Layers[1].Y)
	if peak > 0 {
		panel.Y.Low = min(panel.Y.Low, peak/4)
	}
	panel.Y.High *= 1.3
	panel.Layers = []chart.Layer{marks, panel.Layers[1]}
	return panel
}

func (s *Section) addPairs(ctx context.Context, p *objective.Problem, theta []float64) error {
	c, err := view.Compare(ctx, p, theta, maxDraws)
	if err != nil {
		return err
	}
	data, shown := p.Model.Data, min(p.Model.Data.Size(), maxCoordinates)
	label := func(j int) string { return p.Model.Names.Label(data.Name, data.Shape, j) }
	if c.Draws != nil {
		s.notef("%d observations are set against %d draws from the fitted model.", len(c.Data[0]), len(c.Draws[0]))
	}
	if shown < data.Size() {
		s.notef("These are the first %d of the %d coordinates.", shown, data.Size())
	}
	for _, warning := range c.Warnings {
		s.notef("Warning: %s.", warning)
	}
	for j := range shown {
		observed, model := c.Marginal(j)
		s.Figure.Panels = append(s.Figure.Panels, densityPanel(label(j), observed, model, data.Space.Discrete))
	}
	for j := range shown {
		for k := j + 1; k < shown; k++ {
			if data.Space.Discrete && data.Space.Levels() == 2 {
				s.Figure.Panels = append(s.Figure.Panels, jointPanel(c, data.Space, j, k, label))
			} else {
				s.Figure.Panels = append(s.Figure.Panels, scatterPanel(c, j, k, label))
			}
		}
	}
	if shown == maxCoordinates {
		s.Figure.Columns = maxCoordinates
	}
	return nil
}

func scatterPanel(c *view.Comparison, j, k int, label func(int) string) chart.Panel {
	panel := chart.Panel{
		X: chart.Axis{Label: label(j), Low: c.Frames[j].Low, High: c.Frames[j].High},
		Y: chart.Axis{Label: label(k), Low: c.Frames[k].Low, High: c.Frames[k].High},
	}
	n, random := min(len(c.Data[j]), maxDots), rand.New(rand.NewPCG(0, 0))
	dots := func(columns [][]float64, j int) []float64 { return c.Frames[j].Jitter(thin(columns[j], n), random) }
	if c.Draws != nil {
		panel.Layers = append(panel.Layers, chart.Layer{Kind: chart.Dots, Color: chart.Color(1), X: dots(c.Draws, j), Y: dots(c.Draws, k)})
	}
	panel.Layers = append(panel.Layers, chart.Layer{Kind: chart.Dots, Color: chart.Color(0), X: dots(c.Data, j), Y: dots(c.Data, k)})
	return panel
}

// jointPanel shows how often two discrete coordinates take each of their four pairs of values.
func jointPanel(c *view.Comparison, space lang.Space, j, k int, label func(int) string) chart.Panel {
	shares := func(columns [][]float64) view.Histogram {
		pairs, middle := make([]float64, len(columns[j])), (c.Frames[j].Low+c.Frames[j].High)/2
		for row := range pairs {
			if columns[j][row] > middle {
				pairs[row] += 2
			}
			if columns[k][row] > middle {
				pairs[row]++
			}
		}
		return view.NewHistogram(pairs, nil, -0.5, 3.5, 4)
	}
	var model view.Curve
	if c.Draws != nil {
		model = shares(c.Draws).Outline()
	}
	panel := densityPanel(label(j)+", "+label(k), shares(c.Data), model, true)
	for _, first := range []float64{space.Low, space.High} {
		for _, second := range []float64{space.Low, space.High} {
			panel.X.Names = append(panel.X.Names, fmt.Sprintf("%g, %g", first, second))
		}
	}
	return panel
}

// thin returns at most n evenly spaced values, the first and the last among them.
func thin(values []float64, n int) []float64 {
	if len(values) <= n {
		return values
	}
	kept := make([]float64, n)
	for k := range kept {
		kept[k] = values[k*(len(values)-1)/max(n-1, 1)]
	}
	return kept
}
