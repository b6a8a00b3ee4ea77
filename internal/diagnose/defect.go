package diagnose

import (
	"math"
	"slices"

	"msd/diag"
	"msd/internal/search"
	"msd/lang/stats"
)

// defect puts the trace's defect into words.
func (d diagnosis) defect() Verdict {
	names := d.involved()
	switch d.Defect.Kind {
	case search.Flat:
		return d.unidentified(names)
	case search.Downward:
		return d.saddle(names)
	case search.Unbounded:
		return fail(Runaway, "the objective is unbounded below: %.0f rows say nothing about a combination of %s%s such as 0.1 * sum(%s^2), or give more rows",
			d.Sample.Total(), names, d.ifPenalised(", and the penalty is too weak to hold it. Use a stronger penalty, add a ridge term", ". Add a penalty"),
			d.Layout.Vars[d.Layout.Owner(d.Defect.Entries[0])].Name)
	case search.Plateau:
		return fail(Runaway, "the search ended on a flat tail: the objective does not rise on both sides of %s. "+
			"The data may favour the limiting model, or the start may be too far from them: try starting values among the data", names)
	case search.NotFinite:
		return fail(Singular, "the objective's curvature is not finite here, as when a row lies on a cusp of logp: "+
			"smooth the cusp, or leave such rows out with %v", diag.Option("where"))
	case search.Unfinished:
		return fail(Stalled, "the solver stopped short of a minimum, as it does when parameters can hardly be told apart or the objective has no lower bound: "+
			"drop a column that nearly repeats others, give more rows, or %s", d.ifPenalised("use a stronger penalty", "add a penalty"))
	case search.Outside:
		return d.atConstraint(d.edge())
	default:
		return Verdict{}
	}
}

// involved lists the entries of the defect: those with the largest parts in the order of θ, and then a count of the rest.
func (d diagnosis) involved() string {
	const named = 7
	if len(d.Defect.Entries) == 0 {
		return "the parameters"
	}
	entries := slices.Clone(d.Defect.Entries)
	slices.Sort(entries[:min(named, len(entries))])
	labels := make([]string, len(entries))
	for k, position := range entries {
		labels[k] = d.Layout.Label(position)
	}
	return diag.List("and", labels)
}

func (d diagnosis) unidentified(names string) Verdict {
	rows, columns := d.Sample.Total(), d.Model.Data.Size()
	switch {
	case rows <= float64(columns):
		return fail(Unidentified, "too few rows: with %.0f rows of %d columns, %s cannot be told apart. Give more rows than columns, or %s",
			rows, columns, names, d.ifPenalised("penalise them all", "add a penalty"))
	case len(d.Defect.Entries) <= d.Defect.Directions:
		return fail(Unidentified, "the data say nothing about %s: near this point the fit is the same for any value. "+
			"Use a const instead, or try other starting values", names)
	}
	return fail(Unidentified, "%s cannot be told apart: they can change together and leave the fit as it is. Fix one with a const, "+
		"drop a redundant term or a column that repeats others, or declare a symmetric matrix as symmetric", names)
}

func (d diagnosis) saddle(names string) Verdict {
	if d.Unbiased {
		return fail(Saddle, "the U-statistic has no minimum: it curves downwards in %s, so this point is a saddle. "+
			"Use %v, which is never negative, or more rows", names, vStatistic)
	}
	return fail(Saddle, "this point is a saddle: the objective curves downwards in %s. Try other starting values, or none%s",
		names, d.ifPenalised(", and check the sign of the penalty", ""))
}

// withUnitsHint adds to a failure what is amiss with the columns, if rounding may be its cause.
func (d diagnosis) withUnitsHint(v Verdict) Verdict {
	const (
		rows   = 200
		far    = 3e4 // spreads from 0, at which a column's squares keep only half of their digits
		uneven = 30  // a ratio of spreads at which one column's terms are a thousand times another's
	)
	x, few := d.Model.Data, d.Sample.Subsample(rows, d.Seed)
	for _, z := range d.Model.Given {
		offset := func(column []float64) bool {
			spread := stats.MAD(column, nil)
			return spread > 0 && math.Abs(stats.Median(column, nil)) > uneven*spread
		}
		if d.Defect.Directions < len(d.Defect.Entries) && slices.ContainsFunc(few.Columns[z.Name], offset) {
			return fail(v.Cause, "%v. Note that %s varies little for its distance from 0, so its powers may differ only by rounding: centre it", v.Failure, z.Name)
		}
	}
	var spreads []float64
	for k, column := range few.Columns[x.Name] {
		spread := stats.MAD(column, nil)
		if !(spread > 0) {
			continue
		}
		if d.Defect.Kind != search.None && math.Abs(stats.Median(column, nil)) > far*spread {
			if d.Defect.Kind == search.Unbounded { // which rounding alone would explain
				v = d.unidentified(d.involved())
			}
			return fail(v.Cause, "%v. Note that column %d of %s varies very little for its distance from 0: "+
				"centre it, with `const m = mean(%[3]s)` and %[3]s - m in logp", v.Failure, k+1, x.Name)
		}
		spreads = append(spreads, spread)
	}
	if spreads == nil || d.Model.Diffusion != nil || x.Space.Diffusion != nil || slices.Max(spreads) < uneven*slices.Min(spreads) {
		return v
	}
	return fail(v.Cause, "%v. Note that the columns' spreads differ by a factor of %.2g: put them in similar units, "+
		"or weigh them alike with `const width = mad(%s)` and `diffusion = width`", v.Failure, slices.Max(spreads)/slices.Min(spreads), x.Name)
}
