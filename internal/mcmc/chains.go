package mcmc

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	// freedom is that of the Student-t densities in the mixture: heavy tails, so that no label is impossible anywhere.
	freedom = 4
	// negligibleLog is the gap between two logarithms past which the smaller term is lost in rounding.
	negligibleLog = 37
)

// A chainState is a state of all chains, or a proposal for one. Each chain has a position u and
// a label k, and their joint density is p(u) r(k | u), where r is the chance that u
// came from frame k in a mixture of Student-t densities. So u alone has density p.
type chainState struct {
	*points
	label       []int
	labelChance []float64 // log r(k | u)
}

func newChainState(dim, n int) chainState {
	return chainState{newPoints(dim, n), make([]int, n), make([]float64, n)}
}

func (c chainState) set(from chainState) {
	c.points.set(from.points)
	copy(c.label, from.label)
	copy(c.labelChance, from.labelChance)
}

// chains is a population on a continuous space.
type chains struct {
	tuning
	random    *rand.Rand
	now, next chainState

	trajectories, divergent int // those with short steps, since the last change of tuning

	momentum, work, spare, gathered, mapped block
	logRatio, scratch, steps, acceptance    []float64 // one number for each chain
	chosen, short                           []int
}

// A tuning is what forks of a population share.
type tuning struct {
	*density
	modes     []*mode
	frames    []*frame
	duration  float64 // of a trajectory
	stretches int     // of single coordinates, in each sweep
}

func newChains(t tuning, n int, random *rand.Rand) *chains {
	c := &chains{tuning: t, random: random, now: newChainState(t.dim, n), next: newChainState(t.dim, n)}
	for _, b := range []*block{&c.momentum, &c.work, &c.spare, &c.gathered, &c.mapped} {
		*b = newBlock(t.dim, n)
	}
	for _, s := range []*[]float64{&c.logRatio, &c.scratch, &c.steps, &c.acceptance} {
		*s = make([]float64, n)
	}
	return c
}

func (c *chains) fork(random *rand.Rand) population {
	twin := newChains(c.tuning, len(c.logRatio), random)
	twin.now.set(c.now)
	return twin
}

func (c *chains) state() ([][]float64, []float64) { return c.now.u.rows, c.now.logDensity }

func forward(f *frame) linear    { return f.forward }
func transposed(f *frame) linear { return f.transposed }
func inverse(f *frame) linear    { return f.inverse }

// transform applies to each column of in a map of the frame that its label names.
func (c *chains) transform(out, in block, labels []int, which func(*frame) linear) {
	if len(c.frames) == 1 {
		which(c.frames[0]).apply(c.backend, out, in)
		return
	}
	for k, f := range c.frames {
		members := c.members(labels, k)
		for j, row := range in.rows {
			for at, chain := range members {
				c.gathered.rows[j][at] = row[chain]
			}
		}
		gathered, mapped := c.gathered, c.mapped
		gathered.Cols, mapped.Cols = len(members), len(members)
		which(f).apply(c.backend, mapped, gathered)
		for j, row := range out.rows {
			for at, chain := range members {
				row[chain] = mapped.rows[j][at]
			}
		}
	}
}

// members lists the chains with a label, in storage that the next list reuses.
func (c *chains) members(labels []int, label int) []int {
	c.chosen = c.chosen[:0]
	for chain, k := range labels {
		if k == label {
			c.chosen = append(c.chosen, chain)
		}
	}
	return c.chosen
}

// offsets sets out to each chain's position less the centre of its frame.
func (c *chains) offsets(out block) {
	for j, row := range out.rows {
		for chain, u := range c.now.u.rows[j] {
			row[chain] = c.wrap(u - c.frames[c.now.label[chain]].centre[j])
		}
	}
}

// updateLabelChances computes log r(k | u) for each chain.
func (c *chains) updateLabelChances(at chainState) {
	if len(c.frames) == 1 {
		return
	}
	total := slices.Repeat([]float64{math.Inf(-1)}, len(at.labelChance))
	for k, f := range c.frames {
		for j, row := range c.gathered.rows {
			for chain, u := range at.u.rows[j] {
				row[chain] = c.wrap(u - f.centre[j])
			}
		}
		f.inverse.apply(c.backend, c.mapped, c.gathered)
		c.mapped.squares(c.scratch)
		for chain, square := range c.scratch {
			logq := f.logWeight - f.logDet - float64(freedom+c.dim)/2*math.Log(freedom+square)
			if at.label[chain] == k {
				at.labelChance[chain] = logq
			}
			high, low := max(total[chain], logq), min(total[chain], logq)
			total[chain] = high
			if low > high-negligibleLog {
				total[chain] += math.Log1p(math.Exp(low - high))
			}
		}
	}
	floats.Sub(at.labelChance, total)
}

// acceptOrReject accepts or rejects each chain's evaluated proposal. logRatio holds
// the terms of the log Metropolis-Hastings ratio other than the joint densities.
func (c *chains) acceptOrReject() {
	c.updateLabelChances(c.next)
	now, next := c.now, c.next
	c.chosen = c.chosen[:0]
	for chain, logRatio := range c.logRatio {
		logRatio += (next.logDensity[chain] - now.logDensity[chain]) + (next.labelChance[chain] - now.labelChance[chain])
		if logRatio > -c.random.ExpFloat64() {
			c.chosen = append(c.chosen, chain)
			now.label[chain], now.labelChance[chain] = next.label[chain], next.labelChance[chain]
		}
	}
	now.take(next.points, c.chosen)
}
