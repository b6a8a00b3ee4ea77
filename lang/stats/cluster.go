package stats

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/float"
)

// TypicalSize returns about the standard deviation that x would have if it were normal
// around centre. Outliers do not inflate it, and ties do not make it 0.
func TypicalSize(x, weights []float64, centre float64) float64 {
	const normalRatio = 1.5 // of the standard deviation to the median distance
	var sizes, counts []float64
	for row, value := range x {
		size := math.Abs(value - centre)
		if size == 0 || !float.Finite(size) {
			continue
		}
		sizes = append(sizes, size)
		if weights != nil {
			counts = append(counts, weights[row])
		}
	}
	if len(sizes) == 0 {
		return 1
	}
	return normalRatio * Median(sizes, counts)
}

// Clusters returns the centres of k groups of rows, by column, in order of the first column.
// It keeps the tightest of some tries of k-medians, whose seeds are drawn in proportion
// to their distance: unlike k-means, that spends no centre on a heavy tail.
func Clusters(columns [][]float64, weights []float64, k, tries int, random *rand.Rand) (best [][]float64) {
	const sweeps = 4 // a start needs no more
	c := clustering{columns: columns, weights: weights, owner: make([]int, len(columns[0])), gap: make([]float64, len(columns[0]))}
	for _, column := range columns {
		c.sizes = append(c.sizes, TypicalSize(column, weights, Median(column, weights)))
	}
	least := math.Inf(1)
	for range tries {
		var centres [][]float64
		for range k {
			c.assign(centres)
			centres = append(centres, c.draw(random))
		}
		for range sweeps {
			c.assign(centres)
			c.recentre(centres)
		}
		c.assign(centres)
		if floats.Sum(c.gap) < least {
			best, least = centres, floats.Sum(c.gap)
		}
	}
	slices.SortFunc(best, slices.Compare)
	return best
}

type clustering struct {
	columns        [][]float64
	weights, sizes []float64
	owner          []int     // each row's nearest centre
	gap            []float64 // its distance from there, up to a limit, times its weight
}

func (c clustering) assign(centres [][]float64) {
	const outlying = 20 // spreads, beyond which a row pulls no harder
	for row := range c.owner {
		nearest := math.Inf(1)
		for k, centre := range centres {
			sum := 0.0
			for j, column := range c.columns {
				sum += math.Abs(column[row]-centre[j]) / c.sizes[j]
			}
			if sum < nearest {
				nearest, c.owner[row] = sum, k
			}
		}
		c.gap[row] = min(nearest, outlying*float64(len(c.columns)))
		if c.weights != nil {
			c.gap[row] *= c.weights[row]
		}
	}
}

// draw returns a row, chosen in proportion to its gap.
func (c clustering) draw(random *rand.Rand) (point []float64) {
	sums := floats.CumSum(make([]float64, len(c.gap)), c.gap)
	row, _ := slices.BinarySearch(sums, random.Float64()*sums[len(sums)-1])
	for _, column := range c.columns {
		point = append(point, column[row])
	}
	return point
}

func (c clustering) recentre(centres [][]float64) {
	members := make([][]int, len(centres))
	for row, k := range c.owner {
		if c.weights == nil || c.weights[row] > 0 {
			members[k] = append(members[k], row)
		}
	}
	for k, rows := range members {
		if len(rows) == 0 {
			continue
		}
		var weights []float64
		if c.weights != nil {
			weights = Rows([][]float64{c.weights}, rows)[0]
		}
		for j, column := range Rows(c.columns, rows) {
			centres[k][j] = Median(column, weights)
		}
	}
}
