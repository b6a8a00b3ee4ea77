package mcmc

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A crowd is a state of all chains, or a proposal for one. Each chain has a position u and
// a label k, and their joint density is p(u) r(k | u), where r is the chance that u
// came from frame k in a mixture of Student-t densities. So u alone has density p.
type crowd struct {
	*points
	label []int
	share []float64 // log r(k | u)
}

func newCrowd(dim, n int) crowd { return crowd{newPoints(dim, n), make([]int, n), make([]float64, n)} }

func (c crowd) set(from crowd) {
	c.points.set(from.points)
	copy(c.label, from.label)
	copy(c.share, from.share)
}

// chains is a population on a continuous space.
type chains struct {
	tuning
	random    *rand.Rand
	now, next crowd

	trajectories, divergent int // those with short steps, since the last change of tuning

	momentum, work, spare, gathered, mapped block
	odds, scratch, steps, acceptance        []float64 // one number for each chain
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
	c := &chains{tuning: t, random: random, now: newCrowd(t.dim, n), next: newCrowd(t.dim, n)}
	for _, b := range []*block{&c.momentum, &c.work, &c.spare, &c.gathered, &c.mapped} {
		*b = newBlock(t.dim, n)
	}
	for _, s := range []*[]float64{&c.odds, &c.scratch, &c.steps, &c.acceptance} {
		*s = make([]float64, n)
	}
	return c
}

func (c *chains) fork(random *rand.Rand) population {
	twin := newChains(c.tuning, len(c.odds), random)
	twin.now.set(c.now)
	return twin
}

func (c *chains) state() ([][]float64, []float64) { return c.now.u.rows, c.now.height }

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

// apportion sets the shares of a crowd.
func (c *chains) apportion(at crowd) {
	const freedom = 4
	if len(c.frames) == 1 {
		return
	}
	total := slices.Repeat([]float64{math.Inf(-1)}, len(at.share))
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
				at.share[chain] = logq
			}
			high, low := max(total[chain], logq), min(total[chain], logq)
			if total[chain] = high; low > high-37 {
				total[chain] += math.Log1p(math.Exp(low - high))
			}
		}
	}
	floats.Sub(at.share, total)
}

// decide accepts or rejects each chain's evaluated proposal. The odds hold
// the terms of the log Metropolis-Hastings ratio other than the joint densities.
func (c *chains) decide() {
	c.apportion(c.next)
	now, next := c.now, c.next
	c.chosen = c.chosen[:0]
	for chain, odds := range c.odds {
		if odds += (next.height[chain] - now.height[chain]) + (next.share[chain] - now.share[chain]); odds > -c.random.ExpFloat64() {
			c.chosen = append(c.chosen, chain)
			now.label[chain], now.share[chain] = next.label[chain], next.share[chain]
		}
	}
	now.take(next.points, c.chosen)
}
