package quadrature

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A ladder has closeRungs at a ratio of 1.5, too close to step over the slope of another peak like its own, and then strides by 4.
	rungs, closeRungs = 44, 28
	// unitRung is the one that lies a seed's width away. A ladder whose peak is wider than its widestRung is made again.
	unitRung, widestRung = 4, 14
	// A normal falls by widthFall in one standard deviation. A climb ends when it gains less than leastGain.
	widthFall, leastGain = 0.5, 0.1
	// maxSeeds bounds the work on a density that oscillates, and maxClimbs that on one which has a pole.
	maxSeeds, maxClimbs = maxRoots + 16, 60
	// negligible is the logarithm of a share of an integral that is left out: 1e-10.
	negligible = -23
)

// distances are those of a ladder's rungs, in widths.
var distances = func() (all [rungs]float64) {
	for k := range all {
		all[k] = math.Pow(1.5, float64(min(k, closeRungs-1)-unitRung)) * math.Pow(4, float64(max(0, k+1-closeRungs)))
	}
	return all
}()

// A seed is a guess at the place and the width of a peak.
type seed struct{ at, width float64 }

type rung struct{ u, x, height float64 }

// A side is the rungs of a ladder in one direction, outwards from its centre, which is the first.
type side []rung

// A peak is a seed that a climb has confirmed, with its ladder.
type peak struct {
	seed
	height float64
	sides  [2]side
}

func byHeight(a, b peak) int { return cmp.Compare(a.height, b.height) }

func (s side) distance(k int) float64 { return math.Abs(s[k].u - s[0].u) }

// summit returns the rung at which the side first stops rising.
func (s side) summit() (k int) {
	for k+1 < len(s) && s[k+1].height >= s[k].height {
		k++
	}
	return k
}

// shoulder returns the first rung that lies well below the centre, or else the last.
func (s side) shoulder() (k int) {
	for k+1 < len(s) && s[k].height > s[0].height-widthFall {
		k++
	}
	return k
}

// findPeaks climbs from the roots, and from any other summit that the ladders of the peaks show.
func (d *Density) findPeaks() {
	d.peaks = d.peaks[:0]
	seeds := make([]seed, 0, maxSeeds)
	for _, root := range d.roots {
		seeds = append(seeds, seed{root, d.start.width})
	}
	switch {
	case d.space.Discrete: // whose lowest value often has a probability of its own
		seeds = append(seeds, seed{0, 1})
	case len(seeds) == 0:
		seeds = append(seeds, d.start)
	}
	for k := 0; k < len(seeds); k++ {
		if d.hasPeakNear(seeds[k].at, 0) {
			continue
		}
		d.peaks = slices.Grow(d.peaks, 1)
		p := &d.peaks[:len(d.peaks)+1][len(d.peaks)] // which keeps the storage of an earlier row
		if !d.climb(p, seeds[k]) || d.hasPeakNear(p.at, 0) {
			continue
		}
		d.peaks = d.peaks[:len(d.peaks)+1]
		for _, s := range p.sides {
			for r := 2; r < len(s) && len(seeds) < maxSeeds; r++ {
				next := min(r+1, len(s)-1)
				isSummit := s[r].height > s[r-1].height+leastGain && s[r].height >= s[next].height
				if isSummit && !d.hasPeakNear((s[r-1].u+s[next].u)/2, math.Abs(s[next].u-s[r-1].u)/2) {
					seeds = append(seeds, seed{s[r].u, p.width})
				}
			}
		}
	}
}

// hasPeakNear reports whether a known peak lies within a distance of u, or within half its own width.
func (d *Density) hasPeakNear(u, distance float64) bool {
	for k := range d.peaks {
		gap := u - d.peaks[k].at
		if d.space.Period > 0 {
			gap = math.Remainder(gap, d.space.Period)
		}
		if math.Abs(gap) <= max(distance, d.peaks[k].width/2) {
			return true
		}
	}
	return false
}

// climb sets p to the peak of the seed's hill, and reports whether the density exists there.
func (d *Density) climb(p *peak, from seed) bool {
	const shrinking, rounding = 64, 1e-15
	for range maxClimbs {
		d.survey(p, from)
		down, up := p.sides[0], p.sides[1]
		higher, wider := up, up
		if down[down.summit()].height > up[up.summit()].height {
			higher = down
		}
		if down.distance(down.shoulder()) > up.distance(up.shoulder()) {
			wider = down
		}
		summit, shoulder := higher.summit(), wider.shoulder()
		p.width = wider.distance(shoulder)
		resolved := p.width <= rounding*math.Abs(p.at) || d.space.Discrete && p.width <= 1
		switch {
		case higher[summit].height > p.height+leastGain:
			from = d.vertex(higher, summit)
		case math.IsInf(p.height, -1):
			return false
		case shoulder == 1 && len(wider) > 2 && !resolved, len(wider) == 2 && wider[1].height < p.height-widthFall && !resolved:
			from.width = p.width / shrinking
		case shoulder > widestRung && p.width > from.width:
			from.width = p.width
		default:
			return true
		}
	}
	return true
}

