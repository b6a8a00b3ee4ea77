package solve

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"msd/internal/factor"
	"msd/internal/transform"
	"msd/lang"
	"msd/runtime/objective"
)

// A Cause is a reason why a point is no estimate.
type Cause string

// The causes.
const (
	Saddle       Cause = "saddle"       // the objective curves downwards
	Runaway      Cause = "runaway"      // a parameter grows without limit
	Constraint   Cause = "constraint"   // a parameter is at the edge of its type
	Collapse     Cause = "collapse"     // the density or the diffusion shrinks to nothing
	Unidentified Cause = "unidentified" // parameters cannot be told apart
	Singular     Cause = "singular"     // the curvature does not exist
	Stalled      Cause = "stalled"      // none of those, yet no minimum was reached
)

// A verdict is a Cause in words. The zero verdict accepts.
type verdict struct {
	cause Cause
	words string
}

func fail(cause Cause, format string, args ...any) verdict {
	return verdict{cause, fmt.Sprintf(format, args...)}
}

// A mark is what a descent remembers of each site.
type mark struct {
	theta       []float64
	value, size float64
	identified  bool
}

func (at *site) mark() mark { return mark{at.theta, at.value, at.size, at.identified} }

// saturated reports whether the parameters could be told apart earlier on the trail.
func (at *site) saturated(trail []mark) bool {
	return slices.ContainsFunc(trail, func(m mark) bool { return m.identified })
}

// level reports whether the value has not changed in the last rounds of the trail.
func (at *site) level(trail []mark, rounds int) bool {
	return rounds < len(trail) && math.Abs(at.value-trail[len(trail)-1-rounds].value) <= valueNoise*at.size
}

// unbiased reports whether the objective is a U-statistic, which need have no minimum.
func (s *search) unbiased() bool { return s.Estimator.UsesKernel && s.Statistic != objective.V }

// diffusionMoves reports whether the objective has a diffusion that depends on the parameters.
func (s *search) diffusionMoves() bool {
	return s.Estimator.UsesDiffusion && s.Model.Diffusion != nil && s.Model.Diffusion.Body.Parametric
}

// diagnose says why a descent ended short of a stationary point.
func (f *surface) diagnose(at *site, trail []mark) verdict {
	if v := f.collapse(at, trail, sharper); v.cause != "" {
		return v
	}
	if v := f.drift(at, trail); v.cause != "" {
		return v
	}
	if v := f.faded(at); v.cause != "" {
		return v
	}
	if !at.identified {
		return f.unidentified(factor.Directions(at.among(at.metric)), at.position)
	}
	return fail(Stalled, "the search stopped about %.2g standard errors short of a minimum: "+
		"try other starting values, or none, and check that logp exists for all values of the parameters' types", at.distance)
}

// drift looks in the second half of a trail for parameters on their way to a limit.
func (f *surface) drift(at *site, trail []mark) verdict {
	middle, latest := trail[(len(trail)-1)/2], trail[max(0, len(trail)-2)]
	moves, bounded := f.moves(at, trail[0].theta, middle.theta)
	if len(moves) == 0 {
		return verdict{}
	}
	how := list(moves)
	switch falling := at.value < -10*math.Abs(middle.value) || latest.value < 0 && at.value < 1.5*latest.value; {
	case falling:
		return f.bottomless(how)
	case f.diffusionMoves() && math.Abs(at.value) <= 0.01*math.Abs(middle.value):
		return fail(Collapse, "the objective vanishes as %s, because the diffusion shrinks to 0, which is no estimate. "+
			"Start nearer the data, or use a diffusion that cannot vanish", how)
	case bounded:
		return fail(Constraint, "the search stopped at a constraint: %s. The best fit lies on the edge of the type, "+
			"where standard errors do not hold: fix the value with a const, or widen the type%s", how, f.kernelHint(at))
	}
	return fail(Runaway, "the search ran away: the objective keeps falling as %s. The data may favour the limiting model, "+
		"or the start may be too far from them: try other starting values, or none%s", how, f.kernelHint(at))
}

