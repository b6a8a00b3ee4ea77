package mcmc

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/lang/stats"
	"msd/symbolic"
)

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
	if l.entry != nil {
		if err := newDiscreteChains(l.data, l.entry.Bind(values), x, random).warmUp(ctx); err != nil {
			return nil, err
		}
	}
	c := newDiscreteChains(l.data, l.logp.Bind(values), x, random)
	if l.slopes != nil {
		var err error
		if c.sites, err = findSites(ctx, l.data, l.slopes.Bind(values)); err != nil {
			return nil, err
		}
	}
	if err := c.warmUp(ctx); err != nil {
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
	if c.data.Space.Levels() == 2 {
		return advance(ctx, c, burnIn)
	}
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
	for _, column := range c.past {
		c.histograms = append(c.histograms, newHistogram(c.data.Space, column))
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
