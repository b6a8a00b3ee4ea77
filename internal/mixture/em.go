package mixture

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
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
	b := blend{normals: normals, weights: p.weights}
	highest, z := slices.Repeat([]float64{background}, len(p.x)), make([]float64, len(p.x[0]))
	count := 0.0
	for _, g := range normals {
		count += g.count
	}
	for _, g := range normals {
		var root mat.TriDense
		g.covariance().LTo(&root)
		lower, logs, peak := root.RawTriangular(), make([]float64, len(p.x)), -g.cost/g.count-math.Log(count)
		for row, x := range p.x {
			logs[row] = peak
			for j := 0; j < len(x) && logs[row] > highest[row]-negligible; j++ { // z = L⁻¹(x - mean)
				line := lower.Data[j*lower.Stride:]
				z[j] = (x[j] - g.mean[j] - floats.Dot(line[:j], z[:j])) / line[j]
				logs[row] -= z[j] * z[j] / 2
			}
			highest[row] = max(highest[row], logs[row])
		}
		b.shares = append(b.shares, logs)
	}
	for row, top := range highest {
		sum := math.Exp(background - top)
		for _, shares := range b.shares {
			logRatio := shares[row] - top
			shares[row] = 0
			if logRatio > -negligible {
				shares[row] = math.Exp(logRatio)
			}
			sum += shares[row]
		}
		for _, shares := range b.shares {
			shares[row] *= p.weights[row] / sum
		}
		b.logLikelihood += p.weights[row] * (top + math.Log(sum))
	}
	return b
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
func (b blend) draw(random *rand.Rand) [][]int {
	groups, sums := make([][]int, len(b.shares)), make([]float64, len(b.shares))
	for row := range b.shares[0] {
		floats.CumSum(sums, b.sharesOf(sums, row))
		k, _ := slices.BinarySearch(sums, random.Float64()*b.weights[row])
		if k < len(groups) {
			groups[k] = append(groups[k], row)
		}
	}
	return withoutEmpty(groups)
}

func withoutEmpty(groups [][]int) [][]int {
	return slices.DeleteFunc(groups, func(rows []int) bool { return rows == nil })
}
