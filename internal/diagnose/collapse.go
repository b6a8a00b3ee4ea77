package diagnose

import (
	"cmp"
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/internal/search"
	"msd/runtime/objective"
	"msd/symbolic"
)

// sharper is the growth in the size of a row's term that may mean a collapse.
const sharper = 100.0

// widen is the remedy for a collapse.
const widen = "Try wider starting values, or none, or give a scale a lower bound with the type interval(low, high)"

// collapse recognises a density that has grown far sharper during the search, to gain from a few
// rows or from the noise of a U-statistic, even if rounding or two close rows ended its fall.
func (d diagnosis) collapse(ctx context.Context) (Verdict, error) {
	if len(d.Rounds) == 0 || d.Objective >= 0 {
		return Verdict{}, nil
	}
	last := d.Rounds[len(d.Rounds)-1]
	before := slices.IndexFunc(d.Rounds, func(r search.Round) bool { return r.Scale < last.Scale/sharper && (r.Value < 0 || !d.Pairs) })
	if before < 0 {
		return Verdict{}, nil
	}
	if !d.Pairs {
		owed, err := d.owedToFewRows(ctx)
		if err != nil || !owed {
			return Verdict{}, err
		}
	}
	moves := slices.DeleteFunc(d.moves(nil, d.Rounds[before].Theta, d.Theta), func(m move) bool { return !m.unitless })
	if d.Unbiased {
		return d.bottomless(cmp.Or(words(moves), "the score grows")), nil
	}
	return collapsed(moves), nil
}

// narrowing words a collapse that the search itself saw coming.
func (d diagnosis) narrowing(context.Context) (Verdict, error) {
	if d.Defect.Kind != search.Narrowing {
		return Verdict{}, nil
	}
	return fail(Collapse, "the search found no minimum: the objective goes on falling as the density collapses onto %d of the %d rows, "+
		"which is no estimate. Give more rows, or %s", d.Defect.Rows, d.Sample.N, d.ifPenalised("use a stronger penalty", "add a penalty")), nil
}

func collapsed(moves []move) Verdict {
	return fail(Collapse, "the density collapses onto a few rows or onto ties as %s, which is no estimate. %s", cmp.Or(words(moves), "it narrows"), widen)
}

// owedToFewRows reports whether most of some interleaved parts of the sample show little of a negative value.
func (d diagnosis) owedToFewRows(ctx context.Context) (bool, error) {
	const (
		parts   = 7       // a prime, so that no period in the file is likely to match it
		little  = 0.05    // as a share of the value
		maxRows = 100_000 // beyond which a few rows cannot outweigh the rest before rounding ends their gain
	)
	_, onePass := d.task.Objective.(objective.OnePass)
	if onePass || d.Sample.N < 2*parts || d.Sample.N > maxRows {
		return false, nil
	}
	without, gradient := 0, make([]float64, len(d.Theta)) // whose code is compiled already
	for part := range parts {
		var rows []int
		for row := part; row < d.Sample.N; row += parts {
			rows = append(rows, row)
		}
		value, err := d.task.Objective.On(objective.Sample{Rows: d.Sample.Pick(rows)}).Evaluate(ctx, d.Theta, gradient)
		if err != nil {
			return false, err
		}
		if value > little*d.Objective {
			without++
		}
	}
	return without > parts/2, nil
}

func (d diagnosis) bottomless(moves string) Verdict {
	if d.Unbiased {
		return fail(Saddle, "the U-statistic has no minimum here: it falls without bound as %s. "+
			"Use %v, which is never negative, a narrower kernel or more rows", moves, vStatistic)
	}
	return fail(Collapse, "the objective falls without bound as %s, as it does when the density collapses onto one row or onto ties%s. %s",
		moves, d.ifPenalised(" or a penalty has the wrong sign", ""), widen)
}

// fadedDamping recognises a diffusion that the parameters have carried off the data. It then reaches only
// a few rows, and the objective is near 0 whatever the others say, with minima that are noise.
func (d diagnosis) fadedDamping(ctx context.Context) (Verdict, error) {
	const (
		rows       = 1000
		reach      = 0.05 // a row is reached if it has this share of the diffusion at the likeliest row
		fewReached = 0.05 // as a share of the rows
	)
	if d.Damping == nil {
		return Verdict{}, nil
	}
	size := symbolic.Sqrt(symbolic.Zip(symbolic.Mul, *d.Damping, *d.Damping).Sum())
	program, err := codegen.CompileMap(symbolic.Scalar(d.Model.LogP), symbolic.Scalar(size))
	if err != nil {
		return Verdict{}, err
	}
	few := d.Sample.Subsample(rows, d.Seed)
	columns, err := program.Run(ctx, d.Layout.Values(d.Theta), few.Rows)
	if err != nil {
		return Verdict{}, err
	}
	logp, sizes := columns[0], columns[1]
	least := reach * sizes[floats.MaxIdx(logp)]
	reached := floats.Count(func(size float64) bool { return !(size < least) }, sizes)
	if reached >= int(fewReached*float64(few.N)) {
		return Verdict{}, nil
	}
	return fail(Collapse, "the diffusion shrinks to 0 on all but a few rows, so the objective vanishes whatever the data, "+
		"which is no estimate. Start nearer the data, or use a diffusion that cannot vanish"), nil
}
