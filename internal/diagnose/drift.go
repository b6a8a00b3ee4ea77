package diagnose

import (
	"math"
	"slices"

	"msd/diag"
	"msd/internal/search"
	"msd/internal/transform"
)

// drift looks in the second half of a search for parameters on their way to a limit.
func (d diagnosis) drift() Verdict {
	const (
		halfFall, lastFall = 10, 1.5 // growths of a negative value, since the middle and in the last round, that mean no bound
		vanished           = 0.01    // a share of the value in the middle
	)
	if !d.mayDrift() {
		return Verdict{}
	}
	middle, latest := d.Rounds[(len(d.Rounds)-1)/2], d.Rounds[max(0, len(d.Rounds)-2)]
	moves, bounded := d.moves(d.Rounds[0].Theta, middle.Theta)
	switch {
	case moves == "":
		return Verdict{}
	case d.Objective < -halfFall*math.Abs(middle.Value), latest.Value < 0 && d.Objective < lastFall*latest.Value:
		return d.bottomless(moves)
	case d.Damping != nil && math.Abs(d.Objective) <= vanished*math.Abs(middle.Value):
		return fail(Collapse, "the objective vanishes as %s, because the diffusion shrinks to 0, which is no estimate. "+
			"Start nearer the data, or use a diffusion that cannot vanish", moves)
	case bounded:
		return d.atConstraint(moves)
	}
	return d.withNoiseHint(fail(Runaway, "the search ran away: the objective keeps falling as %s. The data may favour the limiting model, "+
		"or the start may be too far from them: try other starting values, or none", moves))
}

// mayDrift reports whether the search failed to reach a stationary point, or reached one that a limit could explain.
func (d diagnosis) mayDrift() bool {
	switch {
	case len(d.Rounds) == 0 || d.Defect.Kind == search.Outside || d.Defect.Kind == search.Plateau:
		return false
	case !d.Stationary:
		return true
	}
	// Parameters that could once be told apart have gone where they cannot.
	return d.Defect.Kind != search.None && slices.ContainsFunc(d.Rounds, func(r search.Round) bool { return r.Identified })
}

func (d diagnosis) atConstraint(moves string) Verdict {
	return d.withNoiseHint(fail(Constraint, "the search stopped at a constraint: %s. The best fit lies on the edge of the type, "+
		"where standard errors do not hold: fix the value with a const, or widen the type", moves))
}

// withNoiseHint adds a remedy where a U-statistic has gone below 0, which the discrepancy that it estimates cannot.
func (d diagnosis) withNoiseHint(v Verdict) Verdict {
	if !d.Unbiased || d.Objective >= 0 {
		return v
	}
	return fail(v.Cause, "%v. The noise of the U-statistic can cause this too: try %v, a narrower kernel or more rows", v.Failure, vStatistic)
}

// flatTail recognises a minimum that is only a dimple in a flat tail: a parameter has grown a
// hundredfold towards infinity, and its 95% interval there spans more than a factor of a thousand.
func (d diagnosis) flatTail() Verdict {
	const growth, logError = 100, 2
	if !d.Minimum() || d.StdErr == nil {
		return Verdict{}
	}
	start, chart := d.Rounds[0].Theta, transform.New(d.Model.Params, d.Layout, d.Theta)
	for k, stderr := range d.StdErr {
		j := chart.Position(k)
		t := d.Model.Params[d.Layout.Owner(j)].Type
		if t.Entrywise && t.Low == 0 && math.IsInf(t.High, 1) && d.Theta[j] >= growth*start[j] && stderr > logError {
			return fail(Runaway, "the search ran away: %s grew from %.3g to %.3g, where the objective is too flat for the data to tell it from any larger value. "+
				"The data may favour the limiting model: try another kernel or method, or more rows", d.Layout.Label(j), start[j], d.Theta[j])
		}
	}
	return Verdict{}
}

// moves describes the coordinates that moved most since the middle of a search, and reports whether
// all of them head for a finite bound. Without the search's first point it heeds only unitless ones.
func (d diagnosis) moves(first, middle []float64) (words string, bounded bool) {
	const (
		outwards   = 1.2 // the growth of an entry with units that shows it to be leaving
		maxPace    = 3   // so that one fast coordinate does not hide the rest
		leastPace  = 0.3
		leastShare = 0.25 // of the fastest pace
	)
	chart := transform.New(d.Model.Params, d.Layout, middle)
	change, unitless := chart.Locate(d.Theta), chart.Unitless()
	pace := make([]float64, len(change))
	for k, u := range change {
		j := chart.Position(k)
		switch {
		case d.Model.Params[d.Layout.Owner(j)].Type.Compact:
		case unitless[k]:
			pace[k] = min(math.Abs(u), maxPace)
		case first != nil && math.Abs(d.Theta[j]) > outwards*math.Abs(middle[j]): // 1 is as far again as it had come
			pace[k] = min(math.Abs(u)/math.Abs(middle[j]-first[j]), maxPace)
		}
	}
	var moves []string
	least := max(leastPace, leastShare*slices.Max(pace))
	bounded = true
	for k := range pace {
		if pace[k] < least {
			continue
		}
		move, finite := chart.Limit(k, change[k] > 0, d.Theta)
		bounded = bounded && finite
		if !slices.Contains(moves, move) {
			moves = append(moves, move)
		}
	}
	return diag.List("and", moves), bounded
}

// edge names the bound that the last round ended at: the finite one towards which a coordinate moved furthest.
func (d diagnosis) edge() (words string) {
	chart, furthest := transform.New(d.Model.Params, d.Layout, d.Rounds[len(d.Rounds)-2].Theta), -1.0
	end := d.Rounds[len(d.Rounds)-1].Theta
	for k, change := range chart.Locate(end) {
		move, finite := chart.Limit(k, change > 0, end)
		if finite && math.Abs(change) > furthest {
			words, furthest = move, math.Abs(change)
		}
	}
	return words
}
