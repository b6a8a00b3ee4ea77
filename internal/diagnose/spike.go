package diagnose

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"msd/codegen"
	"msd/symbolic"
)

// spike recognises a collapse in the density itself, however slowly the objective falls with it, as a likelihood does.
// A minimum is examined only if the search has shrunk something on the way, since the model may fix a narrow peak.
func (d diagnosis) spike(ctx context.Context) (Verdict, error) {
	const shrunk = 3 // a change in a logarithm: twentyfold
	if len(d.Rounds) == 0 || d.Model.Data.Space.Discrete {
		return Verdict{}, nil
	}
	moves := slices.DeleteFunc(d.moves(nil, d.Rounds[0].Theta, d.Theta), func(m move) bool { return !m.unitless || m.pace < shrunk })
	if d.Minimum() && len(moves) == 0 {
		return Verdict{}, nil
	}
	spiked, err := d.hasSpike(ctx)
	if err != nil || !spiked {
		return Verdict{}, err
	}
	return collapsed(moves), nil
}

// hasSpike reports whether the density has a peak that is far narrower than the data and far higher than the rest
// of it, on so few different rows that a centre and a scale could fit them exactly.
func (d diagnosis) hasSpike(ctx context.Context) (bool, error) {
	const (
		narrow = 1e3       // the curvature of logp, in the data's standard deviations
		higher = math.Ln10 // in logp
	)
	x, few := d.Model.Data, 2
	for _, z := range d.Model.Given {
		few += z.Size()
	}
	data, variances := d.Sample.Columns[x.Name], []float64(nil)
	for _, column := range data {
		variances = append(variances, -stat.PopVariance(column, nil))
	}
	scaled := symbolic.Zip(symbolic.Mul, symbolic.Gradient(d.Model.LogP, x.Var)[0], symbolic.Constant(x.Shape, variances))
	program, err := codegen.CompileMap(symbolic.Scalar(d.Model.LogP), symbolic.Divergence(scaled.Vector(), x.Var))
	if err != nil {
		return false, err
	}
	columns, err := program.Run(ctx, d.Layout.Values(d.Theta), d.Sample.Rows)
	if err != nil {
		return false, err
	}
	var peak []int // different rows
	highest, lowestOn, highestOff := slices.Max(columns[0]), math.Inf(1), math.Inf(-1)
	for row, logp := range columns[0] {
		overflowed := logp == highest && math.IsNaN(columns[1][row])
		if !(columns[1][row] > narrow || overflowed) {
			highestOff = max(highestOff, logp)
			continue
		}
		ties := func(other int) bool {
			return !slices.ContainsFunc(data, func(column []float64) bool { return column[row] != column[other] })
		}
		lowestOn = min(lowestOn, logp)
		if !slices.ContainsFunc(peak, ties) {
			peak = append(peak, row)
		}
		if len(peak) > few {
			return false, nil
		}
	}
	return peak != nil && !math.IsInf(highestOff, -1) && lowestOn > highestOff+higher, nil
}
