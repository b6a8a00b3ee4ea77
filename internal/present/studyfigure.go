package present

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"msd/internal/chart"
	"msd/internal/float"
	"msd/runtime/study"
)

// MaxFigureRows is the most rows of panels in a study's figure.
const MaxFigureRows = 12

const (
	maxTicks     = 7   // labels that fit along a panel
	groupWidth   = 0.6 // of the methods at one swept value, as a share of the gap to the next
	whiskerReach = 8   // in median absolute errors; a longer whisker runs off the panel, so as not to flatten the rest
	logRatio     = 20  // errors that differ by more need a logarithmic axis
	lowCoverage  = 88  // in percent; always in view, so that noise about 95 looks small
	margin       = 0.05
)

// Figure plots the estimates, their RMSE and the coverage against the last swept name, or else against the method.
// It has a row for each parameter at each setting of the other names, and says how many rows it left out.
func (r *Study) Figure() (figure chart.Figure, omitted int) {
	var groups [][]study.Cell
	for k, c := range r.Cells {
		if k == 0 || r.others(c) != r.others(r.Cells[k-1]) {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], c)
	}
	figure.Columns = 2
	if slices.ContainsFunc(r.Cells, func(c study.Cell) bool {
		return slices.ContainsFunc(c.Summary, func(s study.Summary) bool { return s.Intervals > 0 })
	}) {
		figure.Columns = 3
	}
	for _, name := range r.targets() {
		for _, cells := range groups {
			if len(figure.Panels) == MaxFigureRows*figure.Columns {
				omitted++
			} else {
				figure.Panels = append(figure.Panels, r.panels(name, cells)[:figure.Columns]...)
			}
		}
	}
	return figure, omitted
}

// others describes the swept values of a cell, but for the last.
func (r *Study) others(c study.Cell) string {
	var parts []string
	for _, name := range r.Swept[:max(len(r.Swept)-1, 0)] {
		parts = append(parts, fmt.Sprintf("%s = %.10g", name, c.Setting[name]))
	}
	return strings.Join(parts, ", ")
}

// panels returns one row of the figure. Swept values are evenly spaced, in the order given.
func (r *Study) panels(name string, cells []study.Cell) []chart.Panel {
	methods := r.Methods()
	perSetting, x := max(len(r.Design.Methods), 1), chart.Axis{Names: methods}
	last := len(r.Swept) - 1
	if last >= 0 {
		x = chart.Axis{Label: r.Swept[last], Names: make([]string, len(cells)/perSetting)}
		for k := 0; k < len(x.Names); k += 1 + (len(x.Names)-1)/maxTicks {
			x.Names[k] = fmt.Sprintf("%.5g", cells[k*perSetting].Values[last])
		}
	}
	title := r.others(cells[0])
	estimates := chart.Panel{Title: title, X: x, Y: chart.Axis{Label: name + ": median, 5% to 95%"}}
	errors := chart.Panel{Title: title, X: x, Y: chart.Axis{Label: "RMSE of " + name}}
	coverage := chart.Panel{Title: title, X: x, Y: chart.Axis{Label: "coverage of " + name + ", %"}}
	coverage.Layers = []chart.Layer{{Kind: chart.Rules, Color: chart.Grey, Y: []float64{95}}}
	truth := chart.Layer{Name: "truth", Color: chart.Grey}
	smallest, largest, lowest := math.Inf(1), 0.0, float64(lowCoverage)
	bottom, top := math.Inf(1), math.Inf(-1)
	for m, method := range methods {
		spread := chart.Layer{Kind: chart.Marks, Name: method, Color: chart.Color(m)}
		rmse, share := spread, spread
		for k, c := range cells {
			s, ok := find(c, name)
			if !ok || c.Method != method {
				continue
			}
			place, dodge := float64(m), 0.0
			if len(r.Swept) > 0 {
				place, dodge = float64(k/perSetting), groupWidth*((float64(m)+0.5)/float64(len(methods))-0.5)
			}
			truth.X = append(truth.X, place-0.5, place+0.5, math.NaN())
			truth.Y = append(truth.Y, float64(s.Truth), float64(s.Truth), math.NaN())
			spread.X, spread.Y = append(spread.X, place+dodge), append(spread.Y, float64(s.Truth+s.MedianError))
			spread.Low, spread.High = append(spread.Low, float64(s.Truth+s.LowError)), append(spread.High, float64(s.Truth+s.HighError))
			rmse.X, rmse.Y = append(rmse.X, place), append(rmse.Y, float64(s.RMSE))
			share.X, share.Y = rmse.X, append(share.Y, 100*float64(s.Coverage))
			reach := whiskerReach * s.MedianAbsError
			if float.Finite(float64(reach)) {
				bottom = min(bottom, float64(s.Truth), float64(s.Truth+max(s.LowError, -reach)))
				top = max(top, float64(s.Truth), float64(s.Truth+min(s.HighError, reach)))
			}
			if s.RMSE > 0 {
				smallest, largest = min(smallest, float64(s.RMSE)), max(largest, float64(s.RMSE))
			}
			if s.Intervals > 0 {
				lowest = min(lowest, 100*float64(s.Coverage))
			}
		}
		estimates.Layers = append(estimates.Layers, spread)
		errors.Layers, coverage.Layers = append(errors.Layers, joined(rmse)...), append(coverage.Layers, joined(share)...)
	}
	estimates.Layers = slices.Insert(estimates.Layers, 0, truth)
	estimates.Y.Low, estimates.Y.High = bottom-(top-bottom)*margin, top+(top-bottom)*margin
	errors.Y.Log = largest > logRatio*smallest
	if !errors.Y.Log {
		errors.Y.High = (1 + margin) * largest
	}
	coverage.Y.Low, coverage.Y.High = lowest-(100-lowest)*margin, 100+(100-lowest)*margin
	return []chart.Panel{estimates, errors, coverage}
}

// joined returns marks with a line through them.
func joined(marks chart.Layer) []chart.Layer {
	line := marks
	line.Kind = chart.Line
	return []chart.Layer{marks, line}
}
