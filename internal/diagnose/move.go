package diagnose

import (
	"cmp"
	"math"
	"slices"

	"msd/diag"
	"msd/internal/transform"
)

// A move is a coordinate on its way to a limit.
type move struct {
	coordinate, position int // in a chart, and in θ
	unitless             bool
	pace                 float64 // 1 is a factor of e, or for an entry with units as far again as it had come
	words                string  // such as "nu grows"
	bounded              bool    // whether the limit is a finite edge of the type
}

// moves returns the coordinates that moved most between two points, the fastest first.
// An entry with units must have moved away from 0. Its pace is measured from an origin, which is 0 if nil.
func (d diagnosis) moves(origin, from, to []float64) (moves []move) {
	const (
		outwards   = 1.2 // the growth of an entry with units that shows it to be leaving
		maxPace    = 3   // so that one fast coordinate does not hide the rest
		leastPace  = 0.3
		leastShare = 0.25 // of the fastest pace
	)
	if origin == nil {
		origin = make([]float64, len(from))
	}
	chart := transform.New(d.Model.Params, d.Layout, from)
	unitless := chart.Unitless()
	for k, change := range chart.Locate(to) {
		j := chart.Position(k)
		m := move{coordinate: k, position: j, unitless: unitless[k]}
		switch {
		case d.Model.Params[d.Layout.Owner(j)].Type.Compact:
		case m.unitless:
			m.pace = math.Abs(change)
		case math.Abs(to[j]) > outwards*math.Abs(from[j]):
			m.pace = math.Abs(change / (from[j] - origin[j]))
		}
		if m.pace >= leastPace {
			m.words, m.bounded = chart.Limit(k, change > 0, to)
			moves = append(moves, m)
		}
	}
	if moves == nil {
		return nil
	}
	slices.SortStableFunc(moves, func(a, b move) int { return cmp.Compare(b.pace, a.pace) })
	least := leastShare * min(moves[0].pace, maxPace)
	return slices.DeleteFunc(moves, func(m move) bool { return m.pace < least })
}

// words lists some moves in the order of θ.
func words(moves []move) string {
	var phrases []string
	for _, m := range slices.SortedFunc(slices.Values(moves), func(a, b move) int { return a.coordinate - b.coordinate }) {
		if !slices.Contains(phrases, m.words) {
			phrases = append(phrases, m.words)
		}
	}
	return diag.List("and", phrases)
}

// edge names the bound that the last round ended at: the finite one towards which a coordinate moved furthest.
func (d diagnosis) edge() (words string) {
	chart, furthest := transform.New(d.Model.Params, d.Layout, d.Rounds[len(d.Rounds)-2].Theta), -1.0
	end := d.Rounds[len(d.Rounds)-1].Theta
	for k, change := range chart.Locate(end) {
		move, finite := chart.Limit(k, change > 0, end)
		if finite && math.Abs(change) > furthest {
			words, furthest = move, math.Abs(change)
		}
	}
	return words
}
