package mcmc

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/lang/stats"
	"msd/symbolic"
)

const (
	// quarterTurn is the duration after which a standard normal's trajectory has forgotten its start.
	quarterTurn = math.Pi / 2
	// maxDuration is a little over a whole turn: longer trajectories only come back.
	maxDuration = 8
	// negligibleMass is the share of the mass that the modes past maxModes may hold and be left out.
	negligibleMass = 1e-3
	// minChainsPerMode is enough to learn a frame from.
	minChainsPerMode = 16
	// evenJumps is the share of jumps that ignore the modes' masses, in case those are wrong.
	evenJumps = 0.1
	// Among more than fewModes, the search may have missed some if those that it met only once hold rareMass of the mass.
	fewModes, rareMass = 4, 0.25
	// Chains that spread over driftWidths of their mode without losing density are on an endless ridge.
	driftWidths = 1e8
)

func (t *continuousTarget) newPopulation(ctx context.Context, values symbolic.Values, size effort, random *rand.Rand) (population, error) {
	p := &density{continuousTarget: t, values: values, bound: t.logp.Bind(values), dim: t.data.Size(), period: t.data.Space.Period}
	modes, err := p.findModes(ctx, size.starts, random)
	if err != nil {
		return nil, err
	}
	return p.populate(ctx, modes, size, random)
}

// populate returns tuned chains on the modes.
func (p *density) populate(ctx context.Context, modes []*mode, size effort, random *rand.Rand) (*chains, error) {
	plan := tuning{density: p, modes: modes, duration: quarterTurn}
	rest := modes[min(len(modes), maxModes):]
	if massOf(rest, modes[0]) < negligibleMass*massOf(modes, modes[0]) {
		plan.modes = modes[:len(modes)-len(rest)]
		for _, m := range plan.modes {
			plan.frames = append(plan.frames, newFrame(m))
		}
	} else {
		// Jumps among some of the modes would hide the others. Without jumps,
		// chains that start on different modes show whether they can cross.
		plan.frames = []*frame{newFrame(modes[0])}
	}
	c := newChains(plan, max(size.chains, minChainsPerMode*len(plan.frames)), random)
	c.start()
	return c, c.warmUp(ctx)
}

// massOf returns the rough mass of some modes, in units of another's.
func massOf(modes []*mode, unit *mode) (mass float64) {
	for _, m := range modes {
		mass += math.Exp(m.logMass - unit.logMass)
	}
	return mass
}

// start spreads the chains over the modes, half a width from each peak.
func (c *chains) start() {
	var inside []int
	for chain := range c.logRatio {
		m := c.modes[chain%len(c.modes)]
		c.now.label[chain] = chain % len(c.frames)
		c.now.u.setColumn(chain, m.at)
		for j, row := range c.next.u.rows {
			row[chain] = m.at[j] + m.width[j]*c.random.NormFloat64()/2
		}
	}
	c.evaluate(c.now.points)
	c.evaluate(c.next.points)
	for chain, logDensity := range c.next.logDensity {
		if logDensity > c.now.logDensity[chain]-divergence {
			inside = append(inside, chain)
		}
	}
	c.now.take(c.next.points, inside)
	c.setJumpWeights(make([]float64, len(c.frames)))
}

// warmUp fits the frames and their steps, window by window, until they stop changing. It then weighs them.
func (c *chains) warmUp(ctx context.Context) error {
	const minWindows, maxWindows, steady = 3, 16, 0.25
	each := len(c.logRatio) / len(c.frames)
	sweeps := max(4, min(8*c.dim/each, 24)) // about eight points for each dimension
	// Chance alone moves the scales of a covariance from few points.
	tolerance := steady + math.Sqrt(float64(c.dim)/float64(sweeps*each))
	logMasses := make([]float64, len(c.frames))
	for window := 1; window <= maxWindows; window++ {
		records, err := c.record(ctx, sweeps)
		if err != nil {
			return err
		}
		change := 0.0
		for k, f := range c.frames {
			change = max(change, f.learn(c.backend, records[k].u, records[k].gradient))
			logMasses[k] = stats.Mean(records[k].logDensity, nil) + f.logDet
		}
		c.updateLabelChances(c.now)
		if window >= minWindows && change < tolerance {
			break
		}
	}
	c.retuneSteps()
	c.setJumpWeights(logMasses)
	return nil
}

