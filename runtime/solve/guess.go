package solve

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/internal/transform"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A guesser proposes starting values from the form of logp and a few rows. It puts locations
// on clusters of the data, fits other centres by least squares, and gives every other
// parameter the size that its units call for.
type guesser struct {
	*search
	sample objective.Sample
	random *rand.Rand
	given  []bool // the entries of θ that keep the model's starts

	residuals   []residual
	measure     *codegen.Map // computes the residuals
	locations   map[feature][]location
	features    []feature                         // the keys of locations, in order
	components  int                               // the most locations that a feature has
	regressions []residual                        // whose centres are no plain locations
	squares     []objective.Objective             // the mean square of each
	marks       map[string]map[feature][]location // the locations along each covariate, such as c in z - c
	units       units
}

// telling returns a subsample that is enough to guess from, in which even a rare covariate shows.
func (s *search) telling() objective.Sample {
	d := s.Model.Data.Size()
	rare := func(column []float64) bool { return floats.Count(func(z float64) bool { return z != 0 }, column) < 5 }
	for rows := max(min(1000, 50_000/d), 200, 5*s.Layout.Size()/d); ; rows *= 8 {
		sample := s.Sample.Subsample(rows, s.Seed)
		lacking := func(z lang.Variable) bool { return slices.ContainsFunc(sample.Columns[z.Name], rare) }
		if rows >= s.Sample.N || !slices.ContainsFunc(s.Model.Given, lacking) {
			return sample
		}
	}
}

func (s *search) newGuesser(given []bool) *guesser {
	g := &guesser{search: s, sample: s.telling(), random: rand.New(rand.NewPCG(s.Seed, 2)), given: given}
	logp := asWritten(s.Model)
	g.residuals = residuals(logp, s.Model.Data.Var)
	g.units = newUnits(s.Model, logp, g.residuals)
	g.locations, g.regressions = s.locations(g.residuals)
	g.features = slices.SortedFunc(maps.Keys(g.locations), func(a, b feature) int {
		return cmp.Or(rulerOf(a.logged)-rulerOf(b.logged), a.column-b.column)
	})
	for _, f := range g.features {
		g.components = max(g.components, len(g.locations[f]))
	}
	g.marks = map[string]map[feature][]location{}
	for _, z := range s.Model.Given {
		g.marks[z.Name], _ = s.locations(residuals(logp, z.Var))
	}
	for _, r := range g.regressions {
		g.squares = append(g.squares, g.leastSquares(r.Tensor()))
	}
	var tensors []symbolic.Tensor
	for _, r := range g.residuals {
		tensors = append(tensors, r.Tensor())
	}
	if len(tensors) > 0 {
		var err error
		g.measure, err = codegen.CompileMap(tensors...)
		s.ok(err)
	}
	return g
}

// leastSquares returns the mean of ‖r‖².
func (g *guesser) leastSquares(r symbolic.Tensor) objective.Objective {
	p, loss := *g.Problem, symbolic.Dot(r, r)
	if p.Sample = g.sample; r.Rank() > 1 {
		var entries []symbolic.Tensor
		for at := range symbolic.Positions(r.Shape()) {
			entries = append(entries, symbolic.Scalar(entryAt(r, at)))
		}
		r = symbolic.List(entries...)
	}
	return objective.Mean(&p, loss, r)
}

// mixture reports whether the model is likely to have many minima.
func (g *guesser) mixture() bool {
	all := symbolic.Nodes(func(n *symbolic.Node) bool { return n.Parametric && n.Varies }, g.Model.LogP)
	return g.components > 1 || slices.ContainsFunc(all, func(n *symbolic.Node) bool { return n.IsShift() || isCall(n, "sin", "cos") })
}

// guess returns the start of a trial. The first is the plainest, later ones are wilder, and the last is the types' own.
func (g *guesser) guess(trial int) []float64 {
	theta := g.declared()
	if trial == maxTrials {
		return theta
	}
	settled := slices.Clone(g.given)
	g.place(theta, settled, trial)
	g.placeMarks(theta, settled, trial)
	// Centres need sizes to start from, and the sizes of the rest depend on the residuals that they leave.
	g.size(theta, settled, trial)
	squares := g.squares
	if apart := g.apart(); apart != nil {
		squares = []objective.Objective{apart}
	}
	for _, fit := range squares {
		g.fit(fit, maxRounds, theta, settled)
	}
	if len(g.squares) > 0 {
		g.size(theta, settled, trial)
	}
	rulers := g.rulers(theta, trial)
	for k, n := range g.units.exponentials {
		logs := g.units.logSizes(len(g.Model.Params)+k, n.Shape, false, rulers)
		if floats.Norm(logs, math.Inf(1)) > 1 {
			miss := symbolic.Zip(symbolic.Add, n.Tensor().Map(symbolic.Log), symbolic.Constant(n.Shape, logs).Map(symbolic.Neg))
			g.fit(g.leastSquares(miss), 10, theta, settled)
		}
	}
	g.shake(theta, rulers, trial)
	return theta
}

