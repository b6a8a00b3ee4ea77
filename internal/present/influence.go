package present

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"gonum.org/v1/gonum/mat"

	"msd/diag"
	"msd/internal/guard"
	"msd/internal/infer"
	"msd/internal/report"
	"msd/internal/table"
	"msd/internal/value"
	"msd/runtime/objective"
	"msd/runtime/view"
)

// How much of the influence is summed up, so that its tables and figures stay readable.
const (
	defaultTop = 10
	maxTop     = 10_000
	maxCurves  = 8
)

// An Influence says how observations move an estimate. One more observation among n moves it by about its influence / n.
type Influence struct {
	*view.Influence
	Labels []string // of the entries of θ

	fit      *Fitted
	analysis *infer.Analysis
}

// Influence finds the top rows among the first maxRows, and follows the curve along a coordinate,
// counted from 1. A zero asks for the default number, all rows, or the first few coordinates.
func (f *Fitted) Influence(ctx context.Context, top, maxRows, coordinate int) (*Influence, error) {
	analysis, err := f.Analyse(ctx)
	if err != nil {
		return nil, err
	}
	data := f.Problem.Model.Data
	request := view.InfluenceRequest{Count: float64(f.N), Top: cmp.Or(top, defaultTop), MaxRows: maxRows}
	switch {
	case f.StdErr == nil:
		return nil, infer.Unavailable(f.sprintf("influence is measured with them, so ask for them with %v", diag.Option("stderr")))
	case top < 0 || top > maxTop:
		return nil, diag.Errorf("%v must be from 1 to %d, not %d: %v gives every row", diag.Option("top"), maxTop, top, diag.Option("csv"))
	case coordinate < 0 || coordinate > data.Size():
		return nil, diag.Errorf("%v must be from 1 to %d, the size of %s, not %d", diag.Option("coordinate"), data.Size(), data.Name, coordinate)
	case coordinate > 0:
		request.Coordinates = []int{coordinate - 1}
	default:
		for j := range min(data.Size(), maxCurves) {
			request.Coordinates = append(request.Coordinates, j)
		}
	}
	for _, entry := range f.Entries(f.Problem.Layout) {
		request.StdErr = append(request.StdErr, entry.StdErr)
	}
	v, err := view.NewInfluence(ctx, f.Problem, analysis, request)
	if err != nil {
		return nil, err
	}
	return &Influence{v, f.Labels, f, analysis}, nil
}

// Section returns the influence as a part of a report, with a figure.
func (v *Influence) Section() report.Section {
	return report.Influence(v.fit.Problem, v.Influence, v.fit.Place)
}

// EachRow yields the influence of every row, counted from 0, on each of Labels.
func (v *Influence) EachRow(ctx context.Context, yield func(row int, influence []float64) error) (err error) {
	defer guard.Recover(&err)
	return v.analysis.EachInfluence(ctx, func(first int, rows objective.Sample, influence *mat.Dense) (err error) {
		for k := 0; k < rows.N && err == nil; k++ {
			err = yield(first+k, influence.RawRowView(k))
		}
		return err
	})
}

func (v *Influence) coordinate(curve int) string {
	data := v.fit.Problem.Model.Data
	return objective.EntryLabel(data.Name, data.Shape, v.Coordinates[curve])
}