// record runs the chains while it tunes their steps, and returns what each frame's chains saw, in its coordinates.
func (c *chains) record(ctx context.Context, sweeps int) ([]*points, error) {
	records := make([]*points, len(c.frames))
	for k := range records {
		records[k] = newPoints(c.dim, sweeps*len(c.members(c.now.label, k)))
	}
	for sweep := range sweeps {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		c.moveWithinModes()
		c.tuneSteps(3)
		c.offsets(c.work)
		c.transform(c.spare, c.work, c.now.label, inverse)
		c.transform(c.work, c.now.gradient, c.now.label, transposed)
		for k, record := range records {
			members := c.members(c.now.label, k)
			for at, chain := range members {
				at += sweep * len(members)
				record.logDensity[at] = c.now.logDensity[chain]
				for j := range c.dim {
					record.u.rows[j][at] = c.spare.rows[j][chain]
					if c.guides != nil { // Gradients say nothing of walls. Noise in their place leaves the positions to shape the frame.
						record.gradient.rows[j][at] = c.random.NormFloat64()
					} else if math.Abs(c.work.rows[j][chain]) < huge {
						record.gradient.rows[j][at] = c.work.rows[j][chain]
					}
				}
			}
		}
	}
	return records, nil
}

// tuneSteps moves each frame's step towards the one at which 80% of trajectories keep their energy.
func (c *chains) tuneSteps(gain float64) {
	goal := 0.8
	if c.guides != nil {
		goal = 0.4 // those that meet a wall are lost, as in a random walk, whose best rate is about this
	}
	for k, f := range c.frames {
		members, rate := c.members(c.now.label, k), 0.0
		for _, chain := range members {
			rate += math.Exp(min(c.acceptance[chain], 0)) - goal
		}
		f.step = min(f.step*math.Exp(gain*rate/float64(max(len(members), 8))), quarterTurn)
	}
}

// retuneSteps settles the steps for the present frames and duration.
func (c *chains) retuneSteps() {
	for round := range 8 {
		c.moveWithinModes()
		c.tuneSteps(6 / float64(round+2))
	}
	c.trajectories, c.divergent = 0, 0
}

// setJumpWeights aims most jumps by the frames' masses.
func (c *chains) setJumpWeights(logMasses []float64) {
	total := floats.LogSumExp(logMasses)
	for k, f := range c.frames {
		f.logWeight = math.Log((1-evenJumps)*math.Exp(logMasses[k]-total) + evenJumps/float64(len(c.frames)))
	}
	c.updateLabelChances(c.now)
}

func (c *chains) lengthenMoves() {
	c.duration = min(1.5*c.duration, maxDuration)
	if c.dim > 1 {
		c.stretches = min(2*c.stretches+4, c.dim)
	}
	c.retuneSteps()
}

func (c *chains) addDiagnostics(d *Diagnostics) error {
	d.Modes, d.Divergent = len(c.modes), float64(c.divergent)/float64(max(c.trajectories, 100))
	rare := slices.DeleteFunc(slices.Clone(c.modes), func(m *mode) bool { return m.visits > 1 })
	d.Unexplored = len(c.frames) > fewModes && massOf(rare, c.modes[0]) > rareMass*massOf(c.modes, c.modes[0])
	level := stats.Median(c.now.logDensity, nil) > c.modes[0].logDensity-float64(c.dim)-2
	for j, row := range c.now.u.rows {
		if !d.Mixed && level && len(c.modes) == 1 && stats.MAD(row, nil) > driftWidths*c.modes[0].width[j] {
			return improper("the chains drift away along a ridge on which it does not fall off")
		}
	}
	return nil
}
