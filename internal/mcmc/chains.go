package mcmc

import (
	"math"
	"math/rand/v2"
	"slices"
)

// freedom is that of the Student-t densities in the mixture: heavy tails, so that no label is impossible anywhere.
const freedom = 4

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

func (c *chains) keep(n int) {
	n = max(n, minChainsPerMode) // Fewer would cost no less.
	if n >= len(c.logRatio) {
		return
	}
	few := newChains(c.tuning, n, c.random)
	for k, chain := range c.random.Perm(len(c.logRatio))[:n] {
		few.now.u.setColumn(k, c.now.u.column(chain))
		few.now.label[k] = c.now.label[chain]
	}
	few.evaluate(few.now.points)
	few.updateLabelChances(few.now)
	*c = *few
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

// updateLabelChances computes log r(k | u) for each chain. Frame k has the density distance^(-order/2), where distance is a
// multiple of freedom + ‖v‖². So relative to the nearest frame's, the densities add up with no logarithm or exponential.
func (c *chains) updateLabelChances(at chainState) {
	if len(c.frames) == 1 {
		return
	}
	n, order := len(at.labelChance), freedom+c.dim
	own, totals, nearest := at.labelChance, make([]float64, n), slices.Repeat([]float64{math.Inf(1)}, n)
	for k, f := range c.frames {
		for j, row := range c.gathered.rows {
			centre := f.centre[j]
			for chain, u := range at.u.rows[j] {
				row[chain] = c.wrap(u - centre)
			}
		}
		f.inverse.apply(c.backend, c.mapped, c.gathered)
		c.mapped.squares(c.scratch)
		multiple := math.Exp(2 * (f.logDet - f.logWeight) / float64(order))
		for chain, square := range c.scratch {
			distance := multiple * (freedom + square)
			if at.label[chain] == k {
				own[chain] = distance
			}
			if distance < nearest[chain] {
				totals[chain], nearest[chain] = 1+totals[chain]*halfPower(distance/nearest[chain], order), distance
			} else {
				totals[chain] += halfPower(nearest[chain]/distance, order)
			}
		}
	}
	for chain, total := range totals {
		at.labelChance[chain] = float64(order)/2*math.Log(nearest[chain]/own[chain]) - math.Log(total)
	}
}

// halfPower returns x^(n/2), by squaring.
func halfPower(x float64, n int) float64 {
	power := 1.0
	if n%2 == 1 {
		power = math.Sqrt(x)
	}
	for n /= 2; n > 0; n /= 2 {
		if n%2 == 1 {
			power *= x
		}
		x *= x
	}
	return power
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
