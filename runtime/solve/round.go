package solve

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/transform"
)

// roundSteps returns the number of steps after which a fresh survey is worth more than the Optimizer's memory.
func (at *site) roundSteps() int {
	if at.metric == nil {
		return 200
	}
	return 30
}

// A round is one call of the Optimizer, on f(x) = (objective - its value at the site) / unit.
type round struct {
	*surface
	site          *site
	latest, taken probe // the last point evaluated, and the last one stepped to
}

// A probe is the round's function at x.
type probe struct {
	evaluation
	x, slope []float64
	height   float64
}

// round lets the Optimizer work from a site, and returns the point that it reached.
func (f *surface) round(at *site, tolerance float64) []float64 {
	r := &round{surface: f, site: at}
	r.taken = probe{at.evaluation, make([]float64, len(at.slope)), r.whiten(at.slope), 0}
	r.latest = r.taken
	shrink, before := tolerance/at.distance/3, f.steps
	if len(at.theta) <= hessianLimit && !at.convex {
		shrink = max(shrink, 0.01) // by when the Hessian will be a better guide
	}
	enough := min(shrink, 0.3) * floats.Norm(r.taken.slope, 2)
	x, err := f.Optimizer.Minimise(f.ctx, &Function{
		Dim: len(at.slope), Evaluate: r.evaluateAt, Hessian: r.hessianAt,
		Reach: func(direction []float64) float64 { return 1 / r.length(direction) },
		Step: func(x []float64) bool {
			f.steps++
			r.taken = r.probe(x)
			f.record(r.taken.theta, r.taken.value)
			return f.err == nil && f.steps-before < at.roundSteps() &&
				floats.Norm(r.taken.slope, 2) > enough && r.length(x) < radius
		},
	})
	if err == nil && len(x) != len(at.slope) {
		err = fmt.Errorf("the optimiser %s returned %d coordinates, not %d", f.Optimizer.Name, len(x), len(at.slope))
	}
	if !f.ok(err) {
		return at.theta
	}
	end := r.probe(x)
	if !(end.height < 0) {
		return at.theta
	}
	if !slices.Equal(x, r.taken.x) {
		f.record(end.theta, end.value)
	}
	f.last = end.evaluation
	return end.theta
}

func (r *round) colour(x []float64) []float64 {
	u := r.site.root.Colour(x)
	floats.Scale(math.Sqrt(r.site.unit), u)
	return u
}

func (r *round) whiten(slope []float64) []float64 {
	g := r.site.root.Whiten(slope)
	floats.Scale(1/math.Sqrt(r.site.unit), g)
	return g
}

// length measures a step, such that 1 changes the score by about its own size or a constrained parameter twofold.
func (r *round) length(x []float64) float64 {
	return max(floats.Norm(x, 2), stride(r.colour(x), r.site.unitless))
}

// stride returns the largest change in a unitless coordinate, in doublings.
func stride(u []float64, unitless []bool) float64 {
	largest := 0.0
	for k, x := range u {
		if unitless[k] {
			largest = max(largest, math.Abs(x))
		}
	}
	return largest / math.Ln2
}

func (r *round) probe(x []float64) probe {
	if slices.Equal(x, r.taken.x) {
		return r.taken
	}
	if slices.Equal(x, r.latest.x) {
		return r.latest
	}
	point := r.site.chart.At(r.colour(x))
	p := probe{evaluation: r.evaluate(point.Theta), x: slices.Clone(x)}
	p.slope = r.whiten(point.Pull(p.gradient))
	// A change that rounding would hide in the values still shows in the slopes, by the trapezoid rule.
	rise, byTrapezoid := (p.value-r.taken.value)/r.site.unit, 0.0
	for k := range x {
		byTrapezoid += (x[k] - r.taken.x[k]) * (p.slope[k] + r.taken.slope[k]) / 2
	}
	if math.Abs(rise-byTrapezoid)*r.site.unit <= valueNoise*(r.site.size+math.Abs(r.site.value)) {
		rise = byTrapezoid
	}
	p.height = r.taken.height + rise
	r.latest = p
	return p
}

func (r *round) evaluateAt(x, gradient []float64) float64 {
	p := r.probe(x)
	copy(gradient, p.slope)
	return p.height
}

func (r *round) hessianAt(x []float64) *mat.SymDense {
	point := r.site.chart.At(r.colour(x))
	hessian := r.matrix(r.obj.Hessian, point.Theta)
	if hessian == nil {
		return nil
	}
	return transform.Congruent(point.Hessian(hessian, r.probe(x).gradient), r.site.root.Whiten)
}