// adrift recognises a minimum that is only a dimple in a flat tail: a positive parameter has grown
// a hundredfold, and its 95% interval there spans more than a factor of a thousand.
func (f *surface) adrift(at *site, start []float64) verdict {
	const growth, logError = 100, 2
	for _, k := range at.moving {
		j := at.chart.Position(k)
		if at.spreads == nil || f.Model.Params[f.Layout.Owner(j)].Type.Kind != lang.Positive || at.theta[j] < growth*start[j] {
			continue
		}
		if math.Sqrt(at.spreads[k]/f.count) > logError*at.hessian.At(k, k) {
			return fail(Runaway, "the search ran away: %s grew from %.3g to %.3g, where the objective is too flat for the data to tell it from any larger value. "+
				"The data may favour the limiting model: try another kernel or method, or more rows", f.Layout.Label(j), start[j], at.theta[j])
		}
	}
	return verdict{}
}

// kernelHint adds a remedy where a U-statistic has gone below 0, which the discrepancy that it estimates cannot.
func (s *search) kernelHint(at *site) string {
	if s.unbiased() && at.value < 0 {
		return ". The noise of the U-statistic can cause this too: try --statistic v, a narrower kernel or more rows"
	}
	return ""
}

func (s *search) bottomless(how string) verdict {
	if s.unbiased() {
		return fail(Saddle, "the U-statistic has no minimum here: it falls without bound as %s. "+
			"Use --statistic v, which is never negative, a narrower kernel or more rows", how)
	}
	return fail(Collapse, "the objective falls without bound as %s: the density collapses onto a few rows, which is no estimate. "+
		"Try wider starting values, or none, or give a scale a lower bound with the type interval(low, high)", how)
}

// sharper is the growth in the size of a row's term that may mean a collapse.
const sharper = 100.0

// collapse recognises a density that has grown far sharper along the trail to gain from a few
// rows, or from the noise of a U-statistic, even if rounding or two close rows ended its fall.
func (f *surface) collapse(at *site, trail []mark, growth float64) verdict {
	before := slices.IndexFunc(trail, func(m mark) bool {
		return m.size < at.size/growth && (m.value < 0 || !f.Estimator.UsesKernel)
	})
	if before < 0 || at.value >= 0 || !f.Estimator.UsesKernel && !f.owedToFewRows(at) {
		return verdict{}
	}
	moves, _ := f.moves(at, nil, trail[before].theta)
	if len(moves) == 0 {
		moves = []string{"the score grows"}
	}
	return f.bottomless(list(moves))
}

// owedToFewRows reports whether most of seven interleaved parts of the sample show little of a negative value.
func (f *surface) owedToFewRows(at *site) bool {
	const parts = 7
	if f.onePass() || f.sample.N < 2*parts || f.sample.N > 100_000 {
		return false
	}
	without := 0
	for part := range parts {
		var rows []int
		for row := part; row < f.sample.N; row += parts {
			rows = append(rows, row)
		}
		value, err := f.obj.On(objective.Sample{Rows: f.sample.Pick(rows)}).Evaluate(f.ctx, at.theta, make([]float64, len(at.theta)))
		if f.ok(err) && value > at.value/20 {
			without++
		}
	}
	return without > parts/2
}

// moves describes the coordinates that moved most since the middle of a trail, and reports whether
// all of them head for a finite bound. Without the trail's first point it heeds only unitless ones.
func (f *surface) moves(at *site, first, middle []float64) (moves []string, bounded bool) {
	chart := transform.New(f.Model.Params, f.Layout, middle)
	change, pace := chart.Locate(at.theta), make([]float64, chart.Dim())
	for k, u := range change {
		switch j := chart.Position(k); {
		case f.param(j).Type.Kind == lang.Angle || f.param(j).Type.Kind == lang.Sphere:
		case at.unitless[k]:
			pace[k] = min(math.Abs(u), 3)
		case first != nil && math.Abs(at.theta[j]) > 1.2*math.Abs(middle[j]): // as far again as it had come, if it keeps its pace
			pace[k] = min(math.Abs(u)/math.Abs(middle[j]-first[j]), 3)
		}
	}
	bounded = true
	for k, least := 0, max(0.3, slices.Max(pace)/4); k < len(pace); k++ {
		if pace[k] >= least {
			words, finite := f.heading(chart.Position(k), change[k], at.theta)
			if bounded = bounded && finite; !slices.Contains(moves, words) {
				moves = append(moves, words)
			}
		}
	}
	return moves, bounded
}