// place puts the locations on clusters. Some trials put them beside the data instead, as a threshold must be.
func (g *guesser) place(theta []float64, settled []bool, trial int) {
	if len(g.features) == 0 {
		return
	}
	var columns [][]float64
	for _, f := range g.features {
		columns = append(columns, f.values(g.sample.Columns[g.Model.Data.Name]))
	}
	tries := 1
	if trial == 0 && g.components > 1 {
		tries = 5
	}
	centres := clusters(columns, g.sample.Weights(), g.components, tries, g.random)
	if trial > 0 { // The components may differ in form, so their order matters.
		g.random.Shuffle(len(centres), func(i, j int) { centres[i], centres[j] = centres[j], centres[i] })
	}
	for j, f := range g.features {
		for k, at := range g.locations[f] {
			if g.given[at.position] {
				continue
			}
			low, high := floats.Min(columns[j]), floats.Max(columns[j])
			// A median is a row, and a kink or a narrow peak must not start on one.
			centre := centres[k][j] + 0.01*g.random.NormFloat64()*typicalSize(columns[j], g.sample.Weights(), centres[k][j])
			if g.components == 1 && trial%6 >= 4 {
				centre = []float64{low - (high-low)/10, high + (high-low)/10}[trial%2]
			}
			if x, t := (centre-at.offset)/at.slope, g.param(at.position).Type; admits(t, x) {
				theta[at.position], settled[at.position] = x, true
			}
		}
	}
}

// placeMarks puts the locations along a covariate, such as the midpoint of a growth curve, among its values.
func (g *guesser) placeMarks(theta []float64, settled []bool, trial int) {
	for _, z := range g.Model.Given {
		for f, marks := range g.marks[z.Name] {
			values := slices.Sorted(slices.Values(f.values(g.sample.Columns[z.Name])))
			for k, at := range marks {
				_, share := math.Modf(0.5 + float64(trial*len(marks)+k)/math.Phi) // evenly spread, from the median on
				x := (values[int(share*float64(len(values)))] - at.offset) / at.slope
				if at.slope > 0 && !settled[at.position] && admits(g.param(at.position).Type, x) {
					theta[at.position], settled[at.position] = x, true
				}
			}
		}
	}
}

// admits reports whether one entry may be x whatever the others are.
func admits(t lang.Type, x float64) bool {
	return t.Kind == lang.Real || t.Kind == lang.Angle || t.Kind == lang.Positive && x > 0 || t.Kind == lang.Interval && t.Low < x && x < t.High
}

// rulers returns the logarithms of the sizes of each ruler's columns. Odd trials take the residuals to be wider than they are.
func (g *guesser) rulers(theta []float64, trial int) [][]float64 {
	logSizes := func(columns [][]float64, by float64) (logs []float64) {
		for _, column := range columns {
			logs = append(logs, math.Log(by*typicalSize(column, g.sample.Weights(), 0)))
		}
		return logs
	}
	var rulers [][]float64
	for _, columns := range g.nearest(theta) {
		rulers = append(rulers, logSizes(columns, float64(1+trial%2)))
	}
	for _, v := range append([]lang.Variable{g.Model.Data}, g.Model.Given...) {
		columns := g.sample.Columns[v.Name]
		logs := logSizes(columns, 1)
		for f, marks := range g.marks[v.Name] {
			if at := marks[0]; !f.logged && at.slope > 0 {
				logs[f.column] = math.Log(typicalSize(columns[f.column], g.sample.Weights(), at.offset+at.slope*theta[at.position]))
			}
		}
		rulers = append(rulers, logs)
	}
	return rulers
}

// nearest returns each row's smallest residual in each feature, or no rows for a feature that has none.
func (g *guesser) nearest(theta []float64) (nearest [residualRulers][][]float64) {
	for k := range nearest {
		nearest[k] = make([][]float64, g.Model.Data.Size())
	}
	if g.measure == nil {
		return nearest
	}
	columns, err := g.measure.Run(g.ctx, g.Layout.Values(theta), g.sample.Rows)
	if !g.ok(err) {
		return nearest
	}
	for _, r := range g.residuals {
		for at := range symbolic.Positions(r.Shape) {
			f := r.featureAt(at)
			least := &nearest[rulerOf(f.logged)][f.column]
			if *least == nil {
				*least = slices.Repeat([]float64{math.Inf(1)}, g.sample.N)
			}
			for row, x := range columns[0] {
				(*least)[row] = min((*least)[row], math.Abs(x))
			}
			columns = columns[1:]
		}
	}
	return nearest
}

// sizes returns the size that its units suggest for each entry of θ.
func (g *guesser) sizes(rulers [][]float64) []float64 {
	sizes := make([]float64, g.Layout.Size())
	for k, p := range g.Model.Params {
		for entry, log := range g.units.logSizes(k, p.Shape, p.Symmetric, rulers) {
			sizes[g.Layout.Position(k, entry)] = math.Exp(log)
		}
	}
	return sizes
}

