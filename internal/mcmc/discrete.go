package mcmc

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"msd/codegen"
	"msd/lang"
	"msd/symbolic"
)

const (
	// startingLevels is the number of a space's lowest values from which chains start.
	startingLevels = 64
	// burnIn is the number of sweeps in which chains leave values where logp does not exist.
	burnIn = 32
)

// A discreteTarget is a model on a discrete space.
type discreteTarget struct {
	data lang.Variable
	logp *codegen.Map
}

func newDiscreteTarget(data lang.Variable, logp symbolic.Expr) (*discreteTarget, error) {
	m, err := codegen.CompileMap(symbolic.Scalar(logp))
	return &discreteTarget{data, m}, err
}

func (*discreteTarget) observe(_ context.Context, columns [][]float64) ([][]float64, error) {
	return columns, nil
}

func (l *discreteTarget) newPopulation(ctx context.Context, values symbolic.Values, size effort, random *rand.Rand) (population, error) {
	space, x := l.data.Space, codegen.NewColumns(l.data.Size(), size.chains)
	levels := int(min(space.Levels(), startingLevels))
	for _, column := range x {
		for chain := range column {
			column[chain] = space.Low + space.Spacing()*float64(random.IntN(levels))
		}
	}
	c := newDiscreteChains(l.data, l.logp.Bind(values), x, random)
	if err := advance(ctx, c, burnIn); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(c.logDensity, func(logDensity float64) bool { return math.IsInf(logDensity, -1) }) {
		return nil, errors.New("logp does not exist at the points that were tried: check the parameters' values")
	}
	return c, nil
}

// discreteChains is a population on a discrete space.
type discreteChains struct {
	data             lang.Variable
	logp             codegen.BoundMap
	x                codegen.Rows
	before           [][]float64 // the columns that a proposal has replaced
	logDensity, next []float64
	random           *rand.Rand
}

func newDiscreteChains(data lang.Variable, logp codegen.BoundMap, x [][]float64, random *rand.Rand) *discreteChains {
	n := len(x[0])
	c := &discreteChains{
		data: data, logp: logp, x: codegen.Rows{N: n, Columns: map[string][][]float64{data.Name: x}},
		before: codegen.NewColumns(len(x), n), logDensity: make([]float64, n), next: make([]float64, n), random: random,
	}
	c.evaluate(c.logDensity)
	return c
}

func (c *discreteChains) evaluate(logDensities []float64) {
	c.logp.RunRange(c.x, 0, c.x.N, [][]float64{logDensities})
	ruleOutUndefined(logDensities)
}

// sweep offers each coordinate a step to a neighbour, which between two values is a Gibbs update.
// In a finite range it then offers to reflect them all, which joins the two modes of a strongly coupled model.
func (c *discreteChains) sweep() {
	space, directions := c.data.Space, c.data.Space.Directions()
	reflect := func(x float64) float64 { return space.Low + space.High - x }
	step := func(x float64) float64 { return space.Next(x, directions[c.random.IntN(len(directions))]) }
	if space.Levels() == 2 {
		step = reflect
	}
	x, _ := c.state()
	for j := range x {
		c.offer(x[j:j+1], step)
	}
	if !math.IsInf(space.High, 1) {
		c.offer(x, reflect)
	}
}

// offer makes a symmetric move of the columns in each chain, with Barker's probability p' / (p + p').
func (c *discreteChains) offer(columns [][]float64, move func(x float64) float64) {
	for j, column := range columns {
		copy(c.before[j], column)
		for chain, x := range column {
			column[chain] = move(x)
		}
	}
	c.evaluate(c.next)
	for chain, next := range c.next {
		if c.random.Float64()*(1+math.Exp(c.logDensity[chain]-next)) < 1 || math.IsInf(c.logDensity[chain], -1) && c.random.IntN(2) == 0 {
			c.logDensity[chain] = next
			continue
		}
		for j, column := range columns {
			column[chain] = c.before[j][chain]
		}
	}
}

func (c *discreteChains) state() ([][]float64, []float64) {
	return c.x.Columns[c.data.Name], c.logDensity
}

func (c *discreteChains) fork(random *rand.Rand) population {
	x, _ := c.state()
	return newDiscreteChains(c.data, c.logp, cloneColumns(x), random)
}

// cost counts a sweep as few evaluations in any dimension, since none takes a gradient and no fewer will do.
func (*discreteChains) cost() int                         { return 8 }
func (*discreteChains) lengthenMoves()                    {}
func (*discreteChains) addDiagnostics(*Diagnostics) error { return nil }
