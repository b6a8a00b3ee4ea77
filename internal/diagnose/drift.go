package diagnose

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/diag"
	"msd/internal/descend"
	"msd/internal/search"
	"msd/internal/transform"
)

// drift looks for parameters on their way to a limit. The end of the search suggests them, and a profile of the
// objective beyond that end tests the suggestion: it must go on falling as the fastest of them is pushed on.
func (d diagnosis) drift(ctx context.Context) (Verdict, error) {
	const (
		steady   = 0.9  // the share of one push's gain that the next must repeat, if the fall is to have no bound
		vanished = 0.01 // a share of the value where the drift began
		halfFall = 10   // a growth of a negative value since then that means no bound
	)
	since, moves := d.lateMoves()
	if moves == nil {
		return Verdict{}, nil
	}
	profile, err := d.profile(ctx, since.Theta, moves[0])
	if err != nil {
		return Verdict{}, err
	}
	if profile == nil { // The objective ceases to exist just beyond, as it does where it overflows.
		if d.Objective < -halfFall*math.Abs(since.Value) {
			return d.bottomless(words(moves)), nil
		}
		return Verdict{}, nil
	}
	first, second := profile[0].Objective-profile[1].Objective, profile[1].Objective-profile[2].Objective
	scale := max(d.Rounds[len(d.Rounds)-1].Scale, math.Abs(d.Objective))
	if min(first, second) < -search.ValueNoise*scale {
		return Verdict{}, nil
	}
	onward := d.moves(nil, d.declared(profile[0].Theta), d.declared(profile[2].Theta))
	if onward != nil {
		moves = onward
	}
	switch {
	case first > scale/d.Sample.Total() && second > steady*first:
		return d.bottomless(words(moves)), nil
	case d.Damping != nil && math.Abs(profile[2].Objective) <= vanished*math.Abs(since.Value):
		return fail(Collapse, "the objective vanishes as %s, because the diffusion shrinks to 0, which is no estimate. "+
			"Start nearer the data, or use a diffusion that cannot vanish", words(moves)), nil
	case d.restsOnEdge(moves, profile[2]):
		return Verdict{Edge: diag.Errorf("the best fit lies on the edge of a type, where %s: the model may do without that term, or need a wider type", words(moves))}, nil
	case !slices.ContainsFunc(moves, func(m move) bool { return !m.bounded }):
		return d.atConstraint(words(moves)), nil
	}
	trend := "keeps falling"
	if min(first, second) <= 0 {
		trend = "levels off"
	}
	return d.withNoiseHint(fail(Runaway, "the search ran away: the objective %s as %s. The data may favour the limiting model, "+
		"or the start may be too far from them: try other starting values, or none", trend, words(moves))), nil
}

// restsOnEdge reports whether the search ended at the minimum over closed ranges, if that will do:
// single entries have reached their bounds, and there was nothing left to gain with the first held closer still.
func (d diagnosis) restsOnEdge(moves []move, held *search.Trace) bool {
	open := func(m move) bool { return !m.bounded || !d.Model.Params[d.Layout.Owner(m.position)].Type.Entrywise }
	gain := (d.Objective - held.Objective) * d.Sample.Total() / d.Rounds[len(d.Rounds)-1].Scale // in squared standard errors
	return d.task.Closed && !(d.Unbiased && d.Objective < 0) && !slices.ContainsFunc(moves, open) &&
		held.Distance <= descend.Nearly && gain <= descend.Nearly*descend.Nearly
}

// declared returns a point in the parameters that the model declares.
func (d diagnosis) declared(theta []float64) []float64 {
	if d.task.Declared == nil {
		return theta
	}
	return d.task.Declared(theta)
}

// lateMoves returns the moves since the middle of the search, or since the latest round before that from which there are any.
func (d diagnosis) lateMoves() (since search.Round, moves []move) {
	if !d.mayDrift() {
		return since, nil
	}
	for k := (len(d.Rounds) - 1) / 2; moves == nil; k /= 2 {
		since, moves = d.Rounds[k], d.moves(d.Rounds[0].Theta, d.Rounds[k].Theta, d.Theta)
		if k == 0 {
			break
		}
	}
	return since, moves
}

// mayDrift reports whether the search failed to reach a stationary point, or reached one that a limit could explain.
func (d diagnosis) mayDrift() bool {
	switch {
	case len(d.Rounds) == 0 || d.Defect.Kind == search.Outside || d.Defect.Kind == search.Plateau && d.task.Nonsmooth != nil:
		return false
	case !d.Stationary:
		return true
	}
	// Parameters that could once be told apart have gone where they cannot.
	return d.Defect.Kind != search.None && slices.ContainsFunc(d.Rounds, func(r search.Round) bool { return r.Identified })
}

// profile minimises over the other parameters, with one held where the search ended and then at two points beyond.
// Each push doubles it or halves its distance from a bound. The profile is nil if the objective does not exist there.
func (d diagnosis) profile(ctx context.Context, before []float64, pushed move) ([]*search.Trace, error) {
	const (
		pushes, rounds = 2, 8
		tolerance      = 1e-5 // standard errors, whose square is lost in the noise of a value
	)
	task := d.task
	task.Frozen, task.MaxRounds, task.Nonsmooth, task.Progress = make([]bool, len(d.Theta)), rounds, nil, nil
	task.Frozen[pushed.position] = true
	var profile []*search.Trace
	for theta := d.Theta; len(profile) <= pushes; {
		trace, err := descend.Within(ctx, task, theta, tolerance)
		if err == nil {
			profile = append(profile, trace)
			theta, err = d.push(ctx, before, trace.Theta, pushed)
		}
		if err != nil {
			return nil, unlessNoValue(err)
		}
	}
	// The others may have gained only by being searched for longer, so they go back with what they have gained.
	chart := transform.New(d.Model.Params, d.Layout, profile[pushes].Theta)
	back := make([]float64, chart.Dim())
	back[pushed.coordinate] = chart.Locate(profile[pushes-1].Theta)[pushed.coordinate]
	again, err := descend.Within(ctx, task, chart.At(back).Theta, tolerance)
	if err == nil && again.Objective < profile[pushes-1].Objective {
		profile[pushes-1] = again
	}
	return profile, unlessNoValue(err)
}

func unlessNoValue(err error) error {
	if errors.Is(err, search.ErrNoValue) {
		return nil
	}
	return err
}

// push moves one coordinate on from theta. The others keep pace as they have since before, if that is lower than to stay.
func (d diagnosis) push(ctx context.Context, before, theta []float64, pushed move) ([]float64, error) {
	chart, k := transform.New(d.Model.Params, d.Layout, theta), pushed.coordinate
	all := chart.Locate(before)
	alone, length := make([]float64, len(all)), math.Ln2
	if !pushed.unitless {
		length = math.Abs(theta[pushed.position])
	}
	alone[k] = math.Copysign(length, -all[k])
	floats.Scale(alone[k]/all[k], all)
	var values [2]float64
	points := [][]float64{chart.At(alone).Theta, chart.At(all).Theta}
	for j, point := range points {
		var err error
		values[j], err = d.task.Objective.Evaluate(ctx, point, make([]float64, len(point))) // whose code is compiled already
		if err != nil {
			return nil, err
		}
	}
	if values[1] < values[0] {
		return points[1], nil
	}
	return points[0], nil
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