// size gives each entry that is not settled a value of its size.
func (g *guesser) size(theta []float64, settled []bool, trial int) {
	sizes := g.sizes(g.rulers(theta, trial))
	for k, p := range g.Model.Params {
		power := g.isPower(p) && admits(p.Type, g.smoothPower())
		signed := p.Type.Kind == lang.Real && !g.isDivisor(p)
		square := len(p.Shape) == 2 && p.Shape[0] == p.Shape[1] && p.Type.Kind != lang.Positive && p.Type.Kind != lang.Interval
		for entry, j := range g.Layout.Entries(k) {
			switch kind := p.Type.Kind; {
			case settled[j] || kind == lang.Sphere || kind == lang.Simplex || kind == lang.Angle:
			case power:
				theta[j] = g.smoothPower()
			case square && entry%(p.Shape[0]+1) != 0, !square && signed && trial == 0:
				theta[j] = 0
			case !square && signed && trial > 1:
				theta[j] = sizes[j] * g.random.NormFloat64()
			case kind != lang.Interval || admits(p.Type, sizes[j]) && math.Abs(math.Log(sizes[j])) > 0.01 || admits(p.Type, 2*sizes[j]) && admits(p.Type, sizes[j]/2):
				theta[j] = sizes[j]
			}
		}
	}
}

// smoothPower returns a low power of |x - mu| at which the objective is smooth. Near 1 it may have a pole at every row.
func (g *guesser) smoothPower() float64 {
	if g.Estimator.UsesKernel {
		return 1.5
	}
	return 3.5
}

// isPower reports whether p is an exponent of an absolute value, as beta is in abs(x - mu)^beta.
func (g *guesser) isPower(p lang.Param) bool {
	holdsAbs := func(e symbolic.Expr) bool {
		return isCall(e.Node, "log") && slices.ContainsFunc(append(e.Args[0].Operands(), e.Args[0]), func(f symbolic.Expr) bool { return isCall(f.Node, "abs") })
	}
	return slices.ContainsFunc(symbolic.Nodes(func(n *symbolic.Node) bool { return n.Uses(p.Var) }, g.Model.LogP), func(n *symbolic.Node) bool {
		return isCall(n, "exp") && slices.ContainsFunc(n.Args[0].Args, holdsAbs) &&
			slices.ContainsFunc(n.Args[0].Args, func(e symbolic.Expr) bool { return e.Var == p.Var })
	})
}

// isDivisor reports whether logp divides by p, as by a scale that was declared real. It must not start at 0.
func (g *guesser) isDivisor(p lang.Param) bool {
	return slices.ContainsFunc(symbolic.Nodes(func(n *symbolic.Node) bool { return n.Uses(p.Var) }, g.Model.LogP), func(n *symbolic.Node) bool {
		k := slices.IndexFunc(n.Args, func(e symbolic.Expr) bool { return e.Var == p.Var })
		return n.Op == symbolic.OpMul && k >= 0 && n.Weights[k] < 0
	})
}

// fit moves the entries that a least-squares objective depends on towards its minimum, and settles them.
func (g *guesser) fit(squares objective.Objective, rounds int, theta []float64, settled []bool) {
	pilot := *g.search
	pilot.Options, pilot.result, pilot.recall = Options{Optimizer: scoring}, &Result{}, recall{}
	f := &surface{search: &pilot, sample: g.sample, obj: squares, count: g.sample.Count(), silent: true, frozen: g.given, rounds: rounds}
	f.guideOn(g.sample.N)
	end := f.descend(slices.Clone(theta), roughly)
	if !g.ok(pilot.err) || end == nil {
		return
	}
	for k, x := range end.theta {
		if math.Abs(x-theta[k]) > 1e-12*math.Abs(x) {
			theta[k], settled[k] = x, true
		}
	}
}

// shake breaks every symmetry, by a little in the first trial and by more in later ones.
func (g *guesser) shake(theta []float64, rulers [][]float64, trial int) {
	chart, sizes := transform.New(g.Model.Params, g.Layout, theta), g.sizes(rulers)
	u, unitless := make([]float64, chart.Dim()), chart.Unitless()
	amount := []float64{0.03, 0.2, 0.4}[min(trial, 2)]
	if trial >= 8 { // Only a model that the others have left in doubt gets this far.
		amount = 1.5
	}
	for k := range u {
		j := chart.Position(k)
		p := g.param(j)
		switch u[k] = amount * g.random.NormFloat64(); {
		case g.given[j] || g.isLocation(j) && (g.components > 1 || p.Type.Kind != lang.Angle):
			u[k] = 0
		case (p.Type.Kind == lang.Sphere || p.Type.Kind == lang.Angle) && trial > 0:
			u[k] *= 2 / amount
		case len(p.Shape) == 2 && (p.Symmetric || !unitless[k]):
			u[k] /= math.Sqrt(float64(p.Shape[1]))
		}
		if !unitless[k] {
			u[k] *= sizes[j]
		}
	}
	copy(theta, chart.At(u).Theta)
}

func (g *guesser) isLocation(position int) bool {
	return slices.ContainsFunc(g.features, func(f feature) bool {
		return slices.ContainsFunc(g.locations[f], func(at location) bool { return at.position == position })
	})
}
