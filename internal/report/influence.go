package report

import (
	"fmt"
	"strings"

	"gonum.org/v1/gonum/floats"

	"msd/diag"
	"msd/internal/chart"
	"msd/runtime/objective"
	"msd/runtime/view"
)

// farTail is the ratio of the whole range of the data to its bulk beyond which a plot shows only the bulk.
const farTail = 3

// NoInfluence returns the section on influence for a fit that has none to show.
func NoInfluence(reason string) Section {
	return Section{Name: "influence", Title: "Influence", Notes: []string{reason}}
}

// Influence returns the section on how observations move the estimate. place names a row.
func Influence(p *objective.Problem, v *view.Influence, place func(row int) string) Section {
	s, data := NoInfluence(boundedness(p.Layout, v.Bounded)), p.Model.Data
	s.notef("A shift is how far one observation moves an estimate, in standard errors.")
	if data.Size() > 1 || len(p.Model.Given) > 0 {
		s.notef("Along a curve, the other coordinates and the covariates are those of a central row.")
	}
	s.noteFeatured(p.Layout, maxFeatured-1)
	if len(v.Peaks.X) < v.Rows {
		s.notef("In the plot of the rows, each dot is the most influential of a run of them.")
	}
	if v.MaxRows > 0 && v.Rows >= v.MaxRows && (v.Rows < p.Sample.N || p.Sample.Stream != nil) {
		s.notef("Only the first %d rows were looked at; msdc influence looks at all.", v.Rows)
	}
	for _, position := range view.Featured(p.Layout, maxFeatured-1) {
		curve, coordinate := v.Steepest(position)
		panel := chart.Panel{
			Title: p.Layout.Label(position) + ": " + Verdict(v.Bounded[position]),
			X:     chart.Axis{Label: objective.EntryLabel(data.Name, data.Shape, coordinate), Whole: data.Space.Discrete}, Y: chart.Axis{Label: "shift"},
			Layers: []chart.Layer{{Kind: chart.Rules, Color: chart.Grey, Y: []float64{0}}, {Color: chart.Color(0), X: curve.X, Y: curve.Y}},
		}
		column := p.Sample.Columns[data.Name][coordinate]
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
	s.Tables = []Table{{Rows: leading(p, v, place)}}
	return s
}

// Verdict returns "bounded" or "unbounded".
func Verdict(bounded bool) string {
	if bounded {
		return "bounded"
	}
	return "unbounded"
}

// boundedness says for which entries of θ the influence is bounded.
func boundedness(layout *objective.Layout, bounded []bool) string {
	var unbounded []string
	for position, is := range bounded {
		if !is {
			unbounded = append(unbounded, layout.Label(position))
		}
	}
	if len(unbounded) == 0 {
		return "The influence on every parameter is bounded: there is a limit to how far one observation can move the estimate, wherever it lies."
	}
	return fmt.Sprintf("The influence on %s is unbounded: one observation that lies far enough out can move the estimate by any amount.", diag.List("and", unbounded))
}

// leading returns the table of the most influential rows.
func leading(p *objective.Problem, v *view.Influence, place func(row int) string) [][]string {
	const most = 4 // coordinates
	rows := [][]string{{"most influential rows", p.Model.Data.Name, "moves", "by", "shift"}}
	for _, row := range v.Leading {
		var entries []string
		for _, x := range row.X[:min(len(row.X), most)] {
			entries = append(entries, fmt.Sprintf("%.*g", max(10/len(row.X), 4), x))
		}
		if len(row.X) > most {
			entries = append(entries, "...")
		}
		rows = append(rows, []string{
			place(row.Row), strings.Join(entries, ", "), p.Layout.Label(row.Position),
			fmt.Sprintf("%+.3g", row.Influence[row.Position]/v.Count), fmt.Sprintf("%+.3g", row.Shift),
		})
	}
	return rows
}
