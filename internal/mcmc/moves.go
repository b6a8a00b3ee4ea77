package mcmc

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

const (
	// maxLeapfrogs bounds a trajectory's cost. In one dimension, where a pole or a wall keeps steps short, stretches go farther for less.
	// Within a support, a trajectory is lost by its length and not by its steps, so finer ones gain nothing.
	maxLeapfrogs, fewLeapfrogs = 64, 4
	// One trajectory in shortOdds has its step divided by 3, one by 6, and so on for shortSizes sizes.
	shortOdds, shortSizes = 64, 8
	// maxStretch is the largest standard deviation of the logarithm of a stretch: a factor of 20.
	maxStretch = 3
	// divergence is the error in energy past which a trajectory has left the density.
	divergence = 1000
)

func (c *chains) sweep() {
	c.moveWithinModes()
	if len(c.frames) > 1 {
		c.jump()
	}
}

// moveWithinModes makes the moves that keep each chain's label.
func (c *chains) moveWithinModes() {
	c.hamiltonianMove()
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
	if c.dim == 1 || c.guides != nil {
		most = fewLeapfrogs
	}
	return int(min(math.Ceil(c.duration/step), most))
}

// hamiltonianMove is a move of Hamiltonian Monte Carlo in each chain's frame. Steps are random, so that no
// trajectory is periodic, and now and then far shorter, so that chains can enter narrow places.
func (c *chains) hamiltonianMove() {
	leapfrogs := c.leapfrogs()
	c.short = c.short[:0]
	for chain, k := range c.now.label {
		c.steps[chain] = min(c.frames[k].step, c.duration/float64(leapfrogs)) * (0.5 + c.random.Float64())
		pick := c.random.Uint32() % shortOdds
		if pick < shortSizes {
			c.steps[chain] /= float64(int(3) << pick)
			c.short = append(c.short, chain)
		}
	}
	for _, row := range c.momentum.rows {
		for chain := range row {
			row[chain] = c.random.NormFloat64()
		}
	}
	c.momentum.squares(c.logRatio)
	c.next.set(c.now)
	c.push(c.momentum, 0.5, c.next.gradient, transposed)
	for leap := 1; leap <= leapfrogs; leap++ {
		c.push(c.next.u, 1, c.momentum, forward)
		c.evaluate(c.next.points)
		c.push(c.momentum, min(1, float64(leapfrogs-leap)+0.5), c.next.gradient, transposed)
	}
	c.momentum.squares(c.scratch)
	for chain, square := range c.scratch {
		c.logRatio[chain] = (c.logRatio[chain] - square) / 2
		c.acceptance[chain] = c.logRatio[chain] + (c.next.logDensity[chain] - c.now.logDensity[chain])
		if !(c.acceptance[chain] > -divergence) {
			c.acceptance[chain] = -divergence
		}
	}
	for _, chain := range c.short {
		c.trajectories++
		leftSupport := c.guides != nil && math.IsInf(c.next.logDensity[chain], -1)
		if c.acceptance[chain] == -divergence && !leftSupport {
			c.divergent++
		}
	}
	c.acceptOrReject()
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
	spread := logUniform(c.random, 1/math.Sqrt(count), maxStretch)
	for chain := range c.logRatio {
		logFactor := spread * c.random.NormFloat64()
		c.logRatio[chain], c.scratch[chain] = count*logFactor, math.Exp(logFactor)
	}
	c.next.set(c.now)
	for j := from; j < to; j++ {
		for chain, u := range c.now.u.rows[j] {
			c.place(j, chain, c.scratch[chain]*c.wrap(u-c.frames[c.now.label[chain]].centre[j]))
		}
	}
	c.evaluate(c.next.points)
	c.acceptOrReject()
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
		for pick := c.random.Float64(); aim < len(weights)-1 && pick >= weights[aim]; {
			aim++
		}
		from, to := c.frames[k], c.frames[aim]
		c.next.label[chain], c.logRatio[chain] = aim, (to.logDet-to.logWeight)-(from.logDet-from.logWeight)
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
	c.acceptOrReject()
}

// place sets a proposal's coordinate by its offset from the centre. A move that wraps around could not be reversed.
func (c *chains) place(j, chain int, offset float64) {
	if c.period > 0 && math.Abs(offset) > c.period/2 {
		c.logRatio[chain] = math.Inf(-1)
	}
	c.next.u.rows[j][chain] = c.frames[c.next.label[chain]].centre[j] + offset
}
