package view

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/infer"
	"msd/runtime/objective"
)

const (
	curvePoints = 161
	maxPeaks    = 500
)

// An InfluenceRequest says how much of a fit's influence to look at.
type InfluenceRequest struct {
	Count       float64   // the number of observations
	StdErr      []float64 // of each entry of θ
	Top         int       // the number of rows to keep
	MaxRows     int       // to look at, from the first; 0 for all
	Coordinates []int     // along which to follow curves, from 0
}

// An Influence sums up how observations move an estimate.
type Influence struct {
	InfluenceRequest
	Rows    int    // that were looked at
	Bounded []bool // for each entry of θ
	Curves  []*infer.Curve

	// Leading holds the Top rows, the most influential first.
	Leading []InfluentialRow
	// Peaks holds the largest Shift in each run of rows, by the number of its row from 1.
	Peaks Curve
}

// An InfluentialRow is a row with its influence on each entry of θ.
type InfluentialRow struct {
	Row       int // from 0
	X         []float64
	Influence []float64
	Position  int     // the entry that it moves by the most standard errors
	Shift     float64 // how many, with their sign
}

var errEnough = errors.New("enough rows were seen")

// NewInfluence passes over the rows once, in bounded memory.
func NewInfluence(ctx context.Context, p *objective.Problem, a *infer.Analysis, request InfluenceRequest) (v *Influence, err error) {
	v = &Influence{InfluenceRequest: request}
	for _, coordinate := range request.Coordinates {
		curve, err := a.Curve(ctx, coordinate, curvePoints)
		if err != nil {
			return nil, err
		}
		v.Curves = append(v.Curves, curve)
	}
	if v.Bounded, err = a.Bounded(ctx); err != nil {
		return nil, err
	}
	run, units := 1, make([]float64, len(v.StdErr))
	for k := range units {
		units[k] = v.Shift(k, 1)
	}
	err = a.EachInfluence(ctx, func(first int, rows objective.Sample, influence *mat.Dense) error {
		if v.MaxRows > 0 && first >= v.MaxRows {
			return errEnough
		}
		for k := range rows.N {
			row := InfluentialRow{Row: first + k, Influence: influence.RawRowView(k)}
			for position, value := range row.Influence {
				shift := value * units[position]
				if math.Abs(shift) > math.Abs(row.Shift) {
					row.Position, row.Shift = position, shift
				}
			}
			v.rank(row, func() []float64 { return rows.Row(k)[p.Model.Data.Name] })
			run = v.addPeak(row, run)
		}
		v.Rows = first + rows.N
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	return v, nil
}

// Shift returns the standard errors by which one observation with the given influence moves θ[position].
func (v *Influence) Shift(position int, influence float64) float64 {
	if v.StdErr[position] == 0 {
		return 0
	}
	return influence / v.Count / v.StdErr[position]
}

func (v *Influence) rank(row InfluentialRow, x func() []float64) {
	place := len(v.Leading)
	for place > 0 && math.Abs(row.Shift) > math.Abs(v.Leading[place-1].Shift) {
		place--
	}
	if place < v.Top {
		row.X, row.Influence = x(), slices.Clone(row.Influence)
		v.Leading = slices.Insert(v.Leading, place, row)
		v.Leading = v.Leading[:min(len(v.Leading), v.Top)]
	}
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

// Steepest returns the curve along which θ[position] moves the most, in standard errors, and its coordinate.
func (v *Influence) Steepest(position int) (c Curve, coordinate int) {
	widest := -1.0
	for k, curve := range v.Curves {
		y := mat.Col(nil, position, curve.Influence)
		floats.Scale(v.Shift(position, 1), y)
		width := floats.Max(y) - floats.Min(y)
		if width > widest || k == 0 {
			c, coordinate, widest = Curve{curve.X, y}, v.Coordinates[k], width
		}
	}
	return c, coordinate
}

// Featured returns at most n entries of θ for plots and tables, in order, shared out among the parameters.
func Featured(layout *objective.Layout, n int) (positions []int) {
	for round := 0; len(positions) < min(n, layout.Size()); round++ {
		for k := range layout.Vars {
			from, to := layout.Range(k)
			if from+round < to && len(positions) < n {
				positions = append(positions, from+round)
			}
		}
	}
	slices.Sort(positions)
	return positions
}
