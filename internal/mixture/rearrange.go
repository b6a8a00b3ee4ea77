package mixture

// A fit of a mixture is often a poor minimum in which two components share one cluster, while another spans two.
// No descent leaves it. The way out is to move a component that is hardly missed onto half of one that is too long or too wide.

import (
	"cmp"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A Fit is how a fitted mixture shares out some rows.
type Fit struct {
	points
	terms [][]float64 // for each component, its term at each row

	// For each component:
	losses  []float64 // of the log-likelihood, without it
	heights []float64 // its mean log-density at its own rows, which is low if it is wide

	lucky []int // the components on chance groups of a few rows
	// Luck is the log-likelihood that is owed to those.
	Luck float64
}

// NewFit takes the rows, in columns, with their weights or nil, and the values there of each of the Components.
func NewFit(columns [][]float64, weights []float64, terms [][]float64, size Size) Fit {
	f := Fit{points: newPoints(columns, weights), terms: terms}
	total, logs := floats.Sum(f.weights), make([]float64, len(terms))
	for k, shares := range f.blend(nil).shares {
		count := floats.Sum(shares)
		loss := total * math.Log1p(-count/total) // since the others would get its weight
		height := -math.Log(count)
		for row, share := range shares {
			if share == 0 {
				continue
			}
			height += share / count * terms[k][row]
			if share < f.weights[row]/2 {
				loss -= f.weights[row] * math.Log1p(-share/f.weights[row])
			} else { // The others' share may be lost in rounding.
				loss += f.weights[row] * (f.logp(logs, row, nil) - f.logp(logs, row, []int{k}))
			}
		}
		if size.ByChance(count, loss, total) {
			f.Luck += loss
			f.lucky = append(f.lucky, k)
		}
		f.losses, f.heights = append(f.losses, loss), append(f.heights, height)
	}
	return f
}

// logp returns that of a row under all components but some, and fills logs with their terms.
func (f Fit) logp(logs []float64, row int, without []int) float64 {
	for k, term := range f.terms {
		logs[k] = term[row]
	}
	for _, k := range without {
		logs[k] = math.Inf(-1)
	}
	return floats.LogSumExp(logs)
}

// blend shares out the rows among all components but some.
func (f Fit) blend(without []int) blend {
	b := blend{weights: f.weights}
	for range f.terms {
		b.shares = append(b.shares, make([]float64, len(f.x)))
	}
	logs := make([]float64, len(f.terms))
	for row, weight := range f.weights {
		logp := f.logp(logs, row, without)
		for k, log := range logs {
			b.shares[k][row] = weight * math.Exp(log-logp)
		}
	}
	return b
}

// A Move gives the rows of each component, after some have left their own and each taken half of another's.
type Move struct {
	Groups  [][]int
	Changed []int // the components that left, and those that they joined
}

// Moves yields the most promising. There are none if each component is worth more than 1 for each row of an average one.
func (f Fit) Moves(random *rand.Rand) iter.Seq[Move] {
	tries := []int{4, 2, 1} // how many of the longest and of the widest to join, for the least missed component and for the next ones
	return func(yield func(Move) bool) {
		for rank, spares := range f.spares(len(tries)) {
			groups := f.blend(spares).drawAll(random)
			halves, roundness := f.halve(groups)
			hosts := interleave(ascending(roundness), ascending(f.heights))
			hosts = slices.DeleteFunc(hosts, func(k int) bool { return halves[k][0] == nil || halves[k][1] == nil })
			for first := range min(2*tries[rank], len(hosts)) {
				move := Move{Groups: slices.Clone(groups)}
				for j, spare := range spares {
					host := hosts[(first+j)%len(hosts)]
					move.Groups[spare], move.Groups[host] = halves[host][0], halves[host][1]
					move.Changed = append(move.Changed, spare, host)
				}
				if !yield(move) {
					return
				}
			}
		}
	}
}

// spares returns a few choices of components to move. Those on chance groups go all together, since any one would hinder a descent.
func (f Fit) spares(most int) (choices [][]int) {
	if f.lucky != nil {
		return [][]int{f.lucky}
	}
	affordable := floats.Sum(f.weights) / float64(len(f.terms))
	for _, k := range ascending(f.losses) {
		if len(choices) < most && f.losses[k] < affordable {
			choices = append(choices, []int{k})
		}
	}
	return choices
}

// interleave takes from two orders of the same components in turn, without repeats.
func interleave(a, b []int) (order []int) {
	for rank := range a {
		for _, k := range []int{a[rank], b[rank]} {
			if !slices.Contains(order, k) {
				order = append(order, k)
			}
		}
	}
	return order
}

// ascending returns the positions of the values, from the least.
func ascending(values []float64) []int {
	order := make([]int, len(values))
	floats.ArgsortStable(slices.Clone(values), order)
	return order
}

// halve cuts each group across its longest axis. The roundness is minus the lead of that axis over the next, in standard
// errors. Lengths are in the units of the groups' pooled covariance, and only a row's direction counts, so that tails do not.
func (p points) halve(groups [][]int) (halves [][2][]int, roundness []float64) {
	normals := make([]normal, len(groups))
	for k, rows := range groups {
		normals[k] = p.momentsOf(rows)
	}
	whiten := whitener(pooled(normals))
	halves, roundness = make([][2][]int, len(groups)), make([]float64, len(groups))
	for k, rows := range groups {
		if len(rows) < 2 {
			continue
		}
		directions := mat.NewDense(len(rows), len(p.x[0]), nil)
		for i, row := range rows {
			direction := directions.RowView(i).(*mat.VecDense)
			direction.MulVec(whiten, mat.NewVecDense(len(p.x[row]), floats.SubTo(make([]float64, len(p.x[row])), p.x[row], normals[k].mean)))
			direction.ScaleVec(1/cmp.Or(direction.Norm(2), 1), direction)
		}
		var svd mat.SVD
		if !svd.Factorize(directions, mat.SVDThinU) {
			continue
		}
		var along mat.Dense
		svd.UTo(&along)
		for i, row := range rows {
			side := 0
			if along.At(i, 0) > 0 {
				side = 1
			}
			halves[k][side] = append(halves[k][side], row)
		}
		lengths := append(svd.Values(nil), 0)
		roundness[k] = lengths[1] - lengths[0]
	}
	return halves, roundness
}
