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

// A lattice is a model on a discrete space.
type lattice struct {
	data lang.Variable
	logp *codegen.Map
}

func newLattice(data lang.Variable, logp symbolic.Expr) (*lattice, error) {
	m, err := codegen.CompileMap(symbolic.Scalar(logp))
	return &lattice{data, m}, err
}

func (*lattice) observe(_ context.Context, columns [][]float64) ([][]float64, error) {
	return columns, nil
}

func (l *lattice) populate(ctx context.Context, values symbolic.Values, size effort, random *rand.Rand) (population, error) {
	space, x := l.data.Space, codegen.NewColumns(l.data.Size(), size.chains)
	levels := int(min(space.Levels(), startingLevels))
	for _, column := range x {
		for chain := range column {
			column[chain] = space.Low + space.Spacing()*float64(random.IntN(levels))
		}
	}
	c := newLatticeChains(l.data, l.logp.Bind(values), x, random)
	if err := advance(ctx, c, burnIn); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(c.height, func(height float64) bool { return math.IsInf(height, -1) }) {
		return nil, errors.New("logp does not exist at the points that were tried: check the parameters' values")
	}
	return c, nil
}

// latticeChains is a population on a lattice.
type latticeChains struct {
	data         lang.Variable
	logp         codegen.BoundMap
	x            codegen.Rows
	before       [][]float64 // the columns that a proposal has replaced
	height, next []float64
	random       *rand.Rand
}

func newLatticeChains(data lang.Variable, logp codegen.BoundMap, x [][]float64, random *rand.Rand) *latticeChains {
	n := len(x[0])
	c := &latticeChains{
		data: data, logp: logp, x: codegen.Rows{N: n, Columns: map[string][][]float64{data.Name: x}},
		before: codegen.NewColumns(len(x), n), height: make([]float64, n), next: make([]float64, n), random: random,
	}
	c.evaluate(c.height)
	return c
}

func (c *latticeChains) evaluate(heights []float64) {
	c.logp.RunRange(c.x, 0, c.x.N, [][]float64{heights})
	ruleOutUndefined(heights)
}

// sweep offers each coordinate a step to a neighbour, which between two values is a Gibbs update.
// In a finite range it then offers to reflect them all, which joins the two modes of a strongly coupled model.
func (c *latticeChains) sweep() {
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
func (c *latticeChains) offer(columns [][]float64, move func(x float64) float64) {
	for j, column := range columns {
		copy(c.before[j], column)
		for chain, x := range column {
			column[chain] = move(x)
		}
	}
	c.evaluate(c.next)
	for chain, next := range c.next {
		if c.random.Float64()*(1+math.Exp(c.height[chain]-next)) < 1 || math.IsInf(c.height[chain], -1) && c.random.IntN(2) == 0 {
			c.height[chain] = next
			continue
		}
		for j, column := range columns {
			column[chain] = c.before[j][chain]
		}
	}
}

func (c *latticeChains) state() ([][]float64, []float64) { return c.x.Columns[c.data.Name], c.height }

func (c *latticeChains) fork(random *rand.Rand) population {
	x, _ := c.state()
	return newLatticeChains(c.data, c.logp, cloneColumns(x), random)
}

// cost counts a sweep as few evaluations in any dimension, since none takes a gradient and no fewer will do.
func (*latticeChains) cost() int                 { return 8 }
func (*latticeChains) intensify()                {}
func (*latticeChains) review(*Diagnostics) error { return nil }
