package mixture

// Rows are grouped by a mixture of normals, each with a mean, a covariance and a weight of its own. Unlike k-means,
// that lets groups differ in size and shape, and overlap. The search cuts the rows into more cells than there are to
// be groups, merges the pair that loses least likelihood until few enough are left, and polishes those by EM.
// Cutting the groups up again then frees any two clusters that were joined.

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/lang/stats"
)

const (
	cellsPerGroup           = 4         // so that a small cluster is likely to get a cell
	rowsPerGroup, leastRows = 300, 1000 // on which the groups are sought
	maxRounds               = 12        // of cutting and merging
	maxColumns              = 64        // beyond which covariances cost too much, and cells must serve as groups

	// Groups that share more than this part of the rows can be drawn in many ways, so their search bears more idle rounds.
	muchOverlap, patience = 0.02, 4
)

// Partition returns the rows in each of k groups, or of fewer if the rows do not make so many. The weights may be nil.
// Where groups overlap, a row goes to one at random, so that each is a sample of its cluster with the tails left on.
// A row that is far from all of them goes to none.
func Partition(columns [][]float64, weights []float64, k int, random *rand.Rand) [][]int {
	all := newPoints(columns, weights)
	if len(columns) > maxColumns {
		return all.cut(all.rows(), k, random)
	}
	few := all.pick(random.Perm(len(all.x))[:min(len(all.x), max(leastRows, rowsPerGroup*k))])
	groups, best := [][]int{few.rows()}, blend{logLikelihood: math.Inf(-1)}
	for round, idle := 0, 0; round < maxRounds; round++ {
		var cells [][]int
		for _, rows := range groups {
			cells = append(cells, few.cut(rows, cellsPerGroup*k/len(groups), random)...)
		}
		found := few.polish(few.merge(cells, k))
		idle++
		if round == 0 || found.beats(best) {
			best, idle = found, 0
		}
		if idle == patience || idle > 0 && best.overlap() < muchOverlap {
			break
		}
		groups = best.draw(random)
		if len(groups) == 0 {
			return nil
		}
	}
	if best.overlap() < muchOverlap {
		return all.replenish(all.expect(best.normals).draw(random), k, random)
	}
	return all.replenish(all.polish(best.normals).draw(random), k, random)
}

// replenish cuts up the largest group, to make up for any of the k that got no rows.
func (p points) replenish(groups [][]int, k int, random *rand.Rand) [][]int {
	if len(groups) == 0 || len(groups) == k {
		return groups
	}
	slices.SortStableFunc(groups, func(a, b []int) int { return len(b) - len(a) })
	return append(groups[1:], p.cut(groups[0], k-len(groups)+1, random)...)
}

// points are rows, with each column centred and in units of its spread.
type points struct {
	x       [][]float64
	weights []float64
}

func newPoints(columns [][]float64, weights []float64) points {
	const farthest = 1e6 // spreads, so that no square overflows
	n, d := len(columns[0]), len(columns)
	p := points{slices.Collect(slices.Chunk(make([]float64, n*d), d)), weights}
	if weights == nil {
		p.weights = slices.Repeat([]float64{1}, n)
	}
	for j, column := range columns {
		centre := stats.Median(column, weights)
		size := stats.TypicalSize(column, weights, centre)
		for row, x := range column {
			p.x[row][j] = min(max((x-centre)/size, -farthest), farthest)
		}
	}
	return p
}

func (p points) pick(rows []int) (picked points) {
	for _, row := range rows {
		picked.x, picked.weights = append(picked.x, p.x[row]), append(picked.weights, p.weights[row])
	}
	return picked
}

func (p points) rows() []int {
	rows := make([]int, len(p.x))
	for row := range rows {
		rows[row] = row
	}
	return rows
}

// cut divides rows among up to k seeds, each drawn in proportion to its squared distance from the others, as in k-means++.
func (p points) cut(rows []int, k int, random *rand.Rand) [][]int {
	const outlying = 10 // spreads in each column, beyond which a row pulls no harder
	limit := outlying * outlying * float64(len(p.x[0]))
	owners, gaps := make([]int, len(rows)), slices.Repeat([]float64{math.Inf(1)}, len(rows))
	sums := make([]float64, len(rows))
	for cell := range k {
		total := 0.0
		for i, row := range rows {
			total += min(gaps[i], limit) * p.weights[row]
			sums[i] = total
		}
		drawn, _ := slices.BinarySearch(sums, random.Float64()*total)
		for i, row := range rows {
			gap := squaredDistance(p.x[row], p.x[rows[drawn]])
			if gap < gaps[i] {
				owners[i], gaps[i] = cell, gap
			}
		}
	}
	cells := make([][]int, k)
	for i, row := range rows {
		cells[owners[i]] = append(cells[owners[i]], row)
	}
	return withoutEmpty(cells)
}

func squaredDistance(a, b []float64) (sum float64) {
	for j, x := range a {
		sum += (x - b[j]) * (x - b[j])
	}
	return sum
}

// merge joins cells until k are left. It first drops those of outliers, which have too few rows for a covariance.
func (p points) merge(cells [][]int, k int) []normal {
	const outlierRatio = 4 // of the largest cell to them, at least, since in a small sample all cells are small
	groups := make([]normal, len(cells))
	for a, rows := range cells {
		groups[a] = p.momentsOf(rows)
	}
	slices.SortStableFunc(groups, func(a, b normal) int { return cmp.Compare(b.count, a.count) })
	outlying := min(groups[0].fewestRows(), groups[0].count/outlierRatio)
	for len(groups) > k && groups[len(groups)-1].count < outlying {
		groups = groups[:len(groups)-1]
	}
	prior := pooled(groups)
	for a, g := range groups {
		groups[a] = g.under(prior)
	}
	loss := func(a, b int) float64 { return groups[a].join(groups[b]).cost - groups[a].cost - groups[b].cost }
	losses := mat.NewSymDense(len(groups), nil)
	var live []int
	for a := range groups {
		for b := range a {
			losses.SetSym(a, b, loss(a, b))
		}
		live = append(live, a)
	}
	for len(live) > k {
		kept, gone, least := live[1], live[0], math.Inf(1)
		for i, a := range live {
			for _, b := range live[:i] {
				if losses.At(a, b) < least {
					kept, gone, least = a, b, losses.At(a, b)
				}
			}
		}
		groups[kept] = groups[kept].join(groups[gone])
		live = slices.DeleteFunc(live, func(a int) bool { return a == gone })
		for _, b := range live {
			losses.SetSym(kept, b, loss(kept, b))
		}
	}
	merged := make([]normal, len(live))
	for i, a := range live {
		merged[i] = groups[a]
	}
	return merged
}
