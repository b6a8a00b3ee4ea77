package solve

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/float"
	"msd/lang"
	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/symbolic"
)

const maxTrials = 12

// scoring takes one step of the surveyed curvature, halved until it descends.
// It serves the searches that are too slight for an Optimizer.
var scoring = Optimizer{Minimise: func(_ context.Context, f *Function) ([]float64, error) {
	x := make([]float64, f.Dim)
	f.Evaluate(make([]float64, f.Dim), x)
	floats.Scale(-min(1, f.Reach(x)), x)
	for halvings := 0; halvings < 20 && f.Evaluate(x, nil) >= 0; halvings++ {
		floats.Scale(0.5, x)
	}
	return x, nil
}}

// declared returns the model's own starts, or first guesses.
func (s *search) declared() []float64 {
	values := symbolic.Values{}
	for _, param := range s.Model.Params {
		values[param.Name] = param.Start
	}
	return s.Layout.Pack(values)
}

// entries marks the entries of θ whose parameter passes a test.
func (s *search) entries(test func(lang.Param) bool) (marks []bool) {
	for k, param := range s.Model.Params {
		from, to := s.Layout.Range(k)
		marks = append(marks, slices.Repeat([]bool{test(param)}, to-from)...)
	}
	return marks
}

// A trial is a short search, on few rows, from a guess.
type trial struct {
	*outcome
	start      []float64 // for the search on all rows
	cost, slop float64   // by which trials rank, and the difference that means nothing
	lenient    float64   // the cost of a minimum when it is set against a failure
}

// starts returns up to three starts, the most promising first. Entries that are given keep their values.
func (s *search) starts(given []bool) [][]float64 {
	if !slices.Contains(given, false) {
		return [][]float64{s.declared()}
	}
	f := s.trialSurface()
	g := s.newGuesser(given)
	if s.Optimizer.Approach == nil && !s.Estimator.UsesKernel {
		return f.trials(g)
	}
	var starts [][]float64
	for k := 0; k <= maxTrials && len(starts) < 2; k++ {
		if theta := g.guess(k); float.Finite(f.evaluate(theta).value) {
			starts = append(starts, theta)
		}
	}
	// A plain model needs no more, and minibatches would show nothing if they began at the minimum.
	// A diffusion that can shrink to 0 leaves only a narrow valley, which a guess may miss.
	plain := len(given) <= 2 && !g.mixture() && len(g.squares) == 0 && !f.diffusionMoves()
	if plain || s.Optimizer.Approach != nil || len(s.Rough) > 0 || len(starts) == 0 {
		return starts
	}
	if theta := s.pilot(g); theta != nil {
		starts = [][]float64{theta, starts[0]}
		if f.misfit(starts[1]) < f.misfit(theta) { // as with outliers, which sway the pilot
			slices.Reverse(starts)
		}
	}
	return starts
}

func (s *search) trialSurface() *surface {
	f := s.surface(max(1000, min(20*s.Layout.Size(), 5000)), false)
	f.silent, f.rounds = true, maxRounds/3
	return f
}

// pilot returns the estimate by plain score matching, or nil. That is cheaper
// than a kernel method, and far better at telling a good minimum from a poor one.
func (s *search) pilot(g *guesser) []float64 {
	p := *s.Problem
	p.Sample = s.trialSurface().sample
	op := stein.NewOperator(p.Model, false)
	pilot := &search{ctx: s.ctx, Problem: &p, Options: Options{Optimizer: s.Optimizer, Estimator: objective.Estimator{Stein: true}}, result: &Result{}}
	pilot.objective = objective.Mean(&p, op.Loss(), op.Residual())
	trials := pilot.trialSurface().try(g)
	if len(trials) == 0 || trials[0].cause != "" || pilot.err != nil {
		return nil
	}
	return trials[0].theta
}

// misfit compares points under a kernel method. It is relative if the diffusion could shrink to flatter a point.
func (f *surface) misfit(theta []float64) float64 {
	if f.diffusionMoves() {
		return f.evaluate(theta).value / f.scale(f.guide, theta)
	}
	return f.evaluate(theta).value
}

// trials returns the starts of the best trials that end differently.
func (f *surface) trials(g *guesser) (starts [][]float64) {
	trials := f.try(g)
	for k, t := range trials {
		if k == 0 || len(starts) < 3 && t.cause == "" && trials[0].cause == "" && !t.ties(trials[k-1]) {
			starts = append(starts, t.start)
		}
	}
	return starts
}

// try runs trials until the best is beyond doubt, and returns them in order of cost.
func (f *surface) try(g *guesser) (trials []trial) {
	least, most := 2, maxTrials
	if g.mixture() {
		least = 8
	}
	if f.Layout.Size() > hessianLimit {
		least, most = 1, 2
	}
	for k := 0; k <= most && f.err == nil && !decided(trials, least); k++ {
		theta := g.guess(k)
		if end := f.local(theta, nearly); end != nil {
			trials = insert(trials, f.rank(theta, end))
		}
	}
	return trials
}

func (t trial) ties(other trial) bool {
	return t.cause == other.cause && math.Abs(t.cost-other.cost) <= min(t.slop, other.slop)
}

func (t trial) beats(other trial) bool {
	if (t.cause == "") != (other.cause == "") {
		return t.lenient < other.lenient
	}
	return t.cost < other.cost && !t.ties(other)
}

// insert keeps trials in order of cost, and among equals in order of arrival.
func insert(trials []trial, t trial) []trial {
	at := slices.IndexFunc(trials, t.beats)
	if at < 0 {
		at = len(trials)
	}
	return slices.Insert(trials, at, t)
}

// decided reports whether there are enough trials, and the best two agree. A failure needs twice as many.
func decided(trials []trial, least int) bool {
	if len(trials) < least || trials[0].cause != "" && len(trials) < 2*least+1 {
		return false
	}
	return least == 1 || trials[0].ties(trials[1]) || trials[0].cause != "" && trials[0].cause == trials[1].cause
}

// rank gives a trial its cost. The value alone would favour a peak on a few rows, so it is charged
// for its optimism tr(H⁻¹C) / n, times log(n) / 2 as in Schwarz's criterion.
func (f *surface) rank(start []float64, end *outcome) trial {
	t := trial{outcome: end, start: start, cost: math.Inf(1), lenient: math.Inf(1)}
	if end.cause == "" && !f.whole {
		t.start = end.theta
	}
	at := end.site
	if end.cause == Collapse || end.cause == Saddle || end.cause == Stalled {
		// Where it ended means nothing, but another trial should at least beat its start.
		if at = f.survey(start); at == nil {
			return t
		}
	}
	optimism := 0.0
	if at.spread != nil {
		for k := range at.slope {
			optimism += at.root.Solve(mat.Col(nil, k, at.spread))[k] / f.count
		}
	}
	optimism = cmp.Or(math.Abs(optimism), float64(len(start))*at.size/f.count)
	t.cost, t.slop = at.value+optimism*max(1, math.Log(f.count)/2), optimism/4
	if t.lenient = at.value + optimism/2; end.cause != "" { // A limit has to be clearly better than a minimum.
		t.lenient = t.cost + at.size/f.count
	}
	return t
}
