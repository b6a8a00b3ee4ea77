package solve

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"

	"msd/internal/factor"
	"msd/internal/float"
	"msd/internal/transform"
	"msd/lang"
	"msd/symbolic"
)

// local finds the minimum that theta leads to. It returns nil if the objective does not exist at theta.
func (f *surface) local(theta []float64, tolerance float64) *outcome {
	if len(f.Rough) > 0 {
		return f.staircase(theta, f.Rough, tolerance)
	}
	end := f.descend(theta, tolerance)
	if end == nil || end.cause == "" || end.cause == Collapse || end.cause == Saddle && f.unbiased() || !end.site.identified {
		return end
	}
	if end.site.distance > kinkReach && (len(theta) > few || f.Estimator.UsesKernel) {
		return end
	}
	// A minimum may lie on a kink, where the gradient jumps past 0 and so fails the score test.
	if kinked := f.kinked(); len(kinked) > 0 {
		onKink := *f
		onKink.last = evaluation{}
		if settled := onKink.staircase(end.theta, kinked, tolerance); settled != nil && settled.cause == "" {
			return settled
		}
	}
	return end
}

const (
	// few is the most parameters for which a simplex is cheap.
	few = 6
	// kinkReach is the most standard errors by which the rows on one kink move the score test, unless many tie.
	kinkReach = 2
)

// kinked names the variables that move a switch, such as abs or max, across the rows.
func (s *search) kinked() (names []string) {
	for _, n := range symbolic.Nodes(func(n *symbolic.Node) bool { return n.Parametric && n.Varies && !n.IsShift() }, s.Model.LogP) {
		if isCall(n, "abs") || n.Op == symbolic.OpCall && n.Primitive.Derivative == nil {
			for _, v := range n.Vars {
				names = append(names, v.Name)
			}
		}
	}
	return names
}

// staircase searches an objective whose gradient says nothing about the rough parameters. It takes
// turns: Nelder and Mead's simplex moves those by values alone, and the Optimizer moves the others.
func (f *surface) staircase(theta []float64, rough []string, tolerance float64) *outcome {
	f.frozen = f.entries(func(p lang.Param) bool { return slices.Contains(rough, p.Name) })
	value := f.value(theta, nil)
	if !float.Finite(value) {
		return nil
	}
	var stairs *stairs
	for turn, idle := 0, 0; turn < 30 && (idle < 3 || turn < 4) && f.err == nil; turn++ {
		// Taking turns can stall in a slanting valley, so in a small model the widest simplex moves everything.
		moved := f.frozen
		if turn%3 == 0 && turn > 0 && len(theta) <= few {
			moved = slices.Repeat([]bool{true}, len(theta))
		}
		if stairs = f.newStairs(theta, moved); stairs == nil {
			return nil
		}
		// The simplex starts afresh, wide or narrow and facing either way, since it can shrink onto one step.
		width := []float64{0.5, -4 / math.Sqrt(f.count), 1.5 / math.Sqrt(f.count)}[turn%3]
		theta = stairs.climbDown(width * float64(1-turn/3%2*2))
		if end := f.descend(theta, roughly/5); end != nil && end.cause == "" {
			theta = end.theta
		}
		before := value
		if value, idle = f.value(theta, nil), idle+1; before-value > max(0.02, tolerance*tolerance)*stairs.size/f.count {
			idle = 0
		}
	}
	end := f.descend(theta, tolerance)
	if end == nil {
		return nil
	}
	end = f.ontoTies(end, tolerance)
	if stairs = f.newStairs(end.theta, f.frozen); stairs != nil {
		if factor.Regular(stairs.metric) == nil {
			end.verdict = f.unidentified(factor.Directions(stairs.metric), func(k int) int { return stairs.chart.Position(stairs.rough[k]) })
		} else if flat := stairs.plateau(end.value); len(flat) > 0 {
			end.verdict = fail(Runaway, "the search ended on a flat tail: the objective does not rise on both sides of %s. "+
				"Try starting values among the data", list(flat))
		}
	}
	end.hessian = nil
	return end
}

