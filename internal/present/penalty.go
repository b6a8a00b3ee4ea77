package present

import (
	"cmp"
	"math"
	"slices"

	"msd/internal/chart"
)

const (
	maxTraces = 100 // entries whose paths are drawn
	maxNamed  = 6   // of those, that get a colour and a name
)

// penaltySection shows the estimates and the criterion along a penalty's path.
func (f *Fitted) penaltySection() Section {
	s := Section{Name: "penalty", Title: "The penalty's path"}
	if f.Path == nil {
		return s
	}
	var values, scores []float64
	for _, step := range f.Path.Steps {
		values, scores = append(values, step.Value), append(scores, float64(step.Score))
		if step.Failure != "" {
			scores[len(scores)-1] = math.NaN()
		}
	}
	add := func(y chart.Axis, layers ...chart.Layer) {
		chosen := chart.Layer{Kind: chart.Rules, Name: "chosen", Color: chart.Color(6), X: []float64{f.Path.Chosen}}
		s.Figure.Panels = append(s.Figure.Panels, chart.Panel{X: chart.Axis{Label: f.Path.Const, Log: slices.Min(values) > 0}, Y: y, Layers: append(layers, chosen)})
	}
	s.notef("%s chose %s = %.4g.", f.Path.Criterion, f.Path.Const, f.Path.Chosen)
	positions := f.shrunk()
	if len(positions) > maxTraces {
		s.notef("Of the %d entries that move, the %d that are largest there are drawn.", len(positions), maxTraces)
	}
	var traces []chart.Layer
	for rank, position := range slices.Backward(positions[:min(len(positions), maxTraces)]) {
		trace := chart.Layer{Color: chart.Pale, X: values, Y: f.trace(position)}
		if rank < maxNamed {
			trace.Name, trace.Color = f.Found.Layout.Label(position), chart.Color(rank)
		}
		traces = append(traces, trace)
	}
	s.Figure.Columns = 2
	add(chart.Axis{Label: "estimate"}, traces...)
	add(chart.Axis{Label: f.Path.Criterion}, chart.Layer{Color: chart.Grey, X: values, Y: scores}, chart.Layer{Kind: chart.Dots, Color: chart.Color(6), X: values, Y: scores})
	return s
}

// trace returns θ[position] at each step of the penalty's path, or NaN where there is no fit.
func (f *Fitted) trace(position int) []float64 {
	trace := slices.Repeat([]float64{math.NaN()}, len(f.Path.Steps))
	for k, step := range f.Found.Path.Steps {
		if step.Converged() && step.Theta != nil {
			trace[k] = step.Theta[position]
		}
	}
	return trace
}

// shrunk returns the entries of θ that the path takes to 0 and away from it, or all if there are none. Those that are largest at the estimate come first.
func (f *Fitted) shrunk() (positions []int) {
	theta := f.Found.Search.Theta
	var all []int
	for position := range theta {
		all = append(all, position)
		trace := f.trace(position)
		if slices.Contains(trace, 0) && slices.ContainsFunc(trace, func(x float64) bool { return math.Abs(x) > 0 }) {
			positions = append(positions, position)
		}
	}
	if positions == nil {
		positions = all
	}
	slices.SortStableFunc(positions, func(a, b int) int { return cmp.Compare(math.Abs(theta[b]), math.Abs(theta[a])) })
	return positions
}