// String returns tables of the parameters, the most influential rows, and the first curve.
func (v *Influence) String() string {
	const columns, points = 6, 9 // of the curve, to fit a terminal
	f := v.fit
	parameters := [][]string{{"parameter", "estimate", "std. error", "influence"}}
	for _, k := range view.Featured(f.Problem.Layout, maxPrinted) {
		se := v.StdErr[k]
		parameters = append(parameters, []string{v.Labels[k], formatBeside(f.Search.Theta[k], se), formatBeside(se, se), report.Verdict(v.Bounded[k])})
	}
	featured, first := view.Featured(f.Problem.Layout, columns), v.Curves[0]
	curve := [][]string{{"shift by a row at " + v.coordinate(0)}}
	for _, k := range featured {
		curve[0] = append(curve[0], v.Labels[k])
	}
	for point := range points {
		at := point * (len(first.X) - 1) / (points - 1)
		line := []string{formatBeside(first.X[at], first.X[len(first.X)-1]-first.X[0])}
		for _, k := range featured {
			line = append(line, fmt.Sprintf("%+.3g", v.Shift(k, first.Influence.At(at, k))))
		}
		curve = append(curve, line)
	}
	text := strings.Join([]string{
		f.how() + "\n",
		table.Format(parameters), table.Format(v.Section().Tables[0].Rows), table.Format(curve),
		"A shift is how far one observation moves an estimate, in standard errors.\n",
	}, "\n")
	if len(v.Labels) > columns {
		text += f.sprintf("%v and %v give all %d parameters.\n", diag.Option("json"), diag.Option("csv"), len(v.Labels))
	}
	return text
}

// WriteCSV writes a line for each row, with its influence on each parameter.
func (v *Influence) WriteCSV(ctx context.Context, w io.Writer) error {
	const block = 4096 // rows between looks for a failed write or a cancellation
	out := table.NewCSV(w)
	out.Text("row", "place").Text(v.Labels...).End()
	err := v.EachRow(ctx, func(row int, influence []float64) error {
		out.Numbers(float64(row + 1)).Text(v.fit.Place(row)).Numbers(influence...).End()
		if row%block == 0 {
			return errors.Join(out.Flush(), ctx.Err())
		}
		return nil
	})
	return cmp.Or(err, out.Flush())
}

// WriteCurves writes CSV with a line for each point of each influence curve.
func (v *Influence) WriteCurves(w io.Writer) error {
	out := table.NewCSV(w)
	out.Text("coordinate", "at").Text(v.Labels...).End()
	for k, curve := range v.Curves {
		for point, x := range curve.X {
			out.Text(v.coordinate(k)).Numbers(x).Numbers(curve.Influence.RawRowView(point)...).End()
		}
	}
	return out.Flush()
}

// WriteJSON writes everything, with the rows last and in bounded memory. Lists of influence follow "labels".
func (v *Influence) WriteJSON(ctx context.Context, w io.Writer) error {
	type curve struct {
		Coordinate string      `json:"coordinate"`
		At         value.Value `json:"at"`
		Influence  value.Value `json:"influence"`
	}
	type row struct {
		Row       int        `json:"row"`
		Place     string     `json:"place"`
		Parameter string     `json:"parameter"`
		Shift     value.Real `json:"shift"`
	}
	summary := struct {
		Method   string      `json:"method"`
		N        int         `json:"n"`
		Labels   []string    `json:"labels"`
		Estimate value.Value `json:"estimate"`
		StdErr   value.Value `json:"stderr"`
		Bounded  []bool      `json:"bounded"`
		Warnings []string    `json:"warnings"`
		Top      []row       `json:"top"`
		Curves   []curve     `json:"curves"`
	}{v.fit.Method, v.fit.N, v.Labels, value.Vector(v.fit.Search.Theta...), value.Vector(v.StdErr...), v.Bounded, v.fit.Warnings, nil, nil}
	for _, r := range v.Leading {
		summary.Top = append(summary.Top, row{r.Row + 1, v.fit.Place(r.Row), v.Labels[r.Position], value.Real(r.Shift)})
	}
	for k, c := range v.Curves {
		summary.Curves = append(summary.Curves, curve{v.coordinate(k), value.Vector(c.X...), value.Matrix(c.Influence)})
	}
	text, err := json.Marshal(summary)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	text = append(text[:len(text)-1], `,"influence":[`...)
	err = v.EachRow(ctx, func(_ int, influence []float64) error {
		_, err := out.Write(value.Vector(influence...).AppendJSON(text))
		text = append(text[:0], ',')
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "]}")
	return out.Flush()
}