// ontoTies tries each rough location on the tied values beside it. Rounded data make the steps tall,
// and the lowest point is then often a value itself, where its rows pull neither way. No simplex lands there.
func (f *surface) ontoTies(end *outcome, tolerance float64) *outcome {
	if f.ruler == nil {
		return end
	}
	for _, feature := range f.ruler.features {
		values := slices.Sorted(slices.Values(feature.values(f.ruler.sample.Columns[f.Model.Data.Name])))
		for _, at := range f.ruler.locations[feature] {
			above, _ := slices.BinarySearch(values, at.offset+at.slope*end.theta[at.position])
			for _, value := range values[max(above-1, 0):min(above+1, len(values))] {
				theta := slices.Clone(end.theta)
				theta[at.position] = (value - at.offset) / at.slope
				tied := f.sample.Weights() != nil || floats.Count(func(x float64) bool { return x == value }, values) > 1
				if !tied || !f.frozen[at.position] || !admits(f.param(at.position).Type, theta[at.position]) {
					continue
				}
				if other := f.descend(theta, tolerance); other != nil && other.cause == "" && (end.cause != "" || other.value < end.value) {
					end = other
				}
			}
		}
	}
	return end
}

// stairs is the objective in the rough coordinates, scaled so that a step of 1 moves a residual by about its spread.
type stairs struct {
	*surface
	chart  *transform.Chart
	rough  []int         // coordinates
	metric *mat.SymDense // of those
	root   *factor.Root
	size   float64
}

func (f *surface) newStairs(theta []float64, moved []bool) *stairs {
	s := &stairs{surface: f, chart: transform.New(f.Model.Params, f.Layout, theta), size: f.scale(f.guide, theta)}
	if f.ruler == nil {
		f.ruler = f.newGuesser(f.frozen)
	}
	rulers, unitless := f.ruler.rulers(theta, 0), s.chart.Unitless()
	sizes, metric := f.ruler.sizes(rulers), mat.NewSymDense(s.chart.Dim(), nil)
	for k, squares := range f.ruler.squares {
		gram := f.matrix(squares.Metric, theta)
		if gram == nil {
			return nil
		}
		gram.ScaleSym(math.Exp(-2*floats.Max(rulers[rulerOf(f.ruler.regressions[k].logged)])), gram)
		metric.AddSym(metric, s.chart.Centre().PullForm(gram))
	}
	for k := range unitless {
		j := s.chart.Position(k)
		if !moved[j] {
			continue
		}
		if s.rough = append(s.rough, k); metric.At(k, k) > 0 {
			continue
		}
		if unitless[k] {
			sizes[j] = 1
		}
		metric.SetSym(k, k, 1/(sizes[j]*sizes[j]))
	}
	s.metric = new(mat.SymDense)
	s.metric.SubsetSym(metric, s.rough)
	if s.root = factor.Damped(s.metric, 0); s.root == nil {
		return nil
	}
	return s
}

func (s *stairs) theta(x []float64) []float64 {
	u := make([]float64, s.chart.Dim())
	for k, move := range s.root.Colour(x) {
		u[s.rough[k]] = move
	}
	return s.chart.At(u).Theta
}

// climbDown returns the lowest point that a simplex of the given width finds.
func (s *stairs) climbDown(width float64) []float64 {
	origin := make([]float64, len(s.rough))
	height := func(x []float64) float64 { return s.value(s.theta(x), nil) / s.size * s.count }
	settings := &optimize.Settings{
		FuncEvaluations: 300 * len(origin),
		Converger:       &optimize.FunctionConverge{Absolute: 0.01, Iterations: 4 + 6*len(origin)},
	}
	result, err := optimize.Minimize(optimize.Problem{Func: height}, origin, settings, &optimize.NelderMead{SimplexSize: width})
	if err != nil { // The objective ceased to exist, which the next survey will find too.
		return s.theta(origin)
	}
	return s.theta(result.X)
}

// plateau names the rough entries from which the objective fails to rise, one way or the other.
func (s *stairs) plateau(value float64) (names []string) {
	for k, coordinate := range s.rough {
		x := make([]float64, len(s.rough))
		for _, x[k] = range []float64{-1, 1} {
			if s.value(s.theta(x), nil) <= value+valueNoise*s.size {
				names = append(names, s.Layout.Label(s.chart.Position(coordinate)))
				break
			}
		}
	}
	return names
}
