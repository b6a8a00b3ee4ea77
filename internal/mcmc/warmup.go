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

func (t *continuum) populate(ctx context.Context, values symbolic.Values, size effort, random *rand.Rand) (population, error) {
	p := &density{continuum: t, bound: t.logp.Bind(values), dim: t.data.Size(), period: t.data.Space.Period}
	modes, err := p.findModes(ctx, size.starts, random)
	if err != nil {
		return nil, err
	}
	plan := tuning{density: p, modes: modes, duration: math.Pi / 2}
	if rest := modes[min(len(modes), maxModes):]; massOf(rest, modes[0]) < 1e-3*massOf(modes, modes[0]) {
		plan.modes = modes[:len(modes)-len(rest)]
		for _, m := range plan.modes {
			plan.frames = append(plan.frames, newFrame(m))
		}
	} else {
		// Jumps among some of the modes would hide the others. Without jumps,
		// chains that start on different modes show whether they can cross.
		plan.frames = []*frame{newFrame(modes[0])}
	}
	c := newChains(plan, max(size.chains, 16*len(plan.frames)), random)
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

// start deals the chains out to the modes, and shakes them.
func (c *chains) start() {
	var inside []int
	for chain := range c.odds {
		m := c.modes[chain%len(c.modes)]
		c.now.label[chain] = chain % len(c.frames)
		c.now.u.setColumn(chain, m.at)
		for j, row := range c.next.u.rows {
			row[chain] = m.at[j] + m.width[j]*c.random.NormFloat64()/2
		}
	}
	c.evaluate(c.now.points)
	c.evaluate(c.next.points)
	for chain, height := range c.next.height {
		if height > c.now.height[chain]-divergence {
			inside = append(inside, chain)
		}
	}
	c.now.take(c.next.points, inside)
	c.weigh(make([]float64, len(c.frames)))
}

// warmUp fits the frames and their steps, window by window, until they stop changing. It then weighs them.
func (c *chains) warmUp(ctx context.Context) error {
	const minWindows, maxWindows, steady = 3, 16, 0.25
	each := len(c.odds) / len(c.frames)
	sweeps := max(4, min(8*c.dim/each, 24))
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
			logMasses[k] = stats.Mean(records[k].height, nil) + f.logDet
		}
		c.apportion(c.now)
		if window >= minWindows && change < tolerance {
			break
		}
	}
	c.calibrate()
	c.weigh(logMasses)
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
		c.explore()
		c.tuneSteps(3)
		c.offsets(c.work)
		c.transform(c.spare, c.work, c.now.label, inverse)
		c.transform(c.work, c.now.gradient, c.now.label, transposed)
		for k, record := range records {
			members := c.members(c.now.label, k)
			for at, chain := range members {
				at += sweep * len(members)
				record.height[at] = c.now.height[chain]
				for j := range c.dim {
					if record.u.rows[j][at] = c.spare.rows[j][chain]; math.Abs(c.work.rows[j][chain]) < faraway {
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
	const goal = 0.8
	for k, f := range c.frames {
		members, rate := c.members(c.now.label, k), 0.0
		for _, chain := range members {
			rate += math.Exp(min(c.acceptance[chain], 0)) - goal
		}
		f.step = min(f.step*math.Exp(gain*rate/float64(max(len(members), 8))), math.Pi/2)
	}
}

// calibrate settles the steps for the present frames and duration.
func (c *chains) calibrate() {
	for round := range 8 {
		c.explore()
		c.tuneSteps(6 / float64(round+2))
	}
	c.trajectories, c.divergent = 0, 0
}

// weigh aims most jumps by the frames' masses, and a tenth evenly in case those are wrong.
func (c *chains) weigh(logMasses []float64) {
	total := floats.LogSumExp(logMasses)
	for k, f := range c.frames {
		f.logWeight = math.Log(0.9*math.Exp(logMasses[k]-total) + 0.1/float64(len(c.frames)))
	}
	c.apportion(c.now)
}

func (c *chains) intensify() {
	if c.duration = min(1.5*c.duration, 8); c.dim > 1 {
		c.stretches = min(2*c.stretches+4, c.dim)
	}
	c.calibrate()
}

func (c *chains) review(d *Diagnostics) error {
	d.Modes, d.Divergent = len(c.modes), float64(c.divergent)/float64(max(c.trajectories, 100))
	rare := slices.DeleteFunc(slices.Clone(c.modes), func(m *mode) bool { return m.visits > 1 })
	d.Unexplored = len(c.frames) > 4 && massOf(rare, c.modes[0]) > massOf(c.modes, c.modes[0])/4
	level := stats.Median(c.now.height, nil) > c.modes[0].height-float64(c.dim)-2
	for j, row := range c.now.u.rows {
		if !d.Mixed && level && len(c.modes) == 1 && stats.MAD(row, nil) > 1e8*c.modes[0].width[j] {
			return c.improper("the chains drift away along a ridge on which it does not fall off")
		}
	}
	return nil
}
