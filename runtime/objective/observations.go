package objective

import (
	"math/rand/v2"
	"slices"

	"msd/codegen"
)

// Observations returns at most n observations, drawn without replacement by the seed and kept in
// order. They have no weights: they are what the same sample with its rows repeated would give.
// Sampling weights repeat each row about in proportion, at equal steps through their total.
func (s Sample) Observations(n int, seed uint64) codegen.Rows {
	rows := choose(n, int(s.Observed()), seed)
	if weights := s.Weights(); weights != nil {
		row, passed, step := 0, weights[0], s.Count()/s.Observed()
		for k, observation := range rows {
			for (float64(observation)+0.5)*step >= passed {
				row++
				passed += weights[row]
			}
			rows[k] = row
		}
	}
	picked := s.Pick(rows)
	delete(picked.Columns, Weight.Name)
	return picked
}

// choose returns at most n of the numbers below total, in order.
// By Floyd's algorithm, the time grows with n and not with the total.
func choose(n, total int, seed uint64) []int {
	n = min(n, total)
	random, taken := rand.New(rand.NewPCG(seed, 0)), make(map[int]bool, n)
	chosen := make([]int, 0, n)
	for last := total - n; last < total; last++ {
		k := random.IntN(last + 1)
		if taken[k] {
			k = last
		}
		taken[k], chosen = true, append(chosen, k)
	}
	slices.Sort(chosen)
	return chosen
}
