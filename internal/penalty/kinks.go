package penalty

import (
	"math"
	"slices"
)

// Kinks is the part of a penalty that is not smooth: absolute values of single positions, and norms of groups.
type Kinks struct {
	At      [][]Kink // by position, in order of centre
	Groups  []Group
	Grouped []bool // whether each position is in a group; none is in two

	Constant float64 // from absolute values that hold no position
}

// NoKinks returns kinks that hold none of the positions.
func NoKinks(size int) *Kinks {
	return &Kinks{At: make([][]Kink, size), Grouped: make([]bool, size)}
}

// A Kink is Weight · |θ - Centre|, with a weight that is not negative.
type Kink struct{ Centre, Weight float64 }

// Rigid is a weight that no slope of an objective can overcome.
const Rigid = 1e30

// A Group is sqrt(Σ Weights[j] · θ[Index[j]]²). The kinks of its positions are centred on 0.
type Group struct {
	Index   []int
	Weights []float64
}

// Norm returns the value of the group.
func (g Group) Norm(theta []float64) float64 {
	sum := 0.0
	for j, k := range g.Index {
		sum += g.Weights[j] * theta[k] * theta[k]
	}
	return math.Sqrt(sum)
}

// Holds reports whether the position has a kink or a group.
func (ks *Kinks) Holds(position int) bool { return len(ks.At[position]) > 0 || ks.Grouped[position] }

// Held marks the positions that it Holds.
func (ks *Kinks) Held() []bool {
	held := make([]bool, len(ks.At))
	for k := range held {
		held[k] = ks.Holds(k)
	}
	return held
}

// Empty reports whether it holds no position.
func (ks *Kinks) Empty() bool {
	return len(ks.Groups) == 0 && !slices.ContainsFunc(ks.At, func(at []Kink) bool { return len(at) > 0 })
}

// Value returns the sum of all kinks and groups.
func (ks *Kinks) Value(theta []float64) (sum float64) {
	for k, at := range ks.At {
		for _, kink := range at {
			sum += kink.Weight * math.Abs(theta[k]-kink.Centre)
		}
	}
	for _, g := range ks.Groups {
		sum += g.Norm(theta)
	}
	return sum + ks.Constant
}

// Change returns value(to) - value(from), without the rounding of either.
func (ks *Kinks) Change(from, to []float64) (sum float64) {
	for k, at := range ks.At {
		for _, kink := range at {
			sum += kink.Weight * (math.Abs(to[k]-kink.Centre) - math.Abs(from[k]-kink.Centre))
		}
	}
	for _, g := range ks.Groups {
		both := g.Norm(from) + g.Norm(to)
		if both > 0 {
			for j, k := range g.Index {
				sum += g.Weights[j] * (to[k] - from[k]) * (to[k] + from[k]) / both
			}
		}
	}
	return sum
}

// Growth returns the slope of the value far along a direction.
func (ks *Kinks) Growth(direction []float64) (sum float64) {
	for k, at := range ks.At {
		sum += TotalWeight(at) * math.Abs(direction[k])
	}
	for _, g := range ks.Groups {
		sum += g.Norm(direction)
	}
	return sum
}

// TotalWeight returns the slope of one position's kinks, far to their right.
func TotalWeight(at []Kink) (sum float64) {
	for _, kink := range at {
		sum += kink.Weight
	}
	return sum
}

// Pinned reports which positions sit where the penalty has no derivative.
func (ks *Kinks) Pinned(theta []float64) []bool {
	pinned := make([]bool, len(theta))
	for k, at := range ks.At {
		for _, kink := range at {
			pinned[k] = pinned[k] || kink.Centre == theta[k]
		}
	}
	for _, g := range ks.Groups {
		if g.Norm(theta) == 0 {
			for _, k := range g.Index {
				pinned[k] = true
			}
		}
	}
	return pinned
}

// Fixing returns kinks on the held positions, which keep the pinned ones as in theta, and weigh nothing on the others.
func Fixing(theta []float64, held, pinned []bool) *Kinks {
	ks, storage := NoKinks(len(theta)), make([]Kink, len(theta))
	for k, x := range theta {
		if pinned[k] {
			storage[k] = Kink{x, Rigid}
		}
		if held[k] {
			ks.At[k] = storage[k : k+1]
		}
	}
	return ks
}

// Among returns the kinks of some positions, which are in order and hold every group whole or not at all.
func (ks *Kinks) Among(positions []int) *Kinks {
	some := NoKinks(len(positions))
	for j, k := range positions {
		some.At[j], some.Grouped[j] = ks.At[k], ks.Grouped[k]
	}
	for _, g := range ks.Groups {
		var index []int
		for _, k := range g.Index {
			if j, ok := slices.BinarySearch(positions, k); ok {
				index = append(index, j)
			}
		}
		if index != nil {
			some.Groups = append(some.Groups, Group{index, g.Weights})
		}
	}
	return some
}

// StopAtKinks shortens a move, so that no position leaves or passes a kink.
func (ks *Kinks) StopAtKinks(from, to []float64) {
	for k, at := range ks.At {
		for _, kink := range at {
			if (from[k]-kink.Centre)*(to[k]-kink.Centre) <= 0 {
				to[k] = kink.Centre
			}
		}
	}
}

// Excess returns the factor by which a slope exceeds what the group and the kinks of its positions can hold at 0.
func (g Group) Excess(slope []float64, at [][]Kink) float64 {
	const bisections = 50 // one for each bit
	pull := func(factor float64) (sum float64) {
		for j, k := range g.Index {
			sum += math.Pow(max(0, math.Abs(slope[k])-factor*TotalWeight(at[k])), 2) / g.Weights[j]
		}
		return math.Sqrt(sum)
	}
	low, high := 0.0, pull(0)
	for range bisections {
		middle := (low + high) / 2
		if pull(middle) > middle {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}

// Shrink minimises curvature · (y - x)² + slope · (y - x) + the kinks, over y.
func Shrink(at []Kink, x, slope, curvature float64) float64 {
	slope -= TotalWeight(at) // to the left of all kinks
	for _, kink := range at {
		pull := slope + 2*curvature*(kink.Centre-x)
		if pull > 0 {
			break
		}
		slope += 2 * kink.Weight
		if pull+2*kink.Weight >= 0 {
			return kink.Centre
		}
	}
	return x - slope/(2*curvature)
}

// Shrink minimises Σ curvature[j] · y[j]² - pull[j] · y[j] + the norm of y, and leaves y in pull.
func (g Group) Shrink(pull, curvature []float64) {
	// The norm r solves Σ w pull² / (2 curvature r + w)² = 1. Newton's method rises to it from 0, on the power -1/2 of both sides.
	const maxSteps, rounding = 100, 1e-15
	norm := 0.0
	for range maxSteps {
		sum, slope := 0.0, 0.0
		for j, w := range g.Weights {
			divisor := 2*curvature[j]*norm + w
			term := w * pull[j] * pull[j] / (divisor * divisor)
			sum, slope = sum+term, slope+2*curvature[j]*term/divisor
		}
		step := sum * (math.Sqrt(sum) - 1) / slope
		if !(step > rounding*norm) {
			break
		}
		norm += step
	}
	for j, w := range g.Weights {
		pull[j] *= norm / (2*curvature[j]*norm + w)
		if norm == 0 {
			pull[j] = 0 // not -0
		}
	}
}
