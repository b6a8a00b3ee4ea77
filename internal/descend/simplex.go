package descend

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"

	"msd/internal/factor"
	"msd/internal/float"
	"msd/internal/search"
	"msd/internal/transform"
)

// Nonsmooth describes entries of θ that move a kink or a jump across the rows.
type Nonsmooth struct {
	Entries []bool
	// Jumps says that the objective is a staircase in them, whose gradient says nothing.
	// Otherwise it is continuous, and only a minimum that lies on a kink needs more than the gradient.
	Jumps bool

	// Metric stands in for the objective's, in the chart centred on theta: a step of length 1 moves a kink across most of the rows.
	Metric func(ctx context.Context, theta []float64) (*mat.SymDense, error)
	// Ties returns points beside theta at which a kink lies on several equal rows.
	Ties func(theta []float64) [][]float64
}

const (
	// simplexLimit is the most parameters for which a simplex is cheap.
	simplexLimit = 6
	// kinkReach is the most standard errors by which the rows on one kink move the score test, unless many tie.
	kinkReach = 2
)

// local finds the minimum that theta leads to. It returns nil if the objective does not exist at theta.
func (d *descent) local(theta []float64, tolerance float64) *search.Trace {
	if d.Nonsmooth != nil && d.Nonsmooth.Jumps {
		return d.alternate(theta, tolerance)
	}
	trace := d.smooth(theta, tolerance)
	if trace == nil || trace.Minimum() || d.Nonsmooth == nil || trace.Defect.Kind == search.Flat {
		return trace
	}
	if trace.Distance > kinkReach && (len(theta) > simplexLimit || d.Objective.Traits().Pairs) {
		return trace
	}
	// A minimum may lie on a kink, where the gradient jumps past 0 and so fails the score test.
	onKink := d.alternate(trace.Theta, tolerance)
	if onKink == nil || !onKink.Minimum() {
		return trace
	}
	onKink.Rounds = slices.Concat(trace.Rounds, onKink.Rounds)
	return onKink
}

// alternate takes turns: Nelder and Mead's simplex moves the nonsmooth entries by values alone, and the Optimizer
// moves the others. A simplex can shrink onto one step, so each turn starts another, wide or narrow and facing either way.
func (d *descent) alternate(theta []float64, tolerance float64) *search.Trace {
	const (
		maxTurns = 30
		gain     = 0.02 // in scale / n, which is about a squared standard error: a turn that gains less is idle
	)
	task := d.Task
	task.Frozen = d.Nonsmooth.Entries
	others := d.newDescent(task)
	value := d.value(theta, nil)
	if !float.Finite(value) {
		return nil
	}
	standardError := 1 / math.Sqrt(d.count)
	widths := []float64{0.5, -4 * standardError, 1.5 * standardError}
	for turn, idle := 0, 0; turn < maxTurns && (idle < len(widths) || turn <= len(widths)); turn++ {
		moved := d.Nonsmooth.Entries
		// Taking turns can stall in a slanting valley, so in a small model the widest simplex moves everything.
		if turn > 0 && turn%len(widths) == 0 && len(theta) <= simplexLimit {
			moved = slices.Repeat([]bool{true}, len(theta))
		}
		s := d.newSimplex(theta, moved)
		if s == nil {
			break
		}
		theta = s.minimise(widths[turn%len(widths)])
		widths[turn%len(widths)] *= -1
		trace := others.smooth(theta, 2*Nearly)
		if trace != nil && trace.Minimum() {
			theta = trace.Theta
		}
		before := value
		value = d.value(theta, nil)
		idle++
		if before-value > max(gain, tolerance*tolerance)*s.scale/d.count {
			idle = 0
		}
	}
	trace := others.lowest(theta, tolerance)
	if trace == nil {
		return nil
	}
	trace.Hessian = nil
	s := d.newSimplex(trace.Theta, d.Nonsmooth.Entries)
	if s != nil {
		s.inspect(trace)
	}
	return trace
}