// heading says where an entry of θ is going as its coordinate changes, and whether that is a finite bound.
func (s *search) heading(position int, change float64, theta []float64) (string, bool) {
	param, label := s.param(position), s.Layout.Label(position)
	from, to := s.Layout.Range(s.Layout.Owner(position))
	limit := math.Inf(int(math.Copysign(1, change)))
	switch kind := param.Type.Kind; {
	case kind == lang.SPD && (change < 0 || !s.onDiagonal(position)):
		return param.Name + " becomes singular", true
	case kind == lang.Simplex:
		label, limit = s.Layout.Label(from+slices.Index(theta[from:to], slices.Min(theta[from:to]))), 0
	case kind == lang.Positive && change < 0:
		limit = 0
	case kind == lang.Interval && change < 0:
		limit = param.Type.Low
	case kind == lang.Interval:
		limit = param.Type.High
	}
	if math.IsInf(limit, 1) {
		return label + " grows", false
	}
	if math.IsInf(limit, -1) {
		return label + " decreases", false
	}
	return fmt.Sprintf("%s tends to %v", label, limit), true
}

func (s *search) param(position int) lang.Param { return s.Model.Params[s.Layout.Owner(position)] }

// onDiagonal reports whether an entry of a packed triangle is the last of its row.
func (s *search) onDiagonal(position int) bool {
	from, _ := s.Layout.Range(s.Layout.Owner(position))
	root := math.Sqrt(float64(8*(position-from) + 9))
	return root == math.Floor(root)
}

func (s *search) saddle(names []string) verdict {
	if s.unbiased() {
		return fail(Saddle, "the U-statistic has no minimum: it curves downwards in %s, so this point is a saddle. "+
			"Use --statistic v, which is never negative, or more rows", list(names))
	}
	return fail(Saddle, "this point is a saddle: the objective curves downwards in %s. Try other starting values, or none", list(names))
}

// unidentified names the parameters in the flat directions of a matrix, or else in its flattest.
func (s *search) unidentified(directions []factor.Direction, position func(int) int) verdict {
	flat := slices.DeleteFunc(slices.Clone(directions), func(d factor.Direction) bool { return !d.Flat() })
	if len(flat) == 0 {
		flat = directions[:min(1, len(directions))]
	}
	names := s.involved(flat, position)
	if len(names) <= len(flat) {
		return fail(Unidentified, "the data say nothing about %s: near this point the fit is the same for any value. "+
			"Use a const instead, or try other starting values", list(names))
	}
	return fail(Unidentified, "%s cannot be told apart: they can change together and leave the fit as it is. "+
		"Fix one with a const, drop a redundant term, or centre a column that is nearly constant", list(names))
}

// involved returns the labels of the entries that take part in the directions.
func (s *search) involved(directions []factor.Direction, position func(int) int) (names []string) {
	if len(directions) == 0 {
		return []string{"the parameters"}
	}
	for k := range directions[0].Shares {
		least := 0.05 / math.Sqrt(float64(len(directions[0].Shares)))
		if slices.ContainsFunc(directions, func(d factor.Direction) bool { return math.Abs(d.Shares[k]) > least }) {
			names = append(names, s.Layout.Label(position(k)))
		}
	}
	return names
}

// list joins phrases as a sentence would.
func list(items []string) string {
	const most = 8
	if len(items) > most {
		items = append(items[:most-1:most-1], fmt.Sprintf("%d more", len(items)-most+1))
	}
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}
