package sparse

import (
	"math"
	"slices"
)

// kinks is the part of a penalty that is not smooth: absolute values of single positions, and norms of groups.
type kinks struct {
	at     [][]kink // by position, in order of centre
	groups []group
	within []bool // whether each position is in a group; none is in two

	constant float64 // from absolute values that hold no position
}

// A kink is weight · |θ - centre|, with a positive weight.
type kink struct{ centre, weight float64 }

// A group is sqrt(Σ weights[j] · θ[index[j]]²). The kinks of its positions are centred on 0.
type group struct {
	index   []int
	weights []float64
}

func (g group) norm(theta []float64) float64 {
	sum := 0.0
	for j, k := range g.index {
		sum += g.weights[j] * theta[k] * theta[k]
	}
	return math.Sqrt(sum)
}

// holds reports whether the position has a kink or a group.
func (ks *kinks) holds(position int) bool { return len(ks.at[position]) > 0 || ks.within[position] }

func (ks *kinks) held() []bool {
	held := make([]bool, len(ks.at))
	for k := range held {
		held[k] = ks.holds(k)
	}
	return held
}

func (ks *kinks) empty() bool {
	return len(ks.groups) == 0 && !slices.ContainsFunc(ks.at, func(at []kink) bool { return len(at) > 0 })
}

func (ks *kinks) value(theta []float64) (sum float64) {
	for k, at := range ks.at {
		for _, kink := range at {
			sum += kink.weight * math.Abs(theta[k]-kink.centre)
		}
	}
	for _, g := range ks.groups {
		sum += g.norm(theta)
	}
	return sum + ks.constant
}

// change returns value(to) - value(from), without the rounding of either.
func (ks *kinks) change(from, to []float64) (sum float64) {
	for k, at := range ks.at {
		for _, kink := range at {
			sum += kink.weight * (math.Abs(to[k]-kink.centre) - math.Abs(from[k]-kink.centre))
		}
	}
	for _, g := range ks.groups {
		if both := g.norm(from) + g.norm(to); both > 0 {
			for j, k := range g.index {
				sum += g.weights[j] * (to[k] - from[k]) * (to[k] + from[k]) / both
			}
		}
	}
	return sum
}

// growth returns the slope of the value far along a direction.
func (ks *kinks) growth(direction []float64) (sum float64) {
	for k, at := range ks.at {
		sum += totalWeight(at) * math.Abs(direction[k])
	}
	for _, g := range ks.groups {
		sum += g.norm(direction)
	}
	return sum
}

func totalWeight(at []kink) (sum float64) {
	for _, kink := range at {
		sum += kink.weight
	}
	return sum
}

// pinned reports which positions sit where the penalty has no derivative.
func (ks *kinks) pinned(theta []float64) []bool {
	pinned := make([]bool, len(theta))
	for k, at := range ks.at {
		for _, kink := range at {
			pinned[k] = pinned[k] || kink.centre == theta[k]
		}
	}
	for _, g := range ks.groups {
		if g.norm(theta) == 0 {
			for _, k := range g.index {
				pinned[k] = true
			}
		}
	}
	return pinned
}

// stopAtKinks shortens a move, so that no position leaves or passes a kink.
func (ks *kinks) stopAtKinks(from, to []float64) {
	for k, at := range ks.at {
		for _, kink := range at {
			if (from[k]-kink.centre)*(to[k]-kink.centre) <= 0 {
				to[k] = kink.centre
			}
		}
	}
}

// excess returns the factor by which a slope exceeds what the group and the kinks of its positions can hold at 0.
func (g group) excess(slope []float64, at [][]kink) float64 {
	pull := func(factor float64) (sum float64) {
		for j, k := range g.index {
			sum += math.Pow(max(0, math.Abs(slope[k])-factor*totalWeight(at[k])), 2) / g.weights[j]
		}
		return math.Sqrt(sum)
	}
	low, high := 0.0, pull(0)
	for range 50 {
		if middle := (low + high) / 2; pull(middle) > middle {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}

// shrink minimises curvature · (y - x)² + slope · (y - x) + the kinks, over y.
func shrink(at []kink, x, slope, curvature float64) float64 {
	slope -= totalWeight(at) // to the left of all kinks
	for _, kink := range at {
		pull := slope + 2*curvature*(kink.centre-x)
		if pull > 0 {
			break
		}
		if slope += 2 * kink.weight; pull+2*kink.weight >= 0 {
			return kink.centre
		}
	}
	return x - slope/(2*curvature)
}

// shrink minimises Σ curvature[j] · y[j]² - pull[j] · y[j] + the norm of y, and leaves y in pull.
func (g group) shrink(pull, curvature []float64) {
	// The norm r solves Σ w pull² / (2 curvature r + w)² = 1. Newton's method rises to it from 0, on the power -1/2 of both sides.
	norm := 0.0
	for range 100 {
		sum, slope := 0.0, 0.0
		for j, w := range g.weights {
			divisor := 2*curvature[j]*norm + w
			term := w * pull[j] * pull[j] / (divisor * divisor)
			sum, slope = sum+term, slope+2*curvature[j]*term/divisor
		}
		step := sum * (math.Sqrt(sum) - 1) / slope
		if !(step > 1e-15*norm) {
			break
		}
		norm += step
	}
	for j, w := range g.weights {
		if pull[j] *= norm / (2*curvature[j]*norm + w); norm == 0 {
			pull[j] = 0 // not -0
		}
	}
}
