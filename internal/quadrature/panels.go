package quadrature

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/float"
)

const (
	nodes = 16
	// tolerance is the share of an integral that a panel's last two coefficients may make up. Its own error is far smaller.
	tolerance = 1e-7
	// inset keeps the outer nodes off the ends of a panel, where the density may jump.
	inset = 1e-9
	// maxSummed is the most values in a panel that is summed. A density that is smooth over more has a sum within 1e-7 of its integral.
	maxSummed = 1024
	// maxPanels allows for some dozens of jumps or peaks.
	maxPanels = 2000
)

// A panel is a stretch of the line, with the density at its nodes. In a discrete space it holds the values from, ..., to-1.
type panel struct {
	from, to, mass float64
	values         []float64
}

// The nodes are the extrema of Chebyshev's polynomial, from -1 to 1. Row k of toSeries turns the values there into the
// coefficient of Tₖ, and Clenshaw and Curtis's weights turn them into the integral.
var places, weights, toSeries = func() (places, weights [nodes]float64, toSeries [nodes][nodes]float64) {
	const n = nodes - 1
	halved := func(k int) float64 {
		if k == 0 || k == n {
			return 0.5
		}
		return 1
	}
	for j := range nodes {
		angle := math.Pi * float64(n-j) / n
		places[j] = math.Cos(angle)
		for k := range nodes {
			toSeries[k][j] = 2 * halved(j) * halved(k) * math.Cos(float64(k)*angle) / n
			if k%2 == 0 {
				weights[j] += toSeries[k][j] * 2 / float64(1-k*k)
			}
		}
	}
	return places, weights, toSeries
}()

// integrate sets the panels between the knots, and adds them to the sums.
func (d *Density) integrate() error {
	slices.Sort(d.knots)
	d.knots = slices.Compact(d.knots)
	d.panels, d.values = d.panels[:0], d.values[:0]
	fill(d.shifts, d.top)
	for k, to := range d.knots[1:] {
		d.addPanels(d.knots[k], to)
	}
	if len(d.panels) >= maxPanels || !(d.sums[0] > 0) || !float.Finite(d.sums[0]) {
		return ErrRough
	}
	return nil
}

func (d *Density) isSummed(from, to float64) bool { return d.space.Discrete && to-from <= maxSummed }

// span returns the middle of the stretch over which a panel is integrated, and half its length.
func (d *Density) span(from, to float64) (middle, half float64) {
	if d.space.Discrete { // The sum of some values is the integral to half a step beyond them.
		return (from + to - 1) / 2, (to - from) / 2
	}
	return (from + to) / 2, (to - from) / 2
}

func (d *Density) addPanels(from, to float64) {
	if d.isSummed(from, to) {
		d.addSum(from, to)
		return
	}
	middle, half := d.span(from, to)
	for j, place := range places {
		d.points[j] = middle + (1-inset)*half*place
	}
	d.evaluateIntegrand(nodes)
	if d.space.Discrete {
		middle = math.Ceil(middle)
	}
	if !d.fits(half) && from < middle && middle < to && len(d.panels) < maxPanels {
		d.addPanels(from, middle)
		d.addPanels(middle, to)
		return
	}
	for k, column := range d.integrals {
		d.sums[k] += half * floats.Dot(weights[:], column[:nodes])
	}
	d.values = append(d.values, d.integrals[0][:nodes]...)
	d.panels = append(d.panels, panel{from, to, half * floats.Dot(weights[:], d.integrals[0][:nodes]), d.values[len(d.values)-nodes:]})
}

// fits reports whether polynomials fit the density and its product with x, as they were last evaluated.
func (d *Density) fits(half float64) bool {
	for k, size := range d.sizes {
		values := d.integrals[k][:nodes]
		rest := math.Abs(floats.Dot(toSeries[nodes-1][:], values)) + math.Abs(floats.Dot(toSeries[nodes-2][:], values))
		if half*rest > tolerance*size && size > 0 {
			return false
		}
	}
	return true
}

func (d *Density) addSum(from, to float64) {
	first := len(d.values)
	for next := from; next < to; next += maxPoints {
		n := int(min(maxPoints, to-next))
		for j := range n {
			d.points[j] = next + float64(j)
		}
		d.evaluateIntegrand(n)
		for k, column := range d.integrals {
			d.sums[k] += floats.Sum(column[:n])
		}
		d.values = append(d.values, d.integrals[0][:n]...)
	}
	d.panels = append(d.panels, panel{from, to, floats.Sum(d.values[first:]), d.values[first:]})
}

// Quantile returns the least x at or below which lies a share of the mass. Angles are counted from half a turn before the Mean.
func (d *Density) Quantile(share float64) float64 {
	x, ok := d.quantiles[share]
	if !ok {
		x = d.quantile(share)
	}
	if !ok && d.quantiles != nil {
		d.quantiles[share] = x
	}
	return d.location + x
}

func (d *Density) quantile(share float64) float64 {
	rest, k := share*d.sums[0]-d.massBelow, 0
	for ; k+1 < len(d.panels) && rest > d.panels[k].mass; k++ {
		rest -= d.panels[k].mass
	}
	p := d.panels[k]
	u := p.from
	if d.isSummed(p.from, p.to) {
		for j := 0; j+1 < len(p.values) && rest > p.values[j]; j++ {
			rest -= p.values[j]
			u++
		}
	} else {
		middle, half := d.span(p.from, p.to)
		u = middle + half*invert(p.values, rest/half)
	}
	if d.space.Discrete {
		return d.space.Low + d.space.Spacing()*math.Round(u)
	}
	d.points[0] = u
	d.evaluate(1)
	return d.xs[0]
}

// invert returns the t up to which, from -1, the polynomial through the values has the given integral.
// It takes Newton's steps, and halves the bracket where one would leave it.
func invert(values []float64, integral float64) (t float64) {
	const steps, close = 50, 1e-6 // after a step so short, the next would be about its square
	var series [nodes + 2]float64
	for k := range nodes {
		series[k] = floats.Dot(toSeries[k][:], values)
	}
	// ∫Tₖ = (Tₖ₊₁ / (k + 1) - Tₖ₋₁ / (k - 1)) / 2
	primitive := [nodes + 1]float64{1: series[0] - series[2]/2}
	for k := 2; k <= nodes; k++ {
		primitive[k] = (series[k-1] - series[k+1]) / float64(2*k)
	}
	integral += chebyshev(primitive[:], -1)
	low, high := -1.0, 1.0
	for range steps {
		excess := chebyshev(primitive[:], t) - integral
		if excess > 0 {
			high = t
		} else {
			low = t
		}
		step := excess / chebyshev(series[:nodes], t)
		if math.Abs(step) < close {
			return t - step
		}
		t -= step
		if !(low < t && t < high) {
			t = (low + high) / 2
		}
	}
	return t
}

// chebyshev returns Σ series[k] Tₖ(t), by Clenshaw's recurrence.
func chebyshev(series []float64, t float64) float64 {
	var next, after float64
	for k := len(series) - 1; k > 0; k-- {
		next, after = series[k]-after+2*t*next, next
	}
	return series[0] + t*next - after
}
