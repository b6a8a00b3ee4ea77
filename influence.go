package msd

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

	"msd/internal/infer"
	"msd/internal/report"
	"msd/internal/table"
	"msd/runtime/objective"
	"msd/runtime/view"
)

// InfluenceOptions say how much of the influence to sum up.
type InfluenceOptions struct {
	Top        int // the number of most influential rows; 10 by default
	Coordinate int // the one coordinate, from 1, along which to follow a curve; by default each of the first 8
}

// An Influence says how observations move an estimate. One more observation among n moves it by about its influence / n.
type Influence struct {
	*view.Influence
	Labels []string // of the entries of θ

	fit      *Fit
	analysis *infer.Analysis
}

// Influence finds the most influential rows and the influence curves, and whether those stay bounded.
// Its error is an infer.Unavailable for a fit that can have no standard errors.
func (f *Fit) Influence(ctx context.Context, options InfluenceOptions) (*Influence, error) {
	return f.influence(ctx, options, 0)
}

func (f *Fit) influence(ctx context.Context, options InfluenceOptions, maxRows int) (*Influence, error) {
	const maxTop, maxCurves = 10_000, 8
	analysis, err := f.Analyse(ctx)
	if err != nil {
		return nil, err
	}
	p, data := f.Problem, f.Problem.Model.Data
	request := view.InfluenceRequest{Count: p.Count(), Top: cmp.Or(options.Top, 10), MaxRows: maxRows}
	switch {
	case f.StdErr == nil:
		return nil, infer.Unavailable("influence is measured with them, so ask for them with --stderr")
	case options.Top < 0 || options.Top > maxTop:
		return nil, fmt.Errorf("--top must be from 1 to %d, not %d: --csv gives every row", maxTop, options.Top)
	case options.Coordinate < 0 || options.Coordinate > data.Size():
		return nil, fmt.Errorf("--coordinate must be from 1 to %d, the size of %s, not %d", data.Size(), data.Name, options.Coordinate)
	case options.Coordinate > 0:
		request.Coordinates = []int{options.Coordinate - 1}
	default:
		for j := range min(data.Size(), maxCurves) {
			request.Coordinates = append(request.Coordinates, j)
		}
	}
	stderr := map[string][]float64{}
	for name, value := range f.StdErr {
		stderr[name] = value.Data
	}
	request.StdErr = p.Layout.Pack(stderr)
	v, err := view.NewInfluence(ctx, p.Problem, analysis, request)
	if err != nil {
		return nil, err
	}
	return &Influence{v, f.Labels, f, analysis}, nil
}

// Section returns the influence as a part of a report, with a figure.
func (v *Influence) Section() report.Section {
	return report.Influence(v.fit.Problem.Problem, v.Influence, v.fit.Problem.Place)
}

// EachRow yields the influence of every row, counted from 0, on each of Labels.
func (v *Influence) EachRow(ctx context.Context, yield func(row int, influence []float64) error) error {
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
	const columns, points = 6, 9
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
		strings.TrimSpace(f.Data.String()) + "\n" + f.how() + "\n",
		table.Format(parameters), table.Format(v.Section().Tables[0].Rows), table.Format(curve),
		"A shift is how far one observation moves an estimate, in standard errors.\n",
	}, "\n")
	if len(v.Labels) > columns {
		text += fmt.Sprintf("--json and --csv give all %d parameters.\n", len(v.Labels))
	}
	return text
}

// WriteCSV writes a line for each row, with its influence on each parameter.
func (v *Influence) WriteCSV(ctx context.Context, w io.Writer) error {
	out := table.NewCSV(w)
	out.Text("row", "place").Text(v.Labels...).End()
	err := v.EachRow(ctx, func(row int, influence []float64) error {
		out.Numbers(float64(row + 1)).Text(v.fit.Problem.Place(row)).Numbers(influence...).End()
		if row%4096 == 0 {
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
		Coordinate string `json:"coordinate"`
		At         Value  `json:"at"`
		Influence  Value  `json:"influence"`
	}
	type row struct {
		Row       int    `json:"row"`
		Place     string `json:"place"`
		Parameter string `json:"parameter"`
		Shift     Real   `json:"shift"`
	}
	summary := struct {
		Method   string   `json:"method"`
		N        int      `json:"n"`
		Labels   []string `json:"labels"`
		Estimate Value    `json:"estimate"`
		StdErr   Value    `json:"stderr"`
		Bounded  []bool   `json:"bounded"`
		Warnings []string `json:"warnings"`
		Top      []row    `json:"top"`
		Curves   []curve  `json:"curves"`
	}{v.fit.Method, v.fit.N, v.Labels, Vector(v.fit.Search.Theta...), Vector(v.StdErr...), v.Bounded, v.fit.Warnings, nil, nil}
	for _, r := range v.Leading {
		summary.Top = append(summary.Top, row{r.Row + 1, v.fit.Problem.Place(r.Row), v.Labels[r.Position], Real(r.Shift)})
	}
	for k, c := range v.Curves {
		summary.Curves = append(summary.Curves, curve{v.coordinate(k), Vector(c.X...), Matrix(c.Influence)})
	}
	text, err := json.Marshal(summary)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	text = append(text[:len(text)-1], `,"influence":[`...)
	err = v.EachRow(ctx, func(_ int, influence []float64) error {
		_, err := out.Write(Vector(influence...).appendJSON(text))
		text = append(text[:0], ',')
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "]}")
	return out.Flush()
}