// lowest descends from theta, and from the ties beside where that ends. Rounded data make the steps tall,
// and the lowest point is then often a tied value itself, where its rows pull neither way. No simplex lands there.
func (d *descent) lowest(theta []float64, tolerance float64) *search.Trace {
	best := d.smooth(theta, tolerance)
	if best == nil {
		return nil
	}
	for _, tie := range d.Nonsmooth.Ties(best.Theta) {
		other := d.smooth(tie, tolerance)
		if other != nil && other.Minimum() && (!best.Minimum() || other.Objective < best.Objective) {
			best = other
		}
	}
	return best
}

// A simplex is the objective in some coordinates, scaled by the Nonsmooth metric.
type simplex struct {
	*descent
	chart       *transform.Chart
	coordinates []int
	metric      *mat.SymDense // of those
	root        *factor.Root
	scale       float64
}

// newSimplex returns nil if the metric does not exist.
func (d *descent) newSimplex(theta []float64, moved []bool) *simplex {
	metric := d.matrix(d.Nonsmooth.Metric, theta)
	if metric == nil {
		return nil
	}
	s := &simplex{descent: d, chart: transform.New(d.Model.Params, d.Layout, theta), metric: new(mat.SymDense), scale: d.scale(d.part, theta)}
	for k := range s.chart.Dim() {
		if moved[s.chart.Position(k)] {
			s.coordinates = append(s.coordinates, k)
		}
	}
	s.metric.SubsetSym(metric, s.coordinates)
	s.root = factor.Damped(s.metric, 0)
	if s.root == nil {
		return nil
	}
	return s
}

func (s *simplex) theta(x []float64) []float64 {
	u := make([]float64, s.chart.Dim())
	for k, move := range s.root.Colour(x) {
		u[s.coordinates[k]] = move
	}
	return s.chart.At(u).Theta
}

// minimise returns the lowest point that a simplex of the given width finds.
func (s *simplex) minimise(width float64) []float64 {
	const (
		evaluationsEach        = 300  // for each coordinate
		gain                   = 0.01 // in squared standard errors: less counts as none
		idleSteps, idleForEach = 4, 6 // before it stops
	)
	origin := make([]float64, len(s.coordinates))
	height := func(x []float64) float64 { return s.value(s.theta(x), nil) / s.scale * s.count }
	settings := &optimize.Settings{
		FuncEvaluations: evaluationsEach * len(origin),
		Converger:       &optimize.FunctionConverge{Absolute: gain, Iterations: idleSteps + idleForEach*len(origin)},
	}
	result, err := optimize.Minimize(optimize.Problem{Func: height}, origin, settings, &optimize.NelderMead{SimplexSize: width})
	if err != nil { // The objective ceased to exist, which the next survey will find too.
		return s.theta(origin)
	}
	return s.theta(result.X)
}

// inspect gives the trace a defect if the coordinates cannot be told apart, or if the objective fails to rise along one.
func (s *simplex) inspect(trace *search.Trace) {
	if factor.Regular(s.metric) == nil {
		all := &survey{evaluation: evaluation{theta: trace.Theta}, chart: s.chart, moving: s.coordinates, slope: make([]float64, len(s.coordinates))}
		trace.Defect = all.flatDefect(s.metric)
		return
	}
	var plateau []int
	for k, coordinate := range s.coordinates {
		rises := func(step float64) bool {
			x := make([]float64, len(s.coordinates))
			x[k] = step
			return s.value(s.theta(x), nil) > trace.Objective+search.ValueNoise*s.scale
		}
		if !rises(-1) || !rises(1) {
			plateau = append(plateau, s.chart.Position(coordinate))
		}
	}
	if plateau != nil {
		trace.Defect = search.Defect{Kind: search.Plateau, Entries: plateau, Directions: len(plateau)}
	}
}
