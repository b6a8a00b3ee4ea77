package mcmc

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/lang"
	"msd/lang/stats"
	"msd/symbolic"
)

// Chains step from neighbour to neighbour. In a space of more than two values they also leap, by the difference
// between two points of a past population (differential evolution). Leaps thus suit the density's scale, its
// correlations and the gaps between its modes, whether a count is near 1 or in the millions.

const (
	// Half of the chains start among so many of a space's lowest values, and the others at any magnitude up to farLevels.
	startingLevels, farLevels = 64, 1e9
	// burnIn is the number of sweeps in which chains leave values where logp does not exist.
	burnIn = 32
	// In a space with leaps that is a round. The chains have arrived when a round raises their
	// log-density by no more than it varies, which takes a few rounds even from farLevels away.
	maxRounds = 32
	// A chain is stranded if its log-density is this far below the best, and a unit more for each dimension.
	stranded = 50
	// pastSweeps is the number of sweeps whose points are kept to leap by.
	pastSweeps = 8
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
			level := float64(random.IntN(levels))
			if space.Levels() > startingLevels && chain%2 == 1 {
				level = math.Floor(logUniform(random, 1, min(space.Levels(), farLevels)))
			}
			column[chain] = space.Low + space.Spacing()*level
		}
	}
	c := newDiscreteChains(l.data, l.logp.Bind(values), x, random)
	warmUp := c.warmUp
	if space.Levels() == 2 {
		warmUp = func(ctx context.Context) error { return advance(ctx, c, burnIn) }
	}
	if err := warmUp(ctx); err != nil {
		return nil, err
	}
	if math.IsInf(slices.Max(c.logDensity), -1) {
		return nil, errors.New("logp does not exist at the points that were tried, or they are outside the support: check the parameters' values")
	}
	c.replaceBelow(-math.MaxFloat64)
	return c, c.checkTails()
}

// warmUp brings the chains to where the mass is, by moves of every length, and then records points to leap by.
func (c *discreteChains) warmUp(ctx context.Context) error {
	x, _ := c.state()
	for range maxRounds {
		before := stats.Median(c.logDensity, nil)
		for range burnIn {
			if err := advance(ctx, c, 1); err != nil {
				return err
			}
			for j := range x {
				c.offer(x[j:j+1], c.roam)
			}
			c.past = cloneColumns(x)
		}
		if stats.Median(c.logDensity, nil)-before <= math.Sqrt(float64(len(x))) {
			break
		}
	}
	c.replaceBelow(slices.Max(c.logDensity) - stranded - float64(len(x)))
	c.past = cloneColumns(x)
	for range pastSweeps {
		c.sweep()
		for j, column := range x {
			c.past[j] = append(c.past[j], column...)
		}
	}
	return nil
}

// roam moves a value by any length up to its own size, or a little more. It is not symmetric, so it serves only to warm up.
func (c *discreteChains) roam(_, _ int, x float64) float64 {
	space := c.data.Space
	length := math.Floor(logUniform(c.random, 1, min((x-space.Low)/space.Spacing()+startingLevels, space.Levels())))
	return x + space.Spacing()*math.Copysign(length, c.random.Float64()-0.5)
}

// replaceBelow moves each chain whose log-density is under the least to the place of one whose is not.
func (c *discreteChains) replaceBelow(least float64) {
	var kept []int
	for chain, logDensity := range c.logDensity {
		if logDensity >= least {
			kept = append(kept, chain)
		}
	}
	x, _ := c.state()
	for chain, logDensity := range c.logDensity {
		if logDensity < least {
			other := kept[c.random.IntN(len(kept))]
			for _, column := range append(slices.Clip(x), c.logDensity) {
				column[chain] = column[other]
			}
		}
	}
}

// checkTails refuses probabilities that fall no faster than 1/x along an axis, far beyond the best chain.
func (c *discreteChains) checkTails() error {
	const near, far = 1e2, 1e4            // times its value; much further, a difference of lgammas has no digits left
	const level, maxExact = 1e-3, 1 << 53 // a fall that rounding may explain, and the last of the whole numbers that are held exactly
	if !math.IsInf(c.data.Space.High, 1) {
		return nil
	}
	x, _ := c.state()
	best, ends := floats.MaxIdx(c.logDensity), codegen.NewColumns(len(x), 2*len(x))
	for j, column := range x {
		floats.AddConst(column[best], ends[j])
		size := max(column[best], math.Sqrt(farLevels))
		ends[j][2*j], ends[j][2*j+1] = c.data.Space.Nearest(near*size), c.data.Space.Nearest(far*size)
	}
	logp := newDiscreteChains(c.data, c.logp, ends, c.random).logDensity
	for j, column := range ends {
		inner, outer := logp[2*j]+math.Log(column[2*j]), logp[2*j+1]+math.Log(column[2*j+1])
		if x[j][best] > maxExact || outer > inner-level && outer > c.logDensity[best]-negligibleTail {
			return improper("it does not fall off fast enough as " + entryName(c.data, j) + " rises")
		}
	}
	return nil
}

// discreteChains is a population on a discrete space.
type discreteChains struct {
	data             lang.Variable
	logp             codegen.BoundMap
	x                codegen.Rows
	before           [][]float64 // the columns that a proposal has replaced
	past             [][]float64 // points to leap by, as columns; nil if there are no leaps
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
	for j := range x {
		c.offer(x[j:j+1], step)
	}
	if c.past != nil {
		for j := range x {
			c.leap(j, j+1)
		}
		c.leap(0, len(x))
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

// offer makes a symmetric move of the columns in each chain, with Barker's probability p' / (p + p'), unless that leaves the space.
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
		accepted := c.random.Float64()*(1+math.Exp(c.logDensity[chain]-next)) < 1 || math.IsInf(c.logDensity[chain], -1) && c.random.IntN(2) == 0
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
}

func (c *discreteChains) state() ([][]float64, []float64) {
	return c.x.Columns[c.data.Name], c.logDensity
}

func (c *discreteChains) fork(random *rand.Rand) population {
	x, _ := c.state()
	twin := newDiscreteChains(c.data, c.logp, cloneColumns(x), random)
	twin.past = c.past
	return twin
}

// cost counts a sweep as few evaluations in any dimension, since none takes a gradient and no fewer will do.
func (*discreteChains) cost() int                         { return 8 }
func (*discreteChains) lengthenMoves()                    {}
func (*discreteChains) addDiagnostics(*Diagnostics) error { return nil }
