package mcmc

import (
	"context"
	"math"
	"math/rand/v2"

	"msd/codegen"
	"msd/lang"
	"msd/symbolic"
)

// Chains step from neighbour to neighbour. In a space of more than two values they also leap, by the difference
// between two points of a past population (differential evolution). Leaps thus suit the density's scale, its
// correlations and the gaps between its modes, whether a count is near 1 or in the millions. And they redraw a
// coordinate from a histogram of that population, which joins a spike, such as one at 0, to a wide mode.

// A discreteTarget is a model on a discrete space.
type discreteTarget struct {
	data  lang.Variable
	logp  *codegen.Map
	entry *codegen.Map // a log-density that leads chains into the support; nil if there is none

	slopes *codegen.Map // of logp, if it has sites
}

func newDiscreteTarget(data lang.Variable, logp, shortfall symbolic.Expr) (t *discreteTarget, err error) {
	t = &discreteTarget{data: data}
	if !shortfall.Is(0) {
		// It is so steep that no chain moves away, whatever the scale of the support.
		if t.entry, err = codegen.CompileMap(symbolic.Scalar(symbolic.Scale(huge, shortfall))); err != nil {
			return nil, err
		}
	}
	if t.slopes, err = compileSlopes(data, logp); err != nil {
		return nil, err
	}
	t.logp, err = codegen.CompileMap(symbolic.Scalar(logp))
	return t, err
}

func (*discreteTarget) observe(_ context.Context, columns [][]float64) ([][]float64, error) {
	return columns, nil
}

// discreteChains is a population on a discrete space.
type discreteChains struct {
	data             lang.Variable
	logp             codegen.BoundMap
	x                codegen.Rows
	before           [][]float64 // the columns that a proposal has replaced
	past             [][]float64 // points to leap by, as columns; nil if there are no leaps
	histograms       []histogram // of each column of past
	sites            []site      // nil unless logp is quadratic in coordinates of two values
	logDensity, next []float64
	logRatio         []float64 // of the chances of proposing the way back and the way there
	random           *rand.Rand
}

func newDiscreteChains(data lang.Variable, logp codegen.BoundMap, x [][]float64, random *rand.Rand) *discreteChains {
	n := len(x[0])
	c := &discreteChains{
		data: data, logp: logp, x: codegen.Rows{N: n, Columns: map[string][][]float64{data.Name: x}},
		before: codegen.NewColumns(len(x), n), logDensity: make([]float64, n), next: make([]float64, n),
		logRatio: make([]float64, n), random: random,
	}
	c.evaluate(c.logDensity)
	return c
}

func (c *discreteChains) evaluate(logDensities []float64) {
	c.logp.RunRange(c.x, 0, c.x.N, [][]float64{logDensities})
	ruleOutUndefined(logDensities)
}

// sweep offers each coordinate a step to a neighbour, which between two values is a Gibbs update, and then the leaps.
// In a finite range it then offers to reflect them all, which joins the two modes of a strongly coupled model.
func (c *discreteChains) sweep() {
	space, directions := c.data.Space, c.data.Space.Directions()
	reflect := func(_, _ int, x float64) float64 { return space.Low + space.High - x }
	step := func(_, _ int, x float64) float64 { return space.Next(x, directions[c.random.IntN(len(directions))]) }
	if space.Levels() == 2 {
		step = reflect
	}
	x, _ := c.state()
	if c.sites != nil {
		c.redrawSites()
	}
	for j := 0; c.sites == nil && j < len(x); j++ {
		c.offer(x[j:j+1], step)
	}
	for j, h := range c.histograms {
		c.offer(x[j:j+1], func(_, chain int, x float64) float64 {
			to := h.draw(c.random)
			c.logRatio[chain] = math.Log(h.weight(x) / h.weight(to))
			return to
		})
	}
	if c.past != nil {
		c.leap(0, len(x))
	}
	if c.past != nil && len(x) > 1 {
		for j := range x {
			c.leap(j, j+1)
		}
	}
	if !math.IsInf(space.High, 1) {
		c.offer(x, reflect)
	}
}

// leap offers to add to some coordinates the difference of two past points. Half of the time that is
// shrunk, as many coordinates need. The points are as likely in either order, so the move is symmetric.
func (c *discreteChains) leap(from, to int) {
	x, _ := c.state()
	spacing, n, factor := c.data.Space.Spacing(), len(c.past[0]), 1.0
	if c.random.IntN(2) == 0 {
		factor = logUniform(c.random, 0.1/math.Sqrt(float64(to-from)), 1)
	}
	pairs := make([][2]int, c.x.N)
	for chain := range pairs {
		pairs[chain] = [2]int{c.random.IntN(n), c.random.IntN(n)}
	}
	c.offer(x[from:to], func(j, chain int, x float64) float64 {
		past, pair := c.past[from+j], pairs[chain]
		return x + spacing*math.Round(factor*(past[pair[0]]-past[pair[1]])/spacing)
	})
}

// offer moves the columns in each chain with Barker's probability p' / (p + p'), unless that leaves the space.
// A move that is not symmetric sets logRatio.
func (c *discreteChains) offer(columns [][]float64, move func(j, chain int, x float64) float64) {
	for j, column := range columns {
		copy(c.before[j], column)
		for chain, x := range column {
			column[chain] = move(j, chain, x)
		}
	}
	c.evaluate(c.next)
	low, high := c.data.Space.Low, c.data.Space.High
	for chain, next := range c.next {
		accepted := c.random.Float64()*(1+math.Exp(c.logDensity[chain]-next-c.logRatio[chain])) < 1 || math.IsInf(c.logDensity[chain], -1) && c.random.IntN(2) == 0
		for _, column := range columns {
			accepted = accepted && low <= column[chain] && column[chain] <= high
		}
		if accepted {
			c.logDensity[chain] = next
			continue
		}
		for j, column := range columns {
			column[chain] = c.before[j][chain]
		}
	}
	clear(c.logRatio)
}

func (c *discreteChains) state() ([][]float64, []float64) {
	return c.x.Columns[c.data.Name], c.logDensity
}

// keep has nothing to do, since the chains are never many.
func (*discreteChains) keep(int) {}

func (c *discreteChains) fork(random *rand.Rand) population {
	x, _ := c.state()
	twin := newDiscreteChains(c.data, c.logp, cloneColumns(x), random)
	twin.past, twin.histograms, twin.sites = c.past, c.histograms, c.sites
	return twin
}

// cost counts a sweep as few evaluations in any dimension, since none takes a gradient and no fewer will do.
func (*discreteChains) cost() int                         { return 8 }
func (*discreteChains) lengthenMoves()                    {}
func (*discreteChains) addDiagnostics(*Diagnostics) error { return nil }
