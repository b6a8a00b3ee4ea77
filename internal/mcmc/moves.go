package mcmc

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

const (
	maxLeapfrogs = 64
	// divergence is the error in energy past which a trajectory has left the density.
	divergence = 1000
)

func (c *chains) sweep() {
	c.explore()
	if len(c.frames) > 1 {
		c.jump()
	}
}

// explore makes the moves that keep each chain's label.
func (c *chains) explore() {
	c.glide()
	c.stretch(0, c.dim)
	for range c.stretches {
		j := c.random.IntN(c.dim)
		c.stretch(j, j+1)
	}
}

func (c *chains) cost() int { return c.leapfrogs() + c.stretches + min(len(c.frames), 2) }

// leapfrogs returns the length of a trajectory, at the step that is typical of the chains.
func (c *chains) leapfrogs() int {
	step := 0.0
	for _, f := range c.frames {
		step += math.Exp(f.logWeight) * f.step
	}
	most := float64(maxLeapfrogs)
	if c.dim == 1 { // where a pole or a wall keeps steps short, stretches go farther for less
		most = 4
	}
	return int(min(math.Ceil(c.duration/step), most))
}

// glide is a move of Hamiltonian Monte Carlo in each chain's frame. Steps are random, so that no
// trajectory is periodic, and now and then far shorter, so that chains can enter narrow places.
func (c *chains) glide() {
	leapfrogs := c.leapfrogs()
	c.short = c.short[:0]
	for chain, k := range c.now.label {
		c.steps[chain] = min(c.frames[k].step, c.duration/float64(leapfrogs)) * (0.5 + c.random.Float64())
		if lot := c.random.Uint32() % 64; lot < 8 {
			c.steps[chain] /= float64(int(3) << lot)
			c.short = append(c.short, chain)
		}
	}
	for _, row := range c.momentum.rows {
		for chain := range row {
			row[chain] = c.random.NormFloat64()
		}
	}
	c.momentum.squares(c.odds)
	c.next.set(c.now)
	c.push(c.momentum, 0.5, c.next.gradient, transposed)
	for leap := 1; leap <= leapfrogs; leap++ {
		c.push(c.next.u, 1, c.momentum, forward)
		c.evaluate(c.next.points)
		c.push(c.momentum, min(1, float64(leapfrogs-leap)+0.5), c.next.gradient, transposed)
	}
	c.momentum.squares(c.scratch)
	for chain, square := range c.scratch {
		c.odds[chain] = (c.odds[chain] - square) / 2
		if c.acceptance[chain] = c.odds[chain] + (c.next.height[chain] - c.now.height[chain]); !(c.acceptance[chain] > -divergence) {
			c.acceptance[chain] = -divergence
		}
	}
	for _, chain := range c.short {
		if c.trajectories++; c.acceptance[chain] == -divergence {
			c.divergent++
		}
	}
	c.decide()
}

// push adds a fraction of a step of the mapped rate to b.
func (c *chains) push(b block, fraction float64, rate block, which func(*frame) linear) {
	c.transform(c.work, rate, c.now.label, which)
	for j, row := range c.work.rows {
		to, steps := b.rows[j][:len(row)], c.steps[:len(row)]
		for chain, v := range row {
			to[chain] += fraction * steps[chain] * v
		}
	}
}

// stretch proposes to multiply some coordinates' distances from the centre by a log-normal factor.
// A heavy tail is light on that scale, so it takes a few moves to cross where gradients take thousands.
func (c *chains) stretch(from, to int) {
	count := float64(to - from)
	spread := logUniform(c.random, 1/math.Sqrt(count), 3)
	for chain := range c.odds {
		logFactor := spread * c.random.NormFloat64()
		c.odds[chain], c.scratch[chain] = count*logFactor, math.Exp(logFactor)
	}
	c.next.set(c.now)
	for j := from; j < to; j++ {
		for chain, u := range c.now.u.rows[j] {
			c.place(j, chain, c.scratch[chain]*c.wrap(u-c.frames[c.now.label[chain]].centre[j]))
		}
	}
	c.evaluate(c.next.points)
	c.decide()
}

// jump proposes the point that has the same coordinates v in another frame.
// Between modes of one shape it is accepted in any dimension.
func (c *chains) jump() {
	weights := make([]float64, len(c.frames))
	for k, f := range c.frames {
		weights[k] = math.Exp(f.logWeight)
	}
	floats.CumSum(weights, weights)
	for chain, k := range c.now.label {
		aim := 0
		for lot := c.random.Float64(); aim < len(weights)-1 && lot >= weights[aim]; {
			aim++
		}
		from, to := c.frames[k], c.frames[aim]
		c.next.label[chain], c.odds[chain] = aim, (to.logDet-to.logWeight)-(from.logDet-from.logWeight)
	}
	c.offsets(c.work)
	c.transform(c.spare, c.work, c.now.label, inverse)
	c.transform(c.work, c.spare, c.next.label, forward)
	for j, row := range c.work.rows {
		for chain, offset := range row {
			c.place(j, chain, offset)
		}
	}
	c.evaluate(c.next.points)
	c.decide()
}

// place sets a proposal's coordinate by its offset from the centre. A move that wraps around could not be reversed.
func (c *chains) place(j, chain int, offset float64) {
	if c.period > 0 && math.Abs(offset) > c.period/2 {
		c.odds[chain] = math.Inf(-1)
	}
	c.next.u.rows[j][chain] = c.frames[c.next.label[chain]].centre[j] + offset
}
