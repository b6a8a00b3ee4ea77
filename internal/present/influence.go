package present

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/diag"
	"msd/internal/guard"
	"msd/internal/infer"
	"msd/runtime/objective"
	"msd/runtime/view"
	"msd/symbolic"
)

// How much of the influence is summed up, so that its tables and figures stay readable.
const (
	defaultTop  = 10
	maxTop      = 10_000
	maxCurves   = 8
	curvePoints = 161
	maxPeaks    = 500
)

// Under a kernel method a point costs a pass over the rows for each parameter, so a report on many takes coarser curves.
const manyParameters, coarsePoints = 100, 41

// An Influence says how observations move an estimate. One more observation among n moves it by about its influence / n.
type Influence struct {
	// These follow the entries of θ.
	Labels  []string
	StdErr  []float64
	Bounded []bool

	Curves []InfluenceCurve
	// Leading holds the top rows, the most influential first.
	Leading []InfluentialRow
	// Peaks holds the largest Shift in each run of rows, by the number of its row from 1.
	Peaks view.Curve

	fit      *Fitted
	analysis *infer.Analysis
	rows     int  // that were looked at
	cutShort bool // whether there are more
}

// An InfluenceCurve runs along one coordinate of the data, counted from 0.
type InfluenceCurve struct {
	*infer.Curve
	Coordinate int
	Label      string
}

// An InfluentialRow is a row with its effect on the entry of θ that it moves by the most standard errors.
type InfluentialRow struct {
	Row       int // from 0
	X         []float64
	Position  int // of that entry
	Influence float64
	Shift     float64 // in standard errors
}

// Influence finds the top rows among the first maxRows, and follows the curve along a coordinate,
// counted from 1. A zero asks for the default number, all rows, or the first few coordinates.
func (f *Fitted) Influence(ctx context.Context, top, maxRows, coordinate int) (*Influence, error) {
	analysis, err := f.Found.Analyse(ctx)
	data := f.Found.Model.Data
	switch {
	case err != nil:
		return nil, err
	case f.StdErr == nil:
		return nil, infer.Unavailable(f.sprintf("influence is measured with them, so ask for them with %v", diag.Option("stderr")))
	case top < 0 || top > maxTop:
		return nil, diag.Errorf("%v must be from 1 to %d, not %d: %v gives every row", diag.Option("top"), maxTop, top, diag.Option("csv"))
	case coordinate < 0 || coordinate > data.Size():
		return nil, diag.Errorf("%v must be from 1 to %d, the size of %s, not %d", diag.Option("coordinate"), data.Size(), data.Name, coordinate)
	}
	v := &Influence{fit: f, analysis: analysis}
	for position, entry := range f.Entries(f.Found.Layout) {
		v.Labels, v.StdErr = append(v.Labels, f.Found.Layout.Label(position)), append(v.StdErr, entry.StdErr)
	}
	coordinates := []int{coordinate - 1}
	if coordinate == 0 {
		coordinates = symbolic.NewIndex(min(data.Size(), maxCurves)).Turns()
	}
	points := curvePoints
	if maxRows > 0 && f.Found.Objective.Traits().Pairs && len(v.Labels) > manyParameters {
		points = coarsePoints
	}
	curves, err := analysis.Curves(ctx, coordinates, points)
	if err != nil {
		return nil, err
	}
	for k, j := range coordinates {
		v.Curves = append(v.Curves, InfluenceCurve{curves[k], j, f.Names.Label(data.Name, data.Shape, j)})
	}
	if v.Bounded, err = analysis.Bounded(ctx); err != nil {
		return nil, err
	}
	if err := v.rankRows(ctx, cmp.Or(top, defaultTop), maxRows); err != nil && !v.cutShort {
		return nil, err
	}
	return v, nil
}

// rankRows finds Leading and Peaks in one pass, in bounded memory.
func (v *Influence) rankRows(ctx context.Context, top, maxRows int) error {
	run, units := 1, make([]float64, len(v.StdErr))
	for k := range units {
		units[k] = v.Shift(k, 1)
	}
	return v.analysis.EachInfluence(ctx, func(first int, rows objective.Sample, influence *mat.Dense) error {
		if maxRows > 0 && first >= maxRows {
			v.cutShort = true
			return errors.New("enough rows were seen")
		}
		for k := range rows.N {
			row := InfluentialRow{Row: first + k}
			for position, value := range influence.RawRowView(k) {
				shift := value * units[position]
				if math.Abs(shift) > math.Abs(row.Shift) {
					row.Position, row.Influence, row.Shift = position, value, shift
				}
			}
			place := len(v.Leading)
			for place > 0 && math.Abs(row.Shift) > math.Abs(v.Leading[place-1].Shift) {
				place--
			}
			if place < top {
				row.X = rows.Row(k)[v.fit.Found.Model.Data.Name]
				v.Leading = slices.Insert(v.Leading, place, row)[:min(len(v.Leading)+1, top)]
			}
			run = v.addPeak(row, run)
		}
		v.rows = first + rows.N
		return nil
	})
}

// Shift returns the standard errors by which one observation with the given influence moves θ[position].
func (v *Influence) Shift(position int, influence float64) float64 {
	if v.StdErr[position] == 0 {
		return 0
	}
	return influence / float64(v.fit.N) / v.StdErr[position]
}

// addPeak enters a row among runs of the given length, which it doubles when they become too many.
func (v *Influence) addPeak(row InfluentialRow, run int) int {
	peaks := &v.Peaks
	if row.Row == run*maxPeaks {
		for k := range maxPeaks / 2 {
			larger := 2*k + floats.MaxIdx(peaks.Y[2*k:2*k+2])
			peaks.X[k], peaks.Y[k] = peaks.X[larger], peaks.Y[larger]
		}
		peaks.X, peaks.Y, run = peaks.X[:maxPeaks/2], peaks.Y[:maxPeaks/2], 2*run
	}
	number, size := float64(row.Row+1), math.Abs(row.Shift)
	k := row.Row / run
	if k == len(peaks.X) {
		peaks.X, peaks.Y = append(peaks.X, number), append(peaks.Y, size)
	} else if size > peaks.Y[k] {
		peaks.X[k], peaks.Y[k] = number, size
	}
	return run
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
