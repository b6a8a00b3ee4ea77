package present

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"msd/diag"
	"msd/internal/table"
	"msd/internal/value"
)

// String returns tables of the parameters, the most influential rows, and the first curve.
func (v *Influence) String() string {
	const columns = 6 // of the curve, to fit a terminal
	return v.text(maxPrinted, columns)
}

// WriteText writes what String returns, but for every parameter.
func (v *Influence) WriteText(w io.Writer) error {
	_, err := io.WriteString(w, v.text(len(v.Labels), len(v.Labels)))
	return err
}

// Table returns a row for each parameter, which says whether its influence is bounded.
func (v *Influence) Table() table.Table {
	t := table.New("term", "influence", "estimate", "std.error")
	for k, label := range v.Labels {
		t.Add([]string{label, verdict(v.Bounded[k])}, v.fit.Found.Search.Theta[k], v.StdErr[k])
	}
	return t
}

// text lists so many parameters, and follows the curve for so many columns of them.
func (v *Influence) text(listed, columns int) string {
	const points = 9
	f := v.fit
	parameters := [][]string{{"parameter", "estimate", "std. error", "influence"}}
	for _, k := range featured(f.Found.Layout, listed) {
		se := v.StdErr[k]
		parameters = append(parameters, []string{v.Labels[k], formatBeside(f.Found.Search.Theta[k], se), formatBeside(se, se), verdict(v.Bounded[k])})
	}
	shown, first := featured(f.Found.Layout, columns), v.Curves[0]
	curve := [][]string{{"shift by a row at " + first.Label}}
	for _, k := range shown {
		curve[0] = append(curve[0], v.Labels[k])
	}
	for point := range points {
		at := point * (len(first.X) - 1) / (points - 1)
		line := []string{formatBeside(first.X[at], first.X[len(first.X)-1]-first.X[0])}
		for _, k := range shown {
			line = append(line, formatShift(v.Shift(k, first.Influence.At(at, k))))
		}
		curve = append(curve, line)
	}
	text := strings.Join([]string{
		f.how() + "\n",
		table.Format(parameters), table.Format(v.leading()), table.Format(curve),
		"A shift is how far one observation moves an estimate, in standard errors.\n",
	}, "\n")
	if len(v.Labels) > columns {
		text += f.sprintf("%v and %v give all %d parameters.\n", diag.Option("json"), diag.Option("csv"), len(v.Labels))
	}
	return text
}

// leading returns the table of the most influential rows.
func (v *Influence) leading() [][]string {
	const most = 4 // coordinates
	rows := [][]string{{"most influential rows", v.fit.Found.Model.Data.Name, "moves", "by", "shift"}}
	for _, row := range v.Leading {
		var entries []string
		for _, x := range row.X[:min(len(row.X), most)] {
			entries = append(entries, fmt.Sprintf("%.*g", max(10/len(row.X), 4), x))
		}
		if len(row.X) > most {
			entries = append(entries, "...")
		}
		rows = append(rows, []string{
			v.fit.Found.Place(row.Row), strings.Join(entries, ", "), v.Labels[row.Position],
			fmt.Sprintf("%+.3g", row.Influence/float64(v.fit.N)), fmt.Sprintf("%+.3g", row.Shift),
		})
	}
	return rows
}

// WriteCSV writes a line for each row, with its influence on each parameter.
func (v *Influence) WriteCSV(ctx context.Context, w io.Writer) error {
	const block = 4096 // rows between looks for a failed write or a cancellation
	out := table.NewCSV(w)
	out.Text("row", "place").Text(v.Labels...).End()
	err := v.EachRow(ctx, func(row int, influence []float64) error {
		out.Numbers(float64(row + 1)).Text(v.fit.Found.Place(row)).Numbers(influence...).End()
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
	for _, curve := range v.Curves {
		for point, x := range curve.X {
			out.Text(curve.Label).Numbers(x).Numbers(curve.Influence.RawRowView(point)...).End()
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
	}{v.fit.Method, v.fit.N, v.Labels, value.Vector(v.fit.Found.Search.Theta...), value.Vector(v.StdErr...), v.Bounded, v.fit.Warnings, nil, nil}
	for _, r := range v.Leading {
		summary.Top = append(summary.Top, row{r.Row + 1, v.fit.Found.Place(r.Row), v.Labels[r.Position], value.Real(r.Shift)})
	}
	for _, c := range v.Curves {
		summary.Curves = append(summary.Curves, curve{c.Label, value.Vector(c.X...), value.Matrix(c.Influence)})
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

// formatShift writes a dash for the shift of an entry that has no standard error.
func formatShift(shift float64) string {
	if math.IsNaN(shift) {
		return "-"
	}
	return fmt.Sprintf("%+.3g", shift)
}