// survey sets p to the ladder of a seed.
func (d *Density) survey(p *peak, from seed) {
	low, high := d.low, d.high
	if d.space.Period > 0 {
		low, high = from.at-d.space.Period/2, from.at+d.space.Period/2
	}
	d.points[0] = from.at
	n, ends := 1, [3]int{1}
	for s, reach := range [2]float64{low - from.at, high - from.at} {
		for k, distance := 0, 0.0; k < rungs && distance < math.Abs(reach); k++ {
			distance = from.width * distances[k]
			if d.space.Discrete {
				distance = max(math.Round(distance), float64(k+1))
			}
			d.points[n] = from.at + math.Copysign(min(distance, math.Abs(reach)), reach)
			n++
		}
		ends[s+1] = n
	}
	d.evaluate(n)
	p.seed, p.height = from, d.heights[0]
	for s := range p.sides {
		all := p.sides[s][:0]
		all = append(all, rung{from.at, d.xs[0], p.height})
		for k := ends[s]; k < ends[s+1]; k++ {
			all = append(all, rung{d.points[k], d.xs[k], d.heights[k]})
		}
		p.sides[s] = all
	}
}

// vertex returns the top of the parabola through a summit and its neighbours, or the summit itself if that is higher.
func (d *Density) vertex(s side, summit int) seed {
	a, b, c := s[summit-1], s[summit], s[min(summit+1, len(s)-1)]
	before, after := (b.height-a.height)/(b.u-a.u), (c.height-b.height)/(c.u-b.u)
	curvature := 2 * (before - after) / (c.u - a.u)
	top := seed{(a.u+b.u)/2 + before/curvature, 1 / math.Sqrt(curvature)}
	if d.space.Discrete {
		top.at = math.Round(top.at)
	}
	d.points[0] = top.at
	d.evaluate(1)
	if d.heights[0] >= b.height && top.width > 0 && top.width < realEdge {
		return top
	}
	return seed{b.u, math.Abs(b.u-a.u) / 2}
}

// placeKnots cuts the line at the peaks, at the roots, and at rungs whose distances about triple, as far out as the mean needs.
// It also measures the sizes of the integrals, and clears their sums.
func (d *Density) placeKnots() {
	const growth = 3
	d.knots, d.sizes = d.knots[:0], [2]float64{}
	clear(d.sums)
	for k := range d.peaks {
		d.sizes[0] = max(d.sizes[0], math.Exp(d.peaks[k].height-d.top)*d.peaks[k].width)
	}
	least := d.top + math.Log(d.sizes[0]) + negligible
	for k := range d.peaks {
		p := &d.peaks[k]
		d.knots = append(d.knots, p.at)
		for _, s := range p.sides {
			shoulder, last := s.shoulder(), s.lastThatMatters(least)
			for r, next := min(shoulder, last), 0.0; r <= last; r++ {
				if s.distance(r) >= next || r == last {
					d.knots, next = append(d.knots, s[r].u), growth*s.distance(r)
					d.sizes[1] = max(d.sizes[1], math.Exp(s[r].height-d.top)*s.distance(r)*math.Abs(s[r].x))
				}
			}
		}
	}
	low, high := slices.Min(d.knots), slices.Max(d.knots)
	for _, root := range d.roots {
		if low < root && root < high {
			d.knots = append(d.knots, root)
		}
	}
	if d.space.Period > 0 {
		d.sizes[1] = d.sizes[0]
	}
	if d.space.Discrete {
		if d.high < maxPoints {
			d.knots, high = append(d.knots[:0], 0), d.high
		}
		d.knots = append(d.knots, high+1)
	}
}

// lastThatMatters returns the rung after the last whose log-mass, weighted by its distance in x, exceeds the least.
func (s side) lastThatMatters(least float64) int {
	const mostLogDistance = 1500 // of the product of two numbers
	unit := math.Abs(s[s.shoulder()].x - s[0].x)
	for k := len(s) - 1; k > 0; k-- {
		if s[k].height+mostLogDistance > least && s[k].height+math.Log(s.distance(k)*(1+math.Abs(s[k].x-s[0].x)/(unit+math.SmallestNonzeroFloat64))) > least {
			return min(k+1, len(s)-1)
		}
	}
	return min(1, len(s)-1)
}

// addTails adds what lies beyond a ladder, as if the density went on falling as a power of x. It finds whether the integrals exist.
func (d *Density) addTails(p peak) error {
	const (
		farWidths, farLogs = 1e9, 20 // Nearer than this, a density that stops existing has met an edge, and not an overflow.
		level              = 1e-3    // a power that rounding may explain
	)
	d.massBelow, d.meanDiverges = 0, false
	if !d.space.Discrete && (p.at <= d.low || p.at >= d.high) || p.at >= lastCount && d.space.Discrete {
		return errImproper
	}
	for direction, s := range p.sides {
		last := len(s) - 1
		for last > 0 && math.IsInf(s[last].height, -1) {
			last--
		}
		atEdge := d.space.Discrete && s[last].u >= lastCount || !d.space.Discrete && math.Abs(s[last].u) >= realEdge/2
		far := atEdge || s.distance(last) > farWidths*p.width && !d.space.Discrete || d.logarithmic() && s.distance(last) > farLogs
		if !far || last < 2 || s[last].height-d.top < -2*chartEdge {
			continue
		}
		inner, outer := s[last-2], s[last] // The last may lie just beside the one before, at the edge.
		span := math.Abs(outer.u - inner.u)
		if !d.logarithmic() {
			inner.height, outer.height = inner.height+math.Log(s.distance(last-2)), outer.height+math.Log(s.distance(last))
			span = math.Log(s.distance(last) / s.distance(last-2))
		}
		density, power := math.Exp(outer.height-d.top), (inner.height-outer.height)/span
		meanPower := power - math.Log(math.Abs(outer.x/inner.x))/span
		if !(power > level) {
			return errImproper
		}
		d.sums[0] += density / power
		if direction == 0 {
			d.massBelow = density / power
		}
		switch {
		case meanPower > level:
			d.sums[1] += outer.x * density / meanPower
		case outer.x != 0:
			d.meanDiverges = true
		}
	}
	return nil
}
