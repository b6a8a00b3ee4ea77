package present

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/diag"
	"msd/internal/chart"
	"msd/internal/infer"
	"msd/runtime/view"
)

// farTail is the ratio of the whole range of the data to its bulk beyond which a plot shows only the bulk.
const farTail = 3

// A report looks at the influence of as many rows as about a second allows.
const (
	reportWork = 2e10 // multiplications, of which a row takes the square of the number of parameters
	leastWidth = 1000 // below this many parameters, a row's gradient costs more than that product
)

func influenceNote(note string) Section {
	return Section{Name: "influence", Title: "Influence", Notes: []string{note}}
}

func (f *Fitted) influenceSection(ctx context.Context) (Section, error) {
	if f.StdErr == nil {
		return influenceNote("Influence is measured with the standard errors, and this fit has none."), nil
	}
	size := float64(len(f.Labels))
	influence, err := f.Influence(ctx, defaultTop, 1+int(reportWork/size/max(size, leastWidth)), 0)
	if reason, ok := errors.AsType[infer.Unavailable](err); ok {
		return influenceNote(f.Spelling.Text(reason)), nil
	} else if err != nil {
		return Section{}, err
	}
	return influence.Section(), nil
}

// Section returns the influence as a part of a report, with a figure.
func (v *Influence) Section() Section {
	p := v.fit.Found.Problem
	s, data := influenceNote(v.boundedness()), p.Model.Data
	s.notef("A shift is how far one observation moves an estimate, in standard errors.")
	if data.Size() > 1 || len(p.Model.Given) > 0 {
		s.notef("Along a curve, the other coordinates and the covariates are those of a central row.")
	}
	positions := s.feature(p.Layout, maxFeatured-1)
	if len(v.Peaks.X) < v.rows {
		s.notef("In the plot of the rows, each dot is the most influential of a run of them.")
	}
	if v.cutShort {
		s.notef("Only the first %d rows were looked at; msdc influence looks at all.", v.rows)
	}
	for _, position := range positions {
		if math.IsNaN(v.StdErr[position]) {
			continue
		}
		curve, shifts := v.steepest(position)
		panel := chart.Panel{
			Title: v.Labels[position] + ": " + verdict(v.Bounded[position]),
			X:     chart.Axis{Label: curve.Label, Whole: data.Space.Discrete}, Y: chart.Axis{Label: "shift"},
			Layers: []chart.Layer{{Kind: chart.Rules, Color: chart.Grey, Y: []float64{0}}, {Color: chart.Color(0), X: curve.X, Y: shifts}},
		}
		column := p.Sample.Columns[data.Name][curve.Coordinate]
		if data.Space.Period == 0 && !data.Space.Discrete {
			ends := []float64{floats.Min(column), floats.Max(column)}
			panel.Layers = append(panel.Layers, chart.Layer{Kind: chart.Rules, Name: "range of the data", Color: chart.Color(1), X: ends})
			// A bounded curve has its shape where the data is dense, which a far tail would squeeze out of sight.
			low, high := view.Range(column, p.Sample.Weights())
			if v.Bounded[position] && ends[1]-ends[0] > farTail*(high-low) {
				panel.X.Low, panel.X.High = max(curve.X[0], low-(high-low)/2), min(curve.X[len(curve.X)-1], high+(high-low)/2)
			}
		}
		s.Figure.Panels = append(s.Figure.Panels, panel)
	}
	s.Figure.Panels = append(s.Figure.Panels, chart.Panel{
		Title: "the rows", X: chart.Axis{Label: "row", Whole: true}, Y: chart.Axis{Label: "largest shift"},
		Layers: []chart.Layer{{Kind: chart.Dots, Color: chart.Color(0), X: v.Peaks.X, Y: v.Peaks.Y}},
	})
	s.Tables = []Table{{Rows: v.leading()}}
	return s
}

// steepest returns the curve along which θ[position] moves the most, and its shifts there.
func (v *Influence) steepest(position int) (steepest InfluenceCurve, shifts []float64) {
	span := func(y []float64) float64 { return floats.Max(y) - floats.Min(y) }
	for k, curve := range v.Curves {
		y := mat.Col(nil, position, curve.Influence)
		floats.Scale(v.Shift(position, 1), y)
		if k == 0 || span(y) > span(shifts) {
			steepest, shifts = curve, y
		}
	}
	return steepest, shifts
}

func verdict(bounded bool) string {
	if bounded {
		return "bounded"
	}
	return "unbounded"
}

// boundedness says for which entries of θ the influence is bounded.
func (v *Influence) boundedness() string {
	var unbounded []string
	for position, is := range v.Bounded {
		if !is {
			unbounded = append(unbounded, v.Labels[position])
		}
	}
	if len(unbounded) == 0 {
		return "The influence on every parameter is bounded: there is a limit to how far one observation can move the estimate, wherever it lies."
	}
	return fmt.Sprintf("The influence on %s is unbounded: one observation that lies far enough out can move the estimate by any amount.", diag.List("and", unbounded))
}
