package start

import (
	"cmp"
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"msd/codegen"
	"msd/internal/descend"
	"msd/internal/transform"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A guesser holds what the form of logp says about the parameters.
type guesser struct {
	ctx                context.Context
	*objective.Problem // on a few rows
	all                objective.Sample
	random             *rand.Rand
	given              []bool  // the entries of θ that keep the model's starts
	smoothPower        float64 // a low power of |x - mu| at which the objective has no pole

	residuals   []residual
	measure     *codegen.Map // computes the residuals; nil if there are none
	locations   map[feature][]location
	features    []feature                         // the keys of locations, in order
	components  int                               // the most locations that a feature has
	regressions []regression                      // the residuals whose centres are no plain locations
	landmarks   map[string]map[feature][]location // the locations along each covariate, such as c in z - c
	units       units
	tuned       *draft // with the frequencies and phases of the waves, or nil if there are none
}

// A draft is a guess in the making.
type draft struct {
	trial   int
	theta   []float64
	settled []bool // the entries that have their value
	exact   []bool // those of them that a shake would spoil
}

func newGuesser(ctx context.Context, task descend.Task, given []bool) (g *guesser, err error) {
	const forTwoDerivatives, forOne = 3.5, 1.5
	few := *task.Problem
	few.Sample = task.Representative(guessingRows(task.Problem))
	g = &guesser{ctx: ctx, Problem: &few, all: task.Sample, random: rand.New(rand.NewPCG(task.Seed, 2)), given: given, smoothPower: forTwoDerivatives}
	if task.Objective.Traits().Pairs {
		g.smoothPower = forOne
	}
	logp := asWritten(g.Model)
	g.residuals = residuals(logp, g.Model.Data.Var)
	g.units = newUnits(g.Model, logp, g.residuals)

	var others []residual
	g.locations, others = locations(g.Layout, g.residuals)
	for _, r := range others {
		g.regressions = append(g.regressions, regression{r, g.leastSquares(r.Tensor())})
	}
	g.features = slices.SortedFunc(maps.Keys(g.locations), func(a, b feature) int { return cmp.Or(a.reference()-b.reference(), a.column-b.column) })
	for _, f := range g.features {
		g.components = max(g.components, len(g.locations[f]))
	}
	g.landmarks = map[string]map[feature][]location{}
	for _, z := range g.Model.Given {
		g.landmarks[z.Name], _ = locations(g.Layout, residuals(logp, z.Var))
	}
	if found := waves(logp, g.Model.Data.Var); found != nil {
		if g.tuned, err = g.tuneWaves(found); err != nil {
			return nil, err
		}
	}
	var tensors []symbolic.Tensor
	for _, r := range g.residuals {
		tensors = append(tensors, r.Tensor())
	}
	if tensors != nil {
		g.measure, err = codegen.CompileMap(tensors...)
	}
	return g, err
}

// guessingRows returns the number of rows that is enough to guess from.
func guessingRows(p *objective.Problem) int {
	const (
		leastRows, usualRows = 200, 1000
		usualNumbers         = 50_000 // fewer rows will do if each has many columns
		numbersEach          = 5      // for each parameter
	)
	d := p.Model.Data.Size()
	return max(min(usualRows, usualNumbers/d), leastRows, numbersEach*p.Layout.Size()/d)
}

// multimodal reports whether the objective is likely to have many minima: the model is a mixture, or has waves.
func (g *guesser) multimodal() bool {
	mixing := symbolic.Nodes(func(n *symbolic.Node) bool { return n.Parametric && n.Varies }, g.Model.LogP)
	return g.components > 1 || slices.ContainsFunc(mixing, func(n *symbolic.Node) bool { return n.IsShift() || n.Calls("sin", "cos") })
}

// guess returns the start of a trial. The first is the plainest, later ones are wilder, and the last is the types' own.
func (g *guesser) guess(trial int) ([]float64, error) {
	const tunedTrials = 4 // Later ones allow for a periodogram that misleads.
	d := &draft{trial: trial, theta: g.Start(), settled: slices.Clone(g.given), exact: g.given}
	if trial == lastTrial {
		return d.theta, nil
	}
	if g.tuned != nil && trial < tunedTrials {
		d.theta, d.settled, d.exact = slices.Clone(g.tuned.theta), slices.Clone(g.tuned.settled), g.tuned.settled
	}
	// Centres need sizes to start from, and the sizes of the rest depend on the residuals that they leave.
	for _, step := range []func(*draft) error{g.placeLocations, g.placeLandmarks, g.setSizes, g.fitCentres, g.fitExponentials} {
		if err := step(d); err != nil {
			return nil, err
		}
	}
	theta, err := g.shake(d)
	if err != nil || !g.Model.SupportMoves() {
		return theta, err
	}
	return g.coverRows(theta)
}

// shake breaks every symmetry, by a little in the first trial and by more in later ones.
func (g *guesser) shake(d *draft) ([]float64, error) {
	const (
		doubtfulTrial, doubtfulAmount = 8, 1.5 // only a model that the others have left in doubt gets this far
		anywhere                      = 2      // on a circle or a sphere
	)
	references, err := g.references(d)
	if err != nil {
		return nil, err
	}
	amount := []float64{0.03, 0.2, 0.4}[min(d.trial, 2)]
	if d.trial >= doubtfulTrial {
		amount = doubtfulAmount
	}
	chart, sizes := transform.New(g.Model.Params, g.Layout, d.theta), g.sizes(references)
	u, unitless := make([]float64, chart.Dim()), chart.Unitless()
	for k := range u {
		j := chart.Position(k)
		p, noise := g.param(j), g.random.NormFloat64()
		switch {
		case d.exact[j], g.isLocation(j) && (g.components > 1 || !p.Type.Compact):
		case p.Type.Compact && d.trial > 0:
			u[k] = anywhere * noise
		case len(p.Shape) == 2 && (p.Symmetric || !unitless[k]): // a row's entries add up
			u[k] = amount * noise / math.Sqrt(float64(p.Shape[1]))
		default:
			u[k] = amount * noise
		}
		if !unitless[k] {
			u[k] *= sizes[j]
		}
	}
	return chart.At(u).Theta, nil
}

func (g *guesser) param(position int) lang.Param { return g.Model.Params[g.Layout.Owner(position)] }

// admits reports whether one entry may be x whatever the others are.
func admits(t lang.Type, x float64) bool { return t.Entrywise && t.Low < x && x < t.High }
