package mixture

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/factor"
)

const (
	maxSweeps = 40 // of EM
	// leastGain is a rise in the log-likelihood that matters.
	leastGain = 1
	// negligible is the logarithm of a ratio of densities past which a group takes no share of a row.
	negligible = 10
)

// A blend is a mixture of normals, with how it shares out some points.
type blend struct {
	normals       []normal
	weights       []float64   // of the rows
	shares        [][]float64 // of each row's weight, by group
	logLikelihood float64     // up to a constant
}

// polish runs EM, until a sweep gains little or would leave a group too few rows.
func (p points) polish(normals []normal) blend {
	b := p.expect(normals)
	for range maxSweeps {
		next := make([]normal, len(normals))
		for k, shares := range b.shares {
			next[k] = p.moments(shares)
			if !(next[k].count >= next[k].fewestRows()) {
				return b
			}
			next[k] = next[k].under(normals[k].prior)
		}
		before := b
		b = p.expect(next)
		if !b.beats(before) {
			break
		}
	}
	return b
}

// expect shares out each row in proportion to the groups' weighted densities. A faint, even background takes the outliers.
func (p points) expect(normals []normal) blend {
	const backgroundWidth, backgroundWeight = 100, 1e-3 // in spreads, and as a share of the rows
	background := math.Log(backgroundWeight) - float64(len(p.x[0]))*math.Log(backgroundWidth)
	b := blend{normals: normals, weights: p.weights, shares: p.logDensities(normals)}
	highest := slices.Repeat([]float64{background}, len(p.x))
	for _, logs := range b.shares {
		for row, log := range logs {
			if log > highest[row] {
				highest[row] = log
			}
		}
	}
	sums := make([]float64, len(p.x))
	for row, top := range highest {
		sums[row] = math.Exp(background - top)
	}
	for _, shares := range b.shares {
		for row, top := range highest {
			logRatio := shares[row] - top
			shares[row] = 0
			if logRatio > -negligible {
				shares[row] = math.Exp(logRatio)
				sums[row] += shares[row]
			}
		}
	}
	for row, top := range highest {
		b.logLikelihood += p.weights[row] * (top + math.Log(sums[row]))
	}
	factors := floats.DivTo(sums, p.weights, sums)
	for _, shares := range b.shares {
		floats.Mul(shares, factors)
	}
	return b
}

// logDensities returns that of each normal, times its weight, at each point: peak - |L⁻¹x - L⁻¹mean|² / 2.
func (p points) logDensities(normals []normal) [][]float64 {
	const blockRows = 256 // which stay in the cache
	d, count := len(p.x[0]), 0.0
	for _, g := range normals {
		count += g.count
	}
	columns, z := codegen.NewBlock(d, len(p.x)), codegen.NewBlock(d, blockRows)
	for row, x := range p.x {
		for j, value := range x {
			columns.Data[j*columns.Stride+row] = value
		}
	}
	logs := codegen.NewColumns(len(normals), len(p.x))
	for k, g := range normals {
		whiten := whitener(g.covariance())
		mean := factor.Times(whiten, g.mean)
		floats.AddConst(-g.cost/g.count-math.Log(count), logs[k])
		for first := 0; first < len(p.x); first += blockRows {
			block := logs[k][first:min(first+blockRows, len(p.x))]
			factor.Backend().Mul(z.Part(0, 0, d, len(block)), vector.View(whiten), columns.Part(0, first, d, len(block)))
			for j, centre := range mean {
				for row, value := range z.Row(j)[:len(block)] {
					block[row] -= (value - centre) * (value - centre) / 2
				}
			}
		}
	}
	return logs
}

func (b blend) beats(other blend) bool { return b.logLikelihood > other.logLikelihood+leastGain }

// sharesOf returns the groups' shares of a row, in dst.
func (b blend) sharesOf(dst []float64, row int) []float64 {
	for k, shares := range b.shares {
		dst[k] = shares[row]
	}
	return dst
}

// overlap returns the part of the rows that is not with their likeliest groups.
func (b blend) overlap() float64 {
	own, all, shares := 0.0, 0.0, make([]float64, len(b.shares))
	for row := range b.shares[0] {
		b.sharesOf(shares, row)
		own, all = own+floats.Max(shares), all+floats.Sum(shares)
	}
	return 1 - own/all
}

// draw gives each row to one group or to the background, at random by its shares.
func (b blend) draw(random *rand.Rand) [][]int { return withoutEmpty(b.drawAll(random)) }

// drawAll is draw with a place for each group, even one that gets no rows.
func (b blend) drawAll(random *rand.Rand) [][]int {
	groups, sums := make([][]int, len(b.shares)), make([]float64, len(b.shares))
	for row := range b.shares[0] {
		floats.CumSum(sums, b.sharesOf(sums, row))
		k, _ := slices.BinarySearch(sums, random.Float64()*b.weights[row])
		if k < len(groups) {
			groups[k] = append(groups[k], row)
		}
	}
	return groups
}

func withoutEmpty(groups [][]int) [][]int {
	return slices.DeleteFunc(groups, func(rows []int) bool { return rows == nil })
}
